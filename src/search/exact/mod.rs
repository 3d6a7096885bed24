//! The three exact tests: flagged, irreducible and hit.

use crate::algebra::{Field, Quintic};
use crate::unit::Grade;

/// The exact tests for one K and S.
pub(crate) struct Judge {}

impl Judge {
    pub fn new(_field: Field, _primes: &[u32]) -> Self {
        Self {}
    }

    /// The last test that f = g·ḡ passes, or `None` if it is not flagged.
    pub fn grade(&self, _g: &Quintic) -> Option<Grade> {
        None
    }
}

/// The flag test on any f = x¹⁰ + b1·x⁹ + … + b10, given as `[b1, …, b10]`.
pub(crate) fn is_flagged(_f: &[num_bigint::BigInt; 10], _primes: &[u32]) -> bool {
    false
}
