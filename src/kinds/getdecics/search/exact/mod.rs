//! The three exact tests that grade a polynomial: flagged, irreducible and hit.
//! `docs/internals/exact-tests.md` has the proofs.

#[cfg(test)]
mod tests;

use num_bigint::BigInt;

use crate::math::{Field, FieldChecks, Quintic, absolute_discriminant, root_outside};

/// The last of the three tests that a polynomial passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grade {
    Flagged,
    Irreducible,
    Hit,
}

/// Whether f = x¹⁰ + b1·x⁹ + … + b10 is flagged for the primes S. It takes any f, as
/// `[b1, …, b10]`.
pub(crate) fn is_flagged(f: &[BigInt; 10], primes: &[u32]) -> bool {
    root_outside(absolute_discriminant(f), primes).is_some()
}

/// The exact tests for one K and S.
pub(crate) struct ExactTests(FieldChecks);

impl ExactTests {
    /// `primes` is S, which must hold every prime of disc K.
    pub fn new(field: Field, primes: &[u32]) -> Self {
        Self(FieldChecks::new(field, primes))
    }

    /// Returns the last test that f = g·ḡ passes, or `None` if f is not flagged.
    pub fn grade(&self, g: &Quintic) -> Option<Grade> {
        // Since disc f = Norm(disc g)·(disc K)⁵·Res(u, v)², f is flagged exactly when Norm(disc g)
        // is a non-zero square outside S, and g shares no root with ḡ. A rational g equals ḡ.
        if g.0.iter().all(|a| a.y == 0) {
            return None;
        }
        let quintic = self.0.check_discriminant(g).ok()?;
        // An irreducible g shares no root with ḡ, since the two differ.
        if !quintic.is_shown_irreducible() {
            if quintic.meets_conjugate() {
                return None;
            }
            if quintic.has_factor() {
                return Some(Grade::Flagged);
            }
        }
        let is_hit = !quintic.is_shown_ramified() && quintic.is_unramified();
        Some(if is_hit { Grade::Hit } else { Grade::Irreducible })
    }
}
