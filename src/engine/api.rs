//! What a caller gives the engine, and what it hears back.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::device::{Access, DeviceId, Selector};
use crate::work::{Kinds, Outcome};

/// The caller's name for a submitted unit.
pub type JobId = u64;

/// How an [`Engine`](super::Engine) is set up.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EngineOptions {
    /// The devices that may be used.
    pub selector: Selector,
    /// The number of host threads, of which at most 1,024 are used. By default, as many as affinity and cgroup limits allow.
    pub threads: Option<NonZeroUsize>,
    /// Where built kernels are kept. Without it they are built at every start.
    pub cache_dir: Option<PathBuf>,
    /// A `decisieve` executable. With it each GPU is driven from a child process, so that a
    /// driver that hangs or crashes cannot take the caller down.
    pub driver_host: Option<PathBuf>,
    /// With no usable device, keep the jobs and look again from time to time instead of failing.
    pub wait_for_devices: bool,
    /// The kinds of unit that the caller may submit.
    pub(crate) kinds: Kinds,
}

impl EngineOptions {
    pub(crate) fn access(&self) -> Access {
        Access { driver_host: self.driver_host.clone(), cache_dir: self.cache_dir.clone() }
    }
}

/// What the engine's threads tell the caller.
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
        /// The device's [`DeviceStatus::id`].
        device: String,
        /// A sentence that gives the cause and says where the work went.
        message: String,
    },
    /// The device that has just failed gave a wrong answer, so its earlier results and checkpoints
    /// should be computed again. A job that it worked on may still finish after this event.
    Distrusted {
        /// The device, as [`Finished::devices`] names it.
        label: String,
    },
}

/// A job's result, and what it took.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finished {
    /// The job.
    pub job: JobId,
    /// Its result.
    pub outcome: Outcome,
    /// The devices that worked on it, such as `cuda:0 (NVIDIA H100)`, joined by commas.
    pub devices: String,
    /// The time from its first slice to its last.
    pub elapsed: Duration,
    /// The time that the host's threads spent on it.
    pub host_time: Duration,
}

/// Whether `devices`, a value of [`Finished::devices`], lists the device with this label.
pub(crate) fn names_device(devices: &str, label: &str) -> bool {
    devices.contains(label)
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
    /// The number of its batches that were audited.
    pub audited: u64,
    /// Its id, unless it stands for a device that was not found.
    #[serde(skip)]
    pub(crate) device_id: Option<DeviceId>,
    /// The work that it has done since the engine started, by the name of the kind.
    #[serde(skip)]
    pub(crate) work: BTreeMap<&'static str, u64>,
    /// Whether it is a GPU that has never passed a known-answer test.
    #[serde(skip)]
    pub(crate) is_untested: bool,
    /// Whether its driver is building kernels.
    #[serde(skip)]
    pub(crate) is_building: bool,
}

/// What a device is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DeviceState {
    /// It is building kernels, or taking its known-answer test.
    Starting,
    /// It takes work.
    Ready,
    /// The caller keeps it idle.
    Held,
    /// It failed while working.
    SetAside,
    /// It could not be opened.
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
    /// The finished share of its estimated work, from 0 to 1. It moves only when a slice is done.
    pub fraction: f64,
    /// The polynomials inspected so far. A planned unit counts none.
    pub inspected: u64,
    /// The work done so far, in its kind's measure.
    #[serde(skip)]
    pub(crate) work: u64,
}
