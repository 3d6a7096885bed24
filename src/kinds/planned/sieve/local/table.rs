//! The tables of square classes at one prime, which all the searches of a process share.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError, RwLock};

use super::LocalPrime;
use super::tree::{Cell, Proof};
use crate::kinds::planned::sieve::classes::{Class, Modulus, Wide};
use crate::kinds::planned::target::possible_local_classes;
use crate::math::{Completion, Element, LocalClass, LocalClassSet, PrimeIdeal};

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

/// The entries of a table for one a1 and one residue of a2. The search takes a row once for each pair,
/// so that the threads share no lock while they list its triples.
pub(crate) struct TableRow {
    /// The index of a1, and an a2 with the row's residue.
    pair: (u32, Wide),
    /// For each residue of a3, the masks that [`LocalTable::masks`] has proved.
    masks: Vec<OnceLock<Box<[u32]>>>,
}

/// For each class and each of its cells, the square classes that disc g can have there.
pub(crate) struct LocalTable {
    pub prime: LocalPrime,
    pub digits: Digits,
    pub completion: Arc<Completion>,
    /// The square classes that a σ can have at this prime. The sets hold no others.
    possible: LocalClassSet,
    /// `modulus` is the modulus of a2, a3 and a4 in a cell. `class_moduli` are the moduli of a4 and
    /// of a5 in a congruence class.
    pub modulus: Modulus,
    class_moduli: [Modulus; 2],
    /// For each residue of a4 modulo the modulus of a class, the numbers of the finer residues into
    /// which the cells divide it.
    a4_cells: Vec<Vec<u32>>,
    /// For each cell of a5, the offset that is added to the a5 of the class to reach that cell.
    pub a5_offsets: Vec<Wide>,
    /// The masks of a class all of whose cells can have a square class. A mask belongs to one cell of
    /// a4, and has a bit for each cell of a5. Each word holds as many whole masks as fit.
    pub full_masks: Vec<u32>,
    /// The rows that have been needed so far, by the index of a1 and the number of the residue of a2.
    rows: RwLock<HashMap<[u32; 2], Arc<TableRow>>>,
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
        let a5_offsets: Vec<_> =
            a5_residues.filter(|&a5| class_moduli[1].number(a5) == 0).collect();
        BYTES.fetch_add(4 * modulus.norm() as usize, Ordering::Relaxed);
        let words = a4_cells[0].chunks(32 / a5_offsets.len());
        let full_masks = words.map(|cells| u32::MAX >> (32 - cells.len() * a5_offsets.len()));
        Self {
            full_masks: full_masks.collect(),
            possible: possible_local_classes(ideal, prime.exponent.unwrap_or(0)),
            prime,
            digits,
            completion: Completion::of(ideal),
            modulus,
            class_moduli,
            a4_cells,
            a5_offsets,
            rows: RwLock::default(),
            estimate: OnceLock::new(),
        }
    }

    /// How many cells a class has along a4.
    pub fn a4_cell_count(&self) -> usize {
        self.a4_cells[0].len()
    }

    /// The position of the first bit of the mask of the cell of a4 with this index, among the bits of
    /// its class's words.
    fn first_bit(&self, cell: usize) -> usize {
        let in_word = 32 / self.a5_offsets.len();
        32 * (cell / in_word) + cell % in_word * self.a5_offsets.len()
    }

    /// Each residue of a4 modulo [`Self::modulus`], with the position of the first bit of its mask.
    pub fn mask_positions(&self) -> impl Iterator<Item = (Wide, u16)> {
        let numbers = self.a4_cells.iter().flat_map(|cells| cells.iter().zip(0..));
        numbers.map(|(&number, cell)| (self.modulus.residue(number), self.first_bit(cell) as u16))
    }

    /// The row of a pair (a1, a2).
    pub fn row(&self, a1_index: u32, a2: Wide) -> Arc<TableRow> {
        let key = [a1_index, self.modulus.number(a2)];
        if let Some(row) = self.rows.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return row.clone();
        }
        let masks = vec![OnceLock::new(); self.modulus.norm() as usize];
        count_bytes(size_of_val(&masks[..]) + 100);
        let mut rows = self.rows.write().unwrap_or_else(PoisonError::into_inner);
        rows.entry(key).or_insert(Arc::new(TableRow { pair: (a1_index, a2), masks })).clone()
    }

    /// The masks of all the classes of a triple, which are proved on first use. `classes` are the
    /// triple's congruence classes at this prime. [`Self::class_masks`] picks from the result.
    #[inline(always)]
    pub fn masks<'a>(&self, row: &'a TableRow, a3: Wide, classes: &[Class]) -> &'a [u32] {
        row.masks[self.modulus.number(a3) as usize].get_or_init(|| self.prove(row, a3, classes))
    }

    /// The words that mark the cells in which disc g can have a square class of the completion, for
    /// the congruence class with this index. `masks` are ordered by congruence class, and then by
    /// possible square class.
    #[inline(always)]
    pub fn class_masks<'a>(&self, masks: &'a [u32], class: usize, local: LocalClass) -> &'a [u32] {
        let earlier = (self.possible & !(LocalClassSet::MAX << local)).count_ones() as usize;
        let index = class * self.possible.count_ones() as usize + earlier;
        let length = self.full_masks.len();
        &masks[index * length..][..length * usize::from(self.possible >> local & 1)]
    }

    fn prove(&self, row: &TableRow, a3: Wide, classes: &[Class]) -> Box<[u32]> {
        let (a1_index, a2) = row.pair;
        let triple = self.triple_cell(a1_index, [a2, a3]);
        let possible = Vec::from_iter((0..16).filter(|local| self.possible >> local & 1 == 1));
        let length = self.full_masks.len();
        let mut masks = vec![0; classes.len() * possible.len() * length];
        for (class, masks) in classes.iter().zip(masks.chunks_mut(possible.len() * length)) {
            let [a4, a5] = [0, 1].map(|i| self.class_moduli[i].residue(class[2 + i]));
            let of_class = self.class_cell(&triple, [a4, a5]);
            for (cell, &number) in self.a4_cells[class[2] as usize].iter().enumerate() {
                let line = self.narrowed(&of_class, 4, self.modulus.residue(number));
                for (bit, &offset) in (self.first_bit(cell)..).zip(&self.a5_offsets) {
                    let set = self.proof().classes(self.narrowed(&line, 5, a5 + offset));
                    for (local, words) in possible.iter().zip(masks.chunks_mut(length)) {
                        words[bit / 32] |= u32::from(set >> local & 1) << (bit % 32);
                    }
                }
            }
        }
        count_bytes(size_of_val(&masks[..]) + 16);
        masks.into()
    }

    fn proof(&self) -> Proof<'_> {
        Proof::new(&self.completion, self.prime.exponent, self.possible)
    }

    /// The part of `cell` in which a_k agrees with `value` in all the digits that this table fixes.
    fn narrowed(&self, cell: &Cell, k: usize, value: Wide) -> Cell {
        let [_, _, a4_digits, a5_digits] = self.prime.classes.exponents();
        let digits =
            if k == 5 { a5_digits + self.digits.last } else { a4_digits + self.digits.earlier };
        cell.narrowed(&self.completion, k, value, digits)
    }

    fn triple_cell(&self, a1_index: u32, [a2, a3]: [Wide; 2]) -> Cell {
        let a1 = self.completion.embed(self.prime.subfield.a1_at(a1_index).widen());
        self.narrowed(&self.narrowed(&Cell::new(&self.completion, a1), 2, a2), 3, a3)
    }

    /// The part of a triple's cell that lies in the congruence class of this a4 and a5.
    fn class_cell(&self, triple: &Cell, [a4, a5]: [Wide; 2]) -> Cell {
        let [_, _, a4_digits, a5_digits] = self.prime.classes.exponents();
        let line = triple.narrowed(&self.completion, 4, a4, a4_digits);
        let mut cell = line.narrowed(&self.completion, 5, a5, a5_digits);
        self.proof().simplify(&mut cell);
        cell
    }

    /// Estimates the table's benefit and cost. The estimate comes from a seeded sample in integers,
    /// so it is the same on every machine.
    pub fn estimate(&self) -> &TableEstimate {
        self.estimate.get_or_init(|| {
            let mut estimate = TableEstimate { shares: [0.0; 16], proof_size: 0.0 };
            let weight = 1.0 / f64::from(SAMPLED_CELLS);
            for (a1_index, [a2, a3, a4, a5]) in
                self.prime.random_quintics().take(SAMPLED_CELLS as usize)
            {
                let of_class = self.class_cell(&self.triple_cell(a1_index, [a2, a3]), [a4, a5]);
                let mut proof = self.proof();
                let set = proof.classes(self.narrowed(&self.narrowed(&of_class, 4, a4), 5, a5));
                for (class, share) in estimate.shares.iter_mut().enumerate() {
                    *share += weight * f64::from(set >> class & 1);
                }
                estimate.proof_size += weight * f64::from(proof.cells);
            }
            estimate
        })
    }
}

/// Counts bytes that a table has taken, and drops the rows of all tables if they have too many.
fn count_bytes(bytes: usize) {
    if BYTES.fetch_add(bytes, Ordering::Relaxed) <= MOST_BYTES {
        return;
    }
    BYTES.store(0, Ordering::Relaxed);
    let mut tables = TABLES.lock().unwrap_or_else(PoisonError::into_inner);
    tables.retain(|_, table| Arc::strong_count(table) > 1);
    for table in tables.values() {
        *table.rows.write().unwrap_or_else(PoisonError::into_inner) = HashMap::new();
    }
}

impl LocalPrime {
    /// Draws random quintics from the congruence classes, from a fixed seed. Each is given as the
    /// index of its a1, and its a2 … a5, whose components are below 2²⁸. There are none if there are
    /// no classes.
    pub(super) fn random_quintics(&self) -> impl Iterator<Item = (u32, [Wide; 4])> {
        let mut rng = fastrand::Rng::with_seed(1);
        let moduli = self.classes.sampled_exponents().map(|k| Modulus::power(self.ideal, k));
        std::iter::from_fn(move || {
            let (a1_index, class) = self.classes.random_class(self.ideal, &mut rng)?;
            let coefficient = |k: usize| {
                let [first, second] = moduli[k].basis();
                let [i, j] = [(); 2].map(|()| i64::from(rng.u32(..1 << 16)));
                moduli[k].residue(class[k]) + Element::new(i * first.x + j * second.x, j * second.y)
            };
            Some((a1_index, std::array::from_fn(coefficient)))
        })
    }
}
