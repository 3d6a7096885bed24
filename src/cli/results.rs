//! `results`: what a coordinator has accepted, as result files or as lines of JSON.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use serde::Serialize;

use crate::config::state_dir::StateArgs;
use crate::coordinator::{Export, StoredResult};
use crate::util::durable;
use crate::util::format::printable;
use crate::work::Checksum;
use crate::{Counts, Outcome};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("form").args(["out", "json"]).required(true).multiple(true))]
pub(super) struct Args {
    /// Write each result to NAME.out in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print a line of JSON for each unit, with its flagged polynomials and its checksums
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    state: StateArgs,
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    match export(&args) {
        Err(error) if is_broken_pipe(&error) && args.out.is_none() => Ok(ExitCode::SUCCESS),
        outcome => outcome,
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe)
}

fn export(args: &Args) -> anyhow::Result<ExitCode> {
    let mut export = Export::open(&args.state.resolve()?)?;
    if let Some(folder) = &args.out {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    }
    let mut stdout = BufWriter::new(io::stdout().lock());
    let (mut written, mut status) = (0, ExitCode::SUCCESS);
    for stored in &mut export {
        let stored = stored?;
        let damaged = |error| {
            eprintln!("decisieve: {}: the ledger is damaged: {error}", printable(&stored.name));
            status = ExitCode::FAILURE;
        };
        let Ok(outcome) = stored.report.result().map_err(damaged) else { continue };
        let outcome = outcome.into_outcome(stored.report.unit_sha256);
        if let Some(folder) = &args.out {
            write_file(folder, &stored, &outcome)?;
        }
        if args.json {
            let line = serde_json::to_string(&Line::new(&stored, &outcome))?;
            writeln!(stdout, "{line}").context("cannot print the results")?;
        }
        written += 1;
    }
    stdout.flush().context("cannot print the results")?;
    if let Some(folder) = &args.out {
        eprintln!("Result files written to {}: {written}", folder.display());
    }
    let [unfinished, refused, due] = export.outstanding()?;
    if unfinished > 0 {
        eprintln!("Units with no result yet: {unfinished}");
    }
    if refused > 0 {
        eprintln!("Units that were refused, and get no result until they are mended: {refused}");
    }
    if due > 0 {
        eprintln!("Results that `serve` has yet to recompute: {due}");
    }
    Ok(status)
}

/// The file is whole or absent. It is not synced, since the ledger can give it again.
fn write_file(folder: &Path, stored: &StoredResult, outcome: &Outcome) -> anyhow::Result<()> {
    let path = stored.path_in(folder)?;
    durable::replace_unsynced(&path, outcome.result_file(stored.elapsed).as_bytes())
        .with_context(|| format!("cannot write {}", path.display()))
}

#[derive(Serialize)]
struct Line<'a> {
    version: u32,
    name: &'a str,
    unit_sha256: Checksum,
    counts: Counts,
    flagged: Vec<String>,
    hits: &'a [String],
    sha256: Checksum,
    worker: &'a str,
    device: &'a str,
    elapsed_seconds: f64,
    recomputed: bool,
}

impl<'a> Line<'a> {
    fn new(stored: &'a StoredResult, outcome: &Outcome) -> Self {
        let report = &stored.report;
        Self {
            version: report.version,
            name: &stored.name,
            unit_sha256: report.unit_sha256,
            counts: report.counts,
            flagged: outcome.flagged().map(|decic| decic.to_string()).collect(),
            hits: &report.hits,
            sha256: report.sha256,
            worker: &stored.worker,
            device: &stored.device,
            elapsed_seconds: stored.elapsed.as_secs_f64(),
            recomputed: stored.recomputed,
        }
    }
}
