//! The search itself: its bounds, the listing of candidates and the exact tests.

mod bounds;
mod coset;
mod exact;
mod layout;
mod pack;
mod pohst;
mod radius;
mod stem;

pub(crate) use bounds::VectorBounds;
#[cfg(test)]
pub(crate) use bounds::is_candidate;
pub(crate) use coset::{Coset, floor};
pub(crate) use exact::{Judge, is_flagged};
pub(crate) use layout::{Layout, Pair, Place, Slice};
pub(crate) use stem::StemBounds;
