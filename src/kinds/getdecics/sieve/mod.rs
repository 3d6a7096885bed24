//! The row sieve, and the plain reference that it is held to. `docs/internals/method.md` explains both.
//!
//! The host lists a slice of a search as a [`Batch`]. A device turns the batch into a [`Harvest`]:
//! counts, and the few polynomials that it could not rule out. The host settles those exactly.

mod audit;
mod batch;
mod canary;
mod classes;
mod confirm;
mod cpu;
mod cuts;
mod decics;
mod findings;
mod listing;
mod patterns;
mod plan;
pub(crate) mod reference;
mod region;
mod residue;
mod rows;
#[cfg(test)]
pub(crate) mod samples;
mod settle;
mod span;
mod tables;
#[cfg(test)]
mod tests;
mod triples;
mod whole;
mod words;

use std::sync::Arc;

pub(crate) use crate::device::Isa;
pub(crate) use batch::{Batch, BatchView, Bundle, Harvest, Point, Tally};
pub(crate) use decics::screening_primes;
pub(crate) use findings::Findings;
pub(crate) use listing::{Capacity, MAX_BUNDLE_POINTS};
pub(crate) use plan::{IDEALS, Plan, Prime, TABLE_BUDGET};
pub(crate) use settle::WrongAnswer;
pub(crate) use tables::{CubeKey, Tables};
pub(crate) use whole::search_all;

use crate::kinds::getdecics::search::{Judge, Layout};
use crate::kinds::getdecics::unit::Unit;

/// A unit, with everything that its slices share.
pub(crate) struct Search {
    pub unit: Arc<Unit>,
    pub layout: Layout,
    pub plan: Box<Plan>,
    judge: Judge,
    /// As [`Field::w_size`](crate::math::Field::w_size).
    w_size: u64,
}

impl Search {
    pub fn new(unit: Arc<Unit>) -> Self {
        let layout = Layout::new(&unit);
        let plan = Plan::new(&unit, layout.a2_count());
        Self {
            w_size: unit.field.w_size(),
            judge: Judge::new(unit.field, &unit.primes),
            unit,
            layout,
            plan,
        }
    }
}
