//! Every device sieves random planes as the plain method does, and that as exact arithmetic does.

use fastrand::Rng;

use super::family;
use crate::device::tests::usable_cards;
use crate::device::{Access, Isa};
use crate::kinds::planned::sieve::gpu::Answer;
use crate::kinds::planned::sieve::places::{Place, depth};
use crate::kinds::planned::sieve::planes::{BAND_ROWS, Plane, Planes, Sieved, Steps};
use crate::kinds::planned::sieve::{cpu, gpu, plain};
use crate::kinds::planned::target::Target;
use crate::math::{Element, Field, PrimeIdeal, discriminant};

/// Families with few square classes and with many, whose places are large.
const FAMILIES: [(i64, &str); 5] =
    [(-1, "5^4"), (5, "2^8"), (10, "2^4*5^14"), (-105, "1"), (-7, "2^4*11^2")];

struct Sample {
    field: Field,
    target: Target,
    steps: Steps,
    planes: Planes,
}

/// Planes of every shape, with few enough places that many points survive.
fn sample(seed: u64) -> Sample {
    let rng = &mut Rng::with_seed(seed);
    let (radicand, norm) = FAMILIES[seed as usize % FAMILIES.len()];
    let family = family(radicand, norm, 1000);
    let (field, target) = (family.subfield.field(), family.targets().remove(0));
    let basis = [(); 2].map(|()| Element::new(rng.i64(-300..300), rng.i64(1..40)));
    let mut steps = Steps::new(field, &target, basis, true);
    let screened = steps.screen.as_ref().map_or(0, |screen| screen.places);
    steps.places.truncate(screened.max([5, 9, 12, 17, 32][rng.usize(..5)]));
    let mut planes = Planes::default();
    for _ in 0..6 {
        let limit = [1, 100, (1 << 23) - 70_000, 1 << 29][rng.usize(..4)];
        let element = |rng: &mut Rng| [(); 2].map(|()| rng.i32(-limit..=limit));
        let triple = planes.triples.len() as u32;
        planes.triples.push([element(rng), element(rng), element(rng)]);
        let plane =
            |rng: &mut Rng, shape| Plane { triple, a4: element(rng), a5: element(rng), shape };
        for _ in 0..rng.usize(..30) {
            let columns = 1 + (rng.u32(..1024) >> rng.u32(..10));
            let rows = 1 + (rng.u32(..1024 / columns) >> rng.u32(..4));
            planes.small.push(plane(rng, Plane::rectangle(columns, rows)));
        }
        for _ in 0..rng.usize(..3) {
            planes.large.push(plane(rng, Plane::outlined(planes.outlines.len())));
            let (rows, most) = (rng.u32(1..150), depth(&steps.places, 1e9));
            planes.outlines.push([rows, rng.u32(..=2 * most).min(most)]);
            for _ in 0..rows.div_ceil(BAND_ROWS) {
                let first = rng.u32(..200);
                planes.outlines.push([first, first + (rng.u32(..400) >> rng.u32(..3))]);
            }
        }
    }
    planes.tallied = [rng.usize(..3)..planes.small.len(), rng.usize(..2)..planes.large.len()];
    planes.plant_canaries(field, &steps, rng);
    Sample { field, target, steps, planes }
}

fn check(
    name: &str,
    (seeds, are_screened): (u64, bool),
    mut sieve: impl FnMut(&Steps, &Planes) -> Sieved,
) {
    for seed in 0..seeds {
        let Sample { steps, mut planes, .. } = sample(seed);
        planes.are_screened = are_screened;
        let [mut ours, mut plain] = [sieve(&steps, &planes), plain::sieve_all(&steps, &planes)];
        ours.survivors.sort_unstable();
        plain.survivors.sort_unstable();
        assert!(!plain.survivors.is_empty());
        assert!(ours.survivors == plain.survivors, "{name} has other survivors at seed {seed}");
        assert_eq!(ours.tally, plain.tally, "{name} at seed {seed}");
    }
}

#[test]
fn every_instruction_set_agrees_with_the_plain_method() {
    for isa in Isa::available() {
        for are_screened in [false, true] {
            check(isa.name(), (25, are_screened), |steps, planes| cpu::sieve(isa, steps, planes));
        }
    }
}

#[test]
fn the_kernels_agree_with_the_plain_method() {
    for card in usable_cards() {
        let mut slot = Access::default().gpu(card.clone()).open().unwrap().remove(0);
        check(&card.label(), (25, false), |steps, planes| {
            match gpu::sieve(&mut *slot, steps, planes) {
                Ok(Answer::Listed(list, tally)) => {
                    gpu::read_survivors(steps, planes, &list, tally).unwrap()
                }
                Ok(_) => panic!("the list is large enough"),
                Err(fault) => panic!("{fault}"),
            }
        });
    }
}

#[test]
fn the_plain_method_keeps_exactly_the_discriminants_with_the_right_symbols() {
    for seed in 0..10 {
        let Sample { field, target, mut steps, mut planes } = sample(seed);
        planes.are_screened = seed >= 5;
        let screen = steps.screen_for(&planes, 0);
        let primes: Vec<_> =
            screen.iter().flat_map(|screen| &screen.primes).map(|prime| prime.places[0]).collect();
        steps.places.truncate(screen.map_or(4, |screen| screen.places));
        for plane in planes.small.iter().step_by(9) {
            let mut sieved = Sieved::default();
            plain::sieve(&steps, &planes, plane, &mut sieved);
            let points =
                planes.rows(plane).flat_map(|(row, all)| all.map(move |column| (column, row)));
            for g in points.take(40).flat_map(|(c, r)| planes.quintic(&steps, plane, c, r)) {
                let disc = discriminant(field, &g);
                let fits = |class: &Element<_>, place: &Place| {
                    let mut above = PrimeIdeal::above(field, place.p).into_iter();
                    let ideal = above.find(|ideal| ideal.w_residue == place.w).unwrap();
                    ideal.valuation(disc.clone()) != Some(0)
                        || ideal.symbol(class.clone()) == ideal.symbol(disc.clone())
                };
                let passes = (target.square_classes.iter()).any(|class| {
                    steps.places.iter().chain(&primes).all(|place| fits(class, place))
                });
                assert_eq!(sieved.survivors.contains(&g), passes, "{g}");
            }
        }
    }
}

#[test]
fn the_audit_notices_a_wrong_symbol_and_a_lost_survivor() {
    let Sample { mut steps, planes, .. } = sample(0);
    steps.places.truncate(depth(&steps.places, 1e9) as usize);
    let mut sieved = cpu::sieve(Isa::fastest(), &steps, &planes);
    planes.audit(&steps, &sieved).unwrap();
    let tallied = plain::sieve_tallied(&steps, &planes).survivors[0];
    sieved.survivors.retain(|&g| g != tallied);
    assert!(planes.audit(&steps, &sieved).is_err());

    steps.places[1].passes[0] ^= 2;
    let wrong = cpu::sieve(Isa::fastest(), &steps, &planes);
    steps.places[1].passes[0] ^= 2;
    assert!(planes.audit(&steps, &wrong).is_err());
}
