//! `boinc-install`: make this program a project's app in the stock BOINC client.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

use super::output::print_line;
use crate::boinc::install::{install, undo};
use crate::kinds::getdecics::GetDecics;
use crate::work::Kind;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The project's folder in the client, such as
    /// /var/lib/boinc-client/projects/numberfields.asu.edu_NumberFields
    project_dir: PathBuf,
    /// Remove what was installed, and restore what it replaced
    #[arg(long)]
    undo: bool,
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let done = if args.undo {
        undo(&args.project_dir)?
    } else {
        let program = std::env::current_exe().context("cannot find this program's own file")?;
        install(&args.project_dir, &program, GetDecics.gpu_program().as_slice())?
    };
    print_line(format!("{}\nRestart the BOINC client for this to take effect.", done.join("\n")))?;
    Ok(ExitCode::SUCCESS)
}
