//! The counts that sum up a result, under names that its kind chooses.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::util::format::{counted, grouped};

/// The name of the one counter that every kind has. A hit is what the user is searching for.
pub(crate) const HITS: &str = "hits";

/// Named counts of one result, or their sums over many results. In JSON each name is a key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Counters(BTreeMap<String, u64>);

impl Counters {
    pub fn get(&self, name: &str) -> Option<u64> {
        self.0.get(name).copied()
    }

    pub fn hits(&self) -> u64 {
        self.get(HITS).unwrap_or(0)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(name, &count)| (name.as_str(), count))
    }

    /// Adds each counter of `other` to the counter of the same name. A sum stops at `u64::MAX`.
    pub fn add(&mut self, other: &Self) {
        for (name, count) in other.iter() {
            let sum = self.0.entry(name.into()).or_default();
            *sum = sum.saturating_add(count);
        }
    }
}

impl<'a> FromIterator<(&'a str, u64)> for Counters {
    fn from_iter<I: IntoIterator<Item = (&'a str, u64)>>(counters: I) -> Self {
        Self(counters.into_iter().map(|(name, count)| (name.into(), count)).collect())
    }
}

/// Lists the counters that are not 0, from the largest down, and always ends with the hits.
impl fmt::Display for Counters {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut others: Vec<_> = self.iter().filter(|&(name, n)| name != HITS && n > 0).collect();
        others.sort_by_key(|&(_, count)| Reverse(count));
        others.iter().try_for_each(|&(name, count)| write!(out, "{} {name}, ", grouped(count)))?;
        out.write_str(&counted(self.hits(), "hit"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_add_up_by_name_and_never_overflow() {
        let mut sum = Counters::from_iter([(HITS, 1)]);
        assert_eq!(sum.to_string(), "1 hit");
        let other = Counters::from_iter([(HITS, 2), ("close", 4), ("tried", u64::MAX), ("odd", 0)]);
        sum.add(&other);
        sum.add(&other);
        assert_eq!(sum.to_string(), "18,446,744,073,709,551,615 tried, 8 close, 5 hits");
    }
}
