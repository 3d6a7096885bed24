//! Cuts the values of a4 of one triple into patches whose size suits a device.
//!
//! The values of a4 are numbered by keys along a Z-shaped curve, on which every aligned rectangle of
//! 4·2ⁿ by 2ⁿ values is one range of keys. The exponent n is the rectangle's level. So each device
//! can take rectangles of the size that suits it, and all devices agree on what a position means. The
//! keys of the special planes come after the keys of the curve.

mod cosets;
mod patch;

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use cosets::Joiner;
use patch::candidate_ranges;

use super::classes::{Class, Wide};
use super::costs::DeviceCosts;
use super::geometry::{Embedding, Window, smaller};
use super::local::TableRow;
use super::records::Listing;
use super::region::{Cover, RegionRequest};
use super::special::{SHARES, Special};
use super::stored::Outline;
use super::target_search::TargetSearch;
use crate::device::Isa;
use crate::kinds::planned::parts::{BLOCK_SIDES, OwnDigits, Parts, block_of};
use crate::math::Element;

/// The number of bits of a key that give the position within one triple.
pub(super) const TRIPLE_KEY_BITS: u32 = 56;
/// The level of a rectangle that is one block of a4, and the level of a rectangle that is large
/// enough to hold any window of a4.
const BLOCK_LEVEL: u32 = 9;
const TOP_LEVEL: u32 = 24;
const _: () = assert!(BLOCK_SIDES[0] == 4 << BLOCK_LEVEL && BLOCK_SIDES[1] == 1 << BLOCK_LEVEL);
const FIRST_SPECIAL_KEY: u64 = 1 << (2 * TOP_LEVEL);
/// `MOST_A4S` is the most values of a4 that one patch may have in all its classes. A patch's
/// candidates also fill a box around those values, and may be `MOST_IN_PATCH` for each of at most 16
/// square classes. A batch is full once it has more than `MOST_CANDIDATES` candidates. So a batch's
/// count of candidates stays below 2³¹.
const MOST_A4S: f64 = (1 << 21) as f64;
const MOST_IN_PATCH: f64 = (1 << 25) as f64;
const MOST_CANDIDATES: u32 = 1 << 29;
/// A triple gets refined regions if sieving its stored ones would cost more than this many nanoseconds
/// of a host thread. The first number is for an imaginary K, and the second for a real one.
const REFINING_COSTS: [f64; 2] = [6e6, 3e5];
/// The costs, in nanoseconds, of listing one patch apart from its trees, and of testing one point of
/// a special plane.
const PATCH_COST: f64 = 1000.0;
const SPECIAL_COST: f64 = 60.0;

/// The limits at which a batch is full.
#[derive(Clone, Copy, Debug)]
pub(super) struct ListingLimits {
    /// The limits on the estimated nanoseconds that the host spends on listing, and that the device
    /// spends on sieving.
    pub listing: f64,
    pub sieving: f64,
    pub bytes: usize,
}

/// The settings for listing a batch: the unit's parts, and the costs and capacity of the device.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub parts: Parts,
    pub costs: DeviceCosts,
    pub capacity: ListingLimits,
    pub isa: Isa,
    /// Whether the tables of square classes are used. The reference engine leaves them out, and
    /// sieves every cell for every square class.
    pub uses_tables: bool,
}

impl Terms {
    /// Whether the listing is for the reference engine, which sieves whole windows.
    pub fn is_plain(&self) -> bool {
        self.costs.worth == 0.0
    }
}

/// A triple with its bounds and classes.
pub(super) struct Triple<'a> {
    pub search: &'a TargetSearch,
    pub terms: &'a Terms,
    pub outline: &'a Outline,
    /// The row of the triple's pair in the table at each prime. Without a row, every cell is sieved.
    pub table_rows: &'a [Option<Arc<TableRow>>],
    pub coefficients: [Element; 3],
    /// The triple's centred coefficients, as [`centred`](super::geometry::centred) returns them.
    pub centred: [Wide; 4],
    /// `embedding` maps a4 to the scaled p4. `corner` is an a4 whose components are below those of
    /// every a4 in the window.
    pub embedding: Embedding,
    pub corner: Wide,
    /// The range of digits that a block of a4 must have to belong to the unit's parts.
    pub blocks: OwnDigits,
    /// `lists` holds the triple's congruence classes at each prime. `class_count` is the number of
    /// ways to take one at each prime, and `class_density` is the number of values of a4 in those classes
    /// for each unit of the window's area.
    pub lists: &'a [&'a [Class]],
    pub class_count: f64,
    pub class_density: f64,
    /// The request for the regions of the triple's whole window of p4.
    pub request: RegionRequest<'a>,
    /// The keys that are to be listed.
    pub keys: Range<u64>,
}

/// An aligned rectangle of a4.
#[derive(Clone, Copy)]
struct Rectangle {
    corner: Wide,
    level: u32,
    first_key: u64,
}

/// The part of a triple's window of p4 that may still have planes.
#[derive(Clone, Copy)]
struct Live {
    window: Window,
    corners: [Wide; 2],
    /// The estimated share of this part's area that has planes.
    share: f64,
}

/// A piece of work on one special plane: the rows that belong to a range of its shares. The plane's
/// patch is in [`PatchLister::special_listing`].
pub(super) struct SpecialWork {
    pub special: Special,
    pub cosets: Range<u32>,
    pub shares: Range<u64>,
}

/// The patches of a batch, and the buffers that list them.
#[derive(Default)]
pub(super) struct PatchLister {
    pub listing: Listing,
    /// The special planes, which the host sieves.
    pub special_listing: Listing,
    pub special_work: Vec<SpecialWork>,
    /// The nanoseconds that the host and the device are estimated to take.
    pub listing_cost: f64,
    pub sieving_cost: f64,
    /// The number of triples for which regions were computed.
    pub triples: u64,
    /// Whether the current triple gets refined regions, its planes in one unit of the area of p4, and
    /// the points in one of those planes.
    refines: bool,
    plane_density: f64,
    in_plane: f64,
    specials: Vec<Special>,
    cover: Cover,
    joiner: Joiner,
}

/// The intersection of two rectangles of a4, or `None` if it is empty. Each rectangle is given by its
/// least and its greatest corner.
fn meet([low, high]: [Wide; 2], [other_low, other_high]: [Wide; 2]) -> Option<[Wide; 2]> {
    let low = Element::new(low.x.max(other_low.x), low.y.max(other_low.y));
    let high = Element::new(high.x.min(other_high.x), high.y.min(other_high.y));
    (low.x <= high.x && low.y <= high.y).then_some([low, high])
}

impl PatchLister {
    pub fn clear(&mut self) {
        self.listing.clear();
        self.special_listing.clear();
        self.special_work.clear();
        self.listing_cost = 0.0;
        self.sieving_cost = 0.0;
        self.triples = 0;
    }

    pub fn is_empty(&self) -> bool {
        self.listing.patches.is_empty() && self.special_work.is_empty()
    }

    pub fn is_full(&self, capacity: ListingLimits) -> bool {
        self.listing_cost > capacity.listing
            || self.sieving_cost > capacity.sieving
            || self.listing.bytes() + self.special_listing.bytes() > capacity.bytes
            || self.listing.candidates > MOST_CANDIDATES
    }

    /// Lists the patches of a triple. If the batch fills up, it breaks with the key at which to
    /// resume, which is always after the first key.
    pub fn list(&mut self, triple: &Triple) -> ControlFlow<u64> {
        self.triples += 1;
        self.joiner.forget();
        if !self.choose_regions(triple) {
            return ControlFlow::Continue(());
        }
        let has_specials = triple.search.square_classes.iter().any(|class| class.is_special == 1);
        self.specials = if has_specials {
            Special::of_triple(triple.search.field, triple.centred)
        } else {
            Vec::new()
        };
        if triple.keys.start < FIRST_SPECIAL_KEY {
            self.list_window(triple)?;
        }
        (0..self.specials.len()).try_for_each(|index| self.list_special(triple, index))
    }

    /// Decides whether the triple gets refined regions. Refining is costly, so a triple that seems to
    /// deserve it first has its planes counted from its cosets. Returns `false` if it has no plane.
    #[inline(always)]
    fn choose_regions(&mut self, triple: &Triple) -> bool {
        let RegionRequest { geometry, frame, plane_density, costs, .. } = triple.request;
        self.plane_density = plane_density;
        self.in_plane = triple.outline.region_area * frame.density();
        let least_cost = REFINING_COSTS[usize::from(geometry.is_real)];
        let is_costly =
            |own: &Self| costs.worth * own.cost(triple, triple.outline.live_area) > least_cost;
        self.refines = is_costly(self);
        if self.refines {
            let mut planes = 0.0;
            for square_class in 0..triple.search.square_classes.len() {
                let masks = &mut self.listing.masks;
                self.joiner.for_each(triple, square_class, masks, |class| planes += class.planes);
            }
            self.plane_density = f64::from(planes) * triple.class_density / triple.class_count;
            self.refines = is_costly(self);
        }
        self.refines |= triple.terms.is_plain();
        if self.refines {
            self.in_plane = triple.search.forecast.in_plane;
        }
        self.plane_density > 0.0
    }

    /// Lists the patches of the triple's window of a4. The whole window, or each of the unit's blocks
    /// in it, is cut into rectangles.
    fn list_window(&mut self, triple: &Triple) -> ControlFlow<u64> {
        let window = triple.request.window;
        let share = smaller(triple.outline.live_area / window.area(), 1.0);
        let live = Live { window, corners: triple.embedding.corners(window), share };
        let is_whole =
            triple.blocks.is_whole() && self.fits(triple, live.window.area(), live.share);
        let has_all_keys = triple.keys.start == 0 && triple.keys.end >= FIRST_SPECIAL_KEY;
        // Nearly every triple of a small family is one patch, and needs no rectangles.
        if is_whole && has_all_keys && Self::has_few_candidates(triple, live.corners, live.window) {
            self.list_patch(triple, live.corners, live.window);
            return ControlFlow::Continue(());
        }
        let first_block = block_of(triple.corner);
        let corner_of = |block: Wide| {
            Element::new(
                (2 * block.x - 1) * BLOCK_SIDES[0] / 2,
                (2 * block.y - 1) * BLOCK_SIDES[1] / 2,
            )
        };
        if triple.blocks.is_whole() {
            let whole =
                Rectangle { corner: corner_of(first_block), level: TOP_LEVEL, first_key: 0 };
            return self.list_rectangle(triple, live, whole);
        }
        // The unit has only some of the blocks. The blocks are numbered row by row, and each block
        // has its own Z-shaped curve of keys.
        // The margin of the triple's window can reach below the corner, where no quintic lies.
        let [first, last] = live.corners.map(block_of);
        let first = Element::new(first.x.max(first_block.x), first.y.max(first_block.y));
        for y in first.y..=last.y {
            for x in triple.blocks.runs(y, [first.x, last.x]).flatten() {
                let number = ((y - first_block.y) << 14 | (x - first_block.x)) as u64;
                let corner = corner_of(Element::new(x, y));
                self.list_rectangle(
                    triple,
                    live,
                    Rectangle {
                        corner,
                        level: BLOCK_LEVEL,
                        first_key: number << (2 * BLOCK_LEVEL),
                    },
                )?;
            }
        }
        ControlFlow::Continue(())
    }

    /// The estimated cost, in nanoseconds, of the planes in this area of p4, if all of the area has
    /// planes.
    fn cost(&self, triple: &Triple, area: f64) -> f64 {
        area * self.plane_density * triple.request.costs.plane(self.in_plane)
    }

    /// Splits the estimated cost of some of a triple's planes into the nanoseconds of the device, and
    /// those of the host, which runs the exact tests on the survivors.
    fn device_and_host_time(&self, triple: &Triple, cost: f64) -> [f64; 2] {
        let costs = triple.terms.costs;
        let of_device =
            cost * costs.plane(self.in_plane) / triple.request.costs.plane(self.in_plane);
        [of_device, (cost - of_device) * costs.host_time()]
    }

    /// Whether a rectangle with this area of p4 is small enough to be one patch. `share` is the share
    /// of the area that has planes.
    fn fits(&self, triple: &Triple, area: f64, share: f64) -> bool {
        let [of_device, of_host] =
            self.device_and_host_time(triple, self.cost(triple, area * share));
        let ListingLimits { listing, sieving, .. } = triple.terms.capacity;
        area * triple.class_density <= MOST_A4S && of_device <= sieving && of_host <= listing
    }

    /// Whether a patch would have at most [`MOST_IN_PATCH`] candidates for each square class.
    #[inline(always)]
    fn has_few_candidates(triple: &Triple, corners: [Wide; 2], window: Window) -> bool {
        let [columns, rows] = candidate_ranges(triple, corners, window);
        (columns[1] - columns[0] + 1.0) * (rows[1] - rows[0] + 1.0) * triple.class_count
            <= MOST_IN_PATCH
    }

    /// Lists a rectangle as one patch if it is small enough and lies within the keys to be listed.
    /// Otherwise it lists the rectangle's four quarters in turn.
    fn list_rectangle(
        &mut self,
        triple: &Triple,
        live: Live,
        rectangle: Rectangle,
    ) -> ControlFlow<u64> {
        let Rectangle { corner, level, first_key } = rectangle;
        let end_key = first_key + (1 << (2 * level));
        let last = corner + Element::new((4 << level) - 1, (1 << level) - 1);
        let corners = meet([corner, last], live.corners)
            .filter(|_| first_key < triple.keys.end && end_key > triple.keys.start);
        let window = corners.and_then(|corners| triple.embedding.window(corners).meet(live.window));
        let (Some(corners), Some(window)) = (corners, window) else {
            return ControlFlow::Continue(());
        };
        let sides = corners[1] - corners[0];
        let area = window
            .area()
            .min((sides.x + 1) as f64 * (sides.y + 1) as f64 * triple.embedding.cell_area());
        let is_within_keys = triple.keys.start <= first_key && end_key <= triple.keys.end;
        let is_one_patch = is_within_keys
            && self.fits(triple, area, live.share)
            && Self::has_few_candidates(triple, corners, window);
        if level > 0 && !is_one_patch {
            return (0..4).try_for_each(|quarter: i64| {
                let level = level - 1;
                let corner = corner
                    + Element::new((quarter % 2) * (4 << level), (quarter / 2) * (1 << level));
                let first_key = first_key + ((quarter as u64) << (2 * level));
                self.list_rectangle(triple, live, Rectangle { corner, level, first_key })
            });
        }
        if first_key > triple.keys.start && self.is_full(triple.terms.capacity) {
            return ControlFlow::Break(first_key);
        }
        self.list_patch(triple, corners, window);
        ControlFlow::Continue(())
    }

    /// Lists one patch, and counts its cost.
    #[inline(always)]
    fn list_patch(&mut self, triple: &Triple, corners: [Wide; 2], window: Window) {
        let cost = self.add_patch(triple, corners, window, None);
        let [of_device, of_host] = self.device_and_host_time(triple, cost);
        self.sieving_cost += of_device;
        self.listing_cost += of_host + PATCH_COST + self.cover.take_cost();
    }

    /// Lists the triple's special plane with this index. The plane's rows are divided into shares,
    /// and each piece of work takes as many shares as a batch has room for.
    fn list_special(&mut self, triple: &Triple, index: usize) -> ControlFlow<u64> {
        let special = self.specials[index];
        let corners = [special.a4; 2];
        let window = triple.embedding.window(corners).meet(triple.request.window);
        let Some(window) = window.filter(|_| triple.blocks.holds(block_of(special.a4))) else {
            return ControlFlow::Continue(());
        };
        let forecast = triple.search.forecast;
        let cost_of_share =
            SPECIAL_COST * forecast.in_plane * forecast.planes_per_class.max(1.0) / SHARES as f64;
        let at_once =
            (triple.terms.capacity.listing / cost_of_share).clamp(1.0, SHARES as f64) as u64;
        let first_key = FIRST_SPECIAL_KEY + index as u64 * SHARES;
        let end_key = triple.keys.end.min(first_key + SHARES);
        for key in (triple.keys.start.max(first_key)..end_key).step_by(at_once as usize) {
            if key > triple.keys.start && self.is_full(triple.terms.capacity) {
                return ControlFlow::Break(key);
            }
            let first_coset = self.special_listing.cosets.len() as u32;
            self.add_patch(triple, corners, window, Some(special));
            let cosets = first_coset..self.special_listing.cosets.len() as u32;
            if cosets.is_empty() {
                break;
            }
            let shares = key - first_key..end_key.min(key + at_once) - first_key;
            self.listing_cost +=
                (shares.end - shares.start) as f64 * cost_of_share + self.cover.take_cost();
            self.special_work.push(SpecialWork { special, cosets, shares });
        }
        ControlFlow::Continue(())
    }
}
