//! `selftest`: a longer known-answer test of each device.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::compute::ComputeArgs;
use super::output::print_line;
use super::trial::{BENCH_UNITS, Candidate, Trial, candidates};
use crate::kinds::getdecics::GetDecics;
use crate::util::format::grouped;
use crate::work::{KnownUnit, known_units, same_result};

const SAMPLE_UNITS: [KnownUnit; 8] = known_units!("units":
    "real_tiny", "imaginary_tiny", "sqrt5_one_prime", "sqrt-11_one_prime",
    "sqrt-7_two_primes", "sqrt6_three_primes", "sqrt13_three_primes", "gauss_four_primes",
);

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    compute: ComputeArgs,
}

pub(super) fn main(args: Args) -> Result<ExitCode> {
    let mut status = ExitCode::SUCCESS;
    for candidate in candidates(&args.compute.engine_options())? {
        match test(&candidate) {
            Ok(verdict) => print_line(verdict)?,
            Err(error) => {
                print_line(format!("{}: FAILED: {error:#}", candidate.options.selector))?;
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}

fn test(candidate: &Candidate) -> Result<String> {
    let large = if candidate.is_slow { &[][..] } else { &BENCH_UNITS };
    let known = [&SAMPLE_UNITS, large].concat();
    let (mut trial, mut hits) = (Trial::start(candidate.options.clone())?, 0);
    let units: Vec<_> = known.iter().map(|known| known.unit(&GetDecics)).collect();
    trial.search(
        &units,
        || false,
        |index, outcome| {
            let KnownUnit { name, result, .. } = known[index];
            ensure!(
                same_result(&outcome.result_file(Duration::ZERO), result),
                "its result for {name} is wrong"
            );
            hits += outcome.counts().hits;
            Ok(())
        },
    )?;
    let device = &trial.engine.snapshot().devices[0];
    let (count, inspected) = (units.len(), grouped(device.inspected));
    Ok(format!(
        "{} ({}): passed, on {count} units with {inspected} polynomials and {hits} hits",
        device.id, device.name
    ))
}
