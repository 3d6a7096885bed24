//! What a plan or a table covers: the primes S, some subfields and a scale.

use std::fmt;
use std::str::FromStr;

use anyhow::bail;

use crate::kinds::planned::family::{MAX_PRIMES, PRIME_LIMIT, Scale, check_prime};
use crate::kinds::planned::subfield::Subfield;

/// A set S that can be planned, in increasing order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Primes(Vec<u32>);

/// Why a list is not a set S that can be planned.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum PrimesError {
    #[error("{0:?} is not a prime below {PRIME_LIMIT}")]
    NotNumber(String),
    #[error("{0}")]
    NotPrime(String),
    #[error("the prime {0} is repeated")]
    Repeated(u32),
    #[error("there must be at least one prime")]
    Empty,
    #[error("{0} primes are past the limit of {MAX_PRIMES} primes")]
    TooMany(usize),
}

impl Primes {
    pub fn new(mut primes: Vec<u32>) -> Result<Self, PrimesError> {
        for &p in &primes {
            check_prime(p).map_err(|cause| PrimesError::NotPrime(cause.to_string()))?;
        }
        primes.sort_unstable();
        if let Some(pair) = primes.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(PrimesError::Repeated(pair[0]));
        }
        match primes.len() {
            1..=MAX_PRIMES => Ok(Self(primes)),
            0 => Err(PrimesError::Empty),
            count => Err(PrimesError::TooMany(count)),
        }
    }

    pub fn as_slice(&self) -> &[u32] {
        &self.0
    }
}

/// The primes are separated by commas or spaces, and the list may stand in brackets.
impl FromStr for Primes {
    type Err = PrimesError;

    fn from_str(text: &str) -> Result<Self, PrimesError> {
        let words = text.trim().trim_matches(['{', '}', '[', ']']).split([',', ' ']);
        let number = |word: &str| word.parse().map_err(|_| PrimesError::NotNumber(word.into()));
        Self::new(words.filter(|word| !word.is_empty()).map(number).collect::<Result<_, _>>()?)
    }
}

/// A set displays as `{2, 5}`.
impl fmt::Display for Primes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_set().entries(&self.0).finish()
    }
}

/// The fields that a plan is to find.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Scope {
    pub primes: Primes,
    /// The quadratic subfields, in the order of [`Subfield::unramified_outside`].
    pub subfields: Vec<Subfield>,
    pub scale: Scale,
}

impl Scope {
    /// The scope of the `wanted` subfields. An empty list stands for every subfield that S allows.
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
