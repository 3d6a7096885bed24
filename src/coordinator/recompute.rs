//! Computing workers' units again, which alone can show that a result leaves nothing out.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use super::folder::Folder;
use super::ledger::{Claim, Clerk, Evidence};
use super::wire::{Submission, UnitKey};
use crate::{Engine, EngineError, EngineOptions, Event, Finished, Unit};

/// The wait when nothing is due, or after a failure. An upload ends it early.
const PAUSE: Duration = Duration::from_secs(5);
/// How soon a stop is noticed while a unit is being computed.
const POLL: Duration = Duration::from_millis(100);

pub(super) struct Recomputer {
    pub folder: Folder,
    pub clerk: Clerk,
    pub options: EngineOptions,
    /// Started when it is first needed, unless it is given.
    pub searcher: Option<Searcher>,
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
        let searcher = self.searcher.take().map_or_else(|| Searcher::start(&self.options), Ok)?;
        let Some(finished) = searcher.search(unit, &self.stop)? else { return Ok(()) };
        self.searcher = Some(searcher);
        let submission = Submission::new(key, &finished);
        let own = Claim::new(submission, Evidence::Checked);
        if let Some(conviction) = self.clerk.write(move |ledger| ledger.settle(&own)).wait()? {
            tracing::error!("{conviction}");
        }
        Ok(())
    }
}

/// An engine that is given one unit at a time.
pub(super) struct Searcher {
    engine: Engine,
    events: Receiver<Event>,
}

impl Searcher {
    pub fn start(options: &EngineOptions) -> Result<Self, EngineError> {
        let (sender, events) = mpsc::channel();
        let engine = Engine::start(options.clone(), move |event| drop(sender.send(event)))?;
        Ok(Self { engine, events })
    }

    /// The unit's result, unless `stop` is set first.
    pub fn search(&self, unit: Unit, stop: &AtomicBool) -> Result<Option<Finished>, EngineError> {
        self.engine.submit(0, Arc::new(unit), None);
        while !stop.load(Ordering::Relaxed) {
            match self.events.recv_timeout(POLL) {
                Ok(Event::Finished(finished)) => return Ok(Some(finished)),
                Ok(Event::Failed { error, .. }) => return Err(error),
                Ok(Event::DeviceFailed { message, .. }) => tracing::warn!("{message}"),
                Err(_) => {}
            }
        }
        Ok(None)
    }
}
