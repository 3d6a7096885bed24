//! What `status` shows. The daemon answers with it, and leaves the last one in the state folder.

mod metrics;
mod text;

use std::io;
use std::path::Path;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(super) use metrics::serve_metrics;

use crate::util::durable;
use crate::{Counts, DeviceState};

const FILE: &str = "status.json";
const VERSION: u32 = 1;

/// A daemon's state at one moment. It holds no secret, and every user of the machine may read it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    pub version: Version,
    pub running: bool,
    pub state: State,
    /// Why it is not computing, if it is not.
    pub reason: Option<String>,
    pub health: Health,
    /// Why it is degraded or stalled.
    pub problems: Vec<String>,
    pub pid: Option<u32>,
    pub source: Option<String>,
    pub started_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
    pub devices: Vec<Device>,
    /// The units in progress.
    pub units: Vec<UnitProgress>,
    /// Polynomials a second.
    pub rate: f64,
    pub units_per_second: f64,
    /// For the queue, and for what the source says it has left.
    pub seconds_left: Option<f64>,
    pub queue: QueueSize,
    /// Until the source may be asked again, if the daemon is waiting for that.
    pub next_request_in: Option<f64>,
    pub totals: Totals,
    /// The source's latest, oldest first.
    pub messages: Vec<Note>,
    pub last_error: Option<Note>,
}

/// The version of the format.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Version(u32);

impl Default for Version {
    fn default() -> Self {
        Self(VERSION)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Starting,
    Working,
    /// It has nothing to compute.
    Idle,
    /// By `pause`.
    Paused,
    /// For a limit, a device or the disk.
    Waiting,
    Finishing,
    Stopping,
    #[default]
    Stopped,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Health {
    Healthy,
    /// Something is wrong, but the work goes on or soon may.
    Degraded,
    /// It should be working and is not.
    Stalled,
    #[default]
    Stopped,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Device {
    pub id: String,
    pub name: String,
    pub uuid: Option<String>,
    pub state: DeviceState,
    pub problem: Option<String>,
    pub rate: f64,
    /// Since the daemon started.
    pub inspected: u64,
    pub audited: u64,
    /// Degrees Celsius. It is read only under a ceiling.
    pub temperature: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct UnitProgress {
    pub name: String,
    pub fraction: f64,
    pub inspected: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct QueueSize {
    pub waiting: usize,
    pub running: usize,
    /// Results that have no receipt yet.
    pub unsent: usize,
    /// Tasks whose end the source has yet to acknowledge.
    pub unreported: usize,
    /// Not yet given out by the source, if it says.
    pub at_source: Option<u64>,
}

impl QueueSize {
    pub fn held(&self) -> usize {
        self.waiting + self.running + self.unsent + self.unreported
    }
}

/// Everything that was ever delivered from this state folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub units: u64,
    #[serde(flatten)]
    pub counts: Counts,
    /// Tasks that ended without a result, other than by an abort or by being given back.
    pub failed: u64,
}

impl Totals {
    pub fn add(&mut self, counts: Counts) {
        self.units += 1;
        // A fast card would take years to fill 64 bits.
        self.counts.inspected = self.counts.inspected.saturating_add(counts.inspected);
        self.counts.flagged += counts.flagged;
        self.counts.irreducible += counts.irreducible;
        self.counts.hits += counts.hits;
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Note {
    pub time: Timestamp,
    pub message: String,
}

impl Note {
    pub fn now(message: &str) -> Self {
        Self { time: Timestamp::now(), message: crate::util::format::printable(message) }
    }
}

impl Status {
    pub fn parse(json: &[u8]) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let Versioned { version } = serde_json::from_slice(json)?;
        ensure!(version <= VERSION, "it has format {version}, which needs a newer decisieve");
        Ok(serde_json::from_slice(json)?)
    }

    /// The status that was last stored in a state folder, or a blank one. Nothing depends on the
    /// file, so damage to it is only its last error.
    pub fn load(folder: &Path) -> anyhow::Result<Self> {
        let path = folder.join(FILE);
        let unreadable = format!("cannot read {}", path.display());
        let json = match std::fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            json => json.context(unreadable.clone())?,
        };
        Ok(Self::parse(&json).unwrap_or_else(|error| Self {
            last_error: Some(Note::now(&format!("{unreadable}: {error}"))),
            ..Self::default()
        }))
    }

    /// Whether a daemon has ever run on a state folder.
    pub fn is_stored(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    pub(super) fn store(&self, folder: &Path) -> anyhow::Result<()> {
        let path = folder.join(FILE);
        let stored = durable::replace(&path, &serde_json::to_vec(self)?, 0o644);
        stored.with_context(|| format!("cannot write {}", path.display()))?;
        // Whatever the umask, `status` needs no root. Some file systems have no modes to set.
        #[cfg(unix)]
        std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o644)).ok();
        Ok(())
    }

    /// What remains true of it once its daemon is gone.
    pub fn stopped(self) -> Self {
        let Self { source, updated_at, mut devices, units, queue, totals, .. } = self;
        for device in &mut devices {
            (device.rate, device.temperature) = (0.0, None);
        }
        let queue = QueueSize { waiting: queue.waiting + queue.running, running: 0, ..queue };
        let (messages, last_error) = (self.messages, self.last_error);
        let nothing = Self::default();
        Self { source, updated_at, devices, units, queue, totals, messages, last_error, ..nothing }
    }
}
