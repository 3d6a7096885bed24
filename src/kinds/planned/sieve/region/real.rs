//! Regions for a real K, where t₁ + t₂ ≤ 1 and each t depends on one embedding alone.
//!
//! Each embedding has a tree over its own (p4, p5). For each interval of p4 that gives the interval
//! of p5 in which t can be below each of some levels. A cell is a pair of intervals of p4, and its
//! region is a union of rectangles, one for each way to share the limit between the levels.

use super::tree::{Chart, Tree};
use super::{Cell, EMPTY, Narrowed, P5_MARGIN, Request, is_worth_halving, live_range, widen};
use crate::device::lanes::MAX_LANES;
use crate::kinds::planned::sieve::costs::BOX_COST;
use crate::kinds::planned::sieve::planes::BAND_ROWS;

/// More levels make a region tighter and a cell dearer.
const LEVELS: usize = 32;
/// The most intervals along p4 and along p5.
const MOST_INTERVALS: [usize; 2] = [128, 512];
/// What covers the rounding of sums of bounds on t.
const T_MARGIN: f32 = 1e-6;
/// The nanoseconds that a cell costs, and that each band of its region adds.
const CELL_COST: [f64; 2] = [80.0, 60.0];

/// One interval of p4 in one embedding.
#[derive(Clone, Copy)]
struct Interval {
    /// For each level, the values of p5 at which t can be at most that.
    spans: [[f32; 2]; LEVELS],
    /// What those add to the least u, −u, v and −v.
    corners: [[f32; 4]; LEVELS],
}

#[derive(Default)]
pub(super) struct RealTrees {
    trees: [Tree<5>; 2],
    /// The lower bound on t in each interval of each embedding, and where `intervals` has it.
    least_t: [Vec<f32>; 2],
    first_live: [usize; 2],
    intervals: [Vec<Interval>; 2],
}

impl RealTrees {
    pub fn narrow(&mut self, request: &Request) -> Option<Narrowed> {
        let radii = request.geometry.window(5, request.least_t).half_sides();
        let (centre, sides) = (request.window.centre(), request.window.half_sides());
        for (i, tree) in self.trees.iter_mut().enumerate() {
            let real = |values: [f64; 4]| values.map(|value| [value as f32, 0.0]);
            let centre = real([request.p2[i], request.p3[i], centre[i], 0.0]);
            let chart = Chart {
                centre,
                axes: real([sides[i], 0.0, radii[i], 0.0]),
                blur: None,
                is_real: true,
            };
            tree.plant(chart, [1.0; 2], &[[0.0; 2]]);
        }
        let least = self.refine(request, radii)?;
        let count = self.trees[0].count(0);
        let mut live = [[0; 2]; 2];
        for (i, tree) in self.trees.iter().enumerate() {
            let least_t = &mut self.least_t[i];
            least_t.clear();
            least_t.resize(count, 2.0);
            for leaf in tree.leaves() {
                let t = &mut least_t[tree.index(0, leaf.centre[0])];
                *t = t.min(leaf.bound.max(least[i]));
            }
            live[i] = live_range(count, |k| least_t[k] + least[1 - i] <= 1.0 + T_MARGIN)?;
            self.first_live[i] = live[i][0];
        }
        for i in 0..2 {
            self.tabulate(request, i, live[i], least, radii[i] as f32);
        }
        Some(([count; 2], live, self.intervals[0].len() * self.intervals[1].len()))
    }

    /// Halves the trees while that pays, and returns the least t in each embedding.
    fn refine(&mut self, request: &Request, radii: [f64; 2]) -> Option<[f32; 2]> {
        let mut least = request.least_t.map(|t| t as f32);
        let [first, second] = request.inverse_basis();
        let points =
            4.0 * radii[0] * radii[1] * (first[0] * second[1] - first[1] * second[0]).abs();
        let rows = 2.0 * (radii[0] * first[1].abs() + radii[1] * second[1].abs());
        let planes = request.plane_density * request.window.area();
        // The share of each tree's range of p4 that is live.
        let (mut shares, mut is_tested) = ([1.0; 2], true);
        loop {
            let trees = &mut self.trees;
            let effect = |axis| trees[0].effect(axis) + trees[1].effect(axis);
            let (counts, boxes) =
                ([trees[0].count(0), trees[0].count(2)], trees[0].len + trees[1].len);
            let all = (counts[0] * counts[1]) as f64;
            let heights = [0, 1].map(|i| trees[i].len as f64 / all / shares[i]);
            let (live, height) = (shares[0] * shares[1], (heights[0] * heights[1]).sqrt());
            let work = 0.5 * planes * live * request.costs.listed_plane(points * height * height);
            let cells = (0.5 * live * (counts[0] * counts[0]) as f64).min(0.5 * planes * live);
            let cell_cost = CELL_COST[0] + CELL_COST[1] * rows * height / f64::from(BAND_ROWS);
            let price = (2 * boxes).max(3 * MAX_LANES) as f64 * 1.5 * BOX_COST;
            let is_due = |axis: usize, price| {
                counts[axis / 2] < MOST_INTERVALS[axis / 2]
                    && effect(axis) > 0.25 * effect(2 - axis)
                    && is_worth_halving(work, effect(axis), price)
            };
            let axis = match [is_due(0, price + 3.0 * cells * cell_cost), is_due(2, price)] {
                [true, true] => Some(if effect(0) > effect(2) { 0 } else { 2 }),
                [along_p4, along_p5] => along_p4.then_some(0).or(along_p5.then_some(2)),
            };
            if let Some(axis) = axis {
                trees.iter_mut().for_each(|tree| tree.split(axis));
                is_tested = false;
            }
            if !is_tested && (axis.is_none() || boxes > MAX_LANES / 2) {
                for (i, tree) in trees.iter_mut().enumerate() {
                    tree.test(request.isa, Some(1.0 + T_MARGIN - least[1 - i]));
                    let (mut lowest, mut p4) = (2.0f32, EMPTY);
                    for leaf in tree.leaves() {
                        lowest = if leaf.bound < lowest { leaf.bound } else { lowest };
                        widen(&mut p4, [leaf.centre[0]; 2]);
                    }
                    least[i] = least[i].max(lowest);
                    shares[i] = f64::from((p4[1] - p4[0]) / 2.0 + tree.halves[0]);
                    if tree.len == 0 {
                        return None;
                    }
                }
                is_tested = true;
            }
            if axis.is_none() {
                return Some(least);
            }
        }
    }

    /// Fills the intervals of embedding i. The levels rise evenly from its least t to the most that
    /// the other embedding leaves.
    fn tabulate(
        &mut self,
        request: &Request,
        i: usize,
        live: [usize; 2],
        least: [f32; 2],
        radius: f32,
    ) {
        let (tree, intervals) = (&self.trees[i], &mut self.intervals[i]);
        let empty = Interval { spans: [EMPTY; LEVELS], corners: [[1e30; 4]; LEVELS] };
        intervals.clear();
        intervals.resize(live[1] - live[0], empty);
        let step = (1.0 - least[0] - least[1]).max(T_MARGIN) / LEVELS as f32;
        for leaf in tree.leaves() {
            let index = tree.index(0, leaf.centre[0]).wrapping_sub(live[0]);
            let Some(interval) = intervals.get_mut(index) else { continue };
            let first = ((leaf.bound - least[i] - 2.0 * T_MARGIN) / step) as usize;
            for level in first..LEVELS {
                let t = least[i] + step * (level + 1) as f32 + 3.0 * T_MARGIN;
                let span = leaf.span(2, tree.halves[2], t);
                widen(&mut interval.spans[level], span);
                if span[1] - span[0] >= 2.0 * tree.halves[2] {
                    break;
                }
            }
        }
        let factors = request.inverse_basis()[i].map(|factor| factor as f32);
        for interval in intervals {
            let mut hull = EMPTY;
            for (span, corners) in interval.spans.iter_mut().zip(&mut interval.corners) {
                widen(&mut hull, *span);
                if hull[0] <= hull[1] {
                    *span = [hull[0] * radius - P5_MARGIN, hull[1] * radius + P5_MARGIN];
                    let least = |f: f32| f * if f < 0.0 { span[1] } else { span[0] };
                    *corners = [factors[0], -factors[0], factors[1], -factors[1]].map(least);
                }
            }
        }
    }

    /// The index and the number of a cell, unless it is empty.
    #[inline(always)]
    pub fn cell(&self, [i, j]: [usize; 2]) -> Option<([usize; 2], usize)> {
        let index = [i.wrapping_sub(self.first_live[0]), j.wrapping_sub(self.first_live[1])];
        let is_live = self.least_t[0][i] + self.least_t[1][j] <= 1.0 + T_MARGIN;
        is_live.then(|| (index, index[0] + index[1] * self.intervals[0].len()))
    }

    fn intervals_of(&self, cell: &Cell) -> [&Interval; 2] {
        [&self.intervals[0][cell.index[0]], &self.intervals[1][cell.index[1]]]
    }

    pub fn bound(&self, cells: &mut [Cell]) {
        for cell in cells {
            let ([first, second], mut least) = (self.intervals_of(cell), [1e30f32; 4]);
            // If t₁ is above all the levels before one, t₂ is below the one as far from the end.
            for (a, b) in first.corners.iter().zip(second.corners.iter().rev()) {
                for k in 0..4 {
                    least[k] = if a[k] + b[k] < least[k] { a[k] + b[k] } else { least[k] };
                }
            }
            (cell.u, cell.v) = ([least[0], -least[1]], [least[2], -least[3]]);
        }
    }

    pub fn outline(&self, request: &Request, cells: &[Cell], bands: &mut [[f32; 2]]) {
        // In embedding i, u = p5·`factors[i]` + v·`slopes[i]`.
        let factors = request.basis[0].map(|step| (1.0 / step) as f32);
        let slopes = [0, 1].map(|i| (-request.basis[1][i] / request.basis[0][i]) as f32);
        let rises = slopes.map(|slope| slope * BAND_ROWS as f32);
        for cell in cells.iter().filter(|cell| !cell.bands.is_empty()) {
            let ([first, second], bands) =
                (self.intervals_of(cell), &mut bands[cell.bands.clone()]);
            for level in 0..LEVELS {
                let (a, b) = (first.corners[level], second.corners[LEVELS - 1 - level]);
                if a[0] + b[0] > 1e29 {
                    continue;
                }
                let spans = [first.spans[level], second.spans[LEVELS - 1 - level]];
                // The values of u that each embedding allows in the first band.
                let [one, other] = [0, 1].map(|i| {
                    let ends = spans[i].map(|p5| p5 * factors[i] + cell.v[0] * slopes[i]);
                    [
                        ends[0].min(ends[1]) + rises[i].min(0.0),
                        ends[0].max(ends[1]) + rises[i].max(0.0),
                    ]
                });
                for band in cell.bands_meeting([a[2] + b[2], -(a[3] + b[3])]) {
                    let shifts = rises.map(|rise| rise * band as f32);
                    let low = larger(larger(one[0] + shifts[0], other[0] + shifts[1]), a[0] + b[0]);
                    let high =
                        larger(larger(-one[1] - shifts[0], -other[1] - shifts[1]), a[1] + b[1]);
                    widen(&mut bands[band], [low, -high]);
                }
            }
        }
    }

    pub fn take_tested(&mut self) -> usize {
        self.trees.iter_mut().map(|tree| std::mem::take(&mut tree.tested)).sum()
    }
}

/// `f32::max` without its care for NaN, which takes three more instructions.
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}
