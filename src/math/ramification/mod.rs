//! Whether a quintic's roots ramify at the primes of a number, which need not be factored.

mod tame;
mod wild;
mod witness;

use num_bigint::BigUint;
use num_traits::One;

use super::{Field, Quintic, divide_out};

pub(crate) use witness::proves_ramified;

/// Whether g is unramified outside S, where Norm(disc g) is `root`² apart from the primes of S.
/// S must hold the primes of disc K.
pub(crate) fn is_unramified(field: Field, g: &Quintic, root: &BigUint) -> bool {
    let is_wild = |q: u32| {
        let exponent = 2 * divide_out(root.clone(), &q.into()).0;
        exponent > 0 && !wild::is_unramified(field, g, q, exponent)
    };
    root.is_one()
        || tame::differences_are_whole(field, g, root)
            && !wild::WILD_PRIMES.into_iter().any(is_wild)
}
