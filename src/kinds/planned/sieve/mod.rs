//! The plane sieve, which narrows a family to a few quintics for the exact decision.
//!
//! For fixed a1 … a4, the values of a5 in one class form a plane. The host lists the planes of a
//! unit, each with a proved region. A device then keeps the points at which disc g has the right
//! Legendre symbols, in whole numbers only. `docs/internals/planned-search.md` shows that no step
//! loses a quintic of the result.

mod batch;
mod block;
mod checks;
mod classes;
mod costs;
mod cpu;
mod estimate;
mod geometry;
mod gpu;
mod layout;
mod listing;
mod parts;
mod places;
mod plain;
mod planes;
mod region;
mod screen;
mod special;
#[cfg(test)]
mod tests;

pub(crate) use batch::prepare;
pub(crate) use estimate::{cost, points};
pub(crate) use gpu::PROGRAM;
pub(crate) use parts::part_of;
