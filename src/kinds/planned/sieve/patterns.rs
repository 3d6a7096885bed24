//! Patterns: at a place below 64, one word says which of 64 columns of a plane are rejected.
//!
//! Modulo p, disc g depends only on p2 … p5, and from one column to the next p5 moves by a fixed step
//! e. Scaling the roots by λ multiplies disc g by a square, and e by λ⁵. A suitable λ brings the step
//! to 1, or to one of five values if 5 divides p − 1. So one table for each p and each such step
//! serves every field and every plane. A table has a word for each (p2, p3, p4) and each Legendre
//! symbol. Bit t of that word is set if the quintic with p5 = t times the step is rejected.

use std::sync::OnceLock;

use super::classes::Wide;
use super::places::{Place, Residues, inverse, quartic};
use super::records::{Patch, PatternSteps, PerPattern};
use crate::device::lanes::Lanes;
use crate::device::{Isa, with_lanes};

/// A place can have patterns only if its prime is below this limit.
pub(super) const PRIME_LIMIT: u32 = 64;
/// The cost of computing one entry of a table of patterns, in nanoseconds.
pub(super) const ENTRY_COST: f64 = 30.0;

/// Two words with a bit for each rejected column. The first is for a square class σ that is a square
/// at the place, and the second for a σ that is not.
pub(super) type Pattern = [u64; 2];

/// The prime and the step of every table, in the order in which a GPU holds them.
pub(super) fn all_tables() -> impl Iterator<Item = [u32; 2]> {
    let primes = [3, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61];
    primes.into_iter().flat_map(|p| {
        (1..p).filter(move |&step| scaling(p, step)[0] == step).map(move |step| [p, step])
    })
}

/// Returns the least value of λ⁵·`step` modulo p, and a λ that gives it. Scaling the roots by that λ
/// brings the column step to this value.
fn scaling(p: u32, step: u32) -> [u32; 2] {
    (1..p).map(|lambda| [lambda.pow(5) % p * step % p, lambda]).min().expect("p is above 1")
}

/// The table of patterns for a prime and a step, indexed by (p2·p + p3)·p + p4. The table is made on
/// first use. It ends with 64 empty patterns, so that a CPU can read 64 patterns from any index on.
pub(super) fn table([p, step]: [u32; 2]) -> &'static [Pattern] {
    // No table has a step above 15, so 16·p + step is a distinct index for each table.
    static TABLES: [OnceLock<Vec<Pattern>>; 1024] = [const { OnceLock::new() }; 1024];
    TABLES[(16 * p + step) as usize].get_or_init(|| {
        with_lanes!(Isa::fastest(), lanes => lanes.run(#[inline(always)] || make_table(lanes, p, step)))
    })
}

/// Computes a table of patterns. For each p2 and p3, the loop first writes disc g as a quartic in p5,
/// for every p4. It then evaluates each quartic at 64 values of p5 side by side, and sets a bit for
/// each value that is rejected. The sums stay below 4·60² + 60, so they fit 16 bits.
#[inline(always)]
fn make_table<L: Lanes>(lanes: L, p: u32, step: u32) -> Vec<Pattern> {
    let residues = Residues::new(p);
    let powers: [[u16; 64]; 5] = std::array::from_fn(|k| {
        std::array::from_fn(|t| ((t as u32 * step % p).pow(4 - k as u32) % p) as u16)
    });
    let rejected = Place::rational(p)
        .rejected
        .map(|set| bytemuck::cast::<_, [u8; 16]>([set[0], set[1], 0, 0].map(u32::to_le)));
    let [modulus, reciprocal] = [p as u16, u16::MAX / p as u16];
    let mut table = Vec::with_capacity(p.pow(3) as usize + 64);
    for pair in 0..p * p {
        let mut quartics = [[0; 64]; 5];
        for p4 in 0..64 {
            let coefficients = quartic(
                [pair / p, pair % p, p4].map(|n| f64::from(n as i32)),
                #[inline(always)]
                |x| residues.reduce(x),
            );
            for (column, coefficient) in quartics.iter_mut().zip(coefficients) {
                column[p4 as usize] = residues.least(coefficient) as u16;
            }
        }
        for p4 in 0..p as usize {
            let mut values = [0; 128];
            for (t, value) in values[..64].iter_mut().enumerate() {
                let mut sum = 0u16;
                for (coefficients, powers) in quartics.iter().zip(&powers) {
                    sum = sum.wrapping_add(coefficients[p4].wrapping_mul(powers[t]));
                }
                let quotient = (u32::from(sum).wrapping_mul(reciprocal.into()) >> 16) as u16;
                let rest = sum.wrapping_sub(quotient.wrapping_mul(modulus));
                *value = rest.min(rest.wrapping_sub(modulus)) as u8;
            }
            let mut pattern = [0; 2];
            for (word, set) in pattern.iter_mut().zip(&rejected) {
                *word = u128::from_le_bytes(lanes.members(set, &values)) as u64;
            }
            table.push(pattern);
        }
    }
    table.extend([[0; 2]; 64]);
    table
}

/// The data with which one target finds its patterns at each place that has them.
pub(super) struct Patterns {
    /// For each place, the prime and the step that identify its table of patterns.
    pub tables: Vec<[u32; 2]>,
    pub steps: PatternSteps,
    pub primes: PerPattern<f64>,
    pub reciprocals: PerPattern<f64>,
    /// The residues of w and of 1/5 at each place.
    w: PerPattern<f64>,
    fifth: PerPattern<f64>,
}

/// Where the planes of one patch find their patterns, at each place.
#[derive(Default)]
pub(super) struct Origins {
    /// The index in the place's table at which the patterns for the patch's p2 and p3 start.
    pub first_patterns: PerPattern,
    /// The index among those patterns for the patch's least a4.
    pub at_low: PerPattern<f64>,
    /// The position of the bit for the patch's `a5_origin` in the pattern with the index 0, and the
    /// amount by which that position advances when the index grows by 1.
    pub at_origin: PerPattern<f64>,
    pub slopes: PerPattern<f64>,
}

impl Patterns {
    /// Prepares the patterns for these places. The column step of `basis` must not be 0 at any of
    /// them. The unused entries of each array get the modulus 1.
    pub fn new(places: &[Place], basis: [Wide; 2]) -> Self {
        let mut patterns = Self {
            tables: Vec::new(),
            steps: PatternSteps {
                primes: [1; _],
                reciprocals: [u32::MAX; _],
                ..bytemuck::Zeroable::zeroed()
            },
            primes: [1.0; _],
            reciprocals: [1.0; _],
            w: [0.0; _],
            fifth: [0.0; _],
        };
        static STARTS: OnceLock<Vec<[u32; 2]>> = OnceLock::new();
        let all = STARTS.get_or_init(|| all_tables().collect());
        for (k, place) in places.iter().enumerate() {
            let p = place.p();
            let [column_step, row_step] = basis.map(|step| place.residue(step) as u32);
            let [step, lambda] = scaling(p, column_step);
            let over_step = inverse(column_step, p);
            let fourth = lambda.pow(4) % p;
            let steps = &mut patterns.steps;
            [steps.primes[k], steps.reciprocals[k]] = place.divisor;
            steps.biases[k] = place.bias;
            steps.row_steps[k] = row_step * over_step % p;
            for (i, component) in [1, place.w].into_iter().enumerate() {
                steps.a4_factors[i][k] = component * fourth % p;
                steps.a5_factors[i][k] = component * over_step % p;
            }
            let scales = [lambda.pow(2), lambda.pow(3), over_step * inverse(fourth, p)];
            (0..3).for_each(|i| steps.scales[i][k] = scales[i] % p);
            steps.table_starts[k] =
                all.iter().take_while(|&&table| table != [p, step]).map(|[p, _]| p.pow(3)).sum();
            patterns.tables.push([p, step]);
            Residues { p: patterns.primes[k], reciprocal: patterns.reciprocals[k] } =
                Residues::new(p);
            patterns.w[k] = place.w.into();
            patterns.fifth[k] = place.fifth.into();
        }
        patterns
    }

    /// Computes the origins of a patch at the first `PLACES` places. `find_origins` does the same on a
    /// GPU.
    #[inline(always)]
    pub fn origins<const PLACES: usize>(&self, patch: &Patch) -> Origins {
        let [a1, a2, a3] = patch.triple;
        let mut origins = Origins::default();
        let steps = &self.steps;
        for k in 0..PLACES {
            let residues = Residues { p: self.primes[k], reciprocal: self.reciprocals[k] };
            let g = [a1, a2, a3, patch.low, patch.a5_origin];
            let (shift, [p2, p3, p4, p5]) = residues.centred(g, self.w[k], self.fifth[k]);
            let scaled = |value: f64, factors: &PerPattern| value * f64::from(factors[k] as i32);
            let p = steps.primes[k];
            let pair = residues.least(scaled(p2, &steps.scales[0])).wrapping_mul(p);
            let pair = pair.wrapping_add(residues.least(scaled(p3, &steps.scales[1])));
            origins.first_patterns[k] = pair.wrapping_mul(p);
            // As a4 changes, p5 changes by −a1/5 times as much as p4 does.
            origins.at_low[k] = scaled(p4, &steps.a4_factors[0]);
            origins.at_origin[k] = scaled(p5 + shift * p4, &steps.a5_factors[0]);
            origins.slopes[k] = residues.reduce(scaled(-shift, &steps.scales[2]));
        }
        origins
    }
}
