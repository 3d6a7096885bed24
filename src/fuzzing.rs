//! What the targets in `fuzz/` call. Each function takes any bytes, and panics only at a defect.
//!
//! The parsers are private, so these live in the crate. Only a fuzzer and the tests compile them.

use std::sync::LazyLock;

pub use crate::cli::fuzzing::{options, result};
use crate::config::settings::Settings;
use crate::kinds::getdecics;
pub use crate::kinds::getdecics::fuzzing::{list, search, unit};
pub use crate::kinds::planned::fuzzing::planned;
use crate::work::Checksum;
use crate::{Checkpoint, Outcome, Unit, boinc, coordinator};

/// The unit of every fuzzed result and checkpoint, with its true outcome.
pub(crate) static SAMPLE: LazyLock<(Unit, Outcome)> = LazyLock::new(|| {
    let (text, outcome) = getdecics::fuzzing::sample();
    (Unit::parse(text.as_bytes()).unwrap(), outcome)
});

/// Fuzzes the body of a checkpoint. The right checksum is put in front, since no fuzzer would find
/// it.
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
    if let Ok(settings) = Settings::load([("config", file.path().into())].into()) {
        settings.values();
    }
}

/// A request to the coordinator, or a row of its ledger.
pub fn coordinator(bytes: &[u8]) {
    coordinator::fuzzing::read(bytes);
    getdecics::fuzzing::report(bytes);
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

    /// The seeds include every input with which a fuzzer has found a defect.
    #[test]
    fn every_target_survives_its_seeds() {
        let seeds = repository("fuzz/seeds");
        if !available("fuzz/seeds", seeds.exists()) {
            return;
        }
        let targets = [
            unit,
            search,
            list,
            result,
            options,
            checkpoint,
            settings,
            coordinator,
            boinc,
            planned,
        ];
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
