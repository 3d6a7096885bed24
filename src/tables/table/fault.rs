//! A result file that is damaged or wrong.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use crate::kinds::planned::unit::PlannedUnit;

/// One thing that is wrong with a result file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fault {
    pub path: PathBuf,
    /// A sentence for the user, which begins with the file's path.
    pub message: String,
}

impl Fault {
    pub(super) fn new(path: &Path, cause: impl Display) -> Self {
        Self { path: path.into(), message: format!("{}: {cause:#}", path.display()) }
    }

    pub(super) fn wrong_result(path: &Path, unit: &PlannedUnit, cause: impl Display) -> Self {
        Self::new(path, format!("the result of unit {} is wrong: {cause}", unit.name()))
    }
}
