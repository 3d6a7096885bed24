//! Some slices of a job that are assigned to a device, and their batch.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Shared;
use super::job::Part;
use super::slices::Slices;
use crate::device::Fault;
use crate::work::{Batch, Kind, Profile, Search, Target, timed};

/// Items are taken from a job at least and at most this many at a time. Other threads cannot have
/// them until they are in a batch or given back.
const ITEMS: [u128; 2] = [1 << 9, 1 << 20];
/// More items are taken at a time while taking some lasts less than this.
const QUICK_FILL: Duration = Duration::from_micros(100);
/// Where work is sparse a batch is closed after this long, so that progress is recorded.
const FILL_TIMEOUT: Duration = Duration::from_millis(50);

/// Which job and which device some slices belong to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Owner {
    /// The job's serial number.
    pub serial: u64,
    pub kind: &'static dyn Kind,
    pub device: usize,
    /// The device's epoch when it was given the slices.
    pub epoch: u64,
    pub is_audited: bool,
}

pub(super) struct Assignment {
    pub owner: Owner,
    pub slices: Slices,
    /// The estimated share of the job's work that the slices hold.
    share: f64,
    pub batch: Box<dyn Batch>,
    pub profile: Profile,
}

impl Assignment {
    /// Takes pending slices of the owner's job until a batch for `target` is full.
    pub fn fill(shared: &Shared, owner: Owner, search: Arc<dyn Search>, target: Target) -> Self {
        let mut batch = search.clone().new_batch(target, &shared.resources);
        let (start, mut slices, mut items) = (Instant::now(), Slices::default(), ITEMS[0]);
        let take = |items| shared.lock().job(owner.serial).and_then(|job| job.pending.take(items));
        while let Some(slice) = take(items) {
            let (before, stop) = (start.elapsed(), batch.fill(&slice));
            slices.insert(slice.start..stop);
            if stop < slice.end {
                let rest = stop..slice.end;
                shared.update(|state| state.job(owner.serial).map(|job| job.pending.insert(rest)));
                break;
            }
            let now = start.elapsed();
            if now > FILL_TIMEOUT {
                break;
            }
            if now - before < QUICK_FILL {
                items = ITEMS[1].min(2 * items);
            }
        }
        let share = slices.share_of(&*search);
        batch.close(share);
        let mut profile = Profile::default();
        profile.stage_seconds.listing = start.elapsed().as_secs_f64();
        Self { owner, slices, share, batch, profile }
    }

    pub fn run_on_host(&mut self) {
        timed(&mut self.profile.stage_seconds.sieving, || self.batch.run_on_host());
    }

    /// Verifies the device's answer, and audits it if that is due.
    pub fn verify(mut self) -> Verified {
        let has_run = self.batch.volume() > 0;
        let is_audited = self.owner.is_audited && has_run;
        let found = self.batch.verify(is_audited, &mut self.profile).map_err(Fault::from);
        self.profile.count("batches", has_run.into());
        self.profile.count("audits", is_audited.into());
        let Self { owner, slices, share, profile, .. } = self;
        match found {
            Ok(found) => Verified {
                owner,
                part: Part { slices, share, batches: 1, found },
                profile,
                fault: None,
            },
            Err(fault) => {
                let part = Part { slices, ..Part::default() };
                Verified { owner, part, profile, fault: Some(fault) }
            }
        }
    }
}

/// What came of an assignment.
pub(super) struct Verified {
    pub owner: Owner,
    pub part: Part,
    pub profile: Profile,
    pub fault: Option<Fault>,
}
