//! The host's threads. Each settles what GPUs have answered, or else lists a batch for one, or
//! else searches on the CPU.

use std::sync::Arc;

use super::claim::{Claim, TableTerms};
use super::devices::{Device, HostEngine};
use super::job::{Job, Stage};
use super::profile::timed;
use super::state::State;
use super::{IDLE_TIME, Shared, known};
use crate::device::{Fault, release_memory};
use crate::kinds::getdecics::sieve::{
    Capacity, Findings, Harvest, Isa, Search, TABLE_BUDGET, reference, search_all,
};
use crate::kinds::getdecics::unit::Unit;

/// About 50 ms of a core. Larger batches leave its second-level cache and end a job less evenly;
/// smaller ones pay more for their audit.
const CPU_BATCH: Capacity = Capacity { bundles: 1 << 13, triples: 1 << 17, volume: 1 << 27 };
const GPU_TABLES: TableTerms = TableTerms { bytes: TABLE_BUDGET, cost: 0.25 };
/// The host's own device, if it has one.
const HOST: usize = 0;

enum Task {
    Test(HostEngine, u64),
    Prepare(u64, Arc<Unit>),
    Settle(Claim, Harvest),
    Feed(Claim, Capacity),
    Search(Claim, HostEngine),
}

pub(super) fn work(shared: &Shared) {
    let mut tested_round = None;
    while let Some(task) = wait_for_task(shared, &mut tested_round) {
        match task {
            Task::Test(engine, epoch) => {
                let result = take_test(shared, engine);
                shared.update(|state| match result {
                    Ok(()) => state.pass(HOST, epoch),
                    Err(fault) => state.set_aside(HOST, &fault),
                });
            }
            Task::Prepare(serial, unit) => {
                let search = Search::new(unit);
                shared.update(|state| state.job(serial).map(|job| job.begin(search)));
            }
            Task::Settle(mut claim, harvest) => {
                let result = claim.conclude(harvest, Isa::fastest());
                shared.update(|state| state.report(claim, result));
            }
            Task::Feed(mut claim, capacity) => {
                claim.list(shared, Isa::fastest(), capacity, GPU_TABLES);
                shared.update(|state| hand_over(state, claim));
            }
            Task::Search(mut claim, engine) => {
                let result = search(shared, &mut claim, engine);
                shared.update(|state| {
                    state.searching -= 1;
                    state.report(claim, result);
                });
            }
        }
    }
}

/// `None` when the engine stops.
fn wait_for_task(shared: &Shared, tested_round: &mut Option<u64>) -> Option<Task> {
    let mut state = shared.lock();
    while !state.stopped {
        if let Some(task) = next_task(&mut state, shared.threads, tested_round) {
            return Some(task);
        }
        let (holds_memory, timed_out);
        holds_memory = !state.spare.is_empty();
        (state, timed_out) = shared.wait(state, holds_memory.then_some(IDLE_TIME));
        if timed_out && !state.spare.is_empty() {
            state.spare.clear();
            shared.tables.clear();
            release_memory();
        }
    }
    None
}

fn next_task(state: &mut State, threads: usize, tested_round: &mut Option<u64>) -> Option<Task> {
    if let Some((claim, harvest)) = state.sieved.pop_front() {
        return Some(Task::Settle(claim, harvest));
    }
    let host = state.devices.get(HOST).filter(|device| device.is_alive());
    let host_engine = host.and_then(|device| device.host_engine);
    if let Some(engine) = host_engine
        && tested_round.replace(state.test_round) != Some(state.test_round)
    {
        return Some(Task::Test(engine, state.devices[HOST].epoch));
    }
    if state.paused {
        return None;
    }
    // OpenCL on a CPU takes the cores that feed a real GPU, so it stands by while there is one.
    let has_real_gpu =
        state.devices.iter().any(|device| !device.is_cpu && device.is_alive() && !device.held);
    let is_fed = |device: &Device| {
        device.host_engine.is_none() && device.takes_work() && !(device.is_cpu && has_real_gpu)
    };
    let gpus = || (0..).zip(&state.devices).filter(|(_, device)| is_fed(device));
    let backlog = |gpu: &Device| gpu.pipeline.being_listed + gpu.pipeline.listed.len();
    let wanted = |gpu: &Device| if state.gpu_rest > 0 { 2 } else { threads + gpu.pipeline.slots };
    let hungry =
        gpus().filter(|(_, gpu)| backlog(gpu) < wanted(gpu)).min_by_key(|(_, gpu)| backlog(gpu));
    // One thread is kept free for the GPUs, which are worth many.
    let may_search = gpus().next().is_none() || state.searching + 1 < threads;
    let hungry = hungry.map(|(index, _)| index);
    let device = match hungry {
        Some(gpu) => gpu,
        None if host_engine.is_some() && state.devices[HOST].takes_work() && may_search => HOST,
        None => return None,
    };

    let has_work = |job: &Job| !job.pending.is_empty() || matches!(job.stage, Stage::Queued);
    // Threads that list one job together each end it with a short batch, which wastes a GPU.
    let is_free = |job: &Job| hungry.is_some() && job.listers == 0 && has_work(job);
    let index =
        state.jobs.iter().position(is_free).or_else(|| state.jobs.iter().position(has_work))?;
    let job = &mut state.jobs[index];
    if let Stage::Queued = job.stage {
        job.stage = Stage::Preparing;
        return Some(Task::Prepare(job.serial, job.unit.clone()));
    }
    let claim = state.claim(index, device);
    let device = &mut state.devices[device];
    Some(if let Some(engine) = device.host_engine {
        state.searching += 1;
        Task::Search(claim, engine)
    } else {
        device.pipeline.being_listed += 1;
        state.jobs[index].listers += 1;
        Task::Feed(claim, device.pipeline.capacity())
    })
}

fn hand_over(state: &mut State, claim: Claim) {
    let is_valid = state.is_valid(claim.ticket);
    if let Some(job) = state.job(claim.ticket.serial) {
        job.listers -= 1;
    }
    let gpu = &mut state.devices[claim.ticket.device];
    gpu.pipeline.being_listed -= 1;
    if claim.slices.is_empty() || !is_valid || !gpu.takes_work() {
        state.give_back(claim);
    } else if claim.batch.bundles.is_empty() {
        state.report(claim, Ok(Findings::default()));
    } else {
        gpu.pipeline.listed.push_back(claim);
    }
}

fn search(shared: &Shared, claim: &mut Claim, engine: HostEngine) -> Result<Findings, Fault> {
    let HostEngine::Sieve(isa) = engine else { return Ok(claim.search_plainly(shared)) };
    claim.list(shared, isa, CPU_BATCH, TableTerms { bytes: shared.tables.budget(), cost: 1.0 });
    let view = claim.batch.view(&claim.search.plan);
    let harvest =
        timed(&mut claim.profile.stage_seconds.sieving, || isa.sieve(view, &shared.tables));
    claim.conclude(harvest, isa.auditor())
}

/// Every thread takes the test, since each may run on another core.
fn take_test(shared: &Shared, engine: HostEngine) -> Result<(), Fault> {
    known::test(|search| match engine {
        HostEngine::Sieve(isa) => {
            search_all(
                search,
                CPU_BATCH,
                known::DEPTH,
                |batch| Ok(isa.sieve(batch, &shared.tables)),
            )
        }
        HostEngine::Reference => Ok(reference::search_all(search)),
    })
}
