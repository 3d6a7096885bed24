//! Where a device's time goes, and how many polynomials each stage leaves.

use serde::Serialize;

/// A device's first batches are all audited, so one that is plainly bad is caught at once.
const PROBATION: u64 = 64;
/// After them the audit gets this share of the host's time for the device. That covers every batch
/// of a CPU on real units, and about half of a GPU's.
const AUDIT_SHARE: f64 = 0.025;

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
    pub audits: u64,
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
    pub fn host_seconds(&self, sieves_on_host: bool) -> f64 {
        let StageSeconds { listing, sieving, exact_tests, audit } = self.stage_seconds;
        listing + exact_tests + audit + if sieves_on_host { sieving } else { 0.0 }
    }

    /// Whether the next batch of the device with this profile is to be audited.
    pub fn is_audit_due(&self, sieves_on_host: bool) -> bool {
        self.counts.audits < PROBATION
            || self.stage_seconds.audit <= AUDIT_SHARE * self.host_seconds(sieves_on_host)
    }

    pub fn add(&mut self, Self { stage_seconds: seconds, counts }: &Self) {
        self.stage_seconds.listing += seconds.listing;
        self.stage_seconds.sieving += seconds.sieving;
        self.stage_seconds.exact_tests += seconds.exact_tests;
        self.stage_seconds.audit += seconds.audit;
        self.counts.batches += counts.batches;
        self.counts.audits += counts.audits;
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

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 10,000 batches are audited, if that costs `audit` times their other host time.
    fn audits(audit: f64) -> u64 {
        let mut profile = Profile::default();
        for _ in 0..10_000 {
            let mut batch = Profile::default();
            batch.stage_seconds.listing = 1.0;
            if profile.is_audit_due(false) {
                (batch.stage_seconds.audit, batch.counts.audits) = (audit, 1);
            }
            profile.add(&batch);
        }
        profile.counts.audits
    }

    #[test]
    fn the_audit_takes_every_batch_that_its_share_allows() {
        assert_eq!(audits(0.015), 10_000);
        assert!((4000..5000).contains(&audits(0.06)));
        assert_eq!(audits(100.0), PROBATION);
    }
}
