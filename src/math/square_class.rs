//! K(S, 2): the elements of K with even valuations outside S, modulo squares.
//!
//! The norm of such an element is a square times a squarefree S-number n, which is a product of
//! primes of S with either sign. By Hilbert's theorem 90, two elements with the same n differ by a
//! square and a rational S-number. So one point on each conic X² − D·Y² = n·Z² gives the whole group,
//! without computing the class group or the units.

use num_bigint::BigInt;
use num_integer::Integer;

use super::{Element, Field, factors, signed_products};

/// One integer of K from each class of K(S, 2). `primes` is S, which must hold the primes of
/// disc K and have a product below 2³¹.
pub(crate) fn square_classes(field: Field, primes: &[u32]) -> Vec<Element<BigInt>> {
    let numbers = signed_products(primes);
    let radicand = field.radicand();
    // D is a square in K, so the rational numbers m and m·D are in the same class. Keep only one
    // number of each such pair.
    let rationals = numbers.iter().filter(|&&m| m < squarefree_part(m * radicand).0);
    let mut classes = Vec::new();
    for [x, y, _] in numbers.iter().filter_map(|&n| solve_conic(radicand, n, None)) {
        let root = field.root_of_radicand().widen::<BigInt>();
        let x = x + &y * root.x;
        let y = y * root.y;
        // Once its content is divided out, the element lies in at most one prime above each p outside
        // S. Its valuation at that prime equals the valuation of its norm at p, which is even.
        let content = x.gcd(&y);
        classes
            .extend(rationals.clone().map(|m| Element::new(&x / &content * m, &y / &content * m)));
    }
    classes
}

/// A bit for each real place at which an integer of K is negative. The first place takes the
/// positive root of D. An imaginary K has no real place.
pub(crate) fn real_signs(field: Field, a: &Element<BigInt>) -> u8 {
    if !field.is_real() {
        return 0;
    }
    // If the norm is positive, both real values of `a` have the sign of its trace. Otherwise the
    // first has the sign of y, and the second has the opposite sign.
    let zero = BigInt::ZERO;
    match field.norm(a.clone()) > zero {
        true => 0b11 * u8::from(field.trace(a.clone()) < zero),
        false => 1 << u8::from(a.y > zero),
    }
}

/// Whether an integer of K is a square in K.
pub(crate) fn is_square(field: Field, a: &Element<BigInt>) -> bool {
    let root = |n: BigInt| super::exact_root(&n.to_biguint()?, 2).map(BigInt::from);
    if a.y == BigInt::ZERO {
        return root(a.x.clone()).or_else(|| root(&a.x * field.radicand())).is_some();
    }
    // If a = b², then Tr(b)² = Tr(a) + 2·N(b). Conversely (a + N(b))/Tr(b) squares to a.
    let Some(norm) = root(field.norm(a.clone())) else { return false };
    [2, -2].iter().any(|sign| root(field.trace(a.clone()) + &norm * sign).is_some())
}

/// Finds a nonzero solution of X² − a·Y² = b·Z² by Lagrange's descent, or returns `None` if there is
/// no solution. a and b must be squarefree, and a must not be 1. `root` is a square root of a modulo
/// b, if one is known.
fn solve_conic(a: i64, b: i64, root: Option<i64>) -> Option<[BigInt; 3]> {
    match (a, b) {
        (_, 1) => return Some([1, 0, 1].map(BigInt::from)),
        _ if a.is_negative() && b.is_negative() => return None,
        _ if a.abs() > b.abs() => return solve_conic(b, a, None).map(|[x, y, z]| [x, z, y]),
        _ => {}
    }
    // r + √a has the norm b·c·s², where |c| < |b|. So b is a norm exactly when c is. Solve the
    // smaller equation for c, and multiply its solution by r + √a.
    let r = root.or_else(|| square_root_modulo(a, b.abs()))?.rem_euclid(b.abs());
    let r = r.min(b.abs() - r);
    let (c, s) = squarefree_part((r * r - a) / b);
    let [x, y, z] = solve_conic(a, c, Some(r))?;
    Some([&x * r + &y * a, x + y * r, z * c * s])
}

/// Finds an r with r² ≡ a modulo the squarefree m, if there is one. It tries every residue at each
/// prime of m, so the time is proportional to the sum of those primes.
fn square_root_modulo(a: i64, m: i64) -> Option<i64> {
    let mut root = 0;
    let mut modulus = 1;
    for (p, _) in factors(m) {
        // Adding a multiple of the product of the earlier primes keeps the root right at those
        // primes.
        root = (0..p).map(|k| root + k * modulus).find(|r| (r * r - a) % p == 0)?;
        modulus *= p;
    }
    Some(root)
}

/// Writes a nonzero n as c·s² with c squarefree, and returns (c, s).
fn squarefree_part(n: i64) -> (i64, i64) {
    let s: i64 = factors(n.abs()).iter().map(|&(p, exponent)| p.pow(exponent / 2)).product();
    (n / (s * s), s)
}
