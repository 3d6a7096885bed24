//! The stored regions: two tables that bound p5 for each small cell of (p2, p3, p4), one for a real
//! embedding and one for a complex one.
//!
//! The roots are scaled so that the size limit is 1, so the same tables serve every family. They take
//! minutes to prove, and are therefore kept in a file. The host looks up the [`Outline`] of each triple,
//! and a device looks up a rectangle of p5 for each a4.

mod file;
mod lookup;
mod outline;
#[cfg(test)]
mod proof;
#[cfg(test)]
mod tests;

pub(super) use file::FILE;
pub(super) use lookup::{LOOKUP_ORDER, StoredRegion};
pub(super) use outline::Outline;
