//! The main loop. It alone owns the queue, and it never blocks.
//!
//! Each turn asks the parts what is due: feeding the engine, an exchange, transfers and a save. Each
//! of those runs as a task of its own and comes back as a [`Done`], so they all overlap, and whatever
//! piles up while one is under way goes into its next batch. This folder only carries the parts'
//! decisions out.

mod delivering;
mod exchanging;
mod loading;
mod reporting;
mod resting;
mod searching;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::mpsc;
use tokio::task::{JoinError, JoinSet};
use tracing::{info, warn};

use super::control::Call;
use super::devices::{Availability, Devices};
use super::diagnostics::ProblemKind;
use super::distrust::Distrust;
use super::gate::Gate;
use super::memory_guard::MemoryGuard;
use super::meter::Meter;
use super::notify::{Notice, notify};
use super::publisher::Publisher;
use super::queue::{Facts, Queue, QueueCounts, QueueFile, Stored};
use super::saver::{Save, Saver};
use super::schedule::Schedule;
use super::sensors::Readings;
use super::session::Session;
use super::status::{Note, Totals};
use super::timer::Timer;
use super::transfers::Transfers;
use super::{checkpoints, files};
use crate::JobId;
use crate::source::{Delivery, Reply, Source, SourceError};
use crate::util::format::counted;
use crate::util::rate::Estimate;
use crate::work::Kinds;

/// How often devices, limits and progress are looked at.
const TICK: Duration = Duration::from_secs(1);
/// How long a stop waits for the transfers under way.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a stop waits for the source to hear of a device that erred.
const TELLING_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a result may wait for its receipt in memory alone. A fast card makes 70 MB of results a
/// second, which would wear out a disk to save a few milliseconds of work each.
const STORE_AFTER: Duration = Duration::from_secs(2);

/// When the loop ends by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Until {
    Stopped,
    /// The source has no more work.
    Idle,
    /// Everything held is delivered or given back, or this moment has come.
    HandedBack(Instant),
}

/// What a worker finds in its state folder.
pub(super) struct StateFiles {
    folder: Arc<Path>,
    file: QueueFile,
    stored: Stored,
    memory: MemoryGuard,
}

impl StateFiles {
    pub fn open(folder: &Path, source: &str, kinds: Option<Kinds>) -> anyhow::Result<Self> {
        let (file, stored) = QueueFile::open(folder, source, kinds)?;
        let is_held =
            |id| stored.foreign.contains(&id) || stored.rows.iter().any(|row| row.0 == id);
        checkpoints::sweep(folder, is_held);
        Ok(Self { folder: folder.into(), file, stored, memory: MemoryGuard::open(folder) })
    }
}

/// A background task's answer.
enum Done {
    Exchanged(exchanging::Sent, Box<Result<Reply, SourceError>>),
    Downloaded(JobId, Result<Vec<u8>, SourceError>),
    Estimated(Vec<(JobId, Estimate)>),
    /// The units, and the distrust epoch at which their loading began.
    Loaded(Vec<(JobId, loading::Loaded)>, usize),
    Packed(JobId, Box<searching::Packing>),
    Uploaded(Vec<JobId>, Result<Vec<Delivery>, SourceError>),
    Saved(Box<Save>, anyhow::Result<()>),
    Sensed(Readings),
    EngineStopped,
}

/// The tasks that run beside the loop.
struct Background {
    tasks: JoinSet<Done>,
    is_loading: bool,
    is_estimating: bool,
    packers: Arc<tokio::sync::Semaphore>,
}

pub(super) struct Worker<'a, S> {
    source: Arc<S>,
    folder: Arc<Path>,
    session: &'a mut Session,
    until: Until,
    /// When the worker began to stop, if it has.
    stopping_since: Option<Instant>,
    timer: Timer,
    background: Background,
    queue: Queue,
    totals: Totals,
    devices: Devices,
    gate: Gate,
    memory: MemoryGuard,
    distrust: Distrust,
    schedule: Schedule,
    downloads: Transfers,
    uploads: Transfers,
    saver: Saver,
    meter: Meter,
    publisher: Publisher,
}

impl<'a, S: Source> Worker<'a, S> {
    pub fn new(
        source: Arc<S>,
        session: &'a mut Session,
        state: StateFiles,
        devices: Devices,
        until: Until,
    ) -> Self {
        let Stored { rows, facts, foreign, untold, delivered, damage } = state.stored;
        session.set_source(source.address());
        damage.iter().for_each(|message| session.diagnostics.error(message));
        if !foreign.is_empty() {
            let tasks = counted(foreign.len() as u64, "task");
            warn!(
                "keeping {tasks} of another source or kind, until the daemon works on that again"
            );
        }
        let last_id = rows.iter().map(|row| row.0).chain(foreign).max().unwrap_or(0);
        let queue = Queue::restore(rows, last_id);
        if !queue.is_empty() {
            info!("resuming {}", counted(queue.len() as u64, "task"));
        }
        let (timer, policy) = (Timer::new(), source.policy());
        let (now, packers) = (timer.now, Arc::new(tokio::sync::Semaphore::new(searching::PACKERS)));
        let mut worker = Self {
            source,
            folder: state.folder,
            gate: Gate::new(session.limits(), now),
            session,
            until,
            stopping_since: None,
            timer,
            background: Background {
                tasks: JoinSet::new(),
                is_loading: false,
                is_estimating: false,
                packers,
            },
            queue,
            totals: facts.totals.clone().with_counters_of(devices.kinds),
            devices,
            memory: state.memory,
            distrust: Distrust::new(delivered),
            schedule: Schedule::new(policy.clone(), facts.delay, now),
            downloads: Transfers::new(policy.clone()),
            uploads: Transfers::new(policy),
            saver: Saver::new(state.file, facts, now),
            meter: Meter::new(now),
            publisher: Publisher::new(now),
        };
        untold.iter().for_each(|label| worker.withdraw_results_of(label));
        worker
    }

    /// Works until it is stopped or done, and leaves everything that it holds on disk.
    pub async fn run(mut self, calls: &mut mpsc::Receiver<Call>) {
        let mut next_tick = self.timer.now;
        loop {
            let counts = self.turn(&mut next_tick);
            let stop_by = self.stop_deadline();
            if stop_by
                .is_some_and(|time| self.background.tasks.is_empty() || self.timer.is_due(time))
            {
                break;
            }
            let wake = tokio::time::sleep_until(self.timer.wake.into());
            let (mut call, mut event, mut done) = (None, None, None);
            tokio::select! {
                Some(next) = calls.recv() => call = Some(next),
                Some(next) = self.devices.events.recv() => event = Some(next),
                Some(next) = self.background.tasks.join_next() => done = Some(next),
                () = wake => {}
            }
            self.read_clock(counts);
            call.into_iter().for_each(|call| self.answer(call));
            event.into_iter().for_each(|event| self.on_event(event));
            while let Some(done) = done.take().or_else(|| self.background.tasks.try_join_next()) {
                self.on_done(done);
            }
        }
        self.save_everything().await;
        // The tasks hold the source, which the next worker may have to open again.
        tokio::time::timeout(TICK / 2, self.background.tasks.shutdown()).await.ok();
        self.session.summary.left = self.queue.len();
        self.session.summary.last_error = self.session.diagnostics.last_error.clone();
    }

    /// Starts whatever is due, and returns the queue's counts as they then are.
    fn turn(&mut self, next_tick: &mut Instant) -> QueueCounts {
        while let Ok(event) = self.devices.events.try_recv() {
            self.on_event(event);
        }
        let now = self.timer.now;
        if now >= *next_tick && self.stopping_since.is_none() {
            self.tick();
            // No event says that a device is ready, so at first it is looked for often.
            let soon = ((now - self.publisher.start) / 8).clamp(TICK / 200, TICK);
            *next_tick = now
                + if self.devices.availability() == Availability::Starting { soon } else { TICK };
        }
        self.timer.wake = self.stop_deadline().unwrap_or(*next_tick);
        let counts = self.queue.counts();
        if self.session.wants_restart || self.is_done(counts) {
            self.stop();
        }
        if self.stopping_since.is_none() {
            self.apply_limits(counts);
        }
        if self.stopping_since.is_none() {
            self.start_loading(counts);
            self.start_downloads();
        }
        // A worker that has lost its last device still withdraws that device's results.
        if self.stopping_since.is_none() || self.distrust.has_untold() {
            self.start_exchange(counts);
        }
        self.start_uploads(counts);
        if !self.saver.is_busy() {
            self.queue.store_results_older_than(STORE_AFTER);
        }
        let facts = self.facts();
        if self.saver.is_due(&mut self.timer, &self.queue, &facts) {
            self.start_save();
        }
        counts
    }

    /// Moves the timer on, and counts the time since the last turn, whose queue had these `counts`.
    fn read_clock(&mut self, counts: QueueCounts) {
        let before = self.timer.now;
        if self.timer.advance(Instant::now(), SystemTime::now()) {
            self.on_sleep();
        } else if let Some(kind) = counts.leading_kind.filter(|_| self.gate.is_open()) {
            self.meter.spend(kind, self.timer.now - before);
        }
    }

    fn tick(&mut self) {
        self.observe();
        self.session.orders.end_pause_if_due(self.timer.now, SystemTime::now());
        self.gate.check_limits();
        self.release_tasks();
        self.checkpoint(false);
        self.start_estimating();
        self.publish();
    }

    fn answer(&mut self, call: Call) {
        match call {
            Call::Status(caller) => {
                self.observe();
                caller.send(self.status()).ok();
            }
            Call::Order(order) => self.session.orders.take(order),
            Call::Settings(settings) => {
                self.session.reload(*settings);
                self.gate.set_limits(self.session.limits());
            }
            Call::Stop => {
                self.session.is_stopped = true;
                self.stop();
            }
        }
    }

    fn on_done(&mut self, done: Result<Done, JoinError>) {
        match done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())) {
            Done::Exchanged(sent, reply) => self.on_exchanged(sent, *reply),
            Done::Downloaded(id, unit) => self.on_downloaded(id, unit),
            Done::Estimated(estimates) => self.on_estimated(estimates),
            Done::Loaded(units, epoch) => self.on_loaded(units, epoch),
            Done::Packed(id, packing) => self.on_packed(id, *packing),
            Done::Uploaded(ids, deliveries) => self.on_uploaded(&ids, deliveries),
            Done::Saved(save, written) => {
                self.saver.end(self.timer.now, &mut self.queue, *save, written.is_ok());
                let diagnostics = &mut self.session.diagnostics;
                match written {
                    Ok(()) => diagnostics.clear(ProblemKind::Disk),
                    Err(error) => {
                        diagnostics.raise(ProblemKind::Disk, &files::describe_disk_problem(&error))
                    }
                }
            }
            Done::Sensed(readings) => self.on_sensed(readings),
            Done::EngineStopped => {}
        }
    }

    /// Whether a worker that is to finish has done so, or has run out of time.
    fn is_done(&mut self, counts: QueueCounts) -> bool {
        let owes_news = self.distrust.has_untold() && !self.schedule.has_failed();
        let is_finished = self.session.orders.finishing && self.queue.is_empty() && !owes_news;
        let Until::HandedBack(time) = self.until else {
            return is_finished && !self.schedule.is_busy();
        };
        let is_barred = self.schedule.not_before() > time && counts.unsent == 0;
        (is_finished && !self.schedule.is_busy()) || is_barred || self.timer.is_due(time)
    }

    fn stop_deadline(&self) -> Option<Instant> {
        let timeout = if self.distrust.has_untold() { TELLING_TIMEOUT } else { STOP_TIMEOUT };
        self.stopping_since.map(|time| time + timeout)
    }

    fn stop(&mut self) {
        if self.session.is_stopped || !self.session.wants_restart {
            self.session.is_stopped = true;
            notify(Notice::Stopping);
        }
        if self.stopping_since.is_none() {
            self.stopping_since = Some(self.timer.now);
            self.stop_engine();
        }
    }

    /// Stops, and makes the command fail.
    fn give_up(&mut self, message: &str) {
        self.session.diagnostics.last_error = Some(Note::now(message));
        self.session.summary.failure.get_or_insert_with(|| message.into());
        self.session.is_stopped = true;
        self.stop();
    }

    /// Notes a failed call, and gives up if no one is there to mend its cause.
    fn on_source_error(&mut self, kind: ProblemKind, error: &SourceError) {
        if error.permanent && self.until != Until::Stopped {
            self.give_up(&error.message);
        } else {
            self.session.diagnostics.raise(kind, &error.message);
        }
    }

    fn facts(&self) -> Facts {
        Facts { totals: self.totals.clone(), delay: self.schedule.delay() }
    }

    fn start_save(&mut self) {
        let (facts, folder) = (self.facts(), self.folder.clone());
        let Some(mut save) = self.saver.begin(&mut self.queue, facts) else { return };
        self.background.tasks.spawn_blocking(move || {
            let written = save.write(&folder);
            Done::Saved(save, written)
        });
    }

    /// The last save. It waits for results that are being packed, but not for the network.
    async fn save_everything(&mut self) {
        self.wait_for_local_work().await;
        while let Ok(event) = self.devices.events.try_recv() {
            self.on_event(event);
        }
        self.wait_for_local_work().await;
        self.queue.store_results_older_than(Duration::ZERO);
        self.saver.pending.status = Some(self.status().stopped());
        self.start_save();
        self.wait_for_local_work().await;
        self.memory
            .update(&[], std::iter::empty())
            .iter()
            .for_each(|record| record.write(&self.folder));
    }

    async fn wait_for_local_work(&mut self) {
        while self.saver.is_busy() || self.background.is_loading || self.queue.counts().packing > 0
        {
            let done = self.background.tasks.join_next().await;
            self.on_done(done.expect("a save, a loading or a packing is under way"));
        }
    }
}
