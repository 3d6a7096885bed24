//! `status`: what the daemon is doing, or what it last stored.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use super::output::print;
use crate::config::state_dir::StateArgs;
use crate::daemon::control;
use crate::daemon::status::{Health, Status};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
    /// Print it again every second, until interrupted
    #[arg(long, conflicts_with = "check")]
    watch: bool,
    /// Print the health, and exit with 0 if healthy, 3 if stopped, 4 if degraded or 5 if stalled
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    state: StateArgs,
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let redraw = args.watch && !args.json && io::stdout().is_terminal();
    loop {
        let folder = control::locate(&args.state)?;
        let status = control::status(&folder)?;
        let clear_screen = if redraw { "\x1b[H\x1b[J" } else { "" };
        let text = format!("{clear_screen}{}", render(&args, &status, &folder)?);
        if !print(text)? || !args.watch {
            return Ok(if args.check { exit_code(status.health) } else { ExitCode::SUCCESS });
        }
        std::thread::sleep(Duration::from_secs(1));
    }
}

fn render(args: &Args, status: &Status, folder: &Path) -> serde_json::Result<String> {
    Ok(if args.json {
        serde_json::to_string(status)? + "\n"
    } else if args.check {
        status.verdict() + "\n"
    } else {
        let gap = if args.watch { "\n" } else { "" };
        format!("{status}{:12}{}\n{gap}", "Folder", folder.display())
    })
}

/// 1 and 2 are every command's failure and usage error, and 3 is "not running" to init scripts.
fn exit_code(health: Health) -> ExitCode {
    ExitCode::from(match health {
        Health::Healthy => 0,
        Health::Stopped => 3,
        Health::Degraded => 4,
        Health::Stalled => 5,
    })
}
