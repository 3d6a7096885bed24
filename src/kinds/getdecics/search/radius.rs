//! Comparing the absolute values of an integer of K with real bounds, exactly.

use num_bigint::BigInt;
use num_traits::Float;

use crate::math::{Element, Field};

/// |Norm(a)|, rounded.
#[inline(always)]
fn absolute_norm(field: Field, a: Element) -> f64 {
    let trace = i128::from(field.trace(a.widen::<i64>()));
    let norm = (trace * trace
        - i128::from(field.discriminant()) * i128::from(i64::from(a.y).pow(2)))
    .abs()
        >> 2;
    // Converting 128 bits is a library call.
    i64::try_from(norm).map_or_else(|_| wide_float(norm), |norm| norm as f64)
}

#[cold]
#[inline(never)]
fn wide_float(value: i128) -> f64 {
    value as f64
}

/// `[|a|₁², |a|₂²]`, each to a few units in the last place. The first embedding of a real K takes
/// the positive √d.
#[inline(always)]
fn squared_sizes(field: Field, a: Element) -> [f64; 2] {
    let norm = absolute_norm(field, a);
    if !field.is_real() || norm == 0.0 {
        return [norm; 2];
    }
    let trace = field.trace(a.widen::<i64>()) as f64;
    let surd = f64::from(a.y) * (field.d() as f64).sqrt();
    // The smaller size would cancel, so it comes from the norm.
    let larger = (trace.abs() + surd.abs()) / 2.0;
    let [large, small] = [larger, norm / larger].map(|size| size * size);
    if trace * surd >= 0.0 { [large, small] } else { [small, large] }
}

/// Whether |a|ᵢ ≤ `radii[i]` for both embeddings.
pub(super) fn within(field: Field, a: Element, radii: [f64; 2]) -> bool {
    let squares = squared_sizes(field, a);
    (0..2).all(|i| {
        let limit = radii[i] * radii[i];
        let gap = limit - squares[i];
        if gap.abs() > 1e-12 * limit { gap > 0.0 } else { exactly_within(field, a, i, radii[i]) }
    })
}

/// Whether |a|ᵢ ≤ `radius` for one embedding, by squaring in integers. `radius` is below 2⁵².
#[cold]
#[inline(never)]
fn exactly_within(field: Field, a: Element, embedding: usize, radius: f64) -> bool {
    let (mantissa, exponent, _) = radius.integer_decode();
    let shift = usize::from(exponent.unsigned_abs());
    let (radius, a) = (BigInt::from(mantissa), a.widen::<BigInt>());
    if !field.is_real() {
        return field.norm(a) << (2 * shift) <= &radius * &radius;
    }
    let trace = field.trace(a.clone()) << shift;
    let surd = (if embedding == 0 { a.y } else { -a.y }) << shift;
    // z·|z| rises with z, so it compares y·√d with an integer whatever their signs.
    let signed_square = |z: BigInt| BigInt::from(z.magnitude().clone()) * z;
    let surd = signed_square(surd) * field.d();
    signed_square(&radius * -2 - &trace) <= surd && surd <= signed_square(radius * 2 - trace)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_comparison_is_exact_however_close_the_radius() {
        let (mut rng, mut inside) = (fastrand::Rng::with_seed(1), 0);
        for (w_trace, w_norm) in [(0, 1), (1, 18), (-1, -1), (0, -2310)].repeat(5000) {
            let field = Field { w_trace, w_norm };
            let [x, y] = [(); 2].map(|()| rng.i32(..) >> rng.u32(8..32));
            let a = Element::new(x | 1, y);
            // The gaps run from far below a rounding to far above the margin.
            let near = |square: f64| {
                square.sqrt() * (1.0 + (rng.f64() - 0.5) * 0.1f64.powi(rng.i32(0..18)))
            };
            let radii = squared_sizes(field, a).map(near);
            let exact = (0..2).all(|i| exactly_within(field, a, i, radii[i]));
            assert_eq!(within(field, a, radii), exact, "{a:?} in {field:?}, {radii:?}");
            inside += usize::from(exact);
        }
        assert!((3000..10_000).contains(&inside), "{inside}");
    }

    #[test]
    fn a_point_on_the_bound_is_within_it() {
        let (gauss, a) = (Field { w_trace: 0, w_norm: 1 }, Element::new(3, 4));
        assert!(within(gauss, a, [5.0; 2]) && !within(gauss, a, [5.0, 5.0f64.next_down()]));
    }
}
