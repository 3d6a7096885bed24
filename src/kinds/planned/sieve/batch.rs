//! The plane sieve as a search that the engine can drive.

use std::sync::{Arc, Mutex, PoisonError};

use super::block::Capacity;
use super::costs::Costs;
use super::gpu::Answer;
use super::layout::Layout;
use super::listing::{Lister, Terms};
use super::planes::Sieved;
use super::screen::Screen;
use super::{cpu, gpu, plain, points};
use crate::device::{Fault, Isa, Slot, WrongAnswer};
use crate::kinds::planned::exact::Decider;
use crate::kinds::planned::outcome::{finish, record};
use crate::kinds::planned::unit::PlannedUnit;
use crate::math::Quintic;
use crate::work::{
    Batch, Outcome, PartialResult, Position, Profile, Resources, Search, Slice, Target, timed,
};

/// A CPU's batch takes about 50 ms, and its planes stay in a second-level cache.
const CPU_CAPACITY: Capacity = Capacity { listing: 2e7, sieving: 4e7, bytes: 1 << 19 };
/// The reference has no costs to go by.
const REFERENCE_CAPACITY: Capacity = Capacity { listing: 2e5, sieving: 0.0, bytes: 1 << 16 };
/// A GPU's volume for each nanosecond of [`Costs::GPU`].
const VOLUME_PER_COST: f64 = 25.0;

/// Computes what the batches of a unit share.
pub(crate) fn prepare(unit: Arc<PlannedUnit>) -> Arc<dyn Search> {
    let (layout, decider) = (Layout::new(&unit.family), Decider::new(&unit.family));
    let points = points(&unit.family) / f64::from(unit.parts);
    Arc::new(PlaneSearch { unit, layout, decider, points })
}

struct PlaneSearch {
    unit: Arc<PlannedUnit>,
    layout: Layout,
    decider: Decider,
    points: f64,
}

/// Emptied listers, kept for their allocations.
#[derive(Default)]
struct Spares(Mutex<Vec<Lister>>);

impl Search for PlaneSearch {
    /// A search with no pair still has one item, so that it has a batch.
    fn whole(&self) -> Slice {
        Position::before(0)..Position::before(self.layout.items.max(1).into())
    }

    fn share_before(&self, position: Position) -> f64 {
        if position == Position::before(0) { 0.0 } else { self.layout.share_before(position) }
    }

    fn new_batch(self: Arc<Self>, target: Target, resources: &Resources) -> Box<dyn Batch> {
        let (costs, capacity, isa) = match target {
            Target::Reference => (Costs::REFERENCE, REFERENCE_CAPACITY, Isa::fastest()),
            Target::Cpu(isa) => (Costs::CPU_WITH_SCREEN, CPU_CAPACITY, isa),
            Target::Gpu { volume } => {
                let sieving = volume as f64 / VOLUME_PER_COST;
                (Costs::GPU, Capacity { listing: 5e7, sieving, bytes: gpu::BYTES }, Isa::fastest())
            }
        };
        let spares = resources.get(Spares::default);
        let lister =
            spares.0.lock().unwrap_or_else(PoisonError::into_inner).pop().unwrap_or_default();
        let terms = Terms { part: [self.unit.part, self.unit.parts], costs, capacity, isa };
        let (canaries, answer) = (Vec::new(), Answer::Sieved(Sieved::default()));
        Box::new(PlaneBatch {
            search: self,
            target,
            terms,
            spares,
            lister,
            share: 0.0,
            canaries,
            answer,
        })
    }

    fn finish(&self, found: PartialResult) -> Outcome {
        finish(&self.unit, found)
    }
}

struct PlaneBatch {
    search: Arc<PlaneSearch>,
    target: Target,
    terms: Terms,
    spares: Arc<Spares>,
    lister: Lister,
    share: f64,
    canaries: Vec<Quintic>,
    answer: Answer,
}

impl Batch for PlaneBatch {
    fn fill(&mut self, slice: &Slice) -> Position {
        match self.search.layout.items {
            0 => slice.end,
            _ => self.lister.list(&self.search.layout, slice, &self.terms),
        }
    }

    fn close(&mut self, share: f64) {
        self.share = share;
        if let Some(target) = self.search.layout.targets.get(self.lister.target) {
            let (planes, mut rng) = (&mut self.lister.blocks.planes, fastrand::Rng::new());
            planes.choose_tallied(&mut rng);
            self.canaries =
                planes.plant_canaries(self.search.layout.geometry.field, &target.steps, &mut rng);
        }
    }

    fn volume(&self) -> u64 {
        let volume = (self.lister.blocks.sieving_cost * VOLUME_PER_COST) as u64;
        volume.max(
            self.lister.blocks.planes.small.len() as u64
                + self.lister.blocks.planes.large.len() as u64,
        )
    }

    fn run_on_host(&mut self) {
        let Some(target) = self.search.layout.targets.get(self.lister.target) else { return };
        let (steps, planes) = (&target.steps, &self.lister.blocks.planes);
        self.answer = Answer::Sieved(match self.target {
            Target::Reference => plain::sieve_all(steps, planes),
            _ => {
                self.lister.screen_patterns = steps.screen.as_ref().map(Screen::patterns);
                cpu::sieve(self.terms.isa, steps, planes)
            }
        });
    }

    fn run_on_gpu(&mut self, slot: &mut dyn Slot) -> Result<(), Fault> {
        let steps = &self.search.layout.targets[self.lister.target].steps;
        self.answer = gpu::sieve(slot, steps, &self.lister.blocks.planes)?;
        Ok(())
    }

    fn verify(&mut self, audit: bool, profile: &mut Profile) -> Result<PartialResult, WrongAnswer> {
        let PlaneSearch { layout, decider, points, .. } = &*self.search;
        let work = (self.share * points).round() as u64;
        let Some(target) = layout.targets.get(self.lister.target) else {
            return Ok(PartialResult { work, records: Vec::new() });
        };
        let (steps, blocks, seconds) =
            (&target.steps, &self.lister.blocks, &mut profile.stage_seconds);
        let planes = &blocks.planes;
        let mut sieved = match std::mem::replace(&mut self.answer, Answer::TooLarge) {
            Answer::Sieved(sieved) => sieved,
            Answer::Listed(survivors, tally) => {
                gpu::read_survivors(steps, planes, &survivors, tally)?
            }
            refusal => {
                let sieved =
                    timed(&mut seconds.exact_tests, || cpu::sieve(self.terms.isa, steps, planes));
                let is_true =
                    matches!(refusal, Answer::TooLarge) || sieved.survivors.len() > gpu::SURVIVORS;
                WrongAnswer::unless(is_true, "it counted more survivors than there are")?;
                sieved
            }
        };
        let has_canaries = self.canaries.iter().all(|canary| sieved.survivors.contains(canary));
        WrongAnswer::unless(has_canaries, "it lost a survivor")?;
        if audit {
            timed(&mut seconds.audit, || planes.audit(steps, &sieved))?;
        }
        let records = timed(&mut seconds.exact_tests, || {
            let arithmetic = (layout.geometry.field, &layout.family.primes()[..]);
            for (special, plane) in &blocks.special_planes {
                special.sieve(arithmetic, (steps, planes, plane), &mut sieved.survivors);
            }
            // A device that errs, or a canary's plane, may give a quintic of another part.
            let [part, parts] = self.terms.part;
            let belongs = |g: &&Quintic| decider.accepts(g) && super::part_of(g, parts) == part;
            sieved.survivors.iter().filter(belongs).map(record).collect()
        });
        profile.count("small_planes", planes.small.len() as u64);
        profile.count("large_planes", planes.large.len() as u64);
        profile.count("special_planes", blocks.special_planes.len() as u64);
        profile.count("sieved_points", blocks.points as u64);
        profile.count("survivors", sieved.survivors.len() as u64);
        Ok(PartialResult { work, records })
    }
}

impl Drop for PlaneBatch {
    fn drop(&mut self) {
        self.lister.blocks.clear();
        let mut spares = self.spares.0.lock().unwrap_or_else(PoisonError::into_inner);
        spares.push(std::mem::take(&mut self.lister));
    }
}
