//! All that the engine's threads share, and the changes that are made to it under one lock.

use std::collections::VecDeque;
use std::time::Duration;

use super::assignment::{Assignment, Owner, Verified};
use super::devices::Device;
use super::job::Job;
use super::slices::Slices;
use super::{DeviceState, EngineError, Event, audit};
use crate::device::{Absent, Fault, Selector};
use crate::work::Kind;

/// An event that is sent once the lock is free. Making a job's outcome can take long.
pub(super) enum PendingEvent {
    Ready(Event),
    Finished(Box<Job>, String),
}

#[derive(Default)]
pub(super) struct State {
    pub jobs: Vec<Job>,
    pub submitted: u64,
    /// The kinds for which devices take their known-answer tests.
    pub kinds: Vec<&'static dyn Kind>,
    /// The list never shrinks, so an index names a device. The host's own comes first.
    pub devices: Vec<Device>,
    /// The batches that GPUs have answered.
    pub answered: VecDeque<Assignment>,
    pub events: Vec<PendingEvent>,
    /// The host threads that are searching, not feeding a GPU.
    pub searching: usize,
    pub paused: bool,
    pub stopped: bool,
    /// Whether the first look for GPUs is still going on.
    pub probing: bool,
    pub absent: Absent,
    /// The error, if the engine itself has failed.
    pub defect: Option<EngineError>,
    /// The share of the time that each GPU must rest, in percent.
    pub gpu_rest: u8,
    /// The round rises when every device must repeat its known-answer tests.
    pub test_round: u64,
}

impl State {
    pub fn job(&mut self, serial: u64) -> Option<&mut Job> {
        self.jobs.iter_mut().find(|job| job.serial == serial)
    }

    pub fn use_kind(&mut self, kind: &'static dyn Kind) {
        if !self.kinds.iter().any(|used| used.name() == kind.name()) {
            self.kinds.push(kind);
        }
    }

    /// Opens an assignment of a job that is being searched.
    pub fn assign(&mut self, job: usize, index: usize) -> Owner {
        let (job, device) = (&mut self.jobs[job], &mut self.devices[index]);
        job.assignments += 1;
        let (kind, on_host) = (job.unit.kind(), device.host_engine.is_some());
        let is_audited = audit::is_due(&device.record(kind).profile, on_host);
        Owner { serial: job.serial, kind, device: index, epoch: device.epoch, is_audited }
    }

    pub fn is_valid(&self, owner: Owner) -> bool {
        self.devices[owner.device].epoch == owner.epoch
    }

    pub fn give_back(&mut self, owner: Owner, slices: &Slices) {
        if let Some(job) = self.job(owner.serial) {
            job.give_back(slices);
        }
    }

    /// Gives back the batches that wait for a GPU which will not take them.
    pub fn drain(&mut self, device: usize) {
        while let Some(assignment) = self.devices[device].pipeline.filled.pop_front() {
            self.give_back(assignment.owner, &assignment.slices);
        }
    }

    /// Closes an assignment with what came of it.
    pub fn report(&mut self, Verified { owner, part, profile, fault }: Verified) {
        if fault.is_some() || !self.is_valid(owner) {
            self.give_back(owner, &part.slices);
            return fault.into_iter().for_each(|fault| self.set_aside(owner.device, &fault));
        }
        let device = &mut self.devices[owner.device];
        let on_host = profile.host_seconds(device.host_engine.is_some());
        if owner.kind.counts_polynomials() {
            device.status.inspected = device.status.inspected.saturating_add(part.found.work);
        }
        device.status.audited += profile.counted("audits");
        let record = device.record(owner.kind);
        record.profile.add(&profile);
        record.work = record.work.saturating_add(part.found.work);
        if let Some(job) = self.job(owner.serial) {
            job.host_time += Duration::from_secs_f64(on_host);
            job.complete(owner.device, &part);
        }
    }

    /// Records that a device passed the test of `kind` that it began in `epoch`.
    pub fn pass(&mut self, device: usize, epoch: u64, kind: &dyn Kind) {
        let device = &mut self.devices[device];
        if device.epoch == epoch && !device.distrusted {
            (device.status.state, device.status.problem) = (DeviceState::Ready, None);
            device.record(kind).is_tested = true;
        }
    }

    /// Stops a device, and makes its work pending again. After a wrong answer that includes all
    /// that it did for the jobs still held.
    pub fn set_aside(&mut self, index: usize, fault: &Fault) {
        let (device, is_wrong) = (&mut self.devices[index], matches!(fault, Fault::Wrong(_)));
        if device.distrusted || !(is_wrong || device.is_alive()) {
            return;
        }
        let never_worked = device.status.state == DeviceState::Starting && !is_wrong;
        device.status.state =
            if never_worked { DeviceState::Unusable } else { DeviceState::SetAside };
        device.status.problem = Some(fault.to_string());
        device.distrusted = is_wrong;
        device.epoch += 1;
        let (id, label) = (device.status.id.clone(), device.label());
        self.drain(index);
        let others = self.devices.iter().filter(|device| device.is_alive());
        let others: Vec<_> = others.map(|device| &*device.status.id).collect();
        let sequel = match &others[..] {
            [] => "No other device is allowed to take its work".into(),
            others => format!("Its work moves to {}", others.join(", ")),
        };
        let verdict = if never_worked { "cannot be used" } else { "is set aside" };
        let message = format!("{label} {verdict}: {fault}. {sequel}.");
        self.events.push(PendingEvent::Ready(Event::DeviceFailed { device: id, message }));
        if is_wrong {
            self.jobs.iter_mut().for_each(|job| job.undo(index, &label));
            self.events.push(PendingEvent::Ready(Event::Distrusted { label }));
        }
    }

    /// The error to give if no device can search `kind`, or any kind, and none is about to.
    pub fn lack_of_devices(
        &self,
        selector: &Selector,
        kind: Option<&dyn Kind>,
    ) -> Option<EngineError> {
        let unsupported = |device: &Device| Some(device.lack_of_support(kind?)?.to_owned());
        let is_usable = |device: &Device| device.is_alive() && unsupported(device).is_none();
        if self.probing || self.devices.iter().any(is_usable) {
            return None;
        }
        let problem = |device: &Device| {
            let problem = device.status.problem.clone().or_else(|| unsupported(device))?;
            Some(format!("{}: {problem}", device.label()))
        };
        let problems: Vec<_> = self.devices.iter().filter_map(problem).collect();
        let cause = if problems.is_empty() { self.absent.to_string() } else { problems.join("; ") };
        Some(EngineError::NoDevice { selector: selector.to_string(), cause })
    }

    /// Queues a `Finished` event for each finished job.
    pub fn retire_finished_jobs(&mut self) {
        for job in self.jobs.extract_if(.., |job| job.is_finished()) {
            let mut labels = job.labels(&self.devices);
            if labels.is_empty() {
                labels.extend(
                    self.devices.iter().find(|device| device.is_alive()).map(Device::label),
                );
            }
            self.events.push(PendingEvent::Finished(job.into(), labels.join(", ")));
        }
    }

    /// Drops the jobs of `kind`, and queues a `Failed` event for each.
    pub fn fail_jobs(&mut self, kind: &dyn Kind, error: &EngineError) {
        for job in self.jobs.extract_if(.., |job| job.unit.kind().name() == kind.name()) {
            let failed = Event::Failed { job: job.id, error: error.clone() };
            self.events.push(PendingEvent::Ready(failed));
        }
    }
}
