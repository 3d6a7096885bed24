//! Exact arithmetic, free of I/O.

mod bezout;
mod integer;
mod lattice;
mod quadratic;
mod quintic;
mod resultant;
mod wrapped;

pub(crate) use bezout::{Bezoutian, conjugate_resultant, discriminant};
pub(crate) use integer::{
    Divisor, divide_out, exact_root, gcd, is_cube, small_primes, square_root,
};
pub(crate) use lattice::Lattice;
pub(crate) use quadratic::{Element, Field, Ring};
pub(crate) use quintic::Quintic;
pub(crate) use resultant::absolute_discriminant;
pub(crate) use wrapped::Wrapped;
