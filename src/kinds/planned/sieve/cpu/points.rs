//! Tests single points at the places that have no patterns.

use crate::device::lanes::Lanes;
use crate::device::{Isa, with_lanes};
use crate::kinds::planned::sieve::places::{Place, Residues, quartic};
use crate::kinds::planned::sieve::records::Survivor;
use crate::kinds::planned::sieve::target_search::TargetSearch;

/// The number of points that are tested side by side, and the number of places at which they are
/// tested before the rejected ones are taken out.
const SIDE_BY_SIDE: usize = 16;
const PLACES_AT_ONCE: usize = 2;

/// A point that the patterns have left.
#[derive(Clone, Copy)]
pub(super) struct LeftPoint {
    /// The components of a1 … a5.
    pub g: [[i32; 2]; 5],
    pub coset: u32,
    pub candidate: u32,
    /// These two fields are those of the point's square class.
    pub symbols: u64,
    pub places: u64,
}

/// Empties `points`, and adds those that pass at every place without patterns to `survivors`.
pub(super) fn test(
    isa: Isa,
    search: &TargetSearch,
    points: &mut Vec<LeftPoint>,
    survivors: &mut Vec<Survivor>,
) {
    let first = search.patterns.tables.len();
    let groups = search.places[first..].chunks(PLACES_AT_ONCE);
    for (index, places) in (first..).step_by(PLACES_AT_ONCE).zip(groups) {
        with_lanes!(isa, lanes => lanes.run(#[inline(always)] || keep_passing(points, index, places)));
    }
    survivors.extend(points.drain(..).map(|LeftPoint { g, coset, candidate, .. }| Survivor {
        coset,
        candidate,
        a5: g[4],
    }));
}

/// Keeps the points that pass at `places`, the first of which has the index `first`. The loop copies
/// the components of a few points into arrays, computes their discriminants at each place side by
/// side, and moves the points that pass to the front of the list.
#[inline(always)]
fn keep_passing(points: &mut Vec<LeftPoint>, first: usize, places: &[Place]) {
    let mut kept = 0;
    let mut components = [[0; SIDE_BY_SIDE]; 10];
    for start in (0..points.len()).step_by(SIDE_BY_SIDE) {
        let range = start..points.len().min(start + SIDE_BY_SIDE);
        for (lane, point) in (0..SIDE_BY_SIDE).zip(&points[range.clone()]) {
            for (column, &component) in components.iter_mut().zip(point.g.as_flattened()) {
                column[lane] = component;
            }
        }
        let mut rejected = [0u64; SIDE_BY_SIDE];
        for (k, place) in (first as u32..).zip(places) {
            let values = discriminants(place, &components);
            for ((rejected, value), point) in
                rejected.iter_mut().zip(values).zip(&points[range.clone()])
            {
                let rejects = place.rejects(point.symbols.wrapping_shr(k), value);
                *rejected |= u64::from(rejects) & point.places.wrapping_shr(k);
            }
        }
        for (index, rejected) in range.zip(rejected) {
            points[kept] = points[index];
            kept += usize::from(rejected == 0);
        }
    }
    points.truncate(kept);
}

/// The residues of the points' discriminants at a place. For each point, the loop reduces the
/// coefficients, centres the quintic, and evaluates disc g as a quartic in p5.
#[inline(always)]
fn discriminants(place: &Place, components: &[[i32; SIDE_BY_SIDE]; 10]) -> [u32; SIDE_BY_SIDE] {
    let residues = Residues::new(place.p());
    let mut values = [0; SIDE_BY_SIDE];
    for (lane, value) in values.iter_mut().enumerate() {
        let mut g = [[0; 2]; 5];
        for (a, [xs, ys]) in g.iter_mut().zip(components.as_chunks().0) {
            *a = [xs[lane], ys[lane]];
        }
        let (_, [p2, p3, p4, p5]) = residues.centred(g, place.w.into(), place.fifth.into());
        let [k4, k3, k2, k1, k0] = quartic(
            [p2, p3, p4],
            #[inline(always)]
            |x| residues.reduce(x),
        );
        *value = residues.least((((k4 * p5 + k3) * p5 + k2) * p5 + k1) * p5 + k0);
    }
    values
}
