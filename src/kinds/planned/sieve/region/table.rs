//! Regions for small planes over a real K, from one table that all triples share.
//!
//! Scaling the roots turns any limit on t into 1, and x → −x makes p3 positive. So a table of the
//! p5 at which t ≤ 1 is possible, for each small box of (p2, p3, p4), serves every level in both
//! embeddings. It is proved by the same trees, one column at a time as each is needed.

use std::sync::{LazyLock, OnceLock};

use super::tree::{Chart, Tree};
use super::{EMPTY, P5_MARGIN, Request, widen};
use crate::device::Isa;
use crate::device::lanes::MAX_LANES;
use crate::kinds::planned::sieve::geometry::{Point, Window};

/// The ways to share the limit between the embeddings. More are tighter, and dearer for each plane.
const LEVELS: usize = 32;
/// The boxes along p2, p3, p4 and p5. The last two are powers of 2. These take a core about a second
/// to prove. Five times that work would save only a fifth of the search.
const COUNTS: [usize; 4] = [128, 64, 128, 32];
/// The largest sizes of p2 … p5 at t ≤ 1, rounded up.
const RANGES: [f32; 4] = [0.505, 0.3, 0.113, 0.018];
/// An entry counts p5 in this share of its range.
const UNITS: f32 = 4096.0;

/// The entries for one box of (p2, p3).
struct Column {
    /// The first box of p4 that is not empty.
    first: usize,
    /// The middle and the half-width of the p5 in each box from there on. An empty one has a
    /// negative width.
    entries: Box<[[i16; 2]]>,
}

impl Column {
    /// The column that holds this p2 and this positive p3, unless it is empty.
    #[inline(always)]
    fn holding(p2: f32, p3: f32, isa: Isa) -> Option<&'static Self> {
        static COLUMNS: LazyLock<Vec<OnceLock<Column>>> =
            LazyLock::new(|| (0..COUNTS[0] * COUNTS[1]).map(|_| OnceLock::new()).collect());
        if p2.abs() > 0.502 || p3 > 0.299 {
            return None;
        }
        let i = ((p2 + RANGES[0]) * (COUNTS[0] as f32 / 2.0 / RANGES[0])) as u32 as usize;
        let j = (p3 * (COUNTS[1] as f32 / RANGES[1])) as u32 as usize;
        let column = COLUMNS[i * COUNTS[1] + j].get_or_init(|| Self::new(i, j, isa));
        (!column.entries.is_empty()).then_some(column)
    }

    #[cold]
    fn new(i: usize, j: usize, isa: Isa) -> Self {
        let halves = [RANGES[0] / COUNTS[0] as f32, RANGES[1] / 2.0 / COUNTS[1] as f32];
        let (p2, p3) = ((2 * i + 1) as f32 * halves[0] - RANGES[0], (2 * j + 1) as f32 * halves[1]);
        let real = |values: [f32; 4]| values.map(|value| [value, 0.0]);
        let chart = Chart {
            centre: real([p2, p3, 0.0, 0.0]),
            axes: real([RANGES[2], 0.0, RANGES[3], 0.0]),
            // The addition covers the rounding of a point's box.
            blur: Some(halves.map(|half| half + 1e-6)),
            is_real: true,
        };
        let mut tree = Tree::<5>::default();
        tree.plant(chart, [1.0; 2], &[[0.0; 2]]);
        while tree.len > 0 && tree.count(0) < COUNTS[2] {
            let is_p5_due = tree.count(0) * COUNTS[3] >= 2 * tree.count(2) * COUNTS[2];
            tree.split(if is_p5_due { 2 } else { 0 });
            if tree.len >= MAX_LANES || tree.count(0) == COUNTS[2] {
                tree.test(isa, Some(1.0));
            }
        }
        tree.split(2);
        tree.test(isa, Some(1.0));
        let mut spans = [EMPTY; COUNTS[2]];
        for leaf in tree.leaves() {
            widen(&mut spans[tree.index(0, leaf.centre[0])], leaf.span(2, tree.halves[2], 1.0));
        }
        let [first, end] = super::live_range(COUNTS[2], |k| spans[k] != EMPTY).unwrap_or([0, 0]);
        let entry = |&[low, high]: &[f32; 2]| {
            let half = if low > high { -1.0 } else { (high - low) * UNITS / 2.0 + 2.5 };
            [((low + high) * UNITS / 2.0) as i16, half as i16]
        };
        Self { first, entries: spans[first..end].iter().map(entry).collect() }
    }
}

/// One embedding at one level.
#[derive(Clone, Copy, Default)]
struct Side {
    entries: &'static [[i16; 2]],
    /// The index of the entry for p4 is p4·`scale` + `offset`.
    scale: f32,
    offset: f32,
    /// The u and v of an entry's unit.
    unit: [f32; 2],
}

/// The levels of one triple at which neither embedding is empty.
#[derive(Default)]
pub(super) struct RealTable {
    levels: Vec<[Side; 2]>,
    /// For each embedding, the least and the greatest p4 at each of those levels.
    ranges: [[[f32; LEVELS]; 2]; 2],
    /// What the margin of p5 adds to u and to v.
    margins: [f32; 2],
}

/// For each t = 1/LEVELS, 2/LEVELS, … 1: the factors that scale p2, p3 and p4, and that unscale p5.
static FACTORS: LazyLock<[[f32; 4]; LEVELS]> = LazyLock::new(|| {
    std::array::from_fn(|level| {
        let t = (level + 1) as f64 / LEVELS as f64;
        [1.0 / t, 1.0 / (t * t.sqrt()), 1.0 / (t * t), t * t * t.sqrt()].map(|x| x as f32)
    })
});

impl RealTable {
    /// Finds the levels of a triple, and the window that holds their p4.
    pub fn start(&mut self, request: &Request) -> Option<Window> {
        let middle = (COUNTS[2] / 2) as f32;
        let inverse = request.inverse_basis().map(|row| row.map(|factor| factor as f32));
        self.margins = [0, 1].map(|k| P5_MARGIN * (inverse[0][k].abs() + inverse[1][k].abs()));
        let [first, last] = request.least_t.map(|t| (t * LEVELS as f64) as usize);
        let (factors, mut window) = (&*FACTORS, [EMPTY; 2]);
        let side = |i: usize, level: usize| {
            let ([f2, f3, f4, f5], p3) = (factors[level], request.p3[i] as f32);
            let column = Column::holding(request.p2[i] as f32 * f2, p3.abs() * f3, request.isa)?;
            let unit = (f5 * (RANGES[3] / UNITS)).copysign(p3);
            let (scale, offset) = (f4 * middle / RANGES[2], middle - column.first as f32);
            let unit = [unit * inverse[i][0], unit * inverse[i][1]];
            Some(Side { entries: &column.entries, scale, offset, unit })
        };
        self.levels.clear();
        self.ranges = [[[1.0; LEVELS], [-1.0; LEVELS]]; 2];
        // If t₁ is above all the levels before one, t₂ is below the one as far from the end.
        for level in first..LEVELS.saturating_sub(last) {
            let Some(one) = side(0, level) else { continue };
            let Some(other) = side(1, LEVELS - 1 - level) else { continue };
            for (i, side) in [one, other].into_iter().enumerate() {
                let length = 1.0 / side.scale;
                let range =
                    [-side.offset * length, (side.entries.len() as f32 - side.offset) * length];
                self.ranges[i][0][self.levels.len()] = range[0];
                self.ranges[i][1][self.levels.len()] = range[1];
                widen(&mut window[i], range);
            }
            self.levels.push([one, other]);
        }
        Window(window.map(|range| range.map(f64::from))).meet(request.window)
    }

    /// The least and the greatest u and v in the plane of this p4, unless it is empty.
    #[inline(always)]
    pub fn rectangle(&self, p4: Point) -> Option<[[f32; 2]; 2]> {
        let ([x, y], [[x_lows, x_highs], [y_lows, y_highs]]) =
            (p4.map(|p4| p4 as f32), &self.ranges);
        let mut live = 0u32;
        for k in 0..LEVELS {
            let holds = (x_lows[k] <= x) & (x <= x_highs[k]) & (y_lows[k] <= y) & (y <= y_highs[k]);
            live |= u32::from(holds) << k;
        }
        let mut least = [1e30f32; 4];
        while live != 0 {
            let [one, other] = &self.levels[live.trailing_zeros() as usize];
            live &= live - 1;
            let entry = |side: &Side, p4: f32| {
                let index = (p4 * side.scale + side.offset) as i32 as usize;
                side.entries[index.min(side.entries.len() - 1)]
            };
            let ([a, a_half], [b, b_half]) = (entry(one, x), entry(other, y));
            if a_half | b_half < 0 {
                continue;
            }
            let (a_unit, b_unit) = (signed(one.unit), signed(other.unit));
            for k in 0..4 {
                let middle = f32::from(a) * a_unit[k] + f32::from(b) * b_unit[k];
                let end = middle
                    - (f32::from(a_half) * a_unit[k].abs() + f32::from(b_half) * b_unit[k].abs());
                least[k] = if end < least[k] { end } else { least[k] };
            }
        }
        let [u, v] = self.margins;
        (least[0] < 1e30).then_some([[least[0] - u, u - least[2]], [least[1] - v, v - least[3]]])
    }
}

#[inline(always)]
fn signed([u, v]: [f32; 2]) -> [f32; 4] {
    [u, v, -u, -v]
}
