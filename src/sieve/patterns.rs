//! The first stage: clearing whole words by the symbols of D at small primes, read from tables.

use super::batch::{BatchView, Bundle};
use super::lanes::{Lanes, Words};
use super::plan::{IDEALS, PATTERN_PRIMES, Prime};
use super::residue::Modulo;
use super::rows::Rows;
use super::tables::{Cube, Entry};

/// The tables of one batch, and where each word and each triple of a bundle reads them.
pub(super) struct Patterns<'a, L: Lanes> {
    lanes: L,
    primes: &'a [Prime],
    /// For each branch of the batch, a plane for each ideal.
    planes: Vec<[&'a [Entry]; IDEALS]>,
    /// For each prime and combination of classes, all ones if its symbol is −1.
    symbols: [[u32; 16]; PATTERN_PRIMES],
    /// For each block of words.
    cursors: Vec<[[L::W; 2]; IDEALS]>,
    /// For each run of triples, a3 modulo each ideal.
    residues: Vec<[L::W; IDEALS]>,
}

impl<'a, L: Lanes> Patterns<'a, L> {
    /// `cubes` has those of each branch, by ideal.
    pub fn new(
        lanes: L,
        batch: BatchView<'a>,
        cubes: impl Iterator<Item = &'a [impl AsRef<Cube> + 'a]>,
    ) -> Self {
        let primes = &batch.plan.patterns[..batch.depth as usize];
        let planes = batch.branches.iter().zip(cubes).map(|(&[_, a2], cubes)| {
            let mut planes: [&[Entry]; IDEALS] = [&[]; IDEALS];
            for (ideal, cube) in cubes.iter().enumerate() {
                let prime = &primes[ideal / 2];
                planes[ideal] = cube.as_ref().plane(lanes, prime, prime.residue(ideal % 2, a2));
            }
            planes
        });
        let symbols = std::array::from_fn(|k| {
            std::array::from_fn(|class| {
                (batch.plan.patterns[k].negative >> class & 1).wrapping_neg()
            })
        });
        let planes = planes.collect();
        Self { lanes, primes, planes, symbols, cursors: Vec::new(), residues: Vec::new() }
    }

    /// Clears from the masks the points that fit no class.
    pub fn sift(&mut self, bundle: &Bundle, rows: &mut Rows<L>) {
        let Some(last) = self.primes.last().filter(|_| !rows.blocks.is_empty()) else { return };
        self.lanes.run(
            #[inline(always)]
            || {
                self.locate(rows);
                match last.rank {
                    0 | 1 => self.sift_classes::<2>(bundle, rows),
                    2 => self.sift_classes::<4>(bundle, rows),
                    _ => self.sift_classes::<16>(bundle, rows),
                }
            },
        );
    }

    #[inline(always)]
    fn locate(&mut self, rows: &Rows<L>) {
        let (lanes, zero) = (self.lanes, self.lanes.word(0));
        if self.cursors.len() < rows.blocks.len() {
            self.cursors.resize(rows.blocks.len(), [[zero; 2]; IDEALS]);
        }
        if self.residues.len() < rows.a3s.len() {
            self.residues.resize(rows.a3s.len(), [zero; IDEALS]);
        }
        for (k, prime) in self.primes.iter().enumerate() {
            let (modulo, per_step) = (Modulo::new(lanes, prime), lanes.float(prime.per_step));
            for (cursors, block) in self.cursors.iter_mut().zip(&rows.blocks) {
                let a4 = modulo.images([lanes.floats(&block.a4[0]), lanes.floats(&block.a4[1])]);
                for side in 0..2 {
                    cursors[2 * k + side] = lanes.cursor(modulo.least(a4[side] * per_step));
                }
            }
            for (residues, &a3) in self.residues.iter_mut().zip(&rows.a3s) {
                let a3 = modulo.images(a3);
                (residues[2 * k], residues[2 * k + 1]) = (modulo.least(a3[0]), modulo.least(a3[1]));
            }
        }
    }

    #[inline(always)]
    fn sift_classes<const CLASSES: usize>(&self, bundle: &Bundle, rows: &mut Rows<L>) {
        let (lanes, depth) = (self.lanes, self.primes.len().min(PATTERN_PRIMES));
        let mut lines = self.planes[bundle.branch as usize];
        for (ideal, line) in lines[..2 * depth].iter_mut().enumerate() {
            let prime = &self.primes[ideal / 2];
            *line = &line[prime.residue(ideal % 2, bundle.a5) as usize * prime.p as usize..];
        }
        // Each triple's entries are fetched while the triple before it is sieved.
        let mut next = self.entries(&lines, 0);
        for (triple, masks) in rows.masks.chunks_exact_mut(rows.blocks.len()).enumerate() {
            let entries = next;
            if triple + 1 < bundle.triples as usize {
                next = self.entries(&lines, triple + 1);
            }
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
    fn entries(&self, lines: &[&'a [Entry]; IDEALS], triple: usize) -> [&'a Entry; IDEALS] {
        let mut entries = [&Entry::EMPTY; IDEALS];
        let residues = &self.residues[triple / L::COUNT];
        for ideal in 0..IDEALS.min(2 * self.primes.len()) {
            entries[ideal] = &lines[ideal][residues[ideal].lanes()[triple % L::COUNT] as usize];
            self.lanes.prefetch(entries[ideal]);
        }
        entries
    }
}
