//! What the targets in `fuzz/` call. Each function takes any bytes, and panics only at a defect.
//!
//! The parsers are private, so these live in the crate. Only a fuzzer and the tests compile them.

use std::sync::LazyLock;

pub use crate::cli::fuzzing::{list, options, result};
use crate::config::settings::{Flags, Layers, Settings};
use crate::kinds::getdecics::search::Place;
use crate::kinds::getdecics::sieve::{
    Batch, Capacity, Findings, Isa, Search, TABLE_BUDGET, Tables, reference,
};
use crate::kinds::getdecics::unit::report::Checksum;
use crate::{Checkpoint, Outcome, Unit, boinc, coordinator};

/// The unit of every fuzzed result and checkpoint, with its true outcome.
pub(crate) static SAMPLE: LazyLock<(Unit, Outcome)> = LazyLock::new(|| {
    let unit = Unit::parse(include_bytes!("../assets/units/sqrt-11_one_prime.dat")).unwrap();
    let findings = reference::search_all(&Search::new(unit.clone().into()));
    let outcome = findings.into_outcome(unit.field);
    (unit, outcome)
});

/// A unit file means the same as Windows saves it, and is refused if cut inside its list.
pub fn unit(bytes: &[u8]) {
    let Ok(unit) = Unit::parse(bytes) else { return };
    let saved = format!("\u{feff}{}\r\n", str::from_utf8(bytes).unwrap().replace('\n', " \r\n"));
    let same = Unit { sha256: unit.sha256, ..Unit::parse(saved.as_bytes()).unwrap() };
    assert_eq!(format!("{same:?}"), format!("{unit:?}"));
    let last_bracket = bytes.iter().rposition(|&byte| byte == b']').unwrap();
    assert!(Unit::parse(&bytes[..last_bracket]).is_err());
}

/// Whatever unit is accepted, the sieve and the reference agree on a small slice of it.
pub fn search(bytes: &[u8]) {
    const CAPACITY: Capacity = Capacity { bundles: 1 << 8, triples: 1 << 16, volume: 1 << 20 };
    let Ok(unit) = Unit::parse(bytes) else { return };
    let (field, search) = (unit.field, Search::new(unit.into()));
    let pairs = search.layout.whole().end.pair;
    let first = u128::from_le_bytes(*search.unit.sha256.first_chunk().unwrap()) % pairs.max(1);
    let mut slice = Place::before_pair(first)..Place::before_pair(pairs.min(first + 8));
    let (mut plain, mut sieved) = (Findings::default(), Findings::default());
    slice.end = reference::search(&search, &slice, 200, &mut plain);
    let (isa, tables) = (Isa::fastest(), Tables::new(TABLE_BUDGET));
    while !slice.is_empty() {
        let mut batch = Batch::default();
        slice.start = batch.list(&search, &slice, CAPACITY, isa);
        batch.depth = search.plan.pattern_count.min(2);
        let mut harvest = isa.sieve(batch.view(&search.plan), &tables);
        sieved.join(&batch.settle(&search, &mut harvest, isa).unwrap());
    }
    assert_eq!(sieved.into_outcome(field), plain.into_outcome(field));
}

/// The body of a checkpoint. It is given its checksum, which no fuzzer would find.
pub fn checkpoint(body: &[u8]) {
    let read = |bytes: &[u8]| Some(Checkpoint::from_bytes(bytes, &SAMPLE.0).ok()?.to_bytes());
    read(body);
    if let Some(stored) = read(&[format!("{}\n", Checksum::of(body)).as_bytes(), body].concat()) {
        assert_eq!(read(&stored), Some(stored));
    }
}

/// A settings file, and each value in it.
pub fn settings(bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let Ok(mut layers) = Layers::load(Some(file.path().into())) else { return };
    if let Ok(settings) = Settings::resolve(&mut layers, Flags::default(), None, None) {
        settings.values().for_each(drop);
    }
}

/// A request to the coordinator, or a row of its ledger.
pub fn coordinator(bytes: &[u8]) {
    coordinator::fuzzing::read(bytes);
}

/// Anything that a BOINC project or the stock client sends.
pub fn boinc(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    boinc::native::fuzzing::read(&text);
    boinc::app::fuzz_init_data(&text);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{available, repository};

    /// What a fuzzer has found is kept among the seeds.
    #[test]
    fn every_target_survives_its_seeds() {
        let seeds = repository("fuzz/seeds");
        if !available("fuzz/seeds", seeds.exists()) {
            return;
        }
        let targets =
            [unit, search, list, result, options, checkpoint, settings, coordinator, boinc];
        let mut count = 0;
        for folder in seeds.read_dir().unwrap() {
            for seed in folder.unwrap().path().read_dir().unwrap() {
                let path = seed.unwrap().path();
                println!("{}", path.display());
                targets.iter().for_each(|target| target(&std::fs::read(&path).unwrap()));
                count += 1;
            }
        }
        assert!(count >= targets.len());
    }
}
