//! What a plan or a table covers: the primes S, some subfields and a scale.

use std::fmt;
use std::str::FromStr;

use anyhow::bail;

use crate::kinds::planned::family::{MAX_PRIMES, PRIME_LIMIT, Scale, check_prime};
use crate::kinds::planned::subfield::Subfield;

/// A set S that can be planned, in increasing order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Primes(Vec<u32>);

impl Primes {
    pub fn new(mut primes: Vec<u32>) -> Result<Self, String> {
        primes.iter().try_for_each(|&p| check_prime(p))?;
        primes.sort_unstable();
        if let Some(pair) = primes.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(format!("the prime {} is repeated", pair[0]));
        }
        match primes.len() {
            1..=MAX_PRIMES => Ok(Self(primes)),
            0 => Err("there must be at least one prime".into()),
            count => Err(format!("{count} primes are past the limit of {MAX_PRIMES} primes")),
        }
    }

    pub fn as_slice(&self) -> &[u32] {
        &self.0
    }
}

/// Primes are parted by commas or spaces, and may stand in brackets.
impl FromStr for Primes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words = text.trim().trim_matches(['{', '}', '[', ']']).split([',', ' ']);
        let number = |word: &str| {
            word.parse().map_err(|_| format!("{word:?} is not a prime below {PRIME_LIMIT}"))
        };
        Self::new(words.filter(|word| !word.is_empty()).map(number).collect::<Result<_, _>>()?)
    }
}

/// A set displays as `{2, 5}`.
impl fmt::Display for Primes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_set().entries(&self.0).finish()
    }
}

/// The fields that are asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Scope {
    pub primes: Primes,
    /// In the order of [`Subfield::unramified_outside`].
    pub subfields: Vec<Subfield>,
    pub scale: Scale,
}

impl Scope {
    /// The scope of the `wanted` subfields, or of all if none is named.
    pub fn new(primes: Primes, wanted: &[Subfield], scale: Scale) -> anyhow::Result<Self> {
        let mut subfields = Subfield::unramified_outside(&primes.0);
        for subfield in wanted {
            if let Some(p) = subfield.ramified_primes().iter().find(|p| !primes.0.contains(p)) {
                let choices = Subfield::list(&subfields);
                bail!(
                    "D = {subfield} is ramified at {p}, outside S = {primes}; D can be {choices}"
                );
            }
        }
        subfields.retain(|subfield| wanted.is_empty() || wanted.contains(subfield));
        Ok(Self { primes, subfields, scale })
    }
}
