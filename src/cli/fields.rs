//! `fields`: from result files to a table of distinct fields.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use super::output::{print, warn};
use crate::kinds::planned::subfield::Subfield;
use crate::tables::plan::Primes;
use crate::tables::table::{Gp, Results, Table};

/// How many faults of one file are printed.
const MAX_FAULTS: usize = 10;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Gp,
    Sage,
    Csv,
}

/// The options that say how a table is printed.
#[derive(clap::Args)]
pub(super) struct FormatArgs {
    /// Print one JSON object
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Print the table for gp's readvec, for Sage's load, or as CSV
    #[arg(long)]
    format: Option<Format>,
}

impl FormatArgs {
    /// Prints the table. A result that is damaged or wrong makes the status 1.
    pub fn print(&self, table: &Table) -> anyhow::Result<ExitCode> {
        print(match self.format {
            None if self.json => table.json(),
            None => table.text(),
            Some(Format::Gp) => table.gp(),
            Some(Format::Sage) => table.sage(),
            Some(Format::Csv) => table.csv(),
        })?;
        if self.json || self.format.is_some() {
            table.verdict().lines().for_each(warn);
        }
        // A unit that lacks many quintics must not hide the others.
        let files = table.faults.chunk_by(|a, b| a.path == b.path);
        for fault in files.flat_map(|faults| faults.iter().take(MAX_FAULTS)) {
            warn(&fault.message);
        }
        Ok(u8::from(!table.faults.is_empty()).into())
    }
}

#[derive(clap::Args)]
pub(super) struct Args {
    /// Result files of either kind, or folders of *.out. A folder's manifest.json says what was planned
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Make the table for these primes [default: those of the manifest and the results]
    #[arg(long, value_name = "P,Q")]
    primes: Option<Primes>,
    /// Make the table for this subfield, as --field=-1 [default: those that were planned]
    #[arg(long, value_name = "D", value_delimiter = ',', allow_negative_numbers = true)]
    field: Vec<Subfield>,
    #[command(flatten)]
    format: FormatArgs,
    /// How many copies of gp may run at once [default: one for each core, up to 16]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    Gp::start()?;
    let results = Results::read(&args.paths)?;
    results.warnings.iter().for_each(warn);
    args.format.print(&Table::new(results, args.primes.as_ref(), &args.field, args.threads)?)
}
