//! Ruling out decics from a list by the symbols of their discriminants.
//!
//! When each remainder in Euclid's algorithm on f and f′ has the degree expected, the last one is
//! disc f, up to its sign and a square. Otherwise the prime says nothing, and passes f.

use super::classes::{Classes, choose};
use super::parameters::{
    CONFIRMING_BITS, CONFIRMING_RANGE, CONFIRMING_RANK, SievePrime, primes_in,
};
use super::residue::Modulo;
use crate::device::lanes::{Floats, Lanes, MAX_LANES, Words};
use crate::device::{Isa, with_lanes};

/// The primes that screen decics for one S.
pub(crate) fn screening_primes(s: &[u32]) -> Vec<SievePrime> {
    let classes = Classes::all(s);
    let offered = primes_in(CONFIRMING_RANGE, s).map(|p| (p, classes.signature(p)));
    let chosen = choose(&offered.collect::<Vec<_>>(), CONFIRMING_RANK, CONFIRMING_BITS);
    chosen.into_iter().map(SievePrime::new).collect()
}

impl Isa {
    /// For each `[b1, …, b10]`, a bit for each combination of classes that fits at all `primes`.
    pub fn screen(self, primes: &[SievePrime], decics: &[[i64; 10]]) -> Vec<u32> {
        with_lanes!(self, lanes => lanes.run(#[inline(always)] || screen(lanes, primes, decics)))
    }
}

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
            let residues = discriminant_class(lanes, Modulo::new(lanes, prime), &columns);
            for (&index, &residue) in run.iter().zip(residues.lanes()) {
                classes[index] &= prime.allowed(residue);
            }
        }
        alive.retain(|&index| classes[index] != 0);
    }
    classes
}

#[inline(always)]
fn discriminant_class<L: Lanes>(lanes: L, modulo: Modulo<L>, b: &[[f32; MAX_LANES]; 10]) -> L::W {
    let (zero, one) = (lanes.float(0.0), lanes.float(1.0));
    let (mut high, mut low, mut leads) = ([one; 11], [zero; 11], one);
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
