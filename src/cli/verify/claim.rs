//! What a result says, in whichever form it came, and how that differs from the truth.

use std::collections::HashMap;

use anyhow::{Context, anyhow};
use num_bigint::BigInt;

use super::result_file::ResultFile;
use crate::cli::flag::decic;
use crate::kinds::getdecics::unit::report::{Checksum, Report};
use crate::{Counts, Decic, Outcome, Unit};

pub(in crate::cli) struct Claim {
    pub counts: Counts,
    pub hits: Vec<Decic>,
    pub rest: Rest,
}

/// What only one of the forms holds.
pub(in crate::cli) enum Rest {
    ResultFile { percentages: [f64; 3] },
    JsonLine { flagged: Vec<Decic>, sha256: Checksum },
    Upload(Outcome),
}

impl TryFrom<ResultFile<'_>> for Claim {
    type Error = anyhow::Error;

    fn try_from(file: ResultFile) -> anyhow::Result<Self> {
        let hits = (file.hits.iter()).map(|hit| {
            read_decic(hit.text).map_err(|fault| anyhow!("line {}, {fault}", hit.number))
        });
        let rest = Rest::ResultFile { percentages: file.percentages };
        Ok(Self { counts: file.counts, hits: hits.collect::<anyhow::Result<_>>()?, rest })
    }
}

pub(super) fn read_decic(text: &str) -> anyhow::Result<Decic> {
    let mut narrow = [0; 10];
    for (slot, coefficient) in narrow.iter_mut().zip(decic::parse(text)?) {
        *slot = (BigInt::from(coefficient).try_into().ok())
            .context("column 1: no search has a coefficient this large")?;
    }
    Ok(Decic(narrow))
}

impl Claim {
    /// A sentence for each way in which this is not `truth`, the outcome of `unit`.
    pub fn differences(&self, unit: &Unit, truth: &Outcome) -> Vec<String> {
        let mut found = count_differences(self.counts, truth.counts());
        found.extend(list_differences("hits", &self.hits, truth.hits()));
        let flagged = |listed| list_differences("flagged polynomials", listed, truth.flagged());
        // These follow from the rest, so they are news only if the rest is right.
        let derived = match &self.rest {
            Rest::ResultFile { percentages } => {
                let printed = truth.counts().percentages().map(|text| text.parse().ok());
                (percentages.map(Some) != printed).then_some("a percentage does not fit its counts")
            }
            Rest::JsonLine { flagged: listed, sha256 } => {
                found.extend(flagged(listed));
                (*sha256 != Report::new(unit, truth).sha256)
                    .then_some("the result's checksum does not match its content")
            }
            Rest::Upload(outcome) => {
                found.extend(flagged(&outcome.flagged().collect::<Vec<_>>()));
                (outcome != truth)
                    .then_some("a flagged polynomial has the wrong quintic, or the wrong tests")
            }
        };
        if found.is_empty() { Vec::from_iter(derived.map(String::from)) } else { found }
    }
}

fn count_differences(claimed: Counts, truth: Counts) -> Vec<String> {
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

/// A true list can hold f twice, since the search may meet both g and ḡ.
fn list_differences(
    what: &str,
    claimed: &[Decic],
    truth: impl Iterator<Item = Decic>,
) -> Vec<String> {
    let truth: Vec<_> = truth.collect();
    if claimed == truth {
        return Vec::new();
    }
    let mut times: HashMap<_, [usize; 2]> = HashMap::new();
    for (side, list) in [claimed, &truth].into_iter().enumerate() {
        list.iter().for_each(|f| times.entry(f.0).or_default()[side] += 1);
    }
    let difference = |f: &Decic| match times.remove(&f.0)? {
        [listed, found] if listed == found => None,
        [_, 0] => Some(format!("{f} is not one of the unit's {what}")),
        [0, _] => Some(format!("{f} is missing from the {what}")),
        [listed, found] => Some(format!("the {what} list {f} {listed} times, not {found}")),
    };
    let found: Vec<_> = claimed.iter().chain(&truth).filter_map(difference).collect();
    if found.is_empty() { vec![format!("the {what} are out of the search's order")] } else { found }
}
