//! Finding devices, and driving the GPUs among them.

mod blocked;
mod card;
mod child;
mod cuda;
mod driver;
mod finder;
mod gpu;
mod host;
mod isa;
mod kernels;
pub(crate) mod lanes;
mod launcher;
mod opencl;
mod planes;
mod selector;
mod stream;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use card::{Api, Card, Shape};
pub(crate) use child::serve as serve_parent;
pub(crate) use finder::{Absent, Access, Finder};
use gpu::MAX_SLOTS;
pub(crate) use gpu::{Fault, Gpu, MAX_BUNDLES, MAX_DECICS, MAX_TRIPLES, Opened, Slot};
pub(crate) use host::{PeakMemory, cpu_name, host_threads, memory_limit, release_memory};
pub(crate) use isa::{AnyLanes, Isa, with_lanes};
pub(crate) use selector::Choice;
pub use selector::Selector;
