//! The tables of square classes at one prime, which all the searches of a process share.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError, RwLock};

use super::LocalPrime;
use super::tree::{Cell, ClassSet, Proof};
use crate::kinds::planned::sieve::classes::{Class, Modulus, Wide};
use crate::math::{Completion, Element, PrimeIdeal};

/// The most cells into which a class is cut along a4, and likewise along a5. A mask of 32 bits has
/// one bit for each cell of a5.
pub(crate) const MOST_RESIDUES: u32 = 32;
/// When the tables together hold about this many bytes, all their entries are dropped. The entries
/// are proved again as they are needed.
const MOST_BYTES: usize = 96 << 20;
static BYTES: AtomicUsize = AtomicUsize::new(0);
/// The number of cells that are sampled to estimate a table's cost and benefit.
const SAMPLED_CELLS: u32 = 64;

/// The numbers of P-adic digits that a table's cells fix, beyond those that the congruence classes
/// fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Digits {
    /// The extra digits of each of a2, a3 and a4. They make the table larger.
    pub earlier: u32,
    /// The extra digits of a5. They make the table larger, and also make the planes smaller.
    pub last: u32,
}

/// The benefit and the cost of a table, as estimated from a sample of its cells.
pub(crate) struct TableEstimate {
    /// For each square class of the completion, the share of the cells in which disc g can have that
    /// class.
    pub shares: [f64; 16],
    /// The average number of cells that are examined to prove one entry of the table.
    pub proof_size: f64,
}

/// The index of a1, and the numbers of the residues of a2 and a3.
type Key = [u32; 3];

/// For each class and each of its cells, the square classes that disc g can have there.
pub(crate) struct LocalTable {
    pub prime: LocalPrime,
    pub digits: Digits,
    pub completion: Completion,
    /// `modulus` is the modulus of a2, a3 and a4 in a cell. `class_moduli` are the moduli of a4 and
    /// of a5 in a congruence class.
    pub modulus: Modulus,
    class_moduli: [Modulus; 2],
    /// For each residue of a4 modulo the modulus of a class, the numbers of the finer residues into
    /// which the cells divide it.
    a4_cells: Vec<Vec<u32>>,
    /// For each cell of a5, the offset that is added to the a5 of the class to reach that cell.
    pub a5_offsets: Vec<Wide>,
    /// The sets of square classes that have been proved so far. Each key's sets are ordered by
    /// congruence class, then by the cell of a4, and then by the cell of a5.
    sets: RwLock<HashMap<Key, Arc<[ClassSet]>>>,
    estimate: OnceLock<TableEstimate>,
}

type Tables = HashMap<(PrimeIdeal, Option<u32>, [u32; 4], Digits), Arc<LocalTable>>;
static TABLES: LazyLock<Mutex<Tables>> = LazyLock::new(Mutex::default);

impl LocalTable {
    /// The table with these digits. The entries are proved when they are first needed.
    pub fn get(prime: &LocalPrime, digits: Digits) -> Arc<Self> {
        let mut tables = TABLES.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (prime.ideal, prime.exponent, prime.classes.exponents(), digits);
        tables.entry(key).or_insert_with(|| Arc::new(Self::new(prime.clone(), digits))).clone()
    }

    fn new(prime: LocalPrime, digits: Digits) -> Self {
        let ideal = prime.ideal;
        let [_, _, a4_digits, a5_digits] = prime.classes.exponents();
        let modulus = Modulus::power(ideal, a4_digits + digits.earlier);
        let class_moduli = [a4_digits, a5_digits].map(|k| Modulus::power(ideal, k));
        let mut a4_cells = vec![Vec::new(); class_moduli[0].norm() as usize];
        for (number, a4) in (0..).zip(modulus.residues()) {
            a4_cells[class_moduli[0].number(a4) as usize].push(number);
        }
        let a5_residues = Modulus::power(ideal, a5_digits + digits.last).residues();
        let a5_offsets = a5_residues.filter(|&a5| class_moduli[1].number(a5) == 0).collect();
        BYTES.fetch_add(4 * modulus.norm() as usize, Ordering::Relaxed);
        Self {
            prime,
            digits,
            completion: Completion::new(ideal),
            modulus,
            class_moduli,
            a4_cells,
            a5_offsets,
            sets: RwLock::default(),
            estimate: OnceLock::new(),
        }
    }

    /// How many cells a class has along a4.
    pub fn a4_cell_count(&self) -> usize {
        self.a4_cells[0].len()
    }

    /// Each residue of a4 modulo [`Self::modulus`], with the index of its cell in its class.
    pub fn a4_cell_indices(&self) -> impl Iterator<Item = (Wide, u8)> {
        let numbers = self.a4_cells.iter().flat_map(|cells| cells.iter().zip(0..));
        numbers.map(|(&number, index)| (self.modulus.residue(number), index))
    }

    /// The sets of square classes for all the cells of a triple (a1, a2, a3), which are proved on
    /// first use. `classes` are the triple's congruence classes at this prime.
    pub fn sets(&self, a1_index: u32, [a2, a3]: [Wide; 2], classes: &[Class]) -> Arc<[ClassSet]> {
        let key = [a1_index, self.modulus.number(a2), self.modulus.number(a3)];
        if let Some(sets) = self.sets.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return sets.clone();
        }
        let triple = self.triple_cell(key);
        let mut sets = Vec::new();
        for class in classes {
            for &a4 in &self.a4_cells[class[2] as usize] {
                let line = self.a4_cell(&triple, a4);
                sets.extend(
                    self.a5_offsets.iter().map(|&offset| self.prove(&line, class, offset).0),
                );
            }
        }
        if BYTES.fetch_add(size_of_val(&sets[..]) + 80, Ordering::Relaxed) > MOST_BYTES {
            drop_all_sets();
        }
        let mut known = self.sets.write().unwrap_or_else(PoisonError::into_inner);
        known.entry(key).or_insert(sets.into()).clone()
    }

    fn cell_digits(&self) -> u32 {
        self.prime.classes.exponents()[2] + self.digits.earlier
    }

    /// The part of `cell` in which the coefficient a_k has the residue with this number.
    fn with_residue(&self, cell: &Cell, k: usize, number: u32) -> Cell {
        let residue = self.completion.embed(self.modulus.residue(number));
        cell.part(&self.completion, k, residue, self.cell_digits())
    }

    fn triple_cell(&self, [a1_index, a2, a3]: Key) -> Cell {
        let a1 = self.completion.embed(self.prime.subfield.a1_at(a1_index).widen());
        self.with_residue(&self.with_residue(&Cell::new(&self.completion, a1), 2, a2), 3, a3)
    }

    fn a4_cell(&self, triple: &Cell, a4: u32) -> Cell {
        self.with_residue(triple, 4, a4)
    }

    /// Proves the set of square classes of one cell. Returns the set, and the number of cells that
    /// the proof examined.
    fn prove(&self, line: &Cell, class: &Class, offset: Wide) -> (ClassSet, u32) {
        let a5 = self.completion.embed(self.class_moduli[1].residue(class[3]) + offset);
        let digits = self.prime.classes.exponents()[3] + self.digits.last;
        let mut proof = Proof::new(&self.completion, self.prime.exponent);
        (proof.classes(&line.part(&self.completion, 5, a5, digits)), proof.cells)
    }

    /// Estimates the table's benefit and cost. The estimate comes from a seeded sample in integers,
    /// so it is the same on every machine.
    pub fn estimate(&self) -> &TableEstimate {
        self.estimate.get_or_init(|| {
            let mut rng = fastrand::Rng::with_seed(1);
            let mut estimate = TableEstimate { shares: [0.0; 16], proof_size: 0.0 };
            let weight = 1.0 / f64::from(SAMPLED_CELLS);
            for offset in self.a5_offsets.iter().cycle().take(SAMPLED_CELLS as usize) {
                let Some((a1_index, [a2, a3, a4, a5])) = self.prime.random_quintic(&mut rng) else {
                    break;
                };
                let [a2, a3, a4] = [a2, a3, a4].map(|a| self.modulus.number(a));
                let line = self.a4_cell(&self.triple_cell([a1_index, a2, a3]), a4);
                let (set, size) =
                    self.prove(&line, &[0, 0, 0, self.class_moduli[1].number(a5)], *offset);
                for (class, share) in estimate.shares.iter_mut().enumerate() {
                    *share += weight * f64::from(set >> class & 1);
                }
                estimate.proof_size += weight * f64::from(size);
            }
            estimate
        })
    }
}

fn drop_all_sets() {
    BYTES.store(0, Ordering::Relaxed);
    let mut tables = TABLES.lock().unwrap_or_else(PoisonError::into_inner);
    tables.retain(|_, table| Arc::strong_count(table) > 1);
    for table in tables.values() {
        *table.sets.write().unwrap_or_else(PoisonError::into_inner) = HashMap::new();
    }
}

impl LocalPrime {
    /// Draws a random quintic from the congruence classes, and returns the index of its a1 and its a2
    /// … a5. Returns `None` if there are no classes.
    pub(super) fn random_quintic(&self, rng: &mut fastrand::Rng) -> Option<(u32, [Wide; 4])> {
        let (a1_index, residues) = self.classes.random_residues(self.subfield, self.ideal, rng)?;
        let coefficient = |(modulus, residue): (Modulus, Wide)| {
            let [first, second] = modulus.basis();
            let [i, j] = [(); 2].map(|()| i64::from(rng.u32(..1 << 20)));
            residue + Element::new(i * first.x + j * second.x, j * second.y)
        };
        Some((a1_index, residues.map(coefficient)))
    }
}
