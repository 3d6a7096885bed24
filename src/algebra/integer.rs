//! Primes, powers and exact division.

use num_bigint::BigUint;
use num_integer::Integer;
use num_traits::Zero;

/// 2, 3, 5, …, by trial division: for the first few thousand only.
pub(crate) fn small_primes() -> impl Iterator<Item = u32> {
    (2u32..).filter(|n| (2..=n.isqrt()).all(|divisor| n % divisor != 0))
}

/// An odd number, prepared for exact division by multiplication.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Divisor {
    /// Modulo 2¹²⁸.
    pub inverse: u128,
    largest_quotient: u128,
}

impl Divisor {
    pub const fn new(odd: u32) -> Self {
        assert!(odd % 2 == 1, "only odd numbers have an inverse");
        let n = odd as u128;
        // Each of Newton's steps doubles the number of right bits.
        let mut inverse = n;
        while n.wrapping_mul(inverse) != 1 {
            inverse = inverse.wrapping_mul(2u128.wrapping_sub(n.wrapping_mul(inverse)));
        }
        Self { inverse, largest_quotient: u128::MAX / n }
    }

    /// The quotient, if it is whole.
    pub fn divide(&self, n: u128) -> Option<u128> {
        Some(n.wrapping_mul(self.inverse)).filter(|&quotient| quotient <= self.largest_quotient)
    }
}

/// The square root of n, if it is whole.
pub(crate) fn square_root(n: u128) -> Option<u128> {
    Some(n.isqrt()).filter(|root| root * root == n)
}

/// The gcd, starting with a division: here one number is often far the larger, or a multiple.
pub(crate) fn gcd(a: u128, b: u128) -> u128 {
    let (small, large) = (a.min(b), a.max(b));
    let Some(rest) = large.checked_rem(small) else { return large };
    match u64::try_from(small) {
        Ok(small) => small.gcd(&(rest as u64)).into(),
        Err(_) => small.gcd(&rest),
    }
}

/// (e, n/mᵉ) for the largest e at which that is whole. It needs n > 0 and m > 1.
pub(crate) fn divide_out(n: BigUint, m: &BigUint) -> (u64, BigUint) {
    let (quotient, remainder) = n.div_rem(m);
    if !remainder.is_zero() {
        return (0, n);
    }
    // Squaring m keeps the number of divisions logarithmic in e.
    let (pairs, rest) = divide_out(quotient, &(m * m));
    match rest.div_rem(m) {
        (quotient, remainder) if remainder.is_zero() => (2 * pairs + 2, quotient),
        _ => (2 * pairs + 1, rest),
    }
}

/// The k-th root of n, if it is whole.
pub(crate) fn exact_root(n: &BigUint, k: u32) -> Option<BigUint> {
    let root = n.nth_root(k);
    (root.pow(k) == *n).then_some(root)
}
