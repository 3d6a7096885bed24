//! The threads of the GPUs: one that looks for them, one that keeps each open while it is needed
//! and sound, and one for each batch in flight.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::assignment::Assignment;
use super::devices::Device;
use super::known_answers::{self, TestsTaken};
use super::{DeviceState, IDLE_TIME, Shared};
use crate::device::{Absent, Fault, Gpu, Slot};
use crate::work::{Kind, Target};

/// A function that looks for GPUs, as [`Finder::look`](crate::device::Finder::look) does.
pub(crate) type Look = Box<dyn FnMut(&mut dyn FnMut(Box<dyn Gpu>)) -> Absent + Send>;

/// The waits before a missing or failed GPU is tried again, which double up to the second.
const RETRY: [Duration; 2] = [Duration::from_secs(15), Duration::from_secs(120)];
/// A GPU that keeps failing in work costs a little each time, so it is tried more rarely.
const LONGEST_RETRY_AFTER_FAULTS: Duration = Duration::from_secs(3600);

/// A GPU that is paused or held is closed after this long, which frees its memory.
const CLOSE_WHEN_RESTING: Duration = Duration::from_secs(2);

/// Starts a thread for each GPU. A daemon goes on looking, since a driver may load after it.
pub(super) fn look_for_gpus(shared: &Arc<Shared>, mut look: Look) {
    let mut wait = RETRY[0];
    loop {
        let absent = look(&mut |gpu| {
            let index = shared.update(|state| {
                state.devices.push(Device::gpu(gpu.card()));
                state.devices.len() - 1
            });
            shared.spawn("gpu", move |shared| supervise(shared, index, gpu));
        });
        let is_complete = absent.reasons.is_empty();
        shared.update(|state| (state.probing, state.absent) = (false, absent));
        if is_complete || !shared.options.wait_for_devices || !shared.sleep(wait) {
            return;
        }
        wait = RETRY[1].min(2 * wait);
    }
}

/// Opens the GPU whenever it is needed, and tries it again after a fault.
fn supervise(shared: &Shared, index: usize, mut gpu: Box<dyn Gpu>) {
    let mut wait = RETRY[0];
    loop {
        let opened_at = Instant::now();
        serve(shared, index, &mut *gpu);
        let mut state = shared.lock();
        let device = &state.devices[index];
        if device.is_alive() {
            // It was closed for being idle, or after one of its programs failed to build.
            while !state.stopped
                && state.devices[index].status.state != DeviceState::Starting
                && (state.jobs.is_empty() || state.paused || state.devices[index].held)
            {
                state = shared.wait(state, None).0;
            }
            if state.stopped {
                return;
            }
            continue;
        }
        let longest = if device.kinds.values().any(|record| record.work > 0) {
            LONGEST_RETRY_AFTER_FAULTS
        } else {
            RETRY[1]
        };
        let is_lost = device.distrusted || !shared.options.wait_for_devices;
        drop(state);
        if opened_at.elapsed() > longest {
            wait = RETRY[0];
        }
        if is_lost || !shared.sleep(wait) {
            return;
        }
        wait = longest.min(2 * wait);
    }
}

/// Opens the GPU and drives it until it fails or falls idle.
fn serve(shared: &Shared, index: usize, gpu: &mut dyn Gpu) {
    let slots = match gpu.open() {
        Ok(slots) => slots,
        Err(fault) => return shared.update(|state| state.set_aside(index, &fault)),
    };
    let epoch = shared.update(|state| {
        let device = &mut state.devices[index];
        let is_retried = !device.is_alive();
        for record in device.kinds.values_mut() {
            record.is_tested = false;
            record.build_error.take_if(|_| is_retried);
        }
        device.pipeline.slots = slots.len();
        if device.status.state == DeviceState::Ready {
            device.status.state = DeviceState::Starting;
        }
        device.epoch
    });
    std::thread::scope(|scope| {
        for slot in slots {
            let thread = SlotThread { shared, index, epoch, slot, tests: TestsTaken::default() };
            scope.spawn(move || shared.guard(|| thread.run()));
        }
    });
    shared.update(|state| {
        let device = &mut state.devices[index];
        (device.pipeline.slots, device.status.is_building) = (0, false);
        state.drain(index);
    });
}

/// The thread of one slot.
struct SlotThread<'a> {
    shared: &'a Shared,
    index: usize,
    epoch: u64,
    slot: Box<dyn Slot>,
    tests: TestsTaken,
}

enum SlotTask {
    Test(&'static dyn Kind),
    Run(Box<Assignment>),
}

impl SlotThread<'_> {
    fn run(mut self) {
        while let Some(task) = self.wait_for_task() {
            let passed = match task {
                SlotTask::Test(kind) => self.take_test(kind),
                SlotTask::Run(assignment) => self.run_batch(*assignment),
            };
            if !passed {
                break;
            }
        }
        // This wakes the other slots' threads, which then end too.
        self.shared.update(|state| state.devices[self.index].pipeline.slots = 0);
    }

    /// Returns `None` when the GPU is to be closed.
    fn wait_for_task(&mut self) -> Option<SlotTask> {
        let mut state = self.shared.lock();
        loop {
            let device = &state.devices[self.index];
            if state.stopped || device.epoch != self.epoch || device.pipeline.slots == 0 {
                return None;
            }
            let is_resting = state.paused || device.held;
            if let Some(kind) = self.tests.next_due(&state, self.index) {
                return Some(SlotTask::Test(kind));
            }
            let (now, rest, has_jobs) =
                (Instant::now(), state.gpu_rest.into(), !state.jobs.is_empty());
            let device = &mut state.devices[self.index];
            let pipeline = &mut device.pipeline;
            let wait = if !is_resting && !pipeline.filled.is_empty() {
                match pipeline.duty.start(now, rest) {
                    Ok(()) => {
                        return pipeline.filled.pop_front().map(|next| SlotTask::Run(next.into()));
                    }
                    Err(wait) => wait,
                }
            } else {
                let limit = if is_resting { CLOSE_WHEN_RESTING } else { IDLE_TIME };
                let idle = now - *pipeline.last_used.get_or_insert(now);
                let is_needed = pipeline.duty.running > 0
                    || device.status.state == DeviceState::Starting
                    || (has_jobs && !is_resting);
                if idle >= limit && !is_needed {
                    return None;
                }
                limit.checked_sub(idle).unwrap_or(limit)
            };
            state = self.shared.wait(state, Some(wait)).0;
        }
    }

    fn take_test(&mut self, kind: &'static dyn Kind) -> bool {
        let (shared, index) = (self.shared, self.index);
        shared.lock().devices[index].status.is_building = true;
        let shape = self.slot.load(kind.gpu_program().expect("the device supports the kind"));
        shared.lock().devices[index].status.is_building = false;
        let volume = match shape {
            Ok(shape) => shape.first_volume,
            Err(fault) => {
                self.give_up_kind(kind, &fault);
                return false;
            }
        };
        let result =
            known_answers::test(kind, Target::Gpu { volume }, &shared.resources, |batch| {
                batch.run_on_gpu(&mut *self.slot)
            });
        shared.update(|state| {
            let device = &mut state.devices[index];
            device.pipeline.last_used = Some(Instant::now());
            let record = device.record(kind);
            if record.volume == 0 {
                record.volume = volume;
            }
            match &result {
                Ok(()) => state.pass(index, self.epoch, kind),
                Err(fault) => state.set_aside(index, fault),
            }
        });
        result.is_ok()
    }

    /// A program that cannot be built bars only its own kind, while another kind's may work.
    fn give_up_kind(&self, kind: &dyn Kind, fault: &Fault) {
        let kinds = self.shared.options.kinds;
        self.shared.update(|state| {
            let device = &mut state.devices[self.index];
            device.record(kind).build_error.get_or_insert_with(|| fault.to_string());
            match kinds.iter().find(|&other| device.lack_of_support(other).is_none()) {
                Some(other) => state.use_kind(other),
                None => state.set_aside(self.index, fault),
            }
        });
    }

    fn run_batch(&mut self, mut assignment: Assignment) -> bool {
        let start = Instant::now();
        let result = assignment.batch.run_on_gpu(&mut *self.slot);
        let end = Instant::now();
        assignment.profile.stage_seconds.sieving = (end - start).as_secs_f64();
        self.shared.update(|state| {
            let (rest, device) = (state.gpu_rest.into(), &mut state.devices[self.index]);
            device.pipeline.duty.end(end, rest);
            device.pipeline.last_used = Some(end);
            device.record(assignment.owner.kind).adapt(assignment.batch.volume(), end - start);
            match &result {
                Ok(()) => state.answered.push_back(assignment),
                Err(fault) => {
                    state.give_back(assignment.owner, &assignment.slices);
                    state.set_aside(self.index, fault);
                }
            }
        });
        result.is_ok()
    }
}
