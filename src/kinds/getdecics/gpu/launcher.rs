//! Runs a batch through the kernels, in the driver's process.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use bytemuck::{bytes_of, cast_slice, from_bytes};

use super::layers::Layers;
use super::{SCREEN, SIEVE};
use crate::device::{Grid, Launcher, Queue, Shape};
use crate::kinds::getdecics::sieve::{
    BatchView, Bundle, CUBE_BUDGET, MAX_BUNDLE_POINTS, Parameters, Point, SieveOutput, SievePrime,
    Tally,
};

/// These records are laid out as in `assets/kernels/getdecics/records.cl`.
type Triple = [u32; 68];
type Entry = [u32; 8];
const _: () = assert!(size_of::<Bundle>() == 208 && size_of::<Parameters>() == 96 + 37 * 288);

#[derive(Clone, Copy)]
pub(super) enum Kernel {
    BuildLayers,
    PrepareTriples,
    SieveRows2,
    SieveRows4,
    SieveRows16,
    ConfirmPoints,
    ScreenDecics,
}

/// The kernels' names, in the order of [`Kernel`].
pub(super) const KERNELS: [&str; 7] = [
    "build_layers",
    "prepare_triples",
    "sieve_rows_2",
    "sieve_rows_4",
    "sieve_rows_16",
    "confirm_points",
    "screen_decics",
];

// The buffers of one slot. The kernels' parameters have the same names.
const PARAMETERS: usize = 0;
const BUNDLES: usize = 1;
const A3S: usize = 2;
const LAYERS: usize = 3;
const NEW_LAYERS: usize = 4;
const CUBES: usize = 5;
const TRIPLES: usize = 6;
const TALLIES: usize = 7;
pub(super) const LENGTHS: usize = 8;
const WAITING: usize = 9;
const BORDERLINE: usize = 10;
const SURVIVORS: usize = 11;
pub(super) const BUFFERS: usize = 12;

fn volume(bundles: &[Bundle]) -> u64 {
    bundles.iter().map(|bundle| u64::from(bundle.volume)).sum()
}

pub(super) struct RowLauncher {
    queue: Queue,
    shape: Shape,
    /// How many points each of the three lists holds.
    list_capacity: usize,
    layers: Layers,
}

impl Launcher for RowLauncher {
    fn call(&mut self, operation: u32, input: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        match (operation, input) {
            (SIEVE, [parameters, bundles, triples, branches, depth]) => self.sieve(BatchView {
                parameters: from_bytes(parameters),
                bundles: cast_slice(bundles),
                triples: cast_slice(triples),
                branches: cast_slice(branches),
                depth: *from_bytes(depth),
            }),
            (SCREEN, [primes, decics]) => self.screen(cast_slice(primes), cast_slice(decics)),
            _ => bail!("the program has no operation {operation}"),
        }
    }
}

impl RowLauncher {
    pub fn new(queue: Queue, shape: Shape) -> Self {
        let entries = shape.table_bytes.max(CUBE_BUDGET) / size_of::<Entry>();
        Self { queue, shape, list_capacity: 0, layers: Layers::new(entries as u32) }
    }

    fn sieve(&mut self, batch: BatchView) -> Result<Vec<Vec<u8>>> {
        let (mut output, mut tallies) = (SieveOutput::default(), Vec::new());
        self.load(batch)?;
        self.run(batch, 0..batch.bundles.len(), &mut output)?;
        self.queue.fetch(TALLIES, batch.bundles.len() * size_of::<Tally>(), &mut tallies)?;
        let [borderline, survivors] =
            [output.borderline, output.survivors].map(|points| cast_slice(&points).to_vec());
        Ok(vec![tallies, borderline, survivors, bytes_of(&output.after_patterns).to_vec()])
    }

    /// The decics borrow the buffers of the sieve.
    fn screen(&mut self, primes: &[SievePrime], decics: &[[i64; 10]]) -> Result<Vec<Vec<u8>>> {
        let (mut fitting, count) = (Vec::new(), decics.len() as u32);
        self.queue.upload(PARAMETERS, primes)?;
        self.queue.upload(TRIPLES, decics)?;
        self.queue.reserve::<u32>(WAITING, decics.len())?;
        let numbers = [primes.len() as u32, count];
        self.launch(Kernel::ScreenDecics, count, &[PARAMETERS, TRIPLES, WAITING], &numbers)?;
        self.queue.fetch(WAITING, decics.len() * size_of::<u32>(), &mut fitting)?;
        Ok(vec![fitting])
    }

    fn launch(
        &mut self,
        kernel: Kernel,
        threads: u32,
        buffers: &[usize],
        numbers: &[u32],
    ) -> Result<()> {
        let group = self.shape.group;
        let grid = Grid { groups: threads.div_ceil(group).max(1), group };
        self.queue.launch(kernel as usize, grid, buffers, numbers)
    }

    /// Uploads the batch, and builds the layers that it is the first to need.
    fn load(&mut self, batch: BatchView) -> Result<()> {
        let (places, new) = self.layers.place(batch)?;
        // A word at the very end of the tables reads past them, and drops what it read.
        if self.queue.reserve::<Entry>(CUBES, self.layers.capacity as usize + 1)? {
            self.queue.upload(CUBES, &[Entry::default()])?;
        }
        self.queue.reserve::<Triple>(TRIPLES, batch.triples.len().next_power_of_two())?;
        self.queue.reserve::<Tally>(TALLIES, batch.bundles.len().next_power_of_two())?;
        self.queue.reserve::<[u32; 3]>(LENGTHS, 1)?;
        // Any one bundle fits the lists.
        self.list_capacity =
            volume(batch.bundles).next_power_of_two().min(MAX_BUNDLE_POINTS as u64) as usize;
        for list in [WAITING, BORDERLINE, SURVIVORS] {
            self.queue.reserve::<Point>(list, self.list_capacity)?;
        }
        self.queue.upload(PARAMETERS, std::slice::from_ref(batch.parameters))?;
        self.queue.upload(BUNDLES, batch.bundles)?;
        self.queue.upload(A3S, batch.triples)?;
        self.queue.upload(LAYERS, &places)?;
        self.queue.upload(NEW_LAYERS, &new)?;
        let Some(first) = new.first() else { return Ok(()) };
        let (buffers, end) = ([PARAMETERS, NEW_LAYERS, CUBES], self.layers.end);
        self.launch(
            Kernel::BuildLayers,
            end - first.first_entry,
            &buffers,
            &[new.len() as u32, end],
        )
    }

    /// Sieves these bundles: in halves if a list is expected to overflow, or does.
    fn run(
        &mut self,
        batch: BatchView,
        part: Range<usize>,
        output: &mut SieveOutput,
    ) -> Result<()> {
        let expected = volume(&batch.bundles[part.clone()]) as f64
            * batch.parameters.pass_rate(batch.depth)
            / 2.0;
        if part.len() == 1 || expected < self.list_capacity as f64 {
            let [waiting, borderline, survivors] = self.run_kernels(batch, part.clone())?;
            if waiting.max(borderline).max(survivors) <= self.list_capacity {
                output.after_patterns += waiting as u64;
                self.queue.fetch(BORDERLINE, borderline, &mut output.borderline)?;
                return self.queue.fetch(SURVIVORS, survivors, &mut output.survivors);
            }
            ensure!(part.len() > 1, "it listed more polynomials than it was given");
        }
        let middle = part.start.midpoint(part.end);
        self.run(batch, part.start..middle, output)?;
        self.run(batch, middle..part.end, output)
    }

    /// Returns the lengths of the three lists.
    fn run_kernels(&mut self, batch: BatchView, part: Range<usize>) -> Result<[usize; 3]> {
        let (first, last) = (&batch.bundles[part.start], &batch.bundles[part.end - 1]);
        let triples = last.first_triple + last.triples - first.first_triple;
        let rows = last.first_row + last.rows - first.first_row;
        let numbers = [part.start as u32, part.end as u32, batch.depth, self.list_capacity as u32];
        let sieve = match batch.parameters.rank(batch.depth) {
            0 | 1 => Kernel::SieveRows2,
            2 => Kernel::SieveRows4,
            _ => Kernel::SieveRows16,
        };
        let buffers = [PARAMETERS, BUNDLES, A3S, LAYERS, TRIPLES, TALLIES, LENGTHS];
        self.launch(Kernel::PrepareTriples, triples, &buffers, &numbers[..3])?;
        let buffers = [PARAMETERS, BUNDLES, TRIPLES, CUBES, TALLIES, LENGTHS, WAITING, BORDERLINE];
        self.launch(sieve, rows, &buffers, &numbers)?;
        let buffers = [PARAMETERS, BUNDLES, A3S, WAITING, TALLIES, LENGTHS, SURVIVORS];
        // The second stage gets enough threads to occupy the whole device.
        let threads = self.shape.compute_units * 16 * self.shape.group;
        self.launch(Kernel::ConfirmPoints, threads, &buffers, &numbers[3..])?;
        let mut lengths = Vec::<[u32; 3]>::new();
        self.queue.fetch(LENGTHS, 1, &mut lengths)?;
        Ok(lengths[0].map(|length| length as usize))
    }
}
