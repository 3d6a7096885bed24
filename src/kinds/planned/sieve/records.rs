//! What the host hands to a device. `assets/kernels/planned/records.cl` has the same layouts.

use bytemuck::{Pod, Zeroable};

use super::region::EMPTY;
use crate::math::{Element, Quintic};

/// The most primes at which a search has tables of square classes.
pub(super) const MAX_TABLES: usize = 6;
/// The most places that are sieved by patterns.
pub(super) const MAX_PATTERNS: usize = 16;
/// The rectangles of a region. More make a region tighter, and each strip of a plane dearer.
pub(super) const LEVELS: usize = 16;

/// A number for each place that has patterns. Loops over them become vector instructions.
pub(super) type PerPattern<T = u32> = [T; MAX_PATTERNS];

/// A modulus m below 2³², with ⌊(2³² − 1)/m⌋.
pub(super) type Divisor = [u32; 2];

pub(super) fn divisor(modulus: u32) -> Divisor {
    [modulus, u32::MAX / modulus]
}

/// The least residue of x, by Barrett's method, whose quotient is short by at most 1.
#[inline(always)]
pub(super) fn reduce(x: u32, [modulus, reciprocal]: Divisor) -> u32 {
    let quotient = (u64::from(x).wrapping_mul(reciprocal.into()) >> 32) as u32;
    let rest = x.wrapping_sub(quotient.wrapping_mul(modulus));
    rest.min(rest.wrapping_sub(modulus))
}

/// A multiple of the modulus that makes any number of 31 bits positive.
pub(super) fn bias(modulus: u32) -> u32 {
    (1u32 << 31) / modulus * modulus
}

/// What all the patches of a target share.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Steps {
    /// The steps to the next column and the next row: of a4 in a coset, and of a5 in a plane.
    pub a4_basis: [[i32; 2]; 2],
    pub a5_basis: [[i32; 2]; 2],
    /// For each coordinate of the frame, what the two components of a5 add to it.
    pub frame: [[f32; 2]; 2],
    /// What a column adds to each coordinate. A row adds 1.
    pub slopes: [f32; 2],
    /// A point's row is its two coordinates with these weights, and its column is their difference
    /// times the last factor.
    pub row_weights: [f32; 2],
    pub column_factor: f32,
    pub is_real: u32,
    pub pattern_count: u32,
    pub table_count: u32,
    pub patterns: PatternSteps,
    pub tables: [TableLookup; MAX_TABLES],
}

/// How a plane finds its pattern at each place; see [`patterns`](super::patterns).
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct PatternSteps {
    pub primes: PerPattern,
    pub reciprocals: PerPattern,
    pub biases: PerPattern,
    /// What a row adds to the bit of a pattern. A column adds 1.
    pub row_steps: PerPattern,
    /// What the components of a4 add to the index of a pattern, and those of a5 to its bit.
    pub a4_factors: [PerPattern; 2],
    pub a5_factors: [PerPattern; 2],
    /// Where each place's table starts among all the tables, as a GPU holds them.
    pub table_starts: PerPattern,
}

/// How a plane finds its cells in one table of square classes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct TableLookup {
    /// The residue of a4 = x + y·w has the number (x + `shift`·y mod `columns`) + `columns`·(y mod `rows`).
    pub columns: Divisor,
    pub rows: Divisor,
    pub shift: u32,
    pub bias: u32,
    /// Where the indices of the cells of a4 start, by that number.
    pub first_index: u32,
    /// What each cell of a5 adds to the a5 of its coset.
    pub a5_terms: [[i32; 2]; 32],
}

impl TableLookup {
    /// Where the index of the cell of a4 is. The components of a4 are below 2³⁰.
    #[inline(always)]
    pub fn position(&self, [x, y]: [i32; 2]) -> usize {
        let y = reduce(self.bias.wrapping_add_signed(y), self.columns);
        let x = reduce(
            self.bias.wrapping_add_signed(x).wrapping_add(self.shift.wrapping_mul(y)),
            self.columns,
        );
        (self.first_index + x + self.columns[0] * reduce(y, self.rows)) as usize
    }
}

/// A square class σ of the target.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SquareClass {
    /// A bit for each place at which σ is no square, and for each place that is to be tested.
    pub symbols: u64,
    pub places: u64,
    /// A bit for each real place at which σ is negative.
    pub signs: u32,
    /// 1 if σ is 5 times a square. Then the host takes the special planes, and a device skips them.
    pub is_special: u32,
}

/// A rectangle of a4 for one triple (a1, a2, a3), with the regions of its planes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Patch {
    /// For each side of the grid of cells: the index at `low`, and what the components of a4 add to
    /// it, all times 2 to the power `cell_shift`.
    pub cell_maps: [[i64; 3]; 2],
    pub cell_shift: u32,
    pub cell_counts: [u32; 2],
    pub first_cell: u32,
    pub triple: [[i32; 2]; 3],
    /// The least a4, and how much larger the components can be, which is below 2²⁴.
    pub low: [i32; 2],
    pub extent: [u32; 2],
    /// The a4 of the triple's special planes, or values that no a4 has.
    pub specials: [[i32; 2]; 2],
    /// The a4 that are looked at are numbered through the batch. Each coset has `candidates` of them,
    /// in rows of `columns`.
    pub first_candidate: u32,
    pub first_coset: u32,
    pub candidates: u32,
    pub columns: u32,
    /// An a5 near the regions, from which the planes are counted.
    pub a5_origin: [i32; 2],
    /// For each coordinate of the frame: its value at `low` and `a5_origin`, and what the components
    /// of a4 add to it.
    pub coordinates: [[f32; 3]; 2],
    /// What the regions were widened by in each coordinate, for the rounding of a device.
    pub margins: [f32; 2],
    /// For each place, where the triple's patterns start in the place's table.
    pub first_patterns: PerPattern,
    /// For each place, three bytes: the index of the pattern at `low`, the bit at `a5_origin` for the
    /// index 0, and what each step of the index adds to that bit.
    pub pattern_offsets: PerPattern,
}

impl Patch {
    /// The quintic of the triple with this a4 and a5.
    pub fn quintic(&self, a4: [i32; 2], a5: [i32; 2]) -> Quintic {
        let [a1, a2, a3] = self.triple;
        Quintic([a1, a2, a3, a4, a5].map(|[x, y]| Element::new(x, y)))
    }
}

/// The a4 of one congruence class in a patch, for one square class.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Coset {
    pub patch: u32,
    pub square_class: u32,
    /// The first candidate.
    pub a4: [i32; 2],
    /// The a5 of the class, less the patch's `a5_origin`.
    pub a5_offset: [i32; 2],
    /// For each table, where the masks start. A mask belongs to one cell of a4, and has a bit for
    /// each cell of a5 that can have the square class.
    pub first_masks: [u32; MAX_TABLES],
}

/// One coordinate of a region. A point is in the region if both its coordinates are in the span of
/// one level, and each is in a run of its sign.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Side {
    pub lows: [f32; LEVELS],
    pub highs: [f32; LEVELS],
    /// The two intervals in which disc g can be positive, and the two in which it can be negative.
    pub runs: [[[f32; 2]; 2]; 2],
}

impl Side {
    /// A side with no span, whose signs are not known.
    pub const EMPTY: Self = Self {
        lows: [EMPTY[0]; LEVELS],
        highs: [EMPTY[1]; LEVELS],
        runs: [[[-1e29, 1e29], EMPTY]; 2],
    };

    pub fn set_span(&mut self, level: usize, [low, high]: [f32; 2]) {
        self.lows[level] = low;
        self.highs[level] = high;
    }
}

/// Which side a cell of p4 has.
///
/// For a real K there is one for each interval of each embedding. Its `levels` count, for each sign,
/// the lowest levels that are empty. For an imaginary K there is one for each cell, whose second side
/// follows its first. Its `levels` count the empty levels at the start and at the end.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct CellSide {
    pub side: u16,
    pub levels: [u8; 2],
}

impl CellSide {
    pub const EMPTY: Self = Self { side: 0, levels: [LEVELS as u8; 2] };
}

/// A point that passes at every place that its square class tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Survivor {
    pub coset: u32,
    pub candidate: u32,
    pub a5: [i32; 2],
}

/// Some patches of one target, with all that they refer to.
#[derive(Default)]
pub(super) struct Listing {
    pub square_classes: Vec<SquareClass>,
    pub patches: Vec<Patch>,
    pub cosets: Vec<Coset>,
    pub masks: Vec<u32>,
    pub cells: Vec<CellSide>,
    pub sides: Vec<Side>,
    /// The candidates of all the cosets, and the planes that they would have if all were in regions.
    pub candidates: u32,
    pub most_planes: f64,
}

impl Listing {
    pub fn clear(&mut self) {
        self.square_classes.clear();
        self.patches.clear();
        self.cosets.clear();
        self.masks.clear();
        self.cells.clear();
        self.sides.clear();
        self.candidates = 0;
        self.most_planes = 0.0;
    }

    /// Its arrays, in the order in which a GPU takes them.
    pub fn arrays(&self) -> [&[u8]; 6] {
        use bytemuck::cast_slice as bytes;
        let Self { square_classes, patches, cosets, masks, cells, sides, .. } = self;
        [
            bytes(square_classes),
            bytes(patches),
            bytes(cosets),
            bytes(masks),
            bytes(cells),
            bytes(sides),
        ]
    }

    pub fn bytes(&self) -> usize {
        self.arrays().iter().map(|array| array.len()).sum()
    }
}
