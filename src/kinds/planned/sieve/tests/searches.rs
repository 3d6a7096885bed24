//! These tests search small families completely. They compare the result with the search that uses no
//! classes, and with the same search cut into parts and slices in many ways.

use bytemuck::cast_slice;

use super::{Finds, family, fastest, prepared, search, search_whole, unit, whole_unit};
use crate::device::{DeviceFault, GpuProgram, Isa, Shape, Slot};
use crate::kinds::planned::exact::{Find, UnitDecider};
use crate::kinds::planned::parts::{Parts, Rule};
use crate::kinds::planned::reference;
use crate::kinds::planned::sieve::costs::DeviceCosts;
use crate::kinds::planned::sieve::cpu;
use crate::kinds::planned::sieve::layout::{Key, Layout, position};
use crate::kinds::planned::sieve::listing::Lister;
use crate::kinds::planned::sieve::patches::{ListingLimits, Terms};
use crate::kinds::planned::unit::PlannedUnit;
use crate::work::{BatchTarget, Position, Profile, Resources, Slice};

#[test]
fn every_engine_agrees_with_the_search_that_has_no_classes() {
    for (family, depth) in [
        (family(-11, "11^4", 600), 0),
        (family(5, "5^10", 460), 11),
        (family(-1, "2^4*5^10", 410), 9),
    ] {
        let unit = whole_unit(&family, Some(depth));
        let prefixes = reference::prefixes(&family).into_iter();
        let plain: Finds = prefixes.flat_map(|[a1, a2]| reference::search(&unit, a1, a2)).collect();
        let hits: Finds = plain.iter().copied().filter(|(_, find)| *find == Find::Hit).collect();
        assert!(!hits.is_empty(), "{family:?}");
        for target in Isa::available().map(BatchTarget::Cpu).chain([BatchTarget::Reference]) {
            assert_eq!(search_whole(&unit, target), plain, "{family:?} {target:?}");
            assert_eq!(
                search_whole(&whole_unit(&family, None), target),
                hits,
                "{family:?} {target:?}"
            );
        }
    }
}

/// Searches from the start of `slice` until there are at least `wanted` finds. Returns the finds, and
/// the position at which the search stopped.
fn first_finds(
    unit: &PlannedUnit,
    layout: &Layout,
    mut slice: Slice,
    uses_tables: bool,
    wanted: usize,
) -> (Finds, Position) {
    let decider = UnitDecider::new(&unit.family, unit.depth);
    let capacity = ListingLimits { listing: 2e6, sieving: 2e6, bytes: 1 << 18 };
    let isa = Isa::fastest();
    let terms = Terms { parts: unit.parts, costs: DeviceCosts::CPU, capacity, isa, uses_tables };
    let mut lister = Lister::default();
    let mut finds = Finds::new();
    while finds.len() < wanted && !slice.is_empty() {
        lister.patches.clear();
        slice.start = lister.list(layout, &slice, &terms);
        let search = layout.target(lister.target);
        let listing = &lister.patches.listing;
        for survivor in cpu::sieve(isa, search, listing).survivors {
            let g = listing.quintic(search, survivor).unwrap();
            finds.extend(decider.decide(&g).map(|find| (g, find)));
        }
    }
    (finds, slice.start)
}

/// Compares searches with and without the tables of square classes, which only large families have. A
/// low depth leaves many witnesses to compare.
#[test]
fn the_tables_of_large_families_drop_no_witness() {
    for (radicand, norm, depth, of_a3) in [
        (10, "2^18*5^14", 53, 101),
        (-10, "2^16*5^14", 61, 101),
        (30, "2^19*3^9*5^14", 71, 10_007),
        (-15, "3^8*5^14", 31, 7),
    ] {
        let unit = unit(&family(radicand, norm, 1000), depth, [1, of_a3, 1], [0, 0]);
        let layout = Layout::new(&unit.family, unit.depth);
        let start = Position::before(u128::from(layout.segments[0].items.end / 4));
        let rest = start..Position::before(layout.items.into());
        let (finds, end) = first_finds(&unit, &layout, rest, true, 20);
        assert!(finds.len() >= 20, "{unit}");
        let mut tables = layout.target(0).tables.iter().flatten();
        assert!(tables.any(|used| used.table.prime.ideal.p == 2), "{unit}");
        assert_eq!(first_finds(&unit, &layout, start..end, false, usize::MAX).0, finds, "{unit}");
    }
}

/// In a thin part, a target often has regions but no coset, and the batch goes on to the next target.
#[test]
fn a_batch_has_the_square_classes_of_its_own_target() {
    let family = family(-1, "2^4*5^10", 700);
    let layout = Layout::new(&family, Some(40));
    let capacity = ListingLimits { listing: 1e9, sieving: 1e9, bytes: 1 << 18 };
    let mut lister = Lister::default();
    let mut later_targets = 0;
    for part in 0..1000 {
        let parts = Parts::single(Rule::Digits([31, 101, 1]), part);
        let isa = Isa::fastest();
        let terms = Terms { parts, costs: DeviceCosts::CPU, capacity, isa, uses_tables: true };
        lister.patches.clear();
        lister.list(&layout, &(Position::before(0)..Position::before(layout.items.into())), &terms);
        let listing = &lister.patches.listing;
        if !listing.patches.is_empty() {
            let own = &layout.target(lister.target).square_classes;
            assert_eq!(cast_slice::<_, u8>(&listing.square_classes), cast_slice::<_, u8>(own));
            later_targets += usize::from(lister.target > 0);
        }
    }
    assert!(later_targets > 10, "{later_targets}");
}

/// This triple's window of a4 starts one block below the corner from which its keys count.
#[test]
fn a_window_may_reach_below_the_first_block() {
    let family = family(10, "2^19*3^8*5^14", 1000);
    let radices = [1_000_003, 1_000_033, 1009];
    let part = Rule::Digits(radices).part_of(&[1, 0, 9, 9, 32, -3, 0, 0, 0, 0].into());
    let first = part - part % 1009;
    let unit = prepared(&unit(&family, 200, radices, [first, first + 1007]));
    let mut batch = unit.clone().new_batch(BatchTarget::Reference, &Resources::new(0));
    assert!(batch.fill(&unit.whole()) > unit.whole().start);
}

#[test]
fn parts_and_slices_of_any_size_make_the_whole() {
    let family = family(5, "2^16*5^10", 450);
    let mut rng = fastrand::Rng::with_seed(1);
    let hashed = (0..5)
        .map(|part| PlannedUnit::new(family.clone(), Parts::single(Rule::Hashed(5), part), None));
    let by_digits = [[0, 0], [1, 17], [18, 40], [41, 41], [42, 104]]
        .map(|range| unit(&family, 19, [3, 7, 5], range));
    for units in [Vec::from_iter(hashed), by_digits.into()] {
        let whole = search_whole(&whole_unit(&family, units[0].depth), fastest());
        assert!(whole.len() > 10, "{}", whole.len());
        let mut found = Finds::new();
        for unit in units {
            let prepared = prepared(&unit);
            let mut rest = prepared.whole();
            let mut share = 0.0;
            while !rest.is_empty() {
                let in_triple = rng.u128(..1 << 50) >> rng.u32(..50);
                let key: Key = (rng.u128(..40) << 20 | rng.u128(..60)) << 56 | in_triple;
                let cut = position(rest.start.item as u64 + rng.u64(..9), key)
                    .clamp(rest.start, rest.end);
                let target = if rng.u8(..8) == 0 { BatchTarget::Reference } else { fastest() };
                for find in search(&prepared, rest.start..cut, target) {
                    assert!(unit.parts.holds(&find.0) && found.insert(find), "{find:?}");
                }
                assert!(prepared.share_before(cut) >= share - 1e-12);
                rest.start = cut;
                share = prepared.share_before(cut);
            }
            assert_eq!(share, 1.0);
        }
        assert_eq!(found, whole);
    }
}

/// This test pins the numbering, and the number of finds before one fixed position. If the finds
/// change while the numbering does not, old checkpoints would be misread, and `NUMBERING_VERSION`
/// must change. Earlier releases had the numbering 1.
#[test]
fn the_numbering_changes_with_the_meaning_of_a_position() {
    let prepared = prepared(&whole_unit(&family(5, "2^16*5^10", 450), Some(0)));
    let end = position(prepared.whole().end.item as u64 / 20, (9 << 20 | 12) << 56 | 300_000);
    let before = search(&prepared, prepared.whole().start..end, fastest());
    assert_eq!((prepared.numbering(), before.len()), (2_237_901_871, 402));
    assert_ne!(
        prepared.numbering(),
        super::prepared(&whole_unit(&family(5, "2^16*5^10", 500), Some(0))).numbering()
    );
}

/// A mock GPU that gives the same answer to every call.
struct Fixed(Vec<u32>, Vec<u32>);

impl Slot for Fixed {
    fn load(&mut self, _: &'static GpuProgram) -> Result<Shape, DeviceFault> {
        unreachable!("a batch only calls")
    }

    fn call(
        &mut self,
        _: &'static GpuProgram,
        _: u32,
        _: &[&[u8]],
    ) -> Result<Vec<Vec<u8>>, DeviceFault> {
        Ok([&self.0, &self.1].map(|words| bytemuck::cast_slice(words).to_vec()).into())
    }
}

#[test]
fn a_gpu_that_loses_invents_or_overcounts_survivors_is_caught_without_an_audit() {
    let unit = prepared(&whole_unit(&family(5, "5^14", 1000), None));
    for (mut slot, complaint) in [
        (Fixed(vec![0; 4], vec![]), "lost a survivor"),
        (Fixed(vec![1, 0, 0, 0], vec![0, u32::MAX, 0, 0]), "not given"),
        (Fixed(vec![1, 0, 0, 0], vec![u32::MAX, 0, 0, 0]), "not given"),
        (Fixed(vec![u32::MAX, 0, 0, 0], vec![]), "more survivors"),
    ] {
        let mut batch = unit
            .clone()
            .new_batch(BatchTarget::Gpu { volume: 1 << 20, waiting: 0 }, &Resources::new(0));
        batch.fill(&unit.whole());
        batch.close(1.0);
        batch.run_on_gpu(&mut slot).unwrap();
        let wrong = batch.verify(false, &mut Profile::default()).unwrap_err();
        assert!(wrong.0.contains(complaint), "{wrong}");
    }
}
