//! When to call the source, what to ask of it, and what to do with its reply.

use std::collections::HashSet;
use std::time::{Duration, Instant, SystemTime};

use tracing::debug;

use super::{Done, MAX_DELAY, Until, Worker};
use crate::JobId;
use crate::daemon::journal::Concern;
use crate::daemon::queue::{Arrival, Delay, Stage};
use crate::source::{Abort, Ended, Ending, Offer, Reply, Request, Source, SourceError, Want};
use crate::util::backoff::Backoff;

/// With this many bytes of units held, no more are asked for.
const MAX_UNIT_BYTES: usize = 128 << 20;
/// The guess at a task's time until one is measured.
const FIRST_GUESS: Duration = Duration::from_secs(1);

pub(super) struct Exchanges {
    pub busy: bool,
    /// The last delay that the source imposed, and its end on the steady clock.
    pub delay: Option<Delay>,
    pub not_before: Instant,
    pub renew_by: Option<Instant>,
    /// The wait before fetching while tasks keep failing.
    pub failing: Backoff,
    pub unleased: Option<u64>,
    failed: Backoff,
    no_work: Backoff,
    unacknowledged: Backoff,
    /// The least time that the last tasks with a deadline allowed.
    allowed: Option<Duration>,
    /// Whether the last exchange left nothing held.
    was_empty: bool,
}

/// What an exchange under way has said.
pub(super) struct Sent {
    at: Instant,
    asked: bool,
    held_nothing: bool,
    reported: HashSet<JobId>,
}

impl Exchanges {
    pub fn new(delay: Option<Delay>, now: Instant) -> Self {
        Self {
            busy: false,
            delay,
            not_before: now + delay.map_or(Duration::ZERO, |delay| delay.left(SystemTime::now())),
            renew_by: Some(now),
            failing: Backoff::tolerating(2),
            unleased: None,
            failed: Backoff::default(),
            no_work: Backoff::default(),
            unacknowledged: Backoff::default(),
            allowed: None,
            was_empty: false,
        }
    }

    /// When the next request may be made, if that is what an empty or failed one left.
    pub fn next_request(&self) -> Instant {
        let waits = [self.failed.until(), self.no_work.until(), self.failing.until()];
        waits.into_iter().flatten().fold(self.not_before, Instant::max)
    }
}

impl<S: Source> Worker<S> {
    /// How many tasks would fill the queue, and whether it is low enough to call just for them.
    fn shortfall(&mut self) -> (usize, bool) {
        let able = self.watch.hold.is_none() && self.census.unit_bytes < MAX_UNIT_BYTES;
        if !able || self.orders.finishing || !self.is_due(self.exchanges.failing.until()) {
            return (0, false);
        }
        let (appetite, Exchanges { allowed, .. }) = (self.devices.appetite(), &self.exchanges);
        let target = self.devices.pace.target(appetite, self.policy.buffer, *allowed);
        // The ended tasks leave the queue in the same exchange.
        let undelivered = self.queue.len().saturating_sub(self.census.ended);
        let room = self.policy.most_tasks.saturating_sub(undelivered);
        let (target, held) = (target.min(self.policy.most_tasks), self.census.unsearched());
        let tasks = target.saturating_sub(held).min(room);
        (tasks, tasks > 0 && held <= target / 2)
    }

    fn report_is_due(&mut self) -> bool {
        let ended = self.queue.iter().filter(|(_, entry)| matches!(entry.stage, Stage::Ended(_)));
        let Some(oldest) = ended.map(|(_, entry)| entry.since).min() else { return false };
        let leaving = self.orders.finishing || self.until != Until::Stopped;
        let last_ones = leaving && self.census.ended == self.queue.len();
        self.is_due(self.exchanges.unacknowledged.until())
            && (last_ones || self.is_due(oldest + self.policy.report_within))
    }

    pub(super) fn start_exchange(&mut self) {
        let Exchanges { busy, not_before, renew_by, failed, no_work, was_empty, .. } =
            self.exchanges;
        if busy || self.awaits_save() || !self.is_due(not_before) || !self.is_due(failed.until()) {
            return;
        }
        let (tasks, low) = self.shortfall();
        // A daemon that is to exit when idle asks once more as soon as it has nothing.
        let last_call = self.until == Until::Idle && self.queue.is_empty() && !was_empty;
        let holds_work = self.census.ended < self.queue.len();
        let due = (low && (last_call || self.is_due(no_work.until())))
            || (holds_work && renew_by.is_some_and(|time| self.is_due(time)))
            || (failed.until().is_some() && !self.orders.finishing)
            || self.report_is_due();
        if !due {
            return;
        }
        let capacity = self.devices.capacity();
        let time = capacity.time_per_task.unwrap_or(FIRST_GUESS).saturating_mul(tasks as u32);
        let mut request = Request { want: Want { tasks, time }, capacity, ..Request::default() };
        let mut reported = HashSet::new();
        for (id, entry) in self.queue.iter() {
            let task = entry.task.clone();
            if let Stage::Ended(ending) = &entry.stage {
                request.ended.push(Ended { task, ending: ending.clone() });
                reported.insert(id);
            } else {
                request.held.push(task);
            }
        }
        let held_nothing = request.held.is_empty();
        let sent = Sent { at: self.now, asked: tasks > 0, held_nothing, reported };
        let source = self.source.clone();
        self.exchanges.busy = true;
        self.background.spawn(async move { Done::Exchanged(sent, source.exchange(request).await) });
    }

    pub(super) fn on_exchanged(&mut self, sent: Sent, reply: Result<Reply, SourceError>) {
        self.exchanges.busy = false;
        let reply = match reply {
            Ok(reply) => reply,
            Err(error) => {
                self.impose_delay(error.delay);
                self.exchanges.failed.fail(self.now, &self.policy.after_failure);
                return self.on_source_error(Concern::Exchange, &error);
            }
        };
        if self.journal.has(Concern::Exchange) {
            // The outage that failed the exchange has probably failed the transfers too.
            self.retry_transfers();
        }
        self.journal.clear(Concern::Exchange);
        self.exchanges.failed.succeed();
        self.exchanges.renew_by = reply.renew_within.map(|time| sent.at + time.min(MAX_DELAY));
        self.exchanges.unleased = reply.unleased;
        self.impose_delay(reply.delay);
        reply.messages.iter().for_each(|message| self.journal.hear(message));
        self.forget_acknowledged(&sent, &reply.acknowledged);
        let new_tasks = self.accept(reply.offers);
        reply.aborts.iter().for_each(|abort| self.abort(abort));
        self.release_tasks();
        if new_tasks > 0 {
            self.exchanges.no_work.succeed();
        } else if sent.asked {
            self.exchanges.no_work.fail(self.now, &self.policy.after_no_work);
        }
        self.exchanges.was_empty = sent.asked && sent.held_nothing && self.queue.is_empty();
        if self.until == Until::Idle && reply.all_done && self.exchanges.was_empty {
            self.summary.all_done = true;
            self.stop();
        }
    }

    fn impose_delay(&mut self, length: Duration) {
        if !length.is_zero() {
            let length = length.min(MAX_DELAY);
            self.exchanges.delay = Some(Delay { from: SystemTime::now(), length });
            self.exchanges.not_before = self.now + length;
            self.save_before_exchange();
        }
    }

    fn forget_acknowledged(&mut self, sent: &Sent, names: &[String]) {
        let held = self.queue.len();
        for name in names {
            if let Some((id, _)) =
                self.queue.find(name).filter(|(id, _)| sent.reported.contains(id))
            {
                self.queue.remove(id);
            }
        }
        if self.queue.len() < held {
            self.exchanges.unacknowledged.succeed();
        } else if !sent.reported.is_empty() {
            self.exchanges.unacknowledged.fail(self.now, &self.policy.after_failure);
        }
    }

    /// Queues the offers, and counts those that are new.
    fn accept(&mut self, offers: Vec<Offer>) -> usize {
        let now = SystemTime::now();
        let deadlines = offers.iter().filter_map(|offer| offer.task.deadline);
        let allowed = deadlines.filter_map(|deadline| deadline.duration_since(now).ok()).min();
        self.exchanges.allowed = allowed.or(self.exchanges.allowed);
        let mut new_tasks = 0;
        for offer in offers {
            let name = offer.task.name.clone();
            match self.queue.accept(offer) {
                Arrival::AlreadyHeld => continue,
                Arrival::Replaces(old) => self.forget_job(old, &name),
                Arrival::New => {}
            }
            debug!("{name}: received");
            new_tasks += 1;
            self.save_before_exchange();
        }
        new_tasks
    }

    fn abort(&mut self, abort: &Abort) {
        let Some((id, entry)) = self.queue.find(&abort.name) else { return };
        if entry.is_to_compute() && !(abort.unless_started && entry.is_started()) {
            self.end(id, Ending::Aborted);
        }
    }
}
