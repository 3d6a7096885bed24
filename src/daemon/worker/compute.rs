//! Between the queue and the engine: units in, results out, and checkpoints on the way.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, mpsc};
use tracing::{debug, info};

use super::{Done, Worker};
use crate::daemon::files;
use crate::daemon::meter::{Pace, Rate};
use crate::daemon::queue::{Packed, Run, Stage};
use crate::source::{Capacity, DeviceRate, Ending, Package, Source};
use crate::util::format::counted;
use crate::{
    Checkpoint, Counts, DeviceState, Engine, EngineError, EngineOptions, Event, Finished, JobId,
    Snapshot, Unit, UnitError,
};

/// Results are packed on this many threads at most. A fast card keeps one or two busy.
const PACKERS: usize = 4;
/// With this many results yet to be packed, or this many bytes yet to be uploaded, no unit is
/// started. So a slow or absent source cannot fill the memory.
const MAX_PACKING: usize = 64;
const MAX_UNSENT_BYTES: usize = 128 << 20;
/// The most work on a unit that a crash can cost. Real units are done sooner.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(5);

/// The engine, and what has been measured of it.
pub(in crate::daemon) struct Devices {
    /// There is none while tasks are only being settled, nor once the daemon is stopping.
    pub(super) engine: Option<Engine>,
    pub(super) events: mpsc::UnboundedReceiver<Event>,
    pub(super) snapshot: Snapshot,
    pub(super) pace: Pace,
    /// By device id, with the last that was not 0.
    pub(super) rates: HashMap<String, (Rate, Option<f64>)>,
    /// The ids of the devices that have ever been ready.
    pub(super) announced: HashSet<String>,
    threads: usize,
    loading: bool,
    packers: Arc<Semaphore>,
}

impl Devices {
    pub fn start(options: EngineOptions) -> Result<Self, EngineError> {
        let (sender, events) = mpsc::unbounded_channel();
        let threads = options.threads.or_else(|| std::thread::available_parallelism().ok());
        let engine = Engine::start(options, move |event| drop(sender.send(event)))?;
        let threads = threads.map_or(1, NonZeroUsize::get);
        Ok(Self { engine: Some(engine), events, threads, ..Self::none() })
    }

    pub fn none() -> Self {
        Self {
            engine: None,
            events: mpsc::unbounded_channel().1,
            snapshot: Snapshot::default(),
            pace: Pace::default(),
            rates: HashMap::new(),
            announced: HashSet::new(),
            threads: 1,
            loading: false,
            packers: Arc::new(Semaphore::new(PACKERS)),
        }
    }

    pub(super) fn appetite(&self) -> usize {
        self.engine.as_ref().map_or(0, Engine::appetite)
    }

    pub(super) fn any_in(&self, states: &[DeviceState]) -> bool {
        self.snapshot.devices.iter().any(|device| states.contains(&device.state))
    }

    pub(super) fn capacity(&self) -> Capacity {
        let working = [DeviceState::Starting, DeviceState::Ready, DeviceState::Held];
        let devices = self.snapshot.devices.iter().filter(|one| working.contains(&one.state));
        let devices = devices.map(|device| DeviceRate {
            id: device.id.clone(),
            name: device.name.clone(),
            rate: self.rates.get(&device.id).and_then(|(_, last)| *last),
        });
        let time_per_task = self.pace.time_per_task();
        Capacity {
            threads: self.threads,
            devices: devices.collect(),
            time_per_task,
            ..Capacity::default()
        }
    }
}

/// A unit that has been read, and its checkpoint or why that was set aside.
pub(super) type Loaded = Result<(Unit, Result<Option<Checkpoint>, String>), UnitError>;

impl<S: Source> Worker<S> {
    /// Reads as many units as keep the engine's appetite met, with half as many again to cover the
    /// time until the next turn.
    pub(super) fn feed_engine(&mut self) {
        let backed_up =
            self.census.packing >= MAX_PACKING || self.census.unsent_bytes >= MAX_UNSENT_BYTES;
        if self.devices.loading || backed_up || self.watch.hold.is_some() {
            return;
        }
        let room = (self.devices.appetite() * 3).div_ceil(2).saturating_sub(self.census.computing);
        let waiting = self.queue.iter().filter(|(_, entry)| matches!(entry.stage, Stage::Waiting));
        let units = waiting.take(room).map(|(id, entry)| {
            let checkpoint = files::checkpoint_path(&self.folder, id, &entry.task.name);
            (id, entry.unit.clone().unwrap_or_default(), checkpoint)
        });
        let units: Vec<_> = units.collect();
        if units.is_empty() {
            return;
        }
        self.devices.loading = true;
        let folder = self.folder.clone();
        self.background.spawn_blocking(move || {
            let mut loaded = Vec::new();
            for (id, bytes, path) in units {
                let with_checkpoint = |unit| {
                    let checkpoint = files::read_checkpoint(&folder, &path, &unit);
                    (unit, checkpoint)
                };
                loaded.push((id, Unit::parse(&bytes).map(with_checkpoint)));
            }
            Done::Loaded(loaded)
        });
    }

    pub(super) fn on_loaded(&mut self, units: Vec<(JobId, Loaded)>) {
        self.devices.loading = false;
        for (id, loaded) in units {
            let entry = self.queue.get_mut(id).filter(|one| matches!(one.stage, Stage::Waiting));
            let Some((entry, engine)) = entry.zip(self.devices.engine.as_ref()) else { continue };
            let (unit, checkpoint) = match loaded {
                Ok((unit, checkpoint)) => (Arc::new(unit), checkpoint),
                Err(error) => {
                    self.end(id, Ending::Refused(error.to_string()));
                    continue;
                }
            };
            let name = &entry.task.name;
            let checkpoint = checkpoint.unwrap_or_else(|message| {
                self.journal.error(&format!("{name}: {message}"));
                None
            });
            if checkpoint.is_some() {
                info!("{name}: resuming from its checkpoint");
            }
            let fraction = checkpoint.is_none().then_some(0.0);
            engine.submit(id, unit.clone(), checkpoint);
            entry.enter(Stage::Computing(Run { unit, fraction, checkpointed: None }));
        }
    }

    pub(super) fn on_event(&mut self, event: Event) {
        self.read_clock();
        match event {
            Event::Finished(finished) => self.on_finished(finished),
            Event::Distrusted { .. } => {}
            Event::DeviceFailed { message, .. } => self.journal.error(&message),
            // The task stays in the queue, since the fault is not its unit's.
            Event::Failed { error, .. } => {
                self.observe();
                self.give_up(&error.to_string());
            }
        }
    }

    fn on_finished(&mut self, finished: Finished) {
        let Some(entry) = self.queue.get_mut(finished.job) else { return };
        let Stage::Computing(Run { unit, fraction, .. }) = &entry.stage else { return };
        self.devices.pace.advance(1.0 - fraction.unwrap_or(1.0));
        self.progress.computed += 1;
        let (source, task, unit) = (self.source.clone(), entry.task.clone(), unit.clone());
        entry.enter(Stage::Packing);
        let packers = self.devices.packers.clone();
        self.background.spawn(async move {
            let _turn = packers.acquire().await;
            tokio::task::block_in_place(|| {
                let package = source.pack(&task, &unit, &finished);
                Done::Packed(finished.job, finished.outcome.counts(), package)
            })
        });
    }

    pub(super) fn on_packed(&mut self, id: JobId, counts: Counts, made: anyhow::Result<Package>) {
        let Some(entry) = self.queue.get_mut(id) else { return };
        let package = match made {
            Ok(package) => Arc::new(package),
            Err(error) => return self.end(id, Ending::Rejected(format!("{error:#}"))),
        };
        let (name, Counts { inspected, flagged, hits, .. }) = (&entry.task.name, counts);
        debug!("{name}: {inspected} inspected, {flagged} flagged");
        if hits > 0 {
            info!("{name}: found {}", counted(hits, "hit"));
        }
        entry.enter(Stage::Packed(Packed { package, counts, spooled: false, tried: false }));
        if self.policy.store_before_upload {
            self.spool(id);
        }
    }

    /// Takes in the engine's state, and measures its progress.
    pub(super) fn observe(&mut self) {
        let Devices { engine, snapshot, rates, pace, announced, .. } = &mut self.devices;
        let Some(engine) = engine else { return };
        *snapshot = engine.snapshot();
        for device in &snapshot.devices {
            if device.state == DeviceState::Ready && announced.insert(device.id.clone()) {
                info!("using {} ({})", device.id, device.name);
            }
            let fresh = || (Rate::new(self.progress.sampled), None);
            let (rate, last) = rates.entry(device.id.clone()).or_insert_with(fresh);
            rate.sample(self.now, device.inspected);
            *last = Some(rate.per_second()).filter(|&rate| rate > 0.0).or(*last);
        }
        for job in snapshot.jobs.iter().filter(|job| job.started) {
            let stage = self.queue.get_mut(job.job).map(|entry| &mut entry.stage);
            let Some(Stage::Computing(run)) = stage else { continue };
            let before = run.fraction.replace(job.fraction);
            pace.advance(job.fraction - before.unwrap_or(job.fraction));
            run.checkpointed.get_or_insert((self.now, before.unwrap_or(job.fraction)));
        }
        let expected = self.expects_work();
        self.progress.sample(self.now, &self.devices.snapshot, expected);
    }

    /// Has the units checkpointed that have moved on: all of them, or those that are due.
    pub(super) fn checkpoint(&mut self, all: bool) {
        let Some(engine) = &self.devices.engine else { return };
        for job in &self.devices.snapshot.jobs {
            let Some(entry) = self.queue.get_mut(job.job) else { continue };
            let Stage::Computing(run) = &mut entry.stage else { continue };
            let is_due = |(time, fraction): (Instant, f64)| {
                fraction != job.fraction && (all || self.now - time >= CHECKPOINT_EVERY)
            };
            let due = run.checkpointed.is_some_and(is_due);
            if let Some(checkpoint) = due.then(|| engine.checkpoint(job.job)).flatten() {
                run.checkpointed = Some((self.now, job.fraction));
                let path = files::checkpoint_path(&self.folder, job.job, &entry.task.name);
                self.disk.files.insert(path, Some(checkpoint.to_bytes().into()));
            }
        }
    }

    /// Drops whatever the engine and the disk still have of a task's search.
    pub(super) fn forget_job(&mut self, id: JobId, name: &str) {
        if let Some(engine) = &self.devices.engine {
            engine.cancel(id);
        }
        self.disk.files.insert(files::checkpoint_path(&self.folder, id, name), None);
    }

    pub(super) fn stop_engine(&mut self) {
        self.observe();
        self.checkpoint(true);
        if let Some(engine) = self.devices.engine.take() {
            self.background.spawn_blocking(move || {
                drop(engine);
                Done::EngineStopped
            });
        }
    }
}
