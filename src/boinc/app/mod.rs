//! One task as a science app under the stock BOINC client, without libboinc.

mod channels;
mod client;
mod slot;

use std::fs::File;
use std::io;
use std::process::ExitCode;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};

use self::client::{Client, Order, TICK};
use self::slot::InitData;
use super::{WORKER, describe_result, gpu};
use crate::engine::BlockingEngine;
use crate::util::signals;
use crate::{Engine, EngineOptions, Finished, JobId, Unit};

const JOB: JobId = 0;
/// Longer than a copy that a dead client left behind takes to notice.
const LOCK_PATIENCE: Duration = Duration::from_secs(35);
const RETRY_DELAY: Duration = Duration::from_secs(600);
/// The code that libboinc exits with when it is told to abort.
const ABORTED: u8 = 194;

/// Why a task ended without a result.
enum Stop {
    /// The client will start it again.
    Quit,
    Aborted,
    /// A signal stopped it, and this is the exit status.
    Signal(u8),
    /// A fault that may pass. Every error costs daily quota, so it is tried again later.
    Later(anyhow::Error),
    /// A fault of the task itself.
    Failed(anyhow::Error),
}

/// Runs the task in the current folder. A card that the client assigned replaces the selector.
pub(crate) fn run(options: EngineOptions) -> anyhow::Result<ExitCode> {
    match attempt(options) {
        Ok(()) | Err(Stop::Quit) => Ok(ExitCode::SUCCESS),
        Err(Stop::Aborted) => Ok(ExitCode::from(ABORTED)),
        Err(Stop::Signal(status)) => Ok(status.into()),
        Err(Stop::Failed(error)) => Err(error),
        Err(Stop::Later(error)) => {
            eprintln!("{error:#}; asking to be started again later");
            // Without the file the client starts the task again at once, which still beats an error.
            slot::mark_temporary_exit(RETRY_DELAY, &format!("{error:#}")).ok();
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn attempt(mut options: EngineOptions) -> Result<(), Stop> {
    let Some(data) = InitData::read().map_err(Stop::Later)? else {
        eprintln!("no init_data.xml, so not under a BOINC client: searching `in` into `out`");
        return search(options, None, &mut Client::default()).map_err(|stop| match stop {
            Stop::Later(error) => Stop::Failed(error),
            stop => stop,
        });
    };
    #[cfg(windows)]
    slot::redirect_stderr().context("cannot open stderr.txt").map_err(Stop::Later)?;
    eprintln!("{WORKER}");
    let _lock = lock().map_err(Stop::Later)?;
    if let Some(assigned) = &data.gpu {
        options.selector = assigned.selector(&gpu::present()).ok_or_else(|| {
            let number = assigned.device_number.or(assigned.opencl_index).unwrap_or_default();
            Stop::Later(anyhow!("the assigned GPU, {} {number}, is not found", assigned.gpu_type))
        })?;
    }
    options.threads = options.threads.or(Some(data.threads));
    // The client's user may have no home folder.
    options.cache_dir = data.project_dir.as_ref().map(|folder| folder.join(super::KERNEL_CACHE));
    search(options, Some(&data), &mut Client::connect(&data))
}

fn lock() -> anyhow::Result<File> {
    let start = Instant::now();
    while start.elapsed() < LOCK_PATIENCE {
        match slot::try_lock().context("cannot lock boinc_lockfile")? {
            Some(lock) => return Ok(lock),
            None => std::thread::sleep(TICK),
        }
    }
    anyhow::bail!("another copy of the app holds boinc_lockfile")
}

/// From `in` to `out` and the finish file.
fn search(
    options: EngineOptions,
    data: Option<&InitData>,
    client: &mut Client,
) -> Result<(), Stop> {
    let unit = Arc::new(read_unit()?);
    let finished = compute(options, &unit, data, client)?;
    let earlier = data.map(|data| data.earlier_elapsed).unwrap_or_default();
    let result = finished.outcome.result_file(earlier.saturating_add(finished.elapsed));
    slot::resolve("out")
        .and_then(|path| slot::write_output(&path, &result))
        .and_then(|()| slot::mark_finished())
        .context("cannot write the result")
        .map_err(Stop::Later)?;
    let sha256 = finished.outcome.checksum();
    eprintln!("{}", describe_result(&finished.devices, sha256));
    client.send_status(1.0);
    Ok(())
}

fn read_unit() -> Result<Unit, Stop> {
    let path = slot::resolve("in").context("cannot read `in`").map_err(Stop::Later)?;
    crate::engine::unit_files::load(Default::default(), &path).map_err(|error| {
        let may_pass = |error: &io::Error| error.kind() != io::ErrorKind::NotFound;
        if error.downcast_ref().is_some_and(may_pass) {
            Stop::Later(error)
        } else {
            Stop::Failed(error)
        }
    })
}

/// Runs the engine while this thread, which is never suspended, serves the client.
fn compute(
    options: EngineOptions,
    unit: &Arc<Unit>,
    data: Option<&InitData>,
    client: &mut Client,
) -> Result<Finished, Stop> {
    let (sender, signal) = mpsc::channel();
    // The client takes any status but 0 for an error of the task.
    let under_client = data.is_some();
    let on_signal = move |status| {
        let status = if under_client { 0 } else { status };
        sender.send(status).ok();
        status
    };
    signals::on_stop(on_signal).map_err(|error| Stop::Later(error.into()))?;
    let mut engine = BlockingEngine::start(options).map_err(|error| Stop::Later(error.into()))?;
    let file = data.map(|data| slot::checkpoint_file(&data.task));
    let loaded = file.as_ref().and_then(|file| file.load(unit).transpose());
    let loaded = loaded.and_then(|loaded| loaded.inspect_err(|error| eprintln!("{error}")).ok());
    let mut resume = Some(loaded.inspect(|_| eprintln!("resuming from a checkpoint")));
    let mut fraction = 0.0;
    let mut progress = |engine: &Engine| {
        fraction = engine.snapshot().jobs.first().map_or(fraction, |job| job.fraction);
        fraction
    };
    let save = |engine: &Engine, client: &mut Client| {
        let (Some(file), Some(checkpoint)) = (&file, engine.checkpoint(JOB)) else { return };
        match file.save(&checkpoint) {
            Ok(()) => client.note_checkpoint(),
            Err(error) => eprintln!("{error:#}"),
        }
    };
    let (mut saved, mut suspended) = (Instant::now(), false);
    loop {
        if let Ok(status) = signal.try_recv() {
            save(&engine, client);
            return Err(Stop::Signal(status));
        }
        match client.poll(|| progress(&engine)) {
            Some(Order::Abort) => return Err(Stop::Aborted),
            Some(Order::Quit) => {
                save(&engine, client);
                client.send_status(progress(&engine));
                return Err(Stop::Quit);
            }
            Some(order) => {
                suspended = order == Order::Suspend;
                engine.set_paused(suspended);
            }
            None => {}
        }
        // Only now, so that an order that was already waiting is obeyed before any work.
        if let Some(checkpoint) = resume.take_if(|_| !suspended) {
            engine.submit(JOB, unit.clone(), checkpoint);
        }
        if !suspended && data.is_some_and(|data| saved.elapsed() >= data.checkpoint_period) {
            save(&engine, client);
            saved = Instant::now();
        }
        let waited = engine.wait(TICK, |message| eprintln!("{message}"));
        if let Some(finished) = waited.map_err(|error| Stop::Later(error.into()))? {
            return Ok(finished);
        }
    }
}

/// The app's part of [`crate::fuzzing`].
#[cfg(any(test, fuzzing))]
pub(crate) fn fuzz_init_data(text: &str) {
    InitData::parse(text).ok();
}
