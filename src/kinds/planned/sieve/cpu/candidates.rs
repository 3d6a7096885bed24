//! Finds the planes of many candidates of a patch at once. It gives the same planes as
//! [`Listing::for_each_plane`].
//!
//! Most candidates have no plane, in no order that a CPU could predict. So no loop branches on a
//! test. Each test marks the candidates that pass, and those are then moved to the front of a list.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::CANDIDATES_AT_ONCE;
use crate::kinds::planned::sieve::planes::{Plane, moved, p4_of};
use crate::kinds::planned::sieve::records::{Listing, MAX_TABLES, Patch};
use crate::kinds::planned::sieve::stored::{LOOKUP_ORDER, StoredRegion};
use crate::kinds::planned::sieve::target_search::TargetSearch;

/// The list is emptied once it has [`CANDIDATES_AT_ONCE`] candidates, and gains at most as many at a
/// time.
const ROOM: usize = 2 * CANDIDATES_AT_ONCE;

/// The indices of the tables are computed for this many candidates side by side.
const SIDE_BY_SIDE: usize = 16;

type PerCandidate<T = u32> = [T; ROOM];

/// Some candidates of one patch.
pub(super) struct Candidates {
    pub len: usize,
    a4: [PerCandidate<i32>; 2],
    /// The index of each candidate's coset, and its number within that coset.
    sources: PerCandidate<[u32; 2]>,
    /// For a real K, the limit of each candidate's next lookup, and its rectangle so far.
    limits: PerCandidate,
    rectangles: PerCandidate<StoredRegion>,
    /// Each candidate's index in one table, and its mask in each table.
    indices: PerCandidate,
    masks: PerCandidate<[u32; MAX_TABLES]>,
    live: Live,
}

/// The indices of the candidates that have passed every test so far.
struct Live {
    indices: PerCandidate,
    len: usize,
    passed: PerCandidate<bool>,
}

impl Live {
    #[inline(always)]
    fn retain(&mut self, mut passes: impl FnMut(usize) -> bool) {
        for (passed, &k) in self.passed.iter_mut().zip(&self.indices).take(self.len) {
            *passed = passes(k as usize % ROOM);
        }
        self.keep_passed();
    }

    /// Moves the candidates that have passed to the front. This loop is apart from that of the tests,
    /// since a CPU may hold back every load until it knows the addresses of the earlier stores.
    #[inline(always)]
    fn keep_passed(&mut self) {
        let mut kept = 0usize;
        for start in (0..self.len).step_by(8) {
            let indices: [u32; 8] = *self.indices[start..].first_chunk().expect("there is room");
            let passed: [bool; 8] = *self.passed[start..].first_chunk().expect("there is room");
            for k in 0..8 {
                self.indices[kept % ROOM] = indices[k];
                kept = kept.wrapping_add(usize::from(passed[k] & (start + k < self.len)));
            }
        }
        self.len = kept;
    }
}

impl Candidates {
    pub fn new() -> Self {
        Self {
            len: 0,
            a4: [[0; _]; _],
            sources: [[0; _]; _],
            limits: [0; _],
            rectangles: [[[0.0; _]; _]; _],
            indices: [0; _],
            masks: [[0; _]; _],
            live: Live { indices: [0; _], len: 0, passed: [false; _] },
        }
    }

    /// Adds a coset's candidates with these `numbers`, and gives each its first test. The loop
    /// steps a4 and the maps of p4 from each candidate to the next.
    #[inline(always)]
    pub fn add<const IS_REAL: bool>(
        &mut self,
        search: &TargetSearch,
        listing: &Listing,
        index: u32,
        numbers: Range<u32>,
    ) {
        let coset = &listing.cosets[index as usize];
        let patch = &listing.patches[coset.patch as usize];
        let signs = listing.square_classes[coset.square_class as usize].signs;
        let stored = patch.stored;
        let p4_step = |step: [i32; 2]| {
            let [moved, unmoved] = [stored.p4(step), stored.p4([0; 2])];
            [moved[0].wrapping_sub(unmoved[0]), moved[1].wrapping_sub(unmoved[1])]
        };
        let basis = search.steps.a4_basis;
        let to_next_row = moved([0; 2], basis, 1i32.wrapping_sub_unsigned(patch.columns), 1);
        let steps = [(basis[0], p4_step(basis[0])), (to_next_row, p4_step(to_next_row))];
        let (mut a4, mut column) = match numbers.start {
            0 => (coset.a4, 0),
            first => (listing.a4(search, coset, first), first % patch.columns),
        };
        let mut p4 = p4_of(patch, a4);
        let mut len = self.len;
        for number in numbers {
            let k = len % ROOM;
            [self.a4[0][k], self.a4[1][k]] = a4;
            self.sources[k] = [index, number];
            let (passes, limit) = stored.first_look(IS_REAL, signs, p4);
            if IS_REAL {
                self.limits[k] = limit;
            }
            self.live.passed[k] = passes;
            len = len.wrapping_add(1);
            column = column.wrapping_add(1);
            let ends_row = column == patch.columns;
            column = select_unpredictable(ends_row, 0, column);
            let (of_a4, of_p4) = &steps[usize::from(ends_row)];
            a4 = [a4[0].wrapping_add(of_a4[0]), a4[1].wrapping_add(of_a4[1])];
            p4 = [p4[0].wrapping_add(of_p4[0]), p4[1].wrapping_add(of_p4[1])];
        }
        self.len = len;
    }

    /// Calls `visit` with each plane of the candidates, which are all of `patch`, and empties the list.
    /// Each table and each lookup of a real K has a loop of its own, so that the CPU waits for many
    /// loads at once.
    #[inline(always)]
    pub fn for_each_plane(
        &mut self,
        search: &TargetSearch,
        listing: &Listing,
        patch: &Patch,
        mut visit: impl FnMut(&Plane),
    ) {
        let Self { len, a4: [xs, ys], sources, limits, rectangles, indices, masks, live } = self;
        let len = std::mem::take(len).min(ROOM);
        live.len = len;
        (0..).zip(&mut live.indices[..len]).for_each(|(k, index)| *index = k);
        live.keep_passed();
        let coset_of = |k: usize| &listing.cosets[sources[k][0] as usize];
        for (table, lookup) in (0..MAX_TABLES).zip(search.table_lookups()) {
            for start in (0..len).step_by(SIDE_BY_SIDE) {
                for k in start..start + SIDE_BY_SIDE {
                    indices[k] = lookup.index([xs[k], ys[k]]) as u32;
                }
            }
            live.retain(
                #[inline(always)]
                |k| {
                    masks[k][table] = listing.mask(search, coset_of(k), table, indices[k] as usize);
                    masks[k][table] != 0
                },
            );
        }
        let is_real = search.steps.is_real == 1;
        for &i in if is_real { &LOOKUP_ORDER[..] } else { &[] } {
            live.retain(
                #[inline(always)]
                |k| {
                    let signs = listing.square_classes[coset_of(k).square_class as usize].signs;
                    let is_live;
                    (is_live, rectangles[k][i % 2], limits[k]) = patch.stored.in_embedding(
                        i % 2,
                        limits[k],
                        signs,
                        p4_of(patch, [xs[k], ys[k]]),
                    );
                    is_live
                },
            );
        }
        for &k in &live.indices[..live.len] {
            let k = k as usize % ROOM;
            let a4 = [xs[k], ys[k]];
            let stored =
                if is_real { rectangles[k] } else { patch.stored.around_disc(p4_of(patch, a4)) };
            if let Some(plane) = listing.plane_of(search, sources[k][0], sources[k][1], a4, stored)
            {
                plane.for_each_cell(search, masks[k], &mut visit);
            }
        }
    }
}
