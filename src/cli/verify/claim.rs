//! What a result says, in whichever form it came, and how that differs from the truth.

use crate::work::{Checksum, Counts, Decic, Outcome, count_differences, list_differences};

pub(in crate::cli) enum Claim {
    ResultFile(String),
    JsonLine { counts: Counts, flagged: Vec<Decic>, hits: Vec<Decic>, sha256: Checksum },
    Upload(Outcome),
}

impl Claim {
    /// A sentence for each way in which this is not `truth`.
    pub fn differences(&self, truth: &Outcome) -> anyhow::Result<Vec<String>> {
        let (counts, flagged, hits, last_difference) = match self {
            Self::ResultFile(text) => return truth.differences(text),
            Self::JsonLine { counts, flagged, hits, sha256 } => {
                let differs = (*sha256 != truth.checksum())
                    .then_some("the result's checksum does not match its content");
                (*counts, flagged.clone(), hits.clone(), differs)
            }
            Self::Upload(outcome) => {
                let differs = (outcome != truth)
                    .then_some("a flagged polynomial has the wrong quintic, or the wrong tests");
                (outcome.counts(), outcome.flagged().collect(), outcome.hits().collect(), differs)
            }
        };
        let mut found = count_differences(counts, truth.counts());
        found.extend(list_differences("hits", &hits, truth.hits()));
        found.extend(list_differences("flagged polynomials", &flagged, truth.flagged()));
        // The last difference follows from the others, so it matters only if there are none.
        Ok(if found.is_empty() { Vec::from_iter(last_difference.map(String::from)) } else { found })
    }
}
