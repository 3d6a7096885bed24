//! Compares decisieve's speed on one core with that of GetDecics:
//! `cargo bench --bench getdecics -- GETDECICS [UNIT]...`.
//!
//! GetDecics needs hours for units that take decisieve seconds. So GetDecics runs only a small
//! random part of each unit, called a cut, and its time is scaled up to the whole unit. decisieve
//! runs the whole units.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use serde_json::Value;

/// The number of polynomials that a cut may have. GetDecics takes a few seconds for that many.
const CUT_SIZE: Range<u64> = 150_000..1_500_000;
/// The most random cuts of one unit that are tried, in search of one with the right size.
const DRAWS: usize = 2000;

#[derive(Parser)]
struct Options {
    /// GetDecics' program for CPUs
    getdecics: Option<PathBuf>,
    /// Unit files [default: the sf* units of ../shared/units/real]
    units: Vec<PathBuf>,
    /// `cargo bench` passes this flag, and `cargo test` does not
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let Some(getdecics) = options.getdecics.filter(|_| options.bench) else {
        println!("getdecics: skipped, since no program was named");
        return Ok(());
    };
    let getdecics = getdecics.canonicalize().with_context(|| getdecics.display().to_string())?;
    let units = if options.units.is_empty() { benchmark_set()? } else { options.units };
    let devices = cpu_devices()?;
    let mut random = fastrand::Rng::with_seed(1);

    let mut ours = vec![Vec::new(); devices.len()];
    let mut seconds_a_polynomial = Vec::new();
    let mut counts = Vec::new();
    // The two programs take three turns each, so that a change in the machine's speed affects both.
    for turn in units.chunks(units.len().div_ceil(3)) {
        for unit in turn {
            let pace = their_pace(&getdecics, unit, &mut random)
                .with_context(|| unit.display().to_string())?;
            let rate = pace.map_or("failed".into(), |pace| format!("{:.3e} a second", 1.0 / pace));
            println!("GetDecics on a cut of {}: {rate}", unit.display());
            seconds_a_polynomial.push(pace);
        }
        for (device, times) in devices.iter().zip(&mut ours) {
            let (seconds, results) = run_ours(device, &units)?;
            let inspected = results.iter().map(|result| inspected(result));
            counts = inspected.collect::<Result<_>>()?;
            times.push(seconds);
        }
    }

    let total = counts.iter().sum::<u64>() as f64;
    let measured = counts.iter().zip(seconds_a_polynomial);
    let measured: Vec<_> = measured.filter_map(|(&n, pace)| Some((n as f64, pace?))).collect();
    ensure!(!measured.is_empty(), "GetDecics failed on every unit");
    let seconds: f64 = measured.iter().map(|(count, pace)| count * pace).sum();
    let theirs = seconds * total / measured.iter().map(|(count, _)| count).sum::<f64>();
    println!("\n{} units, {total} polynomials, one core", units.len());
    println!("{:<14}{:>10.3e} a second", "GetDecics", total / theirs);
    for (device, times) in devices.iter().zip(&mut ours) {
        times.sort_by(f64::total_cmp);
        let median = times[times.len() / 2];
        let rate = total / median;
        let ratio = theirs / median;
        println!("{device:<14}{rate:>10.3e} a second, {ratio:.0} times GetDecics ({times:.2?} s)");
    }
    Ok(())
}

fn benchmark_set() -> Result<Vec<PathBuf>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/units/real");
    let files = fs::read_dir(&folder).with_context(|| folder.display().to_string())?;
    let names = files.flatten().filter_map(|file| file.file_name().into_string().ok());
    let names = names.filter(|name| name.starts_with("sf") && name.ends_with(".dat"));
    let mut units: Vec<_> = names.map(|name| folder.join(name)).collect();
    units.sort();
    ensure!(!units.is_empty(), "{} has no sf* unit", folder.display());
    Ok(units)
}

fn decisieve() -> Command {
    Command::new(env!("CARGO_BIN_EXE_decisieve"))
}

fn cpu_devices() -> Result<Vec<String>> {
    let listing: Value =
        serde_json::from_slice(&decisieve().args(["devices", "--json"]).output()?.stdout)?;
    let cpu = &listing["devices"][0];
    let ids = [&cpu["id"]].into_iter().chain(cpu["also"].as_array().context("no CPU is listed")?);
    Ok(ids.filter_map(Value::as_str).filter(|id| id.starts_with("cpu:")).map(Into::into).collect())
}

/// Runs a command, and returns how many seconds it took.
fn timed(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    let output = command.stdout(Stdio::null()).output()?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(start.elapsed().as_secs_f64())
}

/// Runs decisieve on `units` in one process. Returns the seconds that it took, and the result
/// files.
fn run_ours(device: &str, units: &[PathBuf]) -> Result<(f64, Vec<String>)> {
    let out = tempfile::tempdir()?;
    let mut command = decisieve();
    command.args(["run", "--threads", "1", "--device", device, "--out"]).arg(out.path());
    let seconds = timed(command.args(units))?;
    let result = |unit: &PathBuf| {
        let name = unit.with_extension("out");
        Ok(fs::read_to_string(out.path().join(name.file_name().context("a unit has a name")?))?)
    };
    Ok((seconds, units.iter().map(result).collect::<Result<_>>()?))
}

/// Runs GetDecics on a unit. Outside a BOINC client, GetDecics reads the file `in` and writes the
/// file `out`.
fn run_theirs(program: &Path, unit: &str) -> Result<(f64, String)> {
    let slot = tempfile::tempdir()?;
    fs::write(slot.path().join("in"), unit)?;
    let seconds = timed(Command::new(program).current_dir(slot.path()))?;
    Ok((seconds, fs::read_to_string(slot.path().join("out"))?))
}

fn inspected(result: &str) -> Result<u64> {
    let mut words = result.split_whitespace().skip_while(|word| *word != "Inspected");
    Ok(words.nth(1).context("a result has no count")?.parse()?)
}

/// The seconds that GetDecics takes for each polynomial of a cut of `unit`, not counting its
/// start-up. Returns `None` if GetDecics fails, as it does on some older units when it is built
/// against a newer PARI.
fn their_pace(program: &Path, unit: &Path, random: &mut fastrand::Rng) -> Result<Option<f64>> {
    let text = fs::read_to_string(unit)?;
    let folder = tempfile::tempdir()?;
    let unit = UnitText::split(&text)?;
    let file = [folder.path().join("cut.dat")];
    for _ in 0..DRAWS {
        let vector = random.usize(..unit.vectors.len());
        let first = random.i64(-40..40);
        let rows = 1 << random.u32(..6);
        let cut = unit.cut(vector, first..first + rows);
        fs::write(&file[0], &cut)?;
        let ours = run_ours("cpu", &file)?.1.remove(0);
        if CUT_SIZE.contains(&inspected(&ours)?) {
            let Ok((seconds, theirs)) = run_theirs(program, &cut) else { return Ok(None) };
            let untimed = |result: &str| result.split("Elapsed").next().map(str::to_owned);
            ensure!(untimed(&ours) == untimed(&theirs), "the results differ on this cut:\n{cut}");
            let start_up = run_theirs(program, &unit.cut(vector, 1 << 30..(1 << 30) + 1))?.0;
            return Ok(Some((seconds - start_up) / inspected(&ours)? as f64));
        }
    }
    bail!("found no cut of {CUT_SIZE:?} polynomials")
}

struct UnitText<'a> {
    /// The unit's text up to and including the comma after B.
    head: &'a str,
    vectors: Vec<&'a str>,
    scale: &'a str,
}

impl<'a> UnitText<'a> {
    fn split(text: &'a str) -> Result<Self> {
        let mut depth = 0;
        let mut ends = Vec::new();
        let third_line = text.match_indices('\n').nth(1).context("it has no third line")?.0;
        for (at, byte) in text.bytes().enumerate().skip(third_line) {
            depth += i32::from(byte == b'[') - i32::from(byte == b']');
            if (byte, depth) == (b',', 1) || (byte, depth) == (b']', 0) {
                ends.push(at);
            }
        }
        ensure!(ends.len() > 2, "it has no vector");
        let vectors = ends[1..].windows(2).map(|pair| &text[pair[0] + 1..pair[1]]).collect();
        let scale = text[ends[ends.len() - 1] + 1..].split_whitespace().next().unwrap_or("1");
        Ok(Self { head: &text[..=ends[1]], vectors, scale })
    }

    /// The text of a unit that has only this vector, and only these values of j5.
    fn cut(&self, vector: usize, j5: Range<i64>) -> String {
        let Self { head, vectors, scale } = self;
        format!("{head}{}]\n{scale}\n{}\n{}\n", vectors[vector], j5.start, j5.end - 1)
    }
}
