//! Some slices of a job on their way through the stages: listed, sieved, settled and audited.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Shared;
use super::profile::{Profile, timed};
use super::slices::Slices;
use crate::device::Fault;
use crate::kinds::getdecics::search::{Place, Slice};
use crate::kinds::getdecics::sieve::{Batch, Capacity, Findings, Harvest, Isa, Search, reference};

/// Pair numbers are taken from a job at least and at most this many at a time. Others cannot have
/// them until they are listed or given back.
const PAIRS: [u128; 2] = [1 << 9, 1 << 16];
/// Where candidates are sparse a batch is closed after this long, so that progress is recorded.
const PATIENCE: Duration = Duration::from_millis(50);
/// The reference engine inspects about this many polynomials for one claim.
const REFERENCE_BUDGET: u64 = 100_000;

/// Whose a claim is.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ticket {
    pub serial: u64,
    pub device: usize,
    pub epoch: u64,
}

/// What a device has for tables.
#[derive(Clone, Copy)]
pub(super) struct TableTerms {
    pub bytes: usize,
    /// Of building an entry, against the survivors that it spares, relative to a CPU.
    pub cost: f64,
}

pub(super) struct Claim {
    pub ticket: Ticket,
    pub search: Arc<Search>,
    pub slices: Slices,
    pub batch: Batch,
    pub profile: Profile,
    pub is_audited: bool,
}

impl Claim {
    /// Gives `consume` pending slices of the job until it stops short of the end of one.
    fn gather(&mut self, shared: &Shared, mut consume: impl FnMut(&Slice, &mut Batch) -> Place) {
        let (start, serial, mut pairs) = (Instant::now(), self.ticket.serial, PAIRS[0]);
        loop {
            let Some(slice) = shared.lock().job(serial).and_then(|job| job.pending.take(pairs))
            else {
                return;
            };
            let (before, stop) = (start.elapsed(), consume(&slice, &mut self.batch));
            self.slices.insert(slice.start..stop);
            if stop < slice.end {
                shared.update(|state| {
                    state.job(serial).map(|job| job.pending.insert(stop..slice.end))
                });
                return;
            }
            let now = start.elapsed();
            if now > PATIENCE {
                return;
            }
            if now - before < Duration::from_micros(100) {
                pairs = PAIRS[1].min(2 * pairs);
            }
        }
    }

    /// Fills the batch.
    pub fn list(&mut self, shared: &Shared, isa: Isa, capacity: Capacity, tables: TableTerms) {
        let (search, mut seconds) = (self.search.clone(), 0.0);
        timed(&mut seconds, || {
            self.gather(shared, |slice, batch| batch.list(&search, slice, capacity, isa))
        });
        self.batch.plant_canary();
        let share = self.slices.share_of(&search.layout.whole());
        self.batch.depth = search.plan.best_depth(&self.batch, share * tables.cost, tables.bytes);
        self.profile.stage_seconds.listing = seconds;
    }

    pub fn search_plainly(&mut self, shared: &Shared) -> Findings {
        let (search, mut seconds, mut found) = (self.search.clone(), 0.0, Findings::default());
        let step = |slice: &Slice, _: &mut Batch| {
            reference::search(&search, slice, REFERENCE_BUDGET, &mut found)
        };
        timed(&mut seconds, || self.gather(shared, step));
        self.profile.stage_seconds.exact_tests = seconds;
        found
    }

    /// Settles the device's answer exactly, and may audit a random bundle of it with `auditor`.
    pub fn conclude(&mut self, mut harvest: Harvest, auditor: Isa) -> Result<Findings, Fault> {
        let Self { search, batch, profile: Profile { stage_seconds: seconds, counts }, .. } = self;
        let findings =
            timed(&mut seconds.exact_tests, || batch.settle(search, &mut harvest, auditor))?;
        counts.batches = u64::from(!batch.bundles.is_empty());
        if self.is_audited && !batch.bundles.is_empty() {
            let bundle = fastrand::u32(..batch.listed_bundles());
            timed(&mut seconds.audit, || batch.audit(search, &harvest, bundle, auditor))?;
            counts.audits = 1;
        }
        counts.triples = batch.triples.len() as u64;
        counts.near_a_bound = harvest.doubts.len() as u64;
        counts.after_patterns = harvest.after_patterns;
        counts.after_confirming = harvest.survivors.len() as u64;
        Ok(findings)
    }
}
