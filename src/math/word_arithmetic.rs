//! The discriminant of a quintic in machine words, for the sizes that a search meets.
//!
//! Write ‖a‖ = |x| + W·|y|, with W from [`Field::w_size`]. A quintic has radius R if ‖a_k‖ ≤ Rᵏ
//! for every k. A polynomial of weight n in the a_k is then at most Rⁿ times the sum of its
//! coefficients' sizes, which decides whether its value modulo 2¹²⁸ is the true one.

use num_bigint::BigInt;
use num_traits::Zero;

use super::{
    Bezoutian, Divisor, Element, Field, Quintic, Wrapped, conjugate_resultant, root_outside,
    square_root,
};

/// D has weight 20, and the sizes of its 59 coefficients add up to 34,186.
const DISCRIMINANT_RADIUS: u64 = 48;
const _: () = assert!((DISCRIMINANT_RADIUS as u128).pow(20) * 34_186 < 1 << 127);
/// A field with a larger W is left to big integers.
const MAX_W_SIZE: u64 = 1 << 12;
const _: () = assert!(MAX_W_SIZE * 50 * DISCRIMINANT_RADIUS.pow(8) < 1 << 63, "Bézout's fits i64");
/// Res(u, v) has weight 25, and is at most 6²·5^2.5 < 2¹¹ at radius 1 (Hadamard).
const RESULTANT_RADIUS: u64 = 25;
const _: () = assert!((RESULTANT_RADIUS as u128).pow(25) < 1 << (128 - 11));

/// K and S, prepared for arithmetic in machine words.
pub(crate) struct WordArithmetic {
    field: Field,
    w_size: u64,
    has_two: bool,
    odd_primes: Vec<Divisor>,
}

impl WordArithmetic {
    pub fn new(field: Field, primes: &[u32]) -> Self {
        let odd_primes = primes.iter().filter(|&&p| p != 2).map(|&p| Divisor::new(p)).collect();
        Self { field, w_size: field.w_size(), has_two: primes.contains(&2), odd_primes }
    }

    fn within(&self, g: &Quintic, radius: u64) -> bool {
        let size = |a: &Element| {
            u64::from(a.x.unsigned_abs()) + self.w_size * u64::from(a.y.unsigned_abs())
        };
        g.0.iter().zip(1..).all(|(a, k)| size(a) <= radius.pow(k))
    }

    /// The matrix of g's discriminant, unless g is too large.
    #[inline(always)]
    pub fn bezoutian(&self, g: &Quintic) -> Option<Bezoutian<i64>> {
        let fits = self.w_size <= MAX_W_SIZE && self.within(g, DISCRIMINANT_RADIUS);
        fits.then(|| Bezoutian::new(self.field, g))
    }

    /// Computes D = disc g from its matrix.
    #[inline(always)]
    pub fn discriminant(&self, bezoutian: &Bezoutian<i64>) -> Element<i128> {
        const UNSCALE: Wrapped = Wrapped(Divisor::new(125).inverse as i128);
        let scaled = bezoutian.determinant::<Wrapped>(self.field);
        Element::new((scaled.x * UNSCALE).0, (scaled.y * UNSCALE).0)
    }

    /// Whether g and ḡ have a common root, for a g whose discriminant fits.
    pub fn meets_conjugate(&self, g: &Quintic) -> bool {
        conjugate_resultant::<i64, Wrapped>(g) == Wrapped(0)
            && (self.within(g, RESULTANT_RADIUS) || conjugate_resultant::<i64, BigInt>(g).is_zero())
    }

    /// Divides a non-zero element by the primes of S that divide both its components.
    pub fn primitive_at_s(&self, a: Element<i128>) -> Element<i128> {
        let (mut x, mut y) = (a.x.unsigned_abs(), a.y.unsigned_abs());
        if self.has_two {
            let twos = (x | y).trailing_zeros();
            (x, y) = (x >> twos, y >> twos);
        }
        for prime in &self.odd_primes {
            while let (Some(lesser_x), Some(lesser_y)) = (prime.divide(x), prime.divide(y)) {
                (x, y) = (lesser_x, lesser_y);
            }
        }
        Element::new(x as i128 * a.x.signum(), y as i128 * a.y.signum())
    }

    /// The square root of Norm(a) with the primes of S divided out, if it is whole. It needs an a
    /// from [`Self::primitive_at_s`] with ‖a‖ < 2¹²⁷.
    pub fn norm_root(&self, a: Element<i128>, primes: &[u32]) -> Option<u128> {
        if a.y == 0 {
            return Some(a.x.unsigned_abs());
        }
        let size = a.x.unsigned_abs() + u128::from(self.w_size) * a.y.unsigned_abs();
        if size >> 63 != 0 {
            let norm = self.field.norm(a.widen::<BigInt>()).into_parts().1;
            return root_outside(norm, primes).map(|root| root.try_into().expect("at most ‖a‖"));
        }
        let a = Element::new(a.x as i64, a.y as i64).widen::<Wrapped>();
        let norm = self.field.norm(a).0;
        square_root(self.primitive_at_s(Element::new(norm, 0)).x.unsigned_abs())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::discriminant;
    use crate::math::samples::quintic_at_radius;

    #[test]
    fn machine_words_are_exact_at_the_edge_of_their_range() {
        let mut rng = fastrand::Rng::with_seed(1);
        let widest = (MAX_W_SIZE * (MAX_W_SIZE - 1)) as i32;
        for (w_trace, w_norm) in [(0, 1), (-1, -1), (1, 6), (1, widest), (-1, -widest)] {
            let field = Field { w_trace, w_norm };
            let words = WordArithmetic::new(field, &[2]);
            for _ in 0..300 {
                let mut g = quintic_at_radius(&mut rng, field, DISCRIMINANT_RADIUS);
                let (fast, full) =
                    (words.bezoutian(&g).unwrap(), Bezoutian::<BigInt>::new(field, &g));
                assert_eq!(words.discriminant(&fast).widen(), discriminant(field, &g), "{g:?}");
                let minors = fast.subresultants::<i128>(field).map(Element::widen);
                assert_eq!(minors, full.subresultants::<BigInt>(field), "{g:?}");
                g.0[4].x = g.0[4].x.abs() + 1;
                assert!(words.bezoutian(&g).is_none());
            }
        }
    }
}
