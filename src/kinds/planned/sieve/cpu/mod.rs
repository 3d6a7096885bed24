//! The plane sieve on the CPU's lanes.
//!
//! A large plane meets its first places as patterns. A smaller one may meet the screen. The points
//! that are left go into a queue, which the planes of a triple share, and meet the other places there.

mod patterns;
mod points;
mod rows;
mod surface;

use patterns::Patterns;
use points::{COMPONENT_LIMIT, FULL, PointQueue};
use rows::RowSieve;
use surface::Surfaces;

use super::plain;
use super::planes::{BAND_ROWS, Plane, Planes, Sieved, Steps};
use crate::device::lanes::Lanes;
use crate::device::{Isa, with_lanes};

/// Sieves all the planes.
pub(super) fn sieve(isa: Isa, steps: &Steps, planes: &Planes) -> Sieved {
    let screen = steps.screen_for(planes, 0).map(|screen| (screen, screen.patterns()));
    let rows = screen.as_ref().map(|(screen, patterns)| RowSieve::new(screen, patterns));
    with_lanes!(isa, lanes => Sieve::new(lanes, steps, planes, rows).run())
}

/// What the points of a queue share.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Origin {
    triple: u32,
    /// The first place that they have not met.
    depth: usize,
    is_tallied: bool,
}

struct Sieve<'a, L> {
    lanes: L,
    steps: &'a Steps,
    planes: &'a Planes,
    origin: Origin,
    surfaces: Surfaces,
    queue: PointQueue,
    /// The screen, if the planes meet it, and the triple that it has started on.
    rows: Option<(RowSieve<'a>, u32)>,
    /// The columns and rows of the points that the screen has left.
    found: Vec<[u32; 2]>,
    sieved: Sieved,
}

impl<'a, L: Lanes> Sieve<'a, L> {
    fn new(lanes: L, steps: &'a Steps, planes: &'a Planes, rows: Option<RowSieve<'a>>) -> Self {
        let origin = Origin { triple: u32::MAX, depth: 0, is_tallied: false };
        let (surfaces, queue) = (Surfaces::default(), PointQueue::new());
        let rows = rows.map(|rows| (rows, u32::MAX));
        Self {
            lanes,
            steps,
            planes,
            origin,
            surfaces,
            queue,
            rows,
            found: Vec::new(),
            sieved: Sieved::default(),
        }
    }

    fn run(mut self) -> Sieved {
        let lanes = self.lanes;
        lanes.run(
            #[inline(always)]
            || self.sieve_small(),
        );
        lanes.run(
            #[inline(always)]
            || self.sieve_large(),
        );
        self.flush();
        self.sieved
    }

    #[inline(always)]
    fn sieve_small(&mut self) {
        for (index, plane) in self.planes.small.iter().enumerate() {
            let [columns, rows] = plane.sides();
            if !self.enter(plane, [columns, rows], 0, self.planes.tallied[0].contains(&index)) {
                continue;
            }
            match self.rows {
                Some(_) => self.screen(plane, &[[0, columns]], [rows; 2]),
                None => self.queue.push_plane(self.lanes, self.steps, plane),
            }
        }
    }

    #[inline(always)]
    fn sieve_large(&mut self) {
        let (mut patterns, mut words, places) = (Patterns::new(), Vec::new(), &self.steps.places);
        for (index, plane) in self.planes.large.iter().enumerate() {
            let outline = self.planes.outline(plane);
            let columns = outline.bands.iter().fold(1, |most, band| most.max(band[1]));
            let is_tallied = self.planes.tallied[1].contains(&index);
            if !self.enter(plane, [columns, outline.rows], outline.depth, is_tallied) {
                continue;
            }
            if outline.depth == 0 && self.rows.is_some() {
                self.screen(plane, outline.bands, [BAND_ROWS, outline.rows]);
                continue;
            }
            for (index, place) in places[..outline.depth].iter().enumerate() {
                patterns.build(self.lanes, index, place, self.surfaces.get(places, index), plane);
            }
            for band in 0..outline.bands.len() {
                words.clear();
                patterns.sieve_band(self.lanes, &outline, band, &mut words);
                for &[column, mut bits] in &words {
                    while bits != 0 {
                        let row = band as u32 * BAND_ROWS + bits.trailing_zeros();
                        self.push(plane, column, row);
                        bits &= bits - 1;
                    }
                }
            }
        }
    }

    /// Screens a plane of these bands, which have this many rows each and in all.
    #[inline(always)]
    fn screen(&mut self, plane: &Plane, bands: &[[u32; 2]], [band_rows, all_rows]: [u32; 2]) {
        let Some((rows, triple)) = &mut self.rows else { return };
        if std::mem::replace(triple, plane.triple) != plane.triple {
            rows.start_triple(self.lanes, self.planes.triples[plane.triple as usize]);
        }
        rows.start_plane(plane);
        for (band, &[first, end]) in (0..).zip(bands) {
            let own = band * band_rows..all_rows.min((band + 1) * band_rows);
            rows.sieve(self.lanes, first..end, own, &mut self.found);
        }
        while let Some([column, row]) = self.found.pop() {
            self.push(plane, column, row);
        }
    }

    #[inline(always)]
    fn push(&mut self, plane: &Plane, column: u32, row: u32) {
        let ([x4, y4], a5) = (plane.a4, self.steps.a5(plane, column, row));
        self.queue.push([x4 as f32, y4 as f32, a5.x as f32, a5.y as f32]);
        if self.queue.len >= FULL {
            self.flush();
        }
    }

    /// Makes room for the points of a plane with these sides. If they are too large for the lanes,
    /// it sieves them plainly and returns `false`.
    #[inline(always)]
    fn enter(&mut self, plane: &Plane, sides: [u32; 2], depth: usize, is_tallied: bool) -> bool {
        let ([along, up], [columns, rows]) =
            (self.steps.basis, sides.map(|side| i64::from(side) - 1));
        let reach = |i: usize, along: i64, up: i64| {
            let a5 = i64::from(plane.a5[i].abs()) + along.abs() * columns + up.abs() * rows;
            a5.max(plane.a4[i].abs().into())
        };
        if reach(0, along.x, up.x).max(reach(1, along.y, up.y)) >= COMPONENT_LIMIT {
            let tests = plain::sieve(self.steps, self.planes, plane, &mut self.sieved);
            self.count(tests, is_tallied);
            return false;
        }
        let depth = self.steps.screen_for(self.planes, depth).map_or(depth, |screen| screen.places);
        let origin = Origin { triple: plane.triple, depth, is_tallied };
        if origin != self.origin || self.queue.len >= FULL {
            self.flush();
            if origin.triple != self.origin.triple {
                self.surfaces.reset(self.planes.triples[origin.triple as usize]);
            }
            self.origin = origin;
        }
        true
    }

    fn count(&mut self, tests: u32, is_tallied: bool) {
        self.sieved.tally = self.sieved.tally.wrapping_add(tests * u32::from(is_tallied));
    }

    #[inline(never)]
    fn flush(&mut self) {
        let (lanes, Origin { triple, depth, is_tallied }) = (self.lanes, self.origin);
        let tests = lanes.run(
            #[inline(always)]
            || self.queue.test(lanes, (&self.steps.places, depth), &mut self.surfaces),
        );
        self.count(tests, is_tallied);
        let survivors = self.queue.drain().map(|[a4, a5]| self.planes.with_last(triple, a4, a5));
        self.sieved.survivors.extend(survivors);
    }
}
