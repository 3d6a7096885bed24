//! The planned search: from a set of primes S to every field of degree 10 that has a quadratic
//! subfield and is unramified outside S. `docs/tables.md` shows its use.

#![allow(dead_code)]

mod exact;
mod family;
mod subfield;
mod target;
#[cfg(test)]
mod testing;
