//! Running batches through the kernels: one host pipeline for CUDA and OpenCL.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::kernels::Kernel;
use super::planes::Planes;
use super::stream::{BUFFERS, Buffer, Grid, Program, Stream};
use super::{Card, Fault, MAX_SLOTS, Opened, Shape, Slot};
use crate::kinds::getdecics::sieve::{
    BatchView, Bundle, Harvest, MAX_BUNDLE_POINTS, Plan, Point, Prime, TABLE_BUDGET, Tally,
};

/// As in `assets/kernels/records.cl`.
type Triple = [u32; 68];
type Entry = [u32; 8];

/// Rows differ in their work, so small groups keep a device evenly filled.
const WARPS_IN_GROUP: u32 = 4;

// The records are laid out as in `assets/kernels/records.cl`.
const _: () = assert!(size_of::<Bundle>() == 208 && size_of::<Plan>() == 96 + 37 * 288);

/// Gives a built program its launch shape and its slots.
pub(super) fn open(card: &Card, program: &dyn Program) -> Result<Opened> {
    let (warp, largest) = (program.warp().max(1), program.largest_group().max(1));
    // A slot takes up to 190 MB and its tables, so all take under a third of a 2 GB card. More
    // slots or larger tables gain nothing on an H100.
    let memory = if card.is_cpu { 0 } else { program.free_memory().unwrap_or(card.memory) };
    let table_bytes = (memory / 64).min(card.largest_buffer / 2).min(1 << 27) as usize;
    let shape = Shape {
        warp,
        group: if largest < warp { largest } else { warp * WARPS_IN_GROUP.min(largest / warp) },
        slots: ((memory >> 31) as usize).clamp(2, MAX_SLOTS),
        first_volume: u64::from(card.compute_units.max(1)) << if card.is_cpu { 16 } else { 20 },
        table_bytes: table_bytes.max(TABLE_BUDGET),
    };
    let turn = card.is_cpu.then(Arc::<Mutex<()>>::default);
    let slot = |_| -> Result<Box<dyn Slot>> {
        Ok(Box::new(Launcher {
            stream: program.stream()?,
            sizes: [0; BUFFERS],
            list_capacity: 0,
            planes: Planes::new((shape.table_bytes / size_of::<Entry>()) as u32),
            turn: turn.clone(),
            group: shape.group,
            filling_threads: card.compute_units.max(1) * 16 * shape.group,
        }))
    };
    Ok(Opened { shape, slots: (0..shape.slots).map(slot).collect::<Result<_>>()? })
}

fn volume(bundles: &[Bundle]) -> u64 {
    bundles.iter().map(|bundle| u64::from(bundle.volume)).sum()
}

struct Launcher {
    stream: Box<dyn Stream>,
    /// Buffers grow with the batches, so a small job takes little of a card.
    sizes: [usize; BUFFERS],
    list_capacity: usize,
    planes: Planes,
    /// One launch fills a CPU, and PoCL can abort when two of one kernel overlap.
    turn: Option<Arc<Mutex<()>>>,
    group: u32,
    /// Enough to occupy the whole device.
    filling_threads: u32,
}

impl Slot for Launcher {
    fn expect_batches_in(&mut self, memory: &'static [u8]) {
        self.stream.pin(memory);
    }

    fn sieve(&mut self, batch: BatchView) -> Result<Harvest, Fault> {
        let (mut harvest, turn) = (Harvest::default(), self.turn.clone());
        let _turn = turn.as_ref().map(|turn| turn.lock());
        self.load(batch)?;
        self.run(batch, 0..batch.bundles.len(), &mut harvest)?;
        self.fetch(Buffer::Tallies, batch.bundles.len(), &mut harvest.tallies)?;
        Ok(harvest)
    }

    fn screen(&mut self, primes: &[Prime], decics: &[[i64; 10]]) -> Result<Vec<u32>, Fault> {
        let (mut fitting, count) = (Vec::new(), decics.len() as u32);
        self.upload(Buffer::Plan, primes)?;
        // Decics borrow the buffers of the sieve.
        self.upload(Buffer::Triples, decics)?;
        self.reserve::<u32>(Buffer::Waiting, decics.len())?;
        let buffers = [Buffer::Plan, Buffer::Triples, Buffer::Waiting];
        self.launch(Kernel::ScreenDecics, count, &buffers, &[primes.len() as u32, count])?;
        self.fetch(Buffer::Waiting, decics.len(), &mut fitting)?;
        Ok(fitting)
    }
}

impl Launcher {
    /// Makes room for `count` values, and says whether that lost what the buffer held.
    fn reserve<T>(&mut self, buffer: Buffer, count: usize) -> Result<bool> {
        let (size, bytes) = (&mut self.sizes[buffer as usize], count * size_of::<T>());
        let grows = bytes > *size;
        if grows {
            self.stream.allocate(buffer, bytes)?;
            *size = bytes;
        }
        Ok(grows)
    }

    fn upload<T: Pod>(&mut self, buffer: Buffer, values: &[T]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        self.reserve::<T>(buffer, values.len().next_power_of_two())?;
        self.stream.upload(buffer, cast_slice(values))
    }

    /// Adds the first `count` values of `buffer` to `values`.
    fn fetch<T: Pod>(&mut self, buffer: Buffer, count: usize, values: &mut Vec<T>) -> Result<()> {
        let start = values.len();
        values.resize(start + count, T::zeroed());
        if count == 0 {
            Ok(())
        } else {
            self.stream.download(buffer, cast_slice_mut(&mut values[start..]))
        }
    }

    fn launch(
        &mut self,
        kernel: Kernel,
        threads: u32,
        buffers: &[Buffer],
        numbers: &[u32],
    ) -> Result<()> {
        let grid = Grid { groups: threads.div_ceil(self.group).max(1), group: self.group };
        self.stream.launch(kernel, grid, buffers, numbers)
    }

    /// Uploads the batch, and builds the planes that it is the first to need.
    fn load(&mut self, batch: BatchView) -> Result<()> {
        let (places, new) = self.planes.place(batch)?;
        // A word at the very end of the tables reads past them, and drops what it read.
        if self.reserve::<Entry>(Buffer::Tables, self.planes.capacity as usize + 1)? {
            self.upload(Buffer::Tables, &[Entry::default()])?;
        }
        self.reserve::<Triple>(Buffer::Triples, batch.triples.len().next_power_of_two())?;
        self.reserve::<Tally>(Buffer::Tallies, batch.bundles.len().next_power_of_two())?;
        self.reserve::<[u32; 3]>(Buffer::Lengths, 1)?;
        // Any one bundle fits the lists.
        self.list_capacity =
            volume(batch.bundles).next_power_of_two().min(MAX_BUNDLE_POINTS as u64) as usize;
        for list in [Buffer::Waiting, Buffer::Doubts, Buffer::Survivors] {
            self.reserve::<Point>(list, self.list_capacity)?;
        }
        self.upload(Buffer::Plan, std::slice::from_ref(batch.plan))?;
        self.upload(Buffer::Bundles, batch.bundles)?;
        self.upload(Buffer::A3s, batch.triples)?;
        self.upload(Buffer::Planes, &places)?;
        self.upload(Buffer::NewPlanes, &new)?;
        let Some(first) = new.first() else { return Ok(()) };
        let (buffers, end) = ([Buffer::Plan, Buffer::NewPlanes, Buffer::Tables], self.planes.end);
        self.launch(
            Kernel::BuildPlanes,
            end - first.first_entry,
            &buffers,
            &[new.len() as u32, end],
        )
    }

    /// Sieves these bundles: in halves if a list is expected to overflow, or does.
    fn run(&mut self, batch: BatchView, part: Range<usize>, harvest: &mut Harvest) -> Result<()> {
        let expected =
            volume(&batch.bundles[part.clone()]) as f64 * batch.plan.pass_rate(batch.depth) / 2.0;
        if part.len() == 1 || expected < self.list_capacity as f64 {
            let [waiting, doubts, survivors] = self.run_kernels(batch, part.clone())?;
            if waiting.max(doubts).max(survivors) <= self.list_capacity {
                harvest.after_patterns += waiting as u64;
                self.fetch(Buffer::Doubts, doubts, &mut harvest.doubts)?;
                return self.fetch(Buffer::Survivors, survivors, &mut harvest.survivors);
            }
            ensure!(part.len() > 1, "it listed more polynomials than it was given");
        }
        let middle = part.start.midpoint(part.end);
        self.run(batch, part.start..middle, harvest)?;
        self.run(batch, middle..part.end, harvest)
    }

    /// Returns the lengths of the three lists.
    fn run_kernels(&mut self, batch: BatchView, part: Range<usize>) -> Result<[usize; 3]> {
        use Buffer::*;
        let (first, last) = (&batch.bundles[part.start], &batch.bundles[part.end - 1]);
        let triples = last.first_triple + last.triples - first.first_triple;
        let rows = last.first_row + last.rows - first.first_row;
        let numbers = [part.start as u32, part.end as u32, batch.depth, self.list_capacity as u32];
        let sieve = match batch.plan.rank(batch.depth) {
            0 | 1 => Kernel::SieveRows2,
            2 => Kernel::SieveRows4,
            _ => Kernel::SieveRows16,
        };
        let buffers = [Plan, Bundles, A3s, Planes, Triples, Tallies, Lengths];
        self.launch(Kernel::PrepareTriples, triples, &buffers, &numbers[..3])?;
        let buffers = [Plan, Bundles, Triples, Tables, Tallies, Lengths, Waiting, Doubts];
        self.launch(sieve, rows, &buffers, &numbers)?;
        let buffers = [Plan, Bundles, A3s, Waiting, Tallies, Lengths, Survivors];
        self.launch(Kernel::ConfirmPoints, self.filling_threads, &buffers, &numbers[3..])?;
        let mut lengths = [0u32; 3];
        self.stream.download(Lengths, cast_slice_mut(&mut lengths))?;
        Ok(lengths.map(|length| length as usize))
    }
}
