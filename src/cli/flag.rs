//! `flag`: the flag test on a list of monic decics. One thread reads and parses the next batch of
//! lines while the device tests the current batch.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc;

use anyhow::{Context, anyhow, ensure};

use super::compute::ComputeArgs;
use crate::device::{Finder, Isa, Slot, host_threads};
use crate::engine::{EngineError, EngineOptions, HostEngine};
use crate::kinds::getdecics::GetDecics;
use crate::kinds::getdecics::flag::FlagTest;
use crate::kinds::getdecics::flag::list::{self, ListPart, ListedDecic};
use crate::kinds::getdecics::unit::DecicUnit;
use crate::work::Kind;

/// The fewest decics for which it pays to start a thread.
const LEAST_DECICS_PER_THREAD: usize = 1024;

#[derive(clap::Args)]
pub(super) struct Args {
    /// S: from 1 to 8 primes, such as 2,5
    #[arg(long, value_name = "P,...", value_parser = parse_primes)]
    primes: Box<[u32]>,
    /// Monic decics, one a line: in PARI's syntax, or 11 integers with the leading one first
    /// [default: stdin]
    file: Option<PathBuf>,
    #[command(flatten)]
    compute: ComputeArgs,
}

fn parse_primes(text: &str) -> anyhow::Result<Box<[u32]>> {
    ensure!(!text.trim().is_empty() && !text.trim().ends_with(','), "a prime is missing");
    DecicUnit::parse_primes(text).map(Vec::into_boxed_slice).map_err(|error| anyhow!(error.cause))
}

/// The device that rules out most decics before the exact test.
enum ScreeningDevice {
    /// No screen is used, so every decic gets the exact test.
    Reference,
    Cpu(Isa),
    Gpu {
        label: String,
        slot: Box<dyn Slot>,
    },
}

impl ScreeningDevice {
    /// Opens the first device that the options allow. `auto` never opens a GPU, because a CPU
    /// screens a list faster than the list can be read.
    fn open(options: &EngineOptions) -> Result<Self, EngineError> {
        match HostEngine::allowed_by(&options.selector)? {
            Some(HostEngine::Sieve(isa)) => return Ok(Self::Cpu(isa)),
            Some(HostEngine::Reference) => return Ok(Self::Reference),
            None => {}
        }
        let mut gpus = Vec::new();
        let absent =
            Finder::new(options.access(), options.selector.clone()).look(&mut |gpu| gpus.push(gpu));
        let mut problems = Vec::new();
        for mut gpu in gpus {
            let label = gpu.card().label();
            match gpu.build(GetDecics.gpu_program().expect("this kind has kernels"), None) {
                Ok((slot, _)) => return Ok(Self::Gpu { label, slot }),
                Err(fault) => problems.push(format!("{label}: {fault}")),
            }
        }
        let cause = if problems.is_empty() { absent.to_string() } else { problems.join("; ") };
        Err(no_device(options, cause))
    }

    /// Returns whether each decic is flagged.
    fn flagged(
        &mut self,
        test: &FlagTest,
        decics: &[ListedDecic],
        options: &EngineOptions,
    ) -> Result<Vec<bool>, EngineError> {
        let mut verdicts = vec![true; decics.len()];
        if let Self::Gpu { label, slot } = self {
            let screened = test.screen_on_gpu(&mut **slot, decics, &mut verdicts);
            screened.map_err(|fault| no_device(options, format!("{label}: {fault}")))?;
        }
        let isa = if let Self::Cpu(isa) = self { Some(*isa) } else { None };
        let threads = options.threads.map_or_else(host_threads, usize::from);
        let share = decics.len().div_ceil(threads).max(LEAST_DECICS_PER_THREAD);
        std::thread::scope(|scope| {
            for (decics, verdicts) in decics.chunks(share).zip(verdicts.chunks_mut(share)) {
                scope.spawn(move || {
                    if let Some(isa) = isa {
                        test.screen_on_cpu(isa, decics, verdicts);
                    }
                    test.decide(decics, verdicts);
                });
            }
        });
        Ok(verdicts)
    }
}

fn no_device(options: &EngineOptions, cause: String) -> EngineError {
    EngineError::NoDevice { selector: options.selector.to_string(), cause }
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let path = args.file.filter(|path| path.as_os_str() != "-");
    let name = path.as_ref().map_or("stdin".into(), |path| path.display().to_string());
    let source: Box<dyn Read + Send> = match path {
        Some(path) => Box::new(File::open(path).context(name.clone())?),
        None => Box::new(io::stdin()),
    };
    let (sender, batches) = mpsc::sync_channel(1);
    let reader = std::thread::spawn(move || list::read(source, |batch| sender.send(batch).is_ok()));
    let options = args.compute.engine_options();
    let mut device = ScreeningDevice::open(&options)?;
    let test = FlagTest::new(&args.primes);
    let mut status = ExitCode::SUCCESS;
    for batch in batches {
        if !batch.errors.is_empty() {
            status = ExitCode::FAILURE;
            let named = batch.errors.iter().map(|error| format!("decisieve: {name}: {error}\n"));
            // If stderr is closed, the good lines must still be tested.
            io::stderr().write_all(named.collect::<String>().as_bytes()).ok();
        }
        match print(&batch, &device.flagged(&test, &batch.decics, &options)?) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(status),
            printed => printed.context("cannot write to stdout")?,
        }
    }
    reader.join().expect("the reader does not panic").context(name)?;
    Ok(status)
}

fn print(batch: &ListPart, flagged: &[bool]) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    for (line, _) in batch.lines().zip(flagged).filter(|(_, flagged)| **flagged) {
        out.write_all(line.as_bytes())?;
    }
    out.flush()
}
