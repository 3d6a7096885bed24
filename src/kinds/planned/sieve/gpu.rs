//! The plane sieve on a GPU: its program, the host's call, and the launcher that answers it.

use anyhow::{Result, bail};
use bytemuck::{bytes_of, cast_slice, from_bytes};

use super::places::{MAX_PLACES, Place};
use super::planes::{Plane, Planes, Sieved, Steps};
use crate::device::{
    Fault, GpuProgram, Grid, Launcher, MAX_CALL_BYTES, Queue, Shape, Slot, WrongAnswer,
    answer_array, kernel_files,
};

pub(crate) static PROGRAM: GpuProgram = GpuProgram {
    name: "planned",
    source: kernel_files!(
        "dialect.cl",
        "planned/places.cl",
        "planned/small.cl",
        "planned/large.cl"
    ),
    ptx: kernel_files!("planned/kernels.ptx"),
    kernels: &["sieve_small_planes", "sieve_large_planes"],
    buffers: 7,
    launcher: |queue, shape| Box::new(PlaneLauncher { queue, shape }),
};

/// A batch is full at this many bytes of planes, which leaves room for one more piece of a block.
pub(super) const BYTES: usize = 3 << 20;
const MOST_BYTES: usize = MAX_CALL_BYTES - MAX_PLACES * size_of::<Place>() - 128;
/// The survivors that a call can list. A batch seldom has a hundredth as many.
pub(super) const SURVIVORS: usize = 1 << 18;
/// The threads that share a large plane. More hide the latency of building its patterns.
const LARGE_GROUP: u32 = 256;

// The buffers of one slot. The kernels' parameters have the same names.
const PLACES: usize = 0;
const TRIPLES: usize = 1;
const PLANES: [usize; 2] = [2, 3];
const OUTLINES: usize = 4;
const COUNTS: usize = 5;
const LIST: usize = 6;

// The records are laid out as in `assets/kernels/planned/places.cl`.
const _: () = assert!(size_of::<Plane>() == 24 && size_of::<Place>() == 560);

/// The list of a plane (0 for the small ones), its index there, a column and a row.
pub(super) type Survivor = [u32; 4];

/// What a device made of a batch.
pub(super) enum Answer {
    Sieved(Sieved),
    /// A GPU's list of survivors, which has yet to be checked, and its tally.
    Listed(Vec<Survivor>, u32),
    /// The planes are more than a call takes.
    TooLarge,
    /// The GPU counted more survivors than its list holds.
    Overflowed,
}

/// Does on a GPU what [`cpu::sieve`](super::cpu::sieve) does on a CPU.
pub(super) fn sieve(slot: &mut dyn Slot, steps: &Steps, planes: &Planes) -> Result<Answer, Fault> {
    if planes.bytes() > MOST_BYTES {
        return Ok(Answer::TooLarge);
    }
    let tallied = planes.tallied.clone().map(|range| [range.start as u32, range.end as u32]);
    let input = [
        cast_slice(&steps.places),
        cast_slice(&planes.triples),
        cast_slice(&planes.small),
        cast_slice(&planes.large),
        cast_slice(&planes.outlines),
        bytes_of(&tallied),
    ];
    let answer = slot.call(&PROGRAM, 0, &input)?;
    Ok(match answer_array::<u32>(&answer, 0)?[..] {
        [count, tally] if count as usize <= SURVIVORS => {
            Answer::Listed(answer_array(&answer, 1)?, tally)
        }
        _ => Answer::Overflowed,
    })
}

/// Turns a GPU's list into quintics.
pub(super) fn read_survivors(
    steps: &Steps,
    planes: &Planes,
    listed: &[Survivor],
    tally: u32,
) -> Result<Sieved, WrongAnswer> {
    let mut survivors = Vec::with_capacity(listed.len());
    for &[list, index, column, row] in listed {
        let list = [&planes.small, &planes.large].get(list as usize).copied();
        let plane = list.and_then(|list| list.get(index as usize));
        let plane = plane.filter(|plane| planes.holds(plane, column, row));
        let plane =
            plane.ok_or_else(|| WrongAnswer("it listed a point that it was not given".into()))?;
        survivors.extend(planes.quintic(steps, plane, column, row));
    }
    Ok(Sieved { survivors, tally })
}

struct PlaneLauncher {
    queue: Queue,
    shape: Shape,
}

impl Launcher for PlaneLauncher {
    fn call(&mut self, _: u32, input: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        let &[places, triples, small, large, outlines, tallied] = input else {
            bail!("the call does not have the six arrays of a batch");
        };
        let (queue, tallied) = (&mut self.queue, from_bytes::<[[u32; 2]; 2]>(tallied));
        queue.reserve::<Survivor>(LIST, SURVIVORS)?;
        let counts = bytes_of(&[0u32; 2]);
        let buffers = [PLACES, TRIPLES, PLANES[0], PLANES[1], OUTLINES, COUNTS];
        for (buffer, bytes) in
            buffers.into_iter().zip([places, triples, small, large, outlines, counts])
        {
            queue.upload(buffer, bytes)?;
        }
        for (kernel, planes) in [small, large].into_iter().enumerate() {
            let count = (planes.len() / size_of::<Plane>()) as u32;
            let grid = match kernel {
                _ if count == 0 => continue,
                0 => Grid { groups: count.div_ceil(self.shape.group), group: self.shape.group },
                _ => Grid { groups: count, group: LARGE_GROUP.min(self.shape.largest_group) },
            };
            let buffers = [PLACES, TRIPLES, PLANES[kernel], COUNTS, LIST, OUTLINES];
            let ([first, end], place_count) = (tallied[kernel], places.len() / size_of::<Place>());
            let numbers = [place_count as u32, SURVIVORS as u32, first, end, count];
            queue.launch(kernel, grid, &buffers[..5 + kernel], &numbers[..5 - kernel])?;
        }
        let (mut counts, mut listed) = (Vec::<u32>::new(), Vec::new());
        queue.fetch(COUNTS, 2, &mut counts)?;
        queue.fetch(
            LIST,
            SURVIVORS.min(counts[0] as usize) * size_of::<Survivor>(),
            &mut listed,
        )?;
        Ok(vec![cast_slice(&counts).to_vec(), listed])
    }
}
