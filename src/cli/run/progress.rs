//! What a run says on stderr: a bar on a terminal, its messages, and a closing line.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Instant;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::util::format::{counted, grouped, printable};
use crate::{Counts, Snapshot};

/// Steps of the bar for one unit.
const STEPS: u64 = 1000;

/// How far a run has come.
pub(super) struct Progress {
    bar: ProgressBar,
    started: Instant,
    total: usize,
    searched: usize,
    skipped: usize,
    failed: usize,
    inspected: u64,
    hits: u64,
}

impl Progress {
    /// The bar is drawn only if stderr is a terminal.
    pub fn new(total: usize, started: Instant) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {msg}, {eta} left");
        let bar = ProgressBar::new(total as u64 * STEPS)
            .with_style(style.expect("the template is well formed"))
            .with_finish(ProgressFinish::AndClear);
        Self { bar, started, total, searched: 0, skipped: 0, failed: 0, inspected: 0, hits: 0 }
    }

    /// A closed stderr must not end the search, so its errors are dropped.
    pub fn say(&self, message: impl Display) {
        // In one write, since the tasks of a job array may share a log.
        let line = format!("decisieve: {}\n", printable(&format!("{message:#}")));
        self.bar.suspend(|| io::stderr().write_all(line.as_bytes()).ok());
    }

    pub fn searched(&mut self, counts: Counts) {
        self.searched += 1;
        self.inspected += counts.inspected;
        self.hits += counts.hits;
    }

    pub fn skipped(&mut self) {
        self.skipped += 1;
    }

    pub fn failed(&mut self, error: anyhow::Error) {
        self.failed += 1;
        self.say(error);
    }

    pub fn has_failures(&self) -> bool {
        self.failed > 0
    }

    /// The units that are neither done nor given up.
    pub fn left(&self) -> usize {
        self.total - self.searched - self.skipped - self.failed
    }

    pub fn draw(&self, snapshot: impl FnOnce() -> Snapshot) {
        if self.bar.is_hidden() {
            return;
        }
        let Snapshot { devices, jobs } = snapshot();
        let under_way: f64 = jobs.iter().map(|job| job.fraction).sum();
        let inspected: u64 = devices.iter().map(|device| device.inspected).sum();
        let rate = inspected as f64 / self.started.elapsed().as_secs_f64();
        // Only searched units count, or the time left would be far too short after `--resume`.
        let wanted = self.searched + self.left();
        let position = self.searched as u64 * STEPS + (under_way * STEPS as f64) as u64;
        self.bar.set_length(wanted as u64 * STEPS);
        self.bar.set_position(position.max(self.bar.position()));
        self.bar.set_message(format!("{}/{wanted} units, {rate:.2e}/s", self.searched));
    }

    pub fn summary(&self) -> String {
        let mut text = format!(
            "searched {} of {} in {:.1} s: {}, {}",
            grouped(self.searched as u64),
            counted(self.total as u64, "unit"),
            self.started.elapsed().as_secs_f64(),
            counted(self.inspected, "polynomial"),
            counted(self.hits, "hit"),
        );
        for (count, what) in
            [(self.skipped, "already finished"), (self.failed, "failed"), (self.left(), "left")]
        {
            if count > 0 {
                text += &format!("; {} {what}", grouped(count as u64));
            }
        }
        text
    }
}
