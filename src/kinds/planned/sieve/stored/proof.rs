//! Proves the entries of the stored regions, and makes the file.
//!
//! Each cell of (p2, p3, p4) gets a tree over all eight parts of the coefficients. A box is dropped
//! when its t is surely above 1, or when the cell's entries hold all of it. The entries are proved
//! once no box is left.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::file::{
    BLOCKS, Cells, Entry, FIRST_BLOCK_WORD, FULL_LIMIT, IMAGINARY, P4_ZERO, P5_UNIT, REAL,
    centre_of,
};
use crate::device::Isa;
use crate::kinds::planned::sieve::geometry::FACTORS;
use crate::kinds::planned::sieve::places::quartic;
use crate::kinds::planned::sieve::records::Block;
use crate::kinds::planned::sieve::region::{Chart, DISCRIMINANT_ERROR, Tree};

/// Each cell is proved with this share of its width added on every side. So a quintic that is rounded
/// into the next cell is covered there too.
const OVERLAP: f64 = 1.0 / 32.0;
/// An entry must hold a box with this many units of p5 to spare, which covers the rounding here and
/// on a device.
const P5_SLACK: f32 = 1.0 / 16.0;
/// The axes of p5 span this many units on each side of 0, which is 0.7 units more than any |p5|.
const P5_UNITS: f32 = 127.0;
/// The effect at which the centre of an imaginary entry's disc is chosen.
const CENTRING_EFFECT: f32 = 0.006;

/// A proof is given up once it has this many boxes.
const MOST_BOXES: usize = 1 << 21;

/// How hard the making of a table tries.
struct Effort {
    /// Boxes with this effect are not halved. The entries are widened to hold them instead.
    least_effect: f32,
    /// The entries are at once widened this far beyond each quintic that seems to have t ≤ 1, in
    /// units of p5 and in limits. Boxes that are nearer to such a quintic would be slow to drop.
    allowance: [f32; 2],
}

const REAL_EFFORT: Effort = Effort { least_effect: 0.000_15, allowance: [0.5, 1.0] };
const IMAGINARY_EFFORT: Effort = Effort { least_effect: 0.0024, allowance: [9.0, 0.0] };

/// One cell of (p2, p3, p4), with its entries. A real cell has one for each sign of the discriminant,
/// and an imaginary cell uses only the first.
struct Cell<'a> {
    tree: &'a mut Tree<8>,
    chart: Chart<8>,
    entries: [Entry; 2],
}

impl<'a> Cell<'a> {
    /// Starts the tree of a block's cell in this column and row. Returns `None` if the windows rule
    /// the cell out.
    fn new(tree: &'a mut Tree<8>, block: usize, [column, row]: [i32; 2]) -> Option<Self> {
        let is_real = block < IMAGINARY.first_block;
        let Cells { first_block, counts, below_zero, density } =
            if is_real { REAL } else { IMAGINARY };
        let index = (block - first_block) as i32;
        let [_, columns, rows] = counts.map(|count| count as i32);
        let cells = [
            [index / rows / columns - below_zero as i32, 0],
            [index / rows % columns, index % rows],
            [column - P4_ZERO, row - P4_ZERO],
        ];
        let mut chart = Chart { centre: [[0.0; 2]; 4], axes: [[0.0; 2]; 8], is_real };
        for (k, cell) in cells.into_iter().enumerate() {
            let half = (0.5 + OVERLAP) / density[k];
            let mut nearest = [0.0; 2];
            for part in 0..if is_real || k == 0 { 1 } else { 2 } {
                let centre = (f64::from(cell[part]) + 0.5) / density[k];
                chart.centre[k][part] = centre as f32;
                chart.axes[2 * k + part][part] = half as f32;
                nearest[part] = (centre.abs() - half).max(0.0);
            }
            (nearest[0].hypot(nearest[1]) <= FACTORS[k]).then_some(())?;
        }
        let radius = P5_UNITS * P5_UNIT as f32;
        chart.axes[6] = [radius, 0.0];
        chart.axes[7] = [0.0, if is_real { 0.0 } else { radius }];
        tree.plant(chart);
        Some(Self { tree, chart, entries: Default::default() })
    }

    fn effort(&self) -> Effort {
        if self.chart.is_real { REAL_EFFORT } else { IMAGINARY_EFFORT }
    }

    /// Halves the boxes along their longest axis, until they are worth a test, and tests them.
    fn halve(&mut self, isa: Isa) {
        loop {
            let effect = |axis: &usize| self.tree.effect(*axis);
            let longest = (0..8).max_by(|a, b| effect(a).total_cmp(&effect(b)));
            self.tree.split(longest.expect("there are axes"));
            if self.tree.is_worth_testing() {
                return self.tree.test(isa, 1.0);
            }
        }
    }

    /// Whether the discriminant can be positive, and whether it can be negative, in a real box.
    fn signs(&self, index: usize) -> [bool; 2] {
        let centre = self.tree.leaf(index).centre;
        let [p2, p3, p4, p5] = [0, 1, 2, 3].map(|k| {
            let step = f64::from(self.chart.axes[2 * k][0]) * f64::from(centre[2 * k]);
            f64::from(self.chart.centre[k][0]) + step
        });
        let disc = quartic([p2, p3, p4], |x| x).iter().fold(0.0, |value, term| value * p5 + term);
        [disc, -disc].map(|disc| disc > -DISCRIMINANT_ERROR || !self.tree.is_separable(index))
    }

    /// The entries, widened to hold the box with this index. The box is taken to have these spans of
    /// the two parts of p5, and this lower bound on t.
    #[inline(always)]
    fn widened(&self, index: usize, spans: [[f32; 2]; 2], least_t: f32) -> [Entry; 2] {
        let mut entries = self.entries;
        if self.chart.is_real {
            let [low, high] = [spans[0][0].floor(), spans[0][1].ceil()].map(|end| end as i8);
            let size = ((1.0 - least_t) * FULL_LIMIT as f32 + 1.001).max(1.0) as u8;
            for (entry, _) in entries.iter_mut().zip(self.signs(index)).filter(|(_, can)| *can) {
                let [old_low, old_high] = if entry.size > 0 { entry.p5 } else { [low, high] };
                entry.p5 = [old_low.min(low), old_high.max(high)];
                entry.size = entry.size.max(size);
            }
        } else {
            let reach = |k: usize| {
                let centre = f32::from(entries[0].p5[k]);
                (centre - spans[k][0]).max(spans[k][1] - centre)
            };
            let radius = (reach(0) * reach(0) + reach(1) * reach(1)).sqrt();
            // A disc of this radius holds the whole window of p5.
            let [x, y] = entries[0].p5.map(f32::from);
            let radius = radius.min((x * x + y * y).sqrt() + P5_UNITS);
            assert!(radius < 254.0, "the radius fits a byte");
            entries[0].size = entries[0].size.max(radius as u8 + 1);
        }
        entries
    }

    #[inline(always)]
    fn with_box(&self, index: usize) -> [Entry; 2] {
        let leaf = self.tree.leaf(index);
        let span = |axis: usize| {
            let [low, high] = leaf.span(axis, self.tree.halves[axis], 1.0);
            [low * P5_UNITS - P5_SLACK, high * P5_UNITS + P5_SLACK]
        };
        self.widened(index, [span(6), span(7)], leaf.bound)
    }

    /// Drops the boxes that the entries hold.
    fn drop_held(&mut self) {
        let open = (0..self.tree.len).filter(|&index| self.with_box(index) != self.entries);
        self.tree.keep(&Vec::from_iter(open));
    }

    /// Proves these entries. Another instruction set rounds differently from the one that made them,
    /// so the boxes may become smaller than they did then.
    fn proves(mut self, entries: [Entry; 2], isa: Isa) -> bool {
        self.entries = entries;
        let least_effect = self.effort().least_effect / 2.0;
        while (1..MOST_BOXES).contains(&self.tree.len) && self.tree.whole_effect() > least_effect {
            self.halve(isa);
            self.drop_held();
        }
        self.tree.len == 0
    }

    /// Finds entries and proves them. An entry is only ever widened, so it still holds each box that
    /// was dropped for it.
    fn make(mut self, isa: Isa) -> [Entry; 2] {
        let Effort { least_effect, allowance: [of_p5, of_t] } = self.effort();
        let p5_of = |tree: &Tree<8>, index| [6, 7].map(|k| tree.leaf(index).centre[k] * P5_UNITS);
        self.halve(isa);
        while self.tree.len > 0 && self.tree.whole_effect() > CENTRING_EFFECT {
            self.halve(isa);
        }
        if !self.chart.is_real {
            let tree = &*self.tree;
            let least = (0..tree.len).map(|index| tree.rough_t(index)).fold(f32::MAX, f32::min);
            let near = (0..tree.len).filter(|&index| tree.rough_t(index) <= least.max(1.01) + 0.02);
            let points = Vec::from_iter(near.map(|index| p5_of(tree, index)));
            let centre = centre_of(points.into_iter(), 30);
            self.entries[0].p5 = centre.map(|part| part.round().clamp(-88.0, 88.0) as i8);
        }
        while self.tree.len > 0 && self.tree.whole_effect() > least_effect {
            for index in 0..self.tree.len {
                let t = self.tree.rough_t(index);
                if t <= 1.0 {
                    let spans = p5_of(self.tree, index).map(|part| [part - of_p5, part + of_p5]);
                    self.entries = self.widened(index, spans, t - of_t / FULL_LIMIT as f32);
                }
            }
            self.drop_held();
            self.halve(isa);
        }
        (0..self.tree.len).for_each(|index| self.entries = self.with_box(index));
        self.entries.map(|entry| if entry.size > 0 { entry } else { Entry::default() })
    }
}

/// The columns and rows of all the cells of p4 that a block can have.
fn cells_of(block: usize) -> impl Iterator<Item = [i32; 2]> {
    let rows = if block < IMAGINARY.first_block { 0..1 } else { P4_ZERO - 16..P4_ZERO + 16 };
    rows.flat_map(|row| (0..2 * P4_ZERO).map(move |column| [column, row]))
}

/// The value of `work` for each of these blocks, computed on all cores.
fn for_blocks<T: Send>(blocks: &[usize], work: impl Fn(&mut Tree<8>, usize) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let run = || {
        let mut tree = Tree::default();
        let own = std::iter::from_fn(|| blocks.get(next.fetch_add(1, Ordering::Relaxed)));
        Vec::from_iter(own.map(|&block| (block, work(&mut tree, block))))
    };
    let mut values: Vec<_> = std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = Vec::from_iter((0..cores).map(|_| scope.spawn(run)));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    values.sort_by_key(|(block, _)| *block);
    values.into_iter().map(|(_, value)| value).collect()
}

/// Whether the entries of one cell can be proved, after `change` has been applied to them.
pub(super) fn is_proved(
    tree: &mut Tree<8>,
    block: usize,
    [column, row]: [i32; 2],
    change: fn(Entry) -> Entry,
) -> bool {
    let rows = if block < IMAGINARY.first_block { [0, 1] } else { [row, -1] };
    let entries = rows.map(|row| change(Block::at(block).entry(column, row)));
    Cell::new(tree, block, [column, row]).is_none_or(|cell| cell.proves(entries, Isa::fastest()))
}

/// The cells of these blocks whose entries cannot be proved.
pub(super) fn unproved(blocks: &[usize]) -> Vec<(usize, [i32; 2])> {
    let of_block = |tree: &mut Tree<8>, block: usize| {
        let failed = cells_of(block).filter(|&cell| !is_proved(tree, block, cell, |entry| entry));
        Vec::from_iter(failed.map(|cell| (block, cell)))
    };
    for_blocks(blocks, of_block).concat()
}

/// The words at the start of the file, which hold the factors of each limit.
pub(super) fn factor_words() -> Vec<[u8; 4]> {
    let of_limit = |limit: u32| {
        let t = f64::from(limit) / f64::from(FULL_LIMIT);
        [1.0 / t, 1.0 / (t * t.sqrt()), 1.0 / (t * t), t * t * t.sqrt()]
    };
    let factors = [0.0; 4].into_iter().chain((1..=FULL_LIMIT).flat_map(of_limit));
    factors.map(|factor| (factor as f32).to_le_bytes()).collect()
}

/// Makes the whole file, which takes a core about a quarter of an hour.
pub(super) fn make_file() -> Vec<u8> {
    let of_block = |tree: &mut Tree<8>, block: usize| {
        let mut found = Vec::new();
        for [column, row] in cells_of(block) {
            let cell = Cell::new(tree, block, [column, row]);
            let entries = cell.map(|cell| cell.make(Isa::fastest())).unwrap_or_default();
            let placed = (row..).zip(entries).map(|(row, entry)| ([column, row], entry));
            found.extend(placed.filter(|(_, entry)| entry.size > 0));
        }
        found
    };
    let mut words = factor_words();
    let mut entries = Vec::new();
    for found in for_blocks(&Vec::from_iter(0..BLOCKS), of_block) {
        let along = |k: usize| found.iter().map(move |(place, _)| place[k] as u8);
        let low = [0, 1].map(|k| along(k).min().unwrap_or(0));
        let counts = [0, 1].map(|k| along(k).max().map_or(0, |high| high + 1 - low[k]));
        let first = entries.len();
        entries.resize(first + usize::from(counts[0]) * usize::from(counts[1]), Entry::default());
        for (place, entry) in &found {
            let [x, y] = [0, 1].map(|k| place[k] as usize - usize::from(low[k]));
            entries[first + x + y * usize::from(counts[0])] = *entry;
        }
        words.push(((FIRST_BLOCK_WORD + 2 * BLOCKS + first) as u32).to_le_bytes());
        words.push([low[0], low[1], counts[0], counts[1]]);
    }
    [words.as_flattened(), bytemuck::cast_slice(&entries)].concat()
}
