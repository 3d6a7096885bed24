//! Proved regions for (a4, a5), given a1, a2, a3 and a window of p4.
//!
//! The window is cut into cells, and all the planes of a cell share one region of p5. Regions are
//! refined only while that saves more than it costs, and every stage of refinement is a true bound.

mod imaginary;
mod real;
mod roots;
mod signs;
#[cfg(test)]
mod tests;
mod tree;

use imaginary::ImaginaryTrees;
use real::RealTrees;

use super::costs::{BOX_COST, Costs};
use super::geometry::{Geometry, Point, Window};
use super::records::{CellSide, Side};
use crate::device::Isa;

/// The share of the cost that halving a box saves, for each unit of the box's effect on p5, and
/// the most that it saves.
const GAIN_PER_EFFECT: f64 = 300.0;
const MOST_GAIN: f64 = 0.35;
/// Regions are widened by this much of a scaled p5, which covers their arithmetic in `f32`.
const P5_MARGIN: f32 = 1.0 / (1 << 21) as f32;
/// What a column adds to the first coordinate of an imaginary K's [`Frame`]. It is so large that the
/// coordinate nearly counts columns.
const IMAGINARY_SLOPE: f64 = 1024.0;

/// The two coordinates in which a region is a union of rectangles. The next row of a plane adds 1 to
/// both, and the next column adds the slopes, of which the first is the larger. For a real K they are
/// the two embeddings, scaled.
#[derive(Clone, Copy, Debug)]
pub(super) struct Frame {
    /// The steps of the scaled p5 from one column, and from one row, to the next.
    pub basis: [Point; 2],
    pub slopes: [f64; 2],
}

impl Frame {
    pub fn new(is_real: bool, basis: [Point; 2]) -> Self {
        let of_embeddings = [0, 1].map(|i| basis[0][i] / basis[1][i]);
        Self { basis, slopes: if is_real { of_embeddings } else { [IMAGINARY_SLOPE, 0.0] } }
    }

    /// The columns and the rows that lead to the points (1, 0) and (0, 1).
    fn inverse_basis(&self) -> [Point; 2] {
        let [[a, b], [c, d]] = self.basis;
        let inverse = 1.0 / (a * d - b * c);
        [[d * inverse, -b * inverse], [-c * inverse, a * inverse]]
    }

    /// The coordinates of a scaled p5.
    pub fn coordinates(&self, p5: Point) -> Point {
        let [first, second] = self.inverse_basis();
        let [column, row] = [0, 1].map(|i| p5[0] * first[i] + p5[1] * second[i]);
        self.slopes.map(|slope| row + column * slope)
    }
}

/// What a cover is wanted for. All points are scaled.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub geometry: Geometry,
    pub p2: Point,
    pub p3: Point,
    pub least_t: Point,
    /// The values of p4.
    pub window: Window,
    /// The planes for each unit of the window's area.
    pub plane_density: f64,
    pub frame: Frame,
    pub costs: Costs,
    pub isa: Isa,
}

/// Whether to halve boxes of this `effect` at this `price`, when the sieve is worth `work`.
fn is_worth_halving(work: f64, effect: f32, price: f64) -> bool {
    work * (GAIN_PER_EFFECT * f64::from(effect)).min(MOST_GAIN) > price
}

/// An interval that holds nothing, and that [`widen`] replaces.
pub(super) const EMPTY: [f32; 2] = [1e30, -1e30];

fn widen(span: &mut [f32; 2], [low, high]: [f32; 2]) {
    *span =
        [if low < span[0] { low } else { span[0] }, if high > span[1] { high } else { span[1] }];
}

/// The cells that may hold planes: the part of a window that they fill, and how many there are along
/// each of its sides.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    pub window: Window,
    pub counts: [usize; 2],
}

impl Grid {
    /// The cells with the indices `live`, of the `counts` that fill `window`.
    fn within(window: Window, counts: [usize; 2], live: [[usize; 2]; 2]) -> Self {
        let side = |i: usize| {
            let [low, high] = window.0[i];
            live[i].map(|index| low + (high - low) * index as f64 / counts[i] as f64)
        };
        Self { window: Window([side(0), side(1)]), counts: live.map(|[first, end]| end - first) }
    }
}

/// Where the regions of a grid are written.
pub(super) struct Regions<'a> {
    pub cells: &'a mut Vec<CellSide>,
    pub sides: &'a mut Vec<Side>,
    /// What each coordinate of every region is widened by.
    pub margins: [f32; 2],
}

/// The trees of one window. Its buffers serve many windows in turn.
#[derive(Default)]
pub(super) struct Cover {
    imaginary: ImaginaryTrees,
    real: RealTrees,
}

impl Cover {
    /// Starts on a window, and returns the cells in which planes may be left.
    pub fn narrow(&mut self, request: &Request) -> Option<Grid> {
        if request.geometry.is_real {
            self.real.narrow(request)
        } else {
            self.imaginary.narrow(request)
        }
    }

    /// Bounds p5 in the cells of the latest grid, and returns the estimated cost of their planes.
    pub fn bound(&mut self, request: &Request, grid: Grid, regions: Regions) -> f64 {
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
