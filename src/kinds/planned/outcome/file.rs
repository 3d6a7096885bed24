//! The result file of a planned unit. `docs/formats.md` defines it.

use std::collections::BTreeSet;

use super::PlannedResult;
use crate::kinds::planned::lines::{Lines, VERSION};
use crate::kinds::planned::unit::PlannedUnit;
use crate::math::Quintic;
use crate::work::{Checksum, UnitError};

pub(super) fn write(result: &PlannedResult, unit: Checksum) -> String {
    let quintics: String = result.quintics.iter().map(|g| format!("{g}\n")).collect();
    let (lines, count) = (result.unit.lines(), result.quintics.len());
    format!(
        "decisieve planned result {VERSION}\nunit_sha256 = {unit}\n{lines}{quintics}quintics = {count}\n"
    )
}

/// A result file that has all its lines. Whether they are true is another matter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ResultFile {
    pub result: PlannedResult,
    /// The number of quintics that its last line claims.
    count: usize,
}

impl ResultFile {
    pub fn parse(text: &str) -> Result<Self, UnitError> {
        let mut lines = Lines::after_title(text, "result")?;
        let sha256 = lines.value("unit_sha256", |digits| Ok(digits.to_owned().try_into()?))?;
        let unit = PlannedUnit::read_lines(&mut lines, sha256)?;
        let mut quintics = Vec::new();
        while lines.peek().starts_with('[') {
            let cause = "expected a quintic: ten integers of 32 bits, in brackets";
            quintics.push(serde_json::from_str(lines.peek()).map_err(|_| lines.error(cause))?);
            lines.advance();
        }
        let count = lines
            .value("quintics", |count| count.parse().map_err(|_| "expected a count".into()))?;
        lines.expect_end()?;
        Ok(Self { result: PlannedResult { unit, quintics }, count })
    }

    /// Checks that as many quintics are listed as are counted.
    pub fn check_count(&self) -> Result<(), String> {
        let (listed, counted) = (self.result.quintics.len(), self.count);
        let error = || format!("{listed} quintics are listed, but {counted} are counted");
        (listed == counted).then_some(()).ok_or_else(error)
    }

    /// A sentence for each way in which this file is not `truth`.
    pub(super) fn differences(&self, truth: &PlannedResult) -> Vec<String> {
        let PlannedResult { unit, quintics } = &self.result;
        if *unit != truth.unit {
            return vec![format!(
                "it is the result of another unit: {unit}, SHA-256 {}",
                unit.sha256
            )];
        }
        let [listed, found] = [quintics, &truth.quintics].map(BTreeSet::<&Quintic>::from_iter);
        let missing = found.difference(&listed).map(|g| format!("the quintic {g} is missing"));
        let extra =
            listed.difference(&found).map(|g| format!("{g} is not one of the unit's quintics"));
        let mut sentences: Vec<_> = missing.chain(extra).collect();
        if sentences.is_empty() {
            sentences.extend(self.result.check_order_and_part().and(self.check_count()).err());
        }
        sentences
    }
}
