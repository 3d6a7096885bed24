//! Tame ramification, at all primes at once and without factoring.
//!
//! If g's roots are unramified at a prime q, their differences have whole valuations at q. For q >
//! 5, ramification can only be tame, and the converse holds too. The valuations of the squared
//! differences are the slopes of the Newton polygon of their polynomial. So the test is that every
//! slope is even.
//!
//! The test takes a number m as if it were a prime. Suppose that each coefficient of the polynomial
//! is a power of m times a number prime to m. Then the polygon at a prime q of m is the polygon of
//! those exponents, stretched by the exponent of q in m. So the slopes are even at every such q
//! exactly when m is a perfect power of a certain degree. If some coefficient is not of that form,
//! its gcd with m reveals a factor of m, and the test is repeated on both parts of m.

use num_bigint::{BigInt, BigUint};
use num_integer::{Integer, binomial};
use num_traits::{One, Zero};

use crate::math::{Element, Field, Quintic, divide_out, exact_root};

type Big = Element<BigInt>;

/// Whether the differences of g's roots have whole valuations at every prime that divides `n`.
/// Those primes must be unramified in K, and disc g must not be 0.
pub(super) fn differences_are_whole(field: Field, g: &Quintic, n: &BigUint) -> bool {
    let coefficients = norm(field, &squared_differences(field, g));
    let mut pending = vec![n.clone()];
    while let Some(m) = pending.pop() {
        if m.is_one() {
            continue;
        }
        match exponents(&coefficients, &m) {
            Ok(points) if exact_root(&m, least_stretch(&points)).is_none() => return false,
            Ok(_) => {}
            Err(factor) => pending.extend([m / &factor, factor]),
        }
    }
    true
}

/// Returns the coefficients of ∏ (y − (αᵢ − αⱼ)²), over the ten pairs of g's roots. Newton's
/// identities give g's power sums, the binomial theorem turns them into the power sums of the
/// squared differences, and Newton's identities turn those into coefficients.
fn squared_differences(field: Field, g: &Quintic) -> Vec<Big> {
    let a = g.coefficients::<BigInt>();
    let dot = |a: &[Big], b: &[Big]| {
        let products = a.iter().zip(b.iter().rev()).map(|(a, b)| field.mul(a.clone(), b.clone()));
        products.fold(Big::default(), |sum, product| sum + product)
    };
    let divided = |a: Big, k: i32| Element::new(a.x / k, a.y / k);
    let mut s = vec![Element::new(5, 0).widen()];
    for k in 1..=20 {
        let last = a.get(k).map_or(Big::default(), |a| a.clone().times(k as i32));
        s.push(-(dot(&a[1..], &s[1..]) + last));
    }
    let mut sums = Vec::new();
    let mut coefficients = vec![a[0].clone()];
    for k in 1..=10 {
        // The k-th power sum is half of Σ (αᵢ − αⱼ)²ᵏ over all i and j. In the binomial expansion,
        // the terms j and 2k − j are equal, so only the first half of the terms is added up.
        let term = |j: usize| {
            let weight = binomial(2 * k as i32, j as i32) / if j == k { 2 } else { 1 };
            let sign = if j.is_even() { 1 } else { -1 };
            field.mul(s[j].clone(), s[2 * k - j].clone()).times(sign * weight)
        };
        sums.push((0..=k).map(term).fold(Big::default(), |sum, term| sum + term));
        coefficients.push(divided(dot(&sums, &coefficients), -(k as i32)));
    }
    coefficients
}

/// Multiplies a polynomial by its conjugate, and returns the absolute values of the coefficients.
fn norm(field: Field, poly: &[Big]) -> Vec<BigUint> {
    let mut product = vec![BigInt::ZERO; 2 * poly.len() - 1];
    for (i, a) in poly.iter().enumerate() {
        let conjugate = field.conjugate(a.clone());
        product[2 * i] += field.norm(a.clone());
        for (j, b) in poly[..i].iter().enumerate() {
            product[i + j] += field.trace(field.mul(b.clone(), conjugate.clone()));
        }
    }
    product.into_iter().map(|c| c.into_parts().1).collect()
}

/// Returns the points of the Newton polygon at m, from right to left: the index of each non-zero
/// coefficient, and the exponent of m in it. The error is a proper factor of m that a coefficient
/// revealed.
fn exponents(coefficients: &[BigUint], m: &BigUint) -> Result<Vec<(i64, i64)>, BigUint> {
    let point = |(place, c): (usize, &BigUint)| {
        let (exponent, rest) = divide_out(c.clone(), m);
        let common = (rest % m).gcd(m);
        if common.is_one() { Ok((place as i64, exponent as i64)) } else { Err(common) }
    };
    coefficients.iter().enumerate().rev().filter(|(_, c)| !c.is_zero()).map(point).collect()
}

/// Returns the least positive integer that makes every slope of the lower convex hull of `points`
/// even, when the slope is multiplied by it. The points are given from right to left.
fn least_stretch(mut points: &[(i64, i64)]) -> u32 {
    let mut stretch = 1;
    while let [(right, top), rest @ ..] = points {
        let sides = rest.iter().map(|(place, exponent)| (right - place, top - exponent));
        let steepest = sides.enumerate().max_by(|(_, a), (_, b)| (a.1 * b.0).cmp(&(b.1 * a.0)));
        let Some((corner, (run, rise))) = steepest else { break };
        stretch = stretch.lcm(&(2 * run / rise.gcd(&(2 * run))));
        points = &rest[corner..];
    }
    u32::try_from(stretch).expect("the runs add up to 20, so their common multiple is small")
}
