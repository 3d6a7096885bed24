//! Dealing the quintics of a family into parts. The rule belongs to the unit's format.
//!
//! One triple (a1, a2, a3) can hold minutes of work, so its a4 are cut into blocks. The blocks go
//! to consecutive parts, from one that the triple's hash picks. A part thus finds its own blocks
//! without looking at the others.

use std::ops::RangeInclusive;

use crate::math::{Element, Quintic};

/// The values of x(a4) and of y(a4) in a block. The block (0, 0) is centred on 0.
const BLOCK_SIDES: [i64; 2] = [256, 64];
/// How many parts further the block above another one goes.
const ROW_STRIDE: i64 = 61;

/// The part, from 0 to `parts` − 1, that holds g.
pub(crate) fn part_of(g: &Quintic, parts: u32) -> u32 {
    let [a1, a2, a3, a4, _] = g.0;
    let block = Block::holding(a4.widen());
    (hash([a1, a2, a3]) + block.number()).rem_euclid(parts.into()) as u32
}

fn hash(triple: [Element; 3]) -> i64 {
    let mix = |hash: u64, value: i32| {
        let product = (hash ^ u64::from(value as u32)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        product ^ product >> 32
    };
    (triple.iter().fold(0, |hash, a| mix(mix(hash, a.x), a.y)) >> 32) as i64
}

/// A rectangle of values of a4.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub x: i64,
    pub y: i64,
}

impl Block {
    pub fn holding(a4: Element<i64>) -> Self {
        let [width, height] = BLOCK_SIDES;
        Self { x: (a4.x + width / 2).div_euclid(width), y: (a4.y + height / 2).div_euclid(height) }
    }

    /// Its least and its greatest a4.
    pub fn corners(self) -> [Element<i64>; 2] {
        let [width, height] = BLOCK_SIDES;
        let first = Element::new(self.x * width - width / 2, self.y * height - height / 2);
        [first, first + Element::new(width - 1, height - 1)]
    }

    fn number(self) -> i64 {
        self.x + ROW_STRIDE * self.y
    }
}

/// The blocks of one triple that belong to one part, within a rectangle of blocks.
pub(super) struct OwnBlocks {
    parts: i64,
    /// How far the number of the rectangle's first block is below the next number of the part.
    gap: i64,
    first: Block,
    last: Block,
}

impl OwnBlocks {
    /// The blocks of `part` that meet the rectangle of a4 with these corners.
    pub fn new(triple: [Element; 3], [part, parts]: [u32; 2], corners: [Element<i64>; 2]) -> Self {
        let (first, last) = (Block::holding(corners[0]), Block::holding(corners[1]));
        let gap = (i64::from(part) - hash(triple) - first.number()).rem_euclid(parts.into());
        Self { parts: parts.into(), gap, first, last }
    }

    /// A quick test, which may say `false` of an empty set.
    pub fn is_surely_empty(&self) -> bool {
        self.gap > self.last.number() - self.first.number()
    }

    /// The blocks, in order of y and then of x.
    pub fn iter(&self) -> impl Iterator<Item = Block> {
        let columns = |y: i64| -> RangeInclusive<i64> {
            let gap = (self.gap - ROW_STRIDE * (y - self.first.y)).rem_euclid(self.parts);
            self.first.x + gap..=self.last.x
        };
        let row = move |y| columns(y).step_by(self.parts as usize).map(move |x| Block { x, y });
        (self.first.y..=self.last.y).flat_map(row)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rule_is_frozen() {
        let g = |a: [i32; 8]| {
            Quintic(std::array::from_fn(|k| Element::new(a[2 * k % 8], a[(2 * k + 1) % 8])))
        };
        assert_eq!(part_of(&g([0, 0, 0, 0, 0, 0, 127, 31]), 1000), 0);
        assert_eq!(part_of(&g([0, 0, 0, 0, 0, 0, 128, -33]), 1000), 940);
        assert_eq!(part_of(&g([1, 2, -3, 4, -50, 35, 375, 20]), 100_003), 18_493);
    }

    #[test]
    fn a_part_finds_exactly_its_own_blocks() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut element = || Element::new(rng.i32(-900..900), rng.i32(-300..300));
            let [a1, a2, a3, a4, low, high] = std::array::from_fn(|_| element());
            let beside = |a: Element, sign: i32| {
                (a4 + Element::new(a.x.abs(), a.y.abs()).times(sign)).widen()
            };
            let parts = 1 + (rng.u32(..) >> rng.u32(20..32));
            let own = part_of(&Quintic([a1, a2, a3, a4, a1]), parts);
            for part in [own, rng.u32(..parts)] {
                let corners = [beside(low, -1), beside(high, 1)];
                let blocks = OwnBlocks::new([a1, a2, a3], [part, parts], corners);
                let holds = |block: &Block| {
                    let ([low, high], a4) = (block.corners(), a4.widen::<i64>());
                    (low.x..=high.x).contains(&a4.x) && (low.y..=high.y).contains(&a4.y)
                };
                assert_eq!(blocks.iter().filter(holds).count(), usize::from(part == own));
                assert!(!blocks.is_surely_empty() || blocks.iter().next().is_none());
            }
        }
    }
}
