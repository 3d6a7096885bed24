//! What is known of a GPU before it is opened, and the launch shape that it gets.

use serde::{Deserialize, Serialize};

use super::DeviceId;

/// A way to reach a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[value(rename_all = "lower")]
pub(crate) enum Api {
    Cuda,
    OpenCl,
}

impl Api {
    /// The preferred one first.
    pub const ALL: [Self; 2] = [Self::Cuda, Self::OpenCl];

    /// As in `--device`.
    pub fn word(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::OpenCl => "opencl",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "CUDA",
            Self::OpenCl => "OpenCL",
        }
    }
}

/// A device as one API describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Card {
    pub api: Api,
    /// The N of `cuda:N` or `opencl:N`.
    pub index: usize,
    /// Its place among the CPUs or among the other devices of its OpenCL platform, or its CUDA
    /// ordinal.
    pub index_in_platform: usize,
    pub name: String,
    pub vendor: String,
    pub driver: String,
    /// In lower case, with hyphens.
    pub uuid: Option<String>,
    /// As `0000:01:00.0`.
    pub pci: Option<String>,
    pub is_cpu: bool,
    /// In bytes.
    pub memory: u64,
    /// The most bytes that one buffer may have.
    pub largest_buffer: u64,
    pub compute_units: u32,
}

impl Card {
    /// The selector for this device alone.
    pub fn id(&self) -> DeviceId {
        DeviceId::Gpu(self.api, self.index)
    }

    pub fn label(&self) -> String {
        format!("{} ({})", self.id(), self.name)
    }

    /// Whether both describe one piece of hardware. One driver may list a card's tiles at one PCI
    /// address, and two may give a card different UUIDs.
    pub fn is_same_as(&self, other: &Self) -> bool {
        if (self.api, &self.driver) == (other.api, &other.driver) {
            return self.index == other.index;
        }
        let agree = |ours: &Option<String>, theirs| ours.is_some() && ours == theirs;
        agree(&self.uuid, &other.uuid) || agree(&self.pci, &other.pci)
    }

    pub fn is_nvidia(&self) -> bool {
        self.vendor.contains("NVIDIA")
    }
}

pub(super) fn pci_text(domain: u32, bus: u32, device: u32, function: u32) -> String {
    format!("{domain:04x}:{bus:02x}:{device:02x}.{function}")
}

/// How one program is launched on an opened GPU. It follows from the device's and the kernels' own properties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shape {
    /// The warp size, or OpenCL's preferred multiple of a work-group's size.
    pub warp: u32,
    /// The usual number of threads in a work-group.
    pub group: u32,
    /// The most threads that a work-group of every kernel of the program may have.
    pub largest_group: u32,
    pub compute_units: u32,
    /// Whether the device is a CPU behind an OpenCL driver.
    pub is_cpu: bool,
    /// The number of batches in flight.
    pub slots: usize,
    /// The volume of the first batches. Later ones follow their measured time.
    pub first_volume: u64,
    /// The bytes that each slot may spend on tables.
    pub table_bytes: usize,
}
