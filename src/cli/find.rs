//! `find`: from a set of primes to a table of fields, in one command.

use std::process::ExitCode;

use super::compute::ComputeArgs;
use super::fields::FormatArgs;
use super::output::warn;
use super::plan::ScopeArgs;
use super::settings::StateArgs;
use crate::tables::find::StoredPlan;
use crate::tables::table::Gp;
use crate::util::signals::{self, StopFlag};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    compute: ComputeArgs,
    #[command(flatten)]
    state: StateArgs,
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let plan = args.scope.plan()?;
    plan.check_size()?;
    Gp::start().inspect_err(|_| {
        warn("`plan --out` and `run` can search without gp, for `fields` to reduce elsewhere")
    })?;
    let plan = StoredPlan::new(plan, &args.state.resolve()?)?;
    let stop = StopFlag::install(None)?;
    let summary = plan.search(stop.clone(), args.compute.engine_options())?;
    warn(format!("{summary}; results are in {}", plan.results.display()));
    // All is saved now, so a signal need not wait for the reduction.
    signals::on_stop(|status| std::process::exit(status.into()))?;
    if summary.left + summary.failed > 0 || stop.status().is_some() {
        warn("the search has stopped; the same command goes on from here");
        return Ok(stop.status().unwrap_or(1).into());
    }
    let table = plan.table(args.compute.threads)?;
    let status = args.format.print(&table)?;
    if !table.faults.is_empty() {
        warn("the wrong results were set aside; run `selftest`, then this command again");
    }
    Ok(status)
}
