//! The user's orders to pause, resume or finish. Some pauses are stored, to outlast a restart.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tracing::info;

use super::delay::Delay;
use crate::util::durable;

const PAUSE_FILE: &str = "pause.json";
const PAUSE_VERSION: u32 = 1;

/// An order that a user gives to the running daemon.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DaemonOrder {
    Pause(Pause),
    Resume,
    Finish,
    /// Read the settings again.
    Reload,
}

/// How long a pause lasts, unless `resume` or `finish` ends it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pause {
    UntilRestart,
    Persistent,
    /// The pause lasts this many seconds, whether or not the daemon restarts.
    For(u32),
}

/// A pause that outlasts a restart. If `delay` is `None`, it lasts until the user ends it.
#[derive(Serialize, Deserialize)]
struct StoredPause {
    version: u32,
    delay: Option<Delay>,
}

impl DaemonOrder {
    /// The order as a line of the control protocol.
    pub(super) fn line(self) -> String {
        match self {
            Self::Pause(Pause::UntilRestart) => "pause".into(),
            Self::Pause(Pause::Persistent) => "pause persistent".into(),
            Self::Pause(Pause::For(seconds)) => format!("pause {seconds}"),
            Self::Resume => "resume".into(),
            Self::Finish => "finish".into(),
            Self::Reload => "reload".into(),
        }
    }

    pub(super) fn from_line(line: &str) -> Option<Self> {
        let seconds = line.strip_prefix("pause ").and_then(|seconds| seconds.parse().ok());
        let pauses = [Pause::UntilRestart, Pause::Persistent, Pause::For(seconds.unwrap_or(0))];
        let orders = [Self::Resume, Self::Finish, Self::Reload];
        pauses.map(Self::Pause).into_iter().chain(orders).find(|order| order.line() == line)
    }

    /// Writes or removes the stored pause, so that the next start keeps to this order.
    pub(super) fn store(self, folder: &Path) -> io::Result<()> {
        let delay = match self {
            Self::Reload => return Ok(()),
            Self::Pause(Pause::Persistent) => None,
            Self::Pause(Pause::For(seconds)) => {
                Some(Delay::from_now(Duration::from_secs(seconds.into())))
            }
            _ => return remove_stored_pause(folder).map(drop),
        };
        let json = serde_json::to_vec(&StoredPause { version: PAUSE_VERSION, delay })?;
        durable::replace(&folder.join(PAUSE_FILE), &json, 0o644)
    }
}

/// Returns whether the folder had a stored pause.
pub(crate) fn remove_stored_pause(folder: &Path) -> io::Result<bool> {
    let path = folder.join(PAUSE_FILE);
    if path.exists() { fs::remove_file(path).map(|()| true) } else { Ok(false) }
}

/// The orders in force.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Orders {
    pub paused: bool,
    pub finishing: bool,
    /// The end of a timed pause, by the wall clock and by the steady clock. Both are needed, since
    /// the user may set the wall clock back and the steady clock may stop while the machine sleeps.
    pause_end: Option<(Delay, Instant)>,
}

impl Orders {
    /// The pause that an earlier daemon stored, if any.
    pub fn load(folder: &Path) -> Self {
        let json = fs::read(folder.join(PAUSE_FILE)).unwrap_or_default();
        let stored = serde_json::from_slice::<StoredPause>(&json).ok();
        let mut orders = Self::default();
        stored.into_iter().for_each(|stored| orders.pause(stored.delay));
        orders.end_pause_if_due(Instant::now(), SystemTime::now());
        orders
    }

    fn pause(&mut self, delay: Option<Delay>) {
        self.paused = true;
        self.pause_end = delay.map(|delay| (delay, Instant::now() + delay.left(SystemTime::now())));
    }

    pub fn take(&mut self, order: DaemonOrder) {
        match order {
            DaemonOrder::Pause(Pause::For(seconds)) => {
                self.pause(Some(Delay::from_now(Duration::from_secs(seconds.into()))));
            }
            DaemonOrder::Pause(_) => self.pause(None),
            DaemonOrder::Resume => *self = Self { finishing: self.finishing, ..Self::default() },
            DaemonOrder::Finish => {
                info!("finishing: completing and uploading what is held");
                *self = Self { finishing: true, ..Self::default() };
            }
            DaemonOrder::Reload => {}
        }
    }

    pub fn end_pause_if_due(&mut self, now: Instant, wall: SystemTime) {
        if self.pause_end.is_some_and(|(delay, end)| now >= end || delay.left(wall).is_zero()) {
            self.take(DaemonOrder::Resume);
        }
    }

    pub fn pause_ends_at(&self) -> Option<Timestamp> {
        let (delay, _) = self.pause_end?;
        Timestamp::try_from(delay.from.checked_add(delay.length)?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timed_pause_ends_by_whichever_clock_is_first() {
        let now = Instant::now();
        let wall = SystemTime::now();
        let hour = Duration::from_secs(3600);
        for (now, wall, is_paused) in [
            (now + hour, wall + hour, true),
            (now, wall + 3 * hour, false),
            (now + 3 * hour, wall - 99 * hour, false),
        ] {
            let mut orders = Orders::default();
            orders.take(DaemonOrder::from_line("pause 7200").unwrap());
            orders.end_pause_if_due(now, wall);
            assert_eq!(orders.paused, is_paused);
        }
    }
}
