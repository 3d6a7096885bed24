//! The probe, which catches a device that errs.
//!
//! Nearly every plane has no survivor, so a device that loses survivors would seldom be noticed. Each
//! batch therefore gets a probe: a copy of one of its planes that is tested at only a few random
//! places, so that several points survive. A device lists and sieves the probe like any other plane,
//! and must return every survivor that the plain method finds in it.

use fastrand::Rng;

use super::plain::{Region, point_test};
use super::planes::Plane;
use super::records::{Coset, Listing, Patch, SquareClass, Survivor};
use super::target_search::TargetSearch;
use crate::device::WrongAnswer;

/// The most random candidates that are tried in the search for a plane that has points.
const TRIES: usize = 4096;
/// The most points of the probe that the host tests. The limit applies both to the search for the
/// first survivor and to an audit.
const MOST_TESTS: usize = 1 << 14;

/// A batch's probe, given by the index of its coset. That coset has exactly one plane.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    pub coset: u32,
}

/// Estimates the number of points in a plane from the length of its middle row.
fn points_in(search: &TargetSearch, plane: &Plane) -> usize {
    let region = Region::new(search, plane);
    let rows = region.rows();
    let in_middle = region.columns(rows.start().midpoint(*rows.end())).count();
    in_middle * rows.count()
}

impl Probe {
    /// Adds a copy of a random plane to the listing, unless no plane with points is found.
    pub fn add(listing: &mut Listing, search: &TargetSearch, rng: &mut Rng) -> Option<Self> {
        let tries = TRIES.min(4 * listing.candidates as usize);
        let (patch, coset, masks, points) = (0..tries).find_map(|_| {
            let index = rng.u32(..listing.cosets.len() as u32);
            let coset = listing.cosets[index as usize];
            let candidate = rng.u32(..listing.patches[coset.patch as usize].candidates);
            let (plane, masks) = listing.first_plane(search, index, candidate)?;
            let points = points_in(search, &plane);
            (points > 0).then_some((*plane.patch, Coset { a4: plane.a4, ..coset }, masks, points))
        })?;
        // Each place halves the points, so choose as many places as leave about sixteen survivors. A
        // very large plane keeps more, so that the host finds a survivor among the points that it
        // tests.
        let wanted =
            points.ilog2().saturating_sub(4).min(10).max(points.ilog2().saturating_sub(12));
        let chosen = rng.choose_multiple(0..search.places.len(), wanted as usize);
        let places = chosen.iter().fold(0, |places, k| places | 1 << k);
        // The copy keeps one random cell of a5 in each table.
        let mut first_masks = [0; _];
        for ((first, mask), lookup) in first_masks.iter_mut().zip(masks).zip(search.table_lookups())
        {
            let cell = rng.choice(Vec::from_iter((0..32).filter(|cell| mask >> cell & 1 == 1)))?;
            let bit = search.mask_positions[lookup.index(coset.a4)];
            *first = listing.masks.len() as u32;
            listing.masks.extend([1 << (bit % 32 + cell); 32]);
        }
        let probe = Self { coset: listing.cosets.len() as u32 };
        let square_class = listing.square_classes.len() as u32;
        listing.square_classes.push(SquareClass {
            places,
            keeps_large: 1,
            ..listing.square_classes[coset.square_class as usize]
        });
        listing.cosets.push(Coset {
            patch: listing.patches.len() as u32,
            square_class,
            first_masks,
            ..coset
        });
        listing.patches.push(Patch {
            first_candidate: listing.candidates,
            first_coset: probe.coset,
            candidates: 1,
            columns: 1,
            ..patch
        });
        listing.candidates += 1;
        listing.most_planes += 1.0;
        Some(probe)
    }

    /// Checks the device's `survivors`, which must be sorted. The host searches the probe from a
    /// random row on, and the first survivor that it finds must be in the list. An audit goes on
    /// through the rest of the plane, up to [`MOST_TESTS`] points, and checks every survivor.
    pub fn check(
        self,
        listing: &Listing,
        search: &TargetSearch,
        survivors: &[Survivor],
        is_audit: bool,
    ) -> Result<(), WrongAnswer> {
        let mut has_all = true;
        listing.for_each_plane(search, self.coset, |plane| {
            let region = Region::new(search, plane);
            let rows = region.rows();
            let start = if rows.is_empty() { 0 } else { fastrand::i64(rows.clone()) };
            let rows = (start..=*rows.end()).chain(*rows.start()..start);
            let points = rows.flat_map(|row| region.columns(row).map(move |column| (column, row)));
            let mut test = point_test(search, plane);
            let expected = points.take(MOST_TESTS).filter_map(|(column, row)| test(column, row));
            let mut expected = expected.take(if is_audit { usize::MAX } else { 1 });
            has_all = expected.all(|survivor| survivors.binary_search(&survivor).is_ok());
        });
        WrongAnswer::unless(has_all, "it lost a survivor")
    }
}
