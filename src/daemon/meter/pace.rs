//! How long tasks take on this machine, and how many to hold at that pace.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::daemon::queue::Estimate;

/// The busy time, and what was done in it. Older minutes count less and less.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    seconds: f64,
    /// Tasks done, parts of tasks included.
    tasks: f64,
    /// The estimated work of those tasks. As it is the estimate that is timed, its bias cancels.
    work: f64,
}

impl Tally {
    fn spend(&mut self, time: Duration) {
        self.seconds += time.as_secs_f64();
        if self.seconds > 120.0 && self.tasks > 16.0 {
            *self = Self {
                seconds: self.seconds / 2.0,
                tasks: self.tasks / 2.0,
                work: self.work / 2.0,
            };
        }
    }
}

#[derive(Debug, Default)]
pub(in crate::daemon) struct Pace {
    overall: Tally,
    /// The work of two kinds cannot be added, so each has its own tally.
    by_kind: BTreeMap<&'static str, Tally>,
}

impl Pace {
    /// Notes time that the whole machine spent on units of a kind.
    pub fn spend(&mut self, kind: &'static str, time: Duration) {
        self.overall.spend(time);
        self.by_kind.entry(kind).or_default().spend(time);
    }

    /// Notes that this share of a unit has been done.
    pub fn advance(&mut self, unit: Option<Estimate>, share: f64) {
        self.overall.tasks += share;
        if let Some(Estimate { kind, work }) = unit {
            let tally = self.by_kind.entry(kind).or_default();
            (tally.tasks, tally.work) = (tally.tasks + share, tally.work + share * work);
        }
    }

    fn seconds_per_task(&self) -> Option<f64> {
        let Tally { seconds, tasks, .. } = self.overall;
        (tasks > 0.0 && seconds > 0.0).then(|| seconds / tasks)
    }

    /// The mean time of a task, or a year if that is less.
    pub fn time_per_task(&self) -> Option<Duration> {
        self.seconds_per_task().map(|seconds| Duration::from_secs_f64(seconds.clamp(1e-9, 3.2e7)))
    }

    /// The seconds that this estimated work of a kind would take, once that kind has been timed.
    pub fn seconds_for(&self, kind: &str, work: f64) -> Option<f64> {
        let tally =
            self.by_kind.get(kind).filter(|tally| tally.work > 0.0 && tally.seconds > 0.0)?;
        Some(work * tally.seconds / tally.work)
    }

    /// The seconds that these shares of units would take. A unit of unknown size counts as the mean
    /// of the others, or else of those that are done.
    pub fn seconds_left(
        &self,
        units: impl Iterator<Item = (Option<Estimate>, f64)>,
    ) -> Option<f64> {
        let (mut left, mut wholes, mut known, mut unknown) = (0.0, 0.0, 0.0, 0.0);
        for (unit, share) in units {
            match unit.and_then(|unit| self.seconds_for(unit.kind, unit.work)) {
                Some(whole) => {
                    (left, wholes, known) = (left + share * whole, wholes + whole, known + 1.0)
                }
                None => unknown += share,
            }
        }
        let mean = if known > 0.0 { wholes / known } else { self.seconds_per_task()? };
        Some(left + unknown * mean)
    }

    /// How many tasks to hold: `buffer`'s worth, and twice the engine's `wanted_jobs` at least, but
    /// no more than would take half the time that the source allows, and always one. `held_mean` is
    /// the estimated time of a task in the queue, which counts if it is above the measured mean.
    pub fn target(
        &self,
        wanted_jobs: usize,
        buffer: Duration,
        allowed: Option<Duration>,
        held_mean: Option<f64>,
    ) -> usize {
        let least = 2 * wanted_jobs.max(1);
        let Some(measured) = self.seconds_per_task() else { return least };
        let fitting =
            |time: Duration| (time.as_secs_f64() / held_mean.unwrap_or(0.0).max(measured)) as usize;
        // A few quick tasks say little of the rest, so the queue grows with the evidence.
        let trusted = least + 4 * self.overall.tasks as usize;
        let target = fitting(buffer).clamp(least, trusted);
        allowed.map_or(target, |time| target.min(fitting(time / 2)).max(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn the_queue_is_sized_from_the_pace_and_the_deadline() {
        let target = |seconds, tasks, allowed: Option<u32>, held_mean| {
            let pace = Pace { overall: Tally { seconds, tasks, work: 0.0 }, ..Pace::default() };
            pace.target(4, 10 * SECOND, allowed.map(|seconds| seconds * SECOND), held_mean)
        };
        assert_eq!(target(0.0, 0.0, None, None), 8);
        assert_eq!(target(10.0, 2000.0, None, None), 2000);
        assert_eq!(target(10.0, 2000.0, None, Some(0.5)), 20);
        assert_eq!(target(1.0, 3.0, None, None), 20);
        assert_eq!(target(100.0, 1.0, None, None), 8);
        assert_eq!(target(100.0, 1.0, Some(600), None), 3);
        assert_eq!(target(100.0, 1.0, Some(60), None), 1);
    }

    #[test]
    fn the_time_left_weighs_each_unit_by_its_work_in_its_own_kind() {
        let unit = |kind, work| Some(Estimate { kind, work });
        let mut pace = Pace::default();
        assert_eq!(pace.seconds_left([(unit("fast", 1.0), 1.0)].into_iter()), None);
        for (kind, work) in [("fast", 1000.0), ("slow", 10.0)] {
            pace.spend(kind, 2 * SECOND);
            pace.advance(unit(kind, 4.0 * work), 0.5);
        }
        let left = |units: &[_]| pace.seconds_left(units.iter().copied());
        assert_eq!(left(&[(unit("fast", 1e6), 0.5), (unit("slow", 1e6), 1.0)]), Some(100_500.0));
        assert_eq!(left(&[(unit("fast", 1e6), 0.5), (None, 1.0)]), Some(1500.0));
        assert_eq!(left(&[(unit("untimed", 1e6), 1.0)]), Some(4.0));
    }
}
