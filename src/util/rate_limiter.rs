//! A token bucket that limits how many lines are logged, and counts the lines that it drops.

use std::time::Instant;

#[derive(Clone, Copy, Debug)]
pub(crate) struct RateLimiter {
    burst: f64,
    lines_a_second: f64,
    /// How many lines could be logged at the time `updated`.
    allowance: f64,
    updated: Instant,
    dropped: u64,
}

impl RateLimiter {
    /// A limiter that lets `burst` lines through at once, and `lines_a_minute` in the long run.
    pub fn new(burst: u32, lines_a_minute: u32) -> Self {
        Self {
            burst: burst.into(),
            lines_a_second: f64::from(lines_a_minute) / 60.0,
            allowance: burst.into(),
            updated: Instant::now(),
            dropped: 0,
        }
    }

    /// Returns the line if it may be logged now. If earlier lines were dropped, their number is
    /// added to the line.
    pub fn admit(&mut self, line: String) -> Option<String> {
        self.admit_at(line, Instant::now())
    }

    fn admit_at(&mut self, line: String, now: Instant) -> Option<String> {
        let earned = (now - self.updated).as_secs_f64() * self.lines_a_second;
        self.allowance = self.burst.min(self.allowance + earned);
        self.updated = now;
        if self.allowance < 1.0 {
            self.dropped += 1;
            return None;
        }
        self.allowance -= 1.0;
        Some(match std::mem::take(&mut self.dropped) {
            0 => line,
            count => format!("{line} ({count} earlier lines were left out)"),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_flood_is_cut_and_counted() {
        let mut limiter = RateLimiter::new(1000, 30);
        let start = limiter.updated;
        let mut admit =
            |seconds| limiter.admit_at("a".into(), start + Duration::from_secs(seconds));
        assert_eq!((0..5000).filter_map(|_| admit(0)).count(), 1000);
        assert_eq!(admit(1), None);
        assert_eq!(admit(2).unwrap(), "a (4001 earlier lines were left out)");
    }
}
