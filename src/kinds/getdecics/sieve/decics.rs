//! The screen for `flag`: rules out decics by the Legendre symbols of their discriminants.
//!
//! The screen runs Euclid's algorithm on f and f′ modulo a prime. If each remainder has exactly one
//! degree less than the one before, the last remainder is disc f, up to its sign and a square
//! factor. Otherwise the computation gives 0, and that prime does not rule f out.

use super::classes::{SquareClasses, choose};
use super::parameters::{
    CONFIRMING_BITS, CONFIRMING_RANGE, CONFIRMING_RANK, SievePrime, primes_in,
};
use super::residue::FloatModulus;
use crate::device::lanes::{Floats, Lanes, MAX_LANES, Words};
use crate::device::{Isa, with_lanes};

/// Chooses the primes at which decics are screened, for the set of primes S.
pub(crate) fn screening_primes(s: &[u32]) -> Vec<SievePrime> {
    let classes = SquareClasses::all(s);
    let offered = primes_in(CONFIRMING_RANGE, s).map(|p| (p, classes.signature(p)));
    let chosen = choose(&offered.collect::<Vec<_>>(), CONFIRMING_RANK, CONFIRMING_BITS);
    chosen.into_iter().map(SievePrime::new).collect()
}

impl Isa {
    /// Screens each decic `[b1, …, b10]`. Its result has a bit for each combination of square
    /// classes that agrees with its discriminant at all `primes`. The result 0 proves that the
    /// decic is not flagged.
    pub fn screen(self, primes: &[SievePrime], decics: &[[i64; 10]]) -> Vec<u32> {
        with_lanes!(self, lanes => lanes.run(#[inline(always)] || screen(lanes, primes, decics)))
    }
}

/// For each prime, tests the decics that are left, a vector at a time, and drops those that fit no
/// class.
#[inline(always)]
fn screen<L: Lanes>(lanes: L, primes: &[SievePrime], decics: &[[i64; 10]]) -> Vec<u32> {
    let mut classes = vec![u32::MAX; decics.len()];
    let mut alive: Vec<usize> = (0..decics.len()).collect();
    let mut columns = [[0.0; MAX_LANES]; 10];
    for prime in primes {
        for run in alive.chunks(L::COUNT) {
            for (lane, &index) in run.iter().enumerate() {
                for (column, b) in columns.iter_mut().zip(decics[index]) {
                    column[lane] = (b % prime.p as i64) as f32;
                }
            }
            let residues = discriminant_class(lanes, FloatModulus::new(lanes, prime), &columns);
            for (&index, &residue) in run.iter().zip(residues.lanes()) {
                classes[index] &= prime.allowed(residue);
            }
        }
        alive.retain(|&index| classes[index] != 0);
    }
    classes
}

/// Returns disc f modulo the prime, up to its sign and a square, or else 0. Each lane holds one
/// decic.
///
/// `high` starts as f, and `low` as f′. Each round cancels the two leading terms of `high` with
/// multiples of `low`, without division, and then swaps the two. `leads` multiplies together the
/// leading coefficients of `low`, so that the result is 0 if one of them vanished.
#[inline(always)]
fn discriminant_class<L: Lanes>(
    lanes: L,
    modulo: FloatModulus<L>,
    b: &[[f32; MAX_LANES]; 10],
) -> L::W {
    let zero = lanes.float(0.0);
    let one = lanes.float(1.0);
    let mut high = [one; 11];
    let mut low = [zero; 11];
    let mut leads = one;
    for k in 0..10 {
        high[k + 1] = modulo.reduce(lanes.floats(&b[k]));
        low[k] = modulo.reduce(high[k] * lanes.float((10 - k) as f32));
    }
    for degree in (1..10).rev() {
        for length in [degree + 1, degree] {
            let against = zero - high[0];
            for k in 0..length {
                high[k] = modulo.reduce(high[k + 1].mul_add(low[0], low[k + 1] * against));
            }
            high[length] = zero;
        }
        leads = modulo.reduce(leads * low[0]);
        std::mem::swap(&mut high, &mut low);
    }
    modulo.least(modulo.reduce(leads * leads) * low[0])
}
