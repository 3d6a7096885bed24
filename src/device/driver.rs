//! Calling a driver in this process.

use super::program::Context;
use super::{Api, Card, Fault, cuda, opencl};

pub(super) fn cards(api: Api) -> Result<Vec<Card>, Fault> {
    Ok(match api {
        Api::Cuda => cuda::cards()?,
        Api::OpenCl => opencl::cards()?,
    })
}

pub(super) fn open(card: &Card) -> anyhow::Result<Box<dyn Context>> {
    match card.api {
        Api::Cuda => cuda::open(card),
        Api::OpenCl => opencl::open(card),
    }
}
