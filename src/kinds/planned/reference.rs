//! The plainest search, for use in tests. It gives every lattice point within crude bounds to the
//! exact decision.
//!
//! This search uses no targets, classes, regions or sieve, so it suits only small families. Let t be
//! Σ|z|² over the centred roots of one embedding, and p2 … p5 the centred coefficients. Then:
//!
//! - |p2| ≤ t/2 and |p3| ≤ t^(3/2)/3, because they are the power sums −s2/2 and −s3/3.
//! - |p4| ≤ t²/5 and |p5| ≤ (t/5)^(5/2), by Maclaurin's inequality.
//!
//! So each coefficient gives a lower bound on t, and the values of t in the two embeddings add up to
//! the size.

use super::exact::{Find, UnitDecider};
use super::family::Family;
use super::unit::PlannedUnit;
use crate::math::{Element, Quintic, shifted};

/// The factor c in |p_k| ≤ c·t^(k/2), rounded up, for k from 2 to 5.
const FACTORS: [f64; 4] = [0.5, 0.3334, 0.2, 0.01789];

/// Every (a1, a2) with which a quintic of the family can start, in increasing order.
pub(crate) fn prefixes(family: &Family) -> Vec<[Element; 2]> {
    let a1s = (0..9).map(|index| family.subfield.a1_at(index));
    let with = |a1| next_coefficients(family, &[a1]).into_iter().map(move |a2| [a1, a2]);
    let mut prefixes: Vec<_> = a1s.flat_map(with).collect();
    prefixes.sort_by_key(|prefix| prefix.map(|a| (a.x, a.y)));
    prefixes
}

/// The hits and the witnesses of the unit that start with a1 and a2, in no particular order.
pub(crate) fn search(unit: &PlannedUnit, a1: Element, a2: Element) -> Vec<(Quintic, Find)> {
    let family = &unit.family;
    let decider = UnitDecider::new(family, unit.depth);
    let mut found = Vec::new();
    for a3 in next_coefficients(family, &[a1, a2]) {
        for a4 in next_coefficients(family, &[a1, a2, a3]) {
            let a5s = next_coefficients(family, &[a1, a2, a3, a4]).into_iter();
            let own = a5s.map(|a5| Quintic([a1, a2, a3, a4, a5])).filter(|g| unit.parts.holds(g));
            found.extend(own.filter_map(|g| Some((g, decider.decide(&g).ok()?))));
        }
    }
    found
}

/// The values that the bounds allow for the coefficient after `known`.
fn next_coefficients(family: &Family, known: &[Element]) -> Vec<Element> {
    let field = family.subfield.field();
    let k = known.len() + 1;
    // Centring the polynomial with only the known coefficients gives p2 … p_(k−1) exactly, and gives
    // p_k − a_k.
    let mut p = [Element::new(0.0, 0.0); 6];
    p[0].x = 1.0;
    known.iter().zip(&mut p[1..]).for_each(|(a, p)| *p = a.widen());
    let p = shifted(field, p, Element::new(-p[1].x / 5.0, -p[1].y / 5.0));
    let root_d = (field.d() as f64).sqrt();
    let trace = f64::from(field.w_trace);
    // `least` gives the least t in each embedding that this value of p_i allows. Taking 0.001 from
    // each absolute value covers the rounding.
    let least = |i: usize, p: Element<f64>| {
        let along = p.x + p.y * trace / 2.0;
        let across = p.y * root_d / 2.0;
        let sizes = match field.is_real() {
            true => [along + across, along - across],
            false => [along.hypot(across); 2],
        };
        sizes.map(|size| ((size.abs() - 0.001).max(0.0) / FACTORS[i - 2]).powf(2.0 / i as f64))
    };
    let larger = |a: [f64; 2], b: [f64; 2]| [a[0].max(b[0]), a[1].max(b[1])];
    let so_far = (2..k).map(|i| least(i, p[i])).fold([0.0; 2], larger);
    let limit = family.size_limit() * (1.0 + 1e-9);
    let largest_t = if field.is_real() { limit - so_far[0].min(so_far[1]) } else { limit / 2.0 };
    let radius = FACTORS[k - 2] * largest_t.powf(k as f64 / 2.0) + 0.002;
    let around =
        |centre: f64, reach: f64| (centre - reach).ceil() as i32..=(centre + reach).floor() as i32;
    let row = |y: i32| {
        let centre = -p[k].x - (f64::from(y) + p[k].y) * trace / 2.0;
        around(centre, radius).map(move |x| Element::new(x, y))
    };
    let is_within =
        |a: &Element| larger(so_far, least(k, p[k] + a.widen())).iter().sum::<f64>() <= limit;
    around(-p[k].y, 2.0 * radius / root_d).flat_map(row).filter(is_within).collect()
}
