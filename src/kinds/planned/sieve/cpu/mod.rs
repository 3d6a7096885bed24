//! The plane sieve on the CPU's lanes.
//!
//! A large plane meets its first places as patterns, and a small one none. The points that are
//! left go into a queue, which the planes of a triple share, and meet the other places there.

mod patterns;
mod points;
mod surface;

use patterns::Patterns;
use points::{COMPONENT_LIMIT, FULL, PointQueue};
use surface::Surfaces;

use super::plain;
use super::planes::{BAND_ROWS, Plane, Planes, Sieved, Steps};
use crate::device::lanes::Lanes;
use crate::device::{Isa, with_lanes};

/// Sieves all the planes.
pub(super) fn sieve(isa: Isa, steps: &Steps, planes: &Planes) -> Sieved {
    with_lanes!(isa, lanes => Sieve::new(lanes, steps, planes).run())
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
    sieved: Sieved,
}

impl<'a, L: Lanes> Sieve<'a, L> {
    fn new(lanes: L, steps: &'a Steps, planes: &'a Planes) -> Self {
        let origin = Origin { triple: u32::MAX, depth: 0, is_tallied: false };
        let (surfaces, queue) = (Surfaces::default(), PointQueue::new());
        Self { lanes, steps, planes, origin, surfaces, queue, sieved: Sieved::default() }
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
            if self.enter(plane, plane.sides(), 0, self.planes.tallied[0].contains(&index)) {
                self.queue.push_plane(self.lanes, self.steps, plane);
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
            for (index, place) in places[..outline.depth].iter().enumerate() {
                patterns.build(self.lanes, index, place, self.surfaces.get(places, index), plane);
            }
            for band in 0..outline.bands.len() {
                words.clear();
                patterns.sieve_band(self.lanes, &outline, band, &mut words);
                for &[column, mut bits] in &words {
                    while bits != 0 {
                        let row = band as u32 * BAND_ROWS + bits.trailing_zeros();
                        let ([x4, y4], a5) = (plane.a4, self.steps.a5(plane, column, row));
                        self.queue.push([x4 as f32, y4 as f32, a5.x as f32, a5.y as f32]);
                        bits &= bits - 1;
                    }
                    if self.queue.len >= FULL {
                        self.flush();
                    }
                }
            }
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
