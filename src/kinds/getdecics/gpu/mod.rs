//! The row sieve on a GPU: its program, and the calls that the host makes to it.

mod launcher;
mod layers;
#[cfg(test)]
mod tests;

use bytemuck::{bytes_of, cast_slice};

use super::sieve::{BatchView, Bundle, Capacity, Parameters, SieveOutput, SievePrime};
use crate::device::{Fault, GpuProgram, MAX_CALL_BYTES, Slot, answer_array, kernel_files};
use launcher::RowLauncher;

pub(super) static PROGRAM: GpuProgram = GpuProgram {
    name: "getdecics",
    source: kernel_files!(
        "dialect.cl",
        "getdecics/records.cl",
        "getdecics/residue.cl",
        "getdecics/cubes.cl",
        "getdecics/cuts.cl",
        "getdecics/rows.cl",
        "getdecics/confirm.cl",
        "getdecics/decics.cl"
    ),
    ptx: kernel_files!("getdecics/kernels.ptx"),
    kernels: &launcher::KERNELS,
    buffers: launcher::BUFFERS,
    launcher: |queue, shape| Box::new(RowLauncher::new(queue, shape)),
};

/// The operations of a call.
const SIEVE: u32 = 0;
const SCREEN: u32 = 1;

/// The most that one call takes.
const MAX_BUNDLES: usize = 1 << 14;
const MAX_TRIPLES: usize = 1 << 18;
const MAX_VOLUME: u64 = 1 << 29;
pub(super) const MAX_DECICS: usize = 1 << 16;
const _: () = {
    let arrays = MAX_BUNDLES * (size_of::<Bundle>() + 16) + MAX_TRIPLES * 8;
    assert!(size_of::<Parameters>() + arrays + 64 <= MAX_CALL_BYTES);
    assert!(size_of::<Parameters>() + MAX_DECICS * size_of::<[i64; 10]>() <= MAX_CALL_BYTES);
};

pub(super) fn capacity(volume: u64) -> Capacity {
    Capacity { bundles: MAX_BUNDLES, triples: MAX_TRIPLES, volume: volume.min(MAX_VOLUME) }
}

/// Does on a GPU what [`Isa::sieve`](crate::device::Isa::sieve) does on a CPU.
pub(super) fn sieve(slot: &mut dyn Slot, batch: BatchView) -> Result<SieveOutput, Fault> {
    let BatchView { parameters, bundles, triples, branches, depth } = batch;
    let input = [
        bytes_of(parameters),
        cast_slice(bundles),
        cast_slice(triples),
        cast_slice(branches),
        bytes_of(&depth),
    ];
    let answer = slot.call(&PROGRAM, SIEVE, &input)?;
    Ok(SieveOutput {
        tallies: answer_array(&answer, 0)?,
        borderline: answer_array(&answer, 1)?,
        survivors: answer_array(&answer, 2)?,
        after_patterns: answer_array(&answer, 3)?.pop().unwrap_or(0),
    })
}

/// Does on a GPU what [`Isa::screen`](crate::device::Isa::screen) does on a CPU.
pub(super) fn screen(
    slot: &mut dyn Slot,
    primes: &[SievePrime],
    decics: &[[i64; 10]],
) -> Result<Vec<u32>, Fault> {
    answer_array(&slot.call(&PROGRAM, SCREEN, &[cast_slice(primes), cast_slice(decics)])?, 0)
}
