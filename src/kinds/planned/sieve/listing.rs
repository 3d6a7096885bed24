//! Walks through a slice of a search, and lists the patches of each triple (a1, a2, a3) that belongs
//! to the unit's parts.

use std::ops::{ControlFlow, Range, RangeInclusive};
use std::sync::Arc;

use super::classes::{Lists, Wide, ZERO};
use super::geometry::{Centring, Embedding, Point, Window, over};
use super::layout::{END_OF_ITEM, Key, Layout, Segment, key_of, position};
use super::local::TableRow;
use super::patches::{PatchLister, TRIPLE_KEY_BITS, Terms, Triple};
use super::region::RegionRequest;
use super::stored::Outline;
use super::target_search::components;
use crate::kinds::planned::parts::block_of;
use crate::math::Element;
use crate::work::{Position, Slice};

/// These four constants are the costs, in nanoseconds, of stepping through one row of a2 or a3, of
/// examining one value, of computing the bounds for one a3, and of finding the classes of one pair.
const ROW_COST: f64 = 20.0;
const VALUE_COST: f64 = 20.0;
const BOUNDS_COST: f64 = 150.0;
const PAIR_COST: f64 = 2000.0;
/// The most items whose values of a2 are collected and sorted at once, and the approximate number of
/// values of a3 that are collected and sorted at once.
const ITEMS_AT_ONCE: u64 = 1 << 18;
const A3S_AT_ONCE: f64 = 1024.0;

/// Lists the patches of one batch, which are all of one target.
#[derive(Default)]
pub(super) struct Lister {
    pub patches: PatchLister,
    pub target: usize,
    a2s: Vec<Wide>,
    a3s: Vec<Wide>,
}

/// A pair (a1, a2), with the bounds on its a3.
struct Pair<'a> {
    coefficients: [Element; 2],
    p2: Point,
    least_t: Point,
    embedding: Embedding,
    window: Window,
    /// `corner` is the least a3 of the pair's rectangle, from which keys are counted. `rows` is the
    /// range of y(a3).
    corner: Wide,
    rows: RangeInclusive<i64>,
    lists: Lists<'a>,
    centring: Centring,
    /// The pair's row in the table at each prime, if the prime has a table and tables are used.
    table_rows: Vec<Option<Arc<TableRow>>>,
}

impl Lister {
    /// Lists `slice` from its start until the batch is full, and returns where it stopped.
    pub fn list(&mut self, layout: &Layout, slice: &Slice, terms: &Terms) -> Position {
        let mut next = slice.start;
        while next < slice.end {
            let segment = layout.segment_at(next.item as u64);
            let is_other_target = segment.target != self.target && !self.patches.is_empty();
            if is_other_target || self.patches.is_full(terms.capacity) {
                break;
            }
            self.target = segment.target;
            let end = segment.items.end.min(next.item as u64 + ITEMS_AT_ONCE);
            let end = Position::before(end.into()).min(slice.end);
            if let ControlFlow::Break(stop) =
                self.list_segment(layout, segment, &(next..end), terms)
            {
                return stop;
            }
            next = end;
        }
        next
    }

    /// Lists a slice that lies within one segment. It collects the values of a2 that are in the
    /// classes and in the unit's parts, sorts them by item, and lists each pair in turn. If the batch
    /// fills up, it breaks with the position at which to resume.
    fn list_segment(
        &mut self,
        layout: &Layout,
        segment: &Segment,
        slice: &Slice,
        terms: &Terms,
    ) -> ControlFlow<Position> {
        let classes = &layout.target(segment.target).classes;
        let a1 = layout.family.subfield.a1_at(segment.a1_index);
        let window = layout.geometry.window(2, [0.0; 2]);
        let first_item = slice.start.item as u64;
        let last_item = slice.end.item as u64 - u64::from(key_of(slice.end) == 0);
        let rows = segment.row_of(first_item)..=segment.row_of(last_item);
        let values = (last_item + 1 - first_item) as f64;
        let (modulus, offsets) = classes.cosets(&classes.given_a1(segment.a1_index), 0, values);
        let columns = |y| {
            let [low, high] = segment.embedding.columns(window, y);
            [low.max(segment.corner.x), high.min(segment.corner.x + segment.columns as i64 - 1)]
        };
        let mut a2s = std::mem::take(&mut self.a2s);
        a2s.clear();
        for offset in offsets {
            modulus.walk(offset, terms.parts.own_digits(&[a1]), &rows, columns, |a2| a2s.push(a2));
        }
        a2s.retain(|&a2| (first_item..=last_item).contains(&segment.item_of(a2)));
        a2s.sort_unstable_by_key(|a2| (a2.y, a2.x));
        let flow = a2s.iter().try_for_each(|&a2| {
            let item = segment.item_of(a2);
            let start = if item == first_item { key_of(slice.start) } else { 0 };
            let end =
                if u128::from(item) == slice.end.item { key_of(slice.end) } else { END_OF_ITEM };
            if item > first_item && self.patches.is_full(terms.capacity) {
                return ControlFlow::Break(position(item, 0));
            }
            self.patches.listing_cost += PAIR_COST;
            let Some(pair) = Pair::new(layout, segment, a2, terms) else {
                return ControlFlow::Continue(());
            };
            self.list_pair(layout, &pair, start..end, terms).map_break(|key| position(item, key))
        });
        self.patches.listing_cost += rows.count() as f64 * ROW_COST;
        self.a2s = a2s;
        flow
    }

    /// Lists the triples of a pair that have these keys, a few rows of a3 at a time. If the batch
    /// fills up, it breaks with the key at which to resume. That key is always after the first, so
    /// every call makes progress.
    fn list_pair(
        &mut self,
        layout: &Layout,
        pair: &Pair,
        keys: Range<Key>,
        terms: &Terms,
    ) -> ControlFlow<Key> {
        let classes = &layout.target(self.target).classes;
        let own = terms.parts.own_digits(&pair.coefficients);
        let values = pair.window.area() / pair.embedding.cell_area();
        let (modulus, offsets) = classes.cosets(&pair.lists, 1, values);
        let own_share = (own.last + 1 - own.first) as f64 / own.digit.radix as f64;
        let listed = values * own_share * offsets.len() as f64 / modulus.norm() as f64;
        let wanted = A3S_AT_ONCE.max(4.0 * offsets.len() as f64);
        let rows_at_once =
            (pair.rows.clone().count() as f64 * (wanted / listed).min(1.0)) as i64 + 1;
        let row_of = |key: Key| pair.corner.y + (key >> (TRIPLE_KEY_BITS + 20)) as i64;
        let last_row = row_of(keys.end - 1).min(*pair.rows.end());
        for first_row in
            (row_of(keys.start).max(*pair.rows.start())..=last_row).step_by(rows_at_once as usize)
        {
            let rows = first_row..=last_row.min(first_row + rows_at_once - 1);
            let mut a3s = std::mem::take(&mut self.a3s);
            a3s.clear();
            for &offset in &offsets {
                modulus.walk(
                    offset,
                    own,
                    &rows,
                    |y| pair.embedding.columns(pair.window, y),
                    |a3| a3s.push(a3),
                );
            }
            a3s.sort_unstable_by_key(|a3| (a3.y, a3.x));
            let flow = self.list_triples(layout, pair, &a3s, &keys, terms);
            let walked = rows.count() as f64 * offsets.len() as f64 / modulus.basis()[1].y as f64;
            self.patches.listing_cost += walked * ROW_COST + a3s.len() as f64 * VALUE_COST;
            self.a3s = a3s;
            flow?;
            let next_row = first_row + rows_at_once;
            if next_row <= last_row && self.patches.is_full(terms.capacity) {
                return ControlFlow::Break(
                    ((next_row - pair.corner.y) as Key) << (TRIPLE_KEY_BITS + 20),
                );
            }
        }
        ControlFlow::Continue(())
    }

    /// Lists the patches of the triple for each of `a3s`. A triple is skipped if it is outside
    /// `keys`, if its window of a4 misses the unit's blocks, if its lower bounds on t exceed the size
    /// limit, or if no class allows it.
    fn list_triples(
        &mut self,
        layout: &Layout,
        pair: &Pair,
        a3s: &[Wide],
        keys: &Range<Key>,
        terms: &Terms,
    ) -> ControlFlow<Key> {
        let geometry = &layout.geometry;
        let search = layout.target(self.target);
        let [a1, a2] = pair.coefficients;
        let a4_map = geometry.embedding(4, ZERO);
        let pair_window = geometry.window(4, pair.least_t);
        let reach = a4_map.corners(pair_window)[1] + Element::new(2, 2);
        let area_of_class = search.classes.moduli[2].norm() as f64 * a4_map.cell_area();
        let costs = terms.costs.with_survivors(search.forecast.survival);
        let mut lists = Vec::new();
        for &a3 in a3s {
            // A window's margin can put an a3 one column before the corner, so 1 is added to keep the
            // offset from being negative.
            let [x, y] = [(a3.x - pair.corner.x + 1) as Key, (a3.y - pair.corner.y) as Key];
            let first_key = (y << 20 | x) << TRIPLE_KEY_BITS;
            let own_keys =
                keys.start.max(first_key)..keys.end.min(first_key + (1 << TRIPLE_KEY_BITS));
            if own_keys.is_empty() {
                continue;
            }
            if first_key > keys.start && self.patches.is_full(terms.capacity) {
                return ControlFlow::Break(first_key);
            }
            let [x3, y3] = components(a3);
            let coefficients = [a1, a2, Element::new(x3, y3)];
            let centred = pair.centring.of(a3);
            // The window of a4 is centred on −k4/5⁴.
            let centre = Element::new(-centred[2].x / 625, -centred[2].y / 625);
            let blocks = terms.parts.own_digits(&coefficients);
            if !blocks.is_whole()
                && blocks.surely_misses([centre - reach, centre + reach].map(block_of))
            {
                continue;
            }
            self.patches.listing_cost += BOUNDS_COST;
            let p3 = geometry.point(3, over(centred[1], 125.0));
            let outline = match terms.is_plain() {
                true => Some(geometry.least_t(pair.p2, p3))
                    .filter(|&t| geometry.slack(t) >= 0.0)
                    .map(|t| Outline::of_window(geometry.window(4, t), t)),
                false => Outline::new(geometry.is_real, pair.p2, p3),
            };
            let Some(outline) = &outline else { continue };
            let Some(window) = outline.window.meet(pair_window) else { continue };
            let class_count = search.classes.narrow(&pair.lists, (1, a3), &mut lists);
            if class_count == 0.0 {
                continue;
            }
            let request = RegionRequest {
                geometry,
                p2: pair.p2,
                p3,
                least_t: outline.least_t,
                window,
                // A density of 0 would drop the triple, which no estimate may do.
                plane_density: class_count * search.forecast.planes_per_class.max(1e-3)
                    / area_of_class,
                frame: &search.frame,
                costs,
                isa: terms.isa,
            };
            let triple = Triple {
                outline,
                search,
                terms,
                table_rows: &pair.table_rows,
                coefficients,
                centred,
                embedding: geometry.embedding(4, centred[2]),
                corner: centre - reach,
                blocks,
                lists: &lists,
                class_count,
                class_density: class_count / area_of_class,
                request,
                keys: (own_keys.start - first_key) as u64..(own_keys.end - first_key) as u64,
            };
            self.patches.list(&triple).map_break(|key| first_key + Key::from(key))?;
        }
        ControlFlow::Continue(())
    }
}

impl<'a> Pair<'a> {
    /// Builds the pair of a segment's a1 and this a2. Returns `None` if the bounds or the classes
    /// leave no a3.
    fn new(layout: &'a Layout, segment: &Segment, a2: Wide, terms: &Terms) -> Option<Self> {
        let geometry = &layout.geometry;
        let [x2, y2] = components(a2);
        let coefficients = [layout.family.subfield.a1_at(segment.a1_index), Element::new(x2, y2)];
        let centring = Centring::new(geometry.field, coefficients);
        let [p2, k3, ..] = centring.constants;
        let p2 = geometry.point(2, over(p2, 25.0));
        let least_t = Some(geometry.least_t_of_pair(p2)).filter(|&t| geometry.slack(t) >= 0.0)?;
        let embedding = geometry.embedding(3, k3);
        let window = geometry.window(3, least_t);
        let [corner, last] = embedding.corners(window);
        // If a1 = 0, a normalised quintic has y(a3) ≥ 0.
        let rows = if segment.a1_index == 0 { 0 } else { corner.y }..=last.y;
        let search = layout.target(segment.target);
        let lists = search.classes.given_pair(segment.a1_index, a2);
        let has_a3 = !rows.is_empty() && lists.iter().all(|list| !list.is_empty());
        let tables = search.tables.iter().map(|used| used.as_ref().filter(|_| terms.uses_tables));
        has_a3.then(|| Self {
            centring,
            table_rows: tables.map(|used| Some(used?.table.row(segment.a1_index, a2))).collect(),
            coefficients,
            p2,
            least_t,
            embedding,
            window,
            corner,
            rows,
            lists,
        })
    }
}
