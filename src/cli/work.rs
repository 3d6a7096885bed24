//! `work`: picks a source, runs the daemon on it, and sums up.

use std::process::ExitCode;
use std::time::Duration;

use super::compute::ComputeArgs;
use crate::daemon::settings::{Flags, Settings};
use crate::daemon::{self, Daemon};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Stop when the source has no work left, as is always done with a folder
    #[arg(long)]
    exit_when_idle: bool,
    #[command(flatten)]
    compute: ComputeArgs,
    #[command(flatten)]
    flags: Flags,
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    run_until(args, std::future::pending())
}

/// Runs the daemon, which stops when `stop` completes as it does at a signal.
pub(super) fn run_until(
    Args { exit_when_idle, compute, flags }: Args,
    stop: impl Future<Output = ()> + Send + 'static,
) -> anyhow::Result<ExitCode> {
    let mut layers = flags.state.layers()?;
    let settings = Settings::resolve(&mut layers, flags, compute.device, compute.threads)?;
    settings.log.start()?;
    // Before any thread starts, since on Linux each has a priority of its own.
    if settings.low_priority
        && let Err(error) = daemon::lower_priority()
    {
        tracing::warn!("cannot lower the priority: {error}");
    }
    // The loop runs on this thread. The others serve the network and pack results.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(work(&settings, exit_when_idle, stop));
    // All is saved, so a call that hangs in a driver or a name server need not be waited for.
    runtime.shutdown_timeout(Duration::from_secs(1));
    match outcome {
        Err(error) if !settings.log.is_plain_stderr() => {
            tracing::error!("{error:#}");
            if settings.log.file.is_some() { Err(error) } else { Ok(ExitCode::FAILURE) }
        }
        outcome => outcome,
    }
}

async fn work(
    settings: &Settings,
    _exit_when_idle: bool,
    stop: impl Future<Output = ()> + Send + 'static,
) -> anyhow::Result<ExitCode> {
    let _daemon = Daemon::start(settings.clone(), stop).await?;
    anyhow::bail!("no source of work is built in yet")
}
