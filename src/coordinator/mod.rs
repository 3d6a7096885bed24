//! The coordinator: it leases the units of a folder to workers, and keeps their results.
//!
//! [`Coordinator`] does the work, and knows nothing of HTTP. `server` puts it on the network, and
//! [`CoordinatorSource`] is a worker's side of it, over HTTP or within one process.

mod check;
mod client;
mod desk;
mod folder;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod ledger;
mod rates;
mod recompute;
mod server;
mod source;
mod watch;
mod wire;

pub(crate) use desk::{Coordinator, Options};
pub(crate) use ledger::{Export, StoredResult};
pub(crate) use server::{Access, serve};
pub(crate) use source::CoordinatorSource;
pub(crate) use wire::Status;
