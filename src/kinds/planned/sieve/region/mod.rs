//! Computes refined regions for one triple and one window of p4. A refined region provably holds every
//! (a4, a5) within the size limit, and is tighter than the [stored](super::stored) one.
//!
//! The window is cut into cells, and all the planes of a cell share one region of p5. Regions are
//! refined only while that saves more than it costs. The regions are valid at every stage, so
//! refinement may stop at any point.

mod imaginary;
mod real;
mod roots;
mod signs;
#[cfg(test)]
pub(super) mod tests;
mod tree;

use imaginary::ImaginaryTree;
use real::RealTrees;
#[cfg(test)]
pub(super) use {signs::DISCRIMINANT_ERROR, tree::Chart, tree::Tree};

use super::costs::{BOX_COST, DeviceCosts};
use super::geometry::{Geometry, Point, Window, both, inverse, larger, smaller, unit_disc};
use super::records::{CellSide, EMPTY, Side};
use crate::device::Isa;

/// Halving the boxes is expected to save `GAIN_PER_EFFECT` times their effect, as a share of the cost
/// of sieving, but at most the share `MOST_GAIN`. A box's effect is how much it varies, measured as a
/// change of p5.
const GAIN_PER_EFFECT: f64 = 200.0;
const MOST_GAIN: f64 = 0.35;
/// Regions are widened by this amount of the scaled p5, which covers the rounding of their arithmetic
/// in `f32`.
const P5_MARGIN: f32 = 1.0 / (1 << 21) as f32;
/// The amount by which the first coordinate of an imaginary K's [`Frame`] grows from one column to
/// the next. It is so large that this coordinate depends almost only on the column.
const IMAGINARY_SLOPE: f64 = 1024.0;

/// The system of two coordinates in which a region is a union of rectangles. Moving to the next row
/// of a plane adds 1 to both coordinates. Moving to the next column adds the two `slopes`, of which
/// the first is the larger. For a real K, the coordinates are the two embeddings of p5, scaled.
#[derive(Clone, Copy, Debug)]
pub(super) struct Frame {
    /// The steps of the scaled p5 from one column, and from one row, to the next.
    pub basis: [Point; 2],
    pub slopes: [f64; 2],
    /// The points (1, 0) and (0, 1) of the scaled p5, each written as fractional numbers of columns
    /// and rows.
    inverse: [Point; 2],
    /// The greatest column and the greatest row in the disc of radius 1 around 0.
    pub unit_disc: Point,
}

impl Frame {
    pub fn new(is_real: bool, basis: [Point; 2]) -> Self {
        let of_embeddings = [0, 1].map(|i| basis[0][i] / basis[1][i]);
        let slopes = if is_real { of_embeddings } else { [IMAGINARY_SLOPE, 0.0] };
        Self { basis, slopes, inverse: inverse(basis), unit_disc: unit_disc(inverse(basis)) }
    }

    /// The number of a plane's points in one unit of the area of p5.
    pub fn density(&self) -> f64 {
        let [[a, b], [c, d]] = self.inverse;
        (a * d - b * c).abs()
    }

    /// The coordinates of a scaled p5.
    #[inline(always)]
    pub fn coordinates(&self, p5: Point) -> Point {
        let [first, second] = self.inverse;
        let [column, row] = both(|i| p5[0] * first[i] + p5[1] * second[i]);
        both(|i| row + column * self.slopes[i])
    }
}

/// The input to a [`Cover`]: a triple's p2 and p3, a window of p4, and the costs that decide how far
/// to refine the regions. All points are scaled.
#[derive(Clone, Copy)]
pub(super) struct RegionRequest<'a> {
    pub geometry: &'a Geometry,
    pub p2: Point,
    pub p3: Point,
    pub least_t: Point,
    /// The window that holds the values of p4.
    pub window: Window,
    /// The number of planes for each unit of the window's area.
    pub plane_density: f64,
    pub frame: &'a Frame,
    pub costs: DeviceCosts,
    pub isa: Isa,
}

/// Whether halving boxes with this `effect` is expected to save more than its `price`. `work` is the
/// cost of sieving their planes. Both costs are in nanoseconds of a host thread.
fn is_worth_halving(work: f64, effect: f32, price: f64) -> bool {
    work * (GAIN_PER_EFFECT * f64::from(effect)).min(MOST_GAIN) > price
}

/// Widens `span` to hold another interval. If `span` is [`EMPTY`], it becomes that interval.
fn widen(span: &mut [f32; 2], [low, high]: [f32; 2]) {
    *span = [smaller(low, span[0]), larger(high, span[1])];
}

/// The rectangle of cells that may hold planes. `window` is the range of p4 that the cells fill, and
/// `counts` is the number of cells along each side.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    pub window: Window,
    pub counts: [usize; 2],
}

impl Grid {
    /// Cuts `window` into `counts` cells along each side, and returns the grid of the cells whose
    /// indices are in the half-open ranges `live`.
    fn within(window: Window, counts: [usize; 2], live: [[usize; 2]; 2]) -> Self {
        let side = |i: usize| {
            let [low, high] = window.0[i];
            live[i].map(|index| low + (high - low) * index as f64 / counts[i] as f64)
        };
        Self { window: Window([side(0), side(1)]), counts: live.map(|[first, end]| end - first) }
    }
}

/// The buffers into which the regions of a grid are written.
pub(super) struct Regions<'a> {
    pub cells: &'a mut Vec<CellSide>,
    pub sides: &'a mut Vec<Side>,
    /// The amount by which each coordinate of every region is widened.
    pub margins: [f32; 2],
}

/// The trees that compute the regions of one window. Their buffers are reused for many windows in
/// turn.
#[derive(Default)]
pub(super) struct Cover {
    imaginary: ImaginaryTree,
    real: RealTrees,
}

impl Cover {
    /// Starts the work on a new window. Returns the grid of the cells that may still hold planes, or
    /// `None` if no cell can.
    pub fn narrow(&mut self, request: &RegionRequest) -> Option<Grid> {
        if request.geometry.is_real {
            self.real.narrow(request)
        } else {
            self.imaginary.narrow(request)
        }
    }

    /// Writes the regions of p5 for the cells of the grid that [`Self::narrow`] last returned.
    /// Returns the estimated cost of sieving their planes.
    pub fn bound(&mut self, request: &RegionRequest, grid: Grid, regions: Regions) -> f64 {
        match request.geometry.is_real {
            true => self.real.bound(request, grid, regions),
            false => self.imaginary.bound(request, grid, regions),
        }
    }

    /// The nanoseconds that the trees have cost since this was last called.
    pub fn take_cost(&mut self) -> f64 {
        (self.imaginary.take_tested() + self.real.take_tested()) as f64 * BOX_COST
    }
}
