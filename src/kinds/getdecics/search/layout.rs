//! Numbering the pairs (a2, a5) of a unit, so that its search can be cut anywhere.
//!
//! Each vector gets a box of numbers: rows of a5, columns of a5, values of a2. The disc of a5
//! does not fill the box, so some numbers stand for no pair. Checkpoints store these numbers.

use std::ops::{ControlFlow, Range, RangeInclusive};

use super::bounds_pack::{A5Values, BoundsPack};
use super::pack::Pack;
use super::{A3A4Bounds, Coset, VectorBounds};
use crate::kinds::getdecics::unit::{DecicUnit, Vector};
use crate::math::{Element, Quintic};
use crate::work::{Position, Slice};

/// The position before a triple. Within a pair, positions go by the second component of a3, its
/// first, and the second component of a4.
pub(crate) fn before_triple(pair: u128, a3: Element) -> Position {
    Position { item: pair, within: [a3.y, a3.x, i32::MIN] }
}

/// The position before the row of a triple whose a4 have this second component.
pub(crate) fn at_row(mut triple: Position, row: i32) -> Position {
    triple.within[2] = row;
    triple
}

/// An admitted a2 and a5 of one vector.
#[derive(Clone, Copy)]
pub(crate) struct Pair<'a> {
    pub number: u128,
    /// The vector's index in its unit.
    pub vector: u32,
    /// The quintic with a3 and a4 zero.
    pub g: Quintic,
    pub bounds: &'a A3A4Bounds,
}

/// The box of one vector.
#[derive(Debug)]
struct Block {
    vector: u32,
    numbers: Range<u128>,
    rows: RangeInclusive<i64>,
    width: u128,
    a2s: Range<usize>,
}

/// The numbering of one unit.
#[derive(Debug)]
pub(crate) struct Layout {
    blocks: Vec<Block>,
    a2s: Vec<Element>,
}

fn overlap(a: RangeInclusive<i64>, b: &RangeInclusive<i64>) -> RangeInclusive<i64> {
    *a.start().max(b.start())..=*a.end().min(b.end())
}

fn length(range: &RangeInclusive<i64>) -> u128 {
    if range.is_empty() { 0 } else { u128::from(range.end().abs_diff(*range.start())) + 1 }
}

impl Layout {
    pub fn new(unit: &DecicUnit) -> Self {
        Self::thinned(unit, 1)
    }

    /// The least stride at which a thinned layout holds at most about `most` values of a2.
    pub fn stride_for(unit: &DecicUnit, most: f64) -> usize {
        let box_of_a2 = |vector: &Vector| {
            let (coset, disc) =
                (Coset::new(unit, vector.c2), VectorBounds::new(unit, vector).a2_disc());
            let rows = length(&overlap(coset.rows(disc), &unit.ranges.j2));
            (rows * u128::from(coset.widest_row(disc)).min(length(&unit.ranges.i2))) as f64
        };
        (unit.vectors.iter().map(box_of_a2).sum::<f64>() / most).sqrt().ceil().max(1.0) as usize
    }

    /// A layout with a random one in `stride`² of the values of a2. Past 1 it only serves estimates.
    pub fn thinned(unit: &DecicUnit, stride: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(0);
        let (mut blocks, mut a2s, mut next) = (Vec::new(), Vec::new(), 0);
        let ranges = &unit.ranges;
        for (vector, index) in unit.vectors.iter().zip(0..) {
            let bounds = VectorBounds::new(unit, vector);
            let (coset, disc) = (Coset::new(unit, vector.c2), bounds.a2_disc());
            let first_a2 = a2s.len();
            for j in
                overlap(coset.rows(disc), &ranges.j2).skip(random.usize(..stride)).step_by(stride)
            {
                let columns = overlap(coset.columns(disc, j), &ranges.i2);
                let row =
                    columns.skip(random.usize(..stride)).step_by(stride).map(|i| coset.point(j, i));
                a2s.extend(row.filter(|&a2| bounds.admits_a2(a2)));
            }
            let (coset, disc) = (Coset::new(unit, vector.c5), bounds.a5_disc());
            let rows = overlap(coset.rows(disc), &ranges.j5);
            let width = u128::from(coset.widest_row(disc)).min(length(&ranges.i5));
            let numbers = next..next + length(&rows) * width * (a2s.len() - first_a2) as u128;
            next = numbers.end;
            if !numbers.is_empty() {
                blocks.push(Block {
                    vector: index,
                    numbers,
                    rows,
                    width,
                    a2s: first_a2..a2s.len(),
                });
            }
        }
        Self { blocks, a2s }
    }

    /// The whole search.
    pub fn whole(&self) -> Slice {
        let end = self.blocks.last().map_or(0, |block| block.numbers.end);
        Position::before(0)..Position::before(end)
    }

    /// How many combinations of a vector and an a2 there are.
    pub fn a2_count(&self) -> usize {
        self.a2s.len()
    }

    /// Visits the pairs that `slice` touches, in order, until `visit` breaks. Bounds are computed
    /// for L values of a5 at once, which changes only the speed.
    #[inline(always)]
    pub fn walk<const L: usize, T>(
        &self,
        unit: &DecicUnit,
        slice: &Slice,
        mut visit: impl FnMut(Pair) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        self.walk_packs(
            unit,
            slice,
            |_: &BoundsPack<L>| (),
            #[inline(always)]
            |pair, _, _| visit(pair),
        )
    }

    /// This is [`Self::walk`] for a caller that derives more from each pack of bounds. `visit` also
    /// gets what `derive` gave, and the index of the pair's a5 in that pack.
    #[inline(always)]
    pub fn walk_packs<const L: usize, D, T>(
        &self,
        unit: &DecicUnit,
        slice: &Slice,
        derive: impl Fn(&BoundsPack<L>) -> D,
        mut visit: impl FnMut(Pair, &D, usize) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        let ends_inside_a_pair = slice.end > Position::before(slice.end.item);
        let wanted = slice.start.item..slice.end.item + u128::from(ends_inside_a_pair);
        let first = self.blocks.partition_point(|block| block.numbers.end <= wanted.start);
        let blocks =
            self.blocks[first..].iter().take_while(|block| block.numbers.start < wanted.end);
        let mut rows = blocks.flat_map(|block| block.rows(unit, wanted.clone()));
        let (mut row, mut cells) = (rows.next(), Cells::new());
        let mut all_bounds = [None; L];
        loop {
            cells.count = 0;
            while let Some(current) = &mut row
                && !current.fill(&mut cells)
            {
                row = rows.next();
            }
            if cells.count == 0 {
                return ControlFlow::Continue(());
            }
            let pack = BoundsPack::new(unit.field, &cells.values);
            let derived = derive(&pack);
            pack.unpack(&mut all_bounds);
            for (k, cell) in cells.places.iter().zip(&all_bounds).enumerate().take(cells.count) {
                let (&Some(Cell { block, number, a5 }), Some(bounds)) = cell else { continue };
                let (a1, zero) = (unit.vectors[block.vector as usize].a1, Element::default());
                let skipped = wanted.start.saturating_sub(number) as usize;
                let numbers = number.max(wanted.start)..wanted.end;
                for (number, &a2) in
                    numbers.zip(&self.a2s[block.a2s.start + skipped..block.a2s.end])
                {
                    let g = Quintic([a1, a2, zero, zero, a5]);
                    visit(Pair { number, vector: block.vector, g, bounds }, &derived, k)?;
                }
            }
        }
    }
}

/// An a5 that may be admitted, and the number of its first pair.
#[derive(Clone, Copy)]
struct Cell<'a> {
    block: &'a Block,
    number: u128,
    a5: Element,
}

/// The a5 whose bounds are computed together. Only the first `count` are in use.
struct Cells<'a, const L: usize> {
    places: [Option<Cell<'a>>; L],
    values: A5Values<Pack<L>>,
    count: usize,
}

impl<const L: usize> Cells<'_, L> {
    #[inline(always)]
    fn new() -> Self {
        let unused = A5Values { c: 100.0, b10: 1.0, trace: 2.0, y: 0.0 };
        Self { places: [None; L], values: A5Values::all(unused), count: 0 }
    }
}

/// What is left of a row of a5.
struct Row<'a> {
    block: &'a Block,
    bounds: VectorBounds,
    coset: Coset,
    j: i64,
    columns: Range<i64>,
    /// The column at the left edge of the box, and the number of its first pair.
    edge: (i64, u128),
}

impl Block {
    /// The rows of a5 that hold the `wanted` numbers, cut to them.
    fn rows(&self, unit: &DecicUnit, wanted: Range<u128>) -> impl Iterator<Item = Row<'_>> {
        let vector = &unit.vectors[self.vector as usize];
        let bounds = VectorBounds::new(unit, vector);
        let (coset, disc) = (Coset::new(unit, vector.c5), bounds.a5_disc());
        let per_a5 = self.a2s.len() as u128;
        let first = wanted.start.saturating_sub(self.numbers.start) / per_a5;
        let end = (wanted.end.min(self.numbers.end) - self.numbers.start).div_ceil(per_a5);
        (first / self.width..end.div_ceil(self.width)).map(move |row| {
            let j = self.rows.start() + row as i64;
            let all = overlap(coset.columns(disc, j), &unit.ranges.i5);
            let (row_start, left) = (row * self.width, *all.start());
            let cells = [first.saturating_sub(row_start), (end - row_start).min(length(&all))];
            let [from, to] = cells.map(|cell| left.saturating_add(cell as i64));
            Row {
                block: self,
                bounds,
                coset,
                j,
                columns: from..to,
                edge: (left, self.numbers.start + row_start * per_a5),
            }
        })
    }
}

impl<'a> Row<'a> {
    /// Moves the row's next a5 into `cells`, and says whether those are full.
    #[inline(always)]
    fn fill<const L: usize>(&mut self, cells: &mut Cells<'a, L>) -> bool {
        let Self { block, bounds, coset, j, edge, .. } = *self;
        let (Range { start: mut i, end }, mut count) = (self.columns.clone(), cells.count);
        if i < end {
            let mut a5 = coset.point(j, i);
            while i < end && count < L {
                if let Some(values) = bounds.a5_values(a5) {
                    let number = edge.1 + u128::from((i - edge.0) as u64) * block.a2s.len() as u128;
                    cells.places[count] = Some(Cell { block, number, a5 });
                    cells.values.set(count, values);
                    count += 1;
                }
                // Only the step past the row's end can wrap.
                (i, a5.x) = (i + 1, a5.x.wrapping_add(coset.modulus.m11));
            }
        }
        (self.columns.start, cells.count) = (i, count);
        count == L
    }
}
