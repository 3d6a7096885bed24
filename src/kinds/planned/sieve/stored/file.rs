//! The layout of `assets/stored-regions.bin`, which is an array of little-endian words of 32 bits.
//!
//! The file starts with the four [`factors`] of each limit on t. A [`Block`] of two words follows for
//! each cell of (p2, p3), first for a real K and then for an imaginary one. The rest are the entries
//! of the blocks.

use bytemuck::{Pod, Zeroable};

use crate::kinds::planned::sieve::records::Block;

pub(crate) static FILE: &[u8] =
    include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/stored-regions.bin"));

/// The cells of one of the two tables.
pub(super) struct Cells {
    /// The index of the table's first block.
    pub first_block: usize,
    /// The numbers of cells along p2, Re p3 and Im p3.
    pub counts: [usize; 3],
    /// The number of cells that lie below p2 = 0.
    pub below_zero: usize,
    /// The numbers of cells in one unit of p2, of p3 and of p4.
    pub density: [f64; 3],
}

pub(super) const REAL: Cells =
    Cells { first_block: 0, counts: [128, 80, 1], below_zero: 64, density: [128.0, 256.0, 1024.0] };
pub(super) const IMAGINARY: Cells = Cells {
    first_block: 128 * 80,
    counts: [16, 20, 20],
    below_zero: 0,
    density: [32.0, 64.0, 128.0],
};
pub(super) const BLOCKS: usize = IMAGINARY.first_block + 16 * 20 * 20;
/// The index of the first word of the blocks.
pub(super) const FIRST_BLOCK_WORD: usize = 4 * (FULL_LIMIT as usize + 1);
/// The index of the cell that starts at 0, along each part of p4.
pub(super) const P4_ZERO: i32 = 128;
/// An entry gives p5 in this unit, 127 of which are more than any |p5|.
pub(super) const P5_UNIT: f64 = 0.018 / 127.0;
/// A limit on t is a whole number, which stands for t ≤ limit/`FULL_LIMIT`. No limit below
/// `LEAST_LIMIT` is used, since scaling a quintic to a low limit also enlarges its rounding errors.
pub(super) const FULL_LIMIT: u32 = 255;
pub(super) const LEAST_LIMIT: u32 = 64;

/// The bounds on the quintics with t ≤ 1 in one cell of (p2, p3, p4).
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Entry {
    /// For a real K, these are the least and the greatest p5. For an imaginary K, they are the centre
    /// of a disc that holds p5.
    pub p5: [i8; 2],
    /// For a real K, t is at least 1 − `size`/`FULL_LIMIT`. For an imaginary K, this is the radius of
    /// the disc. It is 0 if the cell has no such quintic.
    pub size: u8,
    pub padding: u8,
}

#[inline(always)]
fn words() -> &'static [[u8; 4]] {
    FILE.as_chunks().0
}

/// The factors that take p2, p3 and p4 from a quintic with t at this limit to one with t = 1, and
/// the factor that takes p5 back.
#[inline(always)]
pub(super) fn factors(limit: u32) -> [f32; 4] {
    words().as_chunks::<4>().0[limit as usize % 256].map(f32::from_le_bytes)
}

impl Cells {
    /// The index of the block of a p2 and a p3 that are measured in cells and rounded down. A value
    /// beyond the table gets the nearest cell. That cell's overlap covers the only such values
    /// at which t can be 1, which are those with |p2| = 1/2.
    #[inline(always)]
    pub fn block_index(&self, [p2, re, im]: [i32; 3]) -> usize {
        let within = |cell: i32, k: usize| (cell.max(0) as usize).min(self.counts[k] - 1);
        let p2 = within(p2.wrapping_add(self.below_zero as i32), 0);
        self.first_block + (p2 * self.counts[1] + within(re, 1)) * self.counts[2] + within(im, 2)
    }
}

impl Block {
    #[inline(always)]
    pub(super) fn at(index: usize) -> Self {
        let [first, [x, y, columns, rows]] = words()[FIRST_BLOCK_WORD..].as_chunks().0[index];
        Self { first: u32::from_le_bytes(first), low: [x, y], counts: [columns, rows] }
    }

    /// The entry in this column and row, which is empty outside the block.
    #[inline(always)]
    pub(super) fn entry(self, column: i32, row: i32) -> Entry {
        let x = column.wrapping_sub(self.low[0].into()).cast_unsigned();
        let y = row.wrapping_sub(self.low[1].into()).cast_unsigned();
        let [columns, rows] = [u32::from(self.counts[0]), self.counts[1].into()];
        let inside = self.first.wrapping_add(x).wrapping_add(y.wrapping_mul(columns));
        // The limit 0 is never used, and its factors are 0. So the first word is an empty entry.
        let index = std::hint::select_unpredictable((x < columns) & (y < rows), inside, 0);
        bytemuck::cast(words()[index as usize])
    }

    /// The entries that are not empty, each with its column and row.
    pub(super) fn entries(self) -> impl Iterator<Item = ([i32; 2], Entry)> + Clone {
        let range = move |k: usize| (self.low[k].into()..).take(self.counts[k].into());
        let places = range(1).flat_map(move |y| range(0).map(move |x| [x, y]));
        places.map(move |[x, y]| ([x, y], self.entry(x, y))).filter(|(_, entry)| entry.size > 0)
    }
}

/// The middle of the rectangle around some points, moved towards the centre of the least disc that
/// holds them. Each step goes a shorter way towards the farthest point.
pub(super) fn centre_of(points: impl Iterator<Item = [f32; 2]> + Clone, steps: u8) -> [f32; 2] {
    let side = |k: usize| {
        let values = points.clone().map(|point| point[k]);
        let [low, high] = values.fold([1e9, -1e9], |[low, high], x| [x.min(low), x.max(high)]);
        low.midpoint(high)
    };
    (0..steps).fold([side(0), side(1)], |centre, step| {
        let gaps = points.clone().map(|point| [point[0] - centre[0], point[1] - centre[1]]);
        let length = |[x, y]: &[f32; 2]| x * x + y * y;
        let gap = gaps.max_by(|a, b| length(a).total_cmp(&length(b))).unwrap_or_default();
        [0, 1].map(|k| centre[k] + gap[k] / (f32::from(step) + 10.0))
    })
}
