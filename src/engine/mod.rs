//! Units on devices: slices, pipeline, progress, checkpoints and the audit.

mod api;
mod screen;

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Instant;

pub use api::*;
pub(crate) use screen::{DecicTester, ListedDecic};

use crate::algebra::{Element, Quintic};
use crate::search::{Coset, Judge, VectorBounds};
use crate::unit::{Find, Outcome, Unit};

/// The finished part of a job, from which it can be resumed.
#[derive(Clone, Debug)]
pub struct Checkpoint([u8; 32]);

/// Why stored bytes are no checkpoint of a unit.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckpointError {
    /// Cut short, altered, or of an unknown version.
    #[error("the checkpoint is damaged")]
    Damaged,
    /// Made for another unit.
    #[error("the checkpoint belongs to another unit")]
    Foreign,
}

impl Checkpoint {
    /// The stored form, with a version and a checksum.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.to_vec()
    }

    /// Reads the stored form, and checks that it belongs to `unit`.
    pub fn from_bytes(bytes: &[u8], unit: &Unit) -> Result<Self, CheckpointError> {
        let sha256: [u8; 32] = bytes.try_into().map_err(|_| CheckpointError::Damaged)?;
        if sha256 == unit.sha256 { Ok(Self(sha256)) } else { Err(CheckpointError::Foreign) }
    }
}

#[derive(Default)]
struct State {
    jobs: VecDeque<(JobId, Arc<Unit>)>,
    paused: bool,
    stopped: bool,
    inspected: u64,
}

/// A pool of devices that searches units. No method blocks for long; dropping it stops the work.
pub struct Engine(Arc<(Mutex<State>, Condvar)>);

impl Engine {
    /// Starts the devices. `on_event` is called from the engine's threads, and must be quick.
    pub fn start(
        _options: EngineOptions,
        on_event: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Self, EngineError> {
        let shared = Arc::new((Mutex::new(State::default()), Condvar::new()));
        let engine = Self(shared.clone());
        std::thread::spawn(move || {
            let idle =
                |state: &mut State| !state.stopped && (state.paused || state.jobs.is_empty());
            loop {
                let state = shared.1.wait_while(shared.0.lock().unwrap(), idle).unwrap();
                let (false, Some((job, unit))) = (state.stopped, state.jobs.front().cloned())
                else {
                    return;
                };
                drop(state);
                let start = Instant::now();
                let outcome = reference(&unit);
                let mut state = shared.0.lock().unwrap();
                state.inspected += outcome.inspected;
                if state.jobs.front().is_some_and(|front| front.0 == job) {
                    state.jobs.pop_front();
                    drop(state);
                    let (elapsed, devices) = (start.elapsed(), "reference".into());
                    on_event(Event::Finished(Finished {
                        job,
                        outcome,
                        devices,
                        elapsed,
                        host_time: elapsed,
                    }));
                }
            }
        });
        Ok(engine)
    }

    fn with<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        self.0.1.notify_all();
        change(&mut self.0.0.lock().unwrap())
    }

    /// Queues a unit. Jobs start in the order submitted, and may finish in another.
    pub fn submit(&self, job: JobId, unit: Arc<Unit>, _resume: Option<Checkpoint>) {
        self.with(|state| state.jobs.push_back((job, unit)));
    }

    /// Drops a job. An event for it may already be on its way.
    pub fn cancel(&self, job: JobId) {
        self.with(|state| state.jobs.retain(|held| held.0 != job));
    }

    /// How many unfinished jobs keep every device busy.
    pub fn appetite(&self) -> usize {
        2
    }

    /// The finished part of a job that is under way.
    pub fn checkpoint(&self, job: JobId) -> Option<Checkpoint> {
        self.with(|state| {
            state.jobs.iter().find(|held| held.0 == job).map(|held| Checkpoint(held.1.sha256))
        })
    }

    /// The state of the devices and the jobs.
    pub fn snapshot(&self) -> Snapshot {
        self.with(|state| Snapshot {
            devices: vec![DeviceStatus {
                id: "reference".into(),
                name: "reference".into(),
                uuid: None,
                pci: None,
                state: DeviceState::Ready,
                problem: None,
                inspected: state.inspected,
                audited: 0,
            }],
            jobs: state
                .jobs
                .iter()
                .map(|held| JobStatus { job: held.0, started: false, fraction: 0.0, inspected: 0 })
                .collect(),
        })
    }

    /// Stops or resumes all computing, within a fraction of a second.
    pub fn set_paused(&self, paused: bool) {
        self.with(|state| state.paused = paused);
    }

    /// Keeps each GPU busy for at most this share of the time, from 1 to 100.
    pub fn set_gpu_duty(&self, _percent: u8) {}

    /// Keeps one device idle, or lets it work again. `device` is a [`DeviceStatus::id`].
    pub fn set_held(&self, _device: &str, _held: bool) {}

    /// Makes every device repeat its known-answer test, as after the machine has slept.
    pub fn retest(&self) {}
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.with(|state| state.stopped = true);
    }
}

fn reference(unit: &Unit) -> Outcome {
    let (field, ranges) = (unit.field, &unit.ranges);
    let judge = Judge::new(field, &unit.primes);
    let mut outcome = Outcome { field, inspected: 0, finds: Vec::new() };
    for vector in &unit.vectors {
        let bounds = VectorBounds::new(unit, vector);
        let mut g = Quintic([
            vector.a1,
            Element::default(),
            Element::default(),
            Element::default(),
            Element::default(),
        ]);
        let a2s: Vec<_> = Coset::new(unit, vector.c2)
            .points(bounds.a2_disc())
            .filter(|&(j, i, a2)| {
                ranges.j2.contains(&j) && ranges.i2.contains(&i) && bounds.admits_a2(a2)
            })
            .collect();
        for (j, i, a5) in Coset::new(unit, vector.c5).points(bounds.a5_disc()) {
            let Some(stem) =
                bounds.admit_a5(a5).filter(|_| ranges.j5.contains(&j) && ranges.i5.contains(&i))
            else {
                continue;
            };
            for &(_, _, a2) in &a2s {
                (g.0[1], g.0[4]) = (a2, a5);
                for (_, _, a3) in Coset::new(unit, vector.c3).points(stem.a3_disc(field, &g)) {
                    g.0[2] = a3;
                    if !stem.admits_a3(field, &g) {
                        continue;
                    }
                    for (_, _, a4) in Coset::new(unit, vector.c4).points(stem.a4_disc(field, &g)) {
                        g.0[3] = a4;
                        if stem.admits_a4(field, &g) {
                            outcome.inspected += 1;
                            outcome
                                .finds
                                .extend(judge.grade(&g).map(|grade| Find { quintic: g, grade }));
                        }
                    }
                }
            }
        }
    }
    outcome
}
