//! A finished part of a job's search, as jobs and checkpoints hold it.

use super::slices::Slices;
use crate::work::PartialResult;

/// Some finished slices, and what was found in them.
#[derive(Clone, Debug, Default)]
pub(super) struct Part {
    pub slices: Slices,
    /// The estimated share of the job's work that the slices hold.
    pub share: f64,
    /// How many batches of this process searched the slices.
    pub batches: u64,
    pub found: PartialResult,
}

impl Part {
    pub fn join(&mut self, other: &Self) {
        self.slices.join(&other.slices);
        self.share += other.share;
        self.batches += other.batches;
        self.found.join(&other.found);
    }
}
