//! The engine's record of one unit. Every position of its search is pending, assigned or done.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::devices::Device;
use super::slices::Slices;
use super::{Checkpoint, Finished, JobId, JobStatus};
use crate::work::{PartialResult, Search, Unit};

/// A kind's estimate may not move within an item. Each batch still adds this much to a job's
/// fraction, since checkpoints and the test for a stalled worker go by that.
const LEAST_STEP: f64 = 1e-12;

/// Finished slices, and what they held.
#[derive(Clone, Debug, Default)]
pub(super) struct Part {
    pub slices: Slices,
    /// The estimated share of the job's work that the slices hold.
    pub share: f64,
    /// The batches that searched them in this process.
    pub batches: u64,
    pub found: PartialResult,
}

impl Part {
    fn join(&mut self, other: &Self) {
        self.slices.join(&other.slices);
        self.share += other.share;
        self.batches += other.batches;
        self.found.join(&other.found);
    }
}

pub(super) enum Stage {
    Queued,
    Preparing,
    Searching(Arc<dyn Search>),
}

pub(super) struct Job {
    pub id: JobId,
    /// A number that, unlike `id`, is never used again.
    pub serial: u64,
    pub unit: Arc<Unit>,
    pub stage: Stage,
    pub pending: Slices,
    /// The assignments that have been neither completed nor given back.
    pub assignments: usize,
    /// The threads that are filling a GPU's batch from it.
    pub fillers: usize,
    pub host_time: Duration,
    started: Option<Instant>,
    estimated_work: f64,
    restored: Option<Checkpoint>,
    /// The work of each device is kept apart, so that it can be undone if the device errs.
    parts: BTreeMap<usize, Part>,
}

impl Job {
    pub fn new(id: JobId, serial: u64, unit: Arc<Unit>, resume: Option<Checkpoint>) -> Self {
        Self {
            id,
            serial,
            restored: resume.filter(|checkpoint| checkpoint.unit_sha256 == unit.checksum()),
            unit,
            stage: Stage::Queued,
            pending: Slices::default(),
            assignments: 0,
            fillers: 0,
            host_time: Duration::ZERO,
            started: None,
            estimated_work: 0.0,
            parts: BTreeMap::new(),
        }
    }

    pub fn begin(&mut self, search: Arc<dyn Search>, estimated_work: f64) {
        let whole = search.whole();
        let fits = |restored: &Checkpoint| {
            restored.numbering == search.numbering()
                && restored.done.slices.complement(&whole).is_some()
        };
        self.restored = self.restored.take().filter(fits);
        if let Some(Checkpoint { done, .. }) = &mut self.restored {
            done.share = done.slices.share_of(&*search);
        }
        self.pending = self.done().slices.complement(&whole).expect("the checkpoint fits");
        (self.stage, self.started) = (Stage::Searching(search), Some(Instant::now()));
        self.estimated_work = estimated_work;
    }

    pub fn complete(&mut self, device: usize, part: &Part) {
        self.assignments -= 1;
        self.parts.entry(device).or_default().join(part);
    }

    pub fn give_back(&mut self, slices: &Slices) {
        self.assignments -= 1;
        self.pending.join(slices);
    }

    /// Makes all that a device did pending again, with a checkpoint that may hold its work.
    pub fn undo(&mut self, device: usize, label: &str) {
        let restored = self.restored.take_if(|restored| restored.may_rest_on(label));
        let restored = restored.map(|restored| restored.done).filter(|_| self.search().is_some());
        for part in self.parts.remove(&device).into_iter().chain(restored) {
            self.pending.join(&part.slices);
        }
    }

    pub fn search(&self) -> Option<&Arc<dyn Search>> {
        let Stage::Searching(search) = &self.stage else { return None };
        Some(search)
    }

    fn all_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.values().chain(self.restored.iter().map(|restored| &restored.done))
    }

    fn done(&self) -> Part {
        let mut done = Part::default();
        self.all_parts().for_each(|part| done.join(part));
        done
    }

    pub fn has_work(&self) -> bool {
        !self.pending.is_empty() || matches!(self.stage, Stage::Queued)
    }

    pub fn is_finished(&self) -> bool {
        self.search().is_some() && self.pending.is_empty() && self.assignments == 0
    }

    /// The labels of the devices whose work the job holds.
    pub fn labels(&self, devices: &[Device]) -> Vec<String> {
        let mut labels: Vec<_> = self.parts.keys().map(|&index| devices[index].label()).collect();
        for label in self.restored.iter().flat_map(|restored| &restored.devices) {
            if !labels.contains(label) {
                labels.push(label.clone());
            }
        }
        labels
    }

    pub fn checkpoint(&self, devices: &[Device]) -> Checkpoint {
        let restored = self.restored.as_ref().map_or(1, |restored| restored.numbering);
        Checkpoint {
            unit_sha256: self.unit.checksum(),
            kind: self.unit.kind().name(),
            numbering: self.search().map_or(restored, |search| search.numbering()),
            devices: self.labels(devices),
            done: self.done(),
        }
    }

    pub fn status(&self) -> JobStatus {
        let share = self.all_parts().map(|part| part.share).sum::<f64>().min(1.0);
        let work = self.all_parts().map(|part| part.found.work).fold(0, u64::saturating_add);
        let steps = self.all_parts().map(|part| part.batches).sum::<u64>() as f64 * LEAST_STEP;
        JobStatus {
            job: self.id,
            started: self.started.is_some(),
            fraction: (fraction(work as f64, share, self.estimated_work) + steps).min(1.0),
            inspected: if self.unit.kind().counts_polynomials() { work } else { 0 },
            work,
        }
    }

    pub fn finish(self, devices: String) -> Finished {
        let (done, search) = (self.done(), self.search().expect("a finished job has begun"));
        let rest = done.slices.complement(&search.whole());
        assert!(rest.is_some_and(|rest| rest.is_empty()), "every position has been searched");
        Finished {
            job: self.id,
            outcome: search.finish(done.found),
            devices,
            elapsed: self.started.map_or(Duration::ZERO, |started| started.elapsed()),
            host_time: self.host_time,
        }
    }
}

/// The finished share of a job's work, when slices of an estimated `share` have held `work`.
///
/// The work that was counted takes the place of its estimate, both in itself and in the estimate
/// of the whole, so a poor estimate matters less as the job goes on.
fn fraction(work: f64, share: f64, estimated_work: f64) -> f64 {
    let rest = (1.0 - share) * (work + (1.0 - share) * estimated_work);
    if share > 0.0 && work + rest > 0.0 { work / (work + rest) } else { share }
}

#[cfg(test)]
mod tests {
    use super::fraction;

    #[test]
    fn progress_follows_the_work_and_not_the_empty_slices() {
        assert!((fraction(250.0, 0.25, 1000.0) - 0.25).abs() < 1e-12);
        assert!(fraction(6e8, 0.05, 1e15) < 1e-6);
        assert_eq!([fraction(7.0, 1.0, 1000.0), fraction(0.0, 0.5, 0.0)], [1.0, 0.5]);
    }
}
