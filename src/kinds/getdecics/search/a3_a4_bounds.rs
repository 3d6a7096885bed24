//! The bounds that a1 and a5 put on a3 and a4.

use bytemuck::{Pod, Zeroable};

use super::coset::Disc;
use super::radius::within;
use crate::math::{Element, Field, Quintic, Ring, Wrapped, Wrapped64};

/// The bounds on a3 and a4, for one a1 and a5. `docs/internals/method.md` lists the conditions. A
/// GPU receives this struct byte for byte, so the layout of its fields is fixed.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct A3A4Bounds {
    /// The bound on T2(s3).
    pub t2_s3: i64,
    /// The bounds on |a3|₁ and |a3|₂.
    pub a3: [f64; 2],
    /// The bound on T2(s4).
    pub t2_s4: i64,
    /// The bounds on |a4|₁ and |a4|₂.
    pub a4: [f64; 2],
    /// The bounds γ(3) … γ(9) on |Tr s3| … |Tr s9|.
    pub traces: [i64; 7],
    /// The bound on |b9|.
    pub b9: i64,
    /// The bound on |2·b8·b10 − b9²|. It is a whole number, held as a double because it may pass
    /// 2⁶³.
    pub inverse_squares: f64,
}

impl A3A4Bounds {
    /// The bound γ(k) on |Tr s_k|, for k from 3 to 9.
    pub fn trace(&self, k: usize) -> i64 {
        self.traces[k - 3]
    }

    /// A disc that holds every a3 that is admitted together with g's a1 and a2.
    pub fn a3_disc(&self, field: Field, g: &Quintic) -> Disc {
        Disc::of_power_sum::<3>(field, g, self.t2_s3)
    }

    /// Whether g's a3 meets all its conditions. g's a1 and a2 must be admitted.
    pub fn admits_a3(&self, field: Field, g: &Quintic) -> bool {
        // Whatever a3 is, the components of s3 are below 2³⁴, so T2(s3) is below 2¹⁰³ and fits.
        let [_, _, s3] = g.power_sums::<Wrapped, 3>(field);
        field.t2(s3).0 <= self.t2_s3.into()
            && field.trace(s3).0.abs() <= self.trace(3).into()
            && self.admits_size_of_a3(field, g.0[2])
    }

    pub fn admits_size_of_a3(&self, field: Field, a3: Element) -> bool {
        within(field, a3, self.a3)
    }

    /// A disc that holds every a4 that is admitted together with g's a1, a2 and a3.
    pub fn a4_disc(&self, field: Field, g: &Quintic) -> Disc {
        Disc::of_power_sum::<4>(field, g, self.t2_s4)
    }

    /// `inverse_squares` as an integer. Converting a double to 128 bits is a slow library call, so
    /// the usual, smaller values go through 64 bits.
    fn whole_inverse_squares(&self) -> i128 {
        if self.inverse_squares < 1e18 {
            (self.inverse_squares as i64).into()
        } else {
            self.inverse_squares as i128
        }
    }

    /// Whether g's a4 meets all its conditions. g's other coefficients must be admitted.
    pub fn admits_a4(&self, field: Field, g: &Quintic) -> bool {
        self.admits_a4_in::<i128>(field, g)
    }

    /// Gives the same answer as [`Self::admits_a4`], but computes in 64 bits if those suffice.
    /// `w_size` is the value of [`Field::w_size`].
    pub fn admits_a4_quickly(&self, field: Field, w_size: u64, g: &Quintic) -> bool {
        if g.has_small_roots(w_size) {
            self.admits_a4_in::<Wrapped64>(field, g)
        } else {
            self.admits_a4(field, g)
        }
    }

    /// T must be wide enough for the traces of the power sums, for T2(s4), and for b8, b9 and b10.
    fn admits_a4_in<T: Ring + Copy + Default + Into<i128>>(
        &self,
        field: Field,
        g: &Quintic,
    ) -> bool {
        if !within(field, g.0[3], self.a4) {
            return false;
        }
        let s = g.power_sums::<T, 9>(field);
        let [.., a3, a4, a5] = g.coefficients::<T>();
        let with_a5 = |a| field.trace(field.mul(a, field.conjugate(a5)));
        let b8: i128 = (with_a5(a3) + field.norm(a4)).into();
        let b9: i128 = with_a5(a4).into();
        let b10: i128 = field.norm(a5).into();
        field.t2(s[3]).into() <= self.t2_s4.into()
            && (4..=9).all(|k| field.trace(s[k - 1]).into().abs() <= self.trace(k).into())
            && b9.abs() <= self.b9.into()
            && (2 * (b8 * b10) - b9 * b9).abs() <= self.whole_inverse_squares()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::samples::quintic_at_radius;

    /// The tightest bounds that still admit g's a4. Only the bounds on |a4| are left loose.
    fn tight_bounds(field: Field, g: &Quintic) -> A3A4Bounds {
        let narrow = |value: i128| i64::try_from(value.abs()).unwrap();
        let s = g.power_sums::<i128, 9>(field);
        let [.., b8, b9, b10] = g.norm_coefficients(field);
        A3A4Bounds {
            t2_s4: narrow(field.t2(s[3])),
            a4: [1e9; 2],
            traces: std::array::from_fn(|k| narrow(field.trace(s[k + 2]))),
            b9: narrow(b9),
            inverse_squares: ((2 * b8 * b10 - b9 * b9).abs() as f64).next_up(),
            ..A3A4Bounds::zeroed()
        }
    }

    #[test]
    fn machine_words_decide_a4_exactly_at_the_edge_of_their_range() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (w_trace, w_norm) in [(0, 1), (-1, -1), (1, 18), (0, -2310)].repeat(500) {
            let field = Field { w_trace, w_norm };
            let g = quintic_at_radius(&mut rng, field, 42);
            assert!(g.has_small_roots(field.w_size()), "{g}");
            let tight = tight_bounds(field, &g);
            assert!(tight.admits_a4_in::<Wrapped64>(field, &g), "{g}");
            let mut too_tight = [tight; 9];
            too_tight[0].t2_s4 -= 1;
            (1..7).for_each(|k| too_tight[k].traces[k] -= 1);
            too_tight[7].b9 -= 1;
            too_tight[8].inverse_squares = tight.inverse_squares * (1.0 - 1e-15) - 2.0;
            for bounds in too_tight {
                assert!(!bounds.admits_a4_in::<Wrapped64>(field, &g), "{g}, {bounds:?}");
            }
        }
    }
}
