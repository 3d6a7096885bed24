//! The plane sieve on a CPU, in four stages.
//!
//! 1. [`candidates`] finds the values of a4 that have planes.
//! 2. [`strips`] cuts the region of each plane into strips of 64 columns.
//! 3. [`words`] sieves each row of a strip as one word, by the patterns of the first places.
//! 4. [`points`] tests the few points that are left at the other places.
//!
//! Each stage collects many items before the next stage takes them, so that the CPU can work on
//! several items at once. The loops run over short arrays of a fixed length, and are inlined into
//! [`Lanes::run`], so the compiler turns them into the vector instructions of each instruction set.
//! They use wrapping arithmetic only to avoid overflow checks. The comments in `records.rs` state the
//! bounds that keep that arithmetic exact.

mod candidates;
mod points;
mod strips;
mod words;

use candidates::Candidates;
use words::WordSieve;

use super::records::{FEW_PATTERNS, Listing, MAX_PATTERNS, Survivor};
use super::target_search::TargetSearch;
use crate::device::lanes::Lanes;
use crate::device::{Isa, with_lanes};

/// The numbers of candidates, of strips and of points that are collected for the next stage.
const CANDIDATES_AT_ONCE: usize = 256;
const STRIPS_AT_ONCE: usize = 64;
const POINTS_AT_ONCE: usize = 512;

/// The survivors of a listing, with counts of the work that was done.
#[derive(Default)]
pub(super) struct Sieved {
    pub survivors: Vec<Survivor>,
    /// The number of planes that were sieved, and the number of points in their strips. A GPU does
    /// not count the points.
    pub planes: u64,
    pub points: u64,
}

/// Sieves all the planes of a listing.
pub(super) fn sieve(isa: Isa, search: &TargetSearch, listing: &Listing) -> Sieved {
    let mut sieved = Sieved::default();
    let mut word_sieve = WordSieve::new(search, listing);
    let mut strips = Vec::new();
    let mut left = Vec::new();
    let mut candidates = Candidates::new();
    for (coset_index, coset) in (0..).zip(&listing.cosets) {
        let patch = &listing.patches[coset.patch as usize];
        let ends_patch = listing
            .cosets
            .get(coset_index as usize + 1)
            .is_none_or(|next| next.patch != coset.patch);
        for first in (0..patch.candidates).step_by(CANDIDATES_AT_ONCE) {
            let numbers = first..patch.candidates.min(first + CANDIDATES_AT_ONCE as u32);
            let is_last = ends_patch && numbers.end == patch.candidates;
            with_lanes!(isa, lanes => lanes.run(#[inline(always)] || match search.steps.is_real {
                1 => candidates.add::<true>(search, listing, coset_index, numbers),
                _ => candidates.add::<false>(search, listing, coset_index, numbers),
            }));
            if candidates.len < CANDIDATES_AT_ONCE && !is_last {
                continue;
            }
            with_lanes!(isa, lanes => lanes.run(#[inline(always)] || {
                candidates.for_each_plane(search, listing, patch, #[inline(always)] |plane| {
                    sieved.planes += 1;
                    strips::cut_plane(search, plane, &mut strips);
                });
            }));
            for strips in strips.chunks(STRIPS_AT_ONCE) {
                let (words, patch) = (&mut word_sieve, coset.patch);
                sieved.points += with_lanes!(isa, lanes => match search.patterns.tables.len() {
                    ..=FEW_PATTERNS => lanes.run(#[inline(always)] || words.sieve::<FEW_PATTERNS>(lanes, patch, strips, &mut left)),
                    _ => lanes.run(#[inline(always)] || words.sieve::<MAX_PATTERNS>(lanes, patch, strips, &mut left)),
                });
                if left.len() >= POINTS_AT_ONCE {
                    points::test(isa, search, &mut left, &mut sieved.survivors);
                }
            }
            strips.clear();
        }
    }
    points::test(isa, search, &mut left, &mut sieved.survivors);
    sieved
}
