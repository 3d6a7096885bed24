//! Whether the field of a quintic is ramified at any prime factor of a given number. The number is
//! never factored.

mod tame;
mod wild;
mod witness;

use num_bigint::BigUint;
use num_traits::One;

use super::{Field, Quintic, divide_out};

pub(crate) use witness::proves_ramified;

/// Whether g is unramified outside S. `root` is the square root of Norm(disc g), after the primes
/// of S have been divided out. S must hold the primes of disc K.
pub(crate) fn is_unramified(field: Field, g: &Quintic, root: &BigUint) -> bool {
    let is_wild = |q: u32| {
        let exponent = 2 * divide_out(root.clone(), &q.into()).0;
        exponent > 0 && !wild::is_unramified(field, g, q, exponent)
    };
    root.is_one()
        || tame::differences_are_whole(field, g, root)
            && !wild::WILD_PRIMES.into_iter().any(is_wild)
}
