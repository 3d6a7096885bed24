//! Measured speed, and how many tasks to hold at that speed.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// How far back a rate looks.
const WINDOW: Duration = Duration::from_secs(15);

/// The recent growth of a counter. While the counter stands still the rate only falls.
#[derive(Debug)]
pub(super) struct Rate {
    last: (Instant, u64),
    /// Since when the counter has grown without a gap as long as the window.
    busy_since: Instant,
    steps: VecDeque<(Instant, u64)>,
}

impl Rate {
    pub fn new(now: Instant) -> Self {
        Self { last: (now, 0), busy_since: now, steps: VecDeque::new() }
    }

    pub fn sample(&mut self, now: Instant, count: u64) {
        let (then, before) = std::mem::replace(&mut self.last, (now, count));
        self.steps.retain(|&(at, _)| now - at < WINDOW);
        if count > before {
            if self.steps.is_empty() {
                self.busy_since = then;
            }
            self.steps.push_back((now, count - before));
        }
    }

    pub fn per_second(&self) -> f64 {
        let span = (self.last.0 - self.busy_since).clamp(Duration::from_millis(100), WINDOW);
        self.steps.iter().map(|&(_, step)| step).sum::<u64>() as f64 / span.as_secs_f64()
    }
}

/// The whole machine's time per task, over the last minutes in which it had any.
#[derive(Debug, Default)]
pub(super) struct Pace {
    busy: Duration,
    /// Tasks done in that time, parts of tasks included.
    tasks: f64,
}

impl Pace {
    pub fn spend(&mut self, time: Duration) {
        self.busy += time;
        if self.busy > Duration::from_secs(120) && self.tasks > 16.0 {
            (self.busy, self.tasks) = (self.busy / 2, self.tasks / 2.0);
        }
    }

    pub fn advance(&mut self, tasks: f64) {
        self.tasks += tasks;
    }

    pub fn time_per_task(&self) -> Option<Duration> {
        (self.tasks > 1e-6 && !self.busy.is_zero()).then(|| self.busy.div_f64(self.tasks))
    }

    /// How many tasks to hold: `buffer`'s worth, and twice the engine's `appetite` at least, but
    /// no more than would take half the time that the source allows, and always one.
    pub fn target(&self, appetite: usize, buffer: Duration, allowed: Option<Duration>) -> usize {
        let least = 2 * appetite.max(1);
        let Some(each) = self.time_per_task() else { return least };
        // A few quick tasks say little of the rest, so the queue grows with the evidence.
        let trusted = least + 4 * self.tasks as usize;
        let target = (buffer.div_duration_f64(each) as usize).clamp(least, trusted);
        allowed.map_or(target, |time| target.min((time / 2).div_duration_f64(each) as usize).max(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_rate_is_measured_and_only_falls_while_nothing_happens() {
        let mut now = Instant::now();
        let mut rate = Rate::new(now);
        for count in [0, 0, 0, 100, 200, 300] {
            now += SECOND;
            rate.sample(now, count);
        }
        assert_eq!(rate.per_second(), 100.0);
        let mut jitter = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let before = rate.per_second();
            now += SECOND.mul_f64(jitter.f64());
            rate.sample(now, 300);
            assert!(rate.per_second() <= before);
        }
        assert_eq!(rate.per_second(), 0.0);
    }

    #[test]
    fn the_queue_is_sized_from_the_pace_and_the_deadline() {
        let target = |seconds, tasks, allowed: Option<u32>| {
            let pace = Pace { busy: seconds * SECOND, tasks };
            pace.target(4, 10 * SECOND, allowed.map(|seconds| seconds * SECOND))
        };
        assert_eq!(target(0, 0.0, None), 8);
        assert_eq!(target(10, 2000.0, None), 2000);
        assert_eq!(target(1, 3.0, None), 20);
        assert_eq!(target(100, 1.0, None), 8);
        assert_eq!(target(100, 1.0, Some(600)), 3);
        assert_eq!(target(100, 1.0, Some(60)), 1);
    }
}
