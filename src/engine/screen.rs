//! The flag test on a list of decics: a device narrows the list, and the host decides.

use num_bigint::BigInt;

use super::{EngineError, EngineOptions};
use crate::search::is_flagged;

/// `[b1, …, b10]` of x¹⁰ + b1·x⁹ + … + b10.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ListedDecic {
    Small([i64; 10]),
    Large(Box<[BigInt; 10]>),
}

/// The flag test for one S, on the devices that a selector allows.
pub(crate) struct DecicTester {
    primes: Vec<u32>,
}

impl DecicTester {
    /// `primes` is S: from 1 to 8 distinct primes below 2³⁰.
    pub fn open(_options: &EngineOptions, primes: &[u32]) -> Result<Self, EngineError> {
        Ok(Self { primes: primes.to_vec() })
    }

    /// Whether each is flagged. Tens of thousands at a time keep a device busy.
    pub fn flagged(&mut self, decics: &[ListedDecic]) -> Result<Vec<bool>, EngineError> {
        let test = |decic: &ListedDecic| match decic {
            ListedDecic::Small(b) => is_flagged(&b.map(BigInt::from), &self.primes),
            ListedDecic::Large(b) => is_flagged(b, &self.primes),
        };
        Ok(decics.iter().map(test).collect())
    }
}
