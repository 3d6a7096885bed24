//! What was accepted in each second of the last hour.

use std::collections::VecDeque;

use super::wire::Rate;

const KEPT_SECONDS: u64 = 3600;
const RECENT_SECONDS: u64 = 60;
const HISTORY_STEPS: u64 = 60;

/// Times are seconds since the coordinator started, on a clock that is never set back.
#[derive(Default)]
pub(super) struct Rates(VecDeque<Second>);

struct Second {
    at: u64,
    units: f64,
    polynomials: f64,
}

impl Rates {
    pub fn add(&mut self, now: u64, inspected: u64) {
        if self.0.back().is_none_or(|last| last.at < now) {
            self.0.retain(|second| second.at + KEPT_SECONDS > now);
            self.0.push_back(Second { at: now, units: 0.0, polynomials: 0.0 });
        }
        let last = self.0.back_mut().expect("there is a current second");
        last.units += 1.0;
        last.polynomials += inspected as f64;
    }

    pub fn recent(&self, now: u64) -> Rate {
        self.until(now, RECENT_SECONDS.min(now))
    }

    /// Oldest first.
    pub fn history(&self, now: u64) -> Vec<Rate> {
        let span = now.min(KEPT_SECONDS);
        let step = span.div_ceil(HISTORY_STEPS).max(1);
        (0..span / step).rev().map(|back| self.until(now - back * step, step)).collect()
    }

    /// The second `end` is left out, since the current one is not over.
    fn until(&self, end: u64, seconds: u64) -> Rate {
        let index = |at| self.0.partition_point(|second| second.at < at);
        let mut rate = Rate { seconds, ..Rate::default() };
        for second in self.0.range(index(end - seconds)..index(end)) {
            rate.units += second.units / seconds as f64;
            rate.polynomials += second.polynomials / seconds as f64;
        }
        rate
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_covers_whole_seconds_and_fades() {
        let mut rates = Rates::default();
        assert_eq!((rates.recent(0), rates.history(0)), (Rate::default(), vec![]));
        for (now, inspected) in [(0, 100), (1, 100), (1, 200), (4, 999)] {
            rates.add(now, inspected);
        }
        assert_eq!(rates.recent(4), Rate { seconds: 4, units: 0.75, polynomials: 100.0 });
        let plotted: Vec<_> = rates.history(4).iter().map(|rate| rate.polynomials).collect();
        assert_eq!(plotted, [100.0, 300.0, 0.0, 0.0]);
        assert_eq!(rates.recent(65).units, 0.0);
    }

    #[test]
    fn only_an_hour_is_kept() {
        let mut rates = Rates::default();
        (0..5000).for_each(|now| rates.add(now, 60));
        assert_eq!(rates.0.len(), 3600);
        let history = rates.history(5000);
        assert_eq!(history.len(), 60);
        assert!(history.iter().all(|rate| rate.seconds == 60 && rate.polynomials == 60.0));
    }
}
