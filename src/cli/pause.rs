//! `pause`: the daemon keeps what it holds and goes on uploading, but computes and fetches nothing.

use std::process::ExitCode;

use super::output::print_line;
pub(super) use crate::config::state_dir::StateArgs as Args;
use crate::daemon::control::{self, Order};

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    control::order(&control::locate(&args)?, Order::Pause)?;
    print_line("Paused until `decisieve resume`, `finish` or a restart.")?;
    Ok(ExitCode::SUCCESS)
}
