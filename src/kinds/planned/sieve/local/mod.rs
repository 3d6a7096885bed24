//! What the last digits of a quintic at one prime P say of the square class of its discriminant.
//!
//! A congruence class of a target is cut into cells by a few more digits of each coefficient. A
//! [`LocalTable`] holds, for each cell, the square classes that disc g can have in the completion at
//! P. The sieve then visits a cell only for a square class σ of the target that is among those.

mod discriminant;
mod shares;
mod table;
mod tree;

pub(super) use shares::exact_shares;
pub(super) use table::{Digits, LocalTable, MOST_RESIDUES};

use super::classes::PrimeClasses;
use crate::kinds::planned::subfield::Subfield;
use crate::math::PrimeIdeal;

/// A prime of K, with what a target knows of its quintics there.
#[derive(Clone)]
pub(super) struct LocalPrime {
    pub subfield: Subfield,
    pub ideal: PrimeIdeal,
    /// c(P), for a prime above S. Outside S a witness may ramify, so nothing is known there.
    pub exponent: Option<u32>,
    pub classes: PrimeClasses,
}
