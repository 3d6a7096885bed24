//! Joins a triple's congruence classes at all the primes by the Chinese remainder theorem, for each
//! square class that the tables at those primes allow.

use std::ops::Range;

use super::Triple;
use crate::kinds::planned::sieve::records::MAX_TABLES;
use crate::kinds::planned::sieve::target_search::ClassTerms;

/// A choice of one congruence class at each of some primes.
#[derive(Clone, Copy)]
pub(super) struct JoinedClass {
    pub terms: ClassTerms,
    /// For each table of a device, the index of the first word of this class's masks, or 0 if that
    /// table's prime is not among the chosen.
    pub first_masks: [u32; MAX_TABLES],
    /// The average number of planes that one a4 of this joined class has.
    pub planes: f32,
}

impl JoinedClass {
    const NONE: Self = Self { terms: ClassTerms::ZERO, first_masks: [0; _], planes: 1.0 };

    #[inline(always)]
    fn with(mut self, other: &Self) -> Self {
        self.terms.add(&other.terms);
        self.first_masks.iter_mut().zip(other.first_masks).for_each(|(own, other)| *own |= other);
        self.planes *= other.planes;
        self
    }
}

/// Lists the classes of one triple at each prime, and keeps them for all of that triple's patches.
#[derive(Default)]
pub(super) struct Joiner {
    classes: Vec<JoinedClass>,
    /// For each prime, and each square class of its completion, the range of `classes` in which disc g
    /// can have that square class. A range is computed when it is first needed, and its bit in the
    /// prime's word of `known` is then set.
    ranges: Vec<[Range<u32>; 16]>,
    known: Vec<u16>,
    /// The ranges that the current square class σ has at each prime.
    factors: Vec<Range<usize>>,
}

impl Joiner {
    /// Makes the next call of [`Self::for_each`] start afresh.
    pub fn forget(&mut self) {
        self.classes.clear();
        self.known.fill(0);
    }

    /// Calls `visit` with each joined class in which disc g can have the square class with this index.
    /// The masks that the triple has not needed before are added to `masks`.
    #[inline(always)]
    pub fn for_each(
        &mut self,
        triple: &Triple,
        square_class: usize,
        masks: &mut Vec<u32>,
        mut visit: impl FnMut(&JoinedClass),
    ) {
        if self.known.len() < triple.lists.len() {
            self.known.resize(triple.lists.len(), 0);
            self.ranges.resize(triple.lists.len(), Default::default());
        }
        self.factors.clear();
        // The primes that have a single class are joined at once.
        let mut fixed = JoinedClass::NONE;
        for (prime, table) in triple.search.tables.iter().enumerate() {
            let local_class = table.as_ref().map_or(0, |table| table.local_classes[square_class]);
            let range = &mut self.ranges[prime][usize::from(local_class)];
            if self.known[prime] >> local_class & 1 == 0 {
                self.known[prime] |= 1 << local_class;
                range.start = self.classes.len() as u32;
                add_classes(triple, prime, local_class, &mut self.classes, masks);
                range.end = self.classes.len() as u32;
            }
            match range.len() {
                0 => return,
                1 => fixed = fixed.with(&self.classes[range.start as usize]),
                _ => self.factors.push(range.start as usize..range.end as usize),
            }
        }
        // The loop counts through the choices at all factors but the last as one number, whose digits
        // are the indices of the chosen classes.
        let Some(last) = self.factors.pop() else { return visit(&fixed) };
        for mut number in 0..self.factors.iter().map(Range::len).product::<usize>() as u32 {
            let mut earlier = fixed;
            for factor in &self.factors {
                let count = factor.len() as u32;
                earlier = earlier.with(&self.classes[factor.start + (number % count) as usize]);
                number /= count;
            }
            for class in &self.classes[last.clone()] {
                visit(&earlier.with(class));
            }
        }
    }
}

/// Adds the triple's classes at one prime. If the prime has a table, a class is left out when none of
/// its cells can have this square class of the completion.
#[inline(always)]
fn add_classes(
    triple: &Triple,
    prime: usize,
    local_class: u8,
    classes: &mut Vec<JoinedClass>,
    masks: &mut Vec<u32>,
) {
    let search = triple.search;
    let list = triple.lists[prime];
    let plain = |class| JoinedClass { terms: search.terms(prime, class), ..JoinedClass::NONE };
    let Some(used) = &search.tables[prime] else {
        for &class in list {
            classes.push(plain(class));
        }
        return;
    };
    let table = &used.table;
    let row = triple.table_rows[prime].as_ref();
    let of_triple = row.map(|row| table.masks(row, triple.coefficients[2].widen(), list));
    for (index, &class) in list.iter().enumerate() {
        let words = match of_triple {
            Some(of_triple) => table.class_masks(of_triple, index, local_class),
            None => &table.full_masks,
        };
        let cells: u32 = words.iter().map(|word| word.count_ones()).sum();
        if cells > 0 {
            let mut joined = plain(class);
            if let Some(on_device) = used.on_device {
                joined.first_masks[on_device] = masks.len() as u32;
                joined.planes = cells as f32 / table.a4_cell_count() as f32;
                words.iter().for_each(|&word| masks.push(word));
            }
            classes.push(joined);
        }
    }
}
