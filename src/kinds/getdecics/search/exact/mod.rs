//! The three exact tests: flagged, irreducible and hit. `docs/internals/exact-tests.md` has the proofs.
//!
//! Each test has a full version in big integers, which decides any input. Shortcuts in machine
//! words come first. Each either proves its answer or leaves the question to the full version.

#[cfg(test)]
mod tests;

use num_bigint::BigInt;

use crate::kinds::getdecics::result::Grade;
use crate::math::{
    Element, FactorDegrees, Field, Quintic, WordArithmetic, absolute_discriminant, discriminant,
    has_factor, is_unramified, proves_ramified, root_outside,
};

/// The flag test on any f = x¹⁰ + b1·x⁹ + … + b10, given as `[b1, …, b10]`.
pub(crate) fn is_flagged(f: &[BigInt; 10], primes: &[u32]) -> bool {
    root_outside(absolute_discriminant(f), primes).is_some()
}

/// The exact tests for one K and S.
pub(crate) struct ExactTests {
    field: Field,
    primes: Vec<u32>,
    words: WordArithmetic,
    degrees: FactorDegrees,
}

impl ExactTests {
    /// `primes` is S, which must hold every prime of disc K.
    pub fn new(field: Field, primes: &[u32]) -> Self {
        let (words, degrees) = (WordArithmetic::new(field, primes), FactorDegrees::new(field));
        Self { field, primes: primes.to_vec(), words, degrees }
    }

    /// The last test that f = g·ḡ passes, or `None` if it is not flagged.
    pub fn grade(&self, g: &Quintic) -> Option<Grade> {
        if g.0.iter().all(|a| a.y == 0) {
            return None;
        }
        let Some(bezoutian) = self.words.bezoutian(g) else { return self.grade_in_full(g) };
        let disc = self.words.discriminant(&bezoutian);
        if disc == Element::default() {
            return None;
        }
        let primitive = self.words.primitive_at_s(disc);
        let root = self.words.norm_root(primitive, &self.primes)?;
        // An irreducible g shares no root with ḡ, since the two differ.
        if !self.degrees.prove_irreducible(g, disc) {
            if self.words.meets_conjugate(g) {
                return None;
            }
            if has_factor(self.field, g, disc.widen()) {
                return Some(Grade::Flagged);
            }
        }
        let is_hit = !proves_ramified(self.field, &bezoutian, primitive, root)
            && is_unramified(self.field, g, &root.into());
        Some(if is_hit { Grade::Hit } else { Grade::Irreducible })
    }

    /// [`Self::grade`] without the shortcuts.
    fn grade_in_full(&self, g: &Quintic) -> Option<Grade> {
        let field = self.field;
        if !is_flagged(&g.norm_coefficients(field).map(BigInt::from), &self.primes) {
            return None;
        }
        let disc = discriminant(field, g);
        let root = root_outside(field.norm(disc.clone()).into_parts().1, &self.primes)?;
        Some(if has_factor(field, g, disc) {
            Grade::Flagged
        } else if is_unramified(self.field, g, &root) {
            Grade::Hit
        } else {
            Grade::Irreducible
        })
    }
}
