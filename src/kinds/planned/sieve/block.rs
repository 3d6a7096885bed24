//! Listing the planes of one block of a4, each with the region of its cell.

use std::ops::Range;

use super::classes::{Class, Wide};
use super::costs::Costs;
use super::geometry::{Embedding, Point, Window, ceil, floor, over};
use super::layout::{TargetSearch, narrow};
use super::parts::Block;
use super::places::depth;
use super::planes::{BAND_ROWS, Plane, Planes, Steps};
use super::region::{Cell, Cover, Request};
use super::special::Special;
use crate::math::Element;

/// When a batch is full.
#[derive(Clone, Copy, Debug)]
pub(super) struct Capacity {
    /// The nanoseconds that listing may take, and that [`Costs`] may give the planes.
    pub listing: f64,
    pub sieving: f64,
    pub bytes: usize,
}

/// A region is cut between bands into planes of about this many points at most, and of at most this
/// many bands, so that no work-group and no audit takes long.
const MOST_POINTS: f64 = (1 << 24) as f64;
const MOST_BANDS: usize = 1 << 12;
/// The nanoseconds that listing a block and a plane cost, and testing a point of a special plane.
const BLOCK_COST: f64 = 100.0;
const PLANE_COST: f64 = 60.0;
const SPECIAL_COST: f64 = 60.0;

/// A triple with its bounds and classes.
pub(super) struct Triple<'a> {
    pub coefficients: [Element; 3],
    /// 5⁵·(p5 − a5 + a1·a4/5).
    pub k5: Wide,
    /// The map of a4.
    pub embedding: Embedding,
    /// The request for its whole window.
    pub request: Request,
    /// The classes at each prime.
    pub lists: &'a [&'a [Class]],
    pub specials: Vec<Special>,
}

/// An a4 that its cell does not rule out.
struct Candidate {
    a4: Element,
    class: u32,
    cell: u32,
}

/// Some bands of a large region.
struct Piece {
    first_row: u32,
    shape: u32,
    points: f64,
    cost: f64,
}

/// The planes of a batch, and the buffers that list them.
#[derive(Default)]
pub(super) struct BlockLister {
    pub planes: Planes,
    pub special_planes: Vec<(Special, Plane)>,
    /// The nanoseconds that the host and the sieve are estimated to take, and the points.
    pub listing_cost: f64,
    pub sieving_cost: f64,
    pub points: f64,
    cover: Cover,
    /// The residues of (a4, a5) for the current triple, if they have been joined, and the (u, v) of
    /// each at a4 = 0.
    classes: Vec<[Wide; 2]>,
    origins: Vec<Point>,
    /// Whether the current triple is the last of `planes`.
    has_triple: bool,
    columns: Vec<[i64; 2]>,
    candidates: Vec<Candidate>,
    /// The pieces of the large regions, and those of each cell.
    pieces: Vec<Piece>,
    cell_pieces: Vec<Range<usize>>,
}

impl BlockLister {
    pub fn clear(&mut self) {
        self.planes.clear();
        self.special_planes.clear();
        (self.listing_cost, self.sieving_cost, self.points) = (0.0, 0.0, 0.0);
    }

    pub fn is_full(&self, capacity: Capacity) -> bool {
        self.listing_cost > capacity.listing
            || self.sieving_cost > capacity.sieving
            || self.planes.bytes() > capacity.bytes
    }

    /// Returns the window of p4 in which the triple may have planes.
    pub fn start_triple(&mut self, request: &Request) -> Option<Window> {
        self.classes.clear();
        self.has_triple = false;
        self.cover.start_triple(request)
    }

    pub fn list(&mut self, target: &TargetSearch, triple: &Triple, block: Block) {
        self.listing_cost += BLOCK_COST;
        let Some(window) = triple.embedding.window(block.corners()).meet(triple.request.window)
        else {
            return;
        };
        self.candidates.clear();
        if let Some(live) = self.cover.start(Request { window, ..triple.request }) {
            self.find_candidates(target, triple, block, live);
        }
        if !self.candidates.is_empty() {
            self.cover.finish(self.candidates.len());
            self.add_planes(&target.steps, triple);
        }
        self.listing_cost += self.cover.take_cost() + self.candidates.len() as f64 * PLANE_COST;
    }

    fn find_candidates(
        &mut self,

        target: &TargetSearch,
        triple: &Triple,
        block: Block,
        live: Window,
    ) {
        let ([first, last], rows) = (block.corners(), triple.embedding.rows(live));
        let rows = first.y.max(*rows.start())..=last.y.min(*rows.end());
        if rows.is_empty() {
            return;
        }
        if self.classes.is_empty() {
            self.join_classes(target, triple);
        }
        self.columns.clear();
        self.columns.extend(rows.clone().map(|y| {
            let [low, high] = triple.embedding.columns(live, y);
            [low.max(first.x), high.min(last.x)]
        }));
        for (class, &[offset, _]) in (0..).zip(&self.classes) {
            let columns = |y: i64| self.columns[(y - rows.start()) as usize];
            target.classes.moduli[2].walk(offset, &rows, columns, |a4| {
                if let Some(cell) = self.cover.cell_of(triple.embedding.image(a4)) {
                    let a4 = Element::new(a4.x as i32, a4.y as i32);
                    self.candidates.push(Candidate { a4, class, cell });
                }
            });
        }
    }

    fn join_classes(&mut self, target: &TargetSearch, triple: &Triple) {
        target.classes.join(triple.lists, &mut self.classes);
        self.origins.clear();
        for [_, a5] in &mut self.classes {
            // A short residue keeps the rounding of its coordinates small.
            let [u, v] = target.steps.coordinates(over(*a5, 1.0));
            *a5 = *a5 - target.steps.offset(u as i64, v as i64);
            self.origins.push(target.steps.coordinates(over(*a5, 1.0) + over(triple.k5, 3125.0)));
        }
    }

    fn add_planes(&mut self, steps: &Steps, triple: &Triple) {
        let Request { geometry, costs, .. } = triple.request;
        self.pieces.clear();
        self.cell_pieces.clear();
        for cell in self.cover.cells.iter().take_while(|_| !self.cover.bands.is_empty()) {
            let (start, bands) = (self.pieces.len(), &self.cover.bands[cell.bands.clone()]);
            add_outlines(cell, bands, (steps, costs), &mut self.planes.outlines, &mut self.pieces);
            self.cell_pieces.push(start..self.pieces.len());
        }
        if !std::mem::replace(&mut self.has_triple, true) {
            self.planes.triples.push(triple.coefficients.map(|a| [a.x, a.y]));
        }
        let index = self.planes.triples.len() as u32 - 1;
        // p5 moves by −a1/5 times a step of a4.
        let [along_x, along_y] = [Element::new(1, 0), Element::new(0, 1)].map(|step| {
            steps.coordinates(over(geometry.field.mul(triple.coefficients[0].widen(), step), -5.0))
        });
        for &Candidate { a4, class, cell: place } in &self.candidates {
            let (cell, origin) = (&self.cover.cells[place as usize], self.origins[class as usize]);
            if cell.is_empty() {
                continue;
            }
            let at =
                |i: usize| origin[i] + f64::from(a4.x) * along_x[i] + f64::from(a4.y) * along_y[i];
            let (u, v) =
                (cell.u.map(|u| f64::from(u) - at(0)), cell.v.map(|v| f64::from(v) - at(1)));
            let (column, row) = (ceil(u[0]), ceil(v[0]));
            let (columns, rows) = (floor(u[1]) + 1 - column, floor(v[1]) + 1 - row);
            if columns <= 0 || rows <= 0 {
                continue;
            }
            let special = triple.specials.iter().find(|special| special.a4 == a4.widen());
            let mut add = |first_row: u32, shape, points: f64, cost| {
                let offset = steps.offset(column, row + i64::from(first_row));
                let a5 = narrow(self.classes[class as usize][1] + offset);
                let plane = Plane { triple: index, a4: [a4.x, a4.y], a5: [a5.x, a5.y], shape };
                self.points += points;
                if let Some(&special) = special {
                    self.listing_cost += points * SPECIAL_COST;
                    return self.special_planes.push((special, plane));
                }
                self.sieving_cost += cost;
                if plane.is_large() { &mut self.planes.large } else { &mut self.planes.small }
                    .push(plane);
            };
            if cell.bands.is_empty() {
                // Rounding can add a column or a row, which then lies in the margin.
                let [most_columns, most_rows] = cell.sides();
                let (columns, rows) =
                    (most_columns.min(columns as u32), most_rows.min(rows as u32));
                let points = f64::from(columns * rows);
                add(0, Plane::rectangle(columns, rows), points, costs.plane(points));
            } else {
                for piece in &self.pieces[self.cell_pieces[place as usize].clone()] {
                    add(piece.first_row, piece.shape, piece.points, piece.cost);
                }
            }
        }
    }
}

/// Turns the bands of a cell into outlines. In every plane of the cell, column c has its u between
/// c and c + 1 above the cell's least, and the rows likewise.
fn add_outlines(
    cell: &Cell,
    bands: &[[f32; 2]],
    (steps, costs): (&Steps, Costs),
    outlines: &mut Vec<[u32; 2]>,
    pieces: &mut Vec<Piece>,
) {
    let mut bands = bands.iter().peekable();
    let ([all_columns, all_rows], mut first_row) =
        (if bands.len() > 0 { cell.sides() } else { [0; 2] }, 0);
    while bands.peek().is_some() {
        let (start, mut rows, mut points) = (outlines.len(), 0, 0.0);
        outlines.push([0; 2]);
        while points < MOST_POINTS
            && outlines.len() - start <= MOST_BANDS
            && let Some(&[low, high]) = bands.next()
        {
            let column = |u: f32| (f64::from(u) - f64::from(cell.u[0])) as u32;
            let band = if low <= high {
                [column(low), (column(high) + 1).min(all_columns)]
            } else {
                [0; 2]
            };
            let height = BAND_ROWS.min(all_rows - first_row - rows);
            (rows, points) = (
                rows + height,
                points + f64::from(band[1].saturating_sub(band[0])) * f64::from(height),
            );
            outlines.push(band);
        }
        outlines[start] =
            [rows, if costs.prefers_screen(points) { 0 } else { depth(&steps.places, points) }];
        pieces.push(Piece {
            first_row,
            shape: Plane::outlined(start),
            points,
            cost: costs.plane(points),
        });
        first_row += rows;
    }
}
