//! The id of one device.

use std::fmt;

use super::Api;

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
