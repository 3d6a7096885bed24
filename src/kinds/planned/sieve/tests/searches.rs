//! Whole searches of small families: against the search with no classes, and cut in every way.

use std::collections::BTreeSet;

use super::{family, fastest, prepared, search, search_whole};
use crate::device::{Fault, GpuProgram, Isa, Shape, Slot};
use crate::kinds::planned::reference;
use crate::kinds::planned::sieve::part_of;
use crate::kinds::planned::unit::PlannedUnit;
use crate::work::{Position, Profile, Resources, Target};

#[test]
fn every_engine_agrees_with_the_search_that_has_no_classes() {
    for family in [family(-11, "11^4", 600), family(5, "5^10", 460), family(-1, "2^4*5^10", 410)] {
        let unit = PlannedUnit::new(family.clone(), 0, 1);
        let prefixes = reference::prefixes(&family).into_iter();
        let plain: BTreeSet<_> =
            prefixes.flat_map(|[a1, a2]| reference::search(&unit, a1, a2)).collect();
        assert!(!plain.is_empty(), "{family:?}");
        for target in Isa::available().map(Target::Cpu).chain([Target::Reference]) {
            assert_eq!(search_whole(&family, target), plain, "{family:?} {target:?}");
        }
    }
}

#[test]
fn parts_and_slices_of_any_size_make_the_whole() {
    let (family, mut rng) = (family(5, "2^16*5^10", 450), fastrand::Rng::with_seed(1));
    let whole = search_whole(&family, fastest());
    assert!(whole.len() > 10, "{}", whole.len());
    let mut found = BTreeSet::new();
    for part in 0..5 {
        let unit = prepared(&family, part, 5);
        let (mut start, mut share, end) = (unit.whole().start, 0.0, unit.whole().end);
        while start < end {
            let within = [rng.i32(-30..30), rng.i32(-300..100), rng.i32(-1100..100)];
            let cut = Position { item: start.item + rng.u128(..9), within }.clamp(start, end);
            for g in search(&unit, start..cut, fastest()) {
                assert!(part_of(&g, 5) == part && found.insert(g), "{g}");
            }
            assert!(unit.share_before(cut) >= share - 1e-12);
            (start, share) = (cut, unit.share_before(cut));
        }
        assert_eq!(share, 1.0);
    }
    assert_eq!(found, whole);
}

/// A GPU that gives one answer to every call.
struct Fixed(Vec<u32>, Vec<u32>);

impl Slot for Fixed {
    fn load(&mut self, _: &'static GpuProgram) -> Result<Shape, Fault> {
        unreachable!("a batch only calls")
    }

    fn call(&mut self, _: &'static GpuProgram, _: u32, _: &[&[u8]]) -> Result<Vec<Vec<u8>>, Fault> {
        Ok([&self.0, &self.1].map(|words| bytemuck::cast_slice(words).to_vec()).into())
    }
}

#[test]
fn a_gpu_that_loses_invents_or_overcounts_survivors_is_caught_without_an_audit() {
    let unit = prepared(&family(5, "5^14", 1000), 0, 1);
    for (mut slot, complaint) in [
        (Fixed(vec![0, 0], vec![]), "lost a survivor"),
        (Fixed(vec![1, 0], vec![0, 0, 5000, 0]), "not given"),
        (Fixed(vec![1, 0], vec![2, 0, 0, 0]), "not given"),
        (Fixed(vec![u32::MAX, 0], vec![]), "more survivors"),
    ] {
        let mut batch = unit.clone().new_batch(Target::Gpu { volume: 1 << 20 }, &Resources::new(0));
        batch.fill(&unit.whole());
        batch.close(1.0);
        batch.run_on_gpu(&mut slot).unwrap();
        let wrong = batch.verify(false, &mut Profile::default()).unwrap_err();
        assert!(wrong.0.contains(complaint), "{wrong}");
    }
}
