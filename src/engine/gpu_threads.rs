//! The threads of the GPUs: one looks for them, and one for each keeps it open while it is needed
//! and decides what follows a fault.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::devices::Device;
use super::gpu_slots::{FailedStart, SlotThread};
use super::{DeviceState, Shared};
use crate::device::{Absent, Fault, Gpu};

/// A function that looks for GPUs, as [`Finder::look`](crate::device::Finder::look) does.
pub(crate) type Look = Box<dyn FnMut(&mut dyn FnMut(Box<dyn Gpu>)) -> Absent + Send>;

/// The waits before a missing or failed GPU is tried again, which double up to the second.
const RETRY: [Duration; 2] = [Duration::from_secs(15), Duration::from_secs(120)];
/// A GPU that keeps failing in work costs a little each time, so it is tried more rarely.
const LONGEST_RETRY_AFTER_FAULTS: Duration = Duration::from_secs(3600);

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
        let looks_again =
            absent.is_awaited || (absent.may_change && shared.options.wait_for_devices);
        shared.update(|state| (state.probing, state.absent) = (false, absent));
        if !looks_again || !shared.sleep(wait) {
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
        while let Some(failure) = serve(shared, index, &mut *gpu) {
            if !recover(shared, index, &mut *gpu, failure) {
                break;
            }
        }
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
        let (is_distrusted, kinds) = (device.distrusted, state.kinds.clone());
        drop(state);
        if is_distrusted {
            let programs = kinds.iter().filter_map(|kind| kind.gpu_program());
            programs.for_each(|program| _ = gpu.discard_kernels(program));
        }
        let is_lost = is_distrusted || !shared.options.wait_for_devices;
        if opened_at.elapsed() > longest {
            wait = RETRY[0];
        }
        if is_lost || !shared.sleep(wait) {
            return;
        }
        wait = longest.min(2 * wait);
        let kinds = &mut shared.lock().devices[index].kinds;
        kinds.values_mut().for_each(|record| record.build_error = None);
    }
}

/// Opens the GPU and drives it until it fails or falls idle. A failure to start is left to the caller.
fn serve(shared: &Shared, index: usize, gpu: &mut dyn Gpu) -> Option<FailedStart> {
    shared.lock().devices[index].started = Instant::now();
    let opened = gpu.open();
    show_driver(shared, index, gpu);
    let slots = match opened {
        Ok(slots) => slots,
        Err(fault) => {
            shared.update(|state| state.set_aside(index, &fault));
            return None;
        }
    };
    let epoch = shared.update(|state| {
        let device = &mut state.devices[index];
        device.kinds.values_mut().for_each(|record| record.is_tested = false);
        device.pipeline.slots = slots.len();
        if device.status.state == DeviceState::Ready {
            device.status.state = DeviceState::Starting;
        }
        device.epoch
    });
    let (sender, failures) = mpsc::channel();
    std::thread::scope(|scope| {
        for slot in slots {
            let thread = SlotThread::new(shared, index, epoch, slot, sender.clone());
            scope.spawn(move || shared.guard(|| thread.run()));
        }
    });
    shared.update(|state| {
        let device = &mut state.devices[index];
        (device.pipeline.slots, device.status.is_building) = (0, false);
        state.drain(index);
    });
    // A wrong answer counts before an error, and otherwise the first failure does.
    failures.try_iter().min_by_key(|failure| !matches!(failure.fault, Fault::Wrong(_)))
}

/// Names the device after the driver in use, unless results may already carry its label.
fn show_driver(shared: &Shared, index: usize, gpu: &dyn Gpu) {
    let device = &mut shared.lock().devices[index];
    if !device.has_passed_a_test() {
        let (old, new) = (&mut device.status, Device::gpu(gpu.card()).status);
        (old.id, old.device_id, old.name) = (new.id, new.device_id, new.name);
        (old.uuid, old.pci) = (new.uuid, new.pci);
    }
}

/// Deals with a program that did not build or did not pass its test, and says whether to open the
/// GPU again at once: with a new build in place of a cached one, through its next driver, or for
/// another kind.
fn recover(shared: &Shared, index: usize, gpu: &mut dyn Gpu, failure: FailedStart) -> bool {
    let FailedStart { kind, program, fault, is_build } = failure;
    let was_cached = gpu.discard_kernels(program);
    let state = shared.lock();
    if state.stopped || state.devices[index].distrusted {
        return false;
    } else if was_cached {
        tracing::warn!("{}: {fault}. Building its cached kernels again.", gpu.card().label());
        return true;
    }
    let device = &state.devices[index];
    let mut others = shared.options.kinds.iter().filter(|other| other.name() != kind.name());
    let other = others.find(|&other| is_build && device.lack_of_support(other).is_none());
    drop(state);
    // Every driver is tried before a kind is barred, since barring it may fail its jobs.
    let fault = match fault {
        wrong @ Fault::Wrong(_) => wrong,
        fault => match gpu.try_next_driver(fault) {
            Ok(()) => return true,
            Err(fault) => fault,
        },
    };
    show_driver(shared, index, gpu);
    shared.update(|state| match other {
        // A program that cannot be built bars only its own kind, while another kind's may work.
        Some(other) => {
            state.devices[index].record(kind).build_error = Some(fault.to_string());
            state.use_kind(other);
        }
        None => state.set_aside(index, &fault),
    });
    other.is_some()
}
