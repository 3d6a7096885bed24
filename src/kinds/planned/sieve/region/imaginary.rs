//! Regions for an imaginary K, where t ≤ 1 in one complex embedding.
//!
//! A tree of quartics first drops the values of p4 at which g′ breaks Schoenberg's inequality. A
//! tree of quintics then cuts the disc of p5 into tiles, for each cell that holds a plane.

use super::tree::{Chart, Leaf, Tree};
use super::{Cell, Narrowed, P5_MARGIN, Request, is_worth_halving, widen};
use crate::device::lanes::MAX_LANES;
use crate::kinds::planned::sieve::costs::BOX_COST;

/// The sum of |z|² over the roots of g′ is at most 3t/5.
const DERIVATIVE_LIMIT: f32 = 0.600_001;
/// A cell that has its own tiles is halved while its planes cost more than this many boxes, and a
/// cell of the quartics while they cost more than the second number.
const BOXES_PER_CELL: [f64; 2] = [4000.0, 30.0];
/// No cell is halved below this half-side, a 128th of the range of p4.
const LEAST_HALF_SIDE: f64 = 0.1125 / 128.0;
/// Tiles are too large to be dropped until the disc has been halved this often.
const UNTESTED_HALVINGS: usize = 4;

#[derive(Default)]
pub(super) struct ImaginaryTrees {
    quartics: Tree<4>,
    quintics: Tree<5>,
    /// Whether each of the finest cells is live, and how many there are in a row.
    live: Vec<bool>,
    width: usize,
    /// How often the cells that have tiles were halved along each side, and the finest ones more.
    halvings: [[u32; 2]; 2],
    /// The u and v of the coordinate 1 of the tiles.
    reach: [f32; 2],
    centres: Vec<[f32; 2]>,
}

/// The greatest u and v in the disc that holds p5.
fn reach(request: &Request) -> [f64; 2] {
    let radius = request.geometry.window(5, request.least_t).0[0][1] + f64::from(P5_MARGIN);
    let [first, second] = request.inverse_basis();
    [0, 1].map(|i| radius * (first[i] * first[i] + second[i] * second[i]).sqrt())
}

fn times(point: [f64; 2], factor: f64) -> [f32; 2] {
    point.map(|part| (part * factor) as f32)
}

impl ImaginaryTrees {
    pub fn narrow(&mut self, request: &Request) -> Option<Narrowed> {
        let ([u, v], mut sides) = (reach(request), request.window.half_sides());
        let chart = Chart {
            centre: [
                times(request.p2, 0.6),
                times(request.p3, 0.4),
                times(request.window.centre(), 0.2),
                [0.0; 2],
            ],
            axes: [[0.0; 2], [0.0; 2], times([sides[0], 0.0], 0.2), times([0.0, sides[1]], 0.2)],
            ..Chart::default()
        };
        let tree = &mut self.quartics;
        tree.plant(chart, [1.0; 2], &[[0.0; 2]]);
        let mut planes = request.plane_density * request.window.area();
        let boxes_per_plane = request.costs.listed_plane(4.0 * u * v) / BOX_COST;
        let (mut is_tested, is_worth_a_test) = (false, planes * boxes_per_plane > 100.0);
        self.halvings = [[0; 2]; 2];
        for (stage, boxes) in BOXES_PER_CELL.into_iter().enumerate() {
            loop {
                let side = usize::from(sides[1] > sides[0]);
                let is_costly = is_worth_a_test && planes * boxes_per_plane > boxes;
                if !is_costly || planes < 1.0 || sides[side] < LEAST_HALF_SIDE || tree.len == 0 {
                    break;
                }
                tree.split(2 + side);
                (planes, sides[side]) = (planes / 2.0, sides[side] / 2.0);
                self.halvings[stage][side] += 1;
                is_tested = tree.len > MAX_LANES / 2;
                if is_tested {
                    tree.test(request.isa, Some(DERIVATIVE_LIMIT));
                }
            }
        }
        if is_worth_a_test && !is_tested {
            tree.test(request.isa, Some(DERIVATIVE_LIMIT));
        }
        if tree.len == 0 {
            return None;
        }
        let (counts, mut live) = ([tree.count(2), tree.count(3)], [[usize::MAX, 0]; 2]);
        self.width = counts[0];
        self.live.clear();
        self.live.resize(counts[0] * counts[1], false);
        for leaf in tree.leaves() {
            let index = [tree.index(2, leaf.centre[2]), tree.index(3, leaf.centre[3])];
            self.live[index[0] + index[1] * counts[0]] = true;
            live = [0, 1].map(|i| [live[i][0].min(index[i]), live[i][1].max(index[i] + 1)]);
        }
        Some((counts, live, 1 << (self.halvings[0][0] + self.halvings[0][1])))
    }

    /// The index and the number of the cell whose tiles serve one of the finest cells.
    #[inline(always)]
    pub fn cell(&self, [i, j]: [usize; 2]) -> Option<([usize; 2], usize)> {
        let index = [i >> self.halvings[1][0], j >> self.halvings[1][1]];
        self.live[i + j * self.width].then_some((index, self.number(index)))
    }

    fn number(&self, [i, j]: [usize; 2]) -> usize {
        i + (j << self.halvings[0][0])
    }

    pub fn bound(&mut self, request: &Request, planes: usize, places: &[u32], cells: &mut [Cell]) {
        let (reach, sides) = (reach(request), request.window.half_sides());
        let chart = Chart {
            centre: [request.p2, request.p3, request.window.centre(), [0.0; 2]]
                .map(|p| times(p, 1.0)),
            axes: [
                times([sides[0], 0.0], 1.0),
                times([0.0, sides[1]], 1.0),
                times(request.basis[0], reach[0]),
                times(request.basis[1], reach[1]),
            ],
            ..Chart::default()
        };
        let halves = self.halvings[0].map(|halvings| 1.0 / (1 << halvings) as f32);
        let centre = |cell: &Cell| [0, 1].map(|i| (2 * cell.index[i] + 1) as f32 * halves[i] - 1.0);
        self.centres.clear();
        self.centres.extend(cells.iter().map(centre));
        self.reach = times(reach, 1.0);
        let tree = &mut self.quintics;
        tree.plant(chart, halves, &self.centres);
        let cell_effect = tree.effect(0).max(tree.effect(1));
        for halvings in 1.. {
            let (axis, tiles) = (tree.longer_axis(), tree.len as f64 / cells.len() as f64);
            let points = 4.0 * reach[0] * reach[1] * f64::from(tree.halves[2] * tree.halves[3]);
            let work = planes as f64
                * tiles.min(1.0)
                * request.costs.listed_plane(tiles.max(1.0) * points);
            let ahead = UNTESTED_HALVINGS.saturating_sub(halvings);
            let price =
                (tree.len << (1 + 2 * ahead.min(1) + ahead)).max(MAX_LANES) as f64 * BOX_COST;
            let is_committed = halvings > 1 && halvings <= UNTESTED_HALVINGS;
            let is_due = tree.effect(axis) > 0.4 * cell_effect
                && is_worth_halving(work, tree.effect(axis), price);
            if !is_committed && !is_due {
                break;
            }
            tree.split(axis);
            if halvings >= UNTESTED_HALVINGS {
                tree.test(request.isa, Some(1.0));
            } else if halvings == 2 && tree.len > MAX_LANES / 2 {
                tree.test(request.isa, None);
            }
        }
        for leaf in self.quintics.leaves() {
            let (place, u, v) = self.tile(&leaf, places);
            widen(&mut cells[place].u, u);
            widen(&mut cells[place].v, v);
        }
    }

    /// The place of a tile's cell, and its u and v.
    #[inline(always)]
    fn tile(&self, leaf: &Leaf, places: &[u32]) -> (usize, [f32; 2], [f32; 2]) {
        /// The margin as a share of the disc's radius.
        const MARGIN: f32 = P5_MARGIN * 64.0;
        let tree = &self.quintics;
        let span = |i: usize| {
            let [low, high] = leaf.span(2 + i, tree.halves[2 + i], 1.0);
            [(low - MARGIN) * self.reach[i], (high + MARGIN) * self.reach[i]]
        };
        let number = self.number([tree.index(0, leaf.centre[0]), tree.index(1, leaf.centre[1])]);
        (places[number] as usize, span(0), span(1))
    }

    pub fn outline(&self, places: &[u32], cells: &[Cell], bands: &mut [[f32; 2]]) {
        for leaf in self.quintics.leaves() {
            let (place, u, v) = self.tile(&leaf, places);
            for band in cells[place].bands_meeting(v) {
                widen(&mut bands[cells[place].bands.start + band], u);
            }
        }
    }

    pub fn take_tested(&mut self) -> usize {
        std::mem::take(&mut self.quartics.tested) + std::mem::take(&mut self.quintics.tested)
    }
}
