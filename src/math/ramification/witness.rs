//! A quick proof of ramification: a prime Q of K whose exponent in D is too small, or odd.
//!
//! Where g is unramified, every pair of roots that meet modulo Q adds at least 2 to that exponent,
//! and it is even. If the gcd of g and g′ has degree 2 or more modulo Q, then two pairs meet, so
//! the exponent 2 proves ramification. With degree 3 or more (and Q above no wild prime) four pairs
//! meet, so the exponent 4 does. It is enough to know that such a prime exists.

use std::sync::LazyLock;

use num_bigint::BigInt;

use crate::math::{Bezoutian, Divisor, Element, Field, gcd, is_cube, small_primes, square_root};

/// Trial division up to this decides [`has_simple_prime`] for every number below 2⁷⁰.
const TRIAL_LIMIT: u32 = 1 << 14;

/// Each prime's fifth power, and the prime as a divisor, from 3 up.
static TRIAL_PRIMES: LazyLock<Vec<(u128, Divisor)>> = LazyLock::new(|| {
    let primes = small_primes().skip(1).take_while(|&p| p < TRIAL_LIMIT);
    primes.map(|p| (u128::from(p).pow(5), Divisor::new(p))).collect()
});

/// Whether g is shown to ramify outside S. `disc` is its discriminant D without the primes of S
/// common to its components, and `root`² is Norm(D) without the primes of S.
pub(crate) fn proves_ramified(
    field: Field,
    bezoutian: &Bezoutian<i64>,
    disc: Element<i128>,
    root: u128,
) -> bool {
    // A prime's exponent in this is the least of the exponents in D of the primes above it.
    let content = gcd(disc.x.unsigned_abs(), disc.y.unsigned_abs());
    let Some(content_root) = square_root(content) else { return true };
    // These have weight 12 at most, and are far below 2¹²⁷.
    let [first, second] = bezoutian.subresultants::<i128>(field);
    if [first, second] == [Element::default(); 2] {
        let has_exponent_four = |n| square_root(n).is_some_and(|n| has_simple_prime(n, 0));
        return has_exponent_four(root) || has_exponent_four(content_root);
    }
    has_simple_prime(root, cross(first, disc, root))
        || has_simple_prime(content_root, gcd(first.x.unsigned_abs(), first.y.unsigned_abs()))
}

/// ±(a.x·b.y − a.y·b.x), up to multiples of n. If just one prime Q above q divides b, the multiples
/// of b are Q modulo q. So q divides this exactly when Q divides a.
fn cross(a: Element<i128>, b: Element<i128>, n: u128) -> u128 {
    let in_words = || Some(a.x.checked_mul(b.y)?.abs_diff(a.y.checked_mul(b.x)?));
    in_words().unwrap_or_else(|| {
        let wide = BigInt::from(a.x) * b.y - BigInt::from(a.y) * b.x;
        (wide.magnitude() % n).try_into().expect("it is below n")
    })
}

/// Whether some prime above 5 is shown to divide m, and to divide n > 0 exactly once.
fn has_simple_prime(n: u128, m: u128) -> bool {
    let mut rest = gcd(n, m);
    // Drop the primes whose exponent here is not their whole exponent in n.
    let mut shared = n / rest;
    while shared != 1 {
        shared = gcd(rest, shared);
        rest /= shared;
    }
    rest >>= rest.trailing_zeros();
    for &(fifth_power, prime) in TRIAL_PRIMES.iter() {
        if fifth_power > rest && fifth_power > 5u128.pow(5) {
            // At most four primes are left. If each of them repeats, they make a square or a cube.
            return square_root(rest).is_none() && !is_cube(rest);
        }
        let mut exponent = 0;
        while let Some(quotient) = prime.divide(rest) {
            (rest, exponent) = (quotient, exponent + 1);
        }
        if exponent == 1 && fifth_power > 5u128.pow(5) {
            return true;
        }
    }
    false
}
