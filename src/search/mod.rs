//! The search itself: its bounds, the listing of candidates and the exact tests.

mod bounds;
mod coset;
mod exact;
mod layout;
mod pohst;
mod radius;

#[cfg(test)]
pub(crate) use bounds::is_candidate;
pub(crate) use bounds::{StemBounds, VectorBounds};
pub(crate) use coset::Coset;
pub(crate) use exact::{Judge, is_flagged};
pub(crate) use layout::{Layout, Pair, Place, Slice};
