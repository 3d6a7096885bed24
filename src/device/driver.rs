//! Calling a driver in this process.

use std::path::Path;

use super::stream::Program;
use super::{Api, Card, Fault, Opened, cuda, launcher, opencl};

pub(super) fn cards(api: Api) -> Result<Vec<Card>, Fault> {
    Ok(match api {
        Api::Cuda => cuda::cards()?,
        Api::OpenCl => opencl::cards()?,
    })
}

pub(super) fn build(card: &Card, cache: Option<&Path>) -> anyhow::Result<Box<dyn Program>> {
    match card.api {
        Api::Cuda => cuda::build(card, cache),
        Api::OpenCl => opencl::build(card, cache),
    }
}

pub(super) fn open(card: &Card, cache: Option<&Path>) -> Result<Opened, Fault> {
    Ok(launcher::open(card, &*build(card, cache)?)?)
}
