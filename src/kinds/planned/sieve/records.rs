//! The records that the host hands to a device. `assets/kernels/planned/records.cl` declares the same
//! layouts.

use bytemuck::{Pod, Zeroable};

use crate::math::{Element, Quintic};

/// The most primes at which a search has tables of square classes.
pub(super) const MAX_TABLES: usize = 6;
/// The most places that are sieved by patterns, and the most in a search whose planes are small.
pub(super) const MAX_PATTERNS: usize = 16;
pub(super) const FEW_PATTERNS: usize = 8;
/// The number of rectangles in a region. Each is called a level. More levels make a region tighter,
/// but make each strip of a plane cost more.
pub(super) const LEVELS: usize = 16;

/// The empty interval.
pub(super) const EMPTY: [f32; 2] = [1e30, -1e30];

/// An array with one entry for each place that has patterns. Loops over such arrays compile to vector
/// instructions.
pub(super) type PerPattern<T = u32> = [T; MAX_PATTERNS];

/// A modulus m below 2³², with ⌊(2³² − 1)/m⌋.
pub(super) type BarrettModulus = [u32; 2];

pub(super) fn divisor(modulus: u32) -> BarrettModulus {
    [modulus, u32::MAX / modulus]
}

/// The least non-negative residue of x, by Barrett's method. The estimated quotient is too small by
/// at most 1, so one conditional subtraction finishes the reduction.
#[inline(always)]
pub(super) fn reduce(x: u32, [modulus, reciprocal]: BarrettModulus) -> u32 {
    let quotient = (u64::from(x).wrapping_mul(reciprocal.into()) >> 32) as u32;
    let rest = x.wrapping_sub(quotient.wrapping_mul(modulus));
    rest.min(rest.wrapping_sub(modulus))
}

/// A multiple of the modulus that is just at or below 2³¹. It is added to a signed number to make
/// that number positive without changing its residue.
pub(super) fn bias(modulus: u32) -> u32 {
    (1u32 << 31) / modulus * modulus
}

/// The constants that all the patches of a target share.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Steps {
    /// The steps from one column to the next and from one row to the next. `a4_basis` moves a4 within
    /// a coset, and `a5_basis` moves a5 within a plane.
    pub a4_basis: [[i32; 2]; 2],
    pub a5_basis: [[i32; 2]; 2],
    /// For each coordinate of the frame, the amounts by which it grows when x(a5), or y(a5), grows
    /// by 1.
    pub frame: [[f32; 2]; 2],
    /// The amount by which each coordinate grows from one column to the next. From one row to the
    /// next, both grow by 1.
    pub slopes: [f32; 2],
    /// A point's row is the sum of its two coordinates, weighted by `row_weights`. Its column is the
    /// difference of the coordinates times `column_factor`.
    pub row_weights: [f32; 2],
    pub column_factor: f32,
    /// `w` holds the complex value of the generator w of O_K in each embedding, and `root_scale` is the
    /// factor that scales the roots.
    pub w: [[f32; 2]; 2],
    pub root_scale: f32,
    pub is_real: u32,
    pub pattern_count: u32,
    pub table_count: u32,
    pub patterns: PatternSteps,
    pub tables: [TableLookup; MAX_TABLES],
}

/// The constants with which a plane finds its pattern at each place; see
/// [`patterns`](super::patterns).
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct PatternSteps {
    pub primes: PerPattern,
    pub reciprocals: PerPattern,
    pub biases: PerPattern,
    /// The number of bits by which the position in a pattern advances from one row to the next. From
    /// one column to the next, it advances by 1.
    pub row_steps: PerPattern,
    /// `a4_factors` are the amounts that a step of each component of a4 adds to the index of the
    /// pattern. `a5_factors` are the amounts that a step of each component of a5 adds to the position
    /// of the bit.
    pub a4_factors: [PerPattern; 2],
    pub a5_factors: [PerPattern; 2],
    /// The residues of λ² and λ³, where λ is the factor that scales the roots, and that of 1/(e·λ⁴),
    /// where e is the column step.
    pub scales: [PerPattern; 3],
    /// For each place, the index at which its table starts in the single array in which a GPU holds
    /// all the tables of patterns.
    pub table_starts: PerPattern,
}

/// The constants with which a plane finds its cells in one table of square classes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct TableLookup {
    /// The residue of a4 = x + y·w has the number (x + `shift`·y mod `columns`) + `columns`·(y mod `rows`).
    pub columns: BarrettModulus,
    pub rows: BarrettModulus,
    pub shift: u32,
    pub bias: u32,
    /// The start of this table's entries in the search's `mask_positions`. From there on, the entries
    /// are ordered by the number of the residue of a4.
    pub first_index: u32,
    /// A word with a bit set for each cell of a5.
    pub all_cells: u32,
    /// For each cell of a5, the term that is added to the a5 of a coset to reach that cell.
    pub a5_terms: [[i32; 2]; 32],
}

impl TableLookup {
    /// The index in the search's `mask_positions` that belongs to this a4. The
    /// components of a4 must be below 2³⁰.
    #[inline(always)]
    pub fn index(&self, [x, y]: [i32; 2]) -> usize {
        let y = reduce(self.bias.wrapping_add_signed(y), self.columns);
        let x = reduce(
            self.bias.wrapping_add_signed(x).wrapping_add(self.shift.wrapping_mul(y)),
            self.columns,
        );
        let in_table = x.wrapping_add(self.columns[0].wrapping_mul(reduce(y, self.rows)));
        self.first_index.wrapping_add(in_table) as usize
    }
}

/// A square class σ of the target.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SquareClass {
    /// `symbols` has a bit set for each place at which σ is not a square. `places` has a bit set for
    /// each place that is to be tested.
    pub symbols: u64,
    pub places: u64,
    /// A bit for each real place at which σ is negative.
    pub signs: u32,
    /// This is 1 if σ is 5 times a square, and otherwise 0. For such a σ the host sieves the special
    /// planes, and a device skips them.
    pub is_special: u32,
    /// If this is 1, a device must also return the survivors that are past the size limit.
    pub keeps_large: u32,
    pub padding: u32,
}

/// The rectangle of stored entries of one cell of (p2, p3). The cells of p4 outside it are empty. For a real
/// K, the rectangle has one row for a positive discriminant and one for a negative one.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Block {
    /// The index of the word that holds the first entry. The entries are stored row by row.
    pub first: u32,
    /// The first column and row, and the numbers of columns and rows.
    pub low: [u8; 2],
    pub counts: [u8; 2],
}

/// The part of a patch with which a device finds the [stored regions](super::stored).
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct StoredLookup {
    /// For each embedding of a real K, or each part of the rotated p4 of an imaginary K, the affine map
    /// from a4 to that value in cells: the value at the patch's least a4, and the amounts that a step of
    /// each component adds.
    pub p4_maps: [[i64; 3]; 2],
    /// The block of each embedding. An imaginary K has only the first.
    pub blocks: [Block; 2],
    /// For a real K, p2 and |p3| in each embedding, in cells with `CELL_BITS` fractional bits. For an
    /// imaginary K, the first pair is what one unit of a disc's radius adds to each coordinate.
    pub sizes: [[f32; 2]; 2],
    /// For each coordinate of the frame, what one unit of each part of an entry's p5 adds to it. For a
    /// real K, the two parts are the two embeddings.
    pub p5_map: [[f32; 2]; 2],
}

/// A rectangle of a4 for one triple (a1, a2, a3), with the regions of its planes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Patch {
    pub stored: StoredLookup,
    /// For each axis of the grid of cells, the affine map from a4 to the index of its cell: the index
    /// at `low`, and the amounts that a step of each component of a4 adds. All three are multiplied
    /// by 2 to the power `cell_shift`.
    pub cell_maps: [[i64; 3]; 2],
    pub cell_shift: u32,
    /// The numbers of cells along the two axes. They are 0 if the patch has only its stored regions.
    pub cell_counts: [u32; 2],
    pub first_cell: u32,
    pub triple: [[i32; 2]; 3],
    /// `low` is the least a4 of the rectangle. `extent` is the most by which each component can
    /// exceed that of `low`, and is below 2²⁴.
    pub low: [i32; 2],
    pub extent: [u32; 2],
    /// The a4 of each of the triple's special planes. An unused entry holds a value that no a4 has.
    pub specials: [[i32; 2]; 2],
    /// A candidate is a value of a4 that a device examines. Candidates are numbered through the whole
    /// batch, and this patch's start at `first_candidate`. Each coset of the patch has `candidates`
    /// of them, in rows of `columns`.
    pub first_candidate: u32,
    pub first_coset: u32,
    pub candidates: u32,
    pub columns: u32,
    /// An a5 near the patch's regions. The a5 of each plane is stored as an offset from this origin.
    pub a5_origin: [i32; 2],
    /// For each coordinate of the frame: its value when a4 is `low` and a5 is `a5_origin`, and the
    /// amounts that a step of each component of a4 adds.
    pub coordinates: [[f32; 3]; 2],
    /// The amount by which the regions were widened in each coordinate, to cover a device's rounding.
    pub margins: [f32; 2],
}

impl Patch {
    /// The quintic that has the patch's a1, a2 and a3, and this a4 and a5.
    pub fn quintic(&self, a4: [i32; 2], a5: [i32; 2]) -> Quintic {
        let [a1, a2, a3] = self.triple;
        Quintic([a1, a2, a3, a4, a5].map(|[x, y]| Element::new(x, y)))
    }
}

/// The values of a4 in a patch that lie in one congruence class, to be sieved for one square class.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Coset {
    pub patch: u32,
    pub square_class: u32,
    /// The a4 of the coset's first candidate.
    pub a4: [i32; 2],
    /// The a5 of the congruence class, minus the patch's `a5_origin`.
    pub a5_offset: [i32; 2],
    /// For each table, the index of the first word of this coset's masks. A mask belongs to one
    /// cell of a4, and has a bit set for each cell of a5 that can have the square class.
    pub first_masks: [u32; MAX_TABLES],
}

/// The bounds on one of the two coordinates of a region, which has two such sides. A point is in the
/// region if, at some level, each coordinate is between its side's `lows` and `highs`. Each
/// coordinate must also lie in one of its side's `runs` for the wanted sign of disc g.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Side {
    pub lows: [f32; LEVELS],
    pub highs: [f32; LEVELS],
    /// The two intervals in which disc g can be positive, and the two in which it can be negative.
    /// For an imaginary K, both signs have one interval, which holds the spans of all the levels.
    pub runs: [[[f32; 2]; 2]; 2],
}

impl Side {
    /// A side that is empty at every level.
    pub const EMPTY: Self =
        Self { lows: [EMPTY[0]; LEVELS], highs: [EMPTY[1]; LEVELS], runs: [[EMPTY; 2]; 2] };

    /// A side that holds everything at its first level. It is the first side of every listing, and
    /// stands for the refined regions of the patches that have none.
    pub fn whole() -> Self {
        let all = [-1e20, 1e20];
        let mut side = Self { runs: [[all, EMPTY]; 2], ..Self::EMPTY };
        side.set_span(0, all);
        side
    }

    pub fn set_span(&mut self, level: usize, [low, high]: [f32; 2]) {
        self.lows[level] = low;
        self.highs[level] = high;
    }
}

/// The link from a cell of p4 to the [`Side`] that bounds its region.
///
/// For a real K, there is one such record for each interval of p4 in each embedding. Its `levels`
/// give, for each sign of disc g, the number of lowest levels that are empty. For an imaginary K,
/// there is one record for each cell, and the cell's second side is stored right after its first. Its
/// `levels` give the numbers of empty levels at the start and at the end.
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

/// The patches of one batch, which are all of one target, with all the records that they refer to.
#[derive(Default)]
pub(super) struct Listing {
    pub square_classes: Vec<SquareClass>,
    pub patches: Vec<Patch>,
    pub cosets: Vec<Coset>,
    pub masks: Vec<u32>,
    pub cells: Vec<CellSide>,
    pub sides: Vec<Side>,
    /// `candidates` counts the candidates of all the cosets. `most_planes` estimates their planes, and
    /// is seldom too low.
    pub candidates: u32,
    pub most_planes: f64,
    /// The reference engine sets this, since it uses no stored regions.
    pub is_plain: bool,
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

    /// The listing's arrays as bytes, in the order in which a GPU takes them.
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
