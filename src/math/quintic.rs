//! A monic quintic over the integers of K.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Element, Field, Ring, Wrapped64};

/// Up to this [radius](Quintic::has_radius), 64 bits hold the values that the conditions on a4
/// need.
const SMALL_RADIUS: u64 = 42;
const _: () = {
    // By Fujiwara's bound, no root is larger than twice the radius.
    let root = 2 * SMALL_RADIUS;
    assert!(10 * root.pow(9) < 1 << 63, "the traces of s1 … s9 fit");
    assert!(50 * root.pow(8) < 1 << 63, "T2(s4) fits");
    assert!(6 * SMALL_RADIUS.pow(10) < 1 << 63, "b1 … b10 fit");
};

/// g = x⁵ + a1·x⁴ + … + a5, held as `[a1, …, a5]`. Quintics are printed and sorted as lists of the
/// ten components `[x(a1), y(a1), …, x(a5), y(a5)]`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(from = "[i32; 10]", into = "[i32; 10]")]
pub(crate) struct Quintic(pub [Element; 5]);

impl From<[i32; 10]> for Quintic {
    fn from(components: [i32; 10]) -> Self {
        Self(std::array::from_fn(|k| Element::new(components[2 * k], components[2 * k + 1])))
    }
}

impl From<Quintic> for [i32; 10] {
    fn from(g: Quintic) -> Self {
        std::array::from_fn(|k| if k % 2 == 0 { g.0[k / 2].x } else { g.0[k / 2].y })
    }
}

impl fmt::Display for Quintic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "[{}]", <[i32; 10]>::from(*self).map(|c| c.to_string()).join(","))
    }
}

impl Quintic {
    /// Returns `[1, a1, …, a5]`, with components of the wider type T.
    #[inline(always)]
    pub fn coefficients<T: From<i32>>(&self) -> [Element<T>; 6] {
        let [a1, a2, a3, a4, a5] = self.0;
        // The compiler does not inline `map` here, which would cost the exact tests 5% of their
        // time.
        [Element::new(1, 0).widen(), a1.widen(), a2.widen(), a3.widen(), a4.widen(), a5.widen()]
    }

    /// Returns the coefficients `[b1, …, b10]` of f = g·ḡ. They are exact for every g and K, since
    /// each is a sum of 18 products of at most three `i32`.
    pub fn norm_coefficients(&self, field: Field) -> [i128; 10] {
        // Arithmetic in 64 bits is quicker than in 128, and suffices for components below this
        // limit.
        const LIMIT: u32 = 1 << 30;
        const _: () = assert!(6 * (LIMIT as u64).pow(2) < 1 << 63);
        if self.0.iter().all(|a| (a.x.unsigned_abs() | a.y.unsigned_abs()) < LIMIT) {
            norm_coefficients::<Wrapped64>(field, &self.coefficients())
        } else {
            norm_coefficients::<i128>(field, &self.coefficients())
        }
    }

    /// Returns the power sums `[s1, …, sN]` of g's roots, by Newton's identities. In a search the
    /// roots are below 2¹⁰, so for N ≤ 9 no value passes 2¹⁰⁰.
    #[inline(always)]
    pub fn power_sums<T: Ring + Copy + Default, const N: usize>(
        &self,
        field: Field,
    ) -> [Element<T>; N] {
        let a = self.coefficients::<T>();
        let mut s = [Element::default(); N];
        for k in 0..N {
            let mut sum = a.get(k + 1).map_or(Element::default(), |last| last.times(k as i32 + 1));
            for i in 0..k.min(5) {
                sum = sum + field.mul(a[i + 1], s[k - 1 - i]);
            }
            s[k] = Element::default() - sum;
        }
        s
    }

    /// Whether ‖a_k‖ ≤ Rᵏ for every k. [`Field::w_size`] defines ‖a‖, and gives the value of
    /// `w_size`.
    #[inline(always)]
    pub fn has_radius<const R: u64>(&self, w_size: u64) -> bool {
        let size =
            |a: &Element| u64::from(a.x.unsigned_abs()) + w_size * u64::from(a.y.unsigned_abs());
        let limits = const { [R, R.pow(2), R.pow(3), R.pow(4), R.pow(5)] };
        self.0.iter().zip(limits).all(|(a, limit)| size(a) <= limit)
    }

    /// Whether g is so small that 64 bits hold the traces of s1 … s9, T2(s4) and the coefficients
    /// of g·ḡ. `w_size` is the value of [`Field::w_size`].
    pub fn has_small_roots(&self, w_size: u64) -> bool {
        self.has_radius::<SMALL_RADIUS>(w_size)
    }
}

/// Returns the coefficients `[b1, …, b10]` of a monic quintic times its conjugate. The list `a`
/// starts with the leading 1. T must be wide enough for a sum of six products of two components.
#[inline(always)]
pub(crate) fn norm_coefficients<T: Ring + Copy + Into<i128>>(
    field: Field,
    a: &[Element<T>; 6],
) -> [i128; 10] {
    // With g = X + w·Y, the product is X² + Tr(w)·X·Y + Norm(w)·Y².
    let mut sums = [[T::from(0); 3]; 11];
    for (i, a_i) in a.iter().enumerate() {
        for (a_j, [xx, xy, yy]) in a.iter().zip(&mut sums[i..]) {
            *xx = *xx + a_i.x * a_j.x;
            *xy = *xy + a_i.x * a_j.y;
            *yy = *yy + a_i.y * a_j.y;
        }
    }
    std::array::from_fn(|k| {
        let [xx, xy, yy]: [i128; 3] = sums[k + 1].map(T::into);
        xx + i128::from(field.w_trace) * xy + i128::from(field.w_norm) * yy
    })
}

/// Given the coefficients of a polynomial g, returns those of g(x + `shift`). The leading
/// coefficient comes first. An array is taken and returned by value, and a mutable slice is changed
/// in place.
pub(crate) fn shifted<T: Ring + Copy, P: AsMut<[Element<T>]>>(
    field: Field,
    mut polynomial: P,
    shift: Element<T>,
) -> P {
    let g = polynomial.as_mut();
    for end in (1..g.len()).rev() {
        (1..=end).for_each(|k| g[k] = g[k] + field.mul(g[k - 1], shift));
    }
    polynomial
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roots_count_as_small_only_up_to_the_stated_sizes() {
        for (k, size) in (0..5).map(|k| (k, 42i32.pow(k as u32 + 1))) {
            let is_small = |x, y| {
                let mut g = Quintic::default();
                g.0[k] = Element::new(x, y);
                g.has_small_roots(7)
            };
            assert!(is_small(-size, 0) && is_small(0, -size / 7) && is_small(size - 7, 1));
            assert!(!is_small(-size - 1, 0) && !is_small(1, -size / 7) && !is_small(size - 6, 1));
        }
    }

    #[test]
    fn the_norm_is_the_same_on_both_sides_of_the_limit_of_machine_words() {
        let mut rng = fastrand::Rng::with_seed(1);
        let field = Field { w_trace: -1, w_norm: i32::MAX };
        for size in [1, (1 << 30) - 1, 1 << 30, i32::MAX].repeat(200) {
            let g = Quintic::from([(); 10].map(|()| if rng.u8(..8) == 0 { -size } else { size }));
            let wide = norm_coefficients::<i128>(field, &g.coefficients());
            assert_eq!(g.norm_coefficients(field), wide, "{g}");
        }
    }
}
