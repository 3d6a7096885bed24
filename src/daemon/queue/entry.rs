//! One task in the queue, and the part of it that survives a restart.

use std::sync::Arc;
use std::time::Instant;

use super::store::{Row, Saved};
use crate::source::{Ending, Package, Task};
use crate::util::backoff::Backoff;
use crate::{Counts, Unit};

pub(in crate::daemon) struct Entry {
    pub task: Arc<Task>,
    /// The unit file, once it is here.
    pub unit: Option<Arc<[u8]>>,
    pub stage: Stage,
    /// When it reached that stage.
    pub since: Instant,
    /// Whether it is being downloaded or uploaded right now.
    pub busy: bool,
    /// The wait after its own failed transfers.
    pub retry: Backoff,
}

pub(in crate::daemon) enum Stage {
    /// Its unit is yet to be downloaded.
    Announced,
    Waiting,
    Computing(Run),
    Packing,
    Packed(Packed),
    /// It is yet to be reported and acknowledged.
    Ended(Ending),
}

/// A task in the engine.
pub(in crate::daemon) struct Run {
    pub unit: Arc<Unit>,
    /// The finished share when last seen. It is unknown at first if a checkpoint was resumed.
    pub fraction: Option<f64>,
    /// When it was first seen running or last checkpointed, and its finished share then.
    pub checkpointed: Option<(Instant, f64)>,
}

/// A result that waits for its upload.
pub(in crate::daemon) struct Packed {
    pub package: Arc<Package>,
    pub counts: Counts,
    /// Whether it is on disk or on its way there.
    pub spooled: bool,
    pub tried: bool,
}

impl Entry {
    pub fn new(task: Task, unit: Option<Arc<[u8]>>) -> Self {
        Self {
            task: Arc::new(task),
            stage: if unit.is_some() { Stage::Waiting } else { Stage::Announced },
            unit,
            since: Instant::now(),
            busy: false,
            retry: Backoff::default(),
        }
    }

    pub fn enter(&mut self, stage: Stage) {
        (self.since, self.busy, self.retry) = (Instant::now(), false, Backoff::default());
        self.stage = stage;
    }

    /// Whether its search is not over.
    pub fn is_to_compute(&self) -> bool {
        matches!(self.stage, Stage::Announced | Stage::Waiting | Stage::Computing(_))
    }

    pub fn is_started(&self) -> bool {
        !matches!(self.stage, Stage::Announced | Stage::Waiting)
    }

    pub fn packed(&self) -> Option<&Packed> {
        if let Stage::Packed(packed) = &self.stage { Some(packed) } else { None }
    }

    pub(super) fn row(&self) -> Row {
        let saved = match &self.stage {
            Stage::Packed(packed) => Saved::Packed(packed.package.clone(), packed.counts),
            Stage::Ended(ending) => Saved::Ended(ending.clone()),
            _ => Saved::ToCompute,
        };
        Row { task: Task::clone(&self.task), unit: self.unit.clone(), saved }
    }

    pub(super) fn restore(row: Row) -> Self {
        let mut entry = Self::new(row.task, row.unit);
        match row.saved {
            Saved::ToCompute => {}
            Saved::Packed(package, counts) => {
                entry.stage = Stage::Packed(Packed { package, counts, spooled: true, tried: true });
            }
            Saved::Ended(ending) => entry.stage = Stage::Ended(ending),
        }
        entry
    }
}
