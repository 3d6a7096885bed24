//! An engine for a caller that waits for its jobs on its own thread.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use super::{Checkpoint, Engine, EngineError, EngineOptions, Event, Finished, JobId, names_device};
use crate::Unit;

/// An [`Engine`] together with its events. It hands out no result of a distrusted device.
pub(crate) struct BlockingEngine {
    engine: Engine,
    events: Receiver<Event>,
    /// The units of the unfinished jobs, which may have to be searched again.
    units: HashMap<JobId, Arc<Unit>>,
    distrusted: Vec<String>,
}

impl BlockingEngine {
    pub fn start(options: EngineOptions) -> Result<Self, EngineError> {
        let (sender, events) = mpsc::channel();
        let engine = Engine::start(options, move |event| drop(sender.send(event)))?;
        Ok(Self { engine, events, units: HashMap::new(), distrusted: Vec::new() })
    }

    /// See [`Engine::submit`].
    pub fn submit(&mut self, job: JobId, unit: Arc<Unit>, resume: Option<Checkpoint>) {
        self.units.insert(job, unit.clone());
        self.engine.submit(job, unit, resume);
    }

    /// See [`Engine::cancel`]. No result of the job is handed out after this.
    pub fn cancel(&mut self, job: JobId) {
        self.units.remove(&job);
        self.engine.cancel(job);
    }

    /// The labels of the devices that have given a wrong answer so far.
    pub fn distrusted(&self) -> &[String] {
        &self.distrusted
    }

    /// Waits up to `timeout` for the next event, and returns the job that it finishes, if any. If
    /// a device has failed, `warn` gets the message.
    pub fn wait(
        &mut self,
        timeout: Duration,
        warn: impl FnOnce(String),
    ) -> Result<Option<Finished>, EngineError> {
        match self.events.recv_timeout(timeout) {
            Ok(Event::Finished(finished)) => {
                let is_suspect =
                    self.distrusted.iter().any(|it| names_device(&finished.devices, it));
                match self.units.remove(&finished.job) {
                    Some(unit) if is_suspect => self.submit(finished.job, unit, None),
                    Some(_) => return Ok(Some(finished)),
                    None => {}
                }
            }
            Ok(Event::Failed { job, error }) => {
                self.units.remove(&job);
                return Err(error);
            }
            Ok(Event::DeviceFailed { message, .. }) => warn(message),
            Ok(Event::Distrusted { label }) => self.distrusted.push(label),
            Err(_) => {}
        }
        Ok(None)
    }

    /// Searches units on an idle engine, and takes only as many from `jobs` as keep it busy.
    /// `on_finished` gets each result with its unit's tag. An error of either callback ends it.
    pub fn search_all<Tag>(
        &mut self,
        jobs: impl Iterator<Item = (Tag, Arc<Unit>)>,
        mut on_finished: impl FnMut(Tag, Finished) -> anyhow::Result<()>,
        mut on_device_failure: impl FnMut(String) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let (mut jobs, mut tags) = ((0..).zip(jobs).fuse(), HashMap::new());
        loop {
            for (job, (tag, unit)) in jobs.by_ref().take(self.appetite().saturating_sub(tags.len()))
            {
                tags.insert(job, tag);
                self.submit(job, unit, None);
            }
            if tags.is_empty() {
                return Ok(());
            }
            let mut failure = None;
            if let Some(finished) = self.wait(Duration::MAX, |message| failure = Some(message))? {
                on_finished(tags.remove(&finished.job).expect("the job was submitted"), finished)?;
            }
            failure.map_or(Ok(()), &mut on_device_failure)?;
        }
    }
}

impl Deref for BlockingEngine {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}
