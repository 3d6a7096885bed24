//! The daemon's engine, and its devices as they were last seen.

use std::collections::HashSet;

use tokio::sync::mpsc;
use tracing::info;

use crate::DeviceState::{Held, Ready, SetAside, Starting, Unusable};
use crate::util::format::printable;
use crate::work::Kinds;
use crate::{DeviceState, DeviceStatus, Engine, EngineError, EngineOptions, Event, Snapshot};

/// Whether any device can take work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Availability {
    /// The first device has yet to pass its test.
    Starting,
    Ready,
    AllHeld,
    NoDevice,
}

pub(super) struct Devices {
    /// There is none while tasks are only being handed back, nor once the worker is stopping.
    pub engine: Option<Engine>,
    pub events: mpsc::UnboundedReceiver<Event>,
    pub kinds: Kinds,
    snapshot: Snapshot,
    /// The ids of the devices that have ever been ready.
    announced: HashSet<String>,
}

impl Devices {
    pub fn start(options: EngineOptions) -> Result<Self, EngineError> {
        let ((sender, events), kinds) = (mpsc::unbounded_channel(), options.kinds);
        let engine = Engine::start(options, move |event| drop(sender.send(event)))?;
        Ok(Self { engine: Some(engine), events, kinds, ..Self::none() })
    }

    pub fn none() -> Self {
        let (events, snapshot) = (mpsc::unbounded_channel().1, Snapshot::default());
        Self { engine: None, events, kinds: Kinds(&[]), snapshot, announced: HashSet::new() }
    }

    /// Takes a new snapshot, unless there is no engine.
    pub fn refresh(&mut self) -> Option<&Snapshot> {
        self.snapshot = self.engine.as_ref()?.snapshot();
        for device in &self.snapshot.devices {
            if device.state == Ready && self.announced.insert(device.id.clone()) {
                info!("using {} ({})", device.id, device.name);
            }
        }
        Some(&self.snapshot)
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// How many unfinished jobs keep every device busy.
    pub fn wanted_jobs(&self) -> usize {
        self.engine.as_ref().map_or(0, Engine::appetite)
    }

    fn in_state(&self, states: &'static [DeviceState]) -> impl Iterator<Item = &DeviceStatus> {
        self.snapshot.devices.iter().filter(|device| states.contains(&device.state))
    }

    /// The devices that work, or soon may.
    pub fn usable(&self) -> impl Iterator<Item = &DeviceStatus> {
        self.in_state(&[Starting, Ready, Held])
    }

    pub fn is_building(&self) -> bool {
        self.usable().any(|device| device.is_building)
    }

    pub fn availability(&self) -> Availability {
        let any = |states| self.in_state(states).next().is_some();
        if self.announced.is_empty() && any(&[Starting]) {
            Availability::Starting
        } else if any(&[Starting, Ready]) {
            Availability::Ready
        } else if any(&[Held]) {
            Availability::AllHeld
        } else {
            Availability::NoDevice
        }
    }

    /// A sentence for each device that cannot be used.
    pub fn problems(&self) -> Vec<String> {
        let sentence = |device: &DeviceStatus| {
            let problem = device.problem.as_deref().unwrap_or("it cannot be used");
            printable(&format!("{} ({}): {problem}", device.id, device.name))
        };
        self.in_state(&[SetAside, Unusable]).map(sentence).collect()
    }
}
