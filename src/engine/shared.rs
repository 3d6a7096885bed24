//! The lock round the engine's state, and the starting of its threads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use super::state::{PendingEvent, State};
use super::{EngineError, EngineOptions, Event};
use crate::device::{host_threads, memory_limit};
use crate::work::Resources;

/// What a thread may need for its batches, in bytes.
const THREAD_MEMORY: usize = 16 << 20;
/// More threads would only run the process out of memory maps.
const MAX_THREADS: usize = 1024;

pub(super) struct Shared {
    pub options: EngineOptions,
    pub threads: usize,
    /// What limits the number of threads, in words.
    pub thread_limit: &'static str,
    pub resources: Resources,
    pub handles: Mutex<Vec<JoinHandle<()>>>,
    state: Mutex<State>,
    changed: Condvar,
    on_event: Box<dyn Fn(Event) + Send + Sync>,
}

impl Shared {
    pub fn new(
        options: EngineOptions,
        state: State,
        on_event: Box<dyn Fn(Event) + Send + Sync>,
    ) -> Self {
        // Under a memory limit, tables and threads each get a part of it.
        let memory = memory_limit().unwrap_or(usize::MAX);
        let fitting = (memory / 2 / THREAD_MEMORY).max(1);
        let (threads, thread_limit) = match options.threads {
            Some(threads) => (threads.get().min(MAX_THREADS), "the threads setting"),
            None if fitting < host_threads() => (fitting, "the memory limit"),
            None => (host_threads(), "the CPUs that this process may use"),
        };
        Self {
            threads,
            thread_limit,
            resources: Resources::new(memory / 6),
            options,
            handles: Mutex::default(),
            state: Mutex::new(state),
            changed: Condvar::new(),
            on_event,
        }
    }

    /// Locks the state, for a change that nobody waits for. [`Self::guard`] deals with panics.
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the state, wakes the threads, and sends the events that follow from the change.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.lock();
        let result = change(&mut state);
        state.retire_finished_jobs();
        for index in 0..state.kinds.len() {
            let (kind, options) = (state.kinds[index], &self.options);
            let lack = (!options.wait_for_devices)
                .then(|| state.lack_of_devices(&options.selector, Some(kind)));
            if let Some(error) = state.defect.clone().or(lack.flatten()) {
                state.fail_jobs(kind, &error);
            }
        }
        let events = std::mem::take(&mut state.events);
        drop(state);
        self.changed.notify_all();
        for event in events {
            (self.on_event)(match event {
                PendingEvent::Ready(event) => event,
                PendingEvent::Finished(job, devices) => Event::Finished(job.finish(devices)),
            });
        }
        result
    }

    /// Sleeps until the next update, and says whether `limit` came first.
    pub fn wait<'a>(
        &self,
        state: MutexGuard<'a, State>,
        limit: Option<Duration>,
    ) -> (MutexGuard<'a, State>, bool) {
        let Some(limit) = limit else {
            return (self.changed.wait(state).unwrap_or_else(PoisonError::into_inner), false);
        };
        let (state, wait) =
            self.changed.wait_timeout(state, limit).unwrap_or_else(PoisonError::into_inner);
        (state, wait.timed_out())
    }

    /// Sleeps for `time`, and says whether the engine still runs.
    pub fn sleep(&self, time: Duration) -> bool {
        let slept = self.changed.wait_timeout_while(self.lock(), time, |state| !state.stopped);
        !slept.unwrap_or_else(PoisonError::into_inner).0.stopped
    }

    pub fn spawn(self: &Arc<Self>, name: &str, work: impl FnOnce(&Arc<Self>) + Send + 'static) {
        let shared = self.clone();
        let thread = std::thread::Builder::new().name(name.into());
        match thread.spawn(move || shared.guard(|| work(&shared))) {
            Ok(handle) => self.handles.lock().unwrap_or_else(PoisonError::into_inner).push(handle),
            Err(error) => self.abandon(format!("a thread cannot be started: {error}")),
        }
    }

    /// A panic may have lost a slice, so after one no job may finish, and none may wait for ever.
    pub fn guard(&self, work: impl FnOnce()) {
        if catch_unwind(AssertUnwindSafe(work)).is_err() {
            self.abandon("a thread of the engine panicked, which is a bug".into());
        }
    }

    fn abandon(&self, cause: String) {
        let selector = self.options.selector.to_string();
        self.update(|state| state.defect = Some(EngineError::NoDevice { selector, cause }));
    }
}
