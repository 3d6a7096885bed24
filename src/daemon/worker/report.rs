//! The worker's account of itself: its status, its health, and its lines of progress.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use tracing::info;

use super::Worker;
use super::limits::Hold;
use crate::DeviceState::{SetAside, Unusable};
use crate::daemon::journal::Concern;
use crate::daemon::meter::Rate;
use crate::daemon::status::{Device, Health, QueueSize, State, Status, UnitProgress};
use crate::daemon::system::{self, Notice};
use crate::source::Source;
use crate::util::format::{counted, duration, magnitude, printable};
use crate::{DeviceStatus, Snapshot};

/// With work to do and none done for this long, the daemon is stalled.
const STALL: Duration = Duration::from_secs(120);
/// The gaps between lines of progress double from the first to the second.
const LOG_GAPS: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(900));
/// A status that differs only in its measurements is stored this often.
const STORE_EVERY: Duration = Duration::from_secs(10);

pub(super) struct Progress {
    pub start: Instant,
    pub sampled: Instant,
    /// Units that the engine has finished.
    pub computed: u64,
    started_at: Timestamp,
    units: Rate,
    /// When work was last done or none was expected, and the count of work then.
    moved: (Instant, u64),
    next_line: Instant,
    /// When the status was last stored, and what it said apart from its measurements.
    stored: (Instant, String),
}

impl Progress {
    pub fn new(now: Instant) -> Self {
        Self {
            start: now,
            sampled: now,
            computed: 0,
            started_at: Timestamp::now(),
            units: Rate::new(now),
            moved: (now, 0),
            next_line: now + LOG_GAPS.0,
            stored: (now, String::new()),
        }
    }

    pub fn sample(&mut self, now: Instant, snapshot: &Snapshot, work_expected: bool) {
        let woken = now - std::mem::replace(&mut self.sampled, now) > STALL / 2;
        self.units.sample(now, self.computed);
        let work = snapshot
            .devices
            .iter()
            .fold(self.computed, |sum, device| sum.wrapping_add(device.inspected));
        if work != self.moved.1 || !work_expected || woken {
            self.moved = (now, work);
        }
    }
}

impl<S: Source> Worker<S> {
    pub(super) fn status(&self) -> Status {
        let devices = self.devices.snapshot.devices.iter().map(|device| self.device(device));
        let devices: Vec<_> = devices.collect();
        let (units, census) = (self.units_in_progress(), self.census);
        let rate = devices.iter().fold(0.0, |sum, device| sum + device.rate);
        let done = units.iter().fold(0.0, |sum, unit| sum + unit.fraction);
        let at_source = self.exchanges.unleased.filter(|_| !self.orders.finishing);
        let to_do = census.unsearched() as f64 + at_source.unwrap_or(0) as f64 - done;
        let moving = rate > 0.0 && to_do > 0.0 && self.watch.hold.is_none();
        let time_per_task = self.devices.pace.time_per_task().filter(|_| moving);
        let wait = self.exchanges.next_request().saturating_duration_since(self.now);
        let (health, problems) = self.health();
        Status {
            running: true,
            state: self.state(),
            reason: self.watch.hold.as_ref().map(|hold| hold.reason().into()),
            health,
            problems,
            pid: Some(std::process::id()),
            source: Some(self.source.address()),
            started_at: Some(self.progress.started_at),
            updated_at: Some(Timestamp::now()),
            devices,
            rate,
            units_per_second: self.progress.units.per_second(),
            seconds_left: time_per_task.map(|time| time.as_secs_f64() * to_do),
            queue: QueueSize {
                waiting: census.unsearched() - units.len(),
                running: units.len(),
                unsent: census.packing + census.unsent,
                unreported: census.ended,
                at_source: self.exchanges.unleased,
            },
            units,
            next_request_in: (!wait.is_zero()).then_some(wait.as_secs_f64()),
            totals: self.totals,
            messages: self.journal.messages.clone(),
            last_error: self.journal.last_error.clone(),
            ..Status::default()
        }
    }

    fn device(&self, device: &DeviceStatus) -> Device {
        let DeviceStatus { id, name, uuid, state, problem, inspected, audited, .. } =
            device.clone();
        let rate = self.devices.rates.get(&id).map_or(0.0, |(rate, _)| rate.per_second());
        let temperature = self.watch.throttle.temperature(&id);
        Device { id, name, uuid, state, problem, rate, inspected, audited, temperature }
    }

    fn units_in_progress(&self) -> Vec<UnitProgress> {
        let started = self.devices.snapshot.jobs.iter().filter(|job| job.started);
        let units = started.filter_map(|job| {
            let entry = self.queue.get(job.job).filter(|entry| entry.is_to_compute())?;
            let name = entry.task.name.clone();
            Some(UnitProgress { name, fraction: job.fraction, inspected: job.inspected })
        });
        units.take(self.census.unsearched()).collect()
    }

    fn state(&self) -> State {
        match self.watch.hold {
            _ if self.stop_by.is_some() => State::Stopping,
            Some(Hold::Starting) => State::Starting,
            Some(Hold::Paused) => State::Paused,
            Some(_) => State::Waiting,
            None if self.orders.finishing => State::Finishing,
            None if self.census.unsearched() > 0 => State::Working,
            None => State::Idle,
        }
    }

    pub(super) fn device_problems(&self) -> impl Iterator<Item = String> {
        let devices = self.devices.snapshot.devices.iter();
        devices.filter(|device| [SetAside, Unusable].contains(&device.state)).map(|device| {
            let problem = device.problem.as_deref().unwrap_or("it cannot be used");
            printable(&format!("{} ({}): {problem}", device.id, device.name))
        })
    }

    /// Whether the lack of progress, if there is one, is a fault.
    pub(super) fn expects_work(&self) -> bool {
        let cut_off = self.journal.troubles().next().is_some();
        match self.watch.hold {
            None => self.census.unsearched() > 0 || cut_off,
            Some(Hold::Starting) => true,
            Some(_) => false,
        }
    }

    fn health(&self) -> (Health, Vec<String>) {
        let unwatched = self.watch.throttle.unwatched().map(|device| {
            format!("{device}: no temperature can be read, so max_temperature is not kept")
        });
        let mut problems: Vec<_> =
            self.journal.troubles().chain(self.device_problems()).chain(unwatched).collect();
        let stall = if self.watch.hold == Some(Hold::NoDevice) {
            Some(Hold::NoDevice.reason().into())
        } else {
            let still = self.now - self.progress.moved.0;
            (still > STALL).then(|| format!("no progress for {}", duration(still.as_secs_f64())))
        };
        let health = if stall.is_some() || self.journal.has(Concern::Disk) {
            Health::Stalled
        } else if problems.is_empty() {
            Health::Healthy
        } else {
            Health::Degraded
        };
        problems.extend(stall);
        (health, problems)
    }

    /// Tells the service manager, the log and the disk how things stand, each when it needs to know.
    pub(super) fn publish(&mut self) {
        self.clear_stale_troubles();
        let status = self.status();
        system::notify(Notice::Alive(&status.headline()));
        if self.now >= self.progress.next_line && status.rate > 0.0 {
            let gap = (self.now - self.progress.start).clamp(LOG_GAPS.0, LOG_GAPS.1);
            self.progress.next_line = self.now + gap;
            let delivered = counted(self.summary.delivered.units, "unit");
            let left = status.seconds_left.map(|seconds| format!(", {} left", duration(seconds)));
            let rate = magnitude(status.rate);
            info!("{delivered} delivered, {rate} polynomials/s{}", left.unwrap_or_default());
        }
        // An idle daemon leaves the disk alone, even while its source repeats itself.
        let Status { state, queue, totals, messages, last_error, devices, .. } = &status;
        let texts: Vec<_> = messages.iter().chain(last_error).map(|note| &note.message).collect();
        let devices: Vec<_> =
            devices.iter().map(|one| (&one.id, one.state, &one.problem)).collect();
        let gist = format!("{:?}", (state, queue, totals, texts, devices));
        let (stored_at, stored_gist) = &self.progress.stored;
        if gist != *stored_gist || (status.rate > 0.0 && self.now - *stored_at >= STORE_EVERY) {
            self.progress.stored = (self.now, gist);
            self.disk.status = Some(status);
        }
    }
}
