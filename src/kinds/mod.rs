//! The kinds of unit. Each has its own file formats and its own search.

pub(crate) mod getdecics;
pub(crate) mod planned;

use crate::work::{Kinds, Unit, UnitError};

/// Every kind. GetDecics' comes last, since it takes any file that no other recognises.
pub(crate) const ALL: Kinds = Kinds(&[&planned::Planned, &getdecics::GetDecics]);

impl Default for Kinds {
    fn default() -> Self {
        ALL
    }
}

impl Unit {
    /// Reads the content of a unit file of any kind.
    pub fn parse(bytes: &[u8]) -> Result<Self, UnitError> {
        ALL.parse(bytes)
    }
}
