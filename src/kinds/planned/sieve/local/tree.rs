//! The square classes that disc g can have on a cell of quintics, proved digit by digit.
//!
//! A cell fixes each coefficient modulo a power of P. There disc g is a polynomial in four integers
//! of the completion. If its constant term has the valuation v, and every other term has a valuation
//! above v + v(4), then each of its values is that constant times a square. Otherwise the cell is cut
//! by one more digit. A cell that stays undecided is taken to have every class.

use super::discriminant::Polynomial;
use crate::math::{Completion, Element, LocalIndex, LocalInteger};

/// A set of square classes of a completion, with a bit for each.
pub(super) type ClassSet = u16;

/// The quintics whose coefficients have given residues modulo given powers of P.
#[derive(Clone)]
pub(super) struct Cell {
    /// One quintic of the cell, as `[1, a1, …, a5]`.
    g: [LocalInteger; 6],
    /// `digits` holds the exponent of the power of P modulo which each coefficient is fixed. `steps`
    /// holds the matching powers of the uniformiser.
    digits: [u32; 6],
    steps: [LocalInteger; 6],
    /// disc g as a polynomial in four variables. Each of a2 … a5 is written as its value in `g` plus
    /// its step times its variable.
    discriminant: Polynomial,
}

impl Cell {
    /// All the quintics with this a1.
    pub fn new(completion: &Completion, a1: LocalInteger) -> Self {
        let one = Element::new(1, 0);
        let mut g = [Element::new(0, 0); 6];
        g[..2].copy_from_slice(&[one, a1]);
        let discriminant = Polynomial::discriminant(completion, a1);
        Self { g, digits: [u32::MAX, u32::MAX, 0, 0, 0, 0], steps: [one; 6], discriminant }
    }

    /// The smaller cell in which the variable of a_k is congruent to `residue` modulo P^`digits`.
    pub fn part(
        &self,
        completion: &Completion,
        k: usize,
        residue: LocalInteger,
        digits: u32,
    ) -> Self {
        let times_uniformiser = |power, _| completion.mul(power, completion.uniformiser());
        let scale = (0..digits).fold(Element::new(1, 0), times_uniformiser);
        let mut part = self.clone();
        part.g[k] = completion.mul_add(self.steps[k], residue, self.g[k]);
        part.digits[k] += digits;
        part.steps[k] = completion.mul(self.steps[k], scale);
        part.discriminant.substitute(completion, k - 2, residue, scale);
        part
    }
}

/// Whether a quintic can have the exponent c in its relative discriminant, given that the valuation
/// of disc g is from `least` to `most`. The valuation of disc g is c plus twice the exponent of P in
/// the index.
pub(super) fn may_have_exponent(c: u32, [least, most]: [u32; 2], index: LocalIndex) -> bool {
    let lowest = c + 2 * index.least;
    most >= lowest && !(index.is_exact && least > lowest) && (least < most || least % 2 == c % 2)
}

/// The state of the proof for one cell of a table, which cuts that cell into smaller ones.
pub(super) struct Proof<'a> {
    completion: &'a Completion,
    /// c(P), if only the quintics with this exponent matter.
    exponent: Option<u32>,
    /// The number of cells that the proof has examined so far.
    pub cells: u32,
}

impl<'a> Proof<'a> {
    pub fn new(completion: &'a Completion, exponent: Option<u32>) -> Self {
        Self { completion, exponent, cells: 0 }
    }

    /// A set that holds the square class of disc g for every quintic of the cell that has the wanted
    /// exponent c(P).
    pub fn classes(&mut self, cell: &Cell) -> ClassSet {
        self.classes_with_roots(cell, None)
    }

    /// The recursion behind [`Self::classes`]. It bounds the valuation of disc g on the cell, and
    /// returns the empty set if that rules out the exponent c(P). If the constant term decides the
    /// square class, it returns that class. Otherwise it cuts the cell by one more digit of a
    /// variable in the term of least valuation, and returns the union of the parts' sets. `roots` are
    /// the repeated roots of g modulo P, if they were already found for a larger cell.
    fn classes_with_roots(&mut self, cell: &Cell, roots: Option<&[LocalInteger]>) -> ClassSet {
        let completion = self.completion;
        self.cells += 1;
        let precision = completion.precision();
        let constant = cell.discriminant.constant();
        let valuation = completion.valuation(constant, precision);
        let limit = precision.min(valuation + completion.square_digits());
        let term = cell.discriminant.largest_term(completion, limit);
        let least_other = term.map_or(limit, |(valuation, _)| valuation);
        let range = if valuation < least_other { [valuation; 2] } else { [least_other, u32::MAX] };

        let is_known_modulo_p = self.exponent.is_some() && !cell.digits.contains(&0);
        let found =
            (roots.is_none() && is_known_modulo_p).then(|| completion.repeated_roots(&cell.g));
        let roots = roots.or(found.as_deref());
        let index = completion.index(&cell.g, cell.digits, roots.unwrap_or_default());
        if self.exponent.is_some_and(|c| !may_have_exponent(c, range, index)) {
            return 0;
        }
        let Some((_, variable)) = term else {
            return completion.classify(constant).map_or(ClassSet::MAX, |(_, class)| 1 << class);
        };
        let mut classes = 0;
        for number in 0..completion.residue_count() {
            if classes == ClassSet::MAX || self.cells > self.most_cells() {
                return ClassSet::MAX;
            }
            let part = cell.part(completion, variable + 2, completion.residue(number), 1);
            classes |= self.classes_with_roots(&part, roots);
        }
        classes
    }

    /// The most cells that one proof may examine. A higher limit would decide few more entries, while
    /// the cost would grow in proportion. At a prime above 2 the limit is higher, since a square
    /// class there depends on more digits. Outside S the limit is 0: a cell that is not decided at
    /// once holds a quintic with the discriminant 0, and so has every class.
    fn most_cells(&self) -> u32 {
        match self.exponent {
            None => 0,
            Some(_) if self.completion.ideal.p == 2 => 64,
            Some(_) => 24,
        }
    }
}
