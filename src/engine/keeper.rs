//! The threads of the GPUs: one that looks for them, one that keeps each open while it is needed
//! and sound, and one for each batch in flight.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::claim::Claim;
use super::devices::Device;
use super::{DeviceState, IDLE_TIME, Shared, known};
use crate::device::{Absent, Fault, Gpu, Slot};
use crate::kinds::getdecics::sieve::search_all;

/// As [`Finder::look`](crate::device::Finder::look).
pub(super) type Look = Box<dyn FnMut(&mut dyn FnMut(Box<dyn Gpu>)) -> Absent + Send>;

/// The waits before a missing or failed GPU is tried again, which double up to the second.
const RETRY: [Duration; 2] = [Duration::from_secs(15), Duration::from_secs(120)];
/// A GPU that keeps failing in work costs a little each time, so it is tried more rarely.
const LONGEST_RETRY_AFTER_FAULTS: Duration = Duration::from_secs(3600);

/// Starts a keeper for each GPU. A daemon goes on looking, since a driver may load after it.
pub(super) fn look_for_gpus(shared: &Arc<Shared>, mut look: Look) {
    let mut wait = RETRY[0];
    loop {
        let absent = look(&mut |gpu| {
            let index = shared.update(|state| {
                state.devices.push(Device::gpu(gpu.card()));
                state.devices.len() - 1
            });
            shared.spawn("gpu", move |shared| keep(shared, index, gpu));
        });
        let is_complete = absent.reasons.is_empty();
        shared.update(|state| (state.probing, state.absent) = (false, absent));
        if is_complete || !shared.options.wait_for_devices || !shared.sleep(wait) {
            return;
        }
        wait = RETRY[1].min(2 * wait);
    }
}

fn keep(shared: &Shared, index: usize, mut gpu: Box<dyn Gpu>) {
    let mut wait = RETRY[0];
    loop {
        let opened_at = Instant::now();
        serve(shared, index, &mut *gpu);
        let mut state = shared.lock();
        let device = &state.devices[index];
        if device.is_alive() {
            // It was closed for being idle.
            while !state.stopped
                && (state.jobs.is_empty() || state.paused || state.devices[index].held)
            {
                state = shared.wait(state, None).0;
            }
            if state.stopped {
                return;
            }
            continue;
        }
        let longest =
            if device.status.inspected > 0 { LONGEST_RETRY_AFTER_FAULTS } else { RETRY[1] };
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
    let opened = match gpu.open() {
        Ok(opened) => opened,
        Err(fault) => return shared.update(|state| state.set_aside(index, &fault)),
    };
    let epoch = shared.update(|state| {
        let device = &mut state.devices[index];
        device.pipeline.open(&opened.shape);
        if device.status.state == DeviceState::Ready {
            device.status.state = DeviceState::Starting;
        }
        device.epoch
    });
    std::thread::scope(|scope| {
        for slot in opened.slots {
            let driver = Driver { shared, index, epoch, slot, tested_round: None };
            scope.spawn(move || shared.guard(|| driver.drive()));
        }
    });
    shared.update(|state| state.devices[index].pipeline.slots = 0);
}

/// The thread of one slot.
struct Driver<'a> {
    shared: &'a Shared,
    index: usize,
    epoch: u64,
    slot: Box<dyn Slot>,
    tested_round: Option<u64>,
}

enum Turn {
    Test,
    Sieve(Box<Claim>),
}

impl Driver<'_> {
    fn drive(mut self) {
        while let Some(turn) = self.wait_for_turn() {
            let passed = match turn {
                Turn::Test => self.take_test(),
                Turn::Sieve(claim) => self.sieve(*claim),
            };
            if !passed {
                // The other slots may be waiting, even if the fault was not news.
                self.shared.update(|state| state.devices[self.index].pipeline.slots = 0);
            }
        }
    }

    /// `None` when the GPU is to be closed.
    fn wait_for_turn(&mut self) -> Option<Turn> {
        let mut state = self.shared.lock();
        loop {
            let (stopped, paused, round) = (state.stopped, state.paused, state.test_round);
            let most_running = if state.gpu_rest > 0 { 1 } else { usize::MAX };
            let device = &mut state.devices[self.index];
            let pipeline = &mut device.pipeline;
            if stopped || device.epoch != self.epoch || pipeline.slots == 0 {
                return None;
            }
            if self.tested_round.replace(round) != Some(round) {
                return Some(Turn::Test);
            }
            let rest =
                pipeline.rest_until.and_then(|end| end.checked_duration_since(Instant::now()));
            if !paused
                && rest.is_none()
                && pipeline.running < most_running
                && let Some(claim) = pipeline.listed.pop_front()
            {
                pipeline.running += 1;
                return Some(Turn::Sieve(claim.into()));
            }
            let timed_out;
            (state, timed_out) = self.shared.wait(state, Some(rest.unwrap_or(IDLE_TIME)));
            if timed_out && rest.is_none() && state.devices[self.index].pipeline.running == 0 {
                drop(state);
                self.shared.update(|state| {
                    state.devices[self.index].pipeline.slots = 0;
                    state.drain(self.index);
                });
                return None;
            }
        }
    }

    fn take_test(&mut self) -> bool {
        let capacity = self.shared.lock().devices[self.index].pipeline.capacity();
        let result = known::test(|search| {
            search_all(search, capacity, known::DEPTH, |batch| self.slot.sieve(batch))
        });
        self.shared.update(|state| match &result {
            Ok(()) => state.pass(self.index, self.epoch),
            Err(fault) => state.set_aside(self.index, fault),
        });
        result.is_ok()
    }

    fn sieve(&mut self, mut claim: Claim) -> bool {
        let start = Instant::now();
        let result: Result<_, Fault> = self.slot.sieve(claim.batch.view(&claim.search.plan));
        let (took, passed) = (start.elapsed(), result.is_ok());
        claim.profile.stage_seconds.sieving = took.as_secs_f64();
        self.shared.update(|state| {
            let (rest, pipeline) =
                (u32::from(state.gpu_rest), &mut state.devices[self.index].pipeline);
            pipeline.running -= 1;
            pipeline.adapt(claim.batch.volume, took);
            pipeline.rest_until = (rest > 0).then(|| Instant::now() + took * rest / (100 - rest));
            match result {
                Ok(harvest) => state.sieved.push_back((claim, harvest)),
                Err(fault) => state.report(claim, Err(fault)),
            }
        });
        passed
    }
}
