//! Regions for a real K, where t₁ + t₂ ≤ 1 and each t depends on one embedding alone.
//!
//! Each embedding has a tree over its own (p4, p5). For each interval of p4, and for each of several
//! thresholds called levels, the tree gives the interval of p5 in which t can be below that level. A
//! cell is a pair of intervals of p4, one from each embedding. Its region is a union of rectangles,
//! one for each way to divide the size limit between a level of t₁ and a level of t₂.

use super::signs::Signs;
use super::tree::{Chart, Tree};
use super::{EMPTY, Grid, P5_MARGIN, RegionRequest, Regions, is_worth_halving, widen};
use crate::device::lanes::MAX_LANES;
use crate::kinds::planned::sieve::costs::BOX_COST;
use crate::kinds::planned::sieve::geometry::smaller;
use crate::kinds::planned::sieve::records::{CellSide, LEVELS, Side};

/// The most intervals into which a tree is cut along p4, and along p5.
const MOST_INTERVALS: [usize; 2] = [128, 512];
/// The margin that covers the rounding errors in sums of bounds on t.
const T_MARGIN: f32 = 1e-6;
/// The cost of writing the region of one interval of p4, in nanoseconds.
const INTERVAL_COST: f64 = 150.0;
/// The signs of disc g are worked out only if sieving a window's planes is worth more than this many
/// nanoseconds of a host thread.
const SIGNS_COST: f64 = 25_000.0;
/// The estimated share of a region in which disc g can have the signs of one square class. It
/// includes the boxes in which both signs are possible.
const SIGN_SHARE: f64 = 0.35;

/// For each level, the values of p5 at which t can be at most that level.
type P5Spans = [[f32; 2]; LEVELS];

#[derive(Default)]
pub(super) struct RealTrees {
    trees: [Tree<4>; 2],
    /// For each embedding, `least` is a lower bound on t, and `first_live` is the index of the first
    /// interval of p4 that was not dropped.
    least: [f32; 2],
    first_live: [usize; 2],
    /// The estimated cost of the planes.
    cost: f64,
    spans: Vec<P5Spans>,
    signs: Signs,
}

impl RealTrees {
    pub fn narrow(&mut self, request: &RegionRequest) -> Option<Grid> {
        let radii = request.geometry.window(5, request.least_t).half_sides();
        let centre = request.window.centre();
        let sides = request.window.half_sides();
        for (i, tree) in self.trees.iter_mut().enumerate() {
            let real = |values: [f64; 4]| values.map(|value| [value as f32, 0.0]);
            let centre = real([request.p2[i], request.p3[i], centre[i], 0.0]);
            let chart = Chart { centre, axes: real([sides[i], 0.0, radii[i], 0.0]), is_real: true };
            tree.plant(chart);
        }
        self.least = self.refine(request, radii)?;
        let mut live = [[usize::MAX, 0]; 2];
        for (i, tree) in self.trees.iter().enumerate() {
            for leaf in
                tree.leaves().filter(|leaf| leaf.bound + self.least[1 - i] <= 1.0 + T_MARGIN)
            {
                let index = tree.index(0, leaf.centre[0]);
                live[i] = [live[i][0].min(index), live[i][1].max(index + 1)];
            }
        }
        self.first_live = live.map(|[first, _]| first);
        let is_live = live.iter().all(|[first, end]| first < end);
        is_live.then(|| Grid::within(request.window, [self.trees[0].count(0); 2], live))
    }

    /// Refines the two trees, and returns a lower bound on t in each embedding, or `None` if no box
    /// is left. Each round estimates the cost of the planes, and halves the boxes of both trees along
    /// p4 or p5 if that saves more than it costs. It then drops the boxes whose t, added to the least
    /// t of the other embedding, is above 1. The loop ends when neither halving pays.
    fn refine(&mut self, request: &RegionRequest, radii: [f64; 2]) -> Option<[f32; 2]> {
        let mut least = request.least_t.map(|t| t as f32);
        let points = 4.0 * radii[0] * radii[1] * request.frame.density();
        let planes = request.plane_density * request.window.area();
        // `shares` holds, for each tree, the share of its range of p4 that has not been dropped.
        let mut shares = [1.0; 2];
        let mut is_tested = true;
        loop {
            let trees = &mut self.trees;
            let effect = |axis| trees[0].effect(axis) + trees[1].effect(axis);
            let counts = [trees[0].count(0), trees[0].count(2)];
            let boxes = trees[0].len + trees[1].len;
            let all = (counts[0] * counts[1]) as f64;
            let heights = [0, 1].map(|i| trees[i].len as f64 / all / shares[i]);
            let live = shares[0] * shares[1];
            let height = (heights[0] * heights[1]).sqrt();
            self.cost =
                0.5 * planes * live * request.costs.plane(SIGN_SHARE * points * height * height);
            let work = request.costs.worth * self.cost;
            let intervals = (shares[0] + shares[1]) * counts[0] as f64;
            let price = (2 * boxes).max(3 * MAX_LANES) as f64 * 1.5 * BOX_COST;
            let is_due = |axis: usize, price| {
                counts[axis / 2] < MOST_INTERVALS[axis / 2]
                    && effect(axis) > 0.25 * effect(2 - axis)
                    && is_worth_halving(work, effect(axis), price)
            };
            let axis = match [is_due(0, price + intervals * INTERVAL_COST), is_due(2, price)] {
                [true, true] => Some(if effect(0) > effect(2) { 0 } else { 2 }),
                [along_p4, along_p5] => along_p4.then_some(0).or(along_p5.then_some(2)),
            };
            if let Some(axis) = axis {
                trees.iter_mut().for_each(|tree| tree.split(axis));
                is_tested = false;
            }
            if !is_tested && (axis.is_none() || boxes > MAX_LANES / 2) {
                for (i, tree) in trees.iter_mut().enumerate() {
                    tree.test(request.isa, 1.0 + T_MARGIN - least[1 - i]);
                    let mut lowest = 2.0f32;
                    let mut p4 = EMPTY;
                    for leaf in tree.leaves() {
                        lowest = smaller(leaf.bound, lowest);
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

    /// Fills `self.spans` for the `count` live intervals of p4 in embedding i. The spans are measured
    /// as shares of the radius of p5. The levels rise evenly from this embedding's least t to 1 minus
    /// the other embedding's least t. Each box of the tree widens the spans of the levels that its
    /// bound allows, and each span is then widened to hold the spans of all lower levels.
    fn tabulate(&mut self, i: usize, count: usize) {
        let tree = &self.trees[i];
        self.spans.clear();
        self.spans.resize(count, [EMPTY; LEVELS]);
        let step = (1.0 - self.least[0] - self.least[1]).max(T_MARGIN) / LEVELS as f32;
        for leaf in tree.leaves() {
            let index = tree.index(0, leaf.centre[0]).wrapping_sub(self.first_live[i]);
            let Some(spans) = self.spans.get_mut(index) else { continue };
            let first = ((leaf.bound - self.least[i] - 2.0 * T_MARGIN) / step) as usize;
            for (level, hull) in spans.iter_mut().enumerate().skip(first) {
                let t = self.least[i] + step * (level + 1) as f32 + 3.0 * T_MARGIN;
                let span = leaf.span(2, tree.halves[2], t);
                widen(hull, span);
                if span[1] - span[0] >= 2.0 * tree.halves[2] {
                    break;
                }
            }
        }
        for spans in &mut self.spans {
            for level in 1..LEVELS {
                let lower = spans[level - 1];
                widen(&mut spans[level], lower);
            }
        }
    }

    /// Writes a side for each interval of p4 in the first embedding, and then for each interval in
    /// the second. Returns the estimated cost of the planes. If level k is the first level that t₁
    /// does not exceed, then t₂ is below level k counted from the top. So the levels of the second
    /// embedding are written in reverse, which puts the two spans of each rectangle at the same
    /// index.
    pub fn bound(&mut self, request: &RegionRequest, grid: Grid, regions: Regions) -> f64 {
        let radii = request.geometry.window(5, request.least_t).half_sides();
        let has_signs = request.costs.worth * self.cost > SIGNS_COST;
        for (i, radius) in radii.map(|radius| radius as f32).into_iter().enumerate() {
            self.tabulate(i, grid.counts[i]);
            let mut hull = EMPTY;
            for span in self.spans.as_flattened_mut().iter_mut().filter(|span| span[0] <= span[1]) {
                *span = [span[0] * radius - P5_MARGIN, span[1] * radius + P5_MARGIN];
                widen(&mut hull, *span);
            }
            if has_signs && hull != EMPTY {
                self.signs.find(
                    [request.p2[i], request.p3[i]],
                    grid.window.0[i],
                    grid.counts[i],
                    hull,
                );
            }
            let row = request.frame.basis[1][i] as f32;
            let margin = regions.margins[i];
            let in_frame = |span: [f32; 2]| {
                let [a, b] = span.map(|p5| p5 / row);
                if span[0] > span[1] { EMPTY } else { [a.min(b) - margin, a.max(b) + margin] }
            };
            for (index, spans) in self.spans.iter().enumerate() {
                let mut side = Side::EMPTY;
                for (level, &span) in spans.iter().enumerate() {
                    side.set_span(if i == 0 { level } else { LEVELS - 1 - level }, in_frame(span));
                }
                let whole = spans[LEVELS - 1];
                let runs = [0, 1].map(|sign| match has_signs && whole[0] <= whole[1] {
                    true => self.signs.runs(index, sign, whole, row.abs()),
                    false => [whole, EMPTY],
                });
                side.runs = runs.map(|runs| runs.map(in_frame));
                let levels = runs.map(|runs| {
                    let meets = |span: &[f32; 2]| {
                        runs.iter().any(|run| run[0].max(span[0]) <= run[1].min(span[1]))
                    };
                    spans.iter().position(meets).unwrap_or(LEVELS) as u8
                });
                regions.cells.push(CellSide { side: regions.sides.len() as u16, levels });
                regions.sides.push(side);
            }
        }
        self.cost
    }

    pub fn take_tested(&mut self) -> usize {
        self.trees.iter_mut().map(|tree| std::mem::take(&mut tree.tested)).sum()
    }
}
