//! How well a result shows the work behind it, and how to test that at a small share of its cost.

use super::{Checksum, Unit};

/// What the number of a result's witnesses says. A witness is a near miss that only a search finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Evidence {
    /// The unit's kind or version has no witnesses.
    NoWitnesses,
    /// The result does not show its work, so it counts only once its whole unit has been searched
    /// again. An honest result is like this if its unit is too small to have witnesses.
    TooFew,
    /// The result has fewer witnesses than expected, so it counts only once a [`Sample`] has agreed.
    /// An honest result is sometimes like this, by bad luck.
    Low,
    /// The result has about as many witnesses as expected, or more.
    Enough,
}

/// One secretly chosen part of a unit, to be searched again.
pub(crate) struct Sample {
    /// The part, as a unit of its own.
    pub unit: Unit,
    /// The checksum that the part's result has if the claimed result is right.
    pub claimed: Checksum,
    /// The part's share of the work of the whole unit.
    pub share: f64,
}
