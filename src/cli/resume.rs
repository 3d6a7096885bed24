//! `resume`: ends a pause.

use std::process::ExitCode;

use super::output::print_line;
pub(super) use crate::config::state_dir::StateArgs as Args;
use crate::daemon::control::{self, Order};

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    control::order(&control::locate(&args)?, Order::Resume)?;
    print_line("Resumed.")?;
    Ok(ExitCode::SUCCESS)
}
