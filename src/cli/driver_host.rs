//! `driver-host`: the child process that calls a GPU's driver.

use std::process::ExitCode;

use crate::device::{Api, serve_parent};
use crate::kinds;

#[derive(clap::Args)]
pub(super) struct Args {
    api: Api,
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    serve_parent(args.api, |name| {
        kinds::ALL.iter().filter_map(|kind| kind.gpu_program()).find(|program| program.name == name)
    })
}
