//! Testing points one to a lane, at place after place, and packing those that pass.

use super::surface::{LaneModulo, Surface, Surfaces};
use crate::device::lanes::{Floats, Lanes, MAX_LANES, Words};
use crate::kinds::planned::sieve::places::Place;
use crate::kinds::planned::sieve::planes::{Plane, Steps};

/// A queue is tested when it has this many points, which fill half a first-level cache.
pub(super) const FULL: usize = 1024;
/// There is room for one more small plane, or one more word's points.
const CAPACITY: usize = FULL + 1024 + MAX_LANES;
/// Components are below this, so that a residue's terms add up to less than 2²⁴ − p.
pub(super) const COMPONENT_LIMIT: i64 = 1 << 23;

const LANE_NUMBERS: [f32; MAX_LANES] =
    [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0, 12.0, 13.0, 14.0, 15.0];

/// 0, 1, 2, … in the lanes.
#[inline(always)]
pub(super) fn lane_numbers<L: Lanes>(lanes: L) -> L::F {
    lanes.floats(&LANE_NUMBERS)
}

/// Points of one triple, as the components of a4 and a5.
pub(super) struct PointQueue {
    columns: Box<[[f32; CAPACITY]; 4]>,
    pub len: usize,
}

impl PointQueue {
    pub fn new() -> Self {
        Self { columns: Box::new([[0.0; CAPACITY]; 4]), len: 0 }
    }

    #[inline(always)]
    pub fn push(&mut self, point: [f32; 4]) {
        for (column, value) in self.columns.iter_mut().zip(point) {
            column[self.len] = value;
        }
        self.len += 1;
    }

    /// Adds all the points of a small plane.
    #[inline(always)]
    pub fn push_plane<L: Lanes>(&mut self, lanes: L, steps: &Steps, plane: &Plane) {
        let ([columns, rows], [along, up]) = (plane.sides(), steps.basis);
        let (count, width) = ((columns * rows) as usize, columns as f32);
        let (mut numbers, inverse) = (lane_numbers(lanes), lanes.float(1.0 / width));
        for first in (self.len..self.len + count).step_by(L::COUNT) {
            let row = ((numbers + lanes.float(0.5)) * inverse).floor();
            let column = row.mul_add(lanes.float(-width), numbers);
            for (i, [along, up]) in [[along.x, up.x], [along.y, up.y]].into_iter().enumerate() {
                let start = row.mul_add(lanes.float(up as f32), lanes.float(plane.a5[i] as f32));
                let a5 = column.mul_add(lanes.float(along as f32), start);
                let a4 = lanes.float(plane.a4[i] as f32);
                self.columns[i][first..][..L::COUNT].copy_from_slice(a4.lanes());
                self.columns[2 + i][first..][..L::COUNT].copy_from_slice(a5.lanes());
            }
            numbers = numbers + lanes.float(L::COUNT as f32);
        }
        self.len += count;
    }

    /// Keeps the points that pass at the places from `first` on, and returns the number of tests.
    #[inline(always)]
    pub fn test<L: Lanes>(
        &mut self,
        lanes: L,
        (places, first): (&[Place], usize),
        surfaces: &mut Surfaces,
    ) -> u32 {
        let mut tests = 0;
        for index in first..places.len() {
            if self.len == 0 {
                break;
            }
            tests += self.len as u32;
            self.test_at(lanes, &places[index], surfaces.get(places, index));
        }
        tests
    }

    #[inline(always)]
    fn test_at<L: Lanes>(&mut self, lanes: L, place: &Place, surface: &Surface) {
        let (modulo, mut kept) = (LaneModulo::new(lanes, place), 0);
        let Surface { w, c0, d_slope, d0, a, b, c: k } = *surface;
        macro_rules! sum {
            ($constant:expr; $($value:expr => $factor:expr),+) => {{
                let sum = lanes.float($constant);
                $(let sum = $value.mul_add(lanes.float($factor), sum);)+
                sum
            }};
        }
        for first in (0..self.len).step_by(L::COUNT) {
            let mut point = [lanes.float(0.0); 4];
            for (value, column) in point.iter_mut().zip(self.columns.iter()) {
                *value = lanes.floats(&column[first..]);
            }
            let [x4, y4, x5, y5] = point;
            let c = modulo.reduce(sum!(c0; modulo.reduce(y4) => w) + x4);
            let d = modulo.reduce(sum!(d0; modulo.reduce(y5) => w, c => d_slope) + x5);
            let c2 = modulo.reduce(c * c);
            let c3 = modulo.reduce(c2 * c);
            let square = modulo.reduce(d.mul_add(d, sum!(a[0]; c => a[1], c2 => a[2])));
            let slope = modulo.reduce(sum!(b[0]; c => b[1], c2 => b[2], c3 => b[3]));
            let top = modulo.reduce(sum!(k[3]; c => k[4], c2 => k[5]));
            let low = sum!(k[0] - modulo.offset; c => k[1], c2 => k[2]);
            let value = square.mul_add(square, slope.mul_add(d, top.mul_add(c3, low)));
            let present = u32::MAX >> (32 - (self.len - first).min(L::COUNT));
            let live = modulo.passes(place, value).occupied() & present;
            for (value, column) in point.iter().zip(self.columns.iter_mut()) {
                column[kept..][..L::COUNT].copy_from_slice(value.pack(live).lanes());
            }
            kept += live.count_ones() as usize;
        }
        self.len = kept;
    }

    /// Takes out the a4 and a5 of every point.
    pub fn drain(&mut self) -> impl Iterator<Item = [[i32; 2]; 2]> {
        let (len, [x4, y4, x5, y5]) = (std::mem::take(&mut self.len), &*self.columns);
        (0..len).map(|i| [[x4[i], y4[i]], [x5[i], y5[i]]].map(|a| a.map(|value| value as i32)))
    }
}
