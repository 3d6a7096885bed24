//! The host's threads, each of which does one task after another.

use super::assignment::Assignment;
use super::known_answers::{self, TestsTaken};
use super::scheduler::{HOST, Task, next_task};
use super::state::State;
use super::{IDLE_TIME, Shared};
use crate::device::release_memory;
use crate::work::Target;

pub(super) fn work(shared: &Shared) {
    // Every thread takes the known-answer tests, since each may run on another core.
    let mut tests = TestsTaken::default();
    while let Some(task) = wait_for_task(shared, &mut tests) {
        match task {
            Task::Test { kind, target, epoch } => {
                let result = known_answers::test(kind, target, &shared.resources, |batch| {
                    batch.run_on_host();
                    Ok(())
                });
                shared.update(|state| match result {
                    Ok(()) => state.pass(HOST, epoch, kind),
                    Err(fault) => state.set_aside(HOST, &fault),
                });
            }
            Task::Prepare(serial, unit) => {
                let (search, work) = (unit.prepare(), unit.estimated_work());
                shared.update(|state| state.job(serial).map(|job| job.begin(search, work)));
            }
            Task::Verify(assignment) => {
                let verified = assignment.verify();
                shared.update(|state| state.report(verified));
            }
            Task::Fill(owner, search, target @ Target::Gpu { .. }) => {
                let assignment = Assignment::fill(shared, owner, search, target);
                shared.update(|state| hand_over(state, assignment));
            }
            Task::Fill(owner, search, target) => {
                let mut assignment = Assignment::fill(shared, owner, search, target);
                assignment.run_on_host();
                let verified = assignment.verify();
                shared.update(|state| {
                    state.searching -= 1;
                    state.report(verified);
                });
            }
        }
    }
}

/// Returns `None` when the engine stops.
fn wait_for_task(shared: &Shared, tests: &mut TestsTaken) -> Option<Task> {
    let mut state = shared.lock();
    while !state.stopped {
        if let Some(task) = next_task(&mut state, shared.threads, tests) {
            return Some(task);
        }
        let timed_out;
        (state, timed_out) =
            shared.wait(state, (!shared.resources.is_empty()).then_some(IDLE_TIME));
        if timed_out && !shared.resources.is_empty() {
            shared.resources.clear();
            release_memory();
        }
    }
    None
}

/// Queues a filled batch for its GPU.
fn hand_over(state: &mut State, assignment: Assignment) {
    let (owner, is_valid) = (assignment.owner, state.is_valid(assignment.owner));
    if let Some(job) = state.job(owner.serial) {
        job.fillers -= 1;
    }
    let gpu = &mut state.devices[owner.device];
    gpu.pipeline.being_filled -= 1;
    if assignment.slices.is_empty() || !is_valid || !gpu.takes_work(owner.kind) {
        state.give_back(owner, &assignment.slices);
    } else if assignment.batch.volume() == 0 {
        state.answered.push_back(assignment);
    } else {
        gpu.pipeline.filled.push_back(assignment);
    }
}
