//! The drivers that may offer cards, and how to call one in this process.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::program::Context;
use super::{Api, Card, cuda, opencl};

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

/// What a driver offers.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Listing {
    pub cards: Vec<Card>,
    /// Further drivers to ask.
    pub drivers: Vec<Driver>,
}

impl Driver {
    pub fn api(&self) -> Api {
        if *self == Self::Cuda { Api::Cuda } else { Api::OpenCl }
    }

    pub(super) fn list(&self) -> anyhow::Result<Listing> {
        let (cards, drivers) = match self {
            Self::Cuda => (cuda::cards()?, Vec::new()),
            Self::Loader => (Vec::new(), opencl::platform_drivers()?),
            Self::Platform(_) | Self::Library(_) => (opencl::cards(self)?, Vec::new()),
        };
        Ok(Listing { cards, drivers })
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

pub(super) fn open(card: &Card) -> anyhow::Result<Box<dyn Context>> {
    match card.api {
        Api::Cuda => cuda::open(card),
        Api::OpenCl => opencl::open(card),
    }
}
