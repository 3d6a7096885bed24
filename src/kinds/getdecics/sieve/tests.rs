use super::samples::{decics, samples};
use super::*;
use crate::device::Isa;

#[test]
fn every_instruction_set_agrees_with_the_reference_on_random_units() {
    let engines: Vec<_> = Isa::available().map(|isa| (isa, CubeCache::new(CUBE_BUDGET))).collect();
    let (mut flagged, mut largest_c) = (0, 0.0f64);
    for sample in samples(250) {
        for (isa, cache) in &engines {
            sample
                .check(isa.name(), false, |parameters, batch| isa.sieve(parameters, batch, cache));
        }
        let unit = &sample.search.unit;
        flagged += sample.expected.records.len();
        largest_c = largest_c.max(unit.martinet_bound(unit.vectors[0].a1));
    }
    assert!(flagged > 100 && largest_c > 1800.0, "{flagged} flagged, C up to {largest_c}");
}

#[test]
fn the_screen_passes_square_discriminants_and_next_to_nothing_else() {
    let decics = decics(2000);
    for s in [&[2, 5][..], &[2, 3, 5, 7, 11, 13, 17, 19]] {
        let primes = screening_primes(s);
        let classes = Isa::fastest().screen(&primes, &decics);
        assert!(Isa::available().all(|isa| isa.screen(&primes, &decics) == classes));
        assert!(classes.iter().step_by(2).all(|&fitting| fitting != 0));
        assert!(classes.iter().skip(1).step_by(2).filter(|&&fitting| fitting != 0).count() < 5);
    }
}
