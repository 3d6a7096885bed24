//! A monic quintic over the integers of K.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Element, Field, Ring};

/// g = x⁵ + a1·x⁴ + … + a5, as `[a1, …, a5]`. It is written and ordered as the ten integers
/// `[x(a1), y(a1), …, x(a5), y(a5)]`.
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
    /// `[1, a1, …, a5]` with components of a wider type.
    #[inline(always)]
    pub fn coefficients<T: From<i32>>(&self) -> [Element<T>; 6] {
        let [a1, a2, a3, a4, a5] = self.0;
        // `map` is not inlined, which costs the exact tests a twentieth of their time.
        [Element::new(1, 0).widen(), a1.widen(), a2.widen(), a3.widen(), a4.widen(), a5.widen()]
    }

    /// `[b1, …, b10]` of f = g·ḡ. Each is a few products of three `i32`, so none overflows.
    pub fn norm_coefficients(&self, field: Field) -> [i128; 10] {
        // A sum of six products of numbers below 2³⁰ fits 64 bits, which are quicker than 128.
        if self.0.iter().all(|a| (a.x.unsigned_abs() | a.y.unsigned_abs()) < 1 << 30) {
            norm_coefficients::<i64>(field, &self.coefficients())
        } else {
            norm_coefficients::<i128>(field, &self.coefficients())
        }
    }

    /// `[s1, …, sN]` by Newton's identities. For the coefficients of a search (roots below 2¹⁰)
    /// and N ≤ 9, nothing passes 2¹⁰⁰.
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

    /// Whether 64 bits hold the power sums up to s9 and their traces. With each |a_k| at most
    /// 42ᵏ, no root passes 84 (Fujiwara's bound), and 5·84⁹ < 2⁶⁰. They also hold
    /// T2(s4) ≤ 50·84⁸ < 2⁵⁷ and each |b_k| ≤ 6·42ᵏ < 2⁵⁷. `w_size` is the field's.
    pub fn has_small_roots(&self, w_size: u64) -> bool {
        let size =
            |a: &Element| u64::from(a.x.unsigned_abs()) + w_size * u64::from(a.y.unsigned_abs());
        self.0
            .iter()
            .zip([42, 1764, 74_088, 3_111_696, 130_691_232])
            .all(|(a, power)| size(a) <= power)
    }
}

/// `[b1, …, b10]` of a monic quintic times its conjugate. `a` starts with the leading 1, and T
/// must hold a sum of six products of its components.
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

/// The coefficients of g(x + `shift`). Both lists start with the leading coefficient.
pub(crate) fn shifted<T: Ring + Copy>(
    field: Field,
    mut g: [Element<T>; 6],
    shift: Element<T>,
) -> [Element<T>; 6] {
    for end in (1..6).rev() {
        (1..=end).for_each(|k| g[k] = g[k] + field.mul(g[k - 1], shift));
    }
    g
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
        let (mut rng, field) =
            (fastrand::Rng::with_seed(1), Field { w_trace: -1, w_norm: i32::MAX });
        for size in [1, (1 << 30) - 1, 1 << 30, i32::MAX].repeat(200) {
            let g = Quintic::from([(); 10].map(|()| if rng.u8(..8) == 0 { -size } else { size }));
            let wide = norm_coefficients::<i128>(field, &g.coefficients());
            assert_eq!(g.norm_coefficients(field), wide, "{g}");
        }
    }
}
