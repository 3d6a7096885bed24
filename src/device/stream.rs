//! The little that the sieve asks of CUDA and OpenCL.

use anyhow::Result;

use super::kernels::Kernel;

/// The memory of one slot. The kernels' parameters have the same names.
#[derive(Clone, Copy, Debug)]
pub(super) enum Buffer {
    Plan,
    Bundles,
    A3s,
    /// Where each branch's planes are.
    Planes,
    NewPlanes,
    Tables,
    Triples,
    Tallies,
    Lengths,
    Waiting,
    Doubts,
    Survivors,
}

pub(super) const BUFFERS: usize = Buffer::Survivors as usize + 1;

/// The kernels, built for one device.
pub(super) trait Program {
    /// The multiple of threads that the device prefers.
    fn warp(&self) -> u32;
    /// The most threads that a work-group of every kernel may have.
    fn largest_group(&self) -> u32;
    /// The bytes that other programs leave, if the API tells.
    fn free_memory(&self) -> Option<u64> {
        None
    }
    fn stream(&self) -> Result<Box<dyn Stream>>;
}

/// A queue of commands that run in order, with buffers of its own.
pub(super) trait Stream: Send {
    /// Makes uploads from `memory` cheaper. They may then go on until the next download.
    fn pin(&mut self, _memory: &'static [u8]) {}
    /// Replaces a buffer, which no queued command uses, by one of this size.
    fn allocate(&mut self, buffer: Buffer, bytes: usize) -> Result<()>;
    fn upload(&mut self, buffer: Buffer, bytes: &[u8]) -> Result<()>;
    /// Every kernel takes its buffers first, then its numbers.
    fn launch(
        &mut self,
        kernel: Kernel,
        grid: Grid,
        buffers: &[Buffer],
        numbers: &[u32],
    ) -> Result<()>;
    /// Sleeps until the earlier commands are done, then reads the start of `buffer`.
    fn download(&mut self, buffer: Buffer, bytes: &mut [u8]) -> Result<()>;
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    pub groups: u32,
    pub group: u32,
}
