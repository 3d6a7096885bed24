//! The result of a planned unit: its quintics, in increasing order.

mod file;
mod report;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::time::Duration;

pub(crate) use file::ResultFile;
pub(super) use report::read as read_report;

use super::Planned;
use super::exact::Decider;
use super::sieve::part_of;
use super::unit::PlannedUnit;
use crate::math::Quintic;
use crate::work::{
    Checksum, Counters, Decic, HITS, Outcome, OutcomeContent, PartialResult, Record,
};

/// A quintic as a checkpoint stores it: its ten components, then zeros.
pub(crate) fn record(g: &Quintic) -> Record {
    let components = <[i32; 10]>::from(*g);
    std::array::from_fn(|k| components.get(k).copied().unwrap_or(0))
}

/// The outcome from what all the batches found, in any order and perhaps more than once.
pub(crate) fn finish(unit: &PlannedUnit, found: PartialResult) -> Outcome {
    let quintic = |&[components @ .., _, _]: &Record| Quintic::from(components);
    let quintics = Vec::from_iter(found.records.iter().map(quintic).collect::<BTreeSet<_>>());
    PlannedResult { unit: unit.clone(), quintics }.into_outcome()
}

/// A unit with the quintics that are claimed for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PlannedResult {
    pub unit: PlannedUnit,
    pub quintics: Vec<Quintic>,
}

impl PlannedResult {
    fn into_outcome(self) -> Outcome {
        Outcome::new(&Planned, self.unit.sha256, self)
    }

    /// Checks that the quintics are in order and in the unit's part.
    pub fn check_order_and_part(&self) -> Result<(), String> {
        if let Some(pair) = self.quintics.windows(2).find(|pair| pair[0] >= pair[1]) {
            return Err(format!("the quintic {} is repeated or out of order", pair[1]));
        }
        let stray = self.quintics.iter().find(|g| part_of(g, self.unit.parts) != self.unit.part);
        stray.map_or(Ok(()), |g| Err(format!("the quintic {g} belongs to another part")))
    }

    /// Checks that every quintic belongs in the unit's result. Some may still be missing.
    pub fn check(&self) -> Result<(), String> {
        self.check_order_and_part()?;
        let decider = Decider::new(&self.unit.family);
        let check = |g| decider.decide(g).map_err(|fault| format!("the quintic {g} {fault}"));
        self.quintics.iter().try_for_each(check)
    }
}

impl OutcomeContent for PlannedResult {
    fn counters(&self) -> Counters {
        Counters::from_iter([(HITS, self.quintics.len() as u64)])
    }

    /// The unit's points follow from the unit alone, so no device or worker has a say in them.
    fn work(&self) -> u64 {
        self.unit.points().ceil() as u64
    }

    fn hits(&self) -> Box<dyn Iterator<Item = Decic> + Send + Sync + '_> {
        Box::new(self.quintics.iter().map(|g| self.unit.family.subfield.decic(g)))
    }

    fn checksum(&self, unit: Checksum) -> Checksum {
        Checksum::of(file::write(self, unit).as_bytes())
    }

    fn report(&self, unit: Checksum, sha256: Checksum) -> String {
        report::write(self, unit, sha256)
    }

    fn result_file(&self, unit: Checksum, _: Duration) -> String {
        file::write(self, unit)
    }

    fn differences(&self, _: Checksum, text: &str) -> anyhow::Result<Vec<String>> {
        Ok(ResultFile::parse(text)?.differences(self))
    }
}
