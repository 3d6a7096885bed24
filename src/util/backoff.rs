//! Waits that double with each failure, up to a cap, and are randomised.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

/// The wait after a run of failures. The default value has seen no failure.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Backoff {
    /// How many failures in a row are allowed before the first wait.
    tolerated: u32,
    failures: u32,
    until: Option<Instant>,
}

impl Backoff {
    pub fn tolerating(tolerated: u32) -> Self {
        Self { tolerated, ..Self::default() }
    }

    /// Records a failure and starts a wait. A failure during a wait is not counted, because it
    /// comes from a call that began before the wait.
    pub fn fail(&mut self, now: Instant, waits: &RangeInclusive<Duration>) {
        if self.until.is_some_and(|until| now < until) {
            return;
        }
        self.failures = self.failures.saturating_add(1);
        if let Some(doublings) = self.failures.checked_sub(self.tolerated + 1) {
            let longest = waits.start().saturating_mul(2 << doublings.min(30)).min(*waits.end());
            let wait = longest.mul_f64(1.0 - fastrand::f64() / 2.0).max(*waits.start());
            self.until = Some(now + wait);
        }
    }

    pub fn succeed(&mut self) {
        *self = Self::tolerating(self.tolerated);
    }

    /// When the last wait ends. That time may already have passed.
    pub fn until(&self) -> Option<Instant> {
        self.until
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WAITS: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(60);

    #[test]
    fn waits_double_up_to_the_cap() {
        let mut backoff = Backoff::default();
        let mut now = Instant::now();
        for failure in 0..100 {
            backoff.fail(now, &WAITS);
            let wait = (backoff.until().unwrap() - now).as_secs_f64();
            let longest = 2f64.powi(failure + 1).min(60.0);
            assert!((longest / 2.0..=longest).contains(&wait), "{failure}: {wait}");
            now = backoff.until().unwrap();
        }
    }

    #[test]
    fn a_few_failures_are_free_and_a_burst_counts_once() {
        let mut backoff = Backoff::tolerating(2);
        let now = Instant::now();
        backoff.fail(now, &WAITS);
        backoff.fail(now, &WAITS);
        assert_eq!(backoff.until(), None);
        (0..50).for_each(|_| backoff.fail(now, &WAITS));
        assert!(backoff.until().unwrap() <= now + Duration::from_secs(2));
        backoff.succeed();
        backoff.fail(now, &WAITS);
        assert_eq!(backoff.until(), None);
    }
}
