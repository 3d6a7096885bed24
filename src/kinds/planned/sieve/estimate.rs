//! Estimates the points and the cost of a family, and chooses the classes and tables that make the
//! cost least.
//!
//! The estimates use only sums, products, quotients and square roots, so every machine computes
//! exactly the same values.

use std::sync::Arc;

use num_bigint::BigInt;

use super::classes::{Density, PrimeClasses, normalised_share};
use super::costs::Costs;
use super::local::{Digits, LocalPrime, LocalTable, MOST_RESIDUES};
use super::places::place_ideals;
use super::records::MAX_TABLES;
use crate::kinds::planned::exact::primes_to_depth;
use crate::kinds::planned::family::Family;
use crate::kinds::planned::target::Target;
use crate::math::{Completion, Element, LocalClass, PrimeIdeal, real_signs};

/// The constants of the estimate that differ between an imaginary K and a real one. The volumes
/// assume that the roots are scaled so that C/2 is 1 for an imaginary K and C is 1 for a real K,
/// where C is the size limit. They also assume the lattice of d = 4 or of d = 1, respectively.
struct Model {
    /// `points` is the volume of the (a2, …, a5) within the size limit. `pairs` and `triples` are the
    /// volumes of the a2 and of the (a2, a3) that the search lists.
    points: f64,
    pairs: f64,
    triples: f64,
    /// The area of the values of a5 that are truly within the size limit, averaged over the planes
    /// that are listed.
    plane_area: f64,
    /// The cost of listing one triple, in nanoseconds.
    triple_cost: f64,
    /// The number of points that are sieved for each point within the size limit: first in the
    /// smallest planes, then in the largest.
    looseness: [f64; 2],
}

const IMAGINARY: Model = Model {
    points: 6.44e-8,
    pairs: 0.8,
    triples: 0.1,
    plane_area: 4.5e-5,
    triple_cost: 8000.0,
    looseness: [32.0, 1.4],
};
const REAL: Model = Model {
    points: 1.159e-10,
    pairs: 0.5,
    triples: 0.012,
    plane_area: 1.5e-6,
    triple_cost: 5000.0,
    looseness: [5.0, 1.5],
};

/// These four constants are the costs, in nanoseconds, of preparing a target, of listing one pair
/// (a1, a2), of solving for one class, and of listing one coset of a4.
const TARGET_COST: f64 = 1e6;
const PAIR_COST: f64 = 2000.0;
const SOLVED_COST: f64 = 200.0;
const COSET_COST: f64 = 15.0;
/// The cost, in nanoseconds, of each cell that is examined while a table's entries are proved.
const PROOF_COST: f64 = 3000.0;
/// A table's cost counts this many times, since a GPU makes the sieve far quicker but not the proofs.
const TABLE_WEIGHT: f64 = 12.0;
/// The survivors count this many times. The host tests them even beside a GPU, and small planes leave
/// several times as many as their area suggests.
const SURVIVOR_WEIGHT: f64 = 8.0;
/// No table may cost more than this many nanoseconds, since each process proves its tables anew.
const MOST_TABLE_COST: f64 = 8e9;
/// No table is considered for a target that costs fewer nanoseconds than this, since just estimating
/// a table takes milliseconds.
const LEAST_COST_FOR_TABLES: f64 = 1.5e8;
/// The average number of values of a4 that a device examines for each value that has planes.
const CANDIDATES_PER_PLANE: f64 = 3.0;
/// The choices of `[earlier, last]` in a table's [`Digits`], in order of their cost.
const TABLE_DIGITS: [[u32; 2]; 6] = [[0, 0], [0, 1], [1, 0], [1, 1], [2, 2], [2, 3]];

/// The estimated cost and size of the search of one target.
#[derive(Clone, Copy, Debug)]
pub(super) struct Forecast {
    /// `cost` is the time of the search without proving its tables, and `table_cost` is the time of
    /// proving them. Both are in nanoseconds of one core.
    pub cost: f64,
    table_cost: f64,
    /// The estimated numbers of pairs (a1, a2) and of triples (a1, a2, a3) that are listed.
    pub pairs: f64,
    pub triples: f64,
    /// `planes_per_class` is the average number of planes that one a4 of one congruence class has,
    /// summed over the square classes. `in_plane` is the number of points that are sieved in a plane.
    pub planes_per_class: f64,
    pub in_plane: f64,
    /// The share of the sieved points that passes at every place.
    pub survival: f64,
}

impl Forecast {
    fn weighted_cost(&self) -> f64 {
        self.cost + TABLE_WEIGHT * self.table_cost
    }
}

/// Converts the scaled volumes of a [`Model`] into numbers of lattice points, for one family's field
/// and size limit.
struct Volumes {
    model: &'static Model,
    /// For each of a2, a3, a4 and a5, the number of its lattice points in one unit of scaled area.
    lattice: [f64; 4],
}

impl Volumes {
    fn new(family: &Family) -> Self {
        let field = family.subfield.field();
        let (model, half) = if field.is_real() { (&REAL, 1.0) } else { (&IMAGINARY, 0.5) };
        let unit = family.size_limit() * half;
        let first = unit * unit / ((field.d() as f64).sqrt() * half);
        Self {
            model,
            lattice: [first, first * unit, first * unit * unit, first * unit * unit * unit],
        }
    }

    fn points(&self, density: f64) -> f64 {
        self.model.points * self.lattice.iter().product::<f64>() * density
    }
}

/// `base` to the power `exponent`, by products that every machine rounds alike.
fn power(base: u32, exponent: u32) -> f64 {
    (0..exponent).map(|_| f64::from(base)).product()
}

/// The density of the classes of all the primes together, summed over the nine values of a1.
fn joined<'a>(classes: impl Iterator<Item = &'a PrimeClasses> + Clone) -> Density {
    let sum = |part: fn(Density) -> f64| {
        let of_a1 =
            |index| classes.clone().map(|classes| part(classes.density(index))).product::<f64>();
        (0..9).map(|index| of_a1(index) * normalised_share(index)).sum()
    };
    Density { pairs: sum(|d| d.pairs), triples: sum(|d| d.triples), points: sum(|d| d.points) }
}

/// The share of the quintics whose discriminant has the signs of this square class. At each real
/// place, 70% of the quintics have a positive discriminant.
pub(super) fn sign_share(family: &Family, class: &Element<BigInt>) -> f64 {
    let field = family.subfield.field();
    [[1.0; 4], [0.49, 0.21, 0.21, 0.09]][usize::from(field.is_real())]
        [usize::from(real_signs(field, class))]
}

/// The congruence classes, and perhaps the table of square classes, that a search uses at one prime.
#[derive(Clone)]
pub(super) struct Choice {
    pub prime: LocalPrime,
    pub table: Option<Arc<LocalTable>>,
    /// For each of the target's square classes σ, the square class of σ in the completion at this
    /// prime.
    pub local_classes: Vec<LocalClass>,
}

impl Choice {
    pub fn extra_digits(&self) -> u32 {
        self.table.as_ref().map_or(0, |table| table.digits.last)
    }

    /// The norm of the modulus of a4 and of a5 in a class.
    fn class_norms(&self) -> [f64; 2] {
        [2, 3].map(|k| power(self.prime.ideal.norm(), self.prime.classes.exponents()[k]))
    }

    /// The number of cells that a table with these digits would have.
    fn cells(&self, Digits { earlier, last }: Digits) -> f64 {
        let q = self.prime.ideal.norm();
        let [a4_norm, a5_norm] = self.class_norms();
        let density: f64 = (0..9).map(|index| self.prime.classes.density(index).points).sum();
        density * a4_norm * a4_norm * a4_norm * a5_norm * power(q, 3 * earlier + last)
    }

    /// The choices of digits that a table can have at this prime. A device looks the residue of a4 up
    /// in an array, so the modulus of a4 must stay small.
    fn possible_digits(&self) -> impl Iterator<Item = Digits> {
        let q = self.prime.ideal.norm();
        let is_possible = move |digits: &Digits| {
            let a4_digits = self.prime.classes.exponents()[2] + digits.earlier;
            power(q, digits.earlier.max(digits.last).max(1)) <= f64::from(MOST_RESIDUES)
                && power(q, a4_digits) <= 32_768.0
                && power(self.prime.ideal.p, a4_digits.div_ceil(self.prime.ideal.ramification()))
                    <= 1024.0
                && a4_digits > 0
                && (self.prime.exponent.is_some() || [digits.earlier, digits.last] == [1, 1])
        };
        TABLE_DIGITS.into_iter().map(|[earlier, last]| Digits { earlier, last }).filter(is_possible)
    }
}

/// The choices that were made for the search of one target, with its estimated cost.
pub(super) struct TargetChoices {
    /// The square classes that disc g can have.
    pub square_classes: Vec<Element<BigInt>>,
    pub choices: Vec<Choice>,
    pub forecast: Forecast,
}

/// Compares the ways to search one target.
struct Chooser<'a> {
    family: &'a Family,
    volumes: Volumes,
    sign_shares: Vec<f64>,
    places: Vec<PrimeIdeal>,
}

impl Chooser<'_> {
    /// Estimates the cost of searching the target with these choices. It adds the cost of listing the
    /// pairs, triples and cosets to the cost of sieving the planes of each square class. The cost of
    /// proving the tables is kept apart.
    fn forecast(&self, choices: &[Choice]) -> Forecast {
        let model = self.volumes.model;
        let [a2s, a3s, _, a5s] = self.volumes.lattice;
        let density = joined(choices.iter().map(|choice| &choice.prime.classes));
        let norm = |k: usize| choices.iter().map(|choice| choice.class_norms()[k]).product::<f64>();
        let in_class = model.plane_area * a5s / norm(1);
        let a4s = self.volumes.points(density.points) / in_class;
        let cuts =
            choices.iter().map(|choice| power(choice.prime.ideal.norm(), choice.extra_digits()));
        let cuts: f64 = cuts.product();
        let [most, least] = model.looseness;
        let looseness = least + (most - least) / (1.0 + (in_class / 3000.0).sqrt());
        let in_plane = in_class * looseness / cuts;
        let has_table = |place: &PrimeIdeal| {
            choices.iter().any(|choice| choice.prime.ideal == *place && choice.table.is_some())
        };
        let places = self.places.iter().filter(|place| !has_table(place));
        let survival: f64 = places.map(|place| 0.5 + 0.5 / f64::from(place.p)).product();
        let costs = Costs::CPU.with_survivors(SURVIVOR_WEIGHT * survival);

        let mut cosets_per_class = 0.0;
        let mut planes_per_class = 0.0;
        let mut cost_per_class = 0.0;
        for (index, sign_share) in self.sign_shares.iter().enumerate() {
            let share = |choice: &Choice| {
                let class = usize::from(choice.local_classes[index]);
                choice.table.as_ref().map_or(1.0, |table| table.estimate().shares[class])
            };
            let planes = cuts * choices.iter().map(share).product::<f64>();
            cosets_per_class +=
                choices.iter().map(|choice| (2.0 * share(choice)).min(1.0)).product::<f64>();
            planes_per_class += planes;
            cost_per_class += planes * costs.plane(in_plane * (1.3 * sign_share).min(1.0));
        }
        cost_per_class += cosets_per_class * CANDIDATES_PER_PLANE * Costs::CPU.candidate;

        let pairs = (model.pairs * a2s + 1.0) * density.pairs;
        let triples = model.triples * a2s * a3s * density.triples;
        let classes = model.triples * a2s * a3s * density.points * norm(0) * norm(1);
        let solved: f64 = choices.iter().map(|choice| choice.prime.classes.solved_per_pair()).sum();
        let listing = pairs * (PAIR_COST + solved * SOLVED_COST)
            + triples * model.triple_cost
            + classes * cosets_per_class * COSET_COST;
        let table_cost = |choice: &Choice| {
            let table = choice.table.as_ref()?;
            Some(choice.cells(table.digits) * table.estimate().proof_size * PROOF_COST)
        };
        Forecast {
            cost: TARGET_COST + listing + a4s * cost_per_class,
            table_cost: choices.iter().filter_map(table_cost).sum(),
            pairs,
            triples,
            planes_per_class,
            in_plane,
            survival,
        }
    }

    /// Whether a device can run a search with these choices. The limit on the moduli keeps the
    /// components of the steps of a4 and a5 below 2²¹. `cuts` is the number of planes into which the
    /// tables cut one class, so its limit bounds the planes of one a4.
    fn is_possible(&self, choices: &[Choice]) -> bool {
        let cuts =
            choices.iter().map(|choice| power(choice.prime.ideal.norm(), choice.extra_digits()));
        let cuts: f64 = cuts.product();
        let finest = |choice: &Choice| {
            let [a4_norm, a5_norm] = choice.class_norms();
            a4_norm.max(a5_norm * power(choice.prime.ideal.norm(), choice.extra_digits()))
        };
        let d = self.family.subfield.field().d().max(256) as f64;
        choices.iter().map(finest).product::<f64>() * d <= (1u64 << 38) as f64
            && cuts <= 65_536.0
            && choices.iter().filter(|choice| choice.table.is_some()).count() <= MAX_TABLES
    }

    /// Replaces the choice at `index` by `other`, if a device can run the result and it lowers the
    /// cost.
    fn try_choice(&self, best: &mut TargetChoices, index: usize, other: Choice) {
        let earlier = std::mem::replace(&mut best.choices[index], other);
        let forecast = self.is_possible(&best.choices).then(|| self.forecast(&best.choices));
        match forecast.filter(|forecast| forecast.weighted_cost() < best.forecast.weighted_cost()) {
            Some(forecast) => best.forecast = forecast,
            None => best.choices[index] = earlier,
        }
    }

    /// Tries each possible table at the prime with this index, and keeps a table if it lowers the
    /// cost. The congruence classes at that prime are not changed.
    fn try_tables(&self, best: &mut TargetChoices, index: usize) {
        let plain = Choice { table: None, ..best.choices[index].clone() };
        for digits in plain.possible_digits() {
            let least_cost = plain.cells(digits) * PROOF_COST;
            let cost = best.forecast.cost;
            if cost > LEAST_COST_FOR_TABLES && least_cost < (cost / 8.0).min(MOST_TABLE_COST) {
                let table = LocalTable::get(&plain.prime, digits);
                if least_cost * table.estimate().proof_size < MOST_TABLE_COST {
                    self.try_choice(best, index, Choice { table: Some(table), ..plain.clone() });
                }
            }
        }
    }
}

/// Chooses the classes and the tables of a target. Of the primes outside S, only those up to the
/// `depth` may be used.
pub(super) fn choose(family: &Family, target: &Target, depth: u32) -> TargetChoices {
    let subfield = family.subfield;
    let square_classes = target.possible_square_classes();
    let sign_shares = square_classes.iter().map(|class| sign_share(family, class)).collect();
    let chooser = Chooser {
        family,
        volumes: Volumes::new(family),
        sign_shares,
        places: place_ideals(family, depth),
    };
    let ignored = |(ideal, exponent): (PrimeIdeal, Option<u32>)| {
        let completion = Completion::new(ideal);
        Choice {
            prime: LocalPrime { subfield, ideal, exponent, classes: PrimeClasses::Ignored },
            table: None,
            local_classes: square_classes
                .iter()
                .map(|class| completion.classify_exactly(class).1)
                .collect(),
        }
    };
    let primes = family.primes();
    let outside = primes_to_depth(subfield.field(), &primes, depth.min(MOST_RESIDUES));
    let outside = outside.filter(|ideal| ideal.p > 2).map(|ideal| (ideal, None));
    let above_s = target.exponents.iter().map(|&(ideal, c)| (ideal, Some(c)));
    let choices: Vec<_> = above_s.chain(outside).map(ignored).collect();
    let forecast = chooser.forecast(&choices);
    let mut best = TargetChoices { square_classes, choices, forecast };
    // Try the classes at each prime in two rounds. The first round tries only the finest classes. The
    // second also tries coarser ones, now that the other primes have their classes.
    for most in [1, usize::MAX] {
        for (index, &(ideal, c)) in target.exponents.iter().enumerate() {
            for classes in PrimeClasses::choices(subfield, ideal, c).into_iter().take(most) {
                let mut other = best.choices[index].clone();
                other.prime.classes = classes;
                chooser.try_choice(&mut best, index, other);
            }
        }
    }
    // Choosing a table at one prime changes what tables at the other primes would save. So the primes
    // above S are tried first, and then again together with the primes outside S.
    for count in [target.exponents.len(), best.choices.len()] {
        (0..count).for_each(|index| chooser.try_tables(&mut best, index));
    }
    best.choices.retain(|choice| {
        choice.table.is_some() || !matches!(choice.prime.classes, PrimeClasses::Ignored)
    });
    best
}

/// Returns the finest classes of a target at each of its primes, and the estimated number of points
/// in those classes within the size limit.
pub(super) fn finest_classes(family: &Family, target: &Target) -> (Vec<LocalPrime>, f64) {
    let subfield = family.subfield;
    let finest = |&(ideal, c): &(PrimeIdeal, u32)| {
        let classes = PrimeClasses::choices(subfield, ideal, c).swap_remove(0);
        LocalPrime { subfield, ideal, exponent: Some(c), classes }
    };
    let primes: Vec<_> = target.exponents.iter().map(finest).collect();
    let weak = target.exponents.iter().filter(|&&(ideal, c)| PrimeClasses::is_too_weak(ideal, c));
    let norms: f64 = weak.map(|(ideal, _)| f64::from(ideal.norm())).product();
    let density = joined(primes.iter().map(|prime| &prime.classes)).points / norms;
    (primes, Volumes::new(family).points(density))
}

/// The measure of a family's work: the lattice points within its size limit, times the density of
/// the finest classes, summed over a1 and the targets.
pub(crate) fn points(family: &Family) -> f64 {
    family.targets().iter().fold(0.0, |sum, target| sum + finest_classes(family, target).1)
}

/// The estimated time and size of the search of a family.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FamilyCost {
    /// The estimated time on one core, in seconds.
    pub seconds: f64,
    /// The numbers of pairs (a1, a2) and of triples (a1, a2, a3) in the costliest target.
    pub pairs: f64,
    pub triples: f64,
}

/// Estimates the cost of searching a family whose witnesses have this depth. A depth of `None` means
/// that there are no witnesses. The estimate is seldom off by more than a factor of 3.
pub(crate) fn cost(family: &Family, depth: Option<u32>) -> FamilyCost {
    let targets = family.targets().into_iter();
    let targets = targets.filter(|target| !target.possible_square_classes().is_empty());
    let forecasts: Vec<_> =
        targets.map(|target| choose(family, &target, depth.unwrap_or(u32::MAX)).forecast).collect();
    let costliest = forecasts.iter().max_by(|a, b| a.cost.total_cmp(&b.cost));
    FamilyCost {
        seconds: forecasts.iter().fold(TARGET_COST, |sum, forecast| sum + forecast.cost) / 1e9,
        pairs: costliest.map_or(0.0, |forecast| forecast.pairs),
        triples: costliest.map_or(0.0, |forecast| forecast.triples),
    }
}
