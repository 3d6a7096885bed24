//! `bench`: each device's rate, where its time goes, and what each stage leaves.

use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::compute::ComputeArgs;
use super::output::{print, print_line};
use super::trial::{BENCH_UNITS, Candidate, Trial, candidates};
use crate::device::Isa;
use crate::device::{Choice, PeakMemory};
use crate::kinds::getdecics::GetDecics;
use crate::util::format::grouped;
use crate::work::{Profile, same_result};
use crate::{EngineOptions, Selector, Unit};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Unit files, or folders of *.dat. A result must equal the NAME.out beside its unit, or else
    /// that of a second engine [default: built-in units]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Go through the units again until this long has passed
    #[arg(long, value_name = "SECONDS", default_value = "1")]
    at_least: u16,
    #[command(flatten)]
    compute: ComputeArgs,
}

/// The units, with their names and the result files that they must give.
#[derive(Default)]
struct Suite {
    units: Vec<Arc<Unit>>,
    names: Vec<String>,
    results: Vec<Option<String>>,
}

#[derive(Serialize)]
struct Measurement {
    id: String,
    name: String,
    /// Polynomials a second, from the first unit's start to the last one's end.
    rate: f64,
    units: usize,
    seconds: f64,
    /// Until the device had passed its known-answer test.
    startup_seconds: f64,
    #[serde(flatten)]
    profile: Profile,
    peak_memory: Option<PeakMemory>,
}

pub(super) fn main(args: Args) -> Result<ExitCode> {
    let options = args.compute.engine_options();
    let (candidates, mut suite) = (candidates(&options)?, Suite::read(&args.paths)?);
    suite.fill_in_results(&options)?;
    let (mut measurements, mut status) = (Vec::new(), ExitCode::SUCCESS);
    for candidate in candidates {
        match suite.measure(&candidate, Duration::from_secs(args.at_least.into())) {
            Ok(measurement) if args.json => measurements.push(measurement),
            Ok(measurement) => _ = print(measurement)?,
            Err(error) => {
                eprintln!("decisieve: {}: {error:#}", candidate.options.selector);
                status = ExitCode::FAILURE;
            }
        }
    }
    if args.json {
        print_line(format!("{:#}", serde_json::json!({ "version": 1, "devices": measurements })))?;
    }
    Ok(status)
}

impl Suite {
    fn add(&mut self, name: String, unit: Arc<Unit>, result: Option<String>) {
        self.names.push(name);
        self.units.push(unit);
        self.results.push(result);
    }

    fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut suite = Self::default();
        for known in BENCH_UNITS.iter().filter(|_| paths.is_empty()) {
            suite.add(known.name.into(), known.unit(&GetDecics), Some(known.result.into()));
        }
        for path in paths {
            let files = if path.is_dir() {
                crate::engine::unit_files::list(path)?
            } else {
                vec![path.clone()]
            };
            ensure!(!files.is_empty(), "{}: the folder has no *.dat", path.display());
            for file in files {
                let (unit, known) = (
                    crate::engine::unit_files::load(Default::default(), &file)?,
                    file.with_extension("out"),
                );
                let result = known.exists().then(|| std::fs::read_to_string(&known)).transpose();
                let result = result.with_context(|| known.display().to_string())?;
                suite.add(file.display().to_string(), Arc::new(unit), result);
            }
        }
        Ok(suite)
    }

    /// Has another instruction set search the units that have no known result.
    fn fill_in_results(&mut self, options: &EngineOptions) -> Result<()> {
        let unknown: Vec<_> =
            (0..self.units.len()).filter(|&k| self.results[k].is_none()).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let timed = match options.selector.0 {
            Choice::Cpu(Some(name)) => name,
            _ => Isa::fastest().name(),
        };
        let second = Isa::available().map(Isa::name).find(|name| *name != timed);
        let selector = Selector(Choice::Cpu(second));
        let units: Vec<_> = unknown.iter().map(|&k| self.units[k].clone()).collect();
        Trial::start(EngineOptions { selector, ..options.clone() })?.search(
            &units,
            || false,
            |index, outcome| {
                self.results[unknown[index]] = Some(outcome.result_file(Duration::ZERO));
                Ok(())
            },
        )
    }

    fn measure(&self, candidate: &Candidate, at_least: Duration) -> Result<Measurement> {
        let opening = Instant::now();
        let mut trial = Trial::start(candidate.options.clone())?;
        let (startup_seconds, start, mut units) =
            (opening.elapsed().as_secs_f64(), Instant::now(), 0);
        trial.search(
            &self.units,
            || start.elapsed() < at_least,
            |index, outcome| {
                let ours = outcome.result_file(Duration::ZERO);
                let is_right =
                    self.results[index].as_ref().is_some_and(|known| same_result(&ours, known));
                ensure!(
                    is_right,
                    "its result for {} differs from the known one",
                    self.names[index]
                );
                units += 1;
                Ok(())
            },
        )?;
        let seconds = start.elapsed().as_secs_f64();
        let (device, profile) =
            (trial.engine.snapshot().devices.swap_remove(0), trial.engine.profile(0, "getdecics"));
        trial.engine.close();
        Ok(Measurement {
            rate: device.inspected as f64 / seconds,
            id: device.id,
            name: device.name,
            units,
            seconds,
            startup_seconds,
            profile,
            peak_memory: PeakMemory::so_far(),
        })
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { id, name, rate, units, seconds, startup_seconds, profile, peak_memory } = self;
        let Profile { stage_seconds: stages, .. } = profile;
        writeln!(out, "{id} ({name}): {rate:.3e} polynomials a second")?;
        writeln!(
            out,
            "  {units} units in {seconds:.2} s, all results right; start-up took {startup_seconds:.2} s"
        )?;
        writeln!(out, "  Seconds in each stage, summed over threads and batches in flight:")?;
        for (stage, seconds) in [
            ("listing", stages.listing),
            ("sieving", stages.sieving),
            ("exact tests", stages.exact_tests),
            ("audit", stages.audit),
        ] {
            writeln!(out, "    {stage:<24}{seconds:>18.3}")?;
        }
        writeln!(out, "  Polynomials:")?;
        for (stage, count) in [
            ("inspected", profile.counted("inspected")),
            ("near a bound", profile.counted("near_a_bound")),
            ("left by the patterns", profile.counted("after_patterns")),
            ("left by the second stage", profile.counted("after_confirming")),
            ("flagged", profile.counted("flagged")),
        ] {
            writeln!(out, "    {stage:<24}{:>18}", grouped(count))?;
        }
        let Some(PeakMemory { process, drivers }) = peak_memory else { return Ok(()) };
        writeln!(
            out,
            "  Peak memory so far: {} MB, and {} MB in a driver's process",
            process / 1_000_000,
            drivers / 1_000_000
        )
    }
}
