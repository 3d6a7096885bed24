//! Searching units of one kind on one device, as `bench` and `selftest` do.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use crate::device::{Choice, DeviceId, Finder};
use crate::engine::BlockingEngine;
use crate::work::{DEFAULT_KIND, Kind, Kinds};
use crate::{DeviceState, DeviceStatus, EngineOptions, Outcome, Selector, Unit};

/// One of the devices that the user's `--device` allows.
pub(crate) struct AllowedDevice {
    /// Options that select this device alone.
    pub options: EngineOptions,
    /// Whether the device needs minutes for a unit of the usual size.
    pub is_slow: bool,
}

pub(crate) fn allowed_devices(options: &EngineOptions) -> Result<Vec<AllowedDevice>> {
    let alone = |selector, is_slow| AllowedDevice {
        options: EngineOptions { selector, ..options.clone() },
        is_slow,
    };
    let mut devices = match options.selector.0 {
        Choice::Auto => vec![alone(Selector(Choice::Cpu(None)), false)],
        Choice::Cpu(_) => vec![alone(options.selector.clone(), false)],
        Choice::Reference => vec![alone(options.selector.clone(), true)],
        _ => Vec::new(),
    };
    let absent = Finder::new(options.access(), options.selector.clone()).look(&mut |gpu| {
        let card = gpu.card();
        devices.push(alone(Selector(Choice::Api(card.api, Some(card.index))), card.is_cpu));
    });
    if devices.is_empty() {
        bail!("no usable device for --device {}: {absent}", options.selector);
    }
    Ok(devices)
}

/// The kinds in the order in which they are printed, with the default kind first.
pub(crate) fn kinds_in_order(kinds: Kinds) -> Vec<&'static dyn Kind> {
    let mut kinds: Vec<_> = kinds.iter().collect();
    kinds.sort_by_key(|kind| kind.name() != DEFAULT_KIND);
    kinds
}

/// An engine whose one device has passed the known-answer test of one kind.
pub(super) struct SingleDevice(pub BlockingEngine);

impl SingleDevice {
    pub fn start(options: &EngineOptions, kind: &dyn Kind) -> Result<Self> {
        // The engine gets only this kind, so the device is ready only after this kind's test.
        let only = options.kinds.0.chunks(1).find(|one| one[0].name() == kind.name());
        let kinds = Kinds(only.expect("the kind is one of the options'"));
        let mut device = Self(BlockingEngine::start(EngineOptions { kinds, ..options.clone() })?);
        let is_gpu = matches!(device.status().device_id, Some(DeviceId::Gpu(..)));
        ensure!(!is_gpu || kind.gpu_program().is_some(), "this kind of unit has no kernels");
        while device.status().state != DeviceState::Ready {
            let mut failure = None;
            device.0.wait(Duration::from_millis(1), |message| failure = Some(message))?;
            failure.map_or(Ok(()), |message| Err(anyhow::Error::msg(message)))?;
        }
        Ok(device)
    }

    pub fn status(&self) -> DeviceStatus {
        self.0.snapshot().devices.swap_remove(0)
    }

    /// Searches `units` round after round, while `again` says so. `check` gets each outcome with
    /// the index of its unit.
    pub fn search(
        &mut self,
        units: &[Arc<Unit>],
        mut again: impl FnMut() -> bool,
        mut check: impl FnMut(usize, Outcome) -> Result<()>,
    ) -> Result<()> {
        let rounds = std::iter::once(()).chain(std::iter::from_fn(|| again().then_some(())));
        let jobs = rounds.flat_map(|()| units.iter().cloned().enumerate());
        let on_finished = |index, finished: crate::Finished| check(index, finished.outcome);
        self.0.search_all(jobs, on_finished, |message| bail!(message))
    }
}
