//! Exact arithmetic, free of I/O.

mod lattice;
mod quadratic;
mod quintic;

pub(crate) use lattice::Lattice;
pub(crate) use quadratic::{Element, Field};
pub(crate) use quintic::Quintic;
