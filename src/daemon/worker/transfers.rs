//! Downloads of units and uploads of results.

use std::time::{Duration, Instant};

use super::{Done, MAX_DELAY, Worker};
use crate::JobId;
use crate::daemon::files;
use crate::daemon::journal::Concern;
use crate::daemon::queue::{Entry, Stage};
use crate::source::{Delivery, Ending, Source, SourceError, Upload};
use crate::util::backoff::Backoff;

/// How long a result waits for others to share its request.
const LINGER: Duration = Duration::from_millis(50);

/// One direction. A task that fails waits by itself; after a few in a row, all wait.
pub(super) struct Lane {
    under_way: usize,
    failing: Backoff,
    /// The end of a delay that the source imposed.
    not_before: Option<Instant>,
}

impl Lane {
    pub fn new() -> Self {
        Self { under_way: 0, failing: Backoff::tolerating(2), not_before: None }
    }

    fn opens(&self) -> Option<Instant> {
        self.failing.until().max(self.not_before)
    }
}

impl<S: Source> Worker<S> {
    /// The tasks at a stage that are neither being transferred nor waiting to try again.
    fn ready(&mut self, is_at_stage: impl Fn(&Stage) -> bool, on_disk: bool) -> Vec<JobId> {
        let idle = |(id, entry): &(JobId, &Entry)| {
            is_at_stage(&entry.stage) && !entry.busy && (!on_disk || self.queue.is_saved(*id))
        };
        let idle = self.queue.iter().filter(idle).map(|(id, entry)| (id, entry.retry.until()));
        let idle: Vec<_> = idle.collect();
        idle.into_iter().filter(|&(_, retry)| self.is_due(retry)).map(|(id, _)| id).collect()
    }

    pub(super) fn start_downloads(&mut self) {
        let room = self.policy.transfers.saturating_sub(self.downloads.under_way);
        if room == 0 || self.journal.has(Concern::Disk) || !self.is_due(self.downloads.opens()) {
            return;
        }
        for id in self.ready(|stage| matches!(stage, Stage::Announced), true).into_iter().take(room)
        {
            let Some(entry) = self.queue.get_mut(id) else { continue };
            entry.busy = true;
            self.downloads.under_way += 1;
            let (source, task) = (self.source.clone(), entry.task.clone());
            self.background
                .spawn(async move { Done::Downloaded(id, source.download(&task).await) });
        }
    }

    pub(super) fn on_downloaded(&mut self, id: JobId, unit: Result<Vec<u8>, SourceError>) {
        self.downloads.under_way -= 1;
        let entry = self.queue.get_mut(id).filter(|entry| matches!(entry.stage, Stage::Announced));
        let Some(entry) = entry else { return };
        match unit {
            Ok(unit) => {
                entry.unit = Some(unit.into());
                entry.enter(Stage::Waiting);
                self.queue.mark_changed(id);
                self.downloads.failing.succeed();
                self.journal.clear(Concern::Download);
            }
            Err(error) if error.permanent => {
                self.end(id, Ending::DownloadFailed(error.to_string()))
            }
            Err(error) => self.on_failed_transfer(Concern::Download, &[id], &error),
        }
    }

    pub(super) fn start_uploads(&mut self) {
        if self.uploads.under_way >= self.policy.transfers || !self.is_due(self.uploads.opens()) {
            return;
        }
        let on_disk = self.policy.store_before_upload;
        let mut ready = &self.ready(|stage| matches!(stage, Stage::Packed(_)), on_disk)[..];
        while !ready.is_empty() && self.uploads.under_way < self.policy.transfers {
            let (batch, rest) = ready.split_at(self.batch_length(ready));
            let more_to_come = self.census.unsearched() + self.census.packing > 0;
            let full = !rest.is_empty() || batch.len() == self.policy.batch_uploads;
            let oldest = batch.iter().filter_map(|&id| Some(self.queue.get(id)?.since)).min();
            let lingered = self.is_due(oldest.map(|since| since + LINGER));
            if !(full || lingered || !more_to_come || self.stop_by.is_some()) {
                return;
            }
            self.upload(batch.to_vec());
            ready = rest;
        }
    }

    /// How many of `ids` fit in one upload.
    fn batch_length(&self, ids: &[JobId]) -> usize {
        let mut bytes = 0;
        let fits = |id: &&JobId| {
            let packed = self.queue.get(**id).and_then(Entry::packed);
            bytes += packed.map_or(0, |packed| packed.package.bytes.len());
            bytes <= self.policy.batch_bytes
        };
        ids.iter().take(self.policy.batch_uploads).take_while(fits).count().max(1)
    }

    fn upload(&mut self, ids: Vec<JobId>) {
        let parcel = |&id: &JobId| {
            let Some(Entry { task, stage: Stage::Packed(packed), busy, .. }) =
                self.queue.get_mut(id)
            else {
                unreachable!("only packed results are ready for upload");
            };
            *busy = true;
            let tried_before = std::mem::replace(&mut packed.tried, true);
            Upload { task: task.clone(), package: packed.package.clone(), tried_before }
        };
        let parcels = ids.iter().map(parcel).collect();
        let source = self.source.clone();
        self.uploads.under_way += 1;
        self.background.spawn(async move { Done::Uploaded(ids, source.upload(parcels).await) });
    }

    pub(super) fn on_uploaded(
        &mut self,
        ids: &[JobId],
        answer: Result<Vec<Delivery>, SourceError>,
    ) {
        self.uploads.under_way -= 1;
        let deliveries = match answer {
            Ok(deliveries) => deliveries,
            Err(error) => return self.on_failed_transfer(Concern::Upload, ids, &error),
        };
        let unanswered = Delivery::Failed(SourceError::transient("an upload got no receipt"));
        let deliveries = deliveries.into_iter().chain(std::iter::repeat(unanswered));
        for (&id, delivery) in ids.iter().zip(deliveries) {
            self.on_delivery(id, delivery);
        }
    }

    fn on_delivery(&mut self, id: JobId, delivery: Delivery) {
        let Some(entry) = self.queue.get(id) else { return };
        let Some(packed) = entry.packed() else { return };
        let (task, package, counts) = (entry.task.clone(), packed.package.clone(), packed.counts);
        let name = &task.name;
        match delivery {
            Delivery::Receipt(checksum) if checksum == package.checksum => {
                self.queue.remove(id);
                self.forget_job(id, name);
            }
            Delivery::Uploaded => self.end(id, Ending::Uploaded(package.note.clone())),
            Delivery::Receipt(_) => {
                let message = format!("{name}: the receipt is for another result, so ours is kept");
                let error = SourceError::transient(message);
                return self.on_failed_transfer(Concern::Upload, &[id], &error);
            }
            Delivery::Failed(error) => {
                return self.on_failed_transfer(Concern::Upload, &[id], &error);
            }
            Delivery::Rejected(cause) => {
                let path = files::rejected_path(&self.folder, name, &package.checksum);
                let cause =
                    format!("{cause}; it is kept in the state folder's {}", files::SET_ASIDE);
                self.disk.files.insert(path, Some(package.bytes.as_slice().into()));
                self.devices.engine.iter().for_each(crate::Engine::retest);
                return self.end(id, Ending::Rejected(cause));
            }
        }
        self.totals.add(counts);
        self.summary.delivered.add(counts);
        self.uploads.failing.succeed();
        self.exchanges.failing.succeed();
        self.journal.clear(Concern::Upload);
        self.journal.clear(Concern::Tasks);
    }

    fn on_failed_transfer(&mut self, concern: Concern, ids: &[JobId], error: &SourceError) {
        let waits = self.policy.after_failed_transfer.clone();
        for &id in ids {
            if let Some(entry) = self.queue.get_mut(id) {
                entry.busy = false;
                entry.retry.fail(self.now, &waits);
            }
            self.spool(id);
        }
        let lane = if concern == Concern::Upload { &mut self.uploads } else { &mut self.downloads };
        lane.failing.fail(self.now, &waits);
        lane.not_before = lane.not_before.max(Some(self.now + error.delay.min(MAX_DELAY)));
        self.on_source_error(concern, error);
    }

    /// Ends every back-off, though no delay that the source imposed.
    pub(super) fn retry_transfers(&mut self) {
        self.downloads.failing.succeed();
        self.uploads.failing.succeed();
        for id in self.queue.select(|entry| entry.retry.until().is_some()) {
            self.queue.get_mut(id).into_iter().for_each(|entry| entry.retry.succeed());
        }
    }

    /// A transfer that is no longer to be made is no longer a trouble.
    pub(super) fn clear_stale_troubles(&mut self) {
        if self.census.unsent == 0 {
            self.journal.clear(Concern::Upload);
        }
        if self.census.waiting == 0 {
            self.journal.clear(Concern::Download);
        }
    }
}
