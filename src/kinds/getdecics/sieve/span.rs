//! The part of a row that cuts leave, a row in each lane, and its bits in a word.

use super::batch::{Band, Disc};
use super::cuts::Ring;
use crate::device::lanes::{Floats, Lanes, Words};

/// The points in a word: a shuffle of four bytes, less a shift of up to seven bits.
pub(super) const WORD: f32 = 25.0;

/// The p that may be candidates, and those that surely are, in each lane: above the first edge and
/// up to the second.
#[derive(Clone, Copy)]
pub(super) struct Span<L: Lanes> {
    pub lanes: L,
    pub q: L::F,
    pub outer: [L::F; 2],
    pub inner: [L::F; 2],
}

impl<L: Lanes> Span<L> {
    #[inline(always)]
    fn narrow(&mut self, centre: L::F, inner: L::F, outer: L::F) {
        self.inner = [self.inner[0].max(centre - inner), self.inner[1].min(centre + inner)];
        self.outer = [self.outer[0].max(centre - outer), self.outer[1].min(centre + outer)];
    }

    #[inline(always)]
    fn root(&self, square: L::F) -> L::F {
        square.max(self.lanes.float(0.0)).sqrt()
    }

    #[inline(always)]
    pub fn cut_band(&mut self, [at, slope, inner, outer]: Band<L::F>) {
        self.narrow(slope.mul_add(self.q, at), inner, outer);
    }

    #[inline(always)]
    pub fn cut_disc(&mut self, [p, q, inner, outer]: Disc<L::F>) {
        let height = (self.q - q) * (self.q - q);
        self.narrow(p, self.root(inner - height), self.root(outer - height));
    }

    /// Cuts by the ring's rim, and adds its hole to the inner and the outer `holes`.
    #[inline(always)]
    pub fn cut_ring(&mut self, ring: Ring<L::F>, origin: L::F, holes: &mut [L::W; 2]) {
        let [at, slope, inner, outer, m0, m1, m2] = ring;
        let centre = slope.mul_add(self.q, at);
        let middle = m2.mul_add(self.q, m1).mul_add(self.q, m0);
        self.narrow(centre, self.root(middle + inner), self.root(middle + outer));
        if middle.above(inner) != 0 {
            for (hole, width) in holes.iter_mut().zip([inner, outer]) {
                let half = self.root(middle - width);
                *hole = *hole | self.mask([centre - half, centre + half], origin);
            }
        }
    }

    /// The bits between two edges, where bit k stands for p = origin + 1 + k.
    #[inline(always)]
    pub fn mask(&self, [low, high]: [L::F; 2], origin: L::F) -> L::W {
        self.bits_from(low - origin).without(self.bits_from(high - origin))
    }

    #[inline(always)]
    fn bits_from(&self, bit: L::F) -> L::W {
        let lanes = self.lanes;
        let bit = bit.max(lanes.float(0.0)).min(lanes.float(WORD));
        lanes.word(u32::MAX).shift_left(lanes.whole(bit))
    }
}
