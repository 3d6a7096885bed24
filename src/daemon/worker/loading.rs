//! From the queue into the engine: reading units and their checkpoints, and estimating their work.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::info;

use super::{Done, Worker};
use crate::daemon::queue::{Computing, Entry, QueueCounts, Stage};
use crate::daemon::{checkpoints, files};
use crate::source::{Ending, Source};
use crate::util::rate::Estimate;
use crate::work::Checksum;
use crate::{Checkpoint, JobId, Unit, UnitError};

/// With this many results yet to be packed, or this many bytes yet to be uploaded, no unit is
/// started. So a slow or absent source cannot fill the memory.
const MAX_PACKING: usize = 64;
const MAX_UNSENT_BYTES: usize = 128 << 20;
/// What a tick spends on estimating the units that wait, and the largest unit that it reads.
const ESTIMATING_TIME: Duration = Duration::from_millis(20);
const MAX_ESTIMATED_BYTES: usize = 1 << 20;

/// A unit that has been read, with its checkpoint or why that was set aside.
pub(super) type Loaded = Result<(Unit, Estimate, anyhow::Result<Option<Checkpoint>>), UnitError>;

impl<S: Source> Worker<'_, S> {
    /// Reads as many units as the engine wants, and half as many again to cover the time until the
    /// next turn. The memory guard's record names them on disk first.
    pub(super) fn start_loading(&mut self, counts: QueueCounts) {
        if self.background.is_loading || self.devices.engine.is_none() {
            return;
        }
        let is_backed_up = counts.packing >= MAX_PACKING || counts.unsent_bytes >= MAX_UNSENT_BYTES;
        let may_load = self.gate.is_open() && !is_backed_up && !self.saver.holds_up_loading();
        let wanted = if may_load { (self.devices.wanted_jobs() * 3).div_ceil(2) } else { 0 };
        let tasks = |test: fn(&Entry) -> bool| {
            let entries = self.queue.iter().filter(move |(_, entry)| test(entry));
            entries.map(|(id, entry)| (id, entry.task.name.as_str()))
        };
        let in_progress: Vec<_> = tasks(Entry::is_in_progress).map(|(_, name)| name).collect();
        let waiting = tasks(Entry::is_waiting).take(wanted.saturating_sub(counts.computing));
        let admitted = self.memory.admit(&in_progress, waiting);
        if let Some(&(id, _)) = admitted.iter().find(|(_, name)| self.memory.take_culprit(name)) {
            self.timer.wake = self.timer.now;
            return self.set_aside_culprit(id);
        }
        let record = self.memory.update(&in_progress, admitted.iter().map(|(_, name)| *name));
        let units = admitted.iter().filter_map(|&(id, name)| {
            let entry = self.queue.get(id)?;
            Some(((id, name.to_owned()), entry.unit.clone()?, entry.estimate))
        });
        let units: Vec<_> = units.collect();
        if units.is_empty() && record.is_none() {
            return;
        }
        self.background.is_loading = true;
        let (folder, kinds, epoch) =
            (self.folder.clone(), self.devices.kinds, self.distrust.epoch());
        self.background.tasks.spawn_blocking(move || {
            record.iter().for_each(|record| record.write(&folder));
            let loaded = units.into_iter().map(|(task, bytes, estimate)| {
                let complete = |unit| {
                    let checkpoint = checkpoints::load(&folder, &task, &unit);
                    let estimate = estimate.unwrap_or_else(|| unit.estimate());
                    (unit, estimate, checkpoint)
                };
                (task.0, kinds.parse(&bytes).map(complete))
            });
            Done::Loaded(loaded.collect(), epoch)
        });
    }

    fn set_aside_culprit(&mut self, id: JobId) {
        let Some(Entry { task, unit: Some(unit), .. }) = self.queue.get(id) else { return };
        let path =
            files::aside_path(&self.folder, &task.name, &Checksum::of(unit).to_string(), "dat");
        self.saver.pending.set_aside.push((path, unit.to_vec()));
        let cause = format!(
            "{} exhausts the worker's memory even alone; it is kept in the state folder's {}",
            task.name,
            files::SET_ASIDE
        );
        self.end_task(id, Ending::Refused(cause));
    }

    pub(super) fn on_loaded(&mut self, units: Vec<(JobId, Loaded)>, distrust_epoch: usize) {
        self.background.is_loading = false;
        if distrust_epoch != self.distrust.epoch() {
            // These checkpoints may hold the work of a device that has erred since.
            return;
        }
        for (id, loaded) in units {
            let entry = self.queue.get_mut(id).filter(|entry| entry.is_waiting());
            let Some((entry, engine)) = entry.zip(self.devices.engine.as_ref()) else { continue };
            let (unit, estimate, checkpoint) = match loaded {
                Ok((unit, estimate, checkpoint)) => (Arc::new(unit), estimate, checkpoint),
                Err(error) => {
                    self.end_task(id, Ending::Refused(error.to_string()));
                    continue;
                }
            };
            let name = &entry.task.name;
            let checkpoint = checkpoint.unwrap_or_else(|error| {
                self.session.diagnostics.error(&format!("{name}: {error}"));
                None
            });
            if checkpoint.is_some() {
                info!("{name}: resuming from its checkpoint");
            }
            let fraction = checkpoint.is_none().then_some(0.0);
            engine.submit(id, unit.clone(), checkpoint);
            entry.estimate = Some(estimate);
            entry.enter(Stage::Computing(Computing {
                unit,
                fraction,
                checkpointed: None,
                distrust_epoch,
            }));
        }
    }

    /// Estimates the work of some units that wait, for the time left. The last ones come first,
    /// since they will wait longest.
    pub(super) fn start_estimating(&mut self) {
        if self.background.is_estimating || !self.gate.is_open() || self.memory.has_suspects() {
            return;
        }
        let unknown =
            self.queue.iter().filter(|(_, entry)| entry.is_waiting() && entry.estimate.is_none());
        let units = unknown.filter_map(|(id, entry)| Some((id, entry.unit.clone()?)));
        let units: Vec<_> = units.filter(|(_, unit)| unit.len() <= MAX_ESTIMATED_BYTES).collect();
        if units.is_empty() {
            return;
        }
        self.background.is_estimating = true;
        let kinds = self.devices.kinds;
        self.background.tasks.spawn_blocking(move || {
            let start = Instant::now();
            let units = units.into_iter().rev().take_while(|_| start.elapsed() < ESTIMATING_TIME);
            let estimates =
                units.filter_map(|(id, unit)| Some((id, kinds.parse(&unit).ok()?.estimate())));
            Done::Estimated(estimates.collect())
        });
    }

    pub(super) fn on_estimated(&mut self, estimates: Vec<(JobId, Estimate)>) {
        self.background.is_estimating = false;
        for (id, estimate) in estimates {
            self.queue.get_mut(id).into_iter().for_each(|entry| entry.estimate = Some(estimate));
        }
    }
}
