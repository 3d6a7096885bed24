//! From the engine back to the queue: progress, checkpoints, results, and devices that err.

use std::sync::Arc;
use std::time::Duration;

use tracing::{debug, info, warn};

use super::{Done, Worker};
use crate::daemon::files::{self, SET_ASIDE};
use crate::daemon::finds::Find;
use crate::daemon::gate::WaitReason;
use crate::daemon::queue::{Entry, Packed, Stage, TaskResult, TrustChange};
use crate::engine::names_device;
use crate::source::{Ending, Package, Source};
use crate::util::format::counted;
use crate::util::out_of_memory::OomKills;
use crate::work::Counters;
use crate::{Event, Finished, JobId};

/// Results are packed on this many threads at most. A fast card keeps one or two busy.
pub(super) const PACKERS: usize = 4;
/// The most work on a unit that a crash can cost. Real units are done sooner.
const CHECKPOINT_GAP: Duration = Duration::from_secs(5);

/// A result after its packing.
pub(super) struct Packing {
    counts: Counters,
    find: Option<Find>,
    /// The error comes with the result's checksum and its result file, so that it is not lost.
    package: Result<Package, (anyhow::Error, String, String)>,
}

impl<S: Source> Worker<'_, S> {
    /// Takes in the engine's state, and measures its progress.
    pub(super) fn observe(&mut self) {
        let now = self.timer.now;
        let Some(snapshot) = self.devices.refresh() else { return };
        for job in snapshot.jobs.iter().filter(|job| job.started) {
            let Some(Entry { stage: Stage::Computing(computing), estimate, .. }) =
                self.queue.get_mut(job.job)
            else {
                continue;
            };
            let before = computing.fraction.replace(job.fraction).unwrap_or(job.fraction);
            self.meter.pace.advance(*estimate, (job.fraction - before).max(0.0));
            computing.checkpointed.get_or_insert((now, before));
        }
        if !snapshot.jobs.is_empty() {
            self.memory.set_oom_kills(OomKills::now());
        }
        let is_work_expected = match self.gate.wait_reason() {
            // The engine has a deadline of its own for a build.
            _ if self.devices.is_building() => false,
            None => self.queue.counts().unsearched() > 0 || self.session.diagnostics.is_cut_off(),
            Some(wait_reason) => *wait_reason == WaitReason::Starting,
        };
        self.meter.sample(now, self.devices.snapshot(), is_work_expected);
    }

    /// Has the units checkpointed that have moved on: all of them, or those that are due.
    pub(super) fn checkpoint(&mut self, all: bool) {
        let now = self.timer.now;
        let is_due = |entry: &Entry| {
            let Some(computing) = entry.computing() else { return false };
            computing.checkpointed.is_some_and(|(time, fraction)| {
                Some(fraction) != computing.fraction && (all || now - time >= CHECKPOINT_GAP)
            })
        };
        self.queue.select(is_due).into_iter().for_each(|id| self.checkpoint_task(id));
    }

    fn checkpoint_task(&mut self, id: JobId) {
        let Some(Entry { task, stage: Stage::Computing(computing), .. }) = self.queue.get_mut(id)
        else {
            return;
        };
        if let Some(checkpoint) =
            self.devices.engine.as_ref().and_then(|engine| engine.checkpoint(id))
        {
            computing.checkpointed = computing.fraction.map(|fraction| (self.timer.now, fraction));
            self.saver.pending.checkpoints.write((id, task.name.clone()), checkpoint);
        }
    }

    /// Ends a task's search, if it has one. Its checkpoint is removed, or kept in case the unit returns.
    pub(super) fn drop_search(&mut self, id: JobId, keeps_checkpoint: bool) {
        let has_begun =
            |entry: &Entry| entry.computing().is_some_and(|it| it.fraction != Some(0.0));
        if keeps_checkpoint && self.queue.get(id).is_some_and(has_begun) {
            self.checkpoint_task(id);
        }
        self.devices.engine.iter().for_each(|engine| engine.cancel(id));
        let Some(entry) = self.queue.get(id) else { return };
        let (checkpoints, task) =
            (&mut self.saver.pending.checkpoints, (id, entry.task.name.clone()));
        match entry.unit.clone().filter(|_| keeps_checkpoint && entry.is_to_compute()) {
            Some(unit) => checkpoints.keep(task, unit),
            None => checkpoints.remove(task),
        }
    }

    pub(super) fn stop_engine(&mut self) {
        self.observe();
        self.checkpoint(true);
        let unfinished = &mut self.session.summary.unfinished_work;
        unfinished.clear();
        for job in self.devices.snapshot().jobs.iter().filter(|job| job.work > 0) {
            if let Some(computing) = self.queue.get(job.job).and_then(Entry::computing) {
                let sum = unfinished.entry(computing.unit.kind().work_name()).or_default();
                *sum = sum.saturating_add(job.work);
            }
        }
        if let Some(engine) = self.devices.engine.take() {
            self.background.tasks.spawn_blocking(move || {
                drop(engine);
                Done::EngineStopped
            });
        }
    }

    pub(super) fn on_event(&mut self, event: Event) {
        match event {
            Event::Finished(finished) => self.on_finished(finished),
            Event::DeviceFailed { message, .. } => self.session.diagnostics.error(&message),
            Event::Distrusted { label } => {
                self.saver.pending.trust.push(TrustChange::Distrusted(label.clone()));
                self.withdraw_results_of(&label);
            }
            // The task stays in the queue, since the fault is not its unit's.
            Event::Failed { error, .. } => {
                self.observe();
                self.give_up(&error.to_string());
            }
        }
    }

    /// Has all that rests on a device computed again: here if it is unsent, and else by the source.
    pub(super) fn withdraw_results_of(&mut self, label: &str) {
        let policy = self.source.policy();
        let ids = self.queue.select(|entry| match &entry.stage {
            Stage::Packing(devices) => names_device(devices, label),
            Stage::Packed(packed) => {
                packed.result.devices.as_ref().is_none_or(|all| names_device(all, label))
            }
            _ => false,
        });
        let is_in_transfer =
            |id: &JobId| self.queue.get(*id).is_some_and(|entry| entry.is_in_transfer);
        self.distrust.add(label, ids.iter().copied().filter(is_in_transfer));
        if !ids.is_empty() {
            warn!("computing {} of {label} again", counted(ids.len() as u64, "unsent result"));
        }
        for id in ids {
            let tried =
                self.queue.get(id).and_then(Entry::packed).filter(|packed| packed.was_tried);
            let withdrawn = tried.filter(|_| policy.store_before_upload);
            self.queue.compute_again(id, withdrawn.map(|packed| packed.result.package.clone()));
        }
        // The engine has undone the device's part of the jobs under way.
        self.saver.pending.checkpoints.remove_all();
        let has_begun =
            |entry: &Entry| entry.computing().is_some_and(|it| it.checkpointed.is_some());
        self.queue.select(has_begun).into_iter().for_each(|id| self.checkpoint_task(id));
        self.saver.save_before_exchange();
        if !policy.recomputes {
            self.distrust.log_deliveries(label);
            self.mark_told(usize::MAX);
        }
    }

    /// Notes that the source has heard of this many of the distrusted devices.
    pub(super) fn mark_told(&mut self, count: usize) {
        self.saver
            .pending
            .trust
            .extend(self.distrust.take_told(count).into_iter().map(TrustChange::Told));
    }

    fn on_finished(&mut self, finished: Finished) {
        let id = finished.job;
        let Some(entry) = self.queue.get_mut(id) else { return };
        let Some(computing) = entry.computing() else { return };
        if self.distrust.taints(&finished.devices, computing.distrust_epoch) {
            self.drop_search(id, false);
            return self.queue.compute_again(id, None);
        }
        self.meter.pace.advance(entry.estimate, 1.0 - computing.fraction.unwrap_or(1.0));
        self.meter.count_finished_unit();
        let (source, task, unit) =
            (self.source.clone(), entry.task.clone(), computing.unit.clone());
        entry.enter(Stage::Packing(finished.devices.clone()));
        let packers = self.background.packers.clone();
        self.background.tasks.spawn(async move {
            let _permit = packers.acquire().await;
            tokio::task::block_in_place(|| {
                let Finished { outcome, elapsed, .. } = &finished;
                let rescue =
                    |error| (error, outcome.checksum().to_string(), outcome.result_file(*elapsed));
                let package = source.pack(&task, &unit, &finished).map_err(rescue);
                let find = Find::of(source.address(), &task.name, outcome);
                Done::Packed(id, Box::new(Packing { counts: outcome.counters(), find, package }))
            })
        });
    }

    pub(super) fn on_packed(&mut self, id: JobId, Packing { counts, find, package }: Packing) {
        self.saver.pending.finds.extend(find.map(|find| (id, find)));
        let Some(entry) = self.queue.get_mut(id) else { return };
        let Stage::Packing(devices) = &entry.stage else { return };
        let name = &entry.task.name;
        let hits = counts.hits();
        self.memory.clear_suspect(name);
        debug!("{name}: searched, with {counts}");
        if hits > 0 {
            info!("{name}: found {}", counted(hits, "hit"));
        }
        let package = match package {
            Ok(package) => package,
            Err((error, checksum, result_file)) => {
                let path = files::aside_path(&self.folder, name, &checksum, "out");
                self.saver.pending.set_aside.push((path, result_file.into()));
                let cause = format!("{error:#}; it is kept in the state folder's {SET_ASIDE}");
                return self.end_task(id, Ending::Rejected(cause));
            }
        };
        let confirmed = entry.withdrawn.take().filter(|old| old.checksum == package.checksum);
        let was_tried = confirmed.is_some();
        let package = confirmed.unwrap_or_else(|| Arc::new(package));
        let result = TaskResult { package, counts, devices: Some(devices.clone()) };
        entry.enter(Stage::Packed(Packed { result, is_stored: false, was_tried }));
        if self.source.policy().store_before_upload {
            self.queue.store_result(id);
        }
    }
}
