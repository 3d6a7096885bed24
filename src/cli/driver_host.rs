//! `driver-host`: the child process that calls a GPU's driver.

use std::process::ExitCode;

use crate::device::{Api, serve_parent};

#[derive(clap::Args)]
pub(super) struct Args {
    api: Api,
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    serve_parent(args.api)
}
