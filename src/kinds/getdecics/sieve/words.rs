//! Covers a bundle's rows with words. Only the stretches that meet the bundle's shared cuts are
//! covered.

use super::batch::Bundle;
use super::parameters::Parameters;
use super::span::{Span, WORD};
use crate::device::lanes::{Floats, Lanes, MAX_LANES, Words};

// The columns of a `WordList`. `X` and `Y` are the components of the a4 at bit 0 of a word, `Q` is
// the q of its row, and `ORIGIN` is the p just before bit 0. The four columns from `EDGES` on hold
// the row's span.
const X: usize = 0;
const Y: usize = 1;
const Q: usize = 2;
const ORIGIN: usize = 3;
const EDGES: usize = 4;
const COLUMNS: usize = 8;

/// The words of one bundle, stored column by column. A block is as many words as a vector has
/// lanes.
pub(super) struct WordList<L: Lanes> {
    lanes: L,
    /// Each column is long enough for a whole vector to be read or written after the last word.
    columns: [Vec<f32>; COLUMNS],
    /// For each block: the spans of its words' rows, and the p just before bit 0 of each word.
    pub spans: Vec<(Span<L>, L::F)>,
    /// Entry k is k·m12 modulo m11, which is how far x moves over k rows.
    skews: [u32; MAX_LANES + 1],
}

/// Copies each of four numbers to all lanes of a vector.
#[inline(always)]
fn spread<L: Lanes>(lanes: L, &[a, b, c, d]: &[f32; 4]) -> [L::F; 4] {
    [lanes.float(a), lanes.float(b), lanes.float(c), lanes.float(d)]
}

impl<L: Lanes> WordList<L> {
    pub fn new(lanes: L, parameters: &Parameters) -> Self {
        let skew =
            |lane| (lane as u64 * u64::from(parameters.m12) % u64::from(parameters.m11)) as u32;
        Self {
            lanes,
            columns: Default::default(),
            spans: Vec::new(),
            skews: std::array::from_fn(skew),
        }
    }

    /// Lists the words of `bundle`, for a vector's worth of rows at a time.
    #[inline(always)]
    pub fn list(&mut self, parameters: &Parameters, bundle: &Bundle) {
        let lanes = self.lanes;
        let [mut x, mut y] = bundle.corner;
        let mut words = 0;
        for first in (0..bundle.rows).step_by(L::COUNT) {
            // Find each row's point whose x is nearest to 0. In a row that has a candidate, that
            // point is below 2²³, so it is exact as a float. The lanes past the last row may wrap,
            // and are not used.
            let mut xs = [0.0; MAX_LANES];
            let mut ys = [0.0; MAX_LANES];
            for lane in 0..L::COUNT {
                let least = add_modulo(x as u32, self.skews[lane], parameters.m11);
                xs[lane] =
                    least.wrapping_sub(if least > parameters.m11 / 2 { parameters.m11 } else { 0 })
                        as i32 as f32;
                ys[lane] = y.wrapping_add(parameters.m22.wrapping_mul(lane as i32)) as f32;
            }
            x = add_modulo(x as u32, self.skews[L::COUNT], parameters.m11) as i32;
            y = y.wrapping_add(parameters.m22.wrapping_mul(L::COUNT as i32));
            let rows = (1 << (bundle.rows - first).min(L::COUNT as u32)) - 1;
            self.list_rows(
                parameters,
                bundle,
                [lanes.floats(&xs), lanes.floats(&ys)],
                rows,
                &mut words,
            );
        }
        // The unused lanes of the last block get an empty span at a4 = 0.
        self.store(words, [lanes.float(0.0); COLUMNS], 0);
        self.spans.clear();
        for block in 0..words.div_ceil(L::COUNT) {
            let outer = [self.column(EDGES, block), self.column(EDGES + 1, block)];
            let inner = [self.column(EDGES + 2, block), self.column(EDGES + 3, block)];
            let span = Span { lanes, q: self.column(Q, block), outer, inner };
            self.spans.push((span, self.column(ORIGIN, block)));
        }
    }

    /// The number of blocks.
    #[inline(always)]
    pub fn blocks(&self) -> usize {
        self.spans.len()
    }

    /// Adds the words of one row in each lane. `[x, y]` is a point of each row, and `rows` has a
    /// bit for each lane that is in use.
    ///
    /// The bundle's cuts give each row's span. Then each turn of the loop stores one more word for
    /// every row whose span is not yet covered.
    #[inline(always)]
    fn list_rows(
        &mut self,
        parameters: &Parameters,
        bundle: &Bundle,
        [x, y]: [L::F; 2],
        rows: u32,
        words: &mut usize,
    ) {
        let lanes = self.lanes;
        let one = self.lanes.float(1.0);
        let start = y.mul_add(lanes.float(parameters.w_trace as f32 * 0.5), x)
            * lanes.float(parameters.per_step);
        let all = [lanes.float(-bundle.reach), lanes.float(bundle.reach)];
        let mut span =
            Span { lanes, q: y * lanes.float(parameters.q_per_y), outer: all, inner: all };
        for disc in &bundle.discs {
            span.cut_disc(spread(lanes, disc));
        }
        for band in &bundle.bands {
            span.cut_band(spread(lanes, band));
        }
        let Span { q, outer: [low, high], inner, .. } = span;
        // For each row: the column just before its next word, and the last column of its span.
        let mut before = (low - start).floor();
        let last = (high - start).floor();
        loop {
            let kept = rows & last.above(before);
            if kept == 0 {
                return;
            }
            let word_x = (before + one).mul_add(lanes.float(parameters.m11 as f32), x);
            self.store(*words, [word_x, y, q, start + before, low, high, inner[0], inner[1]], kept);
            *words += kept.count_ones() as usize;
            before = before + lanes.float(WORD);
        }
    }

    /// Stores the lanes of `values` that have a bit in `kept`, as the words from number `at` on.
    #[inline(always)]
    fn store(&mut self, at: usize, values: [L::F; COLUMNS], kept: u32) {
        for (column, values) in self.columns.iter_mut().zip(values) {
            if column.len() < at + L::COUNT {
                column.resize(2 * (at + L::COUNT), 0.0);
            }
            column[at..at + L::COUNT].copy_from_slice(values.pack(kept).lanes());
        }
    }

    #[inline(always)]
    fn column(&self, column: usize, block: usize) -> L::F {
        self.lanes.floats(&self.columns[column][block * L::COUNT..])
    }

    /// The components of the a4 at bit 0 of each word of a block.
    #[inline(always)]
    pub fn a4(&self, block: usize) -> [L::F; 2] {
        [self.column(X, block), self.column(Y, block)]
    }

    /// Calls `found` with the a4 of each bit that is set in `mask`, which has a lane for each word
    /// of `block`.
    #[inline(always)]
    pub fn visit(
        &self,
        parameters: &Parameters,
        block: usize,
        mask: L::W,
        mut found: impl FnMut([i32; 2]),
    ) {
        let mut occupied = mask.occupied();
        while occupied != 0 {
            let lane = occupied.trailing_zeros() as usize;
            // This is an index into the columns, so it does not wrap.
            let word = block.wrapping_mul(L::COUNT).wrapping_add(lane);
            let mut bits = mask.lanes()[lane];
            let x = self.columns[X][word] as i32;
            let y = self.columns[Y][word] as i32;
            while bits != 0 {
                // The a4 of a set bit lies within its bounds, so it is below 2²³ and has not
                // wrapped.
                found([
                    x.wrapping_add_unsigned(bits.trailing_zeros().wrapping_mul(parameters.m11)),
                    y,
                ]);
                bits &= bits - 1;
            }
            occupied &= occupied - 1;
        }
    }
}

/// Returns a + b modulo `modulus`. Both are below `modulus`, which is below 2³¹, so the sum does
/// not wrap.
#[inline(always)]
fn add_modulo(a: u32, b: u32, modulus: u32) -> u32 {
    let sum = a.wrapping_add(b);
    sum.min(sum.wrapping_sub(modulus))
}
