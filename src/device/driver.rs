//! Calling a driver in this process, to list its cards or to open one.

use serde::{Deserialize, Serialize};

use super::program::Context;
use super::{Api, Card, Driver, cuda, opencl};

/// What a driver offers.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Listing {
    pub cards: Vec<Card>,
    /// Further drivers to ask.
    pub drivers: Vec<Driver>,
}

impl Driver {
    pub(super) fn list(&self) -> anyhow::Result<Listing> {
        let (cards, drivers) = match self {
            Self::Cuda => (cuda::cards()?, Vec::new()),
            Self::Loader => (Vec::new(), opencl::platform_drivers()?),
            Self::Platform(_) | Self::Library(_) => (opencl::cards(self)?, Vec::new()),
        };
        Ok(Listing { cards, drivers })
    }
}

pub(super) fn open(card: &Card) -> anyhow::Result<Box<dyn Context>> {
    match card.api {
        Api::Cuda => cuda::open(card),
        Api::OpenCl => opencl::open(card),
    }
}
