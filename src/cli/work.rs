//! `work`: picks a source, runs the daemon on it, and sums up.

use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use clap::error::ErrorKind;

use super::compute::{ComputeArgs, engine_options};
use super::output::print;
use crate::Counts;
use crate::boinc::Project;
use crate::config::settings::{Address, Flags, Settings};
use crate::config::state_dir;
use crate::coordinator::{self, CoordinatorSource};
use crate::daemon::{self, Daemon, Summary};
use crate::source::Source;
use crate::util::format::{counted, printable};

/// The most hits in the closing summary.
const LISTED_HITS: usize = 10;

const NO_SOURCE: &str = "there is nowhere to get work from. Do one of these:
  decisieve work FOLDER    search a folder of units
  decisieve work URL       work for a coordinator (or set `source` in the settings file)
  decisieve attach URL     join a BOINC project, then run `decisieve work`
";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Stop when the source has no work left, as is always done with a folder
    #[arg(long)]
    exit_when_idle: bool,
    #[command(flatten)]
    compute: ComputeArgs,
    #[command(flatten)]
    flags: Flags,
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    run_until(args, std::future::pending())
}

/// Runs the daemon, which stops when `stop` completes as it does at a signal.
pub(super) fn run_until(
    Args { exit_when_idle, compute, flags }: Args,
    stop: impl Future<Output = ()> + Send + 'static,
) -> anyhow::Result<ExitCode> {
    let mut layers = flags.state.layers()?;
    let settings = Settings::resolve(&mut layers, flags, compute.device, compute.threads)?;
    let address = chosen_address(&settings)?;
    settings.log.start()?;
    // Before any thread starts, since on Linux each has a priority of its own.
    if settings.low_priority
        && let Err(error) = daemon::lower_priority()
    {
        tracing::warn!("cannot lower the priority: {error}");
    }
    // The loop runs on this thread. The others serve the network and pack results.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(work(&settings, address, exit_when_idle, stop));
    // All is saved, so a call that hangs in a driver or a name server need not be waited for.
    runtime.shutdown_timeout(Duration::from_secs(1));
    match outcome {
        Err(error) if !settings.log.is_plain_stderr() => {
            tracing::error!("{error:#}");
            if settings.log.file.is_some() { Err(error) } else { Ok(ExitCode::FAILURE) }
        }
        outcome => outcome,
    }
}

/// The coordinator or folder to work for, or `None` for the attached project.
fn chosen_address(settings: &Settings) -> anyhow::Result<Option<Address>> {
    let project = || Project::open(&settings.state_dir);
    match &settings.source {
        None if project()?.is_some() => return Ok(None),
        None => return Err(clap::Error::raw(ErrorKind::MissingRequiredArgument, NO_SOURCE).into()),
        Some(Address::Url(url)) => {
            let same = |one: &str| one.trim_end_matches('/') == url.as_str().trim_end_matches('/');
            if project()?.is_some_and(|project| same(project.url())) {
                return Ok(None);
            }
        }
        Some(Address::Folder(folder)) => ensure!(
            folder.is_dir(),
            "{} is neither a folder of units nor a URL that starts with http:// or https://",
            folder.display()
        ),
    }
    Ok(settings.source.clone())
}

async fn work(
    settings: &Settings,
    address: Option<Address>,
    exit_when_idle: bool,
    stop: impl Future<Output = ()> + Send + 'static,
) -> anyhow::Result<ExitCode> {
    let start = Instant::now();
    let options = engine_options(settings.device.clone(), settings.threads);
    let mut daemon = Daemon::start(settings.clone(), stop).await?;
    let (state, name) = (settings.state_dir.clone(), settings.name.clone());
    let summary = match address {
        None => {
            let open = move || Project::open(&state)?.context("no BOINC project is attached");
            let Some(project) = daemon.prepare(open).await? else { return Ok(ExitCode::SUCCESS) };
            daemon.run(project, options, exit_when_idle).await?
        }
        Some(Address::Url(url)) => {
            let (token, kinds) = (settings.token.clone(), options.kinds);
            let open =
                move || CoordinatorSource::remote(url.clone(), token.clone(), &name, &state, kinds);
            let Some(source) = daemon.prepare(open).await? else { return Ok(ExitCode::SUCCESS) };
            daemon.run(source, options, exit_when_idle).await?
        }
        Some(Address::Folder(folder)) => {
            let open = move || CoordinatorSource::embedded(&folder, &state, crate::kinds::ALL);
            let Some(source) = daemon.prepare(open).await? else { return Ok(ExitCode::SUCCESS) };
            let summary = daemon.run(source.clone(), options, true).await?;
            let job = source.status().await?;
            ensure!(
                job.units.total > 0 || !summary.all_done,
                "{} holds no *.dat file",
                source.address()
            );
            return sum_up_folder(&job, &summary, &settings.state_dir, start.elapsed());
        }
    };
    let (units, left) = (counted(summary.delivered.units, "unit"), summary.left as u64);
    let found = findings(summary.delivered.counts);
    tracing::info!("stopped after {units}: {found}; {} held for next time", counted(left, "task"));
    // A service that is told to stop has not failed, whatever its source once sent.
    let failed = summary.all_done && summary.refused > 0;
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn findings(Counts { inspected, flagged, irreducible, hits }: Counts) -> String {
    let (inspected, hits) = (counted(inspected, "polynomial"), counted(hits, "hit"));
    format!("{inspected} inspected, {flagged} flagged, {irreducible} irreducible, {hits}")
}

fn sum_up_folder(
    job: &coordinator::Status,
    run: &Summary,
    state: &Path,
    elapsed: Duration,
) -> anyhow::Result<ExitCode> {
    let (done, total, refused) = (job.units.done, job.units.total, job.units.refused);
    let seconds = elapsed.as_secs_f64();
    let mut lines = vec![match done.saturating_sub(run.delivered.units) {
        0 => format!("Searched {done} of {} in {seconds:.1} s.", counted(total, "unit")),
        earlier => {
            format!("Searched {done} of {}, {earlier} of them earlier.", counted(total, "unit"))
        }
    }];
    lines.push(findings(job.polynomials) + if job.hits.is_empty() { "." } else { ":" });
    let listed = &job.hits[..job.hits.len().min(LISTED_HITS)];
    lines.extend(listed.iter().map(|hit| format!("  {}: {}", hit.unit, hit.polynomial)));
    if job.polynomials.hits > listed.len() as u64 {
        lines.push(format!("  and {} more", job.polynomials.hits - listed.len() as u64));
    }
    if done + refused < total {
        lines.push("The same command goes on with the rest.".into());
    }
    // As it was started, since under `cargo run` it is not on the path.
    let program = std::env::args_os().next().unwrap_or_else(|| "decisieve".into());
    let mut command = format!("{} results --out DIR", shell_word(&program.to_string_lossy()));
    if state_dir::default().ok().as_deref() != Some(state) {
        command += &format!(" --state-dir {}", shell_word(&state.display().to_string()));
    }
    lines.push(format!("The results are kept in {}. To write them as files:", state.display()));
    lines.push(format!("  {command}"));
    let text: String = lines.iter().map(|line| printable(line) + "\n").collect();
    print(text)?;
    if refused == 0 {
        return Ok(ExitCode::SUCCESS);
    }
    eprintln!("decisieve: {} refused:", counted(refused, "unit"));
    for unit in &job.refused {
        eprintln!("  {}", printable(&unit.cause));
    }
    Ok(ExitCode::FAILURE)
}

/// Text as it must be typed to be one argument.
fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_alphanumeric() || "/.-_".contains(c)) {
        text.into()
    } else if cfg!(windows) {
        format!("\"{text}\"")
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
