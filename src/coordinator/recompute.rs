//! Computing workers' units again, which alone can show that a result leaves nothing out.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::folder::Folder;
use super::ledger::{Claim, Clerk, Evidence};
use super::wire::{Submission, UnitKey};
use crate::EngineOptions;
use crate::engine::BlockingEngine;

/// The wait when nothing is due, or after a failure. An upload ends it early.
const PAUSE: Duration = Duration::from_secs(5);

pub(super) struct Recomputer {
    pub folder: Folder,
    pub clerk: Clerk,
    pub options: EngineOptions,
    /// Started when it is first needed, unless it is given.
    pub searcher: Option<BlockingEngine>,
    pub stop: Arc<AtomicBool>,
}

impl Recomputer {
    /// Works through the results that are due until stopped. Unparking the thread makes it look.
    pub fn run(mut self) {
        while !self.stop.load(Ordering::Relaxed) {
            let due = self.clerk.read(|ledger| ledger.next_due()).wait();
            // The clerk has logged its own failure.
            let busy = due.ok().flatten().is_some_and(|key| {
                let done = self.recompute(&key);
                done.inspect_err(|error| tracing::warn!("cannot recompute {}: {error:#}", key.name))
                    .is_ok()
            });
            if !busy {
                std::thread::park_timeout(PAUSE);
            }
        }
    }

    fn recompute(&mut self, key: &UnitKey) -> anyhow::Result<()> {
        let unit = self.folder.load(key).inspect_err(|_| {
            let names = [key.name.clone()];
            self.clerk.write(move |ledger| ledger.remove(&names)).wait().ok();
        })?;
        // After a failure it is dropped, so that the next try looks for devices afresh.
        let start = || BlockingEngine::start(self.options.clone());
        let mut searcher = self.searcher.take().map_or_else(start, Ok)?;
        let is_stopped = || self.stop.load(Ordering::Relaxed);
        let searched = searcher.search(Arc::new(unit), is_stopped, |text| tracing::warn!("{text}"));
        let Some(finished) = searched? else { return Ok(()) };
        self.searcher = Some(searcher);
        let submission = Submission::new(key, &finished);
        let own = Claim::new(submission, Evidence::Checked);
        if let Some(conviction) = self.clerk.write(move |ledger| ledger.settle(&own)).wait()? {
            tracing::error!("{conviction}");
        }
        Ok(())
    }
}
