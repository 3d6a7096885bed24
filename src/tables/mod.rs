//! From a set of primes to a table of fields. `docs/tables.md` shows its use.
//!
//! A [`plan`] lists the families to search and cuts them into planned units. A [`table`] reduces
//! the units' results to distinct fields with PARI/GP. [`find`] does both, with the search between.

pub(crate) mod find;
pub(crate) mod plan;
pub(crate) mod table;
mod threads;
