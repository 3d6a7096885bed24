//! Finds the square classes that a quintic's discriminant can have at one prime P, from the lowest
//! P-adic digits of its coefficients.
//!
//! A congruence class of a target is cut into cells by a few more digits of each coefficient. A
//! [`LocalTable`] holds, for each cell, the square classes that disc g can have in the completion at
//! P. When the sieve searches for a square class σ of the target, it visits only the cells in which
//! disc g can have the class of σ.

mod shares;
mod table;
mod tree;

pub(super) use shares::exact_shares;
pub(super) use table::{Digits, LocalTable, MOST_RESIDUES, TableRow};

use super::classes::PrimeClasses;
use crate::kinds::planned::subfield::Subfield;
use crate::math::PrimeIdeal;

/// A prime of K, with the exponent and the congruence classes that a target's quintics have at that
/// prime.
#[derive(Clone)]
pub(super) struct LocalPrime {
    pub subfield: Subfield,
    pub ideal: PrimeIdeal,
    /// The exponent c(P), for a prime above S. It is `None` outside S, where a witness may ramify in
    /// any way.
    pub exponent: Option<u32>,
    pub classes: PrimeClasses,
}
