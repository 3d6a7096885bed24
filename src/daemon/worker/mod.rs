//! The main loop. It alone owns the queue, and it never blocks.
//!
//! Each turn starts whatever is due: feeding the engine, an exchange, transfers and a save. Each of
//! those runs as a task of its own and comes back as a [`Done`], so they all overlap, and whatever
//! piles up while one is under way goes into its next batch.

mod compute;
mod exchanges;
mod limits;
mod report;
mod saving;
mod transfers;

#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio::task::{JoinError, JoinSet};
use tracing::{debug, info, warn};

pub(super) use compute::Devices;

use super::control::{Call, Order};
use super::journal::{Concern, Journal};
use super::queue::{Census, Queue, Stage, Store, Stored};
use super::sensors::Readings;
use super::status::Totals;
use super::system::{self, Notice};
use super::{Summary, files};
use crate::config::settings::Limits;
use crate::source::{Delivery, Ending, Package, Reply, Source, SourceError, SourcePolicy};
use crate::util::format::counted;
use crate::{Counts, JobId};

/// How often devices, limits and progress are looked at.
const TICK: Duration = Duration::from_secs(1);
/// How long a stop waits for the transfers under way.
const GRACE: Duration = Duration::from_secs(2);
/// The longest delay that a source may impose, as in BOINC's own client.
const MAX_DELAY: Duration = Duration::from_secs(2 * 24 * 3600);

/// What the user has asked for so far.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Orders {
    pub paused: bool,
    pub finishing: bool,
}

impl Orders {
    pub fn take(&mut self, order: Order) {
        match order {
            Order::Pause => self.paused = true,
            Order::Resume => self.paused = false,
            Order::Finish => {
                info!("finishing: completing and uploading what is held");
                *self = Self { paused: false, finishing: true };
            }
        }
    }
}

/// When the loop ends by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Until {
    Stopped,
    /// The source has no more work.
    Idle,
    /// Everything held is delivered or given back, or this moment has come.
    Settled(Instant),
}

/// Everything that a worker starts from, but for its source.
pub(super) struct Setup {
    pub folder: Arc<Path>,
    pub store: Store,
    pub stored: Stored,
    pub devices: Devices,
    pub limits: Limits,
    pub until: Until,
    pub orders: Orders,
    pub journal: Journal,
}

/// A background task's answer.
#[allow(clippy::large_enum_variant)]
enum Done {
    Exchanged(exchanges::Sent, Result<Reply, SourceError>),
    Downloaded(JobId, Result<Vec<u8>, SourceError>),
    Loaded(Vec<(JobId, compute::Loaded)>),
    Packed(JobId, Counts, anyhow::Result<Package>),
    Uploaded(Vec<JobId>, Result<Vec<Delivery>, SourceError>),
    Saved(Box<saving::Save>, anyhow::Result<()>),
    Sensed(Readings),
    EngineStopped,
}

pub(super) struct Worker<S> {
    source: Arc<S>,
    policy: SourcePolicy,
    folder: Arc<Path>,
    until: Until,
    orders: Orders,
    /// Once it is stopping, when it stops waiting for the network.
    stop_by: Option<Instant>,
    /// The time of this turn, and of the next if nothing happens before.
    now: Instant,
    wake: Instant,
    next_tick: Instant,
    background: JoinSet<Done>,
    queue: Queue,
    /// The queue as it was when this turn began.
    census: Census,
    totals: Totals,
    journal: Journal,
    summary: Summary,
    devices: Devices,
    watch: limits::Watch,
    exchanges: exchanges::Exchanges,
    downloads: transfers::Lane,
    uploads: transfers::Lane,
    disk: saving::Disk,
    progress: report::Progress,
}

impl<S: Source> Worker<S> {
    pub fn new(source: Arc<S>, setup: Setup) -> Self {
        let Setup { folder, store, stored, devices, limits, until, orders, mut journal } = setup;
        let Stored { rows, facts, foreign, damage } = stored;
        damage.iter().for_each(|message| journal.error(message));
        if !foreign.is_empty() {
            let tasks = counted(foreign.len() as u64, "task");
            warn!("keeping {tasks} of another source, for when the daemon works for that again");
        }
        let ids: Vec<_> = rows.iter().map(|row| row.0).chain(foreign).collect();
        files::sweep_checkpoints(&folder, |id| ids.contains(&id));
        let queue = Queue::restore(rows, ids.into_iter().max().unwrap_or(0));
        if !queue.is_empty() {
            info!("resuming {}", counted(queue.len() as u64, "task"));
        }
        let now = Instant::now();
        Self {
            policy: source.policy(),
            source,
            folder,
            until,
            orders,
            stop_by: None,
            now,
            wake: now,
            next_tick: now,
            background: JoinSet::new(),
            census: queue.census(),
            queue,
            totals: facts.totals,
            journal,
            summary: Summary::default(),
            devices,
            watch: limits::Watch::new(limits, now),
            exchanges: exchanges::Exchanges::new(facts.delay, now),
            downloads: transfers::Lane::new(),
            uploads: transfers::Lane::new(),
            disk: saving::Disk::new(store, facts, now),
            progress: report::Progress::new(now),
        }
    }

    /// Works until it is stopped or done, and leaves everything that it holds on disk.
    pub async fn run(mut self, calls: &mut mpsc::Receiver<Call>) -> Summary {
        loop {
            self.turn();
            if self.stop_by.is_some_and(|time| self.background.is_empty() || self.is_due(time)) {
                break;
            }
            let wake = tokio::time::sleep_until(self.wake.into());
            tokio::select! {
                Some(call) = calls.recv() => self.answer(call),
                Some(event) = self.devices.events.recv() => self.on_event(event),
                Some(done) = self.background.join_next() => self.on_done(done),
                () = wake => {}
            }
            while let Some(done) = self.background.try_join_next() {
                self.on_done(done);
            }
        }
        self.save_everything().await;
        Summary { left: self.queue.len(), last_error: self.journal.last_error, ..self.summary }
    }

    fn turn(&mut self) {
        self.read_clock();
        while let Ok(event) = self.devices.events.try_recv() {
            self.on_event(event);
        }
        self.census = self.queue.census();
        if self.now >= self.next_tick && self.stop_by.is_none() {
            self.tick();
        }
        self.wake = self.stop_by.unwrap_or(self.next_tick);
        self.stop_if_done();
        if self.stop_by.is_none() {
            self.apply_limits();
            self.feed_engine();
            self.start_downloads();
            self.start_exchange();
        }
        self.start_uploads();
        self.start_save();
    }

    fn read_clock(&mut self) {
        let before = std::mem::replace(&mut self.now, Instant::now());
        if self.census.computing > 0 && self.watch.hold.is_none() {
            // A longer gap is a sleep.
            self.devices.pace.spend((self.now - before).min(2 * TICK));
        }
        self.notice_sleep();
    }

    fn tick(&mut self) {
        self.observe();
        // No event says that a device is ready, so at first it is looked for often.
        let soon = ((self.now - self.progress.start) / 8).clamp(TICK / 200, TICK);
        self.next_tick = self.now + if self.is_starting() { soon } else { TICK };
        self.watch_machine();
        self.release_tasks();
        self.checkpoint(false);
        self.publish();
    }

    /// Whether `time` has come. If not, the loop will wake for it.
    fn is_due(&mut self, time: impl Into<Option<Instant>>) -> bool {
        let pending = time.into().filter(|&time| time > self.now);
        self.wake = pending.map_or(self.wake, |time| time.min(self.wake));
        pending.is_none()
    }

    fn answer(&mut self, call: Call) {
        self.read_clock();
        match call {
            Call::Status(caller) => {
                self.census = self.queue.census();
                self.observe();
                caller.send(self.status()).ok();
            }
            Call::Order(order) => self.orders.take(order),
            Call::Stop => self.stop(),
        }
    }

    fn on_done(&mut self, done: Result<Done, JoinError>) {
        self.read_clock();
        match done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())) {
            Done::Exchanged(sent, reply) => self.on_exchanged(sent, reply),
            Done::Downloaded(id, unit) => self.on_downloaded(id, unit),
            Done::Loaded(units) => self.on_loaded(units),
            Done::Packed(id, counts, package) => self.on_packed(id, counts, package),
            Done::Uploaded(ids, deliveries) => self.on_uploaded(&ids, deliveries),
            Done::Saved(save, written) => self.on_saved(*save, written),
            Done::Sensed(readings) => self.on_sensed(readings),
            Done::EngineStopped => {}
        }
    }

    fn stop_if_done(&mut self) {
        let finished = self.orders.finishing && self.queue.is_empty() && !self.exchanges.busy;
        let out_of_time = match self.until {
            Until::Settled(time) => {
                let barred = self.exchanges.not_before > time && self.census.unsent == 0;
                barred || self.is_due(time)
            }
            _ => false,
        };
        if finished || out_of_time {
            self.stop();
        }
    }

    fn stop(&mut self) {
        if self.stop_by.is_none() {
            system::notify(Notice::Stopping);
            self.stop_by = Some(self.now + GRACE);
            self.stop_engine();
        }
    }

    /// Stops, and makes the command fail.
    fn give_up(&mut self, message: &str) {
        self.journal.last_error = Some(super::status::Note::now(message));
        self.summary.failure.get_or_insert_with(|| message.into());
        self.stop();
    }

    /// Notes a failed call, and gives up if no one is there to mend its cause.
    fn on_source_error(&mut self, concern: Concern, error: &SourceError) {
        if error.permanent && self.until != Until::Stopped {
            self.give_up(&error.message);
        } else {
            self.journal.raise(concern, &error.message);
        }
    }

    /// Takes a task out of the work, and leaves it to be reported.
    fn end(&mut self, id: JobId, ending: Ending) {
        let Some(entry) = self.queue.get_mut(id) else { return };
        let name = entry.task.name.clone();
        entry.enter(Stage::Ended(ending.clone()));
        self.queue.mark_changed(id);
        self.forget_job(id, &name);
        let fault = match ending {
            Ending::Uploaded(_) => return,
            Ending::Aborted => return debug!("{name}: called off by the source"),
            Ending::GivenBack => {
                self.summary.given_back += 1;
                return debug!("{name}: given back");
            }
            Ending::Refused(cause) => {
                self.summary.refused += 1;
                format!("{name}: the unit is refused: {cause}")
            }
            Ending::DownloadFailed(cause) => format!("{name}: the download failed: {cause}"),
            Ending::Rejected(cause) => format!("{name}: the result was not taken: {cause}"),
            Ending::Expired => format!("{name}: its deadline passed before it could be started"),
        };
        self.totals.failed += 1;
        self.journal.error(&fault);
        self.exchanges.failing.fail(self.now, &self.policy.after_failure);
        if self.exchanges.failing.until().is_some() {
            let message = format!("tasks keep failing, so fetching waits; the last was {fault}");
            self.journal.raise(Concern::Tasks, &message);
        }
    }
}
