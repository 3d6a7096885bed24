//! The rates at which results are accepted.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use super::status::Rate;

/// The time over which past work fades to 1/e. Several units should end within it.
const FADE_SECONDS: f64 = 300.0;
const KEPT_SECONDS: u64 = 3600;
const RECENT_SECONDS: u64 = 60;
const HISTORY_STEPS: u64 = 60;

/// A job's rates since the coordinator started.
pub(super) struct Rates {
    started: Instant,
    has_begun: bool,
    history: History,
    /// The work that results report.
    pub work: WorkRates,
    /// The estimated work of their units, and the number of units that had no estimate yet. The
    /// time left comes from these, so that a bias in the estimates cancels.
    estimated: WorkRates,
    unestimated: WorkRates,
}

impl Rates {
    pub fn new() -> Self {
        let [work, estimated, unestimated] = [(); 3].map(|()| WorkRates::new());
        let (started, history) = (Instant::now(), History::default());
        Self { started, has_begun: false, history, work, estimated, unestimated }
    }

    /// Notes a lease. The wait for the first one is left out of the rates of work.
    pub fn begin(&mut self) {
        if !std::mem::replace(&mut self.has_begun, true) {
            let all = [&mut self.work, &mut self.estimated, &mut self.unestimated];
            all.into_iter().for_each(|rates| rates.since = Instant::now());
        }
    }

    pub fn add(&mut self, kind: &'static str, inspected: u64, work: u64, estimate: Option<f64>) {
        self.has_begun = true;
        self.history.add(self.started.elapsed().as_secs(), inspected);
        self.work.add(kind, work as f64);
        match estimate {
            Some(estimate) => self.estimated.add(kind, estimate.max(1.0)),
            None => self.unestimated.add(kind, 1.0),
        }
    }

    /// The estimated work that is done in a second, if a unit with no estimate has `mean`.
    pub fn estimated(&self, kind: &str, mean: f64) -> f64 {
        self.estimated.of(kind) + mean * self.unestimated.of(kind)
    }

    /// The rate over the last minute.
    pub fn recent(&self) -> Rate {
        self.history.recent(self.started.elapsed().as_secs())
    }

    /// The rates over the last hour, oldest first.
    pub fn history(&self) -> Vec<Rate> {
        self.history.history(self.started.elapsed().as_secs())
    }
}

/// Work a second for each kind, as a mean in which past work fades.
pub(super) struct WorkRates {
    since: Instant,
    /// The faded sum for each kind, and when it was last added to.
    sums: BTreeMap<&'static str, (f64, Instant)>,
}

impl WorkRates {
    pub fn new() -> Self {
        Self { since: Instant::now(), sums: BTreeMap::new() }
    }

    pub fn add(&mut self, kind: &'static str, work: f64) {
        self.sums.insert(kind, (self.sum(kind) + work, Instant::now()));
    }

    pub fn of(&self, kind: &str) -> f64 {
        self.sum(kind) / (FADE_SECONDS * (1.0 - faded(self.since))).max(1.0)
    }

    pub fn all(&self) -> BTreeMap<String, f64> {
        self.sums.keys().map(|&kind| (kind.into(), self.of(kind))).collect()
    }

    fn sum(&self, kind: &str) -> f64 {
        self.sums.get(kind).map_or(0.0, |&(sum, at)| sum * faded(at))
    }
}

/// The weight now of what happened at that time.
fn faded(at: Instant) -> f64 {
    (-at.elapsed().as_secs_f64() / FADE_SECONDS).exp()
}

/// What was accepted in each second of the last hour. Times are seconds since the coordinator started, on a clock that is never set back.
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

    fn recent(&self, now: u64) -> Rate {
        self.until(now, RECENT_SECONDS.min(now))
    }

    fn history(&self, now: u64) -> Vec<Rate> {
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
        let mut rates = History::default();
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
        let mut rates = History::default();
        (0..5000).for_each(|now| rates.add(now, 60));
        assert_eq!(rates.0.len(), 3600);
        let history = rates.history(5000);
        assert_eq!(history.len(), 60);
        assert!(history.iter().all(|rate| rate.seconds == 60 && rate.polynomials == 60.0));
    }
}
