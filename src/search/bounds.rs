//! The bounds of the search, and the conditions that they put on each coefficient.
//!
//! Every engine takes its bounds from here, so all of them inspect the same polynomials.

use super::coset::Disc;
use super::pohst::Extreme;
use super::radius::{sizes, within};
use crate::algebra::{Element, Field, Quintic};
use crate::unit::{Unit, Vector};

/// Rounding must never lose a point that lies exactly on a bound.
fn widen(bound: f64) -> f64 {
    bound * (1.0 + 1.0 / (1u64 << 46) as f64)
}

/// A bound for a whole left side. With C ≤ 2048 those that come here are below 2⁵⁰.
fn whole(bound: f64) -> i64 {
    widen(bound) as i64
}

/// The bounds that depend on a1 alone.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VectorBounds {
    field: Field,
    a1: Element,
    c: f64,
}

impl VectorBounds {
    pub fn new(unit: &Unit, vector: &Vector) -> Self {
        Self { field: unit.field, a1: vector.a1, c: unit.martinet_bound(vector.a1) }
    }

    /// Holds every a5 that is admitted.
    pub fn a5_disc(&self) -> Disc {
        let fifth = self.c / 5.0;
        let t2 = fifth * fifth * fifth * fifth * fifth;
        Disc::at_origin(if self.field.is_real() { t2 } else { t2 / 16.0 })
    }

    /// The bounds for `a5`, if it is admitted.
    pub fn admit_a5(&self, a5: Element) -> Option<StemBounds> {
        let Self { field, a1, c } = *self;
        if a5 == Element::default() || (a1 == Element::default() && a5.y < 0) {
            return None;
        }
        // By the means' inequality; it spares most of a real K's disc the powers below.
        let (b10, tenth) = (field.norm(a5.widen::<i128>()).unsigned_abs(), c / 10.0);
        if b10 > u128::from((1.001 * tenth * tenth * tenth * tenth * tenth) as u64) {
            return None;
        }
        let (b10, size) = (b10 as i64 as f64, sizes(field, a5));
        let first = libm::pow(size[0], 0.4);
        let share = [first, if field.is_real() { libm::pow(size[1], 0.4) } else { first }];
        if share[0] + share[1] > widen(c / 5.0) {
            return None;
        }
        let extremes = |i: usize| {
            let t = if field.is_real() { c - 5.0 * share[1 - i] } else { c / 2.0 };
            let (large, small) =
                (Extreme::one_large::<5>(size[i], t), Extreme::one_small::<5>(size[i], t));
            (large.power_sum(3), large.power_sum(4), small.inverse_power_sum(1))
        };
        let first = extremes(0);
        let beta = [first, if field.is_real() { extremes(1) } else { first }];
        let (large, small) = (Extreme::one_large::<10>(b10, c), Extreme::one_small::<10>(b10, c));
        Some(StemBounds {
            t2_s3: whole(beta[0].0 * beta[0].0 + beta[1].0 * beta[1].0),
            a3: [0, 1].map(|i| widen(2.0 * beta[i].0)),
            t2_s4: whole(beta[0].1 * beta[0].1 + beta[1].1 * beta[1].1),
            a4: [0, 1].map(|i| widen((beta[i].2 * size[i]).min(beta[i].1))),
            traces: std::array::from_fn(|k| whole(large.power_sum(k as u32 + 3))),
            b9: whole(b10 * small.inverse_power_sum(1)),
            inverse_squares: widen(b10 * b10 * small.inverse_power_sum(2)) as i128,
        })
    }

    fn t2_s2(&self) -> i64 {
        whole(self.c * self.c / if self.field.is_real() { 1.0 } else { 2.0 })
    }

    /// Holds every a2 that is admitted.
    pub fn a2_disc(&self) -> Disc {
        let g = Quintic([
            self.a1,
            Element::default(),
            Element::default(),
            Element::default(),
            Element::default(),
        ]);
        Disc::of_power_sum::<2>(self.field, &g, self.t2_s2())
    }

    pub fn admits_a2(&self, a2: Element) -> bool {
        let field = self.field;
        let (a1, a2) = (self.a1.widen::<i128>(), a2.widen::<i128>());
        let s2 = field.mul(a1, a1) - a2.times(2);
        let (b1, b2) = (field.trace(a1), field.trace(a2) + field.norm(a1));
        let squared_sum_of_sizes = field.t2(a2) + 2 * field.norm(a2).abs();
        field.t2(s2) <= self.t2_s2().into()
            && squared_sum_of_sizes <= whole(4.0 * self.c * self.c).into()
            && b1 * b1 - 2 * b2 <= whole(self.c).into()
            && 10 * b2 - 4 * b1 * b1 <= whole(5.0 * self.c).into()
    }
}

/// The bounds for one a1 and a5.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct StemBounds {
    pub t2_s3: i64,
    /// On |a3|₁ and |a3|₂.
    pub a3: [f64; 2],
    pub t2_s4: i64,
    /// On |a4|₁ and |a4|₂.
    pub a4: [f64; 2],
    /// γ(3) … γ(9).
    pub traces: [i64; 7],
    pub b9: i64,
    /// On |2·b8·b10 − b9²|.
    pub inverse_squares: i128,
}

impl StemBounds {
    /// γ(k), for k from 3 to 9.
    pub fn trace(&self, k: usize) -> i64 {
        self.traces[k - 3]
    }

    /// Holds every a3 that is admitted with g's a1 and a2.
    pub fn a3_disc(&self, field: Field, g: &Quintic) -> Disc {
        Disc::of_power_sum::<3>(field, g, self.t2_s3)
    }

    pub fn admits_a3(&self, field: Field, g: &Quintic) -> bool {
        let [_, _, s3] = g.power_sums(field);
        field.t2(s3) <= self.t2_s3.into()
            && field.trace(s3).abs() <= self.trace(3).into()
            && self.admits_size_of_a3(field, g.0[2])
    }

    pub fn admits_size_of_a3(&self, field: Field, a3: Element) -> bool {
        within(field, a3, self.a3)
    }

    /// Holds every a4 that is admitted with g's a1, a2 and a3.
    pub fn a4_disc(&self, field: Field, g: &Quintic) -> Disc {
        Disc::of_power_sum::<4>(field, g, self.t2_s4)
    }

    pub fn admits_a4(&self, field: Field, g: &Quintic) -> bool {
        let [.., s4] = g.power_sums::<4>(field);
        if field.t2(s4) > self.t2_s4.into() || !within(field, g.0[3], self.a4) {
            return false;
        }
        let s = g.power_sums::<9>(field);
        let [.., a3, a4, a5] = g.0.map(Element::widen::<i128>);
        let with_a5 = |a| field.trace(field.mul(a, field.conjugate(a5)));
        let (b8, b9, b10) = (with_a5(a3) + field.norm(a4), with_a5(a4), field.norm(a5));
        (4..=9).all(|k| field.trace(s[k - 1]).abs() <= self.trace(k).into())
            && b9.abs() <= self.b9.into()
            && (2 * b8 * b10 - b9 * b9).abs() <= self.inverse_squares
    }
}

/// Whether the search of `unit` inspects g.
#[cfg(test)]
pub(crate) fn is_candidate(unit: &Unit, g: &Quintic) -> bool {
    use super::Coset;
    let [a1, a2, a3, a4, a5] = g.0;
    let place = |class, a| Coset::new(unit, class).place_of(a);
    let ranges = &unit.ranges;
    unit.vectors.iter().filter(|vector| vector.a1 == a1).any(|vector| {
        let bounds = VectorBounds::new(unit, vector);
        place(vector.c5, a5).is_some_and(|(j, i)| ranges.j5.contains(&j) && ranges.i5.contains(&i))
            && place(vector.c2, a2)
                .is_some_and(|(j, i)| ranges.j2.contains(&j) && ranges.i2.contains(&i))
            && place(vector.c3, a3).is_some()
            && place(vector.c4, a4).is_some()
            && bounds.admits_a2(a2)
            && bounds
                .admit_a5(a5)
                .is_some_and(|stem| stem.admits_a3(unit.field, g) && stem.admits_a4(unit.field, g))
    })
}
