//! Proved regions for (a4, a5), given a1, a2, a3 and a window of p4.
//!
//! The window is cut into cells, and all the planes of a cell share one region of p5. Its
//! coordinates (u, v) are those of p5 on the reduced basis of a5's modulus. Regions are refined only
//! while that saves more than it costs, and every stage of refinement is a true bound.

mod imaginary;
mod real;
mod roots;
mod table;
#[cfg(test)]
mod tests;
mod tree;

use std::ops::Range;

use imaginary::ImaginaryTrees;
use real::RealTrees;
use table::RealTable;

use super::costs::{BOX_COST, Costs};
use super::geometry::{Geometry, Point, Window};
use super::planes::BAND_ROWS;
use crate::device::Isa;

/// The share of the cost that halving a box saves, for each unit of the box's effect on p5, and
/// the most that it saves.
const GAIN_PER_EFFECT: f64 = 300.0;
const MOST_GAIN: f64 = 0.35;
/// Regions are widened by this much of a scaled p5, which covers their arithmetic in `f32`.
const P5_MARGIN: f32 = 1.0 / (1 << 21) as f32;
const NO_CELL: u32 = u32::MAX;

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
    /// The steps of p5 from one column, and from one row, to the next.
    pub basis: [Point; 2],
    pub costs: Costs,
    /// Whether a real K takes its regions from the table.
    pub uses_table: bool,
    pub isa: Isa,
}

impl Request {
    /// The (u, v) of the points (1, 0) and (0, 1).
    fn inverse_basis(&self) -> [Point; 2] {
        let [[a, b], [c, d]] = self.basis;
        let inverse = 1.0 / (a * d - b * c);
        [[d * inverse, -b * inverse], [-c * inverse, a * inverse]]
    }
}

/// Whether to halve boxes of this `effect` at this `price`, when the sieve would cost `work`.
fn is_worth_halving(work: f64, effect: f32, price: f64) -> bool {
    work * (GAIN_PER_EFFECT * f64::from(effect)).min(MOST_GAIN) > price
}

/// The region of the planes of one cell.
#[derive(Clone, Debug)]
pub(super) struct Cell {
    index: [usize; 2],
    /// The least and the greatest u and v. An empty region has them the wrong way round.
    pub u: [f32; 2],
    pub v: [f32; 2],
    /// For a large region, where [`Cover::bands`] has it.
    pub bands: Range<usize>,
}

const EMPTY: [f32; 2] = [1e30, -1e30];

fn widen(span: &mut [f32; 2], [low, high]: [f32; 2]) {
    *span =
        [if low < span[0] { low } else { span[0] }, if high > span[1] { high } else { span[1] }];
}

impl Cell {
    pub fn is_empty(&self) -> bool {
        self.u[0] > self.u[1] || self.v[0] > self.v[1]
    }

    /// The most columns and rows that a plane has.
    pub fn sides(&self) -> [u32; 2] {
        [self.u, self.v].map(|[low, high]| (f64::from(high) - f64::from(low)) as u32 + 1)
    }

    /// The bands, counted from the cell's first, that these values of v meet.
    fn bands_meeting(&self, v: [f32; 2]) -> Range<usize> {
        let band = |v: f32| ((v - self.v[0]) / BAND_ROWS as f32) as usize;
        band(v[0])..(band(v[1]) + 1).min(self.bands.len())
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Method {
    #[default]
    ImaginaryTrees,
    RealTrees,
    /// Each plane is a cell of its own.
    RealTable,
}

/// The cells of one window. Its buffers serve many windows in turn.
#[derive(Default)]
pub(super) struct Cover {
    request: Option<Request>,
    imaginary: ImaginaryTrees,
    real: RealTrees,
    table: RealTable,
    method: Method,
    /// The window's corner, and the finest cells for each unit of length and in all.
    corner: Point,
    density: Point,
    counts: [usize; 2],
    /// For each cell of the window, its place in `cells`.
    places: Vec<u32>,
    /// The cells that hold a plane.
    pub cells: Vec<Cell>,
    /// The least and the greatest u in each band of [`BAND_ROWS`] values of v.
    pub bands: Vec<[f32; 2]>,
}

impl Cover {
    /// Starts on a triple, and returns the part of its whole window in which planes may be left.
    pub fn start_triple(&mut self, request: &Request) -> Option<Window> {
        self.method = match (request.geometry.is_real, request.uses_table) {
            (false, _) => Method::ImaginaryTrees,
            (true, false) => Method::RealTrees,
            (true, true) => {
                self.method = Method::RealTable;
                return self.table.start(request);
            }
        };
        Some(request.window)
    }

    /// Starts on a part of that, and returns the part of it in which planes may be left.
    pub fn start(&mut self, request: Request) -> Option<Window> {
        self.request = Some(request);
        self.cells.clear();
        let (counts, live, cells) = match self.method {
            Method::ImaginaryTrees => self.imaginary.narrow(&request)?,
            Method::RealTrees => self.real.narrow(&request)?,
            Method::RealTable => return Some(request.window),
        };
        self.counts = counts;
        self.corner = request.window.0.map(|[low, _]| low);
        self.density = [0, 1].map(|i| counts[i] as f64 / (2.0 * request.window.half_sides()[i]));
        self.places.clear();
        self.places.resize(cells, NO_CELL);
        let side = |i: usize| live[i].map(|end| self.corner[i] + end as f64 / self.density[i]);
        Some(Window([side(0), side(1)]))
    }

    /// The place in `cells` of the cell that holds this p4, unless its planes are empty.
    #[inline(always)]
    pub fn cell_of(&mut self, p4: Point) -> Option<u32> {
        let at = |i: usize| {
            (((p4[i] - self.corner[i]) * self.density[i]) as u32 as usize).min(self.counts[i] - 1)
        };
        let (index, number) = match self.method {
            Method::ImaginaryTrees => self.imaginary.cell([at(0), at(1)])?,
            Method::RealTrees => self.real.cell([at(0), at(1)])?,
            Method::RealTable => {
                let [u, v] = self.table.rectangle(p4)?;
                self.cells.push(Cell { index: [0; 2], u, v, bands: 0..0 });
                return Some(self.cells.len() as u32 - 1);
            }
        };
        if self.places[number] == NO_CELL {
            self.places[number] = self.cells.len() as u32;
            self.cells.push(Cell { index, u: EMPTY, v: EMPTY, bands: 0..0 });
        }
        Some(self.places[number])
    }

    /// Bounds p5 in each cell that was asked for. They hold this many planes in all.
    pub fn finish(&mut self, planes: usize) {
        let request = self.request.as_ref().expect("a window was started");
        match self.method {
            Method::ImaginaryTrees => {
                self.imaginary.bound(request, planes, &self.places, &mut self.cells)
            }
            Method::RealTrees => self.real.bound(&mut self.cells),
            Method::RealTable => {}
        }
        self.bands.clear();
        for cell in self.cells.iter_mut().filter(|cell| !cell.is_empty()) {
            let [columns, rows] = cell.sides();
            if f64::from(columns) * f64::from(rows) > request.costs.most_small_points {
                cell.bands = self.bands.len()..self.bands.len() + rows.div_ceil(BAND_ROWS) as usize;
                let is_whole = self.method == Method::RealTable;
                self.bands.resize(cell.bands.end, if is_whole { cell.u } else { EMPTY });
            }
        }
        match self.method {
            _ if self.bands.is_empty() => {}
            Method::ImaginaryTrees => {
                self.imaginary.outline(&self.places, &self.cells, &mut self.bands)
            }
            Method::RealTrees => self.real.outline(request, &self.cells, &mut self.bands),
            Method::RealTable => {}
        }
    }

    /// The nanoseconds that the trees have cost since this was last called.
    pub fn take_cost(&mut self) -> f64 {
        (self.imaginary.take_tested() + self.real.take_tested()) as f64 * BOX_COST
    }
}

/// The first and the last index, plus 1, at which `is_live`.
fn live_range(count: usize, is_live: impl Fn(usize) -> bool) -> Option<[usize; 2]> {
    Some([(0..count).find(|&i| is_live(i))?, (0..count).rfind(|&i| is_live(i))? + 1])
}

/// How a window was cut: the number of its finest cells along each side, the range of those that
/// may hold planes, and the number of the cells that have regions.
type Narrowed = ([usize; 2], [[usize; 2]; 2], usize);
