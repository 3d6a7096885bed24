//! A token bucket that bounds how fast the log grows.

use std::time::Instant;

/// How many lines may come at once. After them one a second passes, and the rest are counted.
const BURST: f64 = 1000.0;

#[derive(Clone, Copy)]
pub(super) struct RateLimiter {
    allowance: f64,
    last: Instant,
    left_out: u64,
}

impl RateLimiter {
    pub fn new(now: Instant) -> Self {
        Self { allowance: BURST, last: now, left_out: 0 }
    }

    /// If a line may be written now, returns how many were left out since the last.
    pub fn admit(&mut self, now: Instant) -> Option<u64> {
        self.allowance = BURST.min(self.allowance + (now - self.last).as_secs_f64());
        self.last = now;
        if self.allowance < 1.0 {
            self.left_out += 1;
            return None;
        }
        self.allowance -= 1.0;
        Some(std::mem::take(&mut self.left_out))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_flood_is_cut_and_counted() {
        let start = Instant::now();
        let mut limiter = RateLimiter::new(start);
        assert_eq!((0..5000).filter_map(|_| limiter.admit(start)).count(), 1000);
        assert_eq!(limiter.admit(start + Duration::from_secs(1)), Some(4000));
    }
}
