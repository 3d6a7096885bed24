//! The plane sieve, which narrows a family to a few quintics for the exact decision.
//!
//! disc g lies in one of a few square classes σ, and the sieve takes one σ at a time. For fixed a1
//! … a4, the values of a5 that σ allows at the primes of S form a few cosets of an ideal. Each such
//! coset is called a plane. The host lists patches, which are rectangles of a4. A device lists the
//! planes of each patch, finds a proved region of a5 for each, and keeps the points at which disc g
//! has the Legendre symbols of σ. `docs/internals/planned-search.md` shows that no step loses a
//! quintic of the result.

mod batch;
mod classes;
mod costs;
mod cpu;
mod estimate;
mod geometry;
mod gpu;
mod layout;
mod listing;
mod local;
mod patches;
mod patterns;
mod places;
mod plain;
mod planes;
mod probe;
mod records;
mod region;
mod special;
mod stored;
mod target_search;
#[cfg(test)]
mod tests;
mod witness_count;

pub(crate) use batch::prepare;
pub(crate) use estimate::{FamilyCost, cost, points};
pub(crate) use gpu::PROGRAM;
pub(crate) use witness_count::WitnessCounts;
