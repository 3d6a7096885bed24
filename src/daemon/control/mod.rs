//! Talking to a running daemon, over a local socket.
//!
//! The daemon greets every caller with its status, as a line of JSON. The caller may then send one
//! order as a line, and is answered `ok` or with the reason for a refusal. Anyone may read the
//! status; only the daemon's own user and the administrator may give orders.

mod client;
mod server;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod socket;

use std::time::Duration;

pub(crate) use client::{locate, order, status};
pub(super) use server::{Call, Handle, serve};
pub(super) use socket::Listener;

pub(crate) use super::orders::{DaemonOrder, Pause, remove_stored_pause};

/// How long either side waits for the other.
const TIMEOUT: Duration = Duration::from_secs(5);
