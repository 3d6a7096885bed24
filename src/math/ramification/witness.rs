//! A quick proof of ramification, from a prime Q of K whose exponent in D is odd or too small.
//!
//! If g is unramified at Q, the exponent of Q in D is even, and each pair of roots that are
//! congruent modulo Q adds at least 2 to it. If the gcd of g and g′ modulo Q has degree 2 or more,
//! at least two pairs are congruent, so the exponent 2 proves ramification. If the gcd has degree 3
//! or more, and Q does not divide 30, at least four pairs are congruent, so the exponent 4 proves
//! it. The proof only needs to show that such a Q exists, and never has to find it.

use std::sync::LazyLock;

use num_bigint::BigInt;

use crate::math::{
    Bezoutian, Divisor, Element, Field, Wrapped, Wrapped64, gcd, is_cube, small_primes, square_root,
};

/// Trial division by the primes below this limit decides [`has_simple_prime`] for any number below
/// 2⁷⁰.
const TRIAL_LIMIT: u32 = 1 << 14;

/// The odd primes below [`TRIAL_LIMIT`], each as its fifth power and as a prepared divisor.
static TRIAL_PRIMES: LazyLock<Vec<(u128, Divisor)>> = LazyLock::new(|| {
    let primes = small_primes().skip(1).take_while(|&p| p < TRIAL_LIMIT);
    primes.map(|p| (u128::from(p).pow(5), Divisor::new(p))).collect()
});

/// Whether g is proved to ramify outside S. `false` proves nothing. `disc` is D, divided by the
/// primes of S that divide both its components. `root`² is Norm(D) with the primes of S divided
/// out.
pub(crate) fn proves_ramified(
    field: Field,
    bezoutian: &Bezoutian<Wrapped64>,
    disc: Element<i128>,
    root: u128,
) -> bool {
    // The exponent of a prime q in the content of D is the least exponent in D of the primes above
    // q.
    let content = gcd(disc.x.unsigned_abs(), disc.y.unsigned_abs());
    let Some(content_root) = square_root(content) else { return true };
    // `WordArithmetic` gives a matrix only if its minors fit 128 bits.
    let [first, second] = bezoutian.subresultants::<Wrapped>(field).map(Element::unwrapped);
    if [first, second] == [Element::default(); 2] {
        let has_exponent_four = |n| square_root(n).is_some_and(|n| has_simple_prime(n, 0));
        return has_exponent_four(root) || has_exponent_four(content_root);
    }
    has_simple_prime(root, cross(first, disc, root))
        || has_simple_prime(content_root, gcd(first.x.unsigned_abs(), first.y.unsigned_abs()))
}

/// Returns a number that is congruent to ±(a.x·b.y − a.y·b.x) modulo n. Suppose that just one prime
/// Q above q divides b. Modulo q, the elements of Q are then the rational multiples of b. So q
/// divides the returned number exactly when Q divides a.
fn cross(a: Element<i128>, b: Element<i128>, n: u128) -> u128 {
    let in_words = || Some(a.x.checked_mul(b.y)?.abs_diff(a.y.checked_mul(b.x)?));
    in_words().unwrap_or_else(|| {
        let wide = BigInt::from(a.x) * b.y - BigInt::from(a.y) * b.x;
        (wide.magnitude() % n).try_into().expect("it is below n")
    })
}

/// Whether some prime above 5 is proved both to divide m, and to divide n > 0 exactly once.
fn has_simple_prime(n: u128, m: u128) -> bool {
    let mut rest = gcd(n, m);
    // Keep in `rest` only the primes that have the same exponent there as in n.
    let mut shared = n / rest;
    while shared != 1 {
        shared = gcd(rest, shared);
        rest /= shared;
    }
    rest >>= rest.trailing_zeros();
    for &(fifth_power, prime) in TRIAL_PRIMES.iter() {
        if fifth_power > rest && fifth_power > 5u128.pow(5) {
            // `rest` has at most four prime factors left. If none occurs just once, it is a square
            // or a cube.
            return square_root(rest).is_none() && !is_cube(rest);
        }
        let mut exponent = 0;
        while let Some(quotient) = prime.divide(rest) {
            rest = quotient;
            exponent += 1;
        }
        if exponent == 1 && fifth_power > 5u128.pow(5) {
            return true;
        }
    }
    false
}
