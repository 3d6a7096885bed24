//! All that the engine's threads share, and the changes that are made to it under one lock.

use std::collections::VecDeque;
use std::time::Duration;

use super::claim::{Claim, Ticket};
use super::devices::Device;
use super::job::{Job, Part, Stage};
use super::{DeviceState, EngineError, Event};
use crate::device::{Absent, Fault, Selector};
use crate::kinds::getdecics::sieve::{Batch, Findings, Harvest};

/// An event that is made and sent once the lock is free.
pub(super) enum News {
    Event(Event),
    Finished(Job, String),
}

#[derive(Default)]
pub(super) struct State {
    pub jobs: Vec<Job>,
    pub submitted: u64,
    /// Never shrinks, so an index names a device. The host's own comes first.
    pub devices: Vec<Device>,
    /// Batches that GPUs have answered.
    pub sieved: VecDeque<(Claim, Harvest)>,
    /// Emptied batches, kept for their memory.
    pub spare: Vec<Batch>,
    pub news: Vec<News>,
    /// Host threads that are searching, not feeding a GPU.
    pub searching: usize,
    pub paused: bool,
    pub stopped: bool,
    /// The first look for GPUs is not over.
    pub probing: bool,
    pub absent: Absent,
    /// Set when the engine itself has failed.
    pub defect: Option<EngineError>,
    /// The share of the time that each GPU must rest, in percent.
    pub gpu_rest: u8,
    /// Rises when every device must repeat its known-answer test.
    pub test_round: u64,
}

impl State {
    pub fn job(&mut self, serial: u64) -> Option<&mut Job> {
        self.jobs.iter_mut().find(|job| job.serial == serial)
    }

    /// Opens a claim for `device` on a job that is being searched.
    pub fn claim(&mut self, job: usize, device: usize) -> Claim {
        let job = &mut self.jobs[job];
        let Stage::Searching(search) = &job.stage else { unreachable!("it has pending slices") };
        job.claims += 1;
        let Device { epoch, profile, host_engine, .. } = &self.devices[device];
        Claim {
            is_audited: profile.is_audit_due(host_engine.is_some()),
            ticket: Ticket { serial: job.serial, device, epoch: *epoch },
            search: search.clone(),
            slices: Default::default(),
            batch: self.spare.pop().unwrap_or_default(),
            profile: Default::default(),
        }
    }

    pub fn is_valid(&self, ticket: Ticket) -> bool {
        self.devices[ticket.device].epoch == ticket.epoch
    }

    fn recycle(&mut self, mut batch: Batch) {
        batch.clear();
        self.spare.push(batch);
    }

    pub fn give_back(&mut self, claim: Claim) {
        if let Some(job) = self.job(claim.ticket.serial) {
            job.give_back(&claim.slices);
        }
        self.recycle(claim.batch);
    }

    /// Gives back what waits for a GPU that will not take it.
    pub fn drain(&mut self, device: usize) {
        while let Some(claim) = self.devices[device].pipeline.listed.pop_front() {
            self.give_back(claim);
        }
    }

    /// Closes a claim with what came of it.
    pub fn report(&mut self, mut claim: Claim, result: Result<Findings, Fault>) {
        let ticket = claim.ticket;
        let findings = match result {
            Ok(findings) if self.is_valid(ticket) => findings,
            Ok(_) => return self.give_back(claim),
            Err(fault) => {
                self.give_back(claim);
                return self.set_aside(ticket.device, &fault);
            }
        };
        let device = &mut self.devices[ticket.device];
        claim.profile.counts.inspected = findings.inspected;
        claim.profile.counts.flagged = findings.finds.len() as u64;
        device.profile.add(&claim.profile);
        device.status.inspected += findings.inspected;
        device.status.audited += claim.profile.counts.audits;
        let on_host = claim.profile.host_seconds(device.host_engine.is_some());
        if let Some(job) = self.job(ticket.serial) {
            job.host_time += Duration::from_secs_f64(on_host);
            job.complete(ticket.device, &Part { slices: claim.slices, findings });
        }
        self.recycle(claim.batch);
    }

    /// Records that a device passed the test that it began in `epoch`.
    pub fn pass(&mut self, device: usize, epoch: u64) {
        let device = &mut self.devices[device];
        if device.epoch == epoch && !device.distrusted {
            (device.status.state, device.status.problem) = (DeviceState::Ready, None);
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
        if is_wrong {
            self.jobs.iter_mut().for_each(|job| job.undo(index));
        }
        let others = self.devices.iter().filter(|device| device.is_alive());
        let others: Vec<_> = others.map(|device| &*device.status.id).collect();
        let sequel = match &others[..] {
            [] => "No other device is allowed to take its work".into(),
            others => format!("Its work moves to {}", others.join(", ")),
        };
        let verdict = if never_worked { "cannot be used" } else { "is set aside" };
        let message = format!("{label} {verdict}: {fault}. {sequel}.");
        self.news.push(News::Event(Event::DeviceFailed { device: id, message }));
    }

    /// The error to give if no device works, and none is about to.
    pub fn lack_of_devices(&self, selector: &Selector) -> Option<EngineError> {
        if self.probing || self.devices.iter().any(Device::is_alive) {
            return None;
        }
        let problem = |device: &Device| {
            Some(format!("{}: {}", device.label(), device.status.problem.as_ref()?))
        };
        let problems: Vec<_> = self.devices.iter().filter_map(problem).collect();
        let cause = if problems.is_empty() { self.absent.to_string() } else { problems.join("; ") };
        Some(EngineError::NoDevice { selector: selector.to_string(), cause })
    }

    /// Turns the finished jobs into news, and with `lack` the others too.
    pub fn retire_jobs(&mut self, lack: Option<EngineError>) {
        for job in self.jobs.extract_if(.., |job| job.is_finished()) {
            let mut labels: Vec<_> =
                job.devices().map(|index| self.devices[index].label()).collect();
            if labels.is_empty() {
                labels.extend(
                    self.devices.iter().find(|device| device.is_alive()).map(Device::label),
                );
            }
            self.news.push(News::Finished(job, labels.join(", ")));
        }
        if let Some(error) = lack {
            let failed =
                |job: Job| News::Event(Event::Failed { job: job.id, error: error.clone() });
            self.news.extend(self.jobs.drain(..).map(failed));
        }
    }
}
