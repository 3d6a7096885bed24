//! A bound on log lines that any peer can cause, so that they crowd out no others.

use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_secs(60);

pub(super) struct LogLimit {
    lines_a_minute: u32,
    period_start: Instant,
    logged: u32,
    left_out: u64,
}

impl LogLimit {
    pub fn new(lines_a_minute: u32) -> Self {
        Self { lines_a_minute, period_start: Instant::now(), logged: 0, left_out: 0 }
    }

    /// Passes the line to `write`, or else counts it for the next line to mention.
    pub fn log(&mut self, line: String, write: impl FnOnce(String)) {
        if self.period_start.elapsed() >= PERIOD {
            (self.period_start, self.logged) = (Instant::now(), 0);
        }
        if self.logged == self.lines_a_minute {
            self.left_out += 1;
            return;
        }
        self.logged += 1;
        write(match std::mem::take(&mut self.left_out) {
            0 => line,
            count => format!("{line} ({count} more such lines were left out)"),
        });
    }
}
