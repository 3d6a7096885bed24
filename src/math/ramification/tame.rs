//! Tame ramification, at all primes at once and without factoring.
//!
//! If g's roots are unramified at q, their differences have whole valuations. For q > 5 inertia is
//! tame, and the converse holds too. The valuations of the squared differences are the slopes of a
//! Newton polygon, so the test is that every slope is even.
//!
//! Suppose each coefficient is a power of m times a number prime to m. Then the polygon at a prime
//! q of m is that of those exponents, stretched by q's exponent in m. All slopes are even at every
//! such q exactly when m is a certain perfect power. Any other m has shown a factor of itself.

use num_bigint::{BigInt, BigUint};
use num_integer::{Integer, binomial};
use num_traits::{One, Zero};

use crate::math::{Element, Field, Quintic, divide_out, exact_root};

type Big = Element<BigInt>;

/// Whether the differences of g's roots have whole valuations at every prime that divides `n`.
/// Those primes must be unramified in K, and disc g ≠ 0.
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

/// ∏ (y − (αᵢ − αⱼ)²) over the ten pairs of roots, by way of its power sums.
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
        // Half of Σ (αᵢ − αⱼ)²ᵏ over all i and j. Its terms j and 2k − j are equal.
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

/// The sizes of the coefficients of a polynomial times its conjugate.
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

/// The place of each non-zero coefficient and its exponent of m, or else a proper factor of m.
fn exponents(coefficients: &[BigUint], m: &BigUint) -> Result<Vec<(i64, i64)>, BigUint> {
    let point = |(place, c): (usize, &BigUint)| {
        let (exponent, rest) = divide_out(c.clone(), m);
        let common = (rest % m).gcd(m);
        if common.is_one() { Ok((place as i64, exponent as i64)) } else { Err(common) }
    };
    coefficients.iter().enumerate().rev().filter(|(_, c)| !c.is_zero()).map(point).collect()
}

/// The least factor that makes every slope even, in the lower hull of `points` (right to left).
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
