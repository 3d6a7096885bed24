//! Finds the stored region of one a4. `assets/kernels/planned/stored.cl` does the same on a GPU.
//!
//! Every device must choose the same entries, or the probe would blame a sound one. So a cell is found
//! in integers, or by a single product of floats, which every device rounds alike.

use super::file::{Entry, FULL_LIMIT, LEAST_LIMIT, P4_ZERO, REAL, factors};
use crate::kinds::planned::sieve::geometry::{both, larger, smaller};
use crate::kinds::planned::sieve::records::{Block, StoredLookup};

/// The maps of p4 give a number of cells with this many fractional bits.
pub(super) const MAP_BITS: u32 = 40;
/// A number of cells has this many fractional bits when it is scaled to another limit.
pub(super) const CELL_BITS: u32 = 12;
/// The embeddings of a real K in the order in which they are looked up. Each gives a lower bound on its
/// own t, and so a tighter limit for the next.
pub(crate) const LOOKUP_ORDER: [usize; 3] = [1, 0, 1];

/// The least and the greatest value of each coordinate of the frame.
pub(crate) type StoredRegion = [[f32; 2]; 2];

/// The limit that bounds t in one embedding, if the other has an entry of this size at this limit.
#[inline(always)]
pub(super) fn limit_left(limit: u32, size: u8) -> u32 {
    FULL_LIMIT.wrapping_sub(limit.wrapping_mul((!size).into()) >> 8).max(LEAST_LIMIT)
}

/// The cell that holds `value` times `factor`.
#[inline(always)]
fn cell(value: f32, factor: f32) -> i32 {
    (value * factor) as i32 >> CELL_BITS
}

/// The index of the block that holds a real quintic with this p2 and |p3|, once it is scaled from this
/// limit to 1.
#[inline(always)]
pub(super) fn block_at_limit([p2, p3]: [f32; 2], limit: u32) -> usize {
    let [of_p2, of_p3, ..] = factors(limit);
    REAL.block_index([cell(p2, of_p2), cell(p3, of_p3), 0])
}

impl StoredLookup {
    /// The values of the two maps for an a4 that is counted from the patch's least. They are below
    /// 2⁵¹ within the patch.
    #[inline(always)]
    pub fn p4(&self, [x, y]: [i32; 2]) -> [i64; 2] {
        let value = |[at_low, per_x, per_y]: [i64; 3]| {
            at_low
                .wrapping_add(per_x.wrapping_mul(x.into()))
                .wrapping_add(per_y.wrapping_mul(y.into()))
        };
        [value(self.p4_maps[0]), value(self.p4_maps[1])]
    }

    #[inline(always)]
    fn first_entries(&self, is_real: bool, signs: u32, p4: [i64; 2]) -> [Entry; 2] {
        let column = |i: usize| ((p4[i] >> MAP_BITS) as i32).wrapping_add(P4_ZERO);
        let of_embedding = |i: usize| self.blocks[i].entry(column(i), (signs >> i & 1) as i32);
        match is_real {
            true => [of_embedding(0), of_embedding(1)],
            false => [self.blocks[0].entry(column(0), column(1)); 2],
        }
    }

    /// A quick test that most values of p4 without a [`Self::rectangle`] fail. It also returns the limit
    /// for the first embedding in the [`LOOKUP_ORDER`] of a real K.
    #[inline(always)]
    pub fn first_look(&self, is_real: bool, signs: u32, p4: [i64; 2]) -> (bool, u32) {
        let [first, second] = self.first_entries(is_real, signs, p4);
        let least = if is_real { (!second.size).max(1) } else { 1 };
        (first.size >= least, limit_left(FULL_LIMIT, first.size))
    }

    /// Looks up the embedding i of a real K, in which t is at most `limit`. Returns whether it has any
    /// p5 with the wanted sign of disc g, the range of that coordinate, and the limit of the other
    /// embedding.
    #[inline(always)]
    pub fn in_embedding(
        &self,
        i: usize,
        limit: u32,
        signs: u32,
        p4: [i64; 2],
    ) -> (bool, [f32; 2], u32) {
        let [.., of_p4, of_p5] = factors(limit);
        let column = cell((p4[i] >> (MAP_BITS - CELL_BITS)) as i32 as f32, of_p4);
        let block = Block::at(block_at_limit(self.sizes[i], limit));
        let entry = block.entry(column.wrapping_add(P4_ZERO), (signs >> i & 1) as i32);
        let [a, b] = both(|k| f32::from(entry.p5[k]) * (of_p5 * self.p5_map[i][i]));
        (entry.size > 0, [smaller(a, b), larger(a, b)], limit_left(limit, entry.size))
    }

    /// The rectangle around the disc of an imaginary K.
    #[inline(always)]
    pub fn around_disc(&self, p4: [i64; 2]) -> StoredRegion {
        let [Entry { p5: [re, im], size, .. }, _] = self.first_entries(false, 0, p4);
        both(|i| {
            let centre = self.p5_map[i][0] * f32::from(re) + self.p5_map[i][1] * f32::from(im);
            let reach = self.sizes[0][i] * f32::from(size);
            [centre - reach, centre + reach]
        })
    }

    /// The rectangle that holds every p5 within the size limit, or `None` if there is no such p5. For
    /// a real K it holds only those at which disc g has these signs.
    pub fn rectangle(&self, is_real: bool, signs: u32, p4: [i64; 2]) -> Option<StoredRegion> {
        let (mut is_live, mut limit) = self.first_look(is_real, signs, p4);
        if !is_real {
            return is_live.then(|| self.around_disc(p4));
        }
        let mut rectangle = [[0.0; 2]; 2];
        for i in LOOKUP_ORDER {
            is_live.then_some(())?;
            (is_live, rectangle[i], limit) = self.in_embedding(i, limit, signs, p4);
        }
        is_live.then_some(rectangle)
    }
}
