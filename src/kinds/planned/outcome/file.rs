//! The result file of a planned unit. `docs/formats.md` defines it.

use std::collections::BTreeSet;

use anyhow::{Context, anyhow};

use super::{PlannedResult, ResultFault};
use crate::kinds::planned::lines::Lines;
use crate::kinds::planned::unit::PlannedUnit;
use crate::math::Quintic;
use crate::work::{Checksum, UnitError};

/// The names of the two lines that give the lengths of the lists of hits and of witnesses. Version 1
/// has only the first line.
const LIST_NAMES: [&str; 2] = ["quintics", "witnesses"];

pub(super) fn write(result: &PlannedResult, unit: Checksum) -> String {
    let version = result.unit.version();
    let mut text = format!(
        "decisieve planned result {version}\nunit_sha256 = {unit}\n{}",
        result.unit.lines()
    );
    for (name, list) in LIST_NAMES.into_iter().zip(result.lists()).take(version as usize) {
        text.extend(list.iter().map(|g| format!("{g}\n")));
        text += &format!("{name} = {}\n", list.len());
    }
    text
}

/// A result file that was parsed completely. Its contents have not been checked, and may be false.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ResultFile {
    pub result: PlannedResult,
    /// The numbers of hits and of witnesses that the file states.
    counts: [usize; 2],
}

impl ResultFile {
    pub fn parse(text: &str) -> Result<Self, UnitError> {
        let mut lines = Lines::after_title(text, "result")?;
        let sha256 = lines.value("unit_sha256", |digits| {
            digits.to_owned().try_into().map_err(|cause: &str| anyhow!(cause))
        })?;
        let unit = PlannedUnit::read_lines(&mut lines, sha256)?;
        let mut lists = [Vec::new(), Vec::new()];
        let mut counts = [0; 2];
        for (index, name) in LIST_NAMES.into_iter().enumerate().take(unit.version() as usize) {
            while lines.peek().starts_with('[') {
                let cause = "expected a quintic: ten integers of 32 bits, in brackets";
                lists[index]
                    .push(serde_json::from_str(lines.peek()).map_err(|_| lines.error(cause))?);
                lines.advance();
            }
            counts[index] =
                lines.value(name, |count| count.parse().ok().context("expected a count"))?;
        }
        lines.expect_end()?;
        let [quintics, witnesses] = lists;
        Ok(Self { result: PlannedResult { unit, quintics, witnesses }, counts })
    }

    /// Checks that each list is as long as its count says.
    pub fn check_count(&self) -> Result<(), ResultFault> {
        for ((name, list), counted) in
            LIST_NAMES.into_iter().zip(self.result.lists()).zip(self.counts)
        {
            if list.len() != counted {
                return Err(ResultFault::Miscounted { name, listed: list.len(), counted });
            }
        }
        Ok(())
    }

    /// Compares this file with the right result `truth`, and returns a sentence for each difference.
    pub(super) fn differences(&self, truth: &PlannedResult) -> Vec<String> {
        let unit = &self.result.unit;
        if *unit != truth.unit {
            return vec![format!(
                "it is the result of another unit: {unit}, SHA-256 {}",
                unit.sha256
            )];
        }
        let mut sentences = Vec::new();
        for (index, noun) in ["quintic", "witness"].into_iter().enumerate() {
            let [listed, found] = [&self.result, truth]
                .map(|result| BTreeSet::<&Quintic>::from_iter(result.lists()[index]));
            let name = LIST_NAMES[index];
            sentences
                .extend(found.difference(&listed).map(|g| format!("the {noun} {g} is missing")));
            sentences.extend(
                listed.difference(&found).map(|g| format!("{g} is not one of the unit's {name}")),
            );
        }
        if sentences.is_empty() {
            let fault = self.result.check_order_and_part().and(self.check_count()).err();
            sentences.extend(fault.map(|fault| fault.to_string()));
        }
        sentences
    }
}
