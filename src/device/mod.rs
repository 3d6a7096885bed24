//! Finding devices, and driving the GPUs among them.

mod card;
mod gpu;
mod host;
mod selector;

pub(crate) use card::{Api, Card, Shape};
pub(crate) use gpu::{Fault, Gpu, MAX_BUNDLES, MAX_DECICS, MAX_TRIPLES, Opened, Slot};
pub(crate) use host::{cpu_name, host_threads, memory_limit, release_memory};
pub(crate) use selector::Choice;
pub use selector::Selector;
