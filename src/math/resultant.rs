//! Discriminants of integer polynomials of any size, by the subresultant algorithm.
//!
//! A polynomial is the list of its coefficients, the leading one first.

use num_bigint::{BigInt, BigUint};
use num_traits::{One, Zero};

/// |disc f| for a monic f of degree 2 or more, given without its leading 1.
pub(crate) fn absolute_discriminant(lower: &[BigInt]) -> BigUint {
    let f = [&[BigInt::one()], lower].concat();
    let derivative = f.iter().zip((1..f.len()).rev()).map(|(c, degree)| c * degree).collect();
    absolute_resultant(f, derivative)
}

/// Returns |Res(a, b)|, for deg a > deg b > 0. By Collins' theorem every division below is exact.
fn absolute_resultant(mut a: Vec<BigInt>, mut b: Vec<BigInt>) -> BigUint {
    let mut lead = BigInt::one();
    let mut minor = BigInt::one();
    loop {
        let gap = (a.len() - b.len()) as u32;
        let next_minor = b[0].pow(gap) / minor.pow(gap - 1);
        if b.len() == 1 {
            return next_minor.into_parts().1;
        }
        let divisor = lead * minor.pow(gap);
        let remainder = pseudo_remainder(a, &b);
        let next: Vec<_> = remainder.skip_while(Zero::is_zero).map(|c| c / &divisor).collect();
        if next.is_empty() {
            return BigUint::ZERO;
        }
        lead = b[0].clone();
        minor = next_minor;
        a = b;
        b = next;
    }
}

/// Returns the remainder of lead(b)^(deg a − deg b + 1)·a on division by b.
fn pseudo_remainder(mut a: Vec<BigInt>, b: &[BigInt]) -> impl Iterator<Item = BigInt> + use<> {
    while a.len() >= b.len() {
        let top = a.remove(0);
        for c in &mut a {
            *c *= &b[0];
        }
        for (c, lower) in a.iter_mut().zip(&b[1..]) {
            *c -= &top * lower;
        }
    }
    a.into_iter()
}
