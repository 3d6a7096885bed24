//! Estimates the share of a target's points that have both the right exponent c(P) and a given square
//! class at one prime. These shares serve only to estimate the number of witnesses, and no result
//! depends on them.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use super::{LocalPrime, discriminant};
use crate::kinds::planned::sieve::classes::PrimeClasses;
use crate::math::{Completion, Element, PrimeIdeal};

/// The number of random quintics that are sampled. With this many, a share of an eighth is estimated
/// with a relative error of about 6%.
const SAMPLES: u32 = 2048;

/// For each square class of the completion, estimates the share of the points that have that class
/// and the right exponent. `prime` must hold its finest congruence classes.
pub(crate) fn exact_shares(prime: &LocalPrime) -> [f64; 16] {
    type Known = HashMap<(PrimeIdeal, Option<u32>), [f64; 16]>;
    static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
    let LocalPrime { ideal, exponent, .. } = *prime;
    if ideal.p > 5 || exponent.is_some_and(|c| PrimeClasses::is_too_weak(ideal, c)) {
        return tame_shares(ideal, exponent);
    }
    let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let shares = known().get(&(ideal, exponent)).copied().unwrap_or_else(|| sampled_shares(prime));
    known().insert((ideal, exponent), shares);
    shares
}

/// Gives the shares at a tame prime by a formula. At a prime of norm q, about one point in q has too
/// large an exponent. The other points are divided evenly between the two square classes whose
/// valuation has the parity of c(P). The exception is a totally ramified quintic, whose discriminant
/// always has the class of 5.
fn tame_shares(ideal: PrimeIdeal, exponent: Option<u32>) -> [f64; 16] {
    let q = f64::from(ideal.norm());
    let right = 1.0 - 1.0 / q + 1.0 / (q * q);
    let mut shares = [0.0; 16];
    match exponent.unwrap_or(0) {
        4 => {
            shares[usize::from(
                Completion::new(ideal).classify_exactly(&Element::new(5, 0).widen()).1,
            )] = right
        }
        c => [0, 2].into_iter().for_each(|unit| shares[unit + c as usize % 2] = right / 2.0),
    }
    shares
}

/// Estimates the shares by counting random quintics from a fixed seed. Where Newton polygons do not
/// decide a quintic's index, the index is taken to be the least that they allow.
fn sampled_shares(prime: &LocalPrime) -> [f64; 16] {
    let completion = Completion::new(prime.ideal);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut shares = [0.0; 16];
    for (a1_index, [a2, a3, a4, a5]) in (0..SAMPLES).map_while(|_| prime.random_quintic(&mut rng)) {
        let a1 = prime.subfield.a1_at(a1_index).widen();
        let g = [Element::new(1, 0), a1, a2, a3, a4, a5].map(|a| completion.embed(a));
        let Some((valuation, class)) = completion.classify(discriminant::value(&completion, &g))
        else {
            continue;
        };
        let index = || completion.index(&g, [u32::MAX; 6], &completion.repeated_roots(&g)).least;
        if prime.exponent.is_none_or(|c| valuation >= c && valuation == c + 2 * index()) {
            shares[usize::from(class)] += 1.0 / f64::from(SAMPLES);
        }
    }
    shares
}
