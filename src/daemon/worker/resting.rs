//! Keeping the engine to the limits, and letting go of the tasks that this machine will not do.

use tracing::{info, warn};

use super::{Done, Until, Worker};
use crate::daemon::diagnostics::ProblemKind;
use crate::daemon::gate::WaitReason;
use crate::daemon::queue::{Entry, QueueCounts, Stage};
use crate::daemon::sensors::{self, Readings};
use crate::source::{Ending, Source};
use crate::util::format::counted;

impl<S: Source> Worker<'_, S> {
    /// A card may wake with its memory spoiled, and work on before this notices. So besides the new
    /// tests, the units in the engine go back to their checkpoints.
    pub(super) fn on_sleep(&mut self) {
        let Some(engine) = &self.devices.engine else { return };
        info!("the machine seems to have slept, so every device is tested again");
        for id in self.queue.select(|entry| entry.computing().is_some()) {
            engine.cancel(id);
            self.queue.get_mut(id).into_iter().for_each(|entry| entry.enter(Stage::Waiting));
        }
        engine.retest();
        self.schedule.renew_at_once(self.timer.now);
    }

    pub(super) fn on_sensed(&mut self, readings: Readings) {
        let is_computing = self.gate.is_open() && self.queue.counts().unsearched() > 0;
        self.gate.end_reading(readings, self.timer.now, is_computing);
        self.hold_devices();
    }

    /// Keeps idle the devices that are too hot or switched off, and lets the others work.
    pub(super) fn hold_devices(&mut self) {
        let Some(engine) = &self.devices.engine else { return };
        engine.set_gpu_duty(self.gate.throttle().limits.gpu_duty.0);
        let usable: Vec<_> = self.devices.usable().map(|device| device.id.as_str()).collect();
        for device in &usable {
            let is_held =
                self.gate.throttle().is_hot(device) || self.gate.is_switched_off(device, &usable);
            engine.set_held(device, is_held);
        }
        self.observe();
    }

    /// Has the sensors read when that is due, and pauses or resumes the engine as the gate says.
    pub(super) fn apply_limits(&mut self, counts: QueueCounts) {
        let (now, has_engine) = (self.timer.now, self.devices.engine.is_some());
        if let Some(limits) = has_engine.then(|| self.gate.begin_reading(now)).flatten() {
            let devices: Vec<_> = self.devices.usable().cloned().collect();
            self.background
                .tasks
                .spawn_blocking(move || Done::Sensed(sensors::read(&limits, &devices)));
        }
        let disk_fails = self.session.diagnostics.has(ProblemKind::Disk);
        let has_changed =
            self.gate.update(now, &self.session.orders, disk_fails, self.devices.availability());
        if self.gate.wait_reason() == Some(&WaitReason::NoDevice) {
            let problems = self.devices.problems().join("; ");
            if self.until == Until::Idle && counts.computing == 0 {
                return self.give_up(&format!("no device is left: {problems}"));
            } else if has_changed {
                warn!("waiting for a device: {problems}");
            }
        }
        let pauses = self.gate.wait_reason().is_some_and(WaitReason::pauses_engine);
        if let Some(engine) = self.devices.engine.as_ref().filter(|_| has_changed) {
            engine.set_paused(pauses);
            if pauses {
                self.observe();
                self.checkpoint(true);
            }
        }
    }

    /// Ends the tasks that this machine will not do in time, or at all. A resting worker keeps those
    /// with a deadline, since a project punishes their return and reissues them by itself.
    pub(super) fn release_tasks(&mut self) {
        let is_leaving = matches!(self.until, Until::HandedBack(_));
        let is_resting = self.gate.closed_for(self.timer.now) > self.schedule.rest_timeout();
        let is_unwanted =
            |entry: &Entry| is_leaving || (is_resting && entry.task.deadline.is_none());
        let unwanted = self.queue.select(|entry| entry.is_to_compute() && is_unwanted(entry));
        if !is_leaving && !unwanted.is_empty() {
            info!("giving back {} for other workers to do", counted(unwanted.len() as u64, "task"));
        }
        unwanted.into_iter().for_each(|id| self.end_task(id, Ending::GivenBack));
        let Some(now) = self.schedule.source_time(self.timer.now) else { return };
        let is_late = |entry: &Entry| entry.task.deadline.is_some_and(|deadline| deadline < now);
        for id in self.queue.select(|entry| !entry.is_started() && is_late(entry)) {
            self.end_task(id, Ending::Expired);
        }
    }
}
