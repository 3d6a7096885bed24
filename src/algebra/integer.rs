//! Powers and valuations of big integers.

use num_bigint::BigUint;
use num_integer::Integer;
use num_traits::Zero;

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
