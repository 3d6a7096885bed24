//! Ramification at 2, 3 and 5, where it can be wild, by separating the roots digit by digit.
//!
//! A root that is simple modulo q is unramified, by Hensel's lemma. Suppose that e roots are
//! congruent to r modulo the prime above q. If they are all unramified, they are congruent to r
//! modulo q itself. Then qᵉ divides g(r + q·x), and the test goes on with the quotient, in which
//! those roots lie further apart. If qᵉ does not divide g(r + q·x), one of the e roots is ramified.
//!
//! A repeated root of a quintic has degree at most 2 over K's residue field. So all the work can be
//! done in the unramified quartic ring Z[t]/(t⁴ − t − 1). Roots are found by trying all of its q⁴
//! residues.

use num_bigint::BigInt;
use num_integer::Integer;

use crate::math::{Field, Quintic, Ring};

/// The primes at which a quintic can be wildly ramified. t⁴ − t − 1 is irreducible modulo each.
pub(super) const WILD_PRIMES: [u32; 3] = [2, 3, 5];

/// An element of Z[t]/(t⁴ − t − 1), as its coefficients of 1, t, t² and t³.
type Unramified<T> = [T; 4];

/// Whether g's roots are unramified at a wild prime q, which must be unramified in K. `exponent` is
/// the exponent of q in Norm(disc g).
pub(super) fn is_unramified(field: Field, g: &Quintic, q: u32, exponent: u64) -> bool {
    // This many base-q digits of w suffice: a step that separates e roots uses up e digits, and
    // lowers the exponent of q in the discriminant by e·(e − 1).
    let digits = exponent + 6;
    let q = q as i32;
    let equation = [1, -field.w_trace, field.w_norm].map(|c| constant(BigInt::from(c)));
    let residues = reduced(&equation, q);
    let slope = |w| add(&constant(-field.w_trace), &add(w, w));
    let roots: Vec<_> = all_residues(q).filter(|w| is_root(&residues, w, q)).collect();
    roots.iter().all(|root| {
        let step = minus_inverse(&slope(root), q).map(BigInt::from);
        let mut w = root.map(BigInt::from);
        let modulus = BigInt::from(q).pow(digits as u32);
        for _ in 1..digits {
            w = add(&w, &mul(&step, &value(&equation, &w))).map(|c| c % &modulus);
        }
        let image =
            g.coefficients::<BigInt>().map(|a| add(&constant(a.x), &mul(&constant(a.y), &w)));
        roots_separate(&image, q)
    })
}

/// Whether the integral roots of `poly` are unramified at q. `poly` must not be 0 modulo q.
fn roots_separate(poly: &[Unramified<BigInt>; 6], q: i32) -> bool {
    let residues = reduced(poly, q);
    all_residues(q).filter(|r| is_root(&residues, r, q)).all(|r| {
        let mut shifted = shifted(poly.clone(), &r.map(BigInt::from));
        let residues = reduced(&shifted, q);
        let multiplicity = residues.iter().rev().take_while(|c| **c == [0; 4]).count();
        if multiplicity == 1 {
            return true;
        }
        let q_big = BigInt::from(q);
        let divisor = q_big.pow(multiplicity as u32);
        for (degree, coefficient) in shifted.iter_mut().rev().enumerate() {
            for c in coefficient {
                let (quotient, remainder) = (&*c * q_big.pow(degree as u32)).div_rem(&divisor);
                if remainder != BigInt::ZERO {
                    return false;
                }
                *c = quotient;
            }
        }
        roots_separate(&shifted, q)
    })
}

/// Returns poly(x + r). The highest coefficient comes first.
fn shifted(mut poly: [Unramified<BigInt>; 6], r: &Unramified<BigInt>) -> [Unramified<BigInt>; 6] {
    for end in (1..poly.len()).rev() {
        for k in 1..=end {
            poly[k] = add(&poly[k], &mul(&poly[k - 1], r));
        }
    }
    poly
}

fn all_residues(q: i32) -> impl Iterator<Item = Unramified<i32>> {
    (0..q.pow(4)).map(move |index| std::array::from_fn(|k| index / q.pow(k as u32) % q))
}

fn reduced<const N: usize>(poly: &[Unramified<BigInt>; N], q: i32) -> [Unramified<i32>; N] {
    let residue = |c: &BigInt| i32::try_from(c % q).expect("it is below q");
    poly.each_ref().map(|coefficient| coefficient.each_ref().map(residue))
}

/// Whether r is a root of `poly` modulo q. With components below 5 and degree 5, the components of
/// the value stay below 2²⁵.
fn is_root(poly: &[Unramified<i32>], r: &Unramified<i32>, q: i32) -> bool {
    value(poly, r).iter().all(|c| c % q == 0)
}

/// Returns −1/a modulo q.
fn minus_inverse(a: &Unramified<i32>, q: i32) -> Unramified<i32> {
    all_residues(q).find(|x| is_root(&[*a, constant(1)], x, q)).expect("q is unramified in K")
}

fn value<T: Ring>(poly: &[Unramified<T>], x: &Unramified<T>) -> Unramified<T> {
    poly[1..].iter().fold(poly[0].clone(), |value, c| add(&mul(&value, x), c))
}

fn constant<T: Ring>(c: T) -> Unramified<T> {
    [c, 0.into(), 0.into(), 0.into()]
}

fn add<T: Ring>(a: &Unramified<T>, b: &Unramified<T>) -> Unramified<T> {
    std::array::from_fn(|k| a[k].clone() + b[k].clone())
}

fn mul<T: Ring>(a: &Unramified<T>, b: &Unramified<T>) -> Unramified<T> {
    a.iter().rev().fold(constant(0.into()), |[c0, c1, c2, c3], a| {
        let times_t = [c3.clone(), c0 + c3, c1, c2];
        add(&times_t, &b.clone().map(|b| a.clone() * b))
    })
}
