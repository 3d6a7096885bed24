//! The bounds that a1 and a5 put on a3 and a4.

use bytemuck::{Pod, Zeroable};

use super::coset::{Disc, whole, widen};
use super::pack::Pack;
use super::pohst::System;
use super::radius::within;
use crate::math::{Element, Field, Quintic, Ring};

/// What the bounds for an a5 are computed from.
#[derive(Clone, Copy, Debug)]
pub(super) struct A5Sizes {
    pub c: f64,
    /// |Norm(a5)|.
    pub b10: f64,
    /// |a5|₁ and |a5|₂.
    pub sizes: [f64; 2],
}

/// The bounds for one a1 and a5. A GPU gets them as they are laid out here.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct A3A4Bounds {
    pub t2_s3: i64,
    /// The bounds on |a3|₁ and |a3|₂.
    pub a3: [f64; 2],
    pub t2_s4: i64,
    /// The bounds on |a4|₁ and |a4|₂.
    pub a4: [f64; 2],
    /// γ(3) … γ(9).
    pub traces: [i64; 7],
    pub b9: i64,
    /// The bound on |2·b8·b10 − b9²|. It is whole, and may pass 2⁶³.
    pub inverse_squares: f64,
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

impl A3A4Bounds {
    /// The bounds for each of these a5 that is admitted.
    #[inline(always)]
    pub(super) fn of<const L: usize>(field: Field, all_sizes: &[A5Sizes; L]) -> [Option<Self>; L] {
        let (c, b10) = (
            Pack::of(all_sizes, |a5_sizes| a5_sizes.c),
            Pack::of(all_sizes, |a5_sizes| a5_sizes.b10),
        );
        let sizes = [
            Pack::of(all_sizes, |a5_sizes| a5_sizes.sizes[0]),
            Pack::of(all_sizes, |a5_sizes| a5_sizes.sizes[1]),
        ];
        let mut least_sums = [least_sum_of_squares(sizes[0]); 2];
        let beta = if field.is_real() {
            least_sums[1] = least_sum_of_squares(sizes[1]);
            [betas(sizes[0], c - least_sums[1]), betas(sizes[1], c - least_sums[0])]
        } else {
            [betas(sizes[0], c * 0.5); 2]
        };
        let system = System::<10, L>::new(b10, c);
        let (large, small) = (system.one_large(), system.one_small());
        let mut traces = [[0; L]; 7];
        for (trace, k) in traces.iter_mut().zip(3..) {
            *trace = wholes(large.power_sum(k));
        }
        let (b9, squares) =
            (b10 * small.inverse_power_sum(1), b10 * b10 * small.inverse_power_sum(2));
        let [first, second] = beta;
        let t2 = [
            wholes(first[0] * first[0] + second[0] * second[0]),
            wholes(first[1] * first[1] + second[1] * second[1]),
        ];
        let a3 = [(first[0] * 2.0).map(widen), (second[0] * 2.0).map(widen)];
        let smaller = |a: f64, b: f64| widen(if a < b { a } else { b });
        let a4 = [first[2].zip(first[1], smaller), second[2].zip(second[1], smaller)];
        let (b9, squares) = (wholes(b9), squares.map(widen));
        let (least_sum, c) = (least_sums[0] + least_sums[1], c.map(widen));
        let mut all = [None; L];
        for (k, bounds) in all.iter_mut().enumerate() {
            if least_sum.0[k] > c.0[k] {
                continue;
            }
            let (gamma, squares) = (|index: usize| traces[index][k], squares.0[k]);
            *bounds = Some(Self {
                t2_s3: t2[0][k],
                a3: [a3[0].0[k], a3[1].0[k]],
                t2_s4: t2[1][k],
                a4: [a4[0].0[k], a4[1].0[k]],
                traces: [gamma(0), gamma(1), gamma(2), gamma(3), gamma(4), gamma(5), gamma(6)],
                b9: b9[k],
                inverse_squares: if squares < 1e18 { squares as i64 as f64 } else { squares },
            });
        }
        all
    }

    /// γ(k), for k from 3 to 9.
    pub fn trace(&self, k: usize) -> i64 {
        self.traces[k - 3]
    }

    /// A disc that holds every a3 that is admitted with g's a1 and a2.
    pub fn a3_disc(&self, field: Field, g: &Quintic) -> Disc {
        Disc::of_power_sum::<3>(field, g, self.t2_s3)
    }

    pub fn admits_a3(&self, field: Field, g: &Quintic) -> bool {
        let [_, _, s3] = g.power_sums::<i128, 3>(field);
        field.t2(s3) <= self.t2_s3.into()
            && field.trace(s3).abs() <= self.trace(3).into()
            && self.admits_size_of_a3(field, g.0[2])
    }

    pub fn admits_size_of_a3(&self, field: Field, a3: Element) -> bool {
        within(field, a3, self.a3)
    }

    /// A disc that holds every a4 that is admitted with g's a1, a2 and a3.
    pub fn a4_disc(&self, field: Field, g: &Quintic) -> Disc {
        Disc::of_power_sum::<4>(field, g, self.t2_s4)
    }

    /// Converting to 128 bits is a library call, which this spares as a rule.
    fn whole_inverse_squares(&self) -> i128 {
        if self.inverse_squares < 1e18 {
            (self.inverse_squares as i64).into()
        } else {
            self.inverse_squares as i128
        }
    }

    pub fn admits_a4(&self, field: Field, g: &Quintic) -> bool {
        self.admits_a4_in::<i128>(field, g)
    }

    /// [`Self::admits_a4`], with the power sums computed in T, which must hold them.
    pub fn admits_a4_in<T: Ring + Copy + Default + Into<i128>>(
        &self,
        field: Field,
        g: &Quintic,
    ) -> bool {
        if !within(field, g.0[3], self.a4) {
            return false;
        }
        let s = g.power_sums::<T, 9>(field);
        let [a3, a4, a5] = [g.0[2].widen::<i128>(), g.0[3].widen(), g.0[4].widen()];
        let with_a5 = |a| field.trace(field.mul(a, field.conjugate(a5)));
        let (b8, b9, b10) = (with_a5(a3) + field.norm(a4), with_a5(a4), field.norm(a5));
        field.t2(Element::<i128>::new(s[3].x.into(), s[3].y.into())) <= self.t2_s4.into()
            && (4..=9).all(|k| field.trace(s[k - 1]).into().abs() <= self.trace(k).into())
            && b9.abs() <= self.b9.into()
            && (2 * b8 * b10 - b9 * b9).abs() <= self.whole_inverse_squares()
    }
}
