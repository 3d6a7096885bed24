//! The points of a family, its cost, and the choice of classes that makes the cost least.
//!
//! Only sums, products, quotients and square roots are used, so every machine gets the same bits.

use super::classes::{Density, PrimeClasses};
use super::costs::Costs;
use crate::kinds::planned::family::Family;
use crate::kinds::planned::target::Target;
use crate::math::PrimeIdeal;

/// What differs between an imaginary K and a real one. Volumes are for the unit of size, which is
/// C/2 or C, and for a lattice of d = 4 or 1.
struct Model {
    /// The volumes of the (a2, …, a5) within the limit, and of the (a2) and (a2, a3) that are listed.
    points: f64,
    pairs: f64,
    triples: f64,
    /// The area of the true region of a5, over the planes that are listed.
    plane_area: f64,
    /// The nanoseconds for listing a triple, and a plane.
    listing: [f64; 2],
    /// The points that are sieved for each true one, in the smallest planes and in the largest.
    looseness: [f64; 2],
}

const IMAGINARY: Model = Model {
    points: 6.44e-8,
    pairs: 0.8,
    triples: 0.1,
    plane_area: 4.5e-5,
    listing: [8000.0, 110.0],
    looseness: [32.0, 1.4],
};
const REAL: Model = Model {
    points: 1.159e-10,
    pairs: 0.5,
    triples: 0.012,
    plane_area: 1.5e-6,
    listing: [2500.0, 30.0],
    looseness: [5.0, 1.5],
};

/// The nanoseconds for preparing a target, for each pair, and for each class that is solved for.
const TARGET_COST: f64 = 2e6;
const PAIR_COST: f64 = 2000.0;
const SOLVED_COST: f64 = 200.0;
/// The nanoseconds for the screen's patterns, and for finding those of a triple.
const SCREEN_COSTS: [f64; 2] = [1e8, 1000.0];

/// What is expected of a target.
#[derive(Clone, Copy, Debug)]
pub(super) struct Forecast {
    /// The nanoseconds of one core.
    pub cost: f64,
    /// The true points in a plane that is listed.
    in_plane: f64,
    /// Whether the screen will pay for its patterns.
    pub wants_screen: bool,
}

impl Forecast {
    /// The most planes that are listed at once, so that a batch has room for them and their outlines.
    pub fn planes_in_piece(&self) -> f64 {
        if self.in_plane > 1000.0 { 8192.0 } else { 32768.0 }
    }

    /// Whether the table of regions, which takes up to a second to prove, will pay.
    pub fn wants_table(&self, costs: &Costs) -> bool {
        self.cost > 5e7 && self.in_plane < costs.most_tabled_points
    }
}

/// A family's lattice and limit.
struct Volumes {
    model: &'static Model,
    /// The lattice points of a2, a3, a4 and a5 for each unit of scaled area.
    lattice: [f64; 4],
}

impl Volumes {
    fn new(family: &Family) -> Self {
        let field = family.subfield.field();
        let (model, half) = if field.is_real() { (&REAL, 1.0) } else { (&IMAGINARY, 0.5) };
        let (unit, area) = (family.size_limit() * half, (field.d() as f64).sqrt() * half);
        let first = unit * unit / area;
        Self {
            model,
            lattice: [first, first * unit, first * unit * unit, first * unit * unit * unit],
        }
    }

    fn points(&self, density: f64) -> f64 {
        self.model.points * self.lattice.iter().product::<f64>() * density
    }

    fn forecast(&self, chosen: &[(PrimeIdeal, PrimeClasses)]) -> Forecast {
        let (model, [a2s, a3s, _, a5s]) = (self.model, self.lattice);
        let density = joined(chosen);
        let norm = |(ideal, classes): &(PrimeIdeal, PrimeClasses)| {
            (0..ideal.degree() * classes.exponents()[3])
                .map(|_| f64::from(ideal.p))
                .product::<f64>()
        };
        let in_plane = model.plane_area * a5s / chosen.iter().map(norm).product::<f64>();
        let [most, least] = model.looseness;
        let looseness = least + (most - least) / (1.0 + (in_plane / 3000.0).sqrt());
        let planes = self.points(density.points) / in_plane;
        let triples = model.triples * a2s * a3s * density.triples;
        let solved: f64 = chosen.iter().map(|(_, classes)| classes.solved_per_pair()).sum();
        let pairs = (model.pairs * a2s + 1.0) * density.pairs * (PAIR_COST + solved * SOLVED_COST);
        let sieving = |costs: Costs| planes * costs.plane(in_plane * looseness);
        let plain = sieving(Costs::CPU);
        let screened =
            sieving(Costs::CPU_WITH_SCREEN) + SCREEN_COSTS[0] + triples * SCREEN_COSTS[1];
        let listing = pairs + triples * model.listing[0] + planes * model.listing[1];
        let cost = TARGET_COST + listing + plain.min(screened);
        Forecast { cost, in_plane, wants_screen: screened < plain }
    }
}

/// The density of all the primes together, summed over a1. Normalising halves it once if u = 0, and
/// once if v = 0.
fn joined(chosen: &[(PrimeIdeal, PrimeClasses)]) -> Density {
    let sum = |part: fn(Density) -> f64| {
        let of_a1 = |index: usize| {
            let half = |digit: usize| if digit == 0 { 0.5 } else { 1.0 };
            let shares = chosen.iter().map(|(_, classes)| part(classes.density(index)));
            shares.product::<f64>() * half(index / 3) * half(index % 3)
        };
        (0..9).map(of_a1).sum()
    };
    Density { pairs: sum(|d| d.pairs), triples: sum(|d| d.triples), points: sum(|d| d.points) }
}

/// The classes to use at each prime of a target, and what is then expected of it.
pub(super) fn choose_classes(
    family: &Family,
    target: &Target,
) -> (Vec<(PrimeIdeal, PrimeClasses)>, Forecast) {
    let volumes = Volumes::new(family);
    let choices =
        |&(ideal, c): &(PrimeIdeal, u32)| (ideal, PrimeClasses::choices(family.subfield, ideal, c));
    let choices: Vec<_> = target.exponents.iter().map(choices).collect();
    let mut chosen: Vec<_> = choices.iter().map(|(ideal, all)| (*ideal, all[0].clone())).collect();
    let mut least = volumes.forecast(&chosen);
    for (index, (_, all)) in choices.into_iter().enumerate() {
        for choice in all.into_iter().skip(1) {
            let earlier = std::mem::replace(&mut chosen[index].1, choice);
            match volumes.forecast(&chosen) {
                forecast if forecast.cost < least.cost => least = forecast,
                _ => chosen[index].1 = earlier,
            }
        }
    }
    (chosen, least)
}

/// The measure of a family's work: the lattice points within its size limit, times the density of
/// the finest classes, summed over a1 and the targets.
pub(crate) fn points(family: &Family) -> f64 {
    let density = |target: &Target| {
        let finest = |&(ideal, c): &(PrimeIdeal, u32)| {
            (ideal, PrimeClasses::choices(family.subfield, ideal, c).swap_remove(0))
        };
        let weak =
            target.exponents.iter().filter(|&&(ideal, c)| PrimeClasses::is_too_weak(ideal, c));
        let norms: f64 = weak.map(|(ideal, _)| f64::from(ideal.p.pow(ideal.degree()))).product();
        joined(&target.exponents.iter().map(finest).collect::<Vec<_>>()).points / norms
    };
    Volumes::new(family)
        .points(family.targets().iter().map(density).fold(0.0, |sum, one| sum + one))
}

/// The estimated seconds that a family takes one core. It is seldom off by more than a factor of 3.
pub(crate) fn cost(family: &Family) -> f64 {
    family
        .targets()
        .iter()
        .fold(0.0, |sum, target| sum + choose_classes(family, target).1.cost / 1e9)
}
