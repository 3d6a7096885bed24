//! The engine's record of one device.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::claim::Claim;
use super::profile::Profile;
use super::{DeviceState, DeviceStatus};
use crate::device::{Card, Choice, MAX_BUNDLES, MAX_TRIPLES, Selector, Shape, cpu_name};
use crate::kinds::getdecics::sieve::{Capacity, Isa};

/// A batch should hold a GPU for about this long: short enough for a desktop on the same card to
/// stay smooth, and long enough for the cost of a launch to vanish.
const LAUNCH_TIME: Duration = Duration::from_millis(15);
const VOLUMES: [u64; 2] = [1 << 16, 1 << 29];

/// How the host's own threads search.
#[derive(Clone, Copy, Debug)]
pub(super) enum HostEngine {
    Sieve(Isa),
    Reference,
}

impl HostEngine {
    /// The one that `selector` allows, if any, or why this CPU lacks it.
    pub fn allowed_by(selector: &Selector) -> Result<Option<Self>, String> {
        Ok(match selector.0 {
            Choice::Auto | Choice::Cpu(None) => Some(Self::Sieve(Isa::fastest())),
            Choice::Cpu(Some(name)) => {
                let isa = Isa::available().find(|isa| isa.name() == name).ok_or_else(|| {
                    let names: Vec<_> = Isa::available().map(Isa::name).collect();
                    format!("this CPU has only {}", names.join(", "))
                })?;
                Some(Self::Sieve(isa))
            }
            Choice::Reference => Some(Self::Reference),
            Choice::Api(..) | Choice::Uuid(_) => None,
        })
    }
}

/// The batches on their way to a GPU.
#[derive(Default)]
pub(super) struct Pipeline {
    /// Zero while the GPU is closed.
    pub slots: usize,
    pub being_listed: usize,
    pub listed: VecDeque<Claim>,
    pub running: usize,
    /// Under a duty limit, the next batch waits until then.
    pub rest_until: Option<Instant>,
    volume: u64,
}

impl Pipeline {
    pub fn open(&mut self, shape: &Shape) {
        (self.slots, self.volume) = (shape.slots, shape.first_volume);
    }

    pub fn capacity(&self) -> Capacity {
        Capacity { bundles: MAX_BUNDLES, triples: MAX_TRIPLES, volume: self.volume }
    }

    /// Fits later batches to the time that one of `volume` points took.
    pub fn adapt(&mut self, volume: u64, took: Duration) {
        let fitting = (volume as f64 * LAUNCH_TIME.div_duration_f64(took)) as u64;
        // A batch that was short for lack of work says nothing of a full one.
        if took > LAUNCH_TIME || fitting > self.volume {
            let gradual = fitting.clamp(self.volume / 2, self.volume * 4);
            self.volume = gradual.clamp(VOLUMES[0], VOLUMES[1]);
        }
    }
}

pub(super) struct Device {
    /// Its state is never `Held`.
    pub status: DeviceStatus,
    pub is_cpu: bool,
    pub held: bool,
    /// Rises with each fault, which voids the claims made before it.
    pub epoch: u64,
    /// It gave a wrong answer.
    pub distrusted: bool,
    /// `None` for a GPU.
    pub host_engine: Option<HostEngine>,
    pub pipeline: Pipeline,
    pub profile: Profile,
}

impl Device {
    pub fn host(engine: HostEngine) -> Self {
        let id = match engine {
            HostEngine::Sieve(isa) => format!("cpu:{}", isa.name()),
            HostEngine::Reference => "reference".into(),
        };
        Self { host_engine: Some(engine), ..Self::named(id, cpu_name()) }
    }

    pub fn gpu(card: &Card) -> Self {
        let mut device = Self::named(card.id(), card.name.clone());
        (device.status.uuid, device.status.pci) = (card.uuid.clone(), card.pci.clone());
        device.is_cpu = card.is_cpu;
        device
    }

    pub fn named(id: String, name: String) -> Self {
        let (state, problem) = (DeviceState::Starting, None);
        Self {
            status: DeviceStatus {
                id,
                name,
                uuid: None,
                pci: None,
                state,
                problem,
                inspected: 0,
                audited: 0,
            },
            is_cpu: true,
            held: false,
            epoch: 0,
            distrusted: false,
            host_engine: None,
            pipeline: Pipeline::default(),
            profile: Profile::default(),
        }
    }

    pub fn label(&self) -> String {
        format!("{} ({})", self.status.id, self.status.name)
    }

    /// Whether it works, or soon may.
    pub fn is_alive(&self) -> bool {
        matches!(self.status.state, DeviceState::Starting | DeviceState::Ready)
    }

    pub fn takes_work(&self) -> bool {
        let is_open = self.host_engine.is_some() || self.pipeline.slots > 0;
        self.status.state == DeviceState::Ready && !self.held && is_open
    }

    pub fn status(&self) -> DeviceStatus {
        let state =
            if self.held && self.is_alive() { DeviceState::Held } else { self.status.state };
        DeviceStatus { state, ..self.status.clone() }
    }
}
