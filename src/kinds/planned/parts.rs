//! The rules that assign each quintic of a family to a part. They belong to the unit's format, which
//! `docs/formats.md` defines, so they never change.
//!
//! One triple (a1, a2, a3) can hold minutes of work, so both rules cut its values of a4 into blocks.

use std::fmt;
use std::ops::RangeInclusive;

use crate::math::{Element, Quintic};

/// The number of values of x(a4), and of y(a4), in one block. The block (0, 0) is centred on a4 = 0.
pub(super) const BLOCK_SIDES: [i64; 2] = [2048, 512];

/// A rule that assigns each quintic of a family to a part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Rule {
    /// The rule of version 1, with this many parts. The search of a part must hash every triple
    /// (a1, a2, a3) of the family to find the blocks that belong to it.
    Hashed(u32),
    /// The rule of version 2. A part's number has three digits with these radices. a2 decides the
    /// first digit, a3 the second, and the block of a4 the third. So the search of a part visits only
    /// the coefficients that belong to that part.
    Digits([u32; 3]),
}

impl Rule {
    /// The number of parts, which is below 2⁶³.
    pub fn count(self) -> u64 {
        self.radices().into_iter().map(u64::from).product()
    }

    pub(super) fn radices(self) -> [u32; 3] {
        match self {
            Self::Hashed(count) => [1, 1, count],
            Self::Digits(radices) => radices,
        }
    }

    /// The part that holds g.
    pub fn part_of(self, g: &Quintic) -> u64 {
        let [_, a2, a3, a4, _] = g.0;
        let coordinates = [a2.widen(), a3.widen(), block_of(a4.widen())];
        (0..3).fold(0, |number, level| {
            let digit = self.digit(&g.0[..=level]);
            number * digit.radix as u64 + digit.of(coordinates[level]) as u64
        })
    }

    /// The function that gives the digit of the next coefficient, once the coefficients `earlier` are
    /// fixed. `earlier` starts with a1.
    fn digit(self, earlier: &[Element]) -> Digit {
        let radix = i64::from(self.radices()[earlier.len() - 1]);
        let stride = match self {
            Self::Hashed(_) => 61,
            Self::Digits(_) => ((radix as u64 * 0x9E37_79B9) >> 32) as i64,
        };
        Digit { radix, stride, offset: hash(earlier) }
    }
}

fn hash(coefficients: &[Element]) -> i64 {
    let mix = |hash: u64, value: i32| {
        let product = (hash ^ u64::from(value.cast_unsigned())).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        product ^ product >> 32
    };
    (coefficients.iter().fold(0, |hash, a| mix(mix(hash, a.x), a.y)) >> 32) as i64
}

/// The column and the row of the block that holds a4.
pub(super) fn block_of(a4: Element<i64>) -> Element<i64> {
    let index = |value: i64, side: i64| (value + side / 2).div_euclid(side);
    Element::new(index(a4.x, BLOCK_SIDES[0]), index(a4.y, BLOCK_SIDES[1]))
}

/// One digit of a part's number, as a function of a coefficient or a block with the components x and y.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Digit {
    pub radix: i64,
    stride: i64,
    offset: i64,
}

impl Digit {
    /// The digit of the element x + y·w, which is x + stride·y + offset modulo the radix. The stride
    /// is below 0.62·2³², so the sum fits `i64` for any components of 32 bits.
    #[inline(always)]
    pub fn of(self, a: Element<i64>) -> i64 {
        (a.x + self.stride * a.y + self.offset).rem_euclid(self.radix)
    }
}

/// The range of values that one digit takes in a unit's parts, once the earlier digits are fixed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OwnDigits {
    pub digit: Digit,
    pub first: i64,
    pub last: i64,
}

impl OwnDigits {
    /// Whether the range holds every possible value of the digit.
    pub fn is_whole(self) -> bool {
        self.last - self.first + 1 == self.digit.radix
    }

    #[inline(always)]
    pub fn holds(self, a: Element<i64>) -> bool {
        self.is_whole() || (self.first..=self.last).contains(&self.digit.of(a))
    }

    /// Returns `true` only if no point of the rectangle with these corners has its digit in the
    /// range. The test is quick but not complete: it may return `false` although no point has such a
    /// digit.
    pub fn surely_misses(self, [low, high]: [Element<i64>; 2]) -> bool {
        let start = self.digit.of(low);
        let end = start + (high.x - low.x) + self.digit.stride * (high.y - low.y);
        end < self.first || (start > self.last && end < self.first + self.digit.radix)
    }

    /// The runs of consecutive x, from `low` to `high` in the row y, whose digit is in the range. The
    /// runs come in increasing order.
    #[inline(always)]
    pub fn runs(self, y: i64, [low, high]: [i64; 2]) -> impl Iterator<Item = RangeInclusive<i64>> {
        // Find the end of the first run that reaches `low`. The later runs follow at intervals of the
        // radix, and each is clipped to the range from `low` to `high`.
        let (length, period, end) = match self.is_whole() {
            true => (high - low, i64::MAX, high),
            false => {
                let past_last = self.digit.of(Element::new(low, y)) - self.last;
                let gap = if past_last > 0 { self.digit.radix - past_last } else { -past_last };
                (self.last - self.first, self.digit.radix, low + gap)
            }
        };
        let ends = (end..=high + length).step_by(period as usize);
        ends.map(move |end| (end - length).max(low)..=end.min(high))
    }
}

/// The parts of a unit, which are a range of consecutive parts under one rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Parts {
    pub rule: Rule,
    /// The first and the last part, counted from 0. They are equal under the rule of version 1.
    pub first: u64,
    pub last: u64,
}

impl Parts {
    /// The range that consists of a single part.
    pub fn single(rule: Rule, part: u64) -> Self {
        Self { rule, first: part, last: part }
    }

    pub fn len(self) -> u64 {
        self.last - self.first + 1
    }

    /// The share of the family's quintics that these parts are expected to hold.
    pub fn share(self) -> f64 {
        self.len() as f64 / self.rule.count() as f64
    }

    pub fn holds(self, g: &Quintic) -> bool {
        (self.first..=self.last).contains(&self.rule.part_of(g))
    }

    /// The range of digits that the next coefficient after `earlier` must have for a quintic to lie
    /// in these parts. `earlier` starts with a1, and its own digits must already fit these parts.
    pub(super) fn own_digits(self, earlier: &[Element]) -> OwnDigits {
        let level = earlier.len() - 1;
        if self.rule.radices()[level] == 1 {
            return OwnDigits {
                digit: Digit { radix: 1, stride: 0, offset: 0 },
                first: 0,
                last: 0,
            };
        }
        let radices = self.rule.radices().map(u64::from);
        let of_earlier = (0..level).fold(0, |number, k| {
            number * radices[k] + self.rule.digit(&earlier[..=k]).of(earlier[k + 1].widen()) as u64
        });
        let start = of_earlier * radices[level];
        let later: u64 = radices[level + 1..].iter().product();
        OwnDigits {
            digit: self.rule.digit(earlier),
            first: (self.first / later).saturating_sub(start) as i64,
            last: (self.last / later - start).min(radices[level] - 1) as i64,
        }
    }

    /// Reads `I of N`, the part of a unit of version 1.
    pub(super) fn parse_hashed(text: &str) -> Option<Self> {
        let (part, count) = text.split_once("of")?;
        let rule = Rule::Hashed(count.trim().parse().ok()?);
        Self::single(rule, part.trim().parse().ok()?).if_valid()
    }

    /// Reads `I to J of N2*N3*N4`, the parts of a unit of version 2.
    pub(super) fn parse_digits(text: &str) -> Option<Self> {
        let (range, radices) = text.split_once("of")?;
        let (first, last) = range.split_once("to")?;
        let radices = radices.split('*').take(4).map(|radix| radix.trim().parse().ok());
        let rule = Rule::Digits(radices.collect::<Option<Vec<_>>>()?.try_into().ok()?);
        Self { rule, first: first.trim().parse().ok()?, last: last.trim().parse().ok()? }.if_valid()
    }

    pub(super) fn if_valid(self) -> Option<Self> {
        let count: u128 = self.rule.radices().into_iter().map(u128::from).product();
        (self.first <= self.last && u128::from(self.last) < count && count < 1 << 63)
            .then_some(self)
    }
}

/// Parts display as in a unit's file: as `3 of 64`, or as `128 to 255 of 7*101*1`.
impl fmt::Display for Parts {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { rule, first, last } = self;
        match rule {
            Rule::Hashed(count) => write!(out, "{first} of {count}"),
            Rule::Digits([n2, n3, n4]) => write!(out, "{first} to {last} of {n2}*{n3}*{n4}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rules_are_frozen() {
        let g = |[x1, y1, x2, y2, x3, y3, x4, y4]: [i32; 8]| {
            Quintic::from([x1, y1, x2, y2, x3, y3, x4, y4, 0, 0])
        };
        let general = g([1, 2, -3, 4, -50, 35, 3000, 160]);
        assert_eq!(Rule::Hashed(1000).part_of(&g([0, 0, 0, 0, 0, 0, 1023, 255])), 0);
        assert_eq!(Rule::Hashed(1000).part_of(&g([0, 0, 0, 0, 0, 0, 1024, -257])), 940);
        assert_eq!(Rule::Hashed(100_003).part_of(&general), 18_493);
        assert_eq!(Rule::Digits([7, 101, 1009]).part_of(&general), 358_643);
        assert_eq!(
            Rule::Digits([1, u32::MAX, 1 << 31]).part_of(&general),
            4_183_935_979_988_355_622
        );
    }

    #[test]
    fn a_range_of_parts_finds_exactly_its_own_coefficients() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..4000 {
            let g = Quintic::from([(); 10].map(|()| rng.i32(-9000..9000)));
            let radices = [(); 3].map(|()| 1 + (rng.u32(..) >> rng.u32(22..32)));
            let rule =
                if rng.u8(..4) == 0 { Rule::Hashed(radices[0]) } else { Rule::Digits(radices) };
            let near = rule.part_of(&g).saturating_sub(rng.u64(..4) << rng.u32(..20));
            let first = if rng.bool() { near } else { rng.u64(..rule.count()) };
            let last = (first + (rng.u64(..4) << rng.u32(..20))).min(rule.count() - 1);
            let parts = Parts { rule, first, last };
            let coordinates = [g.0[1].widen(), g.0[2].widen(), block_of(g.0[3].widen())];
            let is_visited = (0..3).all(|level| {
                let own = parts.own_digits(&g.0[..=level]);
                let a = coordinates[level];
                let columns = [a.x - rng.i64(0..40), a.x + rng.i64(0..40)];
                let visits = own.runs(a.y, columns).filter(|run| run.contains(&a.x)).count();
                assert_eq!(visits, usize::from(own.holds(a)));
                let corners =
                    [a - Element::new(rng.i64(0..3), rng.i64(0..2)), a + Element::new(2, 1)];
                assert!(!(own.holds(a) && own.surely_misses(corners)));
                visits == 1
            });
            assert_eq!(is_visited, parts.holds(&g), "{g} in {parts}");
        }
    }
}
