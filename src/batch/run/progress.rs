//! The state of each unit of a run, and what stderr shows of it: a bar on a terminal, and messages.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Instant;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::RunSummary;
use super::work_share::{Estimate, UnitShare, WorkShare};
use crate::util::format::{duration, magnitude, warn};

/// The steps of the whole bar.
const STEPS: u64 = 10_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum UnitState {
    #[default]
    Left,
    Searched {
        hits: u64,
    },
    Skipped,
    Failed,
}

pub(super) struct Progress {
    bar: ProgressBar,
    units: Vec<(UnitState, UnitShare)>,
    /// The counts follow `units`. The session fills in the rest.
    pub summary: RunSummary,
    /// When the devices began to work, which may be long after the start.
    working_since: Instant,
}

impl Progress {
    /// The bar is drawn only if stderr is a terminal.
    pub fn new(units: usize) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {msg}");
        let bar = ProgressBar::new(STEPS)
            .with_style(style.expect("the template is well formed"))
            .with_finish(ProgressFinish::AndClear);
        let summary = RunSummary { left: units as u64, ..RunSummary::default() };
        Self { bar, units: vec![Default::default(); units], summary, working_since: Instant::now() }
    }

    pub fn is_visible(&self) -> bool {
        !self.bar.is_hidden()
    }

    /// Prints a message above the bar.
    pub fn say(&self, message: impl Display) {
        self.bar.suspend(|| warn(message));
    }

    /// Prints a message, and marks the run as failed.
    pub fn error(&mut self, error: impl Display) {
        self.summary.has_errors = true;
        self.say(error);
    }

    pub fn state(&self, index: usize) -> UnitState {
        self.units[index].0
    }

    pub fn set_state(&mut self, index: usize, state: UnitState) {
        let old = std::mem::replace(&mut self.units[index].0, state);
        for (state, step) in [(old, -1), (state, 1)] {
            let RunSummary { left, searched, skipped, failed, hits, .. } = &mut self.summary;
            let count = match state {
                UnitState::Left => left,
                UnitState::Skipped => skipped,
                UnitState::Failed => failed,
                UnitState::Searched { hits: found } => {
                    *hits = hits.wrapping_add_signed(step * found as i64);
                    searched
                }
            };
            *count = count.wrapping_add_signed(step);
        }
        let share = &mut self.units[index].1;
        match state {
            UnitState::Left => *share = UnitShare::default(),
            _ => share.done = 1.0,
        }
    }

    pub fn set_estimate(&mut self, index: usize, estimate: Estimate) {
        // The estimating thread may find a result that this very run has written.
        let known = &mut self.units[index].1.estimate;
        if !matches!(known, Estimate::Work { .. }) {
            *known = estimate;
        }
    }

    /// Notes the finished fraction of a unit. The first one of a resumed unit is its checkpoint's.
    pub fn set_fraction(&mut self, index: usize, fraction: f64, is_resumed: bool) {
        let share = &mut self.units[index].1;
        if is_resumed && share.done == 0.0 {
            share.resumed = fraction;
        }
        share.done = fraction;
    }

    /// Draws the bar. `work` is what the devices have done, by the name of its measure.
    pub fn draw(&mut self, work: &BTreeMap<&'static str, u64>) {
        let is_counted = |state| matches!(state, UnitState::Left | UnitState::Searched { .. });
        let units = self.units.iter().filter(|(state, _)| is_counted(*state));
        let share = WorkShare::of(units.map(|(_, share)| *share));
        let seconds = self.working_since.elapsed().as_secs_f64();
        let (searched, wanted) = (self.summary.searched, self.summary.searched + self.summary.left);
        let percent = (share.fraction() * 1000.0).floor() / 10.0;
        let mut text = format!("{percent:5.1}%  {searched}/{wanted} units");
        for (measure, &done) in work {
            text += &format!(", {} {measure}/s", magnitude(done as f64 / seconds));
        }
        if work.is_empty() {
            self.working_since = Instant::now();
        } else if let Some(left) = share.seconds_left(seconds) {
            text += &format!(", {} left", duration(left));
        }
        self.bar.set_position((share.fraction() * STEPS as f64) as u64);
        self.bar.set_message(text);
    }
}
