//! The daemon: it fetches units, has them searched and uploads the results, within the user's limits.
//!
//! [`Daemon`] holds the state folder and listens for calls. It runs one `Worker`, the main loop,
//! which owns the queue and the parts that make its decisions:
//!
//! | Part | What it decides |
//! |---|---|
//! | `schedule` | When to call the source, and how much to ask for |
//! | `transfers` | Which downloads and uploads start |
//! | `gate` | Whether anything may be computed |
//! | `memory_guard` | Which units may run together, and which exhausts the memory |
//! | `distrust` | Which results rest on a device that erred |
//! | `saver` | What is written to disk, and when |
//! | `meter` | The rates, the time left, and whether the work has stalled |

mod checkpoints;
pub(crate) mod control;
mod delay;
mod devices;
mod diagnostics;
mod distrust;
mod files;
pub(crate) mod finds;
mod gate;
mod memory_guard;
mod meter;
mod notify;
mod orders;
mod publisher;
mod queue;
mod saver;
mod schedule;
mod sensors;
mod session;
mod startup;
pub(crate) mod status;
mod throttle;
mod timer;
mod transfers;
mod worker;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use session::Summary;
pub(crate) use startup::Daemon;

use crate::config::state_dir::Lock;
use crate::source::Source;
use devices::Devices;
use session::Session;
use status::Status;
use worker::{StateFiles, Until, Worker};

/// Uploads and reports the finished tasks of a source, and gives back the rest. It computes
/// nothing, honours the source's delays, and gives up after `timeout`.
pub(crate) async fn hand_back(
    lock: &Lock,
    source: impl Source,
    timeout: Duration,
) -> anyhow::Result<Summary> {
    let state = StateFiles::open(lock.folder(), &source.address(), None)?;
    let earlier = Status::load(lock.folder()).unwrap_or_default();
    let mut session = Session::after(&earlier, None);
    session.orders.finishing = true;
    let until = Until::HandedBack(Instant::now() + timeout);
    let worker = Worker::new(Arc::new(source), &mut session, state, Devices::none(), until);
    worker.run(&mut tokio::sync::mpsc::channel(1).1).await;
    session.summary.last_error.take_if(|note| Some(&*note) == earlier.last_error.as_ref());
    Ok(session.summary)
}
