//! Planes as a device gets them: whole numbers only, so that every device sieves the same points.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::classes::Wide;
use super::places::{Place, places};
use super::screen::Screen;
use crate::kinds::planned::target::Target;
use crate::math::{Element, Field, Quintic};

/// The rows of a plane that share a word.
pub(super) const BAND_ROWS: u32 = 32;
/// The bit of [`Plane::shape`] that marks a large plane.
const LARGE: u32 = 1 << 31;

/// The quintics with one a1 … a4 whose a5 is the plane's own, plus some column steps and some row
/// steps. Components are below 2³⁰. It is laid out as in `assets/kernels/planned/places.cl`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Plane {
    /// The index in [`Planes::triples`].
    pub triple: u32,
    pub a4: [i32; 2],
    pub a5: [i32; 2],
    /// [`Plane::rectangle`] or [`Plane::outlined`].
    pub shape: u32,
}

impl Plane {
    /// The shape of a small plane, which has at most 1,024 points.
    pub fn rectangle(columns: u32, rows: u32) -> u32 {
        columns | rows << 16
    }

    /// The shape of a large plane whose outline starts at this index of [`Planes::outlines`].
    pub fn outlined(index: usize) -> u32 {
        LARGE | index as u32
    }

    pub fn is_large(&self) -> bool {
        self.shape & LARGE != 0
    }

    /// The columns and the rows of a small plane.
    pub fn sides(&self) -> [u32; 2] {
        [self.shape & 0xffff, self.shape >> 16]
    }
}

/// The shape of a large plane.
pub(super) struct Outline<'a> {
    pub rows: u32,
    /// At how many places it is sieved by patterns.
    pub depth: usize,
    /// The first column of each band, and the one after its last.
    pub bands: &'a [[u32; 2]],
}

/// What all the planes of a target share.
pub(super) struct Steps {
    /// The steps of a5 to the next column and the next row.
    pub basis: [Wide; 2],
    /// The columns and the rows that lead to 1, and to w.
    inverse: [[f64; 2]; 2],
    pub places: Vec<Place>,
    pub screen: Option<Screen>,
}

/// Some planes of one target.
#[derive(Default)]
pub(super) struct Planes {
    /// The components of a1, a2 and a3.
    pub triples: Vec<[[i32; 2]; 3]>,
    pub small: Vec<Plane>,
    pub large: Vec<Plane>,
    /// For each outline its rows and its depth, and then its bands.
    pub outlines: Vec<[u32; 2]>,
    /// The small and the large planes whose tests are counted for the audit.
    pub tallied: [Range<usize>; 2],
    /// Whether the planes that have no patterns meet the screen first. Only a host sieves so.
    pub are_screened: bool,
}

/// What a sieve leaves.
#[derive(Debug, Default)]
pub(super) struct Sieved {
    /// The points that pass at every place.
    pub survivors: Vec<Quintic>,
    /// How many points of the tallied planes were tested one by one, summed over the places,
    /// modulo 2³². Nearly any wrong symbol changes it.
    pub tally: u32,
}

pub(super) fn wide([x, y]: [i32; 2]) -> Wide {
    Element::new(x, y).widen()
}

impl Planes {
    pub fn clear(&mut self) {
        self.triples.clear();
        self.small.clear();
        self.large.clear();
        self.outlines.clear();
        self.tallied = Default::default();
    }

    /// The bytes that a device needs for them.
    pub fn bytes(&self) -> usize {
        let planes = size_of_val(&self.small[..]) + size_of_val(&self.large[..]);
        planes + size_of_val(&self.triples[..]) + size_of_val(&self.outlines[..])
    }

    pub fn outline(&self, plane: &Plane) -> Outline<'_> {
        let index = (plane.shape & !LARGE) as usize;
        let [rows, depth] = self.outlines[index];
        let bands = &self.outlines[index + 1..][..rows.div_ceil(BAND_ROWS) as usize];
        Outline { rows, depth: depth as usize, bands }
    }

    /// Each row of a plane of either size, with its columns.
    pub fn rows(&self, plane: &Plane) -> impl Iterator<Item = (u32, Range<u32>)> {
        let (outline, [columns, rows]) =
            (plane.is_large().then(|| self.outline(plane)), plane.sides());
        (0..outline.as_ref().map_or(rows, |outline| outline.rows)).map(move |row| {
            let band = outline.as_ref().map(|outline| outline.bands[(row / BAND_ROWS) as usize]);
            let [first, end] = band.unwrap_or([0, columns]);
            (row, first..end)
        })
    }

    pub fn holds(&self, plane: &Plane, column: u32, row: u32) -> bool {
        self.rows(plane).nth(row as usize).is_some_and(|(_, columns)| columns.contains(&column))
    }

    /// The quintic at a column and a row. One whose a5 passes `i32` is beyond the size limit.
    #[inline]
    pub fn quintic(&self, steps: &Steps, plane: &Plane, column: u32, row: u32) -> Option<Quintic> {
        let a5 = steps.a5(plane, column, row);
        Some(self.with_last(plane.triple, plane.a4, [a5.x.try_into().ok()?, a5.y.try_into().ok()?]))
    }

    pub fn with_last(&self, triple: u32, a4: [i32; 2], a5: [i32; 2]) -> Quintic {
        let [a1, a2, a3] = self.triples[triple as usize];
        Quintic([a1, a2, a3, a4, a5].map(|[x, y]| Element::new(x, y)))
    }
}

impl Steps {
    pub fn new(field: Field, target: &Target, basis: [Wide; 2], wants_screen: bool) -> Self {
        let [[a, b], [c, d]] = basis.map(|step| [step.x as f64, step.y as f64]);
        let inverse = [[d, -b], [-c, a]].map(|row| row.map(|entry| entry / (a * d - b * c)));
        let screen = wants_screen.then(|| Screen::new(field, target, basis)).flatten();
        Self { basis, inverse, places: places(field, target, basis), screen }
    }

    /// The screen that a plane with patterns of this depth meets.
    pub fn screen_for(&self, planes: &Planes, depth: usize) -> Option<&Screen> {
        self.screen.as_ref().filter(|_| planes.are_screened && depth == 0)
    }

    #[inline(always)]
    pub fn a5(&self, plane: &Plane, column: u32, row: u32) -> Wide {
        wide(plane.a5) + self.offset(column.into(), row.into())
    }

    #[inline(always)]
    pub fn offset(&self, column: i64, row: i64) -> Wide {
        let [a, b] = self.basis;
        Element::new(a.x * column + b.x * row, a.y * column + b.y * row)
    }

    /// The columns and the rows that lead to `a`, as fractions.
    #[inline(always)]
    pub fn coordinates(&self, a: Element<f64>) -> [f64; 2] {
        let [one, w] = self.inverse;
        [a.x * one[0] + a.y * w[0], a.x * one[1] + a.y * w[1]]
    }
}
