//! The time that a device spends in each stage, and how many candidates pass each stage.

use std::collections::BTreeMap;

use serde::Serialize;

/// Seconds in each stage, summed over the threads or slots that ran it.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct StageSeconds {
    pub listing: f64,
    pub sieving: f64,
    /// The exact tests, with the checks of the device's answer.
    pub exact_tests: f64,
    pub audit: f64,
}

/// The times and the counts of some batches.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Profile {
    pub stage_seconds: StageSeconds,
    /// The engine counts `batches` and `audits`, and each kind adds counters of its own.
    pub counts: BTreeMap<&'static str, u64>,
}

impl Profile {
    /// Adds to a counter.
    pub fn count(&mut self, name: &'static str, amount: u64) {
        let count = self.counts.entry(name).or_default();
        *count = count.saturating_add(amount);
    }

    pub fn counted(&self, name: &str) -> u64 {
        self.counts.get(name).copied().unwrap_or(0)
    }

    pub fn host_seconds(&self, sieves_on_host: bool) -> f64 {
        let StageSeconds { listing, sieving, exact_tests, audit } = self.stage_seconds;
        listing + exact_tests + audit + if sieves_on_host { sieving } else { 0.0 }
    }

    pub fn add(&mut self, Self { stage_seconds: seconds, counts }: &Self) {
        self.stage_seconds.listing += seconds.listing;
        self.stage_seconds.sieving += seconds.sieving;
        self.stage_seconds.exact_tests += seconds.exact_tests;
        self.stage_seconds.audit += seconds.audit;
        counts.iter().for_each(|(name, &amount)| self.count(name, amount));
    }
}

/// Runs `work` and adds its time to `seconds`.
pub(crate) fn timed<T>(seconds: &mut f64, work: impl FnOnce() -> T) -> T {
    let start = std::time::Instant::now();
    let result = work();
    *seconds += start.elapsed().as_secs_f64();
    result
}
