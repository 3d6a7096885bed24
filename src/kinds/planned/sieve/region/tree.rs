//! Trees of boxes of polynomials. A tree halves its boxes, and drops each box in which t is surely
//! too large.

use super::roots::Polynomial;
use crate::device::lanes::{Floats, Lanes, MAX_LANES};
use crate::device::{Isa, with_lanes};
use crate::math::Complex;

/// The number of steps of root finding when a box starts from scratch, and when it starts from the
/// roots of its parent. Each further step makes the bound a little tighter, and adds a fifth to the
/// cost of the bound.
const COLD_STEPS: usize = 7;
const WARM_STEPS: usize = 2;
/// For each of p2 … p5, the change of p5 that moves the roots about as far as a change of that
/// coefficient by 1. These are the powers of the absolute value of a typical root.
const EFFECTS: [f32; 4] = [0.064, 0.16, 0.4, 1.0];
/// A test drops few boxes whose effect is larger than this.
const LARGEST_TESTED: f32 = 0.02;
const FIRST_ROOTS: [[f32; 2]; 5] =
    [[0.42, 0.11], [0.03, 0.38], [-0.41, 0.17], [-0.24, -0.33], [0.2, -0.33]];

/// Apart from its coordinates, a box has these columns: the bound on t, the bound's slopes along the
/// two axes of p5, the number of untied roots, and the real and imaginary parts of the rough roots.
/// These constants are the indices of the first of each, and the number of columns.
const BOUND: usize = 0;
const SLOPES: usize = 1;
const UNTIED: usize = 3;
const ROOTS: usize = 4;
const COLUMNS: usize = ROOTS + 10;

/// An affine map from some coordinates, each from −1 to 1, to centred quintics. The last two axes move
/// p5, the two before them move p4, and so on. Each `[f32; 2]` here is a complex number.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Chart<const AXES: usize> {
    /// The coefficients p2 … p5 when all coordinates are 0.
    pub centre: [[f32; 2]; 4],
    pub axes: [[f32; 2]; AXES],
    pub is_real: bool,
}

/// A box that was not dropped.
pub(crate) struct Leaf<const AXES: usize> {
    pub centre: [f32; AXES],
    /// In the whole box, t is at least `bound`. Along the two axes of p5, the lower bound on t rises
    /// with these `slopes` from the edge at which it is least.
    pub bound: f32,
    pub slopes: [f32; 2],
}

impl<const AXES: usize> Leaf<AXES> {
    /// The interval of one of the last two coordinates, within this box, in which t can be at most
    /// `limit`. `half` is the box's half-side along that axis.
    #[inline(always)]
    pub fn span(&self, axis: usize, half: f32, limit: f32) -> [f32; 2] {
        let centre = self.centre[axis];
        let slope = self.slopes[axis % 2];
        let length = (limit - self.bound) / (slope.abs() + 1e-9);
        let cut = if length < 2.0 * half { 2.0 * half - length } else { 0.0 };
        let (low, high) = if slope > 0.0 { (0.0, cut) } else { (cut, 0.0) };
        [centre - half + low, centre + half - high]
    }
}

/// A set of equally sized boxes of quintics. The coordinates of the boxes are exact binary fractions.
/// With four axes, a tree is for one p2 and p3. With eight, it is for a whole box of them.
pub(crate) struct Tree<const AXES: usize> {
    chart: Chart<AXES>,
    coordinates: [Vec<f32>; AXES],
    columns: [Vec<f32>; COLUMNS],
    pub len: usize,
    pub halves: [f32; AXES],
    is_warm: bool,
    /// The number of tests of boxes since this count was last cleared. It measures the tree's cost,
    /// so a test from scratch counts twice.
    pub tested: usize,
}

impl<const AXES: usize> Default for Tree<AXES> {
    fn default() -> Self {
        Self {
            chart: Chart { centre: [[0.0; 2]; 4], axes: [[0.0; 2]; AXES], is_real: false },
            coordinates: [const { Vec::new() }; AXES],
            columns: Default::default(),
            len: 0,
            halves: [1.0; AXES],
            is_warm: false,
            tested: 0,
        }
    }
}

impl<const AXES: usize> Tree<AXES> {
    /// Resets the tree to one box, which is the whole chart.
    pub fn plant(&mut self, chart: Chart<AXES>) {
        self.chart = chart;
        self.len = 1;
        self.is_warm = false;
        self.halves = [1.0; AXES];
        self.reserve();
        self.all_columns().for_each(|column| column[0] = 0.0);
        for (column, &part) in self.columns[ROOTS..].iter_mut().zip(FIRST_ROOTS.as_flattened()) {
            column[0] = part;
        }
    }

    #[inline(always)]
    fn all_columns(&mut self) -> impl Iterator<Item = &mut Vec<f32>> {
        self.coordinates.iter_mut().chain(&mut self.columns)
    }

    fn reserve(&mut self) {
        let len = self.len;
        if self.columns[0].len() < len + MAX_LANES {
            self.all_columns().for_each(|column| column.resize(2 * len + MAX_LANES, 0.0));
        }
    }

    /// The index among p2 … p5 of the coefficient that an axis moves.
    const fn moved_by(axis: usize) -> usize {
        (8 - AXES + axis) / 2
    }

    /// The effect of a box along an axis: how much its polynomials vary along that axis, measured as
    /// the change of p5 that moves the roots about as far.
    pub fn effect(&self, axis: usize) -> f32 {
        let [re, im] = self.chart.axes[axis];
        (re * re + im * im).sqrt() * self.halves[axis] * EFFECTS[Self::moved_by(axis)]
    }

    /// The effect of a box along all its axes together.
    pub fn whole_effect(&self) -> f32 {
        (0..AXES).step_by(2).map(|axis| self.effect(axis).hypot(self.effect(axis + 1))).sum()
    }

    /// Whether the boxes are small enough for a test to drop many.
    pub fn is_worth_testing(&self) -> bool {
        self.whole_effect() < LARGEST_TESTED
    }

    /// The number of boxes of the current size that fill an axis from −1 to 1.
    pub fn count(&self, axis: usize) -> usize {
        (1.0 / self.halves[axis]) as usize
    }

    /// The index of the box that holds this coordinate, among the [`Self::count`] boxes along an
    /// axis.
    #[inline(always)]
    pub fn index(&self, axis: usize, coordinate: f32) -> usize {
        ((coordinate + 1.0) * (0.5 / self.halves[axis])) as usize
    }

    /// Halves every box along this axis. Each half has the trivial bound 0 until it is tested.
    #[inline(always)]
    pub fn split(&mut self, axis: usize) {
        let len = self.len;
        self.len *= 2;
        self.halves[axis] /= 2.0;
        self.reserve();
        self.all_columns().for_each(|column| column.copy_within(..len, len));
        let half = self.halves[axis];
        let (lower, upper) = self.coordinates[axis].split_at_mut(len);
        lower.iter_mut().for_each(|centre| *centre -= half);
        upper[..len].iter_mut().for_each(|centre| *centre += half);
        self.columns[BOUND..UNTIED].iter_mut().for_each(|column| column[..2 * len].fill(0.0));
    }

    #[inline(always)]
    pub fn leaf(&self, index: usize) -> Leaf<AXES> {
        Leaf {
            centre: self.coordinates.each_ref().map(|column| column[index]),
            bound: self.columns[BOUND][index],
            slopes: [self.columns[SLOPES][index], self.columns[SLOPES + 1][index]],
        }
    }

    #[inline(always)]
    pub fn leaves(&self) -> impl Iterator<Item = Leaf<AXES>> {
        (0..self.len).map(|index| self.leaf(index))
    }

    /// Improves the rough roots of every box, computes a lower bound on t in it, and drops the boxes
    /// whose bound is above the limit.
    pub fn test(&mut self, isa: Isa, limit: f32) {
        self.tested += self.len.next_multiple_of(MAX_LANES) * if self.is_warm { 1 } else { 2 };
        with_lanes!(isa, lanes => lanes.run(#[inline(always)] || self.test_with(lanes, limit)));
        self.is_warm = true;
    }

    /// The axes `first` and `first + 1` move the same coefficient. This returns the greatest distance
    /// of that coefficient, within a box, from its value at the box's centre.
    fn radius(&self, first: usize) -> f32 {
        let [a, b] = [first, first + 1].map(|i| self.chart.axes[i].map(|x| x * self.halves[i]));
        let across = (a[0] * b[0] + a[1] * b[1]).abs();
        (a[0] * a[0] + a[1] * a[1] + b[0] * b[0] + b[1] * b[1] + 2.0 * across).sqrt()
    }

    /// Does the work of [`Self::test`] on one vector of boxes at a time. It loads the boxes, forms
    /// the polynomials at their centres, improves the roots, and takes the least value of the tangent
    /// on each box. It then packs the boxes that are kept at the front of the columns.
    #[inline(always)]
    fn test_with<L: Lanes>(&mut self, lanes: L, limit: f32) {
        let Chart { centre, axes, is_real } = self.chart;
        let origin = Complex::splat(lanes, [0.0; 2]);
        let mut radii = [origin.re; 4];
        for axis in (0..AXES).step_by(2) {
            radii[Self::moved_by(axis)] = lanes.float(self.radius(axis));
        }
        // Choose the u of the proof. With u = 1, real roots add no error. In general the least error
        // comes from u = s2/t, where s2 = −2·p2 is the sum of the squares of the roots.
        let direction = if is_real { [9.0, 0.0] } else { centre[0].map(|part| -2.0 * part) };
        let mut kept = 0;
        for first in (0..self.len).step_by(L::COUNT) {
            let mut g = Polynomial { lanes, p: [origin; 4], roots: [origin; 5] };
            for (p, &centre) in g.p.iter_mut().zip(&centre) {
                *p = Complex::splat(lanes, centre);
            }
            let mut coordinates = [origin.re; AXES];
            for axis in 0..AXES {
                coordinates[axis] = lanes.floats(&self.coordinates[axis][first..]);
                let p = &mut g.p[Self::moved_by(axis)];
                *p = *p + Complex::splat(lanes, axes[axis]).scaled(coordinates[axis]);
            }
            for (root, [re, im]) in g.roots.iter_mut().zip(self.columns[ROOTS..].as_chunks().0) {
                *root = Complex { re: lanes.floats(&re[first..]), im: lanes.floats(&im[first..]) };
            }
            for step in 0..if self.is_warm { WARM_STEPS } else { COLD_STEPS } {
                g.improve_roots((is_real && step == 0).then_some([0.9, 0.4]));
            }
            let mut values = [origin.re; COLUMNS];
            for (j, root) in g.roots.iter().enumerate() {
                (values[ROOTS + 2 * j], values[ROOTS + 2 * j + 1]) = (root.re, root.im);
            }
            let tangent = g.tangent(radii, Complex::splat(lanes, direction));
            values[BOUND] = tangent.value;
            values[UNTIED] = tangent.untied;
            for axis in 0..AXES {
                let along = Complex::splat(lanes, axes[axis]);
                let slope = tangent.slopes[Self::moved_by(axis)].real_product(along);
                values[BOUND] = values[BOUND] - slope.abs() * lanes.float(self.halves[axis]);
                values[SLOPES + axis % 2] = slope;
            }
            let present = u32::MAX >> (32 - (self.len - first).min(L::COUNT));
            let live = present & !values[BOUND].above(lanes.float(limit));
            for (value, column) in coordinates.iter().zip(&mut self.coordinates) {
                column[kept..][..L::COUNT].copy_from_slice(value.pack(live).lanes());
            }
            for (value, column) in values.iter().zip(&mut self.columns) {
                column[kept..][..L::COUNT].copy_from_slice(value.pack(live).lanes());
            }
            kept += live.count_ones() as usize;
        }
        self.len = kept;
    }
}

/// Only the proof of the stored regions needs these functions.
#[cfg(test)]
impl Tree<8> {
    /// Keeps the boxes with these indices, which must be in increasing order.
    pub fn keep(&mut self, indices: &[usize]) {
        for column in self.all_columns() {
            for (place, &index) in indices.iter().enumerate() {
                column[place] = column[index];
            }
        }
        self.len = indices.len();
    }

    /// Whether the last test has shown that no quintic of this box has a repeated root. That is so if
    /// at least four roots are tied, since each disc holds just one root.
    pub fn is_separable(&self, index: usize) -> bool {
        self.columns[UNTIED][index] <= 1.0
    }

    /// The t of the rough roots of a box.
    pub fn rough_t(&self, index: usize) -> f32 {
        self.columns[ROOTS..].iter().map(|column| column[index] * column[index]).sum()
    }
}
