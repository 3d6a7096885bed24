//! The lock around the engine's state, the delivery of its events, and the starting of its threads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, TryLockError};
use std::thread::JoinHandle;
use std::time::Duration;

use super::state::State;
use super::{EngineError, EngineOptions, Event};
use crate::device::{host_threads, memory_limit};
use crate::work::Resources;

/// The bytes of memory that one thread may need for its batches.
const THREAD_MEMORY: usize = 16 << 20;
/// More threads than this would gain nothing, and could exhaust the process's memory maps.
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
    /// The one thread that is delivering events holds this lock.
    delivery: Mutex<()>,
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
            delivery: Mutex::default(),
            on_event,
        }
    }

    /// Locks the state without waking any thread. Poisoning is ignored, since [`Self::guard`] deals
    /// with panics.
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the state, wakes the threads, and sends the events that follow from the change.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.lock();
        let result = change(&mut state);
        self.after_change(state);
        result
    }

    fn after_change<'a>(&'a self, mut state: MutexGuard<'a, State>) {
        let finished: Vec<_> = state.jobs.extract_if(.., |job| job.is_finished()).collect();
        state.fail_jobs_without_device(&self.options);
        let delivery = match self.delivery.try_lock() {
            Ok(delivery) => Some(delivery),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            // The thread that is delivering will deliver the new events too.
            Err(TryLockError::WouldBlock) => None,
        };
        match delivery {
            Some(delivery) => self.deliver_events(delivery, state),
            None => drop(state),
        }
        self.changed.notify_all();
        for job in finished {
            let outcome = job.outcome();
            self.update(|state| state.finish(job, outcome));
        }
    }

    /// Waits until every queued event has been delivered. `on_event` must not call this.
    pub fn flush_events(&self) {
        let delivery = self.delivery.lock().unwrap_or_else(PoisonError::into_inner);
        self.deliver_events(delivery, self.lock());
    }

    /// Calls `on_event` for each queued event in order, with the state unlocked during each call.
    fn deliver_events<'a>(&'a self, delivery: MutexGuard<()>, mut state: MutexGuard<'a, State>) {
        while let Some(event) = state.events.pop_front() {
            drop(state);
            (self.on_event)(event);
            state = self.lock();
        }
        // The state is still locked here, so no event can be queued that nobody would deliver.
        drop(delivery);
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

    /// Runs a thread's `work`. If that panics it may have lost a slice, so every job then fails.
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
