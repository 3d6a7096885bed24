//! Primes, powers and exact division.

use num_bigint::BigUint;
use num_integer::{Integer, Roots};
use num_traits::Zero;

/// The primes in increasing order. They are found by trial division, so take only a few thousand.
pub(crate) fn small_primes() -> impl Iterator<Item = u32> {
    let odd_numbers = || (3u32..).step_by(2);
    let is_prime = move |&n: &u32| {
        odd_numbers().take_while(|k| k * k <= n).all(|k| !u32::is_multiple_of(n, k))
    };
    std::iter::once(2).chain(odd_numbers().filter(is_prime))
}

/// The prime factors of n in increasing order, each with its exponent. An n below 2 has none. They
/// are found by trial division, so n should not be much larger than 2³².
pub(crate) fn factors(mut n: i64) -> Vec<(i64, u32)> {
    let mut factors = Vec::new();
    let mut divisor = 2;
    while n > 1 {
        let p = if divisor * divisor > n { n } else { divisor };
        let mut exponent = 0;
        while n % p == 0 {
            n /= p;
            exponent += 1;
        }
        factors.extend((exponent > 0).then_some((p, exponent)));
        divisor += 1;
    }
    factors
}

/// Rounds x down, for |x| < 2⁵¹. It is quicker than `f64::floor`, which is a library call on plain
/// x86-64, and than a cast, which must saturate. Any other x gives a meaningless number.
#[inline(always)]
pub(crate) fn floor(x: f64) -> i64 {
    // After this constant is added, the low bits of the sum hold the integer nearest to x.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let sum = x + ROUNDER;
    let nearest = sum.to_bits().wrapping_sub(ROUNDER.to_bits()) as i64;
    nearest.wrapping_sub(i64::from(sum - ROUNDER > x))
}

/// Every squarefree integer, of either sign, whose prime factors are among the distinct `primes`.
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
        // Each step of Newton's iteration doubles the number of correct bits in `inverse`.
        let mut inverse = n;
        while n.wrapping_mul(inverse) != 1 {
            inverse = inverse.wrapping_mul(2u128.wrapping_sub(n.wrapping_mul(inverse)));
        }
        Self { inverse, largest_quotient: u128::MAX / n }
    }

    /// Returns n divided by this number, or `None` if the division leaves a remainder.
    #[inline]
    pub fn divide(&self, n: u128) -> Option<u128> {
        if let Ok(n) = u64::try_from(n) {
            let quotient = n.wrapping_mul(self.inverse as u64);
            return (quotient <= (self.largest_quotient >> 64) as u64).then_some(quotient.into());
        }
        Some(n.wrapping_mul(self.inverse)).filter(|&quotient| quotient <= self.largest_quotient)
    }
}

/// The square root of n, or `None` if n is not a perfect square.
pub(crate) fn square_root(n: u128) -> Option<u128> {
    // Bit r of this constant is set if r is a square modulo 64.
    if 0x0202_0212_0203_0213u64 >> (n % 64) & 1 == 0 {
        return None;
    }
    // `isqrt` is slow, so the root is estimated in floating point, with a relative error below
    // 2⁻⁵¹. For a root of 2⁴⁸ or more that error may pass 1/2, and one step of Newton's method
    // corrects it.
    let high = (n >> 64) as u64 as f64;
    let low = n as u64 as f64;
    let estimate = (high * (1u128 << 64) as f64 + low).sqrt();
    let mut root = (estimate + 0.5) as u64;
    let square = |root: u64| u128::from(root) * u128::from(root);
    if root >> 48 != 0 {
        let excess = square(root).wrapping_sub(n) as i128;
        let step = (excess >> 32) as i64 as f64 * (1u64 << 31) as f64 / estimate;
        root = root.wrapping_add_signed(-((step + 0.5f64.copysign(step)) as i64));
    }
    (square(root) == n).then_some(root.into())
}

/// Whether n is a cube.
pub(crate) fn is_cube(n: u128) -> bool {
    const MODULI: [u32; 4] = [7, 9, 13, 19];
    let residue = (n % u128::from(MODULI.iter().product::<u32>())) as u32;
    let may_be = MODULI.iter().all(|&m| (0..m).any(|root| root.pow(3) % m == residue % m));
    may_be && n.cbrt().pow(3) == n
}

/// The gcd of a and b. It starts with one division, because the callers' numbers often differ
/// greatly in size, or one divides the other.
pub(crate) fn gcd(a: u128, b: u128) -> u128 {
    let small = a.min(b);
    let large = a.max(b);
    let Some(rest) = large.checked_rem(small) else { return large };
    match u64::try_from(small) {
        Ok(small) => small.gcd(&(rest as u64)).into(),
        Err(_) => small.gcd(&rest),
    }
}

/// Divides n > 0 by m > 1 as often as possible. Returns the number e of divisions, and n/mᵉ.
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

/// The k-th root of n, or `None` if n is not a perfect k-th power.
pub(crate) fn exact_root(n: &BigUint, k: u32) -> Option<BigUint> {
    let root = n.nth_root(k);
    (root.pow(k) == *n).then_some(root)
}

/// Divides `primes` out of n, and returns the square root of what is left. Returns `None` if n is
/// 0, or if what is left is not a perfect square.
pub(crate) fn root_outside(n: BigUint, primes: &[u32]) -> Option<BigUint> {
    if n.is_zero() {
        return None;
    }
    let rest = primes.iter().fold(n, |n, &p| divide_out(n, &p.into()).1);
    may_be_square(&rest).then(|| exact_root(&rest, 2))?
}

/// Whether n is a square modulo a few small numbers. That rejects nearly every non-square, for much
/// less than the cost of a square root.
fn may_be_square(n: &BigUint) -> bool {
    const MODULI: [u32; 5] = [64, 63, 65, 11, 17];
    let residue = u32::try_from(n % MODULI.iter().product::<u32>()).expect("it is below a u32");
    MODULI.iter().all(|&m| (0..=m / 2).any(|root| root * root % m == residue % m))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Random numbers of every bit length, and the numbers just below each power of 2.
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
            let divisor = Divisor::new(odd);
            let odd = u128::from(odd);
            for n in numbers().map(u128::from).flat_map(|n| [n, n * odd, u128::MAX - n]) {
                assert_eq!(divisor.divide(n), (n % odd == 0).then_some(n / odd), "{n}/{odd}");
            }
        }
    }
}
