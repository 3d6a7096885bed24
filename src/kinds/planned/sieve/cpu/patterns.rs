//! Sieving a large plane by patterns.
//!
//! At one place, whether a point passes depends on the residue of a5 alone. A word holds that for
//! one column of a band of 32 rows, and p words make the pattern. Every band is the same pattern,
//! shifted. So a vector of columns costs one load and one AND for each place.

use super::points::lane_numbers;
use super::surface::{Line, Modulo, Surface};
use crate::device::lanes::{Lanes, MAX_LANES, SET_WORDS, Words};
use crate::kinds::planned::sieve::places::{MAX_DEPTH, PATTERN_OVERLAP, PATTERN_WORDS, Place};
use crate::kinds::planned::sieve::planes::{BAND_ROWS, Outline, Plane};

/// The vectors that are sieved together, which all instruction sets keep in registers.
const VECTORS: usize = 8;
const _: () = assert!(VECTORS * MAX_LANES <= PATTERN_OVERLAP as usize);

/// How to find a column of a band in one place's pattern.
#[derive(Clone, Copy, Default)]
struct Cursor {
    p: u32,
    first_word: u32,
    /// The index of the first column of the current band, and what the next band adds.
    band: u32,
    band_step: u32,
}

pub(super) struct Patterns {
    words: Vec<u32>,
    scratch: Vec<u32>,
    cursors: [Cursor; MAX_DEPTH],
}

impl Patterns {
    pub fn new() -> Self {
        Self {
            words: vec![0; PATTERN_WORDS as usize + 2 * MAX_LANES],
            scratch: vec![0; 32 * SET_WORDS + MAX_LANES],
            cursors: Default::default(),
        }
    }

    /// Makes the pattern of the place with this index. Word t is for d = t·(the column step).
    #[inline(always)]
    pub fn build<L: Lanes>(
        &mut self,
        lanes: L,
        index: usize,
        place: &Place,
        surface: &Surface,
        plane: &Plane,
    ) {
        let (line, p) = (Line::new(lanes, place, surface, plane.a4, plane.a5), place.p as usize);
        let (mut from, mut to) =
            (&mut self.scratch[..], &mut self.words[place.first_word as usize..]);
        let mut t = lane_numbers(lanes);
        for words in from[..p.next_multiple_of(L::COUNT)].chunks_exact_mut(L::COUNT) {
            words.copy_from_slice(line.modulo.passes(place, line.value(t)).lanes());
            t = t + lanes.float(L::COUNT as f32);
        }
        // Five times, each word takes as many further rows as it has from the word that holds them.
        let mut shift =
            Modulo::new(place).index((place.row_step * place.over_column_step).into()) as usize;
        for rows in [1, 2, 4, 8, 16] {
            let rows = lanes.word(rows);
            for (start, end, other) in [(0, p - shift, shift), (p - shift, p, 0)] {
                let length = (end - start).next_multiple_of(L::COUNT);
                let sources = from[start..][..length].chunks_exact(L::COUNT);
                let sources = sources.zip(from[other..][..length].chunks_exact(L::COUNT));
                for (words, (low, high)) in
                    to[start..][..length].chunks_exact_mut(L::COUNT).zip(sources)
                {
                    words.copy_from_slice(
                        (lanes.words(low) | lanes.words(high).shift_left(rows)).lanes(),
                    );
                }
            }
            shift = if 2 * shift < p { 2 * shift } else { 2 * shift - p };
            (from, to) = (to, from);
        }
        let mut length = p;
        while length < p + VECTORS * L::COUNT {
            let count = length.min(p + VECTORS * L::COUNT - length);
            from.copy_within(..count, length);
            length += count;
        }
        let (band, band_step) = (line.start, shift as u32);
        self.cursors[index] = Cursor { p: place.p, first_word: place.first_word, band, band_step };
    }

    /// Adds to `found` the column and the bits of each word of this band that
    /// has a point left. The bands must come in order.
    #[inline(always)]
    pub fn sieve_band<L: Lanes>(
        &mut self,
        lanes: L,
        outline: &Outline,
        band: usize,
        found: &mut Vec<[u32; 2]>,
    ) {
        let ([first, end], cursors) = (outline.bands[band], &mut self.cursors[..outline.depth]);
        let (width, mut indices) = (VECTORS * L::COUNT, [[0; 2]; MAX_DEPTH]);
        for (index, cursor) in indices.iter_mut().zip(cursors.iter_mut()) {
            let step =
                if (width as u32) < cursor.p { width as u32 } else { width as u32 % cursor.p };
            *index = [(cursor.band + first) % cursor.p, step];
            cursor.band = add_modulo(cursor.band, cursor.band_step, cursor.p);
        }
        let rows = u32::MAX >> BAND_ROWS.saturating_sub(outline.rows - band as u32 * BAND_ROWS);
        for column in (first..end).step_by(width) {
            let mut live = [lanes.word(rows); VECTORS];
            for ([index, step], cursor) in indices.iter_mut().zip(cursors.iter()) {
                let words = &self.words[(cursor.first_word + *index) as usize..][..width];
                for (vector, live) in live.iter_mut().enumerate() {
                    *live = *live & lanes.words(&words[vector * L::COUNT..]);
                }
                *index = add_modulo(*index, *step, cursor.p);
            }
            let [a, b, c, d, e, f, g, h] = live;
            if (((a | b) | (c | d)) | ((e | f) | (g | h))).occupied() == 0 {
                continue;
            }
            let (mut words, mut occupied) = ([0; VECTORS * MAX_LANES], 0u128);
            for (vector, live) in live.iter().enumerate() {
                words[vector * L::COUNT..][..L::COUNT].copy_from_slice(live.lanes());
                occupied |= u128::from(live.occupied()) << (vector * L::COUNT);
            }
            occupied &= u128::MAX >> u128::BITS.saturating_sub(end - column);
            while occupied != 0 {
                let offset = occupied.trailing_zeros();
                found.push([column + offset, words[offset as usize]]);
                occupied &= occupied - 1;
            }
        }
    }
}

#[inline(always)]
fn add_modulo(a: u32, b: u32, p: u32) -> u32 {
    (a + b).min((a + b).wrapping_sub(p))
}
