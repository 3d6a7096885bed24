//! `finish`: the daemon fetches no more, and stops once it has delivered what it holds.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;

use crate::daemon::control::{self, Order};
use crate::daemon::state_dir::StateArgs;
use crate::daemon::status::counted;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Return only when the daemon has stopped
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    state: StateArgs,
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let folder = control::locate(&args.state)?;
    control::order(&folder, Order::Finish)?;
    println!("The daemon will complete and upload what it holds, then stop.");
    while args.wait {
        let status = control::status(&folder)?;
        if !status.running {
            let left = status.queue.held() as u64;
            ensure!(left == 0, "the daemon stopped while it still held {}", counted(left, "task"));
            break;
        }
        std::thread::sleep(Duration::from_millis(200));
    }
    Ok(ExitCode::SUCCESS)
}
