//! `verify`: check a result's checksum, then search its unit again and compare every count and
//! polynomial. Only the search can show that nothing was left out.

mod claim;
mod json;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, anyhow};

use super::compute::ComputeArgs;
use crate::cli::output::print_line;
use crate::engine::BlockingEngine;
use crate::work::Checksum;
use crate::{Counts, Finished};
use claim::Claim;

/// A result of the wrong unit differs in every line.
const MAX_SHOWN: usize = 20;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The unit file
    unit: PathBuf,
    /// Its NAME.out, an upload, or lines of `results --json` that include the unit's
    result: PathBuf,
    #[command(flatten)]
    compute: ComputeArgs,
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let unit = Arc::new(crate::engine::unit_files::load(Default::default(), &args.unit)?);
    let name = args.result.display();
    let claims =
        read_claims(&crate::engine::unit_files::read(&args.result)?, Checksum(unit.sha256()));
    let claims = claims.with_context(|| name.to_string())?;
    let mut engine = BlockingEngine::start(args.compute.engine_options())?;
    let finished = engine.search(unit.clone(), || false, |text| eprintln!("decisieve: {text}"))?;
    let Finished { outcome, devices, .. } = finished.expect("the search is never cancelled");
    let differences = claims.iter().map(|claim| claim.differences(&outcome));
    let differences = differences.collect::<anyhow::Result<Vec<_>>>();
    let differences = differences.with_context(|| name.to_string())?.concat();
    for difference in differences.iter().take(MAX_SHOWN) {
        eprintln!("decisieve: {name}: {difference}");
    }
    if differences.len() > MAX_SHOWN {
        eprintln!("decisieve: {name}: and {} more differences", differences.len() - MAX_SHOWN);
    }
    let unit = args.unit.display();
    anyhow::ensure!(differences.is_empty(), "{name} is not the result of {unit}");
    let Counts { inspected, flagged, irreducible, hits } = outcome.counts();
    print_line(format!(
        "{name} is the result of {unit}, searched again on {devices}: \
         inspected {inspected}, flagged {flagged}, irreducible {irreducible}, hits {hits}"
    ))?;
    Ok(ExitCode::SUCCESS)
}

/// What a file says of the unit with this checksum. There is at least one claim.
pub(super) fn read_claims(bytes: &[u8], unit_sha256: Checksum) -> anyhow::Result<Vec<Claim>> {
    let text = str::from_utf8(bytes).map_err(|_| anyhow!("the file is not ASCII or UTF-8 text"))?;
    let text = text.trim_start_matches('\u{feff}');
    if text.trim_start().starts_with('{') {
        json::claims(crate::kinds::ALL, text, unit_sha256)
    } else {
        Ok(vec![Claim::ResultFile(text.into())])
    }
}
