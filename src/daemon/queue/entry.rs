//! One task in the queue, and the part of it that survives a restart.

use std::sync::Arc;
use std::time::Instant;

use super::row::{Row, SavedStage, TaskResult};
use crate::Unit;
use crate::source::{Ending, Package, Task};
use crate::util::backoff::Backoff;
use crate::util::rate::Estimate;

pub(in crate::daemon) struct Entry {
    pub task: Arc<Task>,
    /// The unit file, once it is here.
    pub unit: Option<Arc<[u8]>>,
    /// The unit's size, once it has been read.
    pub estimate: Option<Estimate>,
    pub stage: Stage,
    /// When it reached that stage.
    pub since: Instant,
    /// Whether it is being downloaded or uploaded right now.
    pub is_in_transfer: bool,
    /// The wait after its own failed transfers.
    pub retry: Backoff,
    /// A withdrawn package of which the source may hold a part. It is sent after all if the new
    /// result has the same checksum, since such a source takes no other bytes.
    pub withdrawn: Option<Arc<Package>>,
}

pub(in crate::daemon) enum Stage {
    /// Its unit is yet to be downloaded.
    Announced,
    Waiting,
    Computing(Computing),
    /// Its result, from these devices, is being made into a package.
    Packing(String),
    Packed(Packed),
    /// It is yet to be reported and acknowledged.
    Ended(Ending),
}

/// A task in the engine.
pub(in crate::daemon) struct Computing {
    pub unit: Arc<Unit>,
    /// The finished share when last seen. It is unknown at first if a checkpoint was resumed.
    pub fraction: Option<f64>,
    /// When it was first seen running or last checkpointed, and its finished share then.
    pub checkpointed: Option<(Instant, f64)>,
    /// How many devices had erred when it was submitted.
    pub distrust_epoch: usize,
}

/// A result that waits for its upload.
pub(in crate::daemon) struct Packed {
    pub result: TaskResult,
    /// Whether it is on disk or on its way there.
    pub is_stored: bool,
    /// Whether an upload of it may have begun.
    pub was_tried: bool,
}

impl Entry {
    pub fn new(task: Arc<Task>, unit: Option<Arc<[u8]>>) -> Self {
        Self {
            task,
            stage: if unit.is_some() { Stage::Waiting } else { Stage::Announced },
            unit,
            estimate: None,
            since: Instant::now(),
            is_in_transfer: false,
            retry: Backoff::default(),
            withdrawn: None,
        }
    }

    pub fn enter(&mut self, stage: Stage) {
        (self.since, self.is_in_transfer, self.retry) = (Instant::now(), false, Backoff::default());
        self.stage = stage;
    }

    /// Whether its search is not over.
    pub fn is_to_compute(&self) -> bool {
        matches!(self.stage, Stage::Announced | Stage::Waiting | Stage::Computing(_))
    }

    pub fn is_started(&self) -> bool {
        !matches!(self.stage, Stage::Announced | Stage::Waiting)
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.stage, Stage::Waiting)
    }

    /// Whether its search or its outcome is in memory.
    pub fn is_in_progress(&self) -> bool {
        matches!(self.stage, Stage::Computing(_) | Stage::Packing(_))
    }

    pub fn computing(&self) -> Option<&Computing> {
        if let Stage::Computing(computing) = &self.stage { Some(computing) } else { None }
    }

    pub fn packed(&self) -> Option<&Packed> {
        if let Stage::Packed(packed) = &self.stage { Some(packed) } else { None }
    }

    pub(super) fn row(&self) -> Row {
        let stage = match &self.stage {
            Stage::Packed(packed) => SavedStage::Packed(packed.result.clone()),
            Stage::Ended(ending) => SavedStage::Ended(ending.clone()),
            _ => SavedStage::ToCompute,
        };
        let kind = self.estimate.map(|estimate| estimate.kind.into());
        Row { task: Task::clone(&self.task), kind, unit: self.unit.clone(), stage }
    }

    pub(super) fn restore(row: Row) -> Self {
        let mut entry = Self::new(row.task.into(), row.unit);
        match row.stage {
            SavedStage::ToCompute => {}
            SavedStage::Packed(result) => {
                entry.stage = Stage::Packed(Packed { result, is_stored: true, was_tried: true });
            }
            SavedStage::Ended(ending) => entry.stage = Stage::Ended(ending),
        }
        entry
    }
}
