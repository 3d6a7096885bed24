//! The rates at which a job's results have been accepted since the coordinator started.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use super::status::Throughput;
use crate::util::rate::Rate;

/// The time over which past work fades to 1/e. Several units should end within it.
const FADE_TIME: Duration = Duration::from_secs(300);
const KEPT_SECONDS: u64 = 3600;
const RECENT_SECONDS: u64 = 60;
const HISTORY_STEPS: u64 = 60;

pub(super) struct Rates {
    started: Instant,
    /// When the first unit was leased. The wait before that is left out of the rates of work.
    first_lease: Option<Instant>,
    history: History,
    by_kind: BTreeMap<&'static str, KindRates>,
}

#[derive(Clone, Copy)]
struct KindRates {
    updated: Instant,
    /// The work that the results report.
    work: Rate,
    /// The estimated work of their units, and the number of units that had no estimate yet. The
    /// time left comes from these two, so that a bias in the estimates cancels.
    estimated: Rate,
    unestimated: Rate,
}

impl KindRates {
    fn brought_up_to_now(mut self) -> Self {
        let passed = self.updated.elapsed();
        self.updated += passed;
        for rate in [&mut self.work, &mut self.estimated, &mut self.unestimated] {
            rate.spend(passed);
        }
        self
    }
}

impl Rates {
    pub fn new() -> Self {
        let history = History::default();
        Self { started: Instant::now(), first_lease: None, history, by_kind: BTreeMap::new() }
    }

    pub fn note_lease(&mut self) {
        self.first_lease.get_or_insert_with(Instant::now);
    }

    pub fn add(&mut self, kind: &'static str, inspected: u64, work: u64, estimate: Option<f64>) {
        self.history.add(self.started.elapsed().as_secs(), inspected);
        let updated = *self.first_lease.get_or_insert(self.started);
        let zero = Rate::new(FADE_TIME);
        let first = KindRates { updated, work: zero, estimated: zero, unestimated: zero };
        let rates = self.by_kind.entry(kind).or_insert(first);
        *rates = rates.brought_up_to_now();
        rates.work.add(work as f64);
        match estimate {
            Some(estimate) => rates.estimated.add(estimate.max(1.0)),
            None => rates.unestimated.add(1.0),
        }
    }

    /// The work of a kind that is done in a second.
    pub fn work(&self, kind: &str) -> f64 {
        self.by_kind.get(kind).map_or(0.0, |rates| rates.brought_up_to_now().work.per_second())
    }

    /// The estimated work of a kind that is done in a second. A unit with no estimate counts as `mean`.
    pub fn estimated(&self, kind: &str, mean: f64) -> f64 {
        let rates = self.by_kind.get(kind).map(|rates| rates.brought_up_to_now());
        rates.map_or(0.0, |it| it.estimated.per_second() + mean * it.unestimated.per_second())
    }

    /// The throughput over the last minute.
    pub fn recent(&self) -> Throughput {
        self.history.recent(self.started.elapsed().as_secs())
    }

    /// The throughput over the last hour, in equal steps, oldest first.
    pub fn history(&self) -> Vec<Throughput> {
        self.history.history(self.started.elapsed().as_secs())
    }
}

/// What was accepted in each second of the last hour. Times are seconds since the coordinator
/// started, on a clock that is never set back.
#[derive(Default)]
struct History(VecDeque<Second>);

struct Second {
    at: u64,
    units: f64,
    polynomials: f64,
}

impl History {
    fn add(&mut self, now: u64, inspected: u64) {
        if self.0.back().is_none_or(|last| last.at < now) {
            self.0.retain(|second| second.at + KEPT_SECONDS > now);
            self.0.push_back(Second { at: now, units: 0.0, polynomials: 0.0 });
        }
        let last = self.0.back_mut().expect("there is a current second");
        last.units += 1.0;
        last.polynomials += inspected as f64;
    }

    fn recent(&self, now: u64) -> Throughput {
        self.until(now, RECENT_SECONDS.min(now))
    }

    fn history(&self, now: u64) -> Vec<Throughput> {
        let span = now.min(KEPT_SECONDS);
        let step = span.div_ceil(HISTORY_STEPS).max(1);
        (0..span / step).rev().map(|back| self.until(now - back * step, step)).collect()
    }

    /// The throughput over the `seconds` before `end`. The second `end` itself is left out, since
    /// it may not be over yet.
    fn until(&self, end: u64, seconds: u64) -> Throughput {
        let index = |at| self.0.partition_point(|second| second.at < at);
        let mut rate = Throughput { seconds, ..Throughput::default() };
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
        let mut rates = History::default();
        assert_eq!((rates.recent(0), rates.history(0)), (Throughput::default(), vec![]));
        for (now, inspected) in [(0, 100), (1, 100), (1, 200), (4, 999)] {
            rates.add(now, inspected);
        }
        assert_eq!(rates.recent(4), Throughput { seconds: 4, units: 0.75, polynomials: 100.0 });
        let plotted: Vec<_> = rates.history(4).iter().map(|rate| rate.polynomials).collect();
        assert_eq!(plotted, [100.0, 300.0, 0.0, 0.0]);
        assert_eq!(rates.recent(65).units, 0.0);
    }

    #[test]
    fn only_an_hour_is_kept() {
        let mut rates = History::default();
        (0..5000).for_each(|now| rates.add(now, 60));
        assert_eq!(rates.0.len(), 3600);
        let history = rates.history(5000);
        assert_eq!(history.len(), 60);
        assert!(history.iter().all(|rate| rate.seconds == 60 && rate.polynomials == 60.0));
    }
}
