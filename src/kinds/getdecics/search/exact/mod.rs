//! The three exact tests: flagged, irreducible and hit. `docs/internals/exact-tests.md` has the proofs.
//!
//! Each test has a full version in big integers, which decides any input. Shortcuts in machine
//! words come first. Each either proves its answer or leaves the question to the full version.

mod flag;
mod lifting;
mod narrow;
mod patterns;
#[cfg(test)]
mod samples;
mod tame;
#[cfg(test)]
mod tests;
mod wild;
mod witness;

use num_bigint::{BigInt, BigUint};
use num_traits::One;

use crate::kinds::getdecics::unit::Grade;
use crate::math::{Element, Field, Quintic, discriminant, divide_out};

pub(crate) use flag::is_flagged;
use narrow::Narrow;
use patterns::Patterns;

/// The exact tests for one K and S.
pub(crate) struct Judge {
    field: Field,
    primes: Vec<u32>,
    narrow: Narrow,
    patterns: Patterns,
}

impl Judge {
    /// `primes` is S, which must hold every prime of disc K.
    pub fn new(field: Field, primes: &[u32]) -> Self {
        let (narrow, patterns) = (Narrow::new(field, primes), Patterns::new(field));
        Self { field, primes: primes.to_vec(), narrow, patterns }
    }

    /// The last test that f = g·ḡ passes, or `None` if it is not flagged.
    pub fn grade(&self, g: &Quintic) -> Option<Grade> {
        if g.0.iter().all(|a| a.y == 0) {
            return None;
        }
        let Some(bezoutian) = self.narrow.bezoutian(g) else { return self.grade_in_full(g) };
        let disc = self.narrow.discriminant(&bezoutian);
        if disc == Element::default() {
            return None;
        }
        let shrunk = self.narrow.shrink(disc);
        let root = self.narrow.norm_root(shrunk, &self.primes)?;
        // An irreducible g shares no root with ḡ, since the two differ.
        if !self.patterns.prove_irreducible(g, disc) {
            if self.narrow.meets_conjugate(g) {
                return None;
            }
            if lifting::has_factor(self.field, g, disc.widen()) {
                return Some(Grade::Flagged);
            }
        }
        let is_hit = !witness::proves_ramified(self.field, &bezoutian, shrunk, root)
            && self.is_unramified(g, &root.into());
        Some(if is_hit { Grade::Hit } else { Grade::Irreducible })
    }

    /// [`Self::grade`] without the shortcuts.
    fn grade_in_full(&self, g: &Quintic) -> Option<Grade> {
        let field = self.field;
        if !is_flagged(&g.norm_coefficients(field).map(BigInt::from), &self.primes) {
            return None;
        }
        let disc = discriminant(field, g);
        let root = flag::root_outside(field.norm(disc.clone()).into_parts().1, &self.primes)?;
        Some(if lifting::has_factor(field, g, disc) {
            Grade::Flagged
        } else if self.is_unramified(g, &root) {
            Grade::Hit
        } else {
            Grade::Irreducible
        })
    }

    /// Whether g is unramified outside S, where Norm(D) is `root`² apart from the primes of S.
    fn is_unramified(&self, g: &Quintic, root: &BigUint) -> bool {
        let is_wild = |q: u32| {
            let exponent = 2 * divide_out(root.clone(), &q.into()).0;
            exponent > 0 && !wild::is_unramified(self.field, g, q, exponent)
        };
        root.is_one()
            || tame::differences_are_whole(self.field, g, root)
                && !wild::WILD_PRIMES.into_iter().any(is_wild)
    }
}
