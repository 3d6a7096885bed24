//! Says in sentences how a claimed result differs from the true one.

use std::collections::HashMap;
use std::fmt::Display;
use std::hash::Hash;

use super::Counts;

/// A sentence for each count that differs.
pub(crate) fn count_differences(claimed: Counts, truth: Counts) -> Vec<String> {
    let pairs = [
        ("inspected polynomials", claimed.inspected, truth.inspected),
        ("flagged polynomials", claimed.flagged, truth.flagged),
        ("irreducible polynomials", claimed.irreducible, truth.irreducible),
        ("hits", claimed.hits, truth.hits),
    ];
    let wrong = pairs.into_iter().filter(|(_, claimed, truth)| claimed != truth);
    wrong
        .map(|(what, claimed, truth)| format!("{what}: it counts {claimed}, not {truth}"))
        .collect()
}

/// A sentence for each item that is missing or extra in the list named `what`.
///
/// Repeats are counted, since a true list can hold an item twice.
pub(crate) fn list_differences<T: Display + Eq + Hash>(
    what: &str,
    claimed: &[T],
    truth: impl Iterator<Item = T>,
) -> Vec<String> {
    let truth: Vec<_> = truth.collect();
    if claimed == truth {
        return Vec::new();
    }
    let mut times: HashMap<_, [usize; 2]> = HashMap::new();
    for (side, list) in [claimed, &truth].into_iter().enumerate() {
        list.iter().for_each(|item| times.entry(item).or_default()[side] += 1);
    }
    let difference = |item: &T| match times.remove(item)? {
        [listed, found] if listed == found => None,
        [_, 0] => Some(format!("{item} is not one of the unit's {what}")),
        [0, _] => Some(format!("{item} is missing from the {what}")),
        [listed, found] => Some(format!("the {what} list {item} {listed} times, not {found}")),
    };
    let found: Vec<_> = claimed.iter().chain(&truth).filter_map(difference).collect();
    if found.is_empty() { vec![format!("the {what} are out of the search's order")] } else { found }
}
