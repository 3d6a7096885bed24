//! The fetch, compute and upload loop.
