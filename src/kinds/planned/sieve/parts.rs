//! Dealing the quintics of a family into parts. The rule belongs to the unit's format.
//!
//! One triple (a1, a2, a3) can hold minutes of work, so its a4 are cut into blocks. The blocks go
//! to consecutive parts, from one that the triple's hash picks. A part thus finds its own blocks
//! without looking at the others. Blocks are large because the planes of a block share the cost of
//! their regions.

use crate::math::{Element, Quintic};

/// The values of x(a4) and of y(a4) in a block. The block (0, 0) is centred on 0.
const BLOCK_SIDES: [i64; 2] = [2048, 512];
/// A block is listed in pieces whose sides have been halved at most this often.
pub(super) const MOST_HALVINGS: u32 = 5;
/// How many parts further the block above another one goes.
const ROW_STRIDE: i64 = 61;

/// The part, from 0 to `parts` − 1, that holds g.
pub(crate) fn part_of(g: &Quintic, parts: u32) -> u32 {
    let [a1, a2, a3, a4, _] = g.0;
    let block = Block::holding(a4.widen(), 0);
    (hash([a1, a2, a3]) + block.number()).rem_euclid(parts.into()) as u32
}

fn hash(triple: [Element; 3]) -> i64 {
    let mix = |hash: u64, value: i32| {
        let product = (hash ^ u64::from(value as u32)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        product ^ product >> 32
    };
    (triple.iter().fold(0, |hash, a| mix(mix(hash, a.x), a.y)) >> 32) as i64
}

/// A rectangle of values of a4: a block, or a piece of one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    x: i64,
    y: i64,
    /// How often a whole block's sides have been halved to make it.
    halvings: u32,
}

impl Block {
    pub fn holding(a4: Element<i64>, halvings: u32) -> Self {
        let index = |value: i64, side: i64| (value + side / 2).div_euclid(side >> halvings);
        Self { x: index(a4.x, BLOCK_SIDES[0]), y: index(a4.y, BLOCK_SIDES[1]), halvings }
    }

    /// The fewest halvings that leave a piece at most `most` of the a4 in a rectangle of these sides.
    pub fn halvings_for([width, height]: [i64; 2], most: f64) -> u32 {
        let area = |n: u32| width.min(BLOCK_SIDES[0] >> n) * height.min(BLOCK_SIDES[1] >> n);
        (0..MOST_HALVINGS).find(|&n| area(n) as f64 <= most).unwrap_or(MOST_HALVINGS)
    }

    /// Its least and its greatest a4.
    pub fn corners(self) -> [Element<i64>; 2] {
        let [width, height] = BLOCK_SIDES.map(|side| side >> self.halvings);
        let first =
            Element::new(self.x * width - BLOCK_SIDES[0] / 2, self.y * height - BLOCK_SIDES[1] / 2);
        [first, first + Element::new(width - 1, height - 1)]
    }

    /// The number of the whole block that it is in.
    fn number(self) -> i64 {
        (self.x >> self.halvings) + ROW_STRIDE * (self.y >> self.halvings)
    }
}

/// The pieces of one triple that belong to one part, within a rectangle of a4.
pub(super) struct OwnBlocks {
    parts: i64,
    /// A block belongs to the part if its number is congruent to this.
    own_number: i64,
    first: Block,
    last: Block,
}

impl OwnBlocks {
    /// The pieces of `part` that meet the rectangle of a4 with these corners.
    pub fn new(
        triple: [Element; 3],
        [part, parts]: [u32; 2],
        corners: [Element<i64>; 2],
        halvings: u32,
    ) -> Self {
        let [first, last] = corners.map(|corner| Block::holding(corner, halvings));
        Self { parts: parts.into(), own_number: i64::from(part) - hash(triple), first, last }
    }

    /// How many whole blocks lie between `start` and the next one of the part in its row.
    fn gap(&self, start: Block) -> i64 {
        (self.own_number - start.number()).rem_euclid(self.parts)
    }

    /// A quick test, which may say `false` of an empty set.
    pub fn is_surely_empty(&self) -> bool {
        self.gap(self.first) > self.last.number() - self.first.number()
    }

    /// The pieces, in order of y and then of x.
    pub fn iter(&self) -> impl Iterator<Item = Block> {
        let (first, last, halvings) = (self.first, self.last, self.first.halvings);
        let row = move |y| {
            let blocks =
                (first.x >> halvings) + self.gap(Block { y, ..first })..=last.x >> halvings;
            let pieces =
                move |x: i64| first.x.max(x << halvings)..(last.x + 1).min((x + 1) << halvings);
            blocks.step_by(self.parts as usize).flat_map(pieces).map(move |x| Block {
                x,
                y,
                halvings,
            })
        };
        (first.y..=last.y).flat_map(row)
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
        assert_eq!(part_of(&g([0, 0, 0, 0, 0, 0, 1023, 255]), 1000), 0);
        assert_eq!(part_of(&g([0, 0, 0, 0, 0, 0, 1024, -257]), 1000), 940);
        assert_eq!(part_of(&g([1, 2, -3, 4, -50, 35, 3000, 160]), 100_003), 18_493);
    }

    #[test]
    fn a_part_finds_exactly_its_own_blocks() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut element = || Element::new(rng.i32(-5000..5000), rng.i32(-1500..1500));
            let [a1, a2, a3, a4, low, high] = std::array::from_fn(|_| element());
            let beside = |a: Element, sign: i32| {
                (a4 + Element::new(a.x.abs(), a.y.abs()).times(sign)).widen()
            };
            let parts = 1 + (rng.u32(..) >> rng.u32(20..32));
            let own = part_of(&Quintic([a1, a2, a3, a4, a1]), parts);
            for part in [own, rng.u32(..parts)] {
                let corners = [beside(low, -1), beside(high, 1)];
                let blocks =
                    OwnBlocks::new([a1, a2, a3], [part, parts], corners, rng.u32(..=MOST_HALVINGS));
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
