//! Writing the queue, the checkpoints and the status: one batch at a time, so that hundreds of
//! units a second cost a few syncs.

use std::time::{Duration, Instant};

use super::{Done, Worker};
use crate::JobId;
use crate::daemon::files::{self, Changes};
use crate::daemon::journal::Concern;
use crate::daemon::queue::{Entry, Facts, Stage, Store, Update};
use crate::daemon::status::Status;
use crate::source::Source;

/// The least time between saves that no exchange is waiting for.
const SAVE_EVERY: Duration = Duration::from_millis(200);
const RETRY_EVERY: Duration = Duration::from_secs(1);
/// How long a result may wait for its receipt in memory alone. A fast card makes 70 MB of results a
/// second, which would wear out a disk to save a few milliseconds of work each.
const SPOOL_AFTER: Duration = Duration::from_secs(2);

pub(super) struct Disk {
    /// It is away while a save is under way.
    store: Option<Store>,
    pub files: Changes,
    pub status: Option<Status>,
    /// As last saved.
    facts: Facts,
    next_save: Instant,
    /// Whether the next exchange waits for a save that has yet to begin, or for the one under way.
    wanted: bool,
    awaited: bool,
}

/// A save under way. If it fails, its parts go back to be tried again.
pub(super) struct Save {
    store: Store,
    update: Option<Update>,
    files: Changes,
    status: Option<Status>,
}

impl Disk {
    pub fn new(store: Store, facts: Facts, now: Instant) -> Self {
        let (store, files) = (Some(store), Changes::new());
        Self { store, files, status: None, facts, next_save: now, wanted: false, awaited: false }
    }
}

impl Save {
    /// A file is written before the row that needs it, and removed after the row that replaces it.
    fn write(&mut self, folder: &std::path::Path) -> anyhow::Result<()> {
        files::write(&self.files)?;
        self.update.iter().try_for_each(|update| self.store.apply(update))?;
        files::remove(&self.files);
        self.status.iter().try_for_each(|status| status.store(folder))
    }
}

impl<S: Source> Worker<S> {
    /// Has the next save write a task's result, if it has one.
    pub(super) fn spool(&mut self, id: JobId) {
        if let Some(Entry { stage: Stage::Packed(packed), .. }) = self.queue.get_mut(id)
            && !std::mem::replace(&mut packed.spooled, true)
        {
            self.queue.mark_changed(id);
        }
    }

    fn spool_older_than(&mut self, age: Duration) {
        let is_unspooled = |entry: &Entry| entry.packed().is_some_and(|packed| !packed.spooled);
        for id in self.queue.select(|entry| is_unspooled(entry) && entry.since.elapsed() >= age) {
            self.spool(id);
        }
    }

    pub(super) fn save_before_exchange(&mut self) {
        self.disk.wanted = true;
    }

    /// While the disk fails, exchanges still renew leases and report, but ask for nothing.
    pub(super) fn awaits_save(&self) -> bool {
        (self.disk.wanted || self.disk.awaited) && !self.journal.has(Concern::Disk)
    }

    pub(super) fn start_save(&mut self) {
        if self.disk.store.is_none() {
            return;
        }
        self.spool_older_than(SPOOL_AFTER);
        let pending = self.queue.has_changes()
            || self.facts() != self.disk.facts
            || !self.disk.files.is_empty()
            || self.disk.status.is_some();
        if self.awaits_save() || (pending && self.is_due(self.disk.next_save)) {
            self.save();
        }
    }

    fn facts(&self) -> Facts {
        Facts { totals: self.totals, delay: self.exchanges.delay }
    }

    fn save(&mut self) {
        let Some(store) = self.disk.store.take() else { return };
        let (rows, facts) = (self.queue.begin_save(), self.facts());
        let changed = !rows.is_empty() || facts != self.disk.facts;
        let mut save = Box::new(Save {
            store,
            update: changed.then_some(Update { rows, facts }),
            files: std::mem::take(&mut self.disk.files),
            status: self.disk.status.take(),
        });
        self.disk.awaited = std::mem::take(&mut self.disk.wanted);
        let folder = self.folder.clone();
        self.background.spawn_blocking(move || {
            let written = save.write(&folder);
            Done::Saved(save, written)
        });
    }

    pub(super) fn on_saved(&mut self, save: Save, written: anyhow::Result<()>) {
        let Save { store, update, mut files, status } = save;
        (self.disk.store, self.disk.awaited) = (Some(store), false);
        self.queue.end_save(written.is_ok());
        match written {
            Ok(()) => {
                self.disk.facts = update.map_or(self.disk.facts, |update| update.facts);
                self.disk.next_save = self.now + SAVE_EVERY;
                self.journal.clear(Concern::Disk);
            }
            Err(error) => {
                files.append(&mut self.disk.files);
                self.disk.files = files;
                self.disk.status = self.disk.status.take().or(status);
                self.disk.next_save = self.now + RETRY_EVERY;
                self.journal.raise(Concern::Disk, &files::describe_disk_trouble(&error));
            }
        }
    }

    /// The last save. It waits for results that are being packed, but not for the network.
    pub(super) async fn save_everything(&mut self) {
        self.wait_for_local_work().await;
        self.spool_older_than(Duration::ZERO);
        self.census = self.queue.census();
        self.disk.status = Some(self.status().stopped());
        self.save();
        self.wait_for_local_work().await;
    }

    async fn wait_for_local_work(&mut self) {
        while self.disk.store.is_none() || self.queue.census().packing > 0 {
            let done = self.background.join_next().await;
            self.on_done(done.expect("a save or a packing is under way"));
        }
    }
}
