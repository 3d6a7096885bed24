//! The units of NumberFields@home's app GetDecics, and their search.

pub(crate) mod search;
pub(crate) mod sieve;
pub(crate) mod unit;
