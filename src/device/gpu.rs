//! A GPU as the engine sees it, whatever its API and whichever process drives it.

use super::{Card, Shape};
use crate::kinds::getdecics::sieve::{BatchView, Harvest, Prime, WrongAnswer};

/// The most batches in flight on one GPU.
pub(super) const MAX_SLOTS: usize = 4;
/// The most that a slot takes at once.
pub(crate) const MAX_BUNDLES: usize = 1 << 14;
pub(crate) const MAX_TRIPLES: usize = 1 << 18;
pub(crate) const MAX_DECICS: usize = 1 << 16;
/// Of a driver's message. A compiler's first errors are the ones that matter.
const MAX_WORDS: usize = 150;

/// Why a device was stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    /// It is not trusted again.
    #[error("it computed wrongly: {0}")]
    Wrong(#[from] WrongAnswer),
    /// An error, a crash or a hang, which may pass.
    #[error("{0}")]
    Driver(String),
}

impl From<anyhow::Error> for Fault {
    /// Drivers' messages run over many lines, and ours go into logs and tables.
    fn from(error: anyhow::Error) -> Self {
        let text = format!("{error:#}");
        let words = text.split_whitespace().filter(|word| !word.starts_with("####"));
        Self::Driver(words.take(MAX_WORDS).collect::<Vec<_>>().join(" "))
    }
}

/// A GPU that has been found.
pub(crate) trait Gpu: Send {
    fn card(&self) -> &Card;
    /// Builds the kernels. The device is closed when all its slots are dropped.
    fn open(&mut self) -> Result<Opened, Fault>;
}

pub(crate) struct Opened {
    pub shape: Shape,
    pub slots: Vec<Box<dyn Slot>>,
}

/// Room on a GPU for one batch. Each call sleeps until the device has answered.
pub(crate) trait Slot: Send {
    /// Says that batches will come from `memory`, so that the device may read it directly.
    fn expect_batches_in(&mut self, _memory: &'static [u8]) {}
    fn sieve(&mut self, batch: BatchView) -> Result<Harvest, Fault>;
    /// As [`Isa::screen`](crate::kinds::getdecics::sieve::Isa::screen).
    fn screen(&mut self, primes: &[Prime], decics: &[[i64; 10]]) -> Result<Vec<u32>, Fault>;
}
