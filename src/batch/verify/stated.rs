//! Reads the result that a file claims for a unit, in any form, and compares it with the true one.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::json;
use crate::work::{
    Checksum, Counts, InvalidResult, Kinds, Outcome, Unit, count_differences, list_differences,
};

/// This much of a result file is read before the search. The rest is read afterwards, up to a limit
/// that follows from the size of the true result.
const FIRST_BYTES: usize = 64 << 20;

pub(super) enum StatedResult {
    ResultFile(String),
    /// The first bytes of a result file, and the reader of the others.
    LargeResultFile(Vec<u8>, RefCell<Box<dyn Read>>),
    JsonLine {
        counts: Counts,
        flagged: Vec<String>,
        hits: Vec<String>,
        sha256: Checksum,
    },
    Upload(Outcome),
    /// A result in JSON that cannot be read, for this reason.
    Invalid(String),
}

/// The content of a file of results.
pub(super) enum Content {
    ResultFile(Rc<StatedResult>),
    /// The results, by the SHA-256 of their units.
    Json(HashMap<Checksum, Vec<Rc<StatedResult>>>),
}

impl Content {
    /// Reads a file in any form. With `only`, the results of all other units are passed over.
    pub fn read(kinds: Kinds, file: impl Read + 'static, only: Option<Checksum>) -> Result<Self> {
        let mut file = BufReader::new(file);
        let bom = "\u{feff}".as_bytes();
        if file.fill_buf()?.starts_with(bom) {
            file.consume(bom.len());
        }
        if file.fill_buf()?.trim_ascii_start().starts_with(b"{") {
            return json::read(kinds, file, only).map(Self::Json);
        }
        let mut start = Vec::new();
        file.by_ref().take(FIRST_BYTES as u64).read_to_end(&mut start)?;
        Ok(Self::ResultFile(Rc::new(match start.len() {
            FIRST_BYTES => StatedResult::LargeResultFile(start, RefCell::new(Box::new(file))),
            _ => StatedResult::ResultFile(text(start)?),
        })))
    }

    /// The results that the file gives for this unit. It is an error if there is none, or one is cut short.
    pub fn results_of(&self, unit: &Unit) -> Result<Vec<Rc<StatedResult>>> {
        let sha256 = unit.checksum();
        let results = match self {
            Self::ResultFile(stated) => vec![stated.clone()],
            Self::Json(by_unit) => (by_unit.get(&sha256).cloned())
                .with_context(|| format!("no result here has the unit's unit_sha256, {sha256}"))?,
        };
        for stated in &results {
            match &**stated {
                StatedResult::ResultFile(text) => match unit.kind().check_result_file(text) {
                    // If the file contradicts itself, the search will show which part is wrong.
                    Err(error) if error.is::<InvalidResult>() => {}
                    checked => checked?,
                },
                StatedResult::Invalid(cause) => bail!("{cause}"),
                _ => {}
            }
        }
        Ok(results)
    }
}

impl StatedResult {
    /// A sentence for each way in which the stated result differs from `truth`.
    pub fn differences(&self, truth: &Outcome) -> Result<Vec<String>> {
        let (counts, flagged, hits, last_difference) = match self {
            Self::ResultFile(text) => return truth.differences(text),
            Self::LargeResultFile(start, file) => {
                let room = 2 * truth.result_file(Duration::ZERO).len();
                let mut rest = Vec::new();
                file.borrow_mut().by_ref().take(room as u64).read_to_end(&mut rest)?;
                let limit = (FIRST_BYTES + room) >> 20;
                ensure!(
                    rest.len() < room,
                    "the file is past the limit of {limit} MiB for this unit"
                );
                return truth.differences(&text([&start[..], &rest].concat())?);
            }
            Self::Invalid(cause) => bail!("{cause}"),
            Self::JsonLine { counts, flagged, hits, sha256 } => {
                let differs = (*sha256 != truth.checksum())
                    .then_some("the result's checksum does not match its content");
                (*counts, flagged.clone(), hits.clone(), differs)
            }
            Self::Upload(outcome) => {
                let differs = (outcome != truth)
                    .then_some("a flagged polynomial has the wrong quintic, or the wrong tests");
                (
                    outcome.counts(),
                    flagged_texts(outcome).collect(),
                    outcome.hit_texts().collect(),
                    differs,
                )
            }
        };
        let mut found = count_differences(counts, truth.counts());
        found.extend(list_differences("hits", &hits, truth.hit_texts()));
        found.extend(list_differences("flagged polynomials", &flagged, flagged_texts(truth)));
        // Any other difference also changes the checksum, so that is mentioned only if it is alone.
        Ok(if found.is_empty() { Vec::from_iter(last_difference.map(String::from)) } else { found })
    }
}

fn flagged_texts(outcome: &Outcome) -> impl Iterator<Item = String> {
    outcome.flagged().map(|polynomial| polynomial.to_string())
}

fn text(bytes: Vec<u8>) -> Result<String> {
    String::from_utf8(bytes).map_err(|_| anyhow!("the file is not ASCII or UTF-8 text"))
}
