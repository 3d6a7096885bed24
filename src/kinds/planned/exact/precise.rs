//! Compares the size of a quintic with the size limit, using as many bits of precision as that takes.
//!
//! This is the method of [`super::roots`] in fixed point, with every bound rounded outwards. Five
//! times a size is an algebraic integer, and five times the limit is not, because of its factor
//! 1 + 2⁻²⁰. So a size never equals the limit, and enough bits always show which is larger.

use std::array::from_fn;

use num_bigint::BigInt;
use num_traits::{Signed, Zero};

use super::roots::{DISTANCE_FACTOR, START, centred};
use crate::kinds::planned::family::{Family, MARGIN_BITS};
use crate::math::{Complex, Element, Field, Quintic};

/// Whether the size of a normalised g is at most the family's limit.
pub(super) fn is_within_limit(family: &Family, g: &Quintic) -> bool {
    let field = family.subfield.field();
    let h = centred(field, g);
    let mut precisions = std::iter::successors(Some(64), |bits| Some(2 * bits));
    let decided = precisions.find_map(|bits: usize| {
        // `numerator / denominator` is the eighth power of 25·limit·4^bits, so its 16th root is the
        // greatest length that the vector of the roots of h may have, in fixed point.
        let scale = BigInt::from(family.scale.0) * 50 * ((1 << MARGIN_BITS) + 1);
        let numerator = ((scale as BigInt) << (2 * bits)).pow(8)
            * BigInt::from(family.norm.value())
            * BigInt::from(field.d()).pow(4);
        let denominator = (BigInt::from(1000) << MARGIN_BITS as usize).pow(8) * 25;
        let longest = (numerator / denominator as BigInt).nth_root(16);
        let mut embeddings = [1, -1].map(|sign| Iteration::new(field, &h, sign, bits));
        // Near a repeated root, one step of the iteration gains only a third of a bit. So four steps
        // are allowed for each bit.
        (0..4 * bits).find_map(|_| {
            let [(first, first_error), (second, second_error)] =
                [embeddings[0].step()?, embeddings[1].step()?];
            let gap = (first + second).sqrt() - &longest;
            let error = first_error + second_error;
            (gap.abs() > error + 2).then(|| gap.is_negative())
        })
    });
    decided.expect("the precision has no end")
}

/// Durand and Kerner's iteration for the roots of the centred quintic h in one embedding of K. All
/// numbers are in fixed point, in units of 2^−`bits`.
struct Iteration {
    bits: usize,
    /// The coefficients of h in this embedding, each with a bound on its rounding error.
    coefficients: [(Complex<BigInt>, BigInt); 6],
    points: [Complex<BigInt>; 5],
}

impl Iteration {
    fn new(field: Field, h: &[Element<i128>; 6], sign: i32, bits: usize) -> Self {
        let half_gap = (BigInt::from(field.d()) << (2 * bits - 2)).sqrt() * sign;
        let coefficients = h.map(|c| {
            let rational = BigInt::from(field.trace(c)) << (bits - 1);
            let rest = &half_gap * c.y;
            let value = match field.is_real() {
                true => Complex::new(rational + rest, BigInt::ZERO),
                false => Complex::new(rational, rest),
            };
            (value, c.y.abs().into())
        });
        // The starting points depend on the precision, so that an unlucky start is not repeated.
        let start = |n: i32, offset: usize| BigInt::from(n + offset as i32) << bits;
        let points = START.map(|(x, y)| Complex::new(start(x, bits.ilog2() as usize), start(y, 0)));
        Self { bits, coefficients, points }
    }

    /// Returns Σ|z|² over the current points, and a bound on their distance from the roots. It also
    /// moves the points by one step of the iteration. Returns `None` if two of the points coincide.
    fn step(&mut self) -> Option<(BigInt, BigInt)> {
        let z = self.points.clone();
        let mut corrections = BigInt::ZERO;
        // For each point, evaluate h by Horner's rule with a bound on the error, and divide by the
        // product of the differences from the other points. That quotient is Weierstrass's
        // correction. Its size adds to the bound on the distance, and subtracting it moves the point.
        for (i, point) in self.points.iter_mut().enumerate() {
            let length = z[i].re.abs() + z[i].im.abs();
            let mut value = Complex::new(BigInt::from(1), BigInt::ZERO);
            let mut error = BigInt::ZERO;
            for (k, (c, c_error)) in self.coefficients[1..].iter().enumerate() {
                let shift = k * self.bits;
                value = value * z[i].clone() + Complex::new(&c.re << shift, &c.im << shift);
                error = error * &length + (c_error << shift);
            }
            let gaps: [_; 4] = from_fn(|k| z[i].clone() - z[(i + k + 1) % 5].clone());
            let gaps = gaps.into_iter().reduce(|a, b| a * b)?;
            let norm = Some(gaps.clone().norm()).filter(|norm| !norm.is_zero())?;
            corrections += (value.re.abs() + value.im.abs() + error) / norm.sqrt() + 1;
            let step = value * Complex::new(gaps.re, -gaps.im);
            *point = z[i].clone() - Complex::new(step.re / &norm, step.im / &norm);
        }
        Some((z.into_iter().map(Complex::norm).sum(), corrections * DISTANCE_FACTOR))
    }
}
