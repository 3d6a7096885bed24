//! These tests check that every device keeps the points that the plain method keeps, and that the
//! plain method keeps exactly the points that exact arithmetic keeps.

use fastrand::Rng;

use super::{family, unit, whole_unit};
use crate::device::tests::usable_cards;
use crate::device::{Access, Isa};
use crate::kinds::planned::exact::Decider;
use crate::kinds::planned::sieve::costs::DeviceCosts;
use crate::kinds::planned::sieve::layout::Layout;
use crate::kinds::planned::sieve::listing::Lister;
use crate::kinds::planned::sieve::patches::{ListingLimits, Terms};
use crate::kinds::planned::sieve::probe::Probe;
use crate::kinds::planned::sieve::records::{Listing, Survivor};
use crate::kinds::planned::sieve::target_search::TargetSearch;
use crate::kinds::planned::sieve::{cpu, gpu, plain, points};
use crate::math::{Completion, PrimeIdeal, discriminant};
use crate::work::Position;

/// Real and imaginary families, with tiny planes and huge ones, and with small steps and large ones.
const FAMILIES: [(i64, &str, u32); 9] = [
    (-1, "5^14", 1000),
    (6, "2^18*3^9", 1000),
    (10, "2^18*5^14", 1000),
    (-10, "2^16*5^14", 1000),
    (30, "2^19*3^9*5^14", 1000),
    (-30, "2^19*3^9*5^13", 1000),
    (-7, "2^14*11^4", 1000),
    (105, "3^8*5^14*7^4", 700),
    (-163, "163^4*199^6", 600),
];

/// Calls `test` with small listings from the middle of each family's search. The square classes of
/// each listing are tested at only a few random places, so that many points survive.
fn for_each_sample(mut test: impl FnMut(&TargetSearch, &Listing)) {
    for (seed, (radicand, norm, scale)) in (0..).zip(FAMILIES) {
        let rng = &mut Rng::with_seed(seed);
        // A large family is cut into many parts by a3. One part has few values of a3, so the listing
        // soon gets past the edge of a pair's window.
        let family = family(radicand, norm, scale);
        let of_a3 = (points(&family) / 1e13).clamp(1.0, 1e5) as u32 | 1;
        let unit = unit(&family, 1000, [1, of_a3, 1], [0, 0]);
        let layout = Layout::new(&unit.family, unit.depth);
        let capacity = ListingLimits { listing: 3e6, sieving: 2e5, bytes: 1 << 18 };
        let costs = DeviceCosts { worth: 10.0, ..DeviceCosts::CPU };
        let terms =
            Terms { parts: unit.parts, costs, capacity, isa: Isa::fastest(), uses_tables: true };
        let mut lister = Lister::default();
        let mut survivors = 0;
        let mut next = Position::before(u128::from(layout.segments[0].items.end / 4));
        while survivors < 100 {
            lister.patches.clear();
            next = lister.list(&layout, &(next..Position::before(layout.items.into())), &terms);
            let search = layout.target(lister.target);
            let listing = &mut lister.patches.listing;
            let wanted = (search.forecast.in_plane.max(2.0).log2() as usize).min(12);
            for class in &mut listing.square_classes {
                let chosen = rng.choose_multiple(0..search.places.len().min(24), wanted);
                class.keeps_large = 1;
                class.places = chosen.iter().fold(0, |places, k| places | 1 << k);
            }
            let count = plain::sieve(search, listing).len();
            if count > 0 {
                test(search, listing);
            }
            survivors += count;
        }
    }
}

/// Checks that a device's `survivors` include all those of the plain method. A device may also sieve
/// points beyond a region, so a sample of its survivors is checked in exact arithmetic.
fn assert_agrees(
    name: &str,
    search: &TargetSearch,
    listing: &Listing,
    mut survivors: Vec<Survivor>,
) {
    survivors.sort_unstable();
    for survivor in plain::sieve(search, listing) {
        assert!(
            survivors.binary_search(&survivor).is_ok(),
            "{name} lost {survivor:?} over {:?}",
            search.field
        );
    }
    for &survivor in survivors.iter().step_by(survivors.len() / 200 + 1) {
        assert!(
            has_right_symbols(search, listing, survivor),
            "{name} kept {survivor:?} over {:?}",
            search.field
        );
    }
}

fn has_right_symbols(search: &TargetSearch, listing: &Listing, survivor: Survivor) -> bool {
    let disc = discriminant(search.field, &listing.quintic(search, survivor).unwrap());
    let class =
        listing.square_classes[listing.cosets[survivor.coset as usize].square_class as usize];
    let mut tested = search.places.iter().enumerate().filter(|(k, _)| class.places >> k & 1 == 1);
    disc == Default::default()
        || tested.all(|(k, place)| {
            let mut above = PrimeIdeal::above(search.field, place.p()).into_iter();
            let ideal = above.find(|ideal| ideal.w_residue == place.w).unwrap();
            let (valuation, local) = Completion::of(ideal).classify_exactly(&disc);
            valuation > 0 || u64::from(local != 0) == class.symbols >> k & 1
        })
}

#[test]
fn every_instruction_set_agrees_with_the_plain_method() {
    for_each_sample(|search, listing| {
        for isa in Isa::available() {
            assert_agrees(isa.name(), search, listing, cpu::sieve(isa, search, listing).survivors);
        }
    });
}

#[test]
fn the_kernels_agree_with_the_plain_method() {
    for card in usable_cards() {
        let mut slot = Access::default().gpu(card.clone()).open().unwrap().remove(0);
        for_each_sample(|search, listing| match gpu::sieve(&mut *slot, search, listing) {
            Ok(gpu::Answer::Sieved(sieved)) => {
                // A GPU does not count the planes that have no point.
                assert!(sieved.planes <= cpu::sieve(Isa::fastest(), search, listing).planes);
                assert_agrees(&card.label(), search, listing, sieved.survivors);
            }
            Ok(_) => panic!("the list is large enough"),
            Err(fault) => panic!("{fault}"),
        });
    }
}

/// At the depth 0 no place is tested, so every point of the regions survives the sieve.
#[test]
fn the_kernels_drop_most_survivors_that_are_too_large_and_no_other() {
    for card in usable_cards() {
        let mut slot = Access::default().gpu(card.clone()).open().unwrap().remove(0);
        let mut dropped = 0;
        for (radicand, norm, scale) in [
            (-1, "2^16*3^8", 1000),
            (5, "2^16*5^13", 700),
            (-15, "3^6*5^8", 600),
            (6, "2^18*3^9", 800),
            (77, "7^3*11^4", 700),
        ] {
            let unit = whole_unit(&family(radicand, norm, scale), Some(0));
            let layout = Layout::new(&unit.family, unit.depth);
            let capacity = ListingLimits { listing: 1.5e6, sieving: 150.0, bytes: 1 << 18 };
            let costs = DeviceCosts { survivor: 30.0, ..DeviceCosts::of_gpu(0) };
            let terms = Terms {
                parts: unit.parts,
                costs,
                capacity,
                isa: Isa::fastest(),
                uses_tables: true,
            };
            let decider = Decider::new(&unit.family);
            let mut lister = Lister::default();
            let mut next = Position::before(u128::from(layout.segments[0].items.end / 3));
            let mut small = 0;
            let mut large = 0;
            let end = Position::before(layout.items.into());
            while next < end && (small < 100 || large < 10_000) {
                lister.patches.clear();
                next = lister.list(&layout, &(next..end), &terms);
                let search = layout.target(lister.target);
                let listing = &lister.patches.listing;
                let survivors = plain::sieve(search, listing);
                if survivors.is_empty() {
                    continue;
                }
                let Ok(gpu::Answer::Sieved(mut sieved)) = gpu::sieve(&mut *slot, search, listing)
                else {
                    panic!("{unit}: the kernels gave no list")
                };
                sieved.survivors.sort_unstable();
                for survivor in survivors {
                    let g = listing.quintic(search, survivor).unwrap();
                    let is_kept = sieved.survivors.binary_search(&survivor).is_ok();
                    if decider.check_size(&g).is_ok() {
                        assert!(is_kept, "{unit}: {g}");
                        small += 1;
                    } else {
                        large += 1;
                        dropped += usize::from(!is_kept);
                    }
                }
            }
            assert!(small >= 100, "{unit}: {small}");
        }
        assert!(dropped > 35_000, "{dropped}");
    }
}

#[test]
fn the_plain_method_keeps_exactly_the_discriminants_with_the_right_symbols() {
    for_each_sample(|search, listing| {
        let mut left = 300;
        for coset in 0..listing.cosets.len() as u32 {
            listing.for_each_plane(search, coset, |plane| {
                let mut test = plain::point_test(search, plane);
                for column in 0..left.min(20) {
                    let survivor = Survivor {
                        coset,
                        candidate: plane.candidate,
                        a5: plane.a5(search, column, 1),
                    };
                    assert_eq!(
                        test(column, 1).is_some(),
                        has_right_symbols(search, listing, survivor)
                    );
                    left -= 1;
                }
            });
        }
    });
}

#[test]
fn the_audit_of_the_probe_notices_a_lost_survivor() {
    let unit = whole_unit(&family(5, "2^16*5^13", 1000), None);
    let layout = Layout::new(&unit.family, unit.depth);
    let capacity = ListingLimits { listing: 1e7, sieving: 1e6, bytes: 1 << 18 };
    let terms = Terms {
        parts: unit.parts,
        costs: DeviceCosts::CPU,
        capacity,
        isa: Isa::fastest(),
        uses_tables: true,
    };
    let mut lister = Lister::default();
    let start = Position::before(u128::from(layout.segments[0].items.end / 4));
    lister.list(&layout, &(start..Position::before(layout.items.into())), &terms);
    let search = layout.target(lister.target);
    let listing = &mut lister.patches.listing;
    let probe = Probe::add(listing, search, &mut Rng::with_seed(1)).unwrap();
    let mut survivors = cpu::sieve(Isa::fastest(), search, listing).survivors;
    survivors.sort_unstable();
    probe.check(listing, search, &survivors, true).unwrap();
    let lost = plain::sieve(search, listing)
        .into_iter()
        .find(|survivor| survivor.coset == probe.coset)
        .unwrap();
    survivors.retain(|&survivor| survivor != lost);
    assert!(probe.check(listing, search, &survivors, true).is_err());
}
