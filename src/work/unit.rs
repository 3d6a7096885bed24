//! A work unit of any kind.

use std::fmt::Debug;
use std::sync::Arc;

use super::{Checksum, Evidence, InvalidResult, Kind, Outcome, Sample, Search};
use crate::util::rate::Estimate;

/// A work unit: a family of polynomials to search.
#[derive(Clone, Debug)]
pub struct Unit {
    kind: &'static dyn Kind,
    sha256: Checksum,
    content: Arc<dyn UnitContent>,
}

/// What a kind has read from a unit file.
pub(crate) trait UnitContent: Debug + Send + Sync {
    /// Estimates the work of its search, in [`Kind::work_name`], within a few milliseconds.
    fn estimated_work(&self) -> f64;

    /// The heading under which a job's progress counts this unit, such as its subfield.
    fn group(&self) -> Option<String> {
        None
    }

    /// Computes what all the batches of its search share.
    fn prepare(self: Arc<Self>) -> Arc<dyn Search>;

    /// Checks that all that `outcome` lists is true. Only a second search shows that it is whole.
    fn check(&self, outcome: &Outcome) -> Result<(), InvalidResult>;

    /// How well an outcome that has passed [`UnitContent::check`] shows the work behind it.
    fn evidence(&self, _outcome: &Outcome) -> Evidence {
        Evidence::NoWitnesses
    }

    /// A random part of the unit, with what such an outcome claims for it, if the kind has parts.
    /// Whoever made the outcome must not be able to foresee `rng`.
    fn sample(&self, _outcome: &Outcome, _rng: &mut fastrand::Rng) -> Option<Sample> {
        None
    }
}

impl Unit {
    /// The largest unit file, in bytes.
    pub const MAX_BYTES: usize = 64 << 20;

    pub(crate) fn new(
        kind: &'static dyn Kind,
        sha256: Checksum,
        content: Arc<dyn UnitContent>,
    ) -> Self {
        Self { kind, sha256, content }
    }

    /// Why a file past [`Unit::MAX_BYTES`] is refused.
    pub(crate) fn too_large() -> String {
        format!("the file is past the limit of {} MiB", Self::MAX_BYTES >> 20)
    }

    /// The SHA-256 of the bytes that the unit was read from.
    pub fn sha256(&self) -> [u8; 32] {
        self.sha256.0
    }

    /// The same as [`Unit::sha256`], as a type that can be printed and stored.
    pub(crate) fn checksum(&self) -> Checksum {
        self.sha256
    }

    pub(crate) fn kind(&self) -> &'static dyn Kind {
        self.kind
    }

    /// The estimated work of the unit's search, in [`Kind::work_name`].
    pub(crate) fn estimated_work(&self) -> f64 {
        self.content.estimated_work()
    }

    /// The estimated work, together with the name of the kind whose measure it is in.
    pub(crate) fn estimate(&self) -> Estimate {
        Estimate { kind: self.kind.name(), work: self.estimated_work() }
    }

    /// The heading under which a job's progress counts this unit, such as its subfield.
    pub(crate) fn group(&self) -> Option<String> {
        self.content.group()
    }

    /// Computes what all the batches of the unit's search share. That may take seconds.
    pub(crate) fn prepare(&self) -> Arc<dyn Search> {
        self.content.clone().prepare()
    }

    /// Checks that `outcome` belongs to this unit, and that everything it lists is true.
    pub(crate) fn check(&self, outcome: &Outcome) -> Result<(), InvalidResult> {
        if (outcome.kind().name(), outcome.unit_checksum()) != (self.kind.name(), self.sha256) {
            return Err(InvalidResult::False("the result is of another unit".into()));
        }
        self.content.check(outcome)
    }

    /// How well an outcome that has passed [`Unit::check`] shows the work behind it.
    pub(crate) fn evidence(&self, outcome: &Outcome) -> Evidence {
        self.content.evidence(outcome)
    }

    /// A random part of the unit, to be searched again as a test of `outcome`, if the kind has parts.
    pub(crate) fn sample(&self, outcome: &Outcome, rng: &mut fastrand::Rng) -> Option<Sample> {
        self.content.sample(outcome, rng)
    }
}

/// Why a unit was refused, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {cause}")]
pub struct UnitError {
    /// The line, counted from 1.
    pub line: usize,
    /// The column, counted from 1, in bytes.
    pub column: usize,
    /// What is wrong at that place.
    pub cause: String,
}

impl UnitError {
    /// An error at the byte after `start`, which is the beginning of the file's content.
    pub(crate) fn after(start: &[u8], cause: impl Into<String>) -> Self {
        let line = 1 + start.iter().filter(|&&byte| byte == b'\n').count();
        let column = 1 + start.iter().rev().take_while(|&&byte| byte != b'\n').count();
        Self { line, column, cause: cause.into() }
    }
}
