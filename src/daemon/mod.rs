//! The worker: its fetch, compute and upload loop, its queue on disk, its limits and its status.

pub(crate) mod control;
mod files;
mod journal;
mod meter;
mod queue;
mod sensors;
mod startup;
pub(crate) mod status;
mod system;
mod throttle;
mod worker;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use startup::Daemon;
pub(crate) use system::lower_priority;

use crate::config::settings;
use crate::config::state_dir::Lock;
use crate::source::Source;
use journal::Journal;
use status::{Note, Status, Totals};
use worker::{Devices, Orders, Setup, Until, Worker};

/// What one run of the daemon did, and how it ended.
#[derive(Debug, Default)]
pub(crate) struct Summary {
    pub delivered: Totals,
    /// Units that could not be read.
    pub refused: u64,
    pub given_back: u64,
    /// Tasks that stay in the queue.
    pub left: usize,
    /// Whether it ended because the source had no more work.
    pub all_done: bool,
    /// Why it could not go on.
    pub failure: Option<String>,
    pub last_error: Option<Note>,
}

/// What came of [`settle`].
#[derive(Debug)]
pub(crate) struct Settled {
    /// Results that were uploaded.
    pub returned: u64,
    pub given_back: u64,
    /// Tasks that stay in the queue, since the source did not acknowledge them in time.
    pub left: usize,
    pub last_error: Option<String>,
}

/// Uploads and reports the finished tasks of a source, and gives back the rest. It computes
/// nothing, honours the source's delays, and gives up after `patience`.
pub(crate) async fn settle(
    lock: &Lock,
    source: impl Source,
    patience: Duration,
) -> anyhow::Result<Settled> {
    let (store, stored) = queue::Store::open(lock.folder(), &source.address())?;
    let earlier = Status::load(lock.folder()).unwrap_or_default();
    let setup = Setup {
        folder: lock.folder().into(),
        store,
        stored,
        devices: Devices::none(),
        limits: settings::Limits::NONE,
        until: Until::Settled(Instant::now() + patience),
        orders: Orders { finishing: true, ..Orders::default() },
        journal: Journal::after(&earlier),
    };
    let summary = Worker::new(Arc::new(source), setup).run(&mut control::Handle::new().1).await;
    let last_error = summary.last_error.filter(|note| Some(note) != earlier.last_error.as_ref());
    Ok(Settled {
        returned: summary.delivered.units,
        given_back: summary.given_back,
        left: summary.left,
        last_error: last_error.map(|note| note.message),
    })
}
