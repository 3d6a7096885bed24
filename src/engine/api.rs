//! What a caller gives the engine, and what it hears back.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::device::{Access, Selector};
use crate::kinds::getdecics::unit::Outcome;

/// The caller's name for a submitted unit.
pub type JobId = u64;

/// How an [`Engine`](super::Engine) is set up.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EngineOptions {
    /// The devices that may be used.
    pub selector: Selector,
    /// Host threads. By default, as many as affinity and cgroup limits allow.
    pub threads: Option<NonZeroUsize>,
    /// Where built kernels are kept. Without it they are built at every start.
    pub cache_dir: Option<PathBuf>,
    /// A `decisieve` executable. With it each GPU is driven from a child process, so that a
    /// driver that hangs or crashes cannot take the caller down.
    pub driver_host: Option<PathBuf>,
    /// With no usable device, keep the jobs and look again from time to time instead of failing.
    pub wait_for_devices: bool,
}

impl EngineOptions {
    pub(crate) fn access(&self) -> Access {
        Access { driver_host: self.driver_host.clone(), cache_dir: self.cache_dir.clone() }
    }
}

/// News from the engine's threads.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// A job is done.
    Finished(Finished),
    /// A job was dropped because no device is left. The fault is never the unit's.
    Failed {
        /// The job.
        job: JobId,
        /// Why no device can take it.
        error: EngineError,
    },
    /// A device was set aside, and its work moved to the others.
    DeviceFailed {
        /// As in [`DeviceStatus::id`].
        device: String,
        /// A sentence that gives the cause and says where the work went.
        message: String,
    },
}

/// A job's result, and what it took.
#[derive(Debug)]
#[non_exhaustive]
pub struct Finished {
    /// The job.
    pub job: JobId,
    /// Its result.
    pub outcome: Outcome,
    /// The devices that worked on it, such as `cuda:0 (NVIDIA H100)`, joined by commas.
    pub devices: String,
    /// From its first slice to its last.
    pub elapsed: Duration,
    /// Spent on it by the host's threads.
    pub host_time: Duration,
}

/// Why the engine cannot work.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EngineError {
    /// None of the devices that the selector allows can be used.
    #[error("no usable device for --device {selector}: {cause}")]
    NoDevice {
        /// The selector, as it is typed.
        selector: String,
        /// What was found, and what is wrong with it.
        cause: String,
    },
}

/// The engine's state at one moment.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// Every device that the selector allows, the unusable ones too.
    pub devices: Vec<DeviceStatus>,
    /// Every job that is neither finished nor cancelled, in the order submitted.
    pub jobs: Vec<JobStatus>,
}

/// One device in a [`Snapshot`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceStatus {
    /// A selector for it, such as `cpu:avx512` or `cuda:0`.
    pub id: String,
    /// The maker's name for it.
    pub name: String,
    /// A GPU's UUID, if its driver gives one.
    pub uuid: Option<String>,
    /// A GPU's PCI address, as `0000:01:00.0`, if its driver gives one.
    pub pci: Option<String>,
    /// What it is doing.
    pub state: DeviceState,
    /// Its last fault or why it is unusable, with the fix where one is known.
    pub problem: Option<String>,
    /// Polynomials that it has inspected since the engine started.
    pub inspected: u64,
    /// Its slices that another engine recomputed.
    pub audited: u64,
}

/// What a device is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DeviceState {
    /// Building kernels, or taking its known-answer test.
    Starting,
    /// Takes work.
    Ready,
    /// Kept idle by the caller.
    Held,
    /// Failed while working.
    SetAside,
    /// Could not be opened.
    Unusable,
}

/// One job in a [`Snapshot`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobStatus {
    /// The job.
    pub job: JobId,
    /// Whether any of it has been given to a device.
    pub started: bool,
    /// The finished share, from 0 to 1. It moves only when a slice is done.
    pub fraction: f64,
    /// Polynomials inspected so far.
    pub inspected: u64,
}
