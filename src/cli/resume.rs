//! `resume`: ends a pause.

use std::process::ExitCode;

use crate::daemon::control::{self, Order};
pub(super) use crate::daemon::state_dir::StateArgs as Args;

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    control::order(&control::locate(&args)?, Order::Resume)?;
    println!("Resumed.");
    Ok(ExitCode::SUCCESS)
}
