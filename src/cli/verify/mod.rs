//! `verify`.

pub(super) mod result_file;

use std::process::ExitCode;

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn main(_args: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this command is not written yet")
}
