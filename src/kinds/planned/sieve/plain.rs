//! The sieve in plain arithmetic, one point at a time. The reference engine uses it, and so does the
//! check of a device's answers.

use std::ops::RangeInclusive;

use super::classes::wide;
use super::geometry::ceil;
use super::places::Place;
use super::planes::Plane;
use super::records::{Listing, Survivor};
use super::target_search::TargetSearch;
use crate::math::floor;

/// The region of a plane, shrunk by half of the margin that was added for rounding. The shrunk region
/// still holds every quintic of the result, and every device sieves all of it however that device
/// rounds.
pub(super) struct Region {
    /// For each rectangle, the least and the greatest value of each coordinate, counted from the
    /// plane's point in column 0 and row 0.
    rectangles: Vec<[[f64; 2]; 2]>,
    slopes: [f64; 2],
}

impl Region {
    pub fn new(search: &TargetSearch, plane: &Plane) -> Self {
        let [x4, y4] = plane.a4_in_patch().map(f64::from);
        let [x5, y5] = plane.a5_offset.map(f64::from);
        let span = |i: usize, level: usize, run: [f32; 2]| {
            let [origin, per_x4, per_y4] = plane.patch.coordinates[i].map(f64::from);
            let [per_x5, per_y5] = search.steps.frame[i].map(f64::from);
            let own = origin + per_x4 * x4 + per_y4 * y4 + per_x5 * x5 + per_y5 * y5;
            let slack = f64::from(plane.patch.margins[i]) / 2.0;
            let low = f64::from(plane.sides[i].lows[level].max(run[0]));
            [low + slack - own, f64::from(plane.sides[i].highs[level].min(run[1])) - slack - own]
        };
        let mut rectangles = Vec::new();
        for level in plane.levels.clone() {
            for first in plane.runs()[0] {
                rectangles.extend(
                    plane.runs()[1].map(|second| [span(0, level, first), span(1, level, second)]),
                );
            }
        }
        rectangles.retain(|sides| sides.iter().all(|[low, high]| low <= high));
        Self { rectangles, slopes: search.steps.slopes.map(f64::from) }
    }

    /// The range of rows in which the region can have points.
    pub fn rows(&self) -> RangeInclusive<i64> {
        let [first, second] = self.slopes;
        let corners = self
            .rectangles
            .iter()
            .flat_map(|&[xs, ys]| xs.into_iter().flat_map(move |x| ys.map(|y| [x, y])));
        let rows = corners.map(|[x, y]| (first * y - second * x) / (first - second));
        let [low, high] =
            rows.fold([1e12, -1e12], |[low, high], row| [row.min(low), row.max(high)]);
        ceil(low)..=floor(high)
    }

    /// The columns of the region's points in one row, in increasing order. Each rectangle gives an
    /// interval of columns, and the intervals are merged so that no column comes twice.
    pub fn columns(&self, row: i64) -> impl Iterator<Item = i64> {
        let within = |span: [f64; 2], slope: f64| {
            let [low, high] = span.map(|end| end - row as f64);
            match slope {
                0.0 if low <= 0.0 && 0.0 <= high => [-1e12, 1e12],
                0.0 => [1e12, -1e12],
                ..0.0 => [high / slope, low / slope],
                _ => [low / slope, high / slope],
            }
        };
        let interval = |sides: &[[f64; 2]; 2]| {
            let [first, second] = [0, 1].map(|i| within(sides[i], self.slopes[i]));
            [ceil(first[0].max(second[0]).min(1e12)), floor(first[1].min(second[1]).max(-1e12))]
        };
        let mut intervals: Vec<_> =
            self.rectangles.iter().map(interval).filter(|[low, high]| low <= high).collect();
        intervals.sort_unstable();
        let mut next = i64::MIN;
        intervals.into_iter().flat_map(move |[low, high]| {
            let start = low.max(next);
            next = start.max(high + 1);
            start..=high
        })
    }
}

/// The discriminant on one plane, modulo one place, written as a quartic in the residue of p5.
struct Quartic<'a> {
    place: &'a Place,
    /// The lowest bit is 1 if the square class σ is not a square at this place.
    symbol: u64,
    coefficients: [i64; 5],
    /// The residue of p5 − a5.
    shift: i64,
}

impl<'a> Quartic<'a> {
    fn new(place: &'a Place, symbol: u64, plane: &Plane) -> Self {
        let p = i64::from(place.p());
        let [a1, a2, a3] = plane.patch.triple;
        let mut g = [[1, 0], a1, a2, a3, plane.a4, [0, 0]].map(|a| place.residue(wide(a)));
        let mean = (p - g[1]) * i64::from(place.fifth) % p;
        // Centre the quintic by shifting x, with one pass of Horner's rule for each coefficient.
        for end in (1..6).rev() {
            (1..=end).for_each(|k| g[k] = (g[k] + g[k - 1] * mean) % p);
        }
        let [_, _, a, b, c, shift] = g;
        let [aa, bb, cc] = [a * a % p, b * b % p, c * c % p];
        let [aaa, bbb, ccc] = [aa * a % p, bb * b % p, cc * c % p];
        // The discriminant of x⁵ + a·x³ + b·x² + c·x + d.
        let coefficients = [
            3125,
            -3750 * a * b,
            108 * aaa * aa - 900 * aaa * c + 825 * aa * bb + 2000 * a * cc + 2250 * bb * c,
            16 * aaa * bbb + 108 * bbb * bb - 1600 * b * ccc
                + (560 * aa * c - 72 * aa * aa - 630 * a * bb) * b * c,
            (16 * aa * aa * c - 4 * aaa * bb - 128 * aa * cc + 144 * a * bb * c - 27 * bb * bb)
                * cc
                + 256 * ccc * cc,
        ];
        Self { place, symbol, coefficients: coefficients.map(|term| term.rem_euclid(p)), shift }
    }

    fn passes(&self, a5: [i32; 2]) -> bool {
        let p5 = self.place.residue(wide(a5)) + self.shift;
        let value = self.coefficients.iter().fold(0, |value, term| value * p5 + term);
        !self.place.rejects(self.symbol, (value % i64::from(self.place.p())) as u32)
    }
}

/// Returns a function that tests the point of `plane` in a given column and row, at every place that
/// the plane's square class uses. The function returns a survivor if the point passes.
pub(super) fn point_test<'a>(
    search: &'a TargetSearch,
    plane: &'a Plane,
) -> impl FnMut(i64, i64) -> Option<Survivor> {
    let class = plane.square_class;
    let mut quartics = Vec::new();
    move |column, row| {
        let a5 = plane.a5(search, column, row);
        let tested = (0..search.places.len()).filter(|k| class.places >> k & 1 == 1);
        let passes = tested.enumerate().all(|(index, k)| {
            if index == quartics.len() {
                quartics.push(Quartic::new(&search.places[k], class.symbols >> k, plane));
            }
            quartics[index].passes(a5)
        });
        passes.then_some(Survivor { coset: plane.coset, candidate: plane.candidate, a5 })
    }
}

/// Sieves all the planes of a listing.
pub(super) fn sieve(search: &TargetSearch, listing: &Listing) -> Vec<Survivor> {
    let mut survivors = Vec::new();
    for coset in 0..listing.cosets.len() as u32 {
        listing.for_each_plane(search, coset, |plane| {
            let region = Region::new(search, plane);
            let mut test = point_test(search, plane);
            for row in region.rows() {
                survivors.extend(region.columns(row).filter_map(|column| test(column, row)));
            }
        });
    }
    survivors
}
