//! The account of one unit: every place of its search is pending, claimed or in one part.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::slices::Slices;
use super::{Checkpoint, Finished, JobId, JobStatus};
use crate::kinds::getdecics::search::Slice;
use crate::kinds::getdecics::sieve::{Findings, Search};
use crate::kinds::getdecics::unit::Unit;

/// Finished slices, and what they held.
#[derive(Clone, Debug, Default)]
pub(super) struct Part {
    pub slices: Slices,
    pub findings: Findings,
}

impl Part {
    fn join(&mut self, other: &Self) {
        self.slices.join(&other.slices);
        self.findings.join(&other.findings);
    }
}

pub(super) enum Stage {
    Queued,
    Preparing,
    Searching(Arc<Search>),
}

pub(super) struct Job {
    pub id: JobId,
    /// Unlike `id`, never used again.
    pub serial: u64,
    pub unit: Arc<Unit>,
    pub stage: Stage,
    pub pending: Slices,
    /// Claims that have been neither completed nor given back.
    pub claims: usize,
    /// Threads that are listing it for a GPU.
    pub listers: usize,
    pub host_time: Duration,
    started: Option<Instant>,
    restored: Part,
    /// By device, so that the work of one that errs can be undone.
    parts: BTreeMap<usize, Part>,
}

impl Job {
    pub fn new(id: JobId, serial: u64, unit: Arc<Unit>, resume: Option<Checkpoint>) -> Self {
        let resume = resume.filter(|checkpoint| checkpoint.unit_sha256 == unit.sha256);
        Self {
            id,
            serial,
            unit,
            stage: Stage::Queued,
            pending: Slices::default(),
            claims: 0,
            listers: 0,
            host_time: Duration::ZERO,
            started: None,
            restored: resume.map(|checkpoint| checkpoint.done).unwrap_or_default(),
            parts: BTreeMap::new(),
        }
    }

    pub fn begin(&mut self, search: Search) {
        let whole = search.layout.whole();
        self.pending = self.restored.slices.complement(&whole).unwrap_or_else(|| {
            self.restored = Part::default();
            Slices::default().complement(&whole).expect("the whole holds the empty set")
        });
        self.stage = Stage::Searching(Arc::new(search));
        self.started = Some(Instant::now());
    }

    pub fn complete(&mut self, device: usize, part: &Part) {
        self.claims -= 1;
        self.parts.entry(device).or_default().join(part);
    }

    pub fn give_back(&mut self, slices: &Slices) {
        self.claims -= 1;
        self.pending.join(slices);
    }

    /// Makes all that `device` did pending again.
    pub fn undo(&mut self, device: usize) {
        if let Some(part) = self.parts.remove(&device) {
            self.pending.join(&part.slices);
        }
    }

    fn whole(&self) -> Option<Slice> {
        let Stage::Searching(search) = &self.stage else { return None };
        Some(search.layout.whole())
    }

    fn all_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.values().chain([&self.restored])
    }

    fn done(&self) -> Part {
        let mut done = Part::default();
        self.all_parts().for_each(|part| done.join(part));
        done
    }

    pub fn is_finished(&self) -> bool {
        self.whole().is_some() && self.pending.is_empty() && self.claims == 0
    }

    pub fn devices(&self) -> impl Iterator<Item = usize> {
        self.parts.keys().copied()
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { unit_sha256: self.unit.sha256, done: self.done() }
    }

    pub fn status(&self) -> JobStatus {
        let share = |whole| self.all_parts().map(|part| part.slices.share_of(&whole)).sum();
        JobStatus {
            job: self.id,
            started: self.started.is_some(),
            fraction: self.whole().map_or(0.0, share).min(1.0),
            inspected: self.all_parts().map(|part| part.findings.inspected).sum(),
        }
    }

    pub fn finish(self, devices: String) -> Finished {
        let (done, whole) = (self.done(), self.whole().expect("a finished job has begun"));
        let rest = done.slices.complement(&whole);
        assert!(rest.is_some_and(|rest| rest.is_empty()), "every place has been searched");
        Finished {
            job: self.id,
            outcome: done.findings.into_outcome(self.unit.field),
            devices,
            elapsed: self.started.map_or(Duration::ZERO, |started| started.elapsed()),
            host_time: self.host_time,
        }
    }
}
