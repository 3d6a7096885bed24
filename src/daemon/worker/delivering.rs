//! Downloads of units and uploads of results, and what their answers do to the queue.

use super::{Done, Worker};
use crate::daemon::diagnostics::ProblemKind;
use crate::daemon::files::{self, SET_ASIDE};
use crate::daemon::queue::{DeliveredTask, Entry, QueueCounts, Stage, TaskResult, TrustChange};
use crate::source::{Delivery, Ending, Source, SourceError, Upload};
use crate::{Engine, JobId};

impl<S: Source> Worker<'_, S> {
    pub(super) fn start_downloads(&mut self) {
        if self.session.diagnostics.has(ProblemKind::Disk) {
            return;
        }
        for id in self.downloads.begin_downloads(&mut self.timer, &mut self.queue) {
            let task = self.queue.get(id).expect("a chosen task is in the queue").task.clone();
            let source = self.source.clone();
            self.background
                .tasks
                .spawn(async move { Done::Downloaded(id, source.download(&task).await) });
        }
    }

    pub(super) fn on_downloaded(&mut self, id: JobId, unit: Result<Vec<u8>, SourceError>) {
        self.downloads.end();
        let entry = self.queue.get_mut(id).filter(|entry| matches!(entry.stage, Stage::Announced));
        let Some(entry) = entry else { return };
        match unit {
            Ok(unit) => {
                entry.unit = Some(unit.into());
                entry.enter(Stage::Waiting);
                self.queue.mark_changed(id);
                self.downloads.on_success();
                self.session.diagnostics.clear(ProblemKind::Download);
            }
            Err(error) if error.permanent => {
                self.end_task(id, Ending::DownloadFailed(error.to_string()))
            }
            Err(error) => {
                self.downloads.on_failure(self.timer.now, &mut self.queue, &[id], error.delay);
                self.on_source_error(ProblemKind::Download, &error);
            }
        }
    }

    pub(super) fn start_uploads(&mut self, counts: QueueCounts) {
        let expects_more =
            counts.unsearched() + counts.packing > 0 && self.stopping_since.is_none();
        let may_leave = |id| !self.saver.holds_up_upload(id);
        for ids in
            self.uploads.begin_uploads(&mut self.timer, &mut self.queue, may_leave, expects_more)
        {
            let upload = |&id: &JobId| {
                let Some(Entry { task, stage: Stage::Packed(packed), .. }) = self.queue.get_mut(id)
                else {
                    unreachable!("only packed results are chosen for upload");
                };
                let tried_before = std::mem::replace(&mut packed.was_tried, true);
                Upload { task: task.clone(), package: packed.result.package.clone(), tried_before }
            };
            let (uploads, source) = (ids.iter().map(upload).collect(), self.source.clone());
            self.background
                .tasks
                .spawn(async move { Done::Uploaded(ids, source.upload(uploads).await) });
        }
    }

    pub(super) fn on_uploaded(
        &mut self,
        ids: &[JobId],
        answer: Result<Vec<Delivery>, SourceError>,
    ) {
        self.uploads.end();
        ids.iter().for_each(|&id| self.distrust.on_upload_ended(id));
        let deliveries = match answer {
            Ok(deliveries) => deliveries,
            Err(error) => return self.on_failed_upload(ids, &error),
        };
        let unanswered = Delivery::Failed(SourceError::transient("an upload got no receipt"));
        let deliveries = deliveries.into_iter().chain(std::iter::repeat(unanswered));
        for (&id, delivery) in ids.iter().zip(deliveries) {
            self.on_delivery(id, delivery);
        }
    }

    fn on_delivery(&mut self, id: JobId, delivery: Delivery) {
        let Some(entry) = self.queue.get(id) else { return };
        let Some(TaskResult { package, counts, devices }) =
            entry.packed().map(|it| it.result.clone())
        else {
            return;
        };
        let name = entry.task.name.clone();
        match delivery {
            Delivery::Receipt(checksum) if checksum == package.checksum => {
                self.drop_search(id, false);
                self.queue.remove(id);
            }
            Delivery::Uploaded => self.end_task(id, Ending::Uploaded(package.note.clone())),
            Delivery::Receipt(_) => {
                let message = format!("{name}: the receipt is for another result, so ours is kept");
                return self.on_failed_upload(&[id], &SourceError::transient(message));
            }
            Delivery::Failed(error) => return self.on_failed_upload(&[id], &error),
            Delivery::Rejected(cause) => {
                let path = files::aside_path(&self.folder, &name, &package.checksum, "upload");
                self.saver.pending.set_aside.push((path, package.bytes.clone()));
                self.devices.engine.iter().for_each(Engine::retest);
                let cause = format!("{cause}; it is kept in the state folder's {SET_ASIDE}");
                return self.end_task(id, Ending::Rejected(cause));
            }
        }
        self.totals.add(&counts);
        self.session.summary.delivered.add(&counts);
        self.session.summary.undelivered.remove(&name);
        self.uploads.on_success();
        self.schedule.on_delivered_task();
        self.session.diagnostics.clear(ProblemKind::Upload);
        self.session.diagnostics.clear(ProblemKind::Tasks);
        if let Some(devices) = devices.filter(|_| !self.source.policy().recomputes) {
            let task = DeliveredTask { name, devices };
            self.saver.pending.trust.push(TrustChange::Delivered(task.clone()));
            self.distrust.on_delivered(task);
        }
    }

    fn on_failed_upload(&mut self, ids: &[JobId], error: &SourceError) {
        self.uploads.on_failure(self.timer.now, &mut self.queue, ids, error.delay);
        self.on_source_error(ProblemKind::Upload, error);
    }

    /// Ends every back-off, though no delay that the source imposed.
    pub(super) fn retry_transfers(&mut self) {
        self.downloads.on_success();
        self.uploads.on_success();
        for id in self.queue.select(|entry| entry.retry.until().is_some()) {
            self.queue.get_mut(id).into_iter().for_each(|entry| entry.retry.succeed());
        }
    }
}
