//! Covering a bundle's rows with words, as far as the cuts that ignore a3 leave them.

use super::batch::Bundle;
use super::parameters::Parameters;
use super::span::{Span, WORD};
use crate::device::lanes::{Floats, Lanes, MAX_LANES, Words};

/// What is known of a word. Each is a column of a [`WordList`].
const X: usize = 0;
const Y: usize = 1;
const Q: usize = 2;
const ORIGIN: usize = 3;
const EDGES: usize = 4;
const COLUMNS: usize = 8;

/// The words of one bundle. A block is as many of them as a vector has lanes.
pub(super) struct WordList<L: Lanes> {
    lanes: L,
    /// Each column has room for a whole vector after the last word.
    columns: [Vec<f32>; COLUMNS],
    pub blocks: usize,
    /// For each lane, how far its row's x is from the first lane's, modulo m11.
    skews: [u32; MAX_LANES + 1],
}

/// `values`, each in all lanes.
#[inline(always)]
fn spread<L: Lanes>(lanes: L, &[a, b, c, d]: &[f32; 4]) -> [L::F; 4] {
    [lanes.float(a), lanes.float(b), lanes.float(c), lanes.float(d)]
}

impl<L: Lanes> WordList<L> {
    pub fn new(lanes: L, parameters: &Parameters) -> Self {
        let skew =
            |lane| (lane as u64 * u64::from(parameters.m12) % u64::from(parameters.m11)) as u32;
        Self { lanes, columns: Default::default(), blocks: 0, skews: std::array::from_fn(skew) }
    }

    #[inline(always)]
    pub fn list(&mut self, parameters: &Parameters, bundle: &Bundle) {
        let lanes = self.lanes;
        let [mut x, mut y] = bundle.corner;
        let mut words = 0;
        for first in (0..bundle.rows).step_by(L::COUNT) {
            // With x nearest to 0, any row that has a candidate starts below 2²³, and so exactly.
            // The lanes past the last row may wrap, and are dropped.
            let (mut xs, mut ys) = ([0.0; MAX_LANES], [0.0; MAX_LANES]);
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
        // The lanes after the last word get an empty span at a4 = 0.
        self.store(words, [lanes.float(0.0); COLUMNS], 0);
        self.blocks = words.div_ceil(L::COUNT);
    }

    /// Adds the words of the rows that start at these points and have a bit in `rows`.
    #[inline(always)]
    fn list_rows(
        &mut self,
        parameters: &Parameters,
        bundle: &Bundle,
        [x, y]: [L::F; 2],
        rows: u32,
        words: &mut usize,
    ) {
        let (lanes, one) = (self.lanes, self.lanes.float(1.0));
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
        // The columns before the first of each word, and the last column of each row.
        let (mut before, last) = ((low - start).floor(), (high - start).floor());
        loop {
            let kept = rows & last.above(before);
            if kept == 0 {
                return;
            }
            let word_x = (before + one).mul_add(lanes.float(parameters.m11 as f32), x);
            self.store(*words, [word_x, y, q, start + before, low, high, inner[0], inner[1]], kept);
            (*words, before) = (*words + kept.count_ones() as usize, before + lanes.float(WORD));
        }
    }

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

    /// The components of the a4 at bit 0 of each word.
    #[inline(always)]
    pub fn a4(&self, block: usize) -> [L::F; 2] {
        [self.column(X, block), self.column(Y, block)]
    }

    /// The spans of the words' rows, and the p before bit 0 of each.
    #[inline(always)]
    pub fn span(&self, block: usize) -> (Span<L>, L::F) {
        let outer = [self.column(EDGES, block), self.column(EDGES + 1, block)];
        let inner = [self.column(EDGES + 2, block), self.column(EDGES + 3, block)];
        (
            Span { lanes: self.lanes, q: self.column(Q, block), outer, inner },
            self.column(ORIGIN, block),
        )
    }

    /// Calls `found` with the a4 of each bit of `mask`.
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
            let (word, mut bits) = (block * L::COUNT + lane, mask.lanes()[lane]);
            let (x, y) = (self.columns[X][word] as i32, self.columns[Y][word] as i32);
            while bits != 0 {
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

/// Adds a and b, both below `modulus`, which is below 2³¹.
#[inline(always)]
fn add_modulo(a: u32, b: u32, modulus: u32) -> u32 {
    (a + b).min((a + b).wrapping_sub(modulus))
}
