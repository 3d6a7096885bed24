//! Primes, powers and exact division.

use num_bigint::BigUint;
use num_integer::{Integer, Roots};
use num_traits::Zero;

/// The primes in order. Trial division suits only the first few thousand.
pub(crate) fn small_primes() -> impl Iterator<Item = u32> {
    (2u32..).filter(|n| (2..=n.isqrt()).all(|divisor| n % divisor != 0))
}

/// The primes of n > 0 with their exponents, by trial division.
pub(crate) fn factors(mut n: i64) -> Vec<(i64, u32)> {
    let mut factors = Vec::new();
    for divisor in 2.. {
        if n == 1 {
            break;
        }
        let p = if divisor * divisor > n { n } else { divisor };
        let mut exponent = 0;
        while n % p == 0 {
            (n, exponent) = (n / p, exponent + 1);
        }
        factors.extend((exponent > 0).then_some((p, exponent)));
    }
    factors
}

/// Every product of −1 and some of the distinct `primes`, each taken at most once.
pub(crate) fn signed_products(primes: &[u32]) -> Vec<i64> {
    primes.iter().fold(vec![1, -1], |numbers, &p| {
        numbers.iter().flat_map(|&n| [n, n * i64::from(p)]).collect()
    })
}

/// An odd number, prepared for exact division by multiplication.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Divisor {
    /// The inverse of the number modulo 2¹²⁸.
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

    /// The quotient of n by this number, if it is whole.
    #[inline]
    pub fn divide(&self, n: u128) -> Option<u128> {
        if let Ok(n) = u64::try_from(n) {
            let quotient = n.wrapping_mul(self.inverse as u64);
            return (quotient <= (self.largest_quotient >> 64) as u64).then_some(quotient.into());
        }
        Some(n.wrapping_mul(self.inverse)).filter(|&quotient| quotient <= self.largest_quotient)
    }
}

/// The square root of n, if it is whole.
pub(crate) fn square_root(n: u128) -> Option<u128> {
    // Bit r is set if r is a square modulo 64.
    if 0x0202_0212_0203_0213u64 >> (n % 64) & 1 == 0 {
        return None;
    }
    // `isqrt` is slow. The estimate's relative error is below 2⁻⁵¹, and where that may pass 1/2,
    // one of Newton's steps corrects it.
    let (high, low) = ((n >> 64) as u64 as f64, n as u64 as f64);
    let estimate = (high * (1u128 << 64) as f64 + low).sqrt();
    let mut root = (estimate + 0.5) as u64;
    if root >> 48 != 0 {
        let excess = u128::from(root).pow(2).wrapping_sub(n) as i128;
        let step = (excess >> 32) as i64 as f64 * (1u64 << 31) as f64 / estimate;
        root = root.wrapping_add_signed(-((step + 0.5f64.copysign(step)) as i64));
    }
    (u128::from(root).pow(2) == n).then_some(root.into())
}

/// Whether n is a cube.
pub(crate) fn is_cube(n: u128) -> bool {
    const MODULI: [u32; 4] = [7, 9, 13, 19];
    let residue = (n % u128::from(MODULI.iter().product::<u32>())) as u32;
    let may_be = MODULI.iter().all(|&m| (0..m).any(|root| root.pow(3) % m == residue % m));
    may_be && n.cbrt().pow(3) == n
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

/// The square root of n with `primes` divided out, if n ≠ 0 and that root is whole.
pub(crate) fn root_outside(n: BigUint, primes: &[u32]) -> Option<BigUint> {
    if n.is_zero() {
        return None;
    }
    let rest = primes.iter().fold(n, |n, &p| divide_out(n, &p.into()).1);
    may_be_square(&rest).then(|| exact_root(&rest, 2))?
}

/// This test of residues spares nearly all non-squares the cost of a root.
fn may_be_square(n: &BigUint) -> bool {
    const MODULI: [u32; 5] = [64, 63, 65, 11, 17];
    let residue = u32::try_from(n % MODULI.iter().product::<u32>()).expect("it is below a u32");
    MODULI.iter().all(|&m| (0..=m / 2).any(|root| root * root % m == residue % m))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Numbers of every length, and those next to each power of 2.
    fn numbers() -> impl Iterator<Item = u64> {
        let mut rng = fastrand::Rng::with_seed(1);
        let random = (0..20_000).map(move |k| rng.u64(..) >> (k % 64));
        let edges =
            (0..64).flat_map(|k| (0..300).map(move |gap| (u64::MAX >> k).saturating_sub(gap)));
        random.chain(edges).chain((0..64).map(|k| 1 << k))
    }

    #[test]
    fn roots_are_found_at_every_size() {
        for root in numbers().map(u128::from).filter(|&root| root > 2) {
            assert_eq!(square_root(root * root), Some(root));
            assert_eq!([root * root - 1, root * root + 1].map(square_root), [None; 2], "{root}");
            let cube = (root >> 22).max(2).pow(3);
            assert!(is_cube(cube) && !is_cube(cube + 1), "{cube}");
        }
        assert_eq!([0, 1, 4, u128::MAX - 62].map(square_root), [Some(0), Some(1), Some(2), None]);
    }

    #[test]
    fn exact_division_agrees_with_long_division() {
        for odd in [1, 3, 125, 16_381, u32::MAX] {
            let (divisor, odd) = (Divisor::new(odd), u128::from(odd));
            for n in numbers().map(u128::from).flat_map(|n| [n, n * odd, u128::MAX - n]) {
                assert_eq!(divisor.divide(n), (n % odd == 0).then_some(n / odd), "{n}/{odd}");
            }
        }
    }
}
