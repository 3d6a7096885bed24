//! The flag test in big integers.

use num_bigint::{BigInt, BigUint};
use num_traits::Zero;

use crate::math::{absolute_discriminant, divide_out, exact_root};

/// The flag test on any f = x¹⁰ + b1·x⁹ + … + b10, given as `[b1, …, b10]`.
pub(crate) fn is_flagged(f: &[BigInt; 10], primes: &[u32]) -> bool {
    root_outside(absolute_discriminant(f), primes).is_some()
}

/// The square root of n with the primes of S divided out, if n ≠ 0 and that root is whole.
pub(super) fn root_outside(n: BigUint, primes: &[u32]) -> Option<BigUint> {
    if n.is_zero() {
        return None;
    }
    let rest = primes.iter().fold(n, |n, &p| divide_out(n, &p.into()).1);
    may_be_square(&rest).then(|| exact_root(&rest, 2))?
}

/// Spares nearly all non-squares the cost of a root.
fn may_be_square(n: &BigUint) -> bool {
    const MODULI: [u32; 5] = [64, 63, 65, 11, 17];
    let residue = u32::try_from(n % MODULI.iter().product::<u32>()).expect("it is below a u32");
    MODULI.iter().all(|&m| (0..=m / 2).any(|root| root * root % m == residue % m))
}
