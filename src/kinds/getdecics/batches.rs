//! The row sieve and the reference as batches that the engine can drive.

use std::sync::{Arc, Mutex};

use super::gpu;
use super::result::DecicResult;
use super::search::WorkEstimate;
use super::sieve::{CUBE_BUDGET, Capacity, CubeCache, RowBatch, RowSearch, SieveOutput, reference};
use crate::device::{Fault, Isa, Slot, WrongAnswer};
use crate::work::{
    Batch, Checksum, Outcome, PartialResult, Position, Profile, Resources, Search, Slice, Target,
    timed,
};

/// A CPU's batch takes about 50 ms. Larger ones leave a core's second-level cache and end a job
/// less evenly; smaller ones pay more for their audit.
const CPU_CAPACITY: Capacity = Capacity { bundles: 1 << 13, triples: 1 << 17, volume: 1 << 27 };
/// The cost of building one entry of a cube on a GPU. On a CPU it is 1.
const GPU_ENTRY_COST: f64 = 0.25;
/// Even a tiny search uses this many pattern primes, whose cubes cost next to nothing, so that the
/// known-answer test meets every stage.
const LEAST_DEPTH: u32 = 2;
/// The reference inspects about this many polynomials in one batch.
const REFERENCE_BUDGET: u64 = 100_000;

pub(super) struct PreparedUnit {
    pub search: RowSearch,
    pub estimate: WorkEstimate,
    pub sha256: Checksum,
}

impl Search for PreparedUnit {
    fn whole(&self) -> Slice {
        self.search.layout.whole()
    }

    fn share_before(&self, position: Position) -> f64 {
        self.estimate.share_before(position)
    }

    fn new_batch(self: Arc<Self>, target: Target, resources: &Resources) -> Box<dyn Batch> {
        let (cpu, capacity) = match target {
            Target::Reference => return Box::new(ReferenceBatch(self, PartialResult::default())),
            Target::Cpu(isa) => (Some(isa), CPU_CAPACITY),
            Target::Gpu { volume } => (None, gpu::capacity(volume)),
        };
        let memory = resources.get(|| Memory {
            cubes: CubeCache::new(CUBE_BUDGET.min(resources.memory)),
            spare: Mutex::default(),
        });
        let rows = memory.spare.lock().ok().and_then(|mut spare| spare.pop()).unwrap_or_default();
        let output = SieveOutput::default();
        Box::new(SieveBatch { unit: self, cpu, capacity, memory, rows, output })
    }

    fn finish(&self, found: PartialResult) -> Outcome {
        DecicResult::new(self.search.unit.field, found).into_outcome(self.sha256)
    }
}

/// What the batches of all units share.
struct Memory {
    cubes: CubeCache,
    /// Emptied batches, kept for their allocations.
    spare: Mutex<Vec<RowBatch>>,
}

struct SieveBatch {
    unit: Arc<PreparedUnit>,
    /// The instruction set that sieves the batch, unless a GPU does.
    cpu: Option<Isa>,
    capacity: Capacity,
    memory: Arc<Memory>,
    rows: RowBatch,
    output: SieveOutput,
}

impl Batch for SieveBatch {
    fn fill(&mut self, slice: &Slice) -> Position {
        let (search, capacity) = (&self.unit.search, self.capacity);
        match self.cpu {
            Some(isa) => self.rows.list(search, slice, capacity, isa),
            None => self.rows.list_for_gpu(search, slice, [gpu::pair_capacity(capacity), capacity]),
        }
    }

    fn close(&mut self, share: f64) {
        let (cost, bytes) = match self.cpu {
            Some(_) => (1.0, self.memory.cubes.budget()),
            // An entry is twice as large on a GPU.
            None => (GPU_ENTRY_COST, CUBE_BUDGET / 2),
        };
        let parameters = &self.unit.search.parameters;
        self.rows.plant_canary();
        let least = LEAST_DEPTH.min(parameters.pattern_count);
        self.rows.depth = parameters.best_depth(&self.rows, share * cost, bytes).max(least);
    }

    fn volume(&self) -> u64 {
        self.rows.volume
    }

    fn run_on_host(&mut self) {
        let isa = self.cpu.expect("the batch was filled for a CPU");
        self.output = isa.sieve(&self.unit.search.parameters, &self.rows, &self.memory.cubes);
    }

    fn run_on_gpu(&mut self, slot: &mut dyn Slot) -> Result<(), Fault> {
        self.output = gpu::sieve(slot, &self.unit.search.parameters, &self.rows)?;
        Ok(())
    }

    fn verify(&mut self, audit: bool, profile: &mut Profile) -> Result<PartialResult, WrongAnswer> {
        let Self { unit, rows, output, .. } = self;
        let (search, auditor) = (&unit.search, self.cpu.map_or_else(Isa::fastest, Isa::auditor));
        let seconds = &mut profile.stage_seconds;
        let found = timed(&mut seconds.exact_tests, || rows.verify(search, output, auditor))?;
        if audit && !rows.bundles.is_empty() {
            let bundle = fastrand::u32(..rows.pairs.len() as u32);
            timed(&mut seconds.audit, || rows.audit(search, output, bundle, auditor))?;
        }
        profile.count("triples", rows.triple_count as u64);
        profile.count("near_a_bound", output.borderline.len() as u64);
        profile.count("after_patterns", output.after_patterns);
        profile.count("after_confirming", output.survivors.len() as u64);
        Ok(counted(found, profile))
    }
}

impl Drop for SieveBatch {
    fn drop(&mut self) {
        self.rows.clear();
        if let Ok(mut spare) = self.memory.spare.lock() {
            spare.push(std::mem::take(&mut self.rows));
        }
    }
}

fn counted(found: PartialResult, profile: &mut Profile) -> PartialResult {
    profile.count("inspected", found.work);
    profile.count("flagged", found.records.len() as u64);
    found
}

/// The reference searches as it is filled, since only that shows when it has had enough.
struct ReferenceBatch(Arc<PreparedUnit>, PartialResult);

impl Batch for ReferenceBatch {
    fn fill(&mut self, slice: &Slice) -> Position {
        reference::search(&self.0.search, slice, REFERENCE_BUDGET, &mut self.1)
    }

    fn volume(&self) -> u64 {
        0
    }

    fn run_on_host(&mut self) {}

    fn run_on_gpu(&mut self, _: &mut dyn Slot) -> Result<(), Fault> {
        unreachable!("the reference runs on the host")
    }

    fn verify(&mut self, _: bool, profile: &mut Profile) -> Result<PartialResult, WrongAnswer> {
        Ok(counted(std::mem::take(&mut self.1), profile))
    }
}
