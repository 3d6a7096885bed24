//! Regions for an imaginary K, where t ≤ 1 in one complex embedding.
//!
//! One tree cuts the window of p4 into cells, and the disc of p5 into boxes, called tiles. The region
//! of a cell is a few slabs, each of which is a range of columns with the rows of all the tiles that
//! meet it.

use super::tree::{Chart, Leaf, Tree};
use super::{EMPTY, Grid, P5_MARGIN, RegionRequest, Regions, is_worth_halving, widen};
use crate::device::lanes::MAX_LANES;
use crate::kinds::planned::sieve::costs::BOX_COST;
use crate::kinds::planned::sieve::records::{CellSide, LEVELS, Side};

/// The most cells into which a window is cut. This limit bounds the bytes of its regions.
const MOST_CELLS: usize = 2048;
/// The cost of writing the region of one cell, in nanoseconds.
const CELL_COST: f64 = 200.0;
/// The estimated share of a window's cells that have a region.
const LIVE_SHARE: f64 = 0.5;
/// A region gets one slab for about this many columns. Narrower slabs would not reduce the rows of a
/// strip.
const SLAB_COLUMNS: f32 = 8.0;

#[derive(Default)]
pub(super) struct ImaginaryTree {
    tree: Tree<4>,
    /// The indices of the first cell of the grid around the cells that have tiles.
    first_live: [usize; 2],
    /// The estimated cost of the planes.
    cost: f64,
    regions: Vec<Slabs>,
}

/// The region of one cell.
#[derive(Clone, Copy)]
struct Slabs {
    /// `columns` holds the least and the greatest column of the region. That range is cut into slabs
    /// of equal width, and `rows` holds the least and the greatest row in each slab.
    columns: [f32; 2],
    rows: [[f32; 2]; LEVELS],
}

impl Slabs {
    fn count(&self) -> usize {
        (((self.columns[1] - self.columns[0]) / SLAB_COLUMNS) as usize + 1).min(LEVELS)
    }

    fn width(&self) -> f32 {
        (self.columns[1] - self.columns[0]) / self.count() as f32
    }
}

/// The greatest column and the greatest row that a point in the disc of p5 can have, counted from the
/// disc's centre.
fn reach(request: &RegionRequest) -> [f64; 2] {
    let radius = request.geometry.window(5, request.least_t).0[0][1] + f64::from(P5_MARGIN);
    request.frame.unit_disc.map(|reach| radius * reach)
}

fn times(point: [f64; 2], factor: f64) -> [f32; 2] {
    point.map(|part| (part * factor) as f32)
}

impl ImaginaryTree {
    /// Refines the tree, and returns the grid around the cells that still have tiles, or `None` if none
    /// has. Each round halves all boxes along their longest axis, and drops those in which t is surely
    /// above 1. The loop stops when another round would cost more than it saves.
    pub fn narrow(&mut self, request: &RegionRequest) -> Option<Grid> {
        let reach = reach(request);
        let sides = request.window.half_sides();
        let tree = &mut self.tree;
        tree.plant(Chart {
            centre: [request.p2, request.p3, request.window.centre(), [0.0; 2]]
                .map(|p| times(p, 1.0)),
            axes: [
                times([sides[0], 0.0], 1.0),
                times([0.0, sides[1]], 1.0),
                times(request.frame.basis[0], reach[0]),
                times(request.frame.basis[1], reach[1]),
            ],
            is_real: false,
        });
        let planes = request.plane_density * request.window.area();
        while tree.len > 0 {
            let cells = tree.count(0) * tree.count(1);
            let live = (tree.len as f64).min(LIVE_SHARE * cells as f64);
            let in_tile = 4.0 * reach[0] * reach[1] * f64::from(tree.halves[2] * tree.halves[3]);
            let points = in_tile * tree.len as f64 / live.max(1.0);
            self.cost = planes * live / cells as f64 * request.costs.plane(points);
            let longest = |first: usize| {
                let axes = (first..4).map(|axis| (tree.effect(axis), axis));
                axes.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are axes")
            };
            let (effect, axis) = longest(if cells < MOST_CELLS { 0 } else { 2 });
            let of_cells = if axis < 2 { live * CELL_COST } else { 0.0 };
            let price = (2 * tree.len).max(MAX_LANES) as f64 * BOX_COST + of_cells;
            // Tiles that are much smaller than the cells would drop little more.
            if effect < 0.4 * longest(0).0
                || !is_worth_halving(request.costs.worth * self.cost, effect, price)
            {
                break;
            }
            tree.split(axis);
            if tree.is_worth_testing() {
                tree.test(request.isa, 1.0);
            }
        }
        let live = tree.leaves().fold([[usize::MAX, 0]; 2], |live, leaf| {
            let index = [0, 1].map(|i| tree.index(i, leaf.centre[i]));
            [0, 1].map(|i| [live[i][0].min(index[i]), live[i][1].max(index[i] + 1)])
        });
        self.first_live = live.map(|[first, _]| first);
        (tree.len > 0).then(|| Grid::within(request.window, [tree.count(0), tree.count(1)], live))
    }

    /// Writes two sides for each cell that has tiles, and returns the estimated cost of the planes.
    pub fn bound(&mut self, request: &RegionRequest, grid: Grid, regions: Regions) -> f64 {
        self.gather_slabs(grid, times(reach(request), 1.0));
        let [x_margin, y_margin] = regions.margins;
        let slope = request.frame.slopes[0] as f32;
        for slabs in &self.regions {
            if slabs.columns == EMPTY {
                regions.cells.push(CellSide::EMPTY);
                continue;
            }
            let mut sides = [Side::EMPTY; 2];
            for (level, &rows) in slabs.rows.iter().enumerate().filter(|(_, rows)| **rows != EMPTY)
            {
                let [left, right] =
                    [level, level + 1].map(|k| slabs.columns[0] + k as f32 * slabs.width());
                sides[0].set_span(
                    level,
                    [slope * left + rows[0] - x_margin, slope * right + rows[1] + x_margin],
                );
                sides[1].set_span(level, [rows[0] - y_margin, rows[1] + y_margin]);
            }
            for side in &mut sides {
                let mut hull = EMPTY;
                (0..LEVELS)
                    .for_each(|level| widen(&mut hull, [side.lows[level], side.highs[level]]));
                side.runs = [[hull, EMPTY]; 2];
            }
            let levels = [0, (LEVELS - slabs.count()) as u8];
            regions.cells.push(CellSide { side: regions.sides.len() as u16, levels });
            regions.sides.extend(sides);
        }
        self.cost
    }

    /// Turns the tiles into slabs. The first loop finds the range of columns that each cell's tiles
    /// cover, which fixes the cell's slabs. The second widens the rows of each slab to hold every
    /// tile that meets it.
    fn gather_slabs(&mut self, grid: Grid, reach: [f32; 2]) {
        let empty = Slabs { columns: EMPTY, rows: [EMPTY; LEVELS] };
        self.regions.clear();
        self.regions.resize(grid.counts[0] * grid.counts[1], empty);
        for leaf in self.tree.leaves() {
            let (index, [columns, _]) = self.tile(&leaf, grid, reach);
            widen(&mut self.regions[index].columns, columns);
        }
        for leaf in self.tree.leaves() {
            let (index, [columns, rows]) = self.tile(&leaf, grid, reach);
            let slabs = &mut self.regions[index];
            let slab = |column: f32| {
                (((column - slabs.columns[0]) / slabs.width()) as usize).min(slabs.count() - 1)
            };
            let [first, last] = columns.map(slab);
            slabs.rows[first..=last].iter_mut().for_each(|span| widen(span, rows));
        }
    }

    /// The index of a tile's cell in the grid, and the tile's columns and rows.
    #[inline(always)]
    fn tile(&self, leaf: &Leaf<4>, grid: Grid, reach: [f32; 2]) -> (usize, [[f32; 2]; 2]) {
        /// The margin by which a tile is widened, as a share of the disc's radius.
        const MARGIN: f32 = P5_MARGIN * 64.0;
        let span = |i: usize| {
            let [low, high] = leaf.span(2 + i, self.tree.halves[2 + i], 1.0);
            [(low - MARGIN) * reach[i], (high + MARGIN) * reach[i]]
        };
        let index = |i: usize| self.tree.index(i, leaf.centre[i]) - self.first_live[i];
        (index(0) + index(1) * grid.counts[0], [span(0), span(1)])
    }

    pub fn take_tested(&mut self) -> usize {
        std::mem::take(&mut self.tree.tested)
    }
}
