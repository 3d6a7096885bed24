//! When nothing may be computed, and what becomes of the tasks meanwhile.

use std::time::{Duration, Instant, SystemTime};

use tracing::{info, warn};

use super::{Done, Until, Worker};
use crate::DeviceState::{Held, Ready, Starting};
use crate::config::settings::Limits;
use crate::daemon::journal::Concern;
use crate::daemon::queue::{Entry, Stage};
use crate::daemon::sensors::{self, Readings};
use crate::daemon::system::SleepWatch;
use crate::daemon::throttle::Throttle;
use crate::source::{Ending, Source};

const TEMPERATURES_EVERY: Duration = Duration::from_secs(2);
const BATTERY_EVERY: Duration = Duration::from_secs(10);
/// After this long without computing, leases that were not begun go back for others to do.
const KEEP_LEASES: Duration = Duration::from_secs(120);

/// Why nothing is being computed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Hold {
    Starting,
    Paused,
    Disk,
    Limit(String),
    TooHot,
    NoDevice,
}

impl Hold {
    pub fn reason(&self) -> &str {
        match self {
            Self::Starting => "looking at the devices",
            Self::Paused => "`decisieve resume` goes on",
            Self::Disk => "the state folder cannot be written",
            Self::Limit(reason) => reason,
            Self::TooHot => "every device is cooling down",
            Self::NoDevice => "no device can be used",
        }
    }

    /// The engine deals with its devices by itself, and must not be kept from testing them.
    fn pauses_engine(&self) -> bool {
        matches!(self, Self::Paused | Self::Disk | Self::Limit(_))
    }
}

pub(super) struct Watch {
    pub hold: Option<Hold>,
    pub throttle: Throttle,
    last_free: Instant,
    /// What the throttle said at the last tick.
    limit: Option<String>,
    has_readings: bool,
    /// None while the sensors are being read.
    next_reading: Option<Instant>,
    sleep: SleepWatch,
}

impl Watch {
    pub fn new(limits: Limits, now: Instant) -> Self {
        Self {
            hold: Some(Hold::Starting),
            throttle: Throttle::new(limits),
            last_free: now,
            limit: None,
            has_readings: false,
            next_reading: Some(now),
            sleep: SleepWatch::new(),
        }
    }

    fn consult_throttle(&mut self) {
        self.limit = self.throttle.reason_to_wait(|| jiff::ZonedDateTime::now().time());
    }
}

impl<S: Source> Worker<S> {
    /// Whether the first device has yet to pass its test. Until then no work is taken.
    pub(super) fn is_starting(&self) -> bool {
        self.devices.announced.is_empty() && self.devices.any_in(&[Starting])
    }

    /// A card may wake with its memory spoiled, and work on before this notices. So besides the new
    /// tests, the units in the engine go back to their checkpoints.
    pub(super) fn notice_sleep(&mut self) {
        let slept = self.watch.sleep.has_slept(self.now, SystemTime::now());
        let Some(engine) = self.devices.engine.as_ref().filter(|_| slept) else { return };
        info!("the machine seems to have slept, so every device is tested again");
        for id in self.queue.select(|entry| matches!(entry.stage, Stage::Computing(_))) {
            engine.cancel(id);
            self.queue.get_mut(id).into_iter().for_each(|entry| entry.enter(Stage::Waiting));
        }
        engine.retest();
        self.exchanges.renew_by = Some(self.now);
    }

    /// Looks at the clock and, now and then, at the sensors.
    pub(super) fn watch_machine(&mut self) {
        if self.devices.engine.is_none() {
            return;
        }
        self.watch.consult_throttle();
        if self.watch.next_reading.take_if(|at| *at <= self.now).is_some() {
            let limits = self.watch.throttle.limits.clone();
            let mut devices = self.devices.snapshot.devices.clone();
            devices.retain(|device| [Starting, Ready, Held].contains(&device.state));
            self.background.spawn_blocking(move || Done::Sensed(sensors::read(&limits, &devices)));
        }
    }

    pub(super) fn on_sensed(&mut self, readings: Readings) {
        let Watch { throttle, has_readings, next_reading, .. } = &mut self.watch;
        let every = throttle.limits.max_temperature.map_or(BATTERY_EVERY, |_| TEMPERATURES_EVERY);
        (*has_readings, *next_reading) = (true, Some(self.now + every));
        let Some(engine) = &self.devices.engine else { return };
        engine.set_gpu_duty(throttle.limits.gpu_duty);
        for (device, hot) in throttle.update(readings) {
            let degrees = throttle.temperature(&device).unwrap_or_default();
            let change = if hot { "rests" } else { "works again" };
            info!("{device} is at {degrees:.0} °C, and {change}");
            engine.set_held(&device, hot);
        }
        self.watch.consult_throttle();
        self.observe();
    }

    fn hold(&self) -> Option<Hold> {
        Some(if self.journal.has(Concern::Disk) {
            Hold::Disk
        } else if self.orders.paused {
            Hold::Paused
        } else if let Some(reason) = &self.watch.limit {
            Hold::Limit(reason.clone())
        } else if !self.watch.has_readings || self.is_starting() {
            Hold::Starting
        } else if self.devices.any_in(&[Starting, Ready]) {
            return None;
        } else if self.devices.any_in(&[Held]) {
            Hold::TooHot
        } else {
            Hold::NoDevice
        })
    }

    fn all_device_problems(&self) -> String {
        self.device_problems().collect::<Vec<_>>().join("; ")
    }

    /// Pauses or resumes the engine when the reason for it comes or goes.
    pub(super) fn apply_limits(&mut self) {
        let hold = self.hold();
        if hold == Some(Hold::NoDevice) && self.until == Until::Idle && self.census.computing == 0 {
            return self.give_up(&format!("no device is left: {}", self.all_device_problems()));
        }
        if hold.is_none() {
            self.watch.last_free = self.now;
        }
        if hold == self.watch.hold {
            return;
        }
        match &hold {
            Some(Hold::Starting) => {}
            Some(Hold::Paused) => info!("paused"),
            Some(Hold::NoDevice) => warn!("waiting for a device: {}", self.all_device_problems()),
            Some(hold) => info!("waiting: {}", hold.reason()),
            None if self.watch.hold == Some(Hold::Starting) => {}
            None => info!("going on"),
        }
        let pause = hold.as_ref().is_some_and(Hold::pauses_engine);
        self.watch.hold = hold;
        if let Some(engine) = &self.devices.engine {
            engine.set_paused(pause);
        }
        if pause {
            self.observe();
            self.checkpoint(true);
        }
    }

    /// Ends the tasks that this machine will not do in time, or at all.
    pub(super) fn release_tasks(&mut self) {
        let leaving = matches!(self.until, Until::Settled(_));
        let long_held = self.now - self.watch.last_free > KEEP_LEASES && !self.orders.finishing;
        let is_untouched_lease = |entry: &Entry| {
            let begun = matches!(&entry.stage, Stage::Computing(run) if run.fraction != Some(0.0));
            entry.task.deadline.is_none() && !begun
        };
        let unwanted = |entry: &Entry| leaving || (long_held && is_untouched_lease(entry));
        for id in self.queue.select(|entry| entry.is_to_compute() && unwanted(entry)) {
            self.end(id, Ending::GivenBack);
        }
        let now = SystemTime::now();
        let is_late = |entry: &Entry| entry.task.deadline.is_some_and(|deadline| deadline < now);
        for id in self.queue.select(|entry| !entry.is_started() && is_late(entry)) {
            self.end(id, Ending::Expired);
        }
    }
}
