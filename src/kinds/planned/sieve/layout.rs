//! The order of a unit's search: by target, a1, a2, a3 and a4.
//!
//! An item is one value of a2, for one target and one a1. Every a2 in a bounding rectangle is an
//! item, whether or not it is in the classes and the unit's parts, so nothing has to be listed in
//! advance. A position within an item is a [`Key`]. The items and keys are computed with operations
//! that round alike on every machine.

use std::ops::Range;
use std::sync::OnceLock;

use super::classes::{Wide, normalised_share};
use super::estimate::{TargetChoices, choose};
use super::geometry::{Embedding, Geometry, centred};
use super::target_search::TargetSearch;
use crate::kinds::planned::family::Family;
use crate::math::Element;
use crate::work::{Checksum, Position};

/// This version must change whenever the meaning of a [`Key`] or an item changes in a way that the
/// hash in [`Layout::numbering`] does not cover. A test pins both the numbering and the meaning of a
/// position.
const NUMBERING_VERSION: u32 = 3;

/// A position within an item, in 96 bits. The top 20 bits hold y(a3) and the next 20 hold x(a3), both
/// counted from the corner of the rectangle of a3. The lowest 56 bits hold the position within the
/// triple.
pub(super) type Key = u128;
pub(super) const END_OF_ITEM: Key = 1 << 96;

pub(super) fn position(item: u64, key: Key) -> Position {
    let word = |shift: u32| ((key >> shift) as u32 ^ 1 << 31).cast_signed();
    Position { item: item.into(), within: [word(64), word(32), word(0)] }
}

pub(super) fn key_of(position: Position) -> Key {
    position
        .within
        .iter()
        .fold(0, |key, word| key << 32 | Key::from(word.cast_unsigned() ^ 1 << 31))
}

/// The items of one target and one a1.
pub(super) struct Segment {
    pub target: usize,
    /// The index 3u + v of the segment's a1 = u + v·√D.
    pub a1_index: u32,
    /// The map from a2 to the scaled p2.
    pub embedding: Embedding,
    /// `corner` is the a2 of the first item, and `columns` is the number of items in each row of the
    /// rectangle of a2.
    pub corner: Wide,
    pub columns: u64,
    pub items: Range<u64>,
    /// The estimated share of the unit's work that comes before this segment, and the share that is
    /// in this segment.
    share_before: f64,
    share: f64,
}

impl Segment {
    /// The item of an a2 in the segment's rectangle.
    pub fn item_of(&self, a2: Wide) -> u64 {
        self.items.start
            + (a2.y - self.corner.y) as u64 * self.columns
            + (a2.x - self.corner.x) as u64
    }

    /// The y(a2) of one of the segment's items.
    pub fn row_of(&self, item: u64) -> i64 {
        self.corner.y + ((item - self.items.start) / self.columns) as i64
    }
}

pub(super) struct Layout {
    pub family: Family,
    pub geometry: Geometry,
    depth: u32,
    /// The choices for each target, with its prepared search. A target is prepared only when the
    /// search reaches it.
    targets: Vec<(TargetChoices, OnceLock<TargetSearch>)>,
    pub segments: Vec<Segment>,
    pub items: u64,
}

impl Layout {
    pub fn new(family: &Family, depth: Option<u32>) -> Self {
        let family = family.clone();
        let geometry = Geometry::new(&family);
        let depth = depth.unwrap_or(u32::MAX);
        let mut layout =
            Self { family, geometry, depth, targets: Vec::new(), segments: Vec::new(), items: 0 };
        for target in layout
            .family
            .targets()
            .iter()
            .filter(|target| !target.possible_square_classes().is_empty())
        {
            layout.add_target(choose(&layout.family, target, depth));
        }
        let sum: f64 = layout.segments.iter().map(|segment| segment.share).sum();
        let mut before = 0.0;
        for segment in &mut layout.segments {
            segment.share /= sum;
            segment.share_before = before;
            before += segment.share;
        }
        layout
    }

    fn add_target(&mut self, chosen: TargetChoices) {
        let zero = Element::default();
        let density = |a1_index: u32| {
            let densities =
                chosen.choices.iter().map(|choice| choice.prime.classes.density(a1_index).points);
            densities.product::<f64>() * normalised_share(a1_index)
        };
        let sum: f64 = (0..9).map(density).sum();
        for a1_index in (0..9).filter(|&a1_index| density(a1_index) > 0.0) {
            let [offset, ..] =
                centred(self.geometry.field, [self.family.subfield.a1_at(a1_index), zero, zero]);
            let embedding = self.geometry.embedding(2, offset);
            let [mut corner, last] = embedding.corners(self.geometry.window(2, [0.0; 2]));
            if normalised_share(a1_index) < 1.0 {
                corner.y = corner.y.max(0);
            }
            let [columns, rows] =
                [last.x - corner.x, last.y - corner.y].map(|span| (span + 1).max(0) as u64);
            let items = self.items..self.items + columns * rows;
            self.items = items.end;
            if !items.is_empty() {
                let share = chosen.forecast.cost * density(a1_index) / sum;
                let target = self.targets.len();
                self.segments.push(Segment {
                    target,
                    a1_index,
                    embedding,
                    corner,
                    columns,
                    items,
                    share_before: 0.0,
                    share,
                });
            }
        }
        self.targets.push((chosen, OnceLock::new()));
    }

    pub fn target(&self, index: usize) -> &TargetSearch {
        let (chosen, search) = &self.targets[index];
        search.get_or_init(|| TargetSearch::new(&self.family, chosen, self.depth))
    }

    /// A hash of everything that the meaning of a position depends on. That is the segments, and also
    /// the classes and tables of each target, because they decide how the rows of a special plane are
    /// numbered. So a checkpoint that was made with other cost constants is never misread.
    pub fn numbering(&self) -> u32 {
        let mut text = format!("{NUMBERING_VERSION}");
        for Segment { target, a1_index, corner, columns, items, .. } in &self.segments {
            text +=
                &format!(" {target} {a1_index} {} {} {columns} {}", corner.x, corner.y, items.end);
        }
        for choice in self.targets.iter().flat_map(|(chosen, _)| &chosen.choices) {
            let ideal = choice.prime.ideal;
            let exponents =
                choice.prime.classes.exponents().map(|exponent| exponent.to_string()).join(",");
            text +=
                &format!(" {} {} {exponents} {}", ideal.p, ideal.w_residue, choice.extra_digits());
        }
        let Checksum([a, b, c, d, ..]) = Checksum::of(text.as_bytes());
        // Setting the top bit keeps the hash distinct from 1, the numbering in checkpoints of earlier
        // releases.
        u32::from_le_bytes([a, b, c, d]) | 1 << 31
    }

    /// The segment that has this item.
    pub fn segment_at(&self, item: u64) -> &Segment {
        &self.segments[self.segments.partition_point(|segment| segment.items.end <= item)]
    }

    pub fn share_before(&self, position: Position) -> f64 {
        if position.item >= self.items.into() {
            return 1.0;
        }
        let segment = self.segment_at(position.item as u64);
        let Range { start, end } = segment.items;
        let within = key_of(position) as f64 / END_OF_ITEM as f64;
        let done = ((position.item as u64 - start) as f64 + within.min(0.5)) / (end - start) as f64;
        // Most of the work is in the middle rows of a2, so progress follows an S-shaped curve. If
        // normalising leaves only y(a2) ≥ 0, the segment starts at the middle row, and follows only
        // the second half of the curve.
        let smooth = |x: f64| x * x * x * (10.0 + x * (6.0 * x - 15.0));
        let is_halved = normalised_share(segment.a1_index) < 1.0;
        let done = if is_halved { 2.0 * smooth(0.5 + done / 2.0) - 1.0 } else { smooth(done) };
        segment.share_before + done * segment.share
    }
}
