//! The plane sieve on a GPU. This file has the GPU program, the function with which the host calls
//! that program, and the launcher that runs the kernels for each call.

use std::ops::Range;

use anyhow::{Result, bail};
use bytemuck::{bytes_of, cast_slice, from_bytes};

use super::cpu::Sieved;
use super::patterns::{self, Pattern};
use super::places::Place;
use super::records::{Coset, Listing, MAX_PATTERNS, Patch, Side, Steps, Survivor};
use super::stored;
use super::target_search::TargetSearch;
use crate::device::{
    DeviceFault, GpuProgram, GpuQueue, LaunchGrid, Launcher, MAX_CALL_BYTES, Shape, Slot,
    answer_array, kernel_files,
};

pub(crate) static PROGRAM: GpuProgram = GpuProgram {
    name: "planned",
    source: kernel_files!(
        "dialect.cl",
        "planned/records.cl",
        "planned/places.cl",
        "planned/stored.cl",
        "planned/planes.cl",
        "planned/sieve.cl",
        "planned/size.cl"
    ),
    ptx: kernel_files!("planned/kernels.ptx"),
    kernels: &["list_planes", "sieve_planes", "keep_small", "find_origins"],
    buffers: BUFFERS.len(),
    launcher: |queue, shape| Box::new(PlaneLauncher { queue, shape, patterns: 0 }),
};

/// A batch is full when its listing has this many bytes. That leaves room in a call for one more
/// patch.
pub(super) const BYTES: usize = 3 << 20;
/// The most survivors that one call can return, and the most that the device can list before it drops
/// those that are too large.
pub(super) const SURVIVORS: usize = 1 << 18;
const LISTED_SURVIVORS: u32 = 1 << 21;
/// The most planes that one launch can list. Each takes 16 bytes.
const PLANES: u32 = 1 << 22;
/// The most candidates that a work-group of the listing kernel takes, and the number of its work-groups
/// that keep a compute unit busy.
const GROUP_CANDIDATES: u32 = 1024;
const LISTING_GROUPS_PER_UNIT: u32 = 8;
/// The most work-groups of the sieve kernel for each compute unit. Each work-group keeps taking
/// planes from the list until none is left.
const GROUPS_PER_UNIT: u32 = 64;

// The indices of the buffers of one slot, in the order of the kernels' parameters. The buffers 0 to 8
// hold the input arrays of a call.
const BUFFERS: [usize; 15] =
    [0, 1, 2, 3, 4, 5, 6, 7, 8, PATTERNS, REGIONS, COUNTS, PLANE_LIST, SURVIVOR_LIST, ORIGINS];
const PATTERNS: usize = 9;
const REGIONS: usize = 10;
const COUNTS: usize = 11;
const PLANE_LIST: usize = 12;
const SURVIVOR_LIST: usize = 13;
const ORIGINS: usize = 14;

// The records are laid out as in `assets/kernels/planned/records.cl`.
const _: () = assert!(size_of::<Steps>() == 2596 && size_of::<Patch>() == 272);
const _: () =
    assert!(size_of::<Coset>() == 48 && size_of::<Side>() == 160 && size_of::<Place>() == 148);

/// The outcome of giving a batch to a device.
pub(super) enum Answer {
    Sieved(Sieved),
    /// The listing has more bytes than one call to the GPU can carry.
    TooLarge,
    /// The GPU counted more survivors than its list holds.
    Overflowed,
}

/// Does on a GPU what [`cpu::sieve`](super::cpu::sieve) does on a CPU.
pub(super) fn sieve(
    slot: &mut dyn Slot,
    search: &TargetSearch,
    listing: &Listing,
) -> Result<Answer, DeviceFault> {
    let sizes = [listing.candidates, listing.most_planes.min(u32::MAX.into()) as u32];
    let mut input = vec![
        bytes_of(&search.steps),
        cast_slice(&search.places),
        cast_slice(&search.mask_positions),
    ];
    input.extend(listing.arrays());
    input.push(bytes_of(&sizes));
    if input.iter().map(|array| array.len().next_multiple_of(16)).sum::<usize>() > MAX_CALL_BYTES {
        return Ok(Answer::TooLarge);
    }
    let answer = slot.call(&PROGRAM, 0, &input)?;
    Ok(match answer_array::<u64>(&answer, 0)?[..] {
        [count, planes] if count <= SURVIVORS as u64 => {
            Answer::Sieved(Sieved { survivors: answer_array(&answer, 1)?, planes, points: 0 })
        }
        _ => Answer::Overflowed,
    })
}

struct PlaneLauncher {
    queue: GpuQueue,
    shape: Shape,
    /// The number of patterns that have been uploaded to the device so far.
    patterns: usize,
}

impl PlaneLauncher {
    /// Makes sure that the device has all the tables up to the last one that `steps` uses.
    fn upload_patterns(&mut self, steps: &Steps) -> Result<()> {
        let places = steps.patterns.table_starts.iter().zip(steps.patterns.primes);
        let ends =
            places.take(steps.pattern_count as usize).map(|(start, p)| (start + p.pow(3)) as usize);
        let wanted = ends.fold(1, usize::max);
        if wanted > self.patterns {
            let mut all: Vec<Pattern> = Vec::with_capacity(wanted);
            for table in patterns::all_tables() {
                if all.len() < wanted {
                    all.extend(&patterns::table(table)[..table[0].pow(3) as usize]);
                }
            }
            self.queue.upload(PATTERNS, &all)?;
            // Fetch one byte, because a download waits until the upload has finished reading `all`.
            self.queue.fetch::<u8>(PATTERNS, 1, &mut Vec::new())?;
            self.patterns = all.len();
        }
        Ok(())
    }

    /// Lists and sieves the planes of each range of candidates. `counts[0]` is the running count of
    /// survivors. On return it is followed by two numbers for each range: the number of its planes,
    /// and the number of times that planes did not fit in the list.
    fn launch(
        &mut self,
        ranges: &[Range<u32>],
        [patch_count, most_planes]: [u32; 2],
        counts: &mut Vec<u32>,
    ) -> Result<()> {
        counts.truncate(1);
        counts.resize(1 + 2 * ranges.len(), 0);
        self.queue.upload(COUNTS, counts)?;
        let group = self.shape.group;
        for (range, counter) in ranges.iter().zip((1..).step_by(2)) {
            // If there are few candidates, each work-group takes fewer, so that all units have work.
            let candidates = range.len() as u32;
            let in_group = candidates / (LISTING_GROUPS_PER_UNIT * self.shape.compute_units);
            let in_group = in_group.max(1).next_multiple_of(32).min(GROUP_CANDIDATES);
            let grid = LaunchGrid { groups: candidates.div_ceil(in_group), group };
            let numbers = [counter, most_planes, range.start, range.end, patch_count, in_group];
            self.queue.launch(0, grid, &BUFFERS, &numbers)?;
            let groups =
                most_planes.div_ceil(4 * group).min(GROUPS_PER_UNIT * self.shape.compute_units);
            self.queue.launch(
                1,
                LaunchGrid { groups, group },
                &BUFFERS,
                &[counter, LISTED_SURVIVORS],
            )?;
        }
        let mut fetched = Vec::new();
        self.queue.fetch(COUNTS, counts.len(), &mut fetched)?;
        *counts = fetched;
        Ok(())
    }

    /// Copies those of the `count` survivors that may be within the size limit to the list of planes,
    /// and returns their number.
    fn keep_small(&mut self, count: u32) -> Result<u32> {
        static ZERO: [u32; 1] = [0];
        self.queue.upload(COUNTS, &ZERO)?;
        let grid = LaunchGrid { groups: count.div_ceil(self.shape.group), group: self.shape.group };
        self.queue.launch(2, grid, &BUFFERS, &[count, SURVIVORS as u32])?;
        let mut kept = Vec::new();
        self.queue.fetch(COUNTS, 1, &mut kept)?;
        Ok(kept[0])
    }
}

impl Launcher for PlaneLauncher {
    /// Sieves one batch. The candidates are cut into ranges whose planes are expected to fit in the
    /// list of planes. If the planes of a range do not fit, that range is not sieved. It is halved,
    /// and both halves are tried in the next round.
    fn call(&mut self, _: u32, input: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        let &[steps, _, _, _, patches, _, _, _, _, sizes] = input else {
            bail!("the call does not have the ten arrays of a batch");
        };
        let &[candidates, expected_planes] = from_bytes::<[u32; 2]>(sizes);
        if self.queue.reserve::<u8>(REGIONS, stored::FILE.len().next_power_of_two())? {
            self.queue.upload(REGIONS, stored::FILE)?;
        }
        self.upload_patterns(from_bytes(steps))?;
        for (buffer, bytes) in input[..PATTERNS].iter().enumerate() {
            self.queue.reserve::<u32>(buffer, 1)?;
            self.queue.upload(buffer, bytes)?;
        }
        // One candidate has at most 2¹⁶ planes, so the list has room for any single candidate. It later
        // holds the survivors that are not too large.
        let most_planes = expected_planes.clamp(SURVIVORS as u32, PLANES).next_power_of_two();
        self.queue.reserve::<[u32; 4]>(PLANE_LIST, most_planes as usize)?;
        self.queue.reserve::<Survivor>(SURVIVOR_LIST, LISTED_SURVIVORS as usize)?;
        let length = candidates.div_ceil((expected_planes / 2).div_ceil(PLANES).max(1));
        let starts = (0..candidates).step_by(length.max(1) as usize);
        let mut ranges: Vec<_> =
            starts.map(|start| start..candidates.min(start + length)).collect();
        let patch_count = patches.len() / size_of::<Patch>();
        self.queue.reserve::<[[u32; 2]; MAX_PATTERNS]>(ORIGINS, patch_count.next_power_of_two())?;
        // No buffer may be replaced while a kernel is queued, so the first counts get their room now.
        self.queue.reserve::<u32>(COUNTS, (1 + 2 * ranges.len()).next_power_of_two())?;
        let origins = (patch_count * MAX_PATTERNS) as u32;
        let grid =
            LaunchGrid { groups: origins.div_ceil(self.shape.group), group: self.shape.group };
        self.queue.launch(3, grid, &BUFFERS, &[origins])?;
        let sizes = [patch_count as u32, most_planes];
        let mut counts = vec![0];
        let mut planes = 0;
        while !ranges.is_empty() {
            self.launch(&ranges, sizes, &mut counts)?;
            let mut halves = Vec::new();
            for (range, &[count, without_room]) in ranges.into_iter().zip(counts[1..].as_chunks().0)
            {
                let middle = range.start.midpoint(range.end);
                match without_room == 0 {
                    true => planes += u64::from(count),
                    false if range.len() > 1 => {
                        halves.extend([range.start..middle, middle..range.end])
                    }
                    false => bail!("the device listed more planes than a candidate can have"),
                }
            }
            ranges = halves;
        }
        // Even a few survivors go through `keep_small`, so that the known answers with which a device is
        // tested cover that kernel too. If the list has overflowed, the caller uses only the count.
        let count = match counts[0] {
            count @ 1..=LISTED_SURVIVORS => self.keep_small(count)?,
            count => count,
        };
        let mut listed = Vec::new();
        self.queue.fetch(
            PLANE_LIST,
            SURVIVORS.min(count as usize) * size_of::<Survivor>(),
            &mut listed,
        )?;
        Ok(vec![cast_slice(&[u64::from(count), planes]).to_vec(), listed])
    }
}
