//! An engine for a caller that waits for its jobs on its own thread.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use super::{Engine, EngineError, EngineOptions, Event, Finished};
use crate::Unit;

/// How often [`BlockingEngine::search`] asks whether it is cancelled.
const CANCEL_POLL: Duration = Duration::from_millis(100);

/// An [`Engine`] together with its events.
pub(crate) struct BlockingEngine {
    engine: Engine,
    events: Receiver<Event>,
}

impl BlockingEngine {
    pub fn start(options: EngineOptions) -> Result<Self, EngineError> {
        let (sender, events) = mpsc::channel();
        let engine = Engine::start(options, move |event| drop(sender.send(event)))?;
        Ok(Self { engine, events })
    }

    /// Waits up to `timeout` for the next event, and returns the job that it finishes, if any. If
    /// a device has failed, `warn` gets the message.
    pub fn wait(
        &mut self,
        timeout: Duration,
        warn: impl FnOnce(String),
    ) -> Result<Option<Finished>, EngineError> {
        match self.events.recv_timeout(timeout) {
            Ok(Event::Finished(finished)) => return Ok(Some(finished)),
            Ok(Event::Failed { error, .. }) => return Err(error),
            Ok(Event::DeviceFailed { message, .. }) => warn(message),
            Ok(Event::Distrusted { .. }) | Err(_) => {}
        }
        Ok(None)
    }

    /// Searches one unit on an idle engine. It returns `None` once `is_cancelled` says so.
    pub fn search(
        &mut self,
        unit: Arc<Unit>,
        is_cancelled: impl Fn() -> bool,
        mut warn: impl FnMut(String),
    ) -> Result<Option<Finished>, EngineError> {
        self.submit(0, unit, None);
        while !is_cancelled() {
            if let Some(finished) = self.wait(CANCEL_POLL, &mut warn)? {
                return Ok(Some(finished));
            }
        }
        Ok(None)
    }
}

impl Deref for BlockingEngine {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}
