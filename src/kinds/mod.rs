//! The kinds of unit. Each has its own file formats and its own search.

pub(crate) mod getdecics;
pub(crate) mod planned;
