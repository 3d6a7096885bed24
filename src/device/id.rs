//! The names of APIs, of drivers and of devices.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A way to reach a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Api {
    Cuda,
    OpenCl,
}

impl Api {
    /// Both APIs, with the preferred one first.
    pub const ALL: [Self; 2] = [Self::Cuda, Self::OpenCl];

    /// The API's word in `--device`.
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

/// A driver that is asked for its cards. Each driver normally runs in a process of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Driver {
    #[default]
    Cuda,
    /// OpenCL's loader, which lists platforms instead of cards. It is asked on systems where the
    /// drivers' libraries cannot be loaded one by one.
    Loader,
    /// The loader's platforms of this name.
    Platform(String),
    /// The OpenCL driver in this library, which its process loads alone.
    Library(String),
}

impl Driver {
    pub fn api(&self) -> Api {
        if *self == Self::Cuda { Api::Cuda } else { Api::OpenCl }
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cuda | Self::Loader => out.write_str(self.api().name()),
            Self::Platform(name) | Self::Library(name) => write!(out, "OpenCL: {name}"),
        }
    }
}

/// One device of an engine. It displays as the value of `--device` that selects it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum DeviceId {
    /// The host's threads, with the instruction set of this name.
    Cpu(&'static str),
    Reference,
    Gpu(Api, usize),
}

impl fmt::Display for DeviceId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cpu(set) => write!(out, "cpu:{set}"),
            Self::Reference => out.write_str("reference"),
            Self::Gpu(api, index) => write!(out, "{}:{index}", api.word()),
        }
    }
}
