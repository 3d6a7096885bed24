//! A result in the JSON form in which it is stored and sent, and its checksum.
//!
//! The checksum is the SHA-256 of the text below. Every line ends in LF. The polynomials are
//! written as PARI prints them, in the order of the search.
//!
//! ```text
//! decisieve result 1
//! UNIT_SHA256
//! INSPECTED FLAGGED IRREDUCIBLE HITS
//! each flagged polynomial
//! each hit
//! ```
//!
//! The text names neither the device nor the time, so all correct results of a unit have the same
//! checksum.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{DecicResult, GradedQuintic};
use crate::math::Field;
use crate::work::{Checksum, Counts, Outcome, OutcomeContent};

/// A flagged f = g·ḡ: the ten components of g's a1 … a5, and then how many of the three tests f
/// passes.
///
/// The report holds g instead of f, so that it can be checked against its unit without factoring f
/// over K.
pub(crate) type FlaggedQuintic = [i32; 11];

/// The result of one unit. A report that was read from a disk or received from a worker must not be
/// trusted until [`DecicReport::outcome`] has accepted it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DecicReport {
    pub version: u32,
    pub unit_sha256: Checksum,
    pub field: Field,
    pub counts: Counts,
    /// The flagged polynomials, in the order of the search.
    pub flagged: Vec<FlaggedQuintic>,
    /// The hits, as PARI prints them.
    pub hits: Vec<String>,
    pub sha256: Checksum,
}

/// How a report contradicts itself.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ReportError {
    #[error("the result has format version {0}, and this decisieve reads {v}", v = DecicReport::VERSION)]
    Version(u32),
    #[error("flagged polynomial {0} is said to pass no test, or more than three")]
    Grade(usize),
    #[error("the result's counts do not agree with its polynomials")]
    Counts,
    #[error("the result's hits do not agree with its flagged polynomials")]
    Hits,
    #[error("the result's checksum does not match its content")]
    Checksum,
}

impl DecicReport {
    pub const VERSION: u32 = 1;

    pub fn new(unit_sha256: Checksum, result: &DecicResult, sha256: Checksum) -> Self {
        Self {
            version: Self::VERSION,
            unit_sha256,
            field: result.field,
            counts: result.counts(),
            flagged: result.finds.iter().map(flagged_quintic).collect(),
            hits: result.hits().map(|hit| hit.to_string()).collect(),
            sha256,
        }
    }

    /// Returns the reported outcome, if the report's parts and its checksum agree with each other.
    /// That does not show that the outcome is the right result of the unit.
    pub fn outcome(&self) -> Result<Outcome, ReportError> {
        if self.version != Self::VERSION {
            return Err(ReportError::Version(self.version));
        }
        let finds = (self.flagged.iter().zip(1..))
            .map(|(numbers, place)| find(numbers).ok_or(ReportError::Grade(place)))
            .collect::<Result<_, _>>()?;
        let result = DecicResult { field: self.field, inspected: self.counts.inspected, finds };
        let outcome = result.into_outcome(self.unit_sha256);
        if outcome.counts() != self.counts || self.counts.flagged > self.counts.inspected {
            Err(ReportError::Counts)
        } else if !outcome.hits().map(|hit| hit.to_string()).eq(self.hits.iter().cloned()) {
            Err(ReportError::Hits)
        } else if outcome.checksum() != self.sha256 {
            Err(ReportError::Checksum)
        } else {
            Ok(outcome)
        }
    }
}

fn flagged_quintic(find: &GradedQuintic) -> FlaggedQuintic {
    let mut numbers = [find.grade as i32 + 1; 11];
    numbers[..10].copy_from_slice(&<[i32; 10]>::from(find.quintic));
    numbers
}

/// The find that these numbers stand for. Returns `None` unless their number of tests passed is 1,
/// 2 or 3.
pub(crate) fn find(numbers: &FlaggedQuintic) -> Option<GradedQuintic> {
    GradedQuintic::from_numbers(numbers, numbers[10].checked_sub(1)?)
}

pub(super) fn checksum(unit_sha256: Checksum, result: &DecicResult) -> Checksum {
    let Counts { inspected, flagged, irreducible, hits } = result.counts();
    let mut hasher = Sha256::new_with_prefix(format!(
        "decisieve result {}\n{unit_sha256}\n{inspected} {flagged} {irreducible} {hits}\n",
        DecicReport::VERSION
    ));
    let mut line = String::new();
    for decic in result.flagged().chain(result.hits()) {
        line.clear();
        decic.write_to(&mut line).expect("a string takes any text");
        line.push('\n');
        hasher.update(&line);
    }
    Checksum(hasher.finalize().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// x⁵ + 1 and x⁵ + x + i over Q(i), with made-up grades.
    fn sample() -> (DecicResult, DecicReport) {
        let quintics = [[0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1], [0, 0, 0, 0, 0, 0, 1, 0, 0, 1, 3]];
        let finds = quintics.iter().map(|numbers| find(numbers).unwrap()).collect();
        let result = DecicResult { field: Field { w_trace: 0, w_norm: 1 }, inspected: 70, finds };
        let unit = Checksum([0xab; 32]);
        let report = DecicReport::new(unit, &result, checksum(unit, &result));
        (result, report)
    }

    #[test]
    fn the_checksum_is_that_of_the_documented_text() {
        let hit = "x^10 + 2*x^6 + x^2 + 1";
        let unit = "ab".repeat(32);
        let text =
            format!("decisieve result 1\n{unit}\n70 2 1 1\nx^10 + 2*x^5 + 1\n{hit}\n{hit}\n");
        assert_eq!(sample().1.sha256, Checksum::of(text.as_bytes()));
    }

    #[test]
    fn a_stored_report_gives_its_outcome_back() {
        let (result, report) = sample();
        let read: DecicReport =
            serde_json::from_slice(&serde_json::to_vec(&report).unwrap()).unwrap();
        assert_eq!(read.outcome(), Ok(result.into_outcome(report.unit_sha256)));
    }

    #[test]
    fn a_change_to_any_part_is_noticed() {
        let fault = |change: fn(&mut DecicReport)| {
            let mut report = sample().1;
            change(&mut report);
            report.outcome().unwrap_err()
        };
        assert_eq!(fault(|report| report.version = 2), ReportError::Version(2));
        assert_eq!(fault(|report| report.flagged[1][10] = 4), ReportError::Grade(2));
        assert_eq!(fault(|report| report.flagged.truncate(1)), ReportError::Counts);
        assert_eq!(fault(|report| report.hits.clear()), ReportError::Hits);
        assert_eq!(fault(|report| report.flagged[0][8] = i32::MIN), ReportError::Checksum);
        assert_eq!(fault(|report| report.counts.inspected += 1), ReportError::Checksum);
        assert_eq!(fault(|report| report.unit_sha256.0[31] ^= 1), ReportError::Checksum);
    }
}
