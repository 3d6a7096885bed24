//! The recent rate of a counter.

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
}
