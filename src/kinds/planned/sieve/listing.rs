//! Walking a slice of a search down to the blocks of a4 that belong to the unit's part.

use std::sync::Arc;

use super::block::{BlockLister, Capacity, Triple};
use super::classes::Wide;
use super::costs::Costs;
use super::geometry::{centred, over};
use super::layout::{Layout, Pair, PairBounds, narrow};
use super::parts::{Block, OwnBlocks};
use super::region::Request;
use super::screen::ScreenPatterns;
use super::special::Special;
use crate::device::Isa;
use crate::math::Element;
use crate::work::{Position, Slice};

/// The nanoseconds that looking at one a3 costs, and going on to its bounds.
const A3_COSTS: [f64; 2] = [20.0, 150.0];

/// Lists the planes of one batch, which are all of one target.
#[derive(Default)]
pub(super) struct Lister {
    pub blocks: BlockLister,
    pub target: usize,
    /// The patterns of its latest batch, which it keeps alive for the next one.
    pub screen_patterns: Option<Arc<ScreenPatterns>>,
    a3s: Vec<Wide>,
}

/// What a batch is listed for.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    /// The unit's part, and the number of parts.
    pub part: [u32; 2],
    pub costs: Costs,
    pub capacity: Capacity,
    pub isa: Isa,
}

impl Lister {
    /// Lists `slice` from its start until the batch is full, and returns where it stopped.
    pub fn list(&mut self, layout: &Layout, slice: &Slice, terms: &Terms) -> Position {
        let mut next = slice.start;
        while next < slice.end {
            let (index, end) = layout.pair_at(next.item as u64);
            let pair = &layout.pairs[index];
            let is_other =
                pair.target as usize != self.target && !self.blocks.planes.triples.is_empty();
            if is_other || self.blocks.is_full(terms.capacity) {
                break;
            }
            self.target = pair.target as usize;
            let end = Position::before(end.into()).min(slice.end);
            next = self.list_pair(layout, pair, &(next..end), terms);
            if next < end {
                break;
            }
        }
        next
    }

    fn list_pair(
        &mut self,
        layout: &Layout,
        pair: &Pair,
        slice: &Slice,
        terms: &Terms,
    ) -> Position {
        let (geometry, target) = (&layout.geometry, &layout.targets[self.target]);
        let bounds = layout.bounds(pair.a1_index, pair.a2).expect("the pair has items");
        let PairBounds { p2, embedding, window, .. } = bounds;
        let row = |item: u128| i64::from(pair.first_row) + (item as u64 - pair.first_item) as i64;
        let ends_between = slice.end == Position::before(slice.end.item);
        let rows = row(slice.start.item)..=row(slice.end.item) - i64::from(ends_between);
        let lists = target.classes.given_pair(pair.a1_index as usize, pair.a2.widen());
        let (modulus, offsets) =
            target.classes.cosets(&lists, 1, window.area() / embedding.cell_area());
        let (a1, widest) = (layout.a1(pair.a1_index), geometry.window(4, bounds.least_t));
        // The window of a4 is around −k4/5⁴, where k4 is linear in a3.
        let k4 = centred(geometry.field, [a1, pair.a2, Element::default()])[2];
        let reach = geometry.embedding(4, Wide::default()).corners(widest)[1] + Element::new(2, 2);
        let corners = |a3: Wide| {
            let offset = geometry.field.mul(a1.widen(), a3).times(250) - k4;
            let centre = Element::new(offset.x / 625, offset.y / 625);
            [centre - reach, centre + reach]
        };
        let mut looked_at = offsets.len();
        self.a3s.clear();
        for offset in offsets {
            let visit = |a3| {
                let triple = [a1, pair.a2, narrow(a3)];
                looked_at += 1;
                if terms.part[1] == 1
                    || !OwnBlocks::new(triple, terms.part, corners(a3), 0).is_surely_empty()
                {
                    self.a3s.push(a3);
                }
            };
            modulus.walk(offset, &rows, |y| embedding.columns(window, y), visit);
        }
        self.a3s.sort_unstable_by_key(|a3| (a3.y, a3.x));

        let (mut narrowed, mut has_begun) = (Vec::new(), false);
        let (costs, passes_specials) = (target.costs(terms.costs), target.passes_special_planes());
        let basis = target.steps.basis.map(|step| geometry.point(5, over(step, 1.0)));
        let plane_area =
            target.classes.moduli[2].norm() as f64 * geometry.embedding(4, k4).cell_area();
        let uses_table = target.forecast.wants_table(&costs);
        let most_a4s = target.forecast.planes_in_piece() * target.classes.moduli[2].norm() as f64;
        self.blocks.planes.are_screened = costs.has_screen;
        for &a3 in &self.a3s {
            let item = u128::from(pair.first_item + (a3.y - i64::from(pair.first_row)) as u64);
            let position = |[y, x]: [i32; 2]| Position { item, within: [a3.x as i32, y, x] };
            if position([i32::MAX; 2]) < slice.start || position([i32::MIN; 2]) >= slice.end {
                continue;
            }
            self.blocks.listing_cost += A3_COSTS[1];
            let coefficients: [Element; 3] = [a1, pair.a2, narrow(a3)];
            let offsets = centred(geometry.field, coefficients);
            let p3 = geometry.point(3, over(offsets[1], 125.0));
            let least_t = geometry.least_t(p2, p3);
            if geometry.slack(least_t) < 0.0 {
                continue;
            }
            let count = target.classes.narrow(&lists, (1, a3), &mut narrowed);
            if count == 0.0 {
                continue;
            }
            let mut request = Request {
                geometry: *geometry,
                p2,
                p3,
                least_t,
                window: geometry.window(4, least_t),
                plane_density: count / plane_area,
                basis,
                costs,
                uses_table,
                isa: terms.isa,
            };
            let Some(window) = self.blocks.start_triple(&request) else { continue };
            request.window = window;
            let specials = match passes_specials {
                true => Special::of_triple(geometry.field, offsets),
                false => Vec::new(),
            };
            let embedding = geometry.embedding(4, offsets[2]);
            let triple = Triple {
                coefficients,
                k5: offsets[3],
                embedding,
                request,
                lists: &narrowed,
                specials,
            };
            let halvings = Block::halvings_for([2 * reach.x, 2 * reach.y], most_a4s / count);
            for block in
                OwnBlocks::new(coefficients, terms.part, embedding.corners(window), halvings).iter()
            {
                let first = narrow(block.corners()[0]);
                let position = position([first.y, first.x]);
                if slice.contains(&position) {
                    if has_begun && self.blocks.is_full(terms.capacity) {
                        return position;
                    }
                    self.blocks.list(target, &triple, block);
                    has_begun = true;
                }
            }
        }
        self.blocks.listing_cost += looked_at as f64 * A3_COSTS[0];
        slice.end
    }
}
