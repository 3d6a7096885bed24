//! `run`: search unit files and write their results.

mod inputs;
mod progress;
mod session;
mod shard;
mod store;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use super::compute::ComputeArgs;
use crate::util::parse;
use session::Plan;
use shard::Shard;
use store::Store;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Unit files, or folders of *.dat
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Where each NAME.out goes [default: stdout for one unit, the current folder for several]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Take share I of N, counting from 0, or with `slurm` this task's share of its job array
    #[arg(long, value_name = "I/N|slurm")]
    shard: Option<Shard>,
    /// Skip the units that have a complete result, and go on from checkpoints
    #[arg(long)]
    resume: bool,
    /// Save checkpoints and stop after this long: 90 (seconds), 45m, "3h 50m" or 03:50:00
    #[arg(long, value_name = "TIME", value_parser = parse::duration)]
    max_time: Option<Duration>,
    /// How often a long unit is saved as NAME.checkpoint
    #[arg(long, value_name = "TIME", value_parser = parse::duration, default_value = "1m")]
    checkpoint_every: Duration,
    #[command(flatten)]
    compute: ComputeArgs,
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let started = Instant::now();
    let (mut inputs, mut refusals) = inputs::gather(&args.paths);
    let alone = inputs.len() + refusals.len() == 1 && args.shard.is_none() && !args.resume;
    if let Some(shard) = args.shard {
        inputs = shard.take(inputs);
    }
    refusals.extend(inputs::drop_clashes(&mut inputs));
    let store = match args.out {
        None if alone => Store::Stdout,
        folder => Store::folder(folder.unwrap_or_else(|| ".".into()), args.resume)?,
    };
    let plan = Plan {
        inputs,
        refusals,
        store,
        started,
        max_time: args.max_time.unwrap_or(Duration::MAX),
        checkpoint_every: args.checkpoint_every,
    };
    session::run(plan, args.compute.engine_options())
}
