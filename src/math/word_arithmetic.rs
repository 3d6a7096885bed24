//! The discriminant of a quintic in machine words, for the sizes that a search meets.
//!
//! A quintic [has radius R](Quintic::has_radius) if ‖a_k‖ ≤ Rᵏ for every k. Give a_k the weight k.
//! A polynomial of weight n in the a_k is then at most Rⁿ times the sum of its coefficients' sizes.
//! The arithmetic here wraps, for speed, and is used only where that bound shows that the result
//! fits.

use num_bigint::BigInt;
use num_traits::Zero;

use super::{
    Bezoutian, Divisor, Element, Field, Quintic, Wrapped, Wrapped64, conjugate_resultant,
    root_outside, square_root,
};

/// Up to this radius, a quintic's discriminant is computed in machine words.
const DISCRIMINANT_RADIUS: u64 = 48;
/// Over a field whose [`Field::w_size`] is larger than this, big integers are always used.
const MAX_W_SIZE: u64 = 1 << 12;
/// Up to this radius, Res(u, v) is 0 whenever it is 0 modulo 2¹²⁸.
const RESULTANT_RADIUS: u128 = 25;
const _: () = {
    let radius = DISCRIMINANT_RADIUS as u128;
    // An entry of Bézout's matrix has weight at most 8, and coefficients that add up to at most 50.
    assert!(MAX_W_SIZE as u128 * 50 * radius.pow(8) < 1 << 63, "w times an entry fits 64 bits");
    assert!(6 * 50u128.pow(3) * radius.pow(12) < 1 << 127, "the subresultants fit 128 bits");
    // D has weight 20, and the sizes of its 59 coefficients add up to 34,186.
    assert!(34_186 * radius.pow(20) < 1 << 127, "D fits 128 bits");
    // Res(u, v) has weight 25. By Hadamard's inequality it is at most 6²·5^2.5 < 2¹¹ at radius 1.
    assert!(RESULTANT_RADIUS.pow(25) < 1 << (128 - 11), "Res(u, v) is below 2^128");
};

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

    /// Returns the Bézout matrix that gives g's discriminant, or `None` if g is too large for
    /// machine words.
    #[inline(always)]
    pub fn bezoutian(&self, g: &Quintic) -> Option<Bezoutian<Wrapped64>> {
        let fits = self.w_size <= MAX_W_SIZE && g.has_radius::<DISCRIMINANT_RADIUS>(self.w_size);
        if fits { Some(Bezoutian::new(self.field, g)) } else { None }
    }

    /// Computes D = disc g from g's matrix.
    #[inline(always)]
    pub fn discriminant(&self, bezoutian: &Bezoutian<Wrapped64>) -> Element<i128> {
        const UNSCALE: Wrapped = Wrapped(Divisor::new(125).inverse as i128);
        let scaled = bezoutian.determinant::<Wrapped>(self.field);
        Element::new(scaled.x * UNSCALE, scaled.y * UNSCALE).unwrapped()
    }

    /// Whether g and ḡ have a common root. g must be small enough to have a [`Self::bezoutian`].
    pub fn meets_conjugate(&self, g: &Quintic) -> bool {
        conjugate_resultant::<i64, Wrapped>(g) == Wrapped(0)
            && (g.has_radius::<{ RESULTANT_RADIUS as u64 }>(self.w_size)
                || conjugate_resultant::<i64, BigInt>(g).is_zero())
    }

    /// Divides a non-zero element by each prime of S, as often as the prime divides both
    /// components.
    pub fn primitive_at_s(&self, a: Element<i128>) -> Element<i128> {
        let mut x = a.x.unsigned_abs();
        let mut y = a.y.unsigned_abs();
        if self.has_two {
            let twos = (x | y).trailing_zeros();
            x >>= twos;
            y >>= twos;
        }
        for prime in &self.odd_primes {
            while let (Some(lesser_x), Some(lesser_y)) = (prime.divide(x), prime.divide(y)) {
                x = lesser_x;
                y = lesser_y;
            }
        }
        let signed = |size: u128, sign: i128| if sign < 0 { -(size as i128) } else { size as i128 };
        Element::new(signed(x, a.x), signed(y, a.y))
    }

    /// Divides the primes of S out of Norm(a), and returns the square root of the rest if that is a
    /// perfect square. `a` must come from [`Self::primitive_at_s`], and ‖a‖ must be below 2¹²⁷.
    pub fn norm_root(&self, a: Element<i128>, primes: &[u32]) -> Option<u128> {
        if a.y == 0 {
            return Some(a.x.unsigned_abs());
        }
        let size = a.x.unsigned_abs() + u128::from(self.w_size) * a.y.unsigned_abs();
        if size >> 63 != 0 {
            let norm = self.field.norm(a.widen::<BigInt>()).into_parts().1;
            return root_outside(norm, primes).map(|root| root.try_into().expect("at most ‖a‖"));
        }
        // Here ‖a‖ < 2⁶³, so Norm(a) fits 128 bits.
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
                let fast = words.bezoutian(&g).unwrap();
                let full = Bezoutian::<BigInt>::new(field, &g);
                assert_eq!(words.discriminant(&fast).widen(), discriminant(field, &g), "{g:?}");
                let minors = fast.subresultants::<Wrapped>(field).map(|a| a.unwrapped().widen());
                assert_eq!(minors, full.subresultants::<BigInt>(field), "{g:?}");
                g.0[4].x = g.0[4].x.abs() + 1;
                assert!(words.bezoutian(&g).is_none());
            }
        }
    }
}
