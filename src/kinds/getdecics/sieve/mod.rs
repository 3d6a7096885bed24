//! The row sieve, and the plain reference that it is held to.
//!
//! The host lists a slice of a search as a [`RowBatch`]. A device turns the batch into a
//! [`SieveOutput`]: counts, and the few polynomials that it could not rule out. The host decides
//! those exactly.

mod audit;
mod batch;
mod canary;
mod classes;
mod confirm;
mod cpu;
mod cubes;
mod cuts;
mod decics;
mod listing;
mod pairs;
mod parameters;
mod patterns;
pub(crate) mod reference;
mod region;
mod residue;
mod rows;
#[cfg(test)]
pub(crate) mod samples;
mod span;
#[cfg(test)]
mod tests;
mod triples;
mod verify;
mod words;

use std::sync::Arc;

pub(crate) use batch::{Bundle, PairRecord, Point, RowBatch, SieveOutput, Tally};
pub(crate) use cubes::{CubeCache, CubeKey};
pub(crate) use decics::screening_primes;
pub(crate) use listing::{Capacity, MAX_BUNDLE_POINTS};
pub(crate) use parameters::{CUBE_BUDGET, IDEALS, Parameters, SievePrime};

use crate::kinds::getdecics::search::{ExactTests, Layout};
use crate::kinds::getdecics::unit::DecicUnit;

/// A unit, with everything that its slices share.
pub(crate) struct RowSearch {
    pub unit: Arc<DecicUnit>,
    pub layout: Layout,
    pub parameters: Box<Parameters>,
    exact_tests: ExactTests,
}

impl RowSearch {
    pub fn new(unit: Arc<DecicUnit>) -> Self {
        let layout = Layout::new(&unit);
        let parameters = Parameters::new(&unit, layout.a2_count());
        Self { exact_tests: ExactTests::new(unit.field, &unit.primes), unit, layout, parameters }
    }
}
