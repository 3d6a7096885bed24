//! Where a device's time goes, and how many polynomials each stage leaves.

use serde::Serialize;

/// Seconds in each stage, summed over the threads or slots that ran it.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct StageSeconds {
    pub listing: f64,
    pub sieving: f64,
    /// With the checks of the device's answer and the points near a bound.
    pub exact_tests: f64,
    pub audit: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct StageCounts {
    pub batches: u64,
    pub triples: u64,
    pub inspected: u64,
    /// Too near a bound for the device to tell.
    pub near_a_bound: u64,
    pub after_patterns: u64,
    pub after_confirming: u64,
    pub flagged: u64,
}

/// The cost and the yield of some batches.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Profile {
    pub stage_seconds: StageSeconds,
    pub counts: StageCounts,
}

impl Profile {
    pub fn add(&mut self, Self { stage_seconds: seconds, counts }: &Self) {
        self.stage_seconds.listing += seconds.listing;
        self.stage_seconds.sieving += seconds.sieving;
        self.stage_seconds.exact_tests += seconds.exact_tests;
        self.stage_seconds.audit += seconds.audit;
        self.counts.batches += counts.batches;
        self.counts.triples += counts.triples;
        self.counts.inspected += counts.inspected;
        self.counts.near_a_bound += counts.near_a_bound;
        self.counts.after_patterns += counts.after_patterns;
        self.counts.after_confirming += counts.after_confirming;
        self.counts.flagged += counts.flagged;
    }
}

/// Runs `work` and adds its time to `seconds`.
pub(super) fn timed<T>(seconds: &mut f64, work: impl FnOnce() -> T) -> T {
    let start = std::time::Instant::now();
    let result = work();
    *seconds += start.elapsed().as_secs_f64();
    result
}
