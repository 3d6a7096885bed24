//! The result of a unit of any kind.

use std::any::Any;
use std::fmt::{self, Debug};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Checksum, Kind};

/// The result of one unit. It is the same on every device.
#[derive(Clone, Debug)]
pub struct Outcome {
    kind: &'static dyn Kind,
    unit_sha256: Checksum,
    content: Arc<dyn OutcomeContent>,
    /// The checksum is kept, since it can cost as much as the host's share of a GPU's search.
    checksum: Arc<OnceLock<Checksum>>,
}

/// What a kind's search found. `unit` is the SHA-256 of the unit's file.
pub(crate) trait OutcomeContent: Any + Debug + Send + Sync {
    fn counts(&self) -> Counts;

    /// The work that the search did, in [`Kind::work_name`]. It need not enter the checksum.
    fn work(&self) -> u64;

    /// The polynomials that [`Counts::flagged`] counts, in the order of the result.
    fn flagged(&self) -> Box<dyn Iterator<Item = Decic> + Send + Sync + '_>;

    /// The polynomials that [`Counts::hits`] counts, in the order of the result.
    fn hits(&self) -> Box<dyn Iterator<Item = Decic> + Send + Sync + '_>;

    /// The checksum, which every right result of the unit has.
    fn checksum(&self, unit: Checksum) -> Checksum;

    /// The JSON object in which the result is stored and sent. It has `version`, `unit_sha256`,
    /// `sha256` and, unless it is the [default](super::DEFAULT_KIND), `kind`.
    fn report(&self, unit: Checksum, sha256: Checksum) -> String;

    /// The text of the result file.
    fn result_file(&self, unit: Checksum, elapsed: Duration) -> String;

    /// A sentence for each way in which the result file `text` differs from this result. An error
    /// says why the text is no result file.
    fn differences(&self, unit: Checksum, text: &str) -> anyhow::Result<Vec<String>>;
}

impl Outcome {
    pub(crate) fn new(
        kind: &'static dyn Kind,
        unit_sha256: Checksum,
        content: impl OutcomeContent,
    ) -> Self {
        Self { kind, unit_sha256, content: Arc::new(content), checksum: Arc::default() }
    }

    /// The four counts.
    pub fn counts(&self) -> Counts {
        self.content.counts()
    }

    /// Every flagged polynomial, in the order of the search.
    pub fn flagged(&self) -> impl Iterator<Item = Decic> {
        self.content.flagged()
    }

    /// The hits, in the order of the search.
    pub fn hits(&self) -> impl Iterator<Item = Decic> {
        self.content.hits()
    }

    /// The text of the result file. For a unit of GetDecics it is what GetDecics writes.
    pub fn result_file(&self, elapsed: Duration) -> String {
        self.content.result_file(self.unit_sha256, elapsed)
    }

    pub(crate) fn kind(&self) -> &'static dyn Kind {
        self.kind
    }

    /// The SHA-256 of the unit that this is the result of.
    pub(crate) fn unit_checksum(&self) -> Checksum {
        self.unit_sha256
    }

    /// See [`OutcomeContent::checksum`].
    pub(crate) fn checksum(&self) -> Checksum {
        *self.checksum.get_or_init(|| self.content.checksum(self.unit_sha256))
    }

    /// See [`OutcomeContent::work`].
    pub(crate) fn work(&self) -> u64 {
        self.content.work()
    }

    /// See [`OutcomeContent::report`].
    pub(crate) fn report_text(&self) -> String {
        self.content.report(self.unit_sha256, self.checksum())
    }

    /// The report as a part of other JSON, which costs reading it through.
    pub(crate) fn report(&self) -> Box<RawValue> {
        RawValue::from_string(self.report_text()).expect("a report is JSON")
    }

    /// See [`OutcomeContent::differences`].
    pub(crate) fn differences(&self, result_file: &str) -> anyhow::Result<Vec<String>> {
        self.content.differences(self.unit_sha256, result_file)
    }

    /// The content as its own kind's type.
    pub(crate) fn content<T: OutcomeContent>(&self) -> Option<&T> {
        (&*self.content as &dyn Any).downcast_ref()
    }
}

/// Two outcomes are equal if they found the same, however their units' files were saved.
impl PartialEq for Outcome {
    fn eq(&self, other: &Self) -> bool {
        let report = |outcome: &Self| outcome.content.report(self.unit_sha256, self.checksum());
        report(self) == report(other)
    }
}

impl Eq for Outcome {}

/// Why a result is not accepted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum InvalidResult {
    /// It is malformed, or of a version or a kind that this program does not know.
    #[error("the result cannot be read: {0}")]
    Unreadable(String),
    /// It contradicts itself or its unit, which proves that whoever made it has erred.
    #[error("{0}")]
    False(String),
}

impl From<serde_json::Error> for InvalidResult {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

/// How many polynomials were inspected, and how many passed each test. A planned unit counts
/// none as inspected, and each quintic of its result as passing all three tests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// The polynomials within the unit's classes and bounds.
    pub inspected: u64,
    /// Those whose discriminant is not 0, and is a square apart from its sign and the primes of S.
    pub flagged: u64,
    /// The flagged ones that are irreducible.
    pub irreducible: u64,
    /// The irreducible ones whose field is unramified outside S.
    pub hits: u64,
}

/// x¹⁰ + b1·x⁹ + … + b10, as `[b1, …, b10]`. It displays as PARI prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decic(pub [i128; 10]);

impl Decic {
    /// Writes what is displayed. A checksum does this for every find, and so avoids a formatter's
    /// indirect calls.
    pub(crate) fn write_to(&self, out: &mut impl fmt::Write) -> fmt::Result {
        const POWERS: [&str; 10] =
            ["*x^9", "*x^8", "*x^7", "*x^6", "*x^5", "*x^4", "*x^3", "*x^2", "*x", ""];
        let mut digits = itoa::Buffer::new();
        out.write_str("x^10")?;
        for (&b, power) in self.0.iter().zip(POWERS).filter(|(b, _)| **b != 0) {
            out.write_str(if b < 0 { " - " } else { " + " })?;
            match (b.unsigned_abs(), power.strip_prefix('*')) {
                (1, Some(bare)) => out.write_str(bare)?,
                (size, _) => {
                    out.write_str(match u64::try_from(size) {
                        Ok(size) => digits.format(size),
                        Err(_) => digits.format(size),
                    })?;
                    out.write_str(power)?;
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for Decic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.write_to(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decic_is_printed_as_pari_prints_it() {
        assert_eq!(Decic([0; 10]).to_string(), "x^10");
        let printed = "x^10 - x^9 + 2*x^8 + x^2 - 3*x - 1";
        assert_eq!(Decic([-1, 2, 0, 0, 0, 0, 0, 1, -3, -1]).to_string(), printed);
        assert_eq!(Decic([0, 0, 0, 0, 0, 0, 0, 0, 1, 1]).to_string(), "x^10 + x + 1");
    }
}
