//! The loop of a run. The disk threads and the engine report to it, and it holds a bounded number
//! of units at each stage.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use super::disk_threads::{DiskThreads, LoadedUnit, Message, RunFiles, Write};
use super::progress::{Progress, UnitState};
use super::record::{Identities, identity};
use super::{RunOptions, RunSummary, Stopped};
use crate::engine::names_device;
use crate::util::signals::StopFlag;
use crate::work::Checksum;
use crate::{DeviceStatus, Engine, EngineOptions, Event, Finished, JobId};

mod withdrawal;

/// Units beyond those that keep the engine busy, so that it never waits for one to be read.
const READ_AHEAD: usize = 4;
/// Reading stops while this many files wait for a slow disk.
const MAX_UNWRITTEN: usize = 64;
/// How often the bar is drawn, and the clocks and the stop flag are looked at.
const TICK: Duration = Duration::from_millis(100);

/// A unit that the engine holds.
struct RunningUnit {
    index: usize,
    sha256: Checksum,
    /// The devices behind the checkpoint that it was resumed from, if there was one.
    resumed_from: Option<Identities>,
}

pub(super) struct Session {
    files: Arc<RunFiles>,
    stop: StopFlag,
    deadline: Option<Instant>,
    checkpoint_every: Duration,
    started: Instant,
    engine: Engine,
    disk: DiskThreads,
    inbox: Receiver<Message>,
    progress: Progress,
    unread: VecDeque<usize>,
    reading: usize,
    running: HashMap<JobId, RunningUnit>,
    last_job: JobId,
    unwritten: usize,
    /// The result of a run that has no folder, and the devices that computed it.
    kept: Option<(String, Identities)>,
    /// The devices that have given a wrong answer.
    distrusted: Identities,
    is_withdrawal_due: bool,
}

impl Session {
    pub fn start(options: RunOptions, engine: EngineOptions) -> anyhow::Result<Self> {
        let RunOptions { inputs, folder, stop, deadline, checkpoint_every } = options;
        let (started, count) = (Instant::now(), inputs.units.len());
        let mut progress = Progress::new(count);
        inputs.refusals.iter().for_each(|refusal| progress.error(refusal));
        let (kinds, wants_estimates) = (engine.kinds, progress.is_visible());
        let files = Arc::new(RunFiles { kinds, units: inputs.units, folder, wants_estimates });
        let (outbox, inbox) = mpsc::channel();
        Ok(Self {
            disk: DiskThreads::start(&files, &outbox)?,
            engine: Engine::start(engine, move |event| drop(outbox.send(Message::Engine(event))))?,
            files,
            stop,
            deadline,
            checkpoint_every,
            started,
            inbox,
            progress,
            unread: (0..count).collect(),
            reading: 0,
            running: HashMap::new(),
            last_job: 0,
            unwritten: 0,
            kept: None,
            distrusted: Identities::new(),
            is_withdrawal_due: false,
        })
    }

    pub fn run(mut self) -> RunSummary {
        // A device may be found wrong while the run winds up, which leaves units to search again.
        while self.has_work() {
            self.engine.set_paused(false);
            self.search();
            self.wind_up();
        }
        let work = self.work(&self.engine.devices());
        let summary = self.progress.summary;
        RunSummary {
            stopped: summary.stopped.filter(|_| summary.left > 0),
            work,
            elapsed: self.started.elapsed(),
            result_file: self.kept.map(|(text, _)| text),
            ..summary
        }
    }

    fn has_work(&self) -> bool {
        self.progress.summary.stopped.is_none() && self.progress.summary.left > 0
    }

    fn search(&mut self) {
        let (mut drawn, mut saved) = (Instant::now(), Instant::now());
        while self.has_work() {
            let now = Instant::now();
            let time_left = self.deadline.map_or(TICK, |end| end.saturating_duration_since(now));
            let signal = self.stop.status().map(Stopped::Signal);
            if let Some(cause) = signal.or(time_left.is_zero().then_some(Stopped::Deadline)) {
                self.progress.summary.stopped = Some(cause);
                return;
            }
            self.read_ahead();
            if let Ok(message) = self.inbox.recv_timeout(TICK.min(time_left)) {
                self.handle(message);
            }
            self.withdraw_if_due();
            if drawn.elapsed() >= TICK {
                drawn = Instant::now();
                self.draw();
                if saved.elapsed() >= self.checkpoint_every && self.unwritten < MAX_UNWRITTEN {
                    saved = drawn;
                    self.save_checkpoints();
                }
            }
        }
    }

    /// Saves all that the engine has done, and waits until it is written.
    fn wind_up(&mut self) {
        self.engine.set_paused(true);
        self.save_checkpoints();
        while let Some(message) =
            if self.unwritten > 0 { self.inbox.recv().ok() } else { self.inbox.try_recv().ok() }
        {
            self.handle(message);
            self.withdraw_if_due();
        }
    }

    fn read_ahead(&mut self) {
        let wanted = self.engine.appetite() + READ_AHEAD;
        while self.reading + self.running.len() < wanted
            && self.unwritten < MAX_UNWRITTEN
            && let Some(index) = self.unread.pop_front()
        {
            self.disk.read(index);
            self.reading += 1;
        }
    }

    pub(super) fn handle(&mut self, message: Message) {
        match message {
            Message::Read(index, loaded) => {
                self.reading -= 1;
                match loaded {
                    Ok(Some(loaded)) => self.submit(index, loaded),
                    Ok(None) => self.progress.set_state(index, UnitState::Skipped),
                    Err(error) => self.fail(index, error),
                }
            }
            Message::ResultWritten(index, written) => {
                self.unwritten -= 1;
                match written {
                    Ok(hits) => self.progress.set_state(index, UnitState::Searched { hits }),
                    Err(error) => {
                        if spoils_every_write(&error) {
                            self.progress.summary.stopped.get_or_insert(Stopped::Fault);
                        }
                        self.fail(index, error);
                    }
                }
            }
            Message::CheckpointWritten(written) => {
                self.unwritten -= 1;
                written.unwrap_or_else(|error| self.progress.say(error));
            }
            Message::Estimated(index, estimate) => self.progress.set_estimate(index, estimate),
            Message::Unrecorded => self.progress.summary.unrecorded += 1,
            Message::Engine(Event::Finished(finished)) => self.on_finished(finished),
            Message::Engine(Event::Failed { error, .. }) => {
                if self.progress.summary.stopped.is_none() {
                    self.progress.summary.stopped = Some(Stopped::Fault);
                    self.progress.error(error);
                }
            }
            Message::Engine(Event::Distrusted { label }) => {
                self.distrusted.insert(identity(&label, &self.engine.devices()));
                self.is_withdrawal_due = true;
            }
            Message::Engine(Event::DeviceFailed { message, .. }) | Message::Warning(message) => {
                self.progress.say(message);
            }
        }
    }

    fn fail(&mut self, index: usize, error: anyhow::Error) {
        self.progress.set_state(index, UnitState::Failed);
        self.progress.error(error);
    }

    fn submit(&mut self, index: usize, LoadedUnit { unit, checkpoint }: LoadedUnit) {
        let (checkpoint, resumed_from) = checkpoint.unzip();
        self.last_job += 1;
        let running = RunningUnit { index, sha256: unit.checksum(), resumed_from };
        self.running.insert(self.last_job, running);
        self.engine.submit(self.last_job, unit, checkpoint);
    }

    fn on_finished(&mut self, finished: Finished) {
        let Some(unit) = self.running.remove(&finished.job) else { return };
        let mut devices = self.identities(|label| names_device(&finished.devices, label));
        devices.extend(unit.resumed_from.into_iter().flatten());
        if !devices.is_disjoint(&self.distrusted) {
            self.search_again(unit.index);
        } else if self.files.folder.is_some() {
            self.write(unit.index, Write::Result(finished, devices));
        } else {
            let hits = finished.outcome.counters().hits();
            self.progress.set_state(unit.index, UnitState::Searched { hits });
            self.kept = Some((finished.outcome.result_file(finished.elapsed), devices));
        }
    }

    /// The identities of the engine's devices whose labels are `wanted`.
    fn identities(&self, wanted: impl Fn(&str) -> bool) -> Identities {
        let devices = self.engine.devices();
        let labels = devices.iter().map(DeviceStatus::label).filter(|label| wanted(label));
        labels.map(|label| identity(&label, &devices)).collect()
    }

    fn write(&mut self, index: usize, write: Write) {
        self.unwritten += 1;
        self.disk.write(index, write);
    }

    fn save_checkpoints(&mut self) {
        let begun = self.engine.snapshot().jobs.into_iter().filter(|job| job.fraction > 0.0);
        for job in begun.map(|status| status.job) {
            let unit = self.running.get(&job).filter(|_| self.files.folder.is_some());
            let Some((unit, checkpoint)) = unit.zip(self.engine.checkpoint(job)) else { continue };
            // The engine has dropped the work of a distrusted device. Any other may have a part.
            let mut devices = &self.identities(|_| true) - &self.distrusted;
            devices.extend(unit.resumed_from.iter().flatten().cloned());
            self.write(unit.index, Write::Checkpoint(unit.sha256, checkpoint, devices));
        }
    }

    /// What these devices have done, by the name of its measure.
    fn work(&self, devices: &[DeviceStatus]) -> BTreeMap<&'static str, u64> {
        let mut work = BTreeMap::new();
        for kind in self.files.kinds.iter() {
            let done = devices.iter().filter_map(|device| device.work.get(kind.name()).copied());
            let done = done.fold(0, u64::saturating_add);
            if done > 0 {
                let sum: &mut u64 = work.entry(kind.work_name()).or_default();
                *sum = sum.saturating_add(done);
            }
        }
        work
    }

    fn draw(&mut self) {
        if !self.progress.is_visible() {
            return;
        }
        let snapshot = self.engine.snapshot();
        for job in snapshot.jobs.iter().filter(|job| job.started) {
            let Some(unit) = self.running.get(&job.job) else { continue };
            self.progress.set_fraction(unit.index, job.fraction, unit.resumed_from.is_some());
        }
        let work = self.work(&snapshot.devices);
        self.progress.draw(&work);
    }
}

fn spoils_every_write(error: &anyhow::Error) -> bool {
    use ErrorKind::{NotFound, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
    let kind = error.downcast_ref().map(io::Error::kind);
    matches!(kind, Some(StorageFull | QuotaExceeded | ReadOnlyFilesystem | NotFound))
}
