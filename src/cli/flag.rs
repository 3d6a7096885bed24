//! `flag`: the flag test on a list of monic decics. One thread reads and parses the next batch
//! while the devices test this one.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc;

use anyhow::Context;

use super::compute::ComputeArgs;
use crate::kinds::getdecics::flag::DecicTester;
use crate::kinds::getdecics::flag::list::{self, ListPart};
use crate::kinds::getdecics::unit::DecicUnit;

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

fn parse_primes(text: &str) -> Result<Box<[u32]>, String> {
    if text.trim().is_empty() || text.trim().ends_with(',') {
        return Err("a prime is missing".into());
    }
    DecicUnit::parse_primes(text).map(Vec::into_boxed_slice).map_err(|error| error.cause)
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
    let mut tester = DecicTester::open(&args.compute.engine_options(), &args.primes)?;
    let mut status = ExitCode::SUCCESS;
    for batch in batches {
        if !batch.errors.is_empty() {
            status = ExitCode::FAILURE;
            let named = batch.errors.iter().map(|error| format!("decisieve: {name}: {error}\n"));
            // A closed stderr must not end the test of the other lines.
            io::stderr().write_all(named.collect::<String>().as_bytes()).ok();
        }
        match print(&batch, &tester.flagged(&batch.decics)?) {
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
