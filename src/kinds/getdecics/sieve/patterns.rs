//! The first stage: clearing whole words by the symbols of D at small primes, read from tables.

use super::batch::{BatchView, Bundle};
use super::cubes::{Cube, Entry};
use super::parameters::{IDEALS, PATTERN_PRIMES, SievePrime};
use super::residue::Modulo;
use super::rows::Rows;
use super::words::Cover;
use crate::device::lanes::{Lanes, MAX_LANES, Words};

/// The tables of one batch, and where each word and each triple of a bundle reads them.
pub(super) struct Patterns<'a, L: Lanes> {
    lanes: L,
    primes: &'a [SievePrime],
    /// For each branch of the batch, a layer for each ideal.
    layers: Vec<[&'a [Entry]; IDEALS]>,
    /// For each prime and combination of classes, all ones if its symbol is −1.
    symbols: [[u32; 16]; PATTERN_PRIMES],
    /// For each block of words.
    cursors: Vec<[[L::W; 2]; IDEALS]>,
    /// As many ideals at a time as there are lanes.
    ideals: Vec<Modulo<L>>,
    /// For each triple and ideal, its entry's place in the layer.
    places: Vec<[u32; 2 * MAX_LANES]>,
}

impl<'a, L: Lanes> Patterns<'a, L> {
    /// `cubes` has those of each branch, by ideal.
    pub fn new(
        lanes: L,
        batch: BatchView<'a>,
        cubes: impl Iterator<Item = &'a [impl AsRef<Cube> + 'a]>,
    ) -> Self {
        let primes = &batch.parameters.patterns[..batch.depth as usize];
        let layers = batch.branches.iter().zip(cubes).map(|(&[_, a2], cubes)| {
            let mut layers: [&[Entry]; IDEALS] = [&[]; IDEALS];
            for (ideal, cube) in cubes.iter().enumerate() {
                let prime = &primes[ideal / 2];
                layers[ideal] = cube.as_ref().layer(lanes, prime, prime.residue(ideal % 2, a2));
            }
            layers
        });
        let symbols = std::array::from_fn(|k| {
            std::array::from_fn(|class| {
                (batch.parameters.patterns[k].negative >> class & 1).wrapping_neg()
            })
        });
        let layers = layers.collect();
        let ideals = primes
            .chunks(L::COUNT / 2)
            .map(|primes| Modulo::of_each_ideal(lanes, primes))
            .collect();
        Self { lanes, primes, layers, symbols, cursors: Vec::new(), ideals, places: Vec::new() }
    }

    /// Clears from the masks the points that fit no class.
    pub fn sift(&mut self, bundle: &Bundle, a3s: &[[i32; 2]], rows: &mut Rows<L>) {
        let Some(last) = self.primes.last().filter(|_| !rows.masks.is_empty()) else { return };
        self.lanes.run(
            #[inline(always)]
            || {
                self.find_entries(bundle, a3s);
                self.set_cursors(&rows.cover);
                match last.rank {
                    0 | 1 => self.sift_classes::<2>(bundle, rows),
                    2 => self.sift_classes::<4>(bundle, rows),
                    _ => self.sift_classes::<16>(bundle, rows),
                }
            },
        );
    }

    #[inline(always)]
    fn find_entries(&mut self, bundle: &Bundle, a3s: &[[i32; 2]]) {
        if self.places.len() < a3s.len() {
            self.places.resize(a3s.len(), [0; 2 * MAX_LANES]);
        }
        for (modulo, first) in self.ideals.iter().zip((0..IDEALS).step_by(L::COUNT)) {
            let a5 = modulo.residues(bundle.a5);
            for (places, &a3) in self.places.iter_mut().zip(a3s) {
                places[first..first + L::COUNT]
                    .copy_from_slice(modulo.digits(a5, modulo.residues(a3)).lanes());
            }
        }
    }

    #[inline(always)]
    fn set_cursors(&mut self, cover: &Cover<L>) {
        let lanes = self.lanes;
        if self.cursors.len() < cover.blocks {
            self.cursors.resize(cover.blocks, [[lanes.word(0); 2]; IDEALS]);
        }
        for (block, cursors) in self.cursors[..cover.blocks].iter_mut().enumerate() {
            let a4 = cover.a4(block);
            for (prime, cursors) in self.primes.iter().zip(cursors.chunks_exact_mut(2)) {
                let (modulo, per_step) = (Modulo::new(lanes, prime), lanes.float(prime.per_step));
                for (cursor, image) in cursors.iter_mut().zip(modulo.images(a4)) {
                    *cursor = lanes.cursor(modulo.least(image * per_step));
                }
            }
        }
    }

    #[inline(always)]
    fn sift_classes<const CLASSES: usize>(&self, bundle: &Bundle, rows: &mut Rows<L>) {
        let (lanes, depth) = (self.lanes, self.primes.len().min(PATTERN_PRIMES));
        let layers = &self.layers[bundle.branch as usize];
        // Each triple's entries are fetched while the triple before it is sieved.
        let mut both = [[&Entry::EMPTY; IDEALS]; 2];
        self.fetch(layers, 0, &mut both[0]);
        for (triple, masks) in rows.masks.chunks_exact_mut(rows.cover.blocks).enumerate() {
            if triple + 1 < bundle.triples as usize {
                self.fetch(layers, triple + 1, &mut both[(triple + 1) % 2]);
            }
            let entries = &both[triple % 2];
            for (mask, cursors) in masks.iter_mut().zip(&self.cursors) {
                if mask.occupied() == 0 {
                    continue;
                }
                let mut alive = [*mask; CLASSES];
                for k in 0..depth {
                    let (a, b) = (entries[2 * k], entries[2 * k + 1]);
                    let (at_a, at_b) = (cursors[2 * k], cursors[2 * k + 1]);
                    let symbol =
                        lanes.window(&a.nonresidue, at_a) ^ lanes.window(&b.nonresidue, at_b);
                    let nonzero = lanes.window(&a.nonzero, at_a) & lanes.window(&b.nonzero, at_b);
                    // The first class is that of the squares.
                    alive[0] = alive[0].without(symbol & nonzero);
                    for (alive, &expected) in alive[1..].iter_mut().zip(&self.symbols[k][1..]) {
                        *alive = alive.without((symbol ^ lanes.word(expected)) & nonzero);
                    }
                }
                *mask = alive[0];
                for &class in &alive[1..] {
                    *mask = *mask | class;
                }
            }
        }
    }

    #[inline(always)]
    fn fetch(
        &self,
        layers: &[&'a [Entry]; IDEALS],
        triple: usize,
        entries: &mut [&'a Entry; IDEALS],
    ) {
        let places = &self.places[triple];
        for ideal in 0..IDEALS.min(2 * self.primes.len()) {
            entries[ideal] = &layers[ideal][places[ideal] as usize];
            self.lanes.prefetch(entries[ideal]);
        }
    }
}
