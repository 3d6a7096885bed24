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
    /// The exponent of P to which each coefficient is fixed, and that power of the uniformiser.
    digits: [u32; 6],
    steps: [LocalInteger; 6],
    /// disc g, in the variables x for which each coefficient is its residue plus its step times x.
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

    /// The part of the cell in which the variable of a_k is `residue` modulo P to the power `digits`.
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

/// Whether a quintic can have the exponent c in its relative discriminant, if the valuation of its
/// own discriminant is from `least` to `most`. That valuation is c plus twice the index.
pub(super) fn may_have_exponent(c: u32, [least, most]: [u32; 2], index: LocalIndex) -> bool {
    let lowest = c + 2 * index.least;
    most >= lowest && !(index.is_exact && least > lowest) && (least < most || least % 2 == c % 2)
}

/// The search of one cell.
pub(super) struct Proof<'a> {
    completion: &'a Completion,
    /// c(P), if only the quintics with this exponent matter.
    exponent: Option<u32>,
    /// How many cells have been looked at.
    pub cells: u32,
}

impl<'a> Proof<'a> {
    pub fn new(completion: &'a Completion, exponent: Option<u32>) -> Self {
        Self { completion, exponent, cells: 0 }
    }

    /// A set that holds the class of disc g for every quintic of the cell that has the exponent.
    pub fn classes(&mut self, cell: &Cell) -> ClassSet {
        self.classes_with_roots(cell, None)
    }

    /// `roots` are the repeated roots modulo P, if a larger cell has found them.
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

    /// How many cells a proof may look at. More cells decide few more cells, at a cost in proportion.
    /// Above 2, a square class needs more digits. Outside S, a cell that is not decided at once holds
    /// a discriminant of 0, and so has every class.
    fn most_cells(&self) -> u32 {
        match self.exponent {
            None => 0,
            Some(_) if self.completion.ideal.p == 2 => 64,
            Some(_) => 24,
        }
    }
}
