//! Estimates the points and the cost of a family, and chooses the classes and tables that make the
//! cost least.
//!
//! The estimates use only sums, products, quotients and square roots, so every machine computes
//! exactly the same values.

use std::sync::Arc;

use num_bigint::BigInt;

use super::classes::{Density, PrimeClasses, normalised_share};
use super::costs::DeviceCosts;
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
    /// The number of points that are sieved for each one that these volumes give, with the tightest
    /// regions and with the stored ones. The first number includes the time of refining the regions.
    point_looseness: [f64; 2],
    /// If the average triple costs this many nanoseconds, its regions are halfway between those two.
    half_refined_cost: f64,
    /// A coset that has n values of a4 by these volumes has the first number times n candidates, plus
    /// the second number times √n.
    candidates: [f64; 2],
}

const IMAGINARY: Model = Model {
    points: 6.44e-8,
    pairs: 0.8,
    triples: 0.21,
    plane_area: 4.5e-5,
    point_looseness: [2.2, 6.6],
    half_refined_cost: 2e6,
    candidates: [1.9, 0.3],
};
const REAL: Model = Model {
    points: 1.159e-10,
    pairs: 0.5,
    triples: 0.017,
    plane_area: 1.5e-6,
    point_looseness: [8.0, 19.5],
    half_refined_cost: 5e5,
    candidates: [0.45, 0.7],
};

/// The number of planes that are sieved for each one that the volumes give.
const PLANE_LOOSENESS: f64 = 0.57;
/// These six constants are the costs, in nanoseconds, of preparing a target, of listing one pair
/// (a1, a2), of solving for one class, of listing one triple, of looking a triple up in one table, and
/// of listing and starting one coset of a4.
const TARGET_COST: f64 = 1e6;
const PAIR_COST: f64 = 2000.0;
const SOLVED_COST: f64 = 200.0;
const TRIPLE_COST: f64 = 700.0;
const LOOKUP_COST: f64 = 200.0;
const COSET_COST: f64 = 50.0;
/// The cost, in nanoseconds, of each cell that is examined while a table's entries are proved.
const PROOF_COST: f64 = 700.0;
/// The cost of the tables counts `TABLE_WEIGHT` times, and once more for each `TABLE_COST_PER_WEIGHT`
/// nanoseconds of it. Costly tables are for large families, which GPUs search, and a GPU makes the
/// sieve far quicker but not the proofs.
const TABLE_WEIGHT: f64 = 3.0;
const TABLE_COST_PER_WEIGHT: f64 = 1e7;
/// The listing counts this many times when a search is chosen, since the host lists even beside a GPU.
const LISTING_WEIGHT: f64 = 8.0;
/// The survivors count this many times, since the host tests them even beside a GPU.
const SURVIVOR_WEIGHT: f64 = 2.0;
/// No table may cost more than this many nanoseconds, since each process proves its tables anew.
const MOST_TABLE_COST: f64 = 8e9;
/// No table is considered for a target that costs fewer nanoseconds than this, since just estimating
/// a table takes milliseconds.
const LEAST_COST_FOR_TABLES: f64 = 1.5e8;
/// The choices of `[earlier, last]` in a table's [`Digits`], in order of their cost.
const TABLE_DIGITS: [[u32; 2]; 7] = [[0, 0], [0, 1], [1, 0], [1, 1], [2, 2], [2, 3], [3, 3]];

/// The estimated cost and size of the search of one target.
#[derive(Clone, Copy, Debug)]
pub(super) struct Forecast {
    /// `cost` is the time of the search without proving its tables, and `table_cost` is the time of
    /// proving them. Both are in nanoseconds of one core.
    pub cost: f64,
    table_cost: f64,
    /// The part of `cost` that the host spends on listing.
    listing_cost: f64,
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
    /// The figure that the choice of classes and tables makes least.
    fn weighted_cost(&self) -> f64 {
        let table_weight = TABLE_WEIGHT + self.table_cost / TABLE_COST_PER_WEIGHT;
        self.cost + (LISTING_WEIGHT - 1.0) * self.listing_cost + table_weight * self.table_cost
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

/// `base` to the power `exponent`, or a huge number if that is past 2⁶⁴.
fn power(base: u32, exponent: u32) -> f64 {
    u64::from(base).checked_pow(exponent).map_or(f64::MAX, |power| power as f64)
}

/// The density of the classes of all the primes together, summed over the nine values of a1.
fn joined<'a>(classes: impl Iterator<Item = &'a PrimeClasses>) -> Density {
    let mut products = [Density { pairs: 1.0, triples: 1.0, points: 1.0 }; 9];
    for classes in classes.filter(|classes| !matches!(classes, PrimeClasses::Ignored)) {
        for (index, product) in (0..).zip(&mut products) {
            let own = classes.density(index);
            product.pairs *= own.pairs;
            product.triples *= own.triples;
            product.points *= own.points;
        }
    }
    let sum = |part: fn(Density) -> f64| {
        (0..).zip(products).map(|(index, product)| part(product) * normalised_share(index)).sum()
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
    pub local_classes: Arc<[LocalClass]>,
}

impl Choice {
    pub fn extra_digits(&self) -> u32 {
        self.table.as_ref().map_or(0, |table| table.digits.last)
    }

    /// The number of planes into which the table cuts the values of a5 of one class.
    fn cuts(&self) -> f64 {
        power(self.prime.ideal.norm(), self.extra_digits())
    }

    /// The norm of the modulus of a4 and of a5 in a class.
    fn class_norms(&self) -> [f64; 2] {
        let [_, _, of_a4, of_a5] = self.prime.classes.exponents();
        [power(self.prime.ideal.norm(), of_a4), power(self.prime.ideal.norm(), of_a5)]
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
                && (self.prime.exponent.is_some()
                    || self.prime.ideal.p == 2
                    || [digits.earlier, digits.last] == [1, 1])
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
    /// The prime ideals that can be places, and the share of the points that pass at all of them.
    places: Vec<PrimeIdeal>,
    survival: f64,
}

/// The share of the points that pass at all of these places.
fn passing_share<'a>(places: impl Iterator<Item = &'a PrimeIdeal>) -> f64 {
    places.map(|place| 0.5 + 0.5 / f64::from(place.p)).product()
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
        let cuts: f64 = choices.iter().map(Choice::cuts).product();
        let tables = Vec::from_iter(
            choices.iter().filter_map(|choice| Some((choice, choice.table.as_ref()?))),
        );
        // A prime that has a table is not used as a place.
        let tabled = tables.iter().map(|(choice, _)| &choice.prime.ideal);
        let survival =
            self.survival / passing_share(tabled.filter(|ideal| self.places.contains(ideal)));
        let costs = DeviceCosts::CPU.with_survivors(SURVIVOR_WEIGHT * survival);

        // These sums run over the square classes. `signed_planes` leaves out the planes in which
        // disc g has the wrong signs.
        let mut cosets_per_class = 0.0;
        let mut planes_per_class = 0.0;
        let mut signed_planes = 0.0;
        for (index, sign_share) in self.sign_shares.iter().enumerate() {
            let mut planes = cuts;
            let mut cosets = 1.0;
            for (choice, table) in &tables {
                let share = table.estimate().shares[usize::from(choice.local_classes[index])];
                planes *= share;
                // A class is left out only if none of its cells has the square class.
                let has_one_cell = table.digits == Digits { earlier: 0, last: 0 };
                cosets *= if has_one_cell { share } else { (2.0 * share).min(1.0) };
            }
            cosets_per_class += cosets;
            planes_per_class += planes;
            signed_planes += planes * sign_share;
        }

        let pairs = (model.pairs * a2s + 1.0) * density.pairs;
        let triples = model.triples * a2s * a3s * density.triples;
        // The costlier a triple's planes are, the tighter the search makes their regions.
        let planes = PLANE_LOOSENESS * a4s * signed_planes;
        let [tight, loose] =
            model.point_looseness.map(|factor| factor / PLANE_LOOSENESS * in_class / cuts);
        let refined = planes * costs.plane(loose) / (triples * model.half_refined_cost).max(1.0);
        let in_plane = tight + (loose - tight) / (1.0 + refined);
        let cosets =
            model.triples * a2s * a3s * density.points * norm(0) * norm(1) * cosets_per_class;
        let in_cosets = a4s * cosets_per_class;
        let candidates =
            model.candidates[0] * in_cosets + model.candidates[1] * (in_cosets * cosets).sqrt();
        let sieving = planes * costs.plane(in_plane)
            + candidates * costs.candidate(self.family.subfield.field().is_real());

        let solved: f64 = choices.iter().map(|choice| choice.prime.classes.solved_per_pair()).sum();
        let listing = pairs * (PAIR_COST + solved * SOLVED_COST)
            + triples * (TRIPLE_COST + tables.len() as f64 * LOOKUP_COST)
            + cosets * COSET_COST;
        let table_cost = |choice: &Choice| {
            let table = choice.table.as_ref()?;
            Some(choice.cells(table.digits) * (1.0 + table.estimate().proof_size) * PROOF_COST)
        };
        Forecast {
            cost: TARGET_COST + listing + sieving,
            listing_cost: listing,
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
        let cuts: f64 = choices.iter().map(Choice::cuts).product();
        let finest = |choice: &Choice| {
            let [a4_norm, a5_norm] = choice.class_norms();
            a4_norm.max(a5_norm * choice.cuts())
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
    let places = place_ideals(family, depth);
    let chooser = Chooser {
        family,
        volumes: Volumes::new(family),
        sign_shares,
        survival: passing_share(places.iter()),
        places,
    };
    let ignored = |(ideal, exponent): (PrimeIdeal, Option<u32>)| {
        let completion = Completion::of(ideal);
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
    let outside = outside.map(|ideal| (ideal, None));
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
    /// The figure that the search makes least, in seconds. It counts the host's work several times.
    pub weighted_seconds: f64,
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
        seconds: forecasts
            .iter()
            .fold(TARGET_COST, |sum, forecast| sum + forecast.cost + forecast.table_cost)
            / 1e9,
        weighted_seconds: forecasts.iter().map(Forecast::weighted_cost).sum::<f64>() / 1e9,
        pairs: costliest.map_or(0.0, |forecast| forecast.pairs),
        triples: costliest.map_or(0.0, |forecast| forecast.triples),
    }
}
