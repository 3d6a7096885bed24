//! An exchange with the source: writing the request, and applying the reply to the queue.

use std::collections::HashSet;
use std::time::Duration;

use tracing::debug;

use super::{Done, Until, Worker};
use crate::daemon::diagnostics::ProblemKind;
use crate::daemon::queue::{QueueCounts, Stage};
use crate::daemon::schedule::{Effect, Situation};
use crate::source::{
    Abort, Capacity, DeviceRate, Ended, Ending, Offer, Reply, Request, Source, SourceError, Want,
};
use crate::{Engine, JobId};

/// The guess at a task's time until one is measured.
const FIRST_GUESS: Duration = Duration::from_secs(1);

/// What an exchange under way has said.
pub(super) struct Sent {
    held_nothing: bool,
    reported: HashSet<JobId>,
    distrusted: usize,
}

impl<S: Source> Worker<'_, S> {
    /// How many unsearched tasks the worker would like to hold.
    fn target(&self, counts: QueueCounts) -> usize {
        if !self.gate.is_open() || self.stopping_since.is_some() {
            return 0;
        }
        let held_mean = self.seconds_for_queue().filter(|_| counts.unsearched() > 0);
        let held_mean = held_mean.map(|seconds| seconds / counts.unsearched() as f64);
        let target = self.schedule.target(&self.meter.pace, self.devices.wanted_jobs(), held_mean);
        target.min(self.saver.room_for_tasks(counts))
    }

    pub(super) fn start_exchange(&mut self, counts: QueueCounts) {
        if self.schedule.is_busy() || self.saver.holds_up_exchange() {
            return;
        }
        let situation = Situation {
            counts,
            target: self.target(counts),
            is_finishing: self.session.orders.finishing,
            exits_when_idle: self.until == Until::Idle,
            has_news: !self.distrust.to_tell().is_empty(),
        };
        let Some(tasks) = self.schedule.begin(&mut self.timer, &situation) else { return };
        let capacity = self.capacity();
        let time = capacity.time_per_task.unwrap_or(FIRST_GUESS).saturating_mul(tasks as u32);
        let mut request = Request {
            want: Want { tasks, time },
            capacity,
            distrusted: self.distrust.to_tell().to_vec(),
            condition: self.condition(counts),
            ..Request::default()
        };
        let mut reported = HashSet::new();
        for (id, entry) in self.queue.iter() {
            let task = entry.task.clone();
            let fraction = entry.computing().and_then(|computing| computing.fraction);
            request.progress.extend(fraction.map(|fraction| (task.name.clone(), fraction)));
            if let Stage::Ended(ending) = &entry.stage {
                request.ended.push(Ended { task, ending: ending.clone() });
                reported.insert(id);
            } else {
                request.held.push(task);
            }
        }
        let (held_nothing, distrusted) = (request.held.is_empty(), request.distrusted.len());
        let (sent, source) = (Sent { held_nothing, reported, distrusted }, self.source.clone());
        self.background
            .tasks
            .spawn(async move { Done::Exchanged(sent, Box::new(source.exchange(request).await)) });
    }

    fn capacity(&self) -> Capacity {
        // A source is not told of a card that may yet turn out to be unusable.
        let tested = self.devices.usable().filter(|device| !device.is_untested);
        let devices = tested.map(|device| DeviceRate {
            id: device.id.clone(),
            device_id: device.device_id,
            name: device.name.clone(),
            rate: self.meter.last_rate(&device.id),
        });
        Capacity {
            threads: self.devices.engine.as_ref().map_or(1, Engine::threads),
            devices: devices.collect(),
            time_per_task: self.meter.pace.time_per_unit(),
            rates: self
                .meter
                .rates(None)
                .into_iter()
                .map(|(kind, rate)| (kind.into(), rate))
                .collect(),
        }
    }

    pub(super) fn on_exchanged(&mut self, sent: Sent, reply: Result<Reply, SourceError>) {
        let now = self.timer.now;
        if !reply.as_ref().map_or_else(|error| error.delay, |reply| reply.delay).is_zero() {
            self.saver.save_before_exchange();
        }
        let reply = match reply {
            Ok(reply) => reply,
            Err(error) => {
                self.schedule.on_failure(now, error.delay);
                return self.on_source_error(ProblemKind::Exchange, &error);
            }
        };
        if self.schedule.has_failed() {
            // The outage that failed the exchange has probably failed the transfers too.
            self.retry_transfers();
        }
        self.schedule.on_reply(now, &reply);
        self.mark_told(sent.distrusted);
        self.session.diagnostics.clear(ProblemKind::Exchange);
        reply.messages.iter().for_each(|message| self.session.diagnostics.note_message(message));
        self.session.account = reply.account.or(self.session.account.take());
        if let Some(devices) = reply.switched_off {
            self.gate.switched_off = devices;
            self.hold_devices();
        }
        let acknowledged =
            reply.acknowledged.iter().filter_map(|name| Some(self.queue.find(name)?.0));
        let acknowledged: HashSet<_> =
            acknowledged.filter(|id| sent.reported.contains(id)).collect();
        acknowledged.iter().for_each(|&id| drop(self.queue.remove(id)));
        let new_tasks = reply.offers.into_iter().map(|offer| usize::from(self.accept(offer))).sum();
        reply.aborts.iter().for_each(|abort| self.abort(abort));
        self.release_tasks();
        let stays_empty = sent.held_nothing && self.queue.is_empty() && !self.distrust.has_untold();
        let (reported, acknowledged) = (sent.reported.len(), acknowledged.len());
        let found_nothing =
            self.schedule.end(now, Effect { new_tasks, reported, acknowledged, stays_empty });
        if self.until == Until::Idle
            && reply.all_done
            && found_nothing
            && self.stopping_since.is_none()
        {
            self.session.summary.all_done = true;
            self.stop();
        }
    }

    /// Queues an offer, and says whether its task is new.
    fn accept(&mut self, offer: Offer) -> bool {
        if let Some(outdated) = self.queue.outdated_by(&offer) {
            self.drop_search(outdated, true);
            self.queue.remove(outdated);
        }
        let name = offer.task.name.clone();
        let is_new = self.queue.accept(offer);
        if is_new {
            debug!("{name}: received");
            self.saver.save_before_exchange();
        }
        is_new
    }

    fn abort(&mut self, abort: &Abort) {
        let Some((id, entry)) = self.queue.find(&abort.name) else { return };
        if entry.is_to_compute() && !(abort.unless_started && entry.is_started()) {
            self.end_task(id, Ending::Aborted);
        }
    }

    /// Takes a task out of the work, and leaves it to be reported.
    pub(super) fn end_task(&mut self, id: JobId, ending: Ending) {
        self.drop_search(id, matches!(ending, Ending::GivenBack | Ending::Aborted));
        let Some(entry) = self.queue.get_mut(id) else { return };
        let name = entry.task.name.clone();
        entry.enter(Stage::Ended(ending.clone()));
        self.queue.mark_changed(id);
        let summary = &mut self.session.summary;
        if matches!(ending, Ending::Refused(_) | Ending::Rejected(_)) {
            summary.undelivered.insert(name.clone());
        }
        let fault = match ending {
            Ending::Uploaded(_) => return,
            Ending::Aborted => return debug!("{name}: called off by the source"),
            Ending::GivenBack => {
                summary.given_back += 1;
                return debug!("{name}: given back");
            }
            Ending::Refused(cause) => format!("{name}: the unit is refused: {cause}"),
            Ending::DownloadFailed(cause) => format!("{name}: the download failed: {cause}"),
            Ending::Rejected(cause) => format!("{name}: the result was not taken: {cause}"),
            Ending::Expired => format!("{name}: its deadline passed before it could be started"),
        };
        self.memory.clear_suspect(&name);
        self.totals.failed += 1;
        self.session.diagnostics.error(&fault);
        if self.schedule.on_failed_task(self.timer.now) {
            let message = format!("tasks keep failing, so fetching waits; the last was {fault}");
            self.session.diagnostics.raise(ProblemKind::Tasks, &message);
        }
    }
}
