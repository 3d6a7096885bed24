//! Computes the [`A3A4Bounds`] of several a5 side by side.

use super::A3A4Bounds;
use super::coset::{whole, widen};
use super::pack::Pack;
use super::pohst::System;
use crate::math::Field;

/// The sieve computes bounds for this many a5 side by side, which hides the latency of the divisions.
/// Any number from 1 gives the same bounds. It was chosen on a Zen 5 core with AVX-512.
pub(crate) const A5_AT_ONCE: usize = 32;

/// What the bounds for an a5 are computed from. All but `c` are whole.
#[derive(Clone, Copy, Debug)]
pub(super) struct A5Values<T = f64> {
    pub c: T,
    /// |Norm(a5)|, which is not 0.
    pub b10: T,
    pub trace: T,
    pub y: T,
}

impl<const L: usize> A5Values<Pack<L>> {
    #[inline(always)]
    pub fn all(A5Values { c, b10, trace, y }: A5Values) -> Self {
        Self { c: Pack::all(c), b10: Pack::all(b10), trace: Pack::all(trace), y: Pack::all(y) }
    }

    #[inline(always)]
    pub fn set(&mut self, k: usize, A5Values { c, b10, trace, y }: A5Values) {
        (self.c.0[k], self.b10.0[k], self.trace.0[k], self.y.0[k]) = (c, b10, trace, y);
    }

    /// |a5|₁ and |a5|₂ in a real K. The smaller would cancel, so it comes from the norm.
    #[inline(always)]
    fn real_sizes(&self, field: Field) -> [Pack<L>; 2] {
        let surd = self.y * (field.d() as f64).sqrt();
        let larger = (self.trace.map(f64::abs) + surd.map(f64::abs)) * 0.5;
        let (smaller, sign) = (self.b10 / larger, self.trace * surd);
        [sign.choose(larger, smaller), sign.choose(smaller, larger)]
    }
}

/// The fields of [`A3A4Bounds`], for L values of a5.
pub(crate) struct BoundsPack<const L: usize = A5_AT_ONCE> {
    /// An a5 is admitted unless this is negative.
    slack: Pack<L>,
    pub t2_s3: [i64; L],
    a3: [Pack<L>; 2],
    pub t2_s4: [i64; L],
    pub a4: [[f64; L]; 2],
    traces: [[i64; L]; 7],
    b9: [i64; L],
    inverse_squares: Pack<L>,
}

/// 5·|a5|^(2/5): five numbers with that product have squares that sum to at least this.
#[inline(always)]
fn least_sum_of_squares<const L: usize>(size: Pack<L>) -> Pack<L> {
    size * size.inverse_root::<5>().power(3) * 5.0
}

/// β(3), β(4) and β(−1)·|a5| for one embedding.
#[inline(always)]
fn betas<const L: usize>(size: Pack<L>, t: Pack<L>) -> [Pack<L>; 3] {
    let system = System::<5, L>::new(size, t);
    let large = system.one_large();
    [large.power_sum(3), large.power_sum(4), system.one_small().inverse_power_sum(1) * size]
}

/// Each bound as one for a whole left side. Those of an a5 that is not admitted are never read.
#[inline(always)]
fn wholes<const L: usize>(bounds: Pack<L>) -> [i64; L] {
    let mut wholes = [0; L];
    for (slot, bound) in wholes.iter_mut().zip(bounds.0) {
        *slot = whole(bound);
    }
    wholes
}

/// Rounds down a number that is not negative. `f64::floor` is a library call on plain x86-64.
#[inline(always)]
fn rounded_down(value: f64) -> f64 {
    const ALL_WHOLE: f64 = (1u64 << 52) as f64;
    let nearest = if value < ALL_WHOLE { value + ALL_WHOLE - ALL_WHOLE } else { value };
    if nearest > value { nearest - 1.0 } else { nearest }
}

impl<const L: usize> BoundsPack<L> {
    #[inline(always)]
    pub(super) fn new(field: Field, values: &A5Values<Pack<L>>) -> Self {
        let A5Values { c, b10, .. } = *values;
        let (least_sum, [first, second]) = if field.is_real() {
            let sizes = values.real_sizes(field);
            let sums = [least_sum_of_squares(sizes[0]), least_sum_of_squares(sizes[1])];
            (sums[0] + sums[1], [betas(sizes[0], c - sums[1]), betas(sizes[1], c - sums[0])])
        } else {
            let size = b10.sqrt();
            (least_sum_of_squares(size) * 2.0, [betas(size, c * 0.5); 2])
        };
        let system = System::<10, L>::new(b10, c);
        let (large, small) = (system.one_large(), system.one_small());
        let smaller = |a: f64, b: f64| widen(if a < b { a } else { b });
        Self {
            slack: c.map(widen) - least_sum,
            t2_s3: wholes(first[0] * first[0] + second[0] * second[0]),
            a3: [(first[0] * 2.0).map(widen), (second[0] * 2.0).map(widen)],
            t2_s4: wholes(first[1] * first[1] + second[1] * second[1]),
            a4: [first[2].zip(first[1], smaller).0, second[2].zip(second[1], smaller).0],
            traces: [
                wholes(large.power_sum(3)),
                wholes(large.power_sum(4)),
                wholes(large.power_sum(5)),
                wholes(large.power_sum(6)),
                wholes(large.power_sum(7)),
                wholes(large.power_sum(8)),
                wholes(large.power_sum(9)),
            ],
            b9: wholes(b10 * small.inverse_power_sum(1)),
            inverse_squares: (b10 * b10 * small.inverse_power_sum(2)).map(widen).map(rounded_down),
        }
    }

    /// Writes the bounds of each a5 that is admitted. If this is inlined where AVX-512 is on, the
    /// compiler uses gathers, which are slow.
    #[inline(never)]
    pub(super) fn unpack(&self, all: &mut [Option<A3A4Bounds>; L]) {
        for (k, bounds) in all.iter_mut().enumerate() {
            let gamma = |index: usize| self.traces[index][k];
            *bounds = (self.slack.0[k] >= 0.0).then_some(A3A4Bounds {
                t2_s3: self.t2_s3[k],
                a3: [self.a3[0].0[k], self.a3[1].0[k]],
                t2_s4: self.t2_s4[k],
                a4: [self.a4[0][k], self.a4[1][k]],
                traces: [gamma(0), gamma(1), gamma(2), gamma(3), gamma(4), gamma(5), gamma(6)],
                b9: self.b9[k],
                inverse_squares: self.inverse_squares.0[k],
            });
        }
    }
}
