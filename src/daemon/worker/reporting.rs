//! The worker's account of itself, put together from its parts.

use jiff::Timestamp;

use super::Worker;
use crate::DeviceStatus;
use crate::daemon::diagnostics::ProblemKind;
use crate::daemon::gate::WaitReason;
use crate::daemon::queue::QueueCounts;
use crate::daemon::status::{
    Device, Health, QueueSize, State, Status, Threads, UnitProgress, WorkRate, json_name,
};
use crate::source::{Condition, Source};
use crate::util::format::duration;

impl<S: Source> Worker<'_, S> {
    pub(super) fn status(&self) -> Status {
        let counts = self.queue.counts();
        let is_computing =
            self.gate.is_open() && counts.unsearched() > 0 && self.stopping_since.is_none();
        let devices = self.devices.snapshot().devices.iter();
        let (units, rates) = (self.units_in_progress(), self.rates(None, is_computing));
        let wait = self.schedule.next_request().saturating_duration_since(self.timer.now);
        let (health, problems) = self.health();
        let reason = match self.gate.wait_reason() {
            _ if self.stopping_since.is_some() => None,
            None | Some(WaitReason::Starting) if rates.is_empty() && self.devices.is_building() => {
                Some("building kernels".into())
            }
            wait_reason => wait_reason.map(WaitReason::text),
        };
        let engine = self.devices.engine.as_ref();
        Status {
            running: true,
            state: self.state(counts),
            reason,
            pause_ends_at: self.session.orders.pause_ends_at(),
            health,
            problems,
            pid: Some(std::process::id()),
            source: self.session.source.clone(),
            account: self.session.account.clone(),
            settings: self.session.settings_status(),
            started_at: Some(self.session.started_at),
            updated_at: Some(Timestamp::now()),
            threads: engine
                .map(|it| Threads { count: it.threads(), limit: it.thread_limit().into() }),
            devices: devices.map(|device| self.device(device, is_computing)).collect(),
            rate: WorkRate::polynomials_in(&rates),
            rates,
            units_per_second: if is_computing { self.meter.units_per_second() } else { 0.0 },
            seconds_left: is_computing.then(|| self.seconds_left()).flatten(),
            queue: QueueSize {
                waiting: counts.unsearched() - units.len(),
                running: units.len(),
                unsent: counts.packing + counts.unsent,
                unreported: counts.ended,
                at_source: self.schedule.unleased,
            },
            units,
            next_request_in: (!wait.is_zero()).then_some(wait.as_secs_f64()),
            totals: self.totals.clone(),
            messages: self.session.diagnostics.messages.clone(),
            last_error: self.session.diagnostics.last_error.clone(),
            ..Status::default()
        }
    }

    pub(super) fn condition(&self, counts: QueueCounts) -> Condition {
        let (health, problems) = self.health();
        Condition { state: json_name(self.state(counts)), health: json_name(health), problems }
    }

    /// A rate looks back some seconds, so it is left out as soon as nothing is being computed.
    fn rates(&self, device: Option<&str>, is_computing: bool) -> Vec<WorkRate> {
        let rates = self.meter.rates(device).into_iter().filter(|_| is_computing);
        let rate = |(kind, per_second): (&str, _)| {
            let measure = self.devices.kinds.named(kind)?.work_name().into();
            Some(WorkRate { kind: kind.into(), measure, per_second })
        };
        rates.filter_map(rate).collect()
    }

    fn device(&self, device: &DeviceStatus, is_computing: bool) -> Device {
        let DeviceStatus { id, name, uuid, state, problem, inspected, audited, .. } =
            device.clone();
        let usable: Vec<_> = self.devices.usable().map(|device| device.id.as_str()).collect();
        let rates = self.rates(Some(&id), is_computing);
        Device {
            building: device.is_building,
            switched_off: self.gate.is_switched_off(&id, &usable),
            rate: WorkRate::polynomials_in(&rates),
            temperature: self.gate.throttle().temperature(&id),
            id,
            name,
            uuid,
            state,
            problem,
            rates,
            inspected,
            audited,
        }
    }

    fn units_in_progress(&self) -> Vec<UnitProgress> {
        let started = self.devices.snapshot().jobs.iter().filter(|job| job.started);
        let units = started.filter_map(|job| {
            let entry = self.queue.get(job.job)?;
            let (name, kind) = (entry.task.name.clone(), entry.computing()?.unit.kind().name());
            let (fraction, inspected, work) = (job.fraction, job.inspected, job.work);
            Some(UnitProgress { name, kind: Some(kind.into()), fraction, inspected, work })
        });
        units.collect()
    }

    /// The seconds that the unsearched tasks in the queue would take.
    pub(super) fn seconds_for_queue(&self) -> Option<f64> {
        let unsearched = self.queue.iter().filter(|(_, entry)| entry.is_to_compute());
        self.meter.pace.seconds_left(unsearched.map(|(_, entry)| {
            let done = entry.computing().and_then(|computing| computing.fraction);
            (entry.estimate, 1.0 - done.unwrap_or(0.0))
        }))
    }

    fn seconds_left(&self) -> Option<f64> {
        let (pace, work) = (&self.meter.pace, &self.schedule.unleased_work);
        let by_work: Option<f64> =
            work.iter().map(|(kind, &work)| pace.seconds_for(kind, work)).sum();
        let count = self.schedule.unleased.unwrap_or(0) as f64;
        let at_source = match by_work.filter(|_| !work.is_empty()) {
            _ if self.session.orders.finishing => 0.0,
            Some(seconds) => seconds,
            None => pace.time_per_unit()?.as_secs_f64() * count,
        };
        Some(self.seconds_for_queue()? + at_source)
    }

    fn state(&self, counts: QueueCounts) -> State {
        match self.gate.wait_reason() {
            _ if self.session.is_stopped => State::Stopping,
            _ if self.session.wants_restart => State::Starting,
            Some(WaitReason::Starting) => State::Starting,
            Some(WaitReason::Paused(_)) => State::Paused,
            Some(_) => State::Waiting,
            None if self.session.orders.finishing => State::Finishing,
            None if counts.unsearched() > 0 => State::Working,
            None => State::Idle,
        }
    }

    fn health(&self) -> (Health, Vec<String>) {
        let diagnostics = &self.session.diagnostics;
        let mut problems: Vec<_> = diagnostics.problems().collect();
        problems.extend(self.devices.problems().into_iter().chain(self.gate.throttle().problems()));
        let stall = match self.gate.wait_reason() {
            Some(wait_reason @ WaitReason::NoDevice) => Some(wait_reason.text()),
            _ => (self.meter.stalled_for(self.timer.now))
                .map(|time| format!("no progress for {}", duration(time.as_secs_f64()))),
        };
        let health = if stall.is_some() || diagnostics.has(ProblemKind::Disk) {
            Health::Stalled
        } else if problems.is_empty() {
            Health::Healthy
        } else {
            Health::Degraded
        };
        problems.extend(stall);
        (health, problems)
    }

    pub(super) fn publish(&mut self) {
        // A transfer that need not be made any more is not a problem any more.
        let counts = self.queue.counts();
        for (count, kind) in
            [(counts.unsent, ProblemKind::Upload), (counts.waiting, ProblemKind::Download)]
        {
            if count == 0 {
                self.session.diagnostics.clear(kind);
            }
        }
        let (status, delivered) = (self.status(), self.session.summary.delivered.units);
        if let Some(status) = self.publisher.publish(self.timer.now, status, delivered) {
            self.saver.pending.status = Some(status);
        }
    }
}
