//! Results in JSON: the lines of `results --json`, and uploads.

use std::collections::HashMap;
use std::io::Read;
use std::rc::Rc;

use anyhow::{Context, bail};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::stated::StatedResult;
use crate::work::{Checksum, Counts, Kinds};

/// A JSON document in any of the forms. An untagged enum would lose the line and column of an error.
#[derive(Deserialize)]
struct Document {
    /// The results of a whole upload.
    results: Option<Vec<Submitted>>,
    /// The report in one result of an upload.
    report: Option<Box<RawValue>>,
    // The other fields are those of a line of `results --json`.
    version: Option<u32>,
    unit_sha256: Option<Checksum>,
    counts: Option<Counts>,
    flagged: Option<Vec<String>>,
    hits: Option<Vec<String>>,
    sha256: Option<Checksum>,
}

#[derive(Deserialize)]
struct Submitted {
    report: Box<RawValue>,
}

#[derive(Deserialize)]
struct OfUnit {
    unit_sha256: Checksum,
}

/// Reads one document at a time, so that with `only` a file may be larger than the memory.
pub(super) fn read(
    kinds: Kinds,
    file: impl Read,
    only: Option<Checksum>,
) -> anyhow::Result<HashMap<Checksum, Vec<Rc<StatedResult>>>> {
    let mut by_unit: HashMap<_, Vec<_>> = HashMap::new();
    let is_wanted = |unit: &Checksum| only.is_none_or(|only| only == *unit);
    let mut add = |unit, stated: anyhow::Result<StatedResult>| {
        let stated = stated.unwrap_or_else(|error| StatedResult::Invalid(format!("{error:#}")));
        by_unit.entry(unit).or_default().push(Rc::new(stated));
    };
    for document in serde_json::Deserializer::from_reader(file).into_iter::<Document>() {
        let mut document = document?;
        let uploaded = document.results.take().into_iter().flatten().map(|result| result.report);
        for report in uploaded.chain(document.report.take()) {
            let unit = serde_json::from_str::<OfUnit>(report.get())?.unit_sha256;
            if is_wanted(&unit) {
                add(
                    unit,
                    kinds.read_report(report.get()).map(StatedResult::Upload).map_err(Into::into),
                );
            }
        }
        if let Some(unit) = document.unit_sha256.filter(is_wanted) {
            add(unit, of_line(document));
        }
    }
    Ok(by_unit)
}

fn of_line(line: Document) -> anyhow::Result<StatedResult> {
    if let Some(version) = line.version.filter(|&version| version != 1) {
        bail!("the result has format version {version}, and this decisieve reads 1");
    }
    let missing = |key: &str| format!("the unit's result has no `{key}`");
    let sha256 = line.sha256.with_context(|| missing("sha256"))?;
    Ok(StatedResult::JsonLine {
        counts: line.counts.with_context(|| missing("counts"))?,
        hits: line.hits.with_context(|| missing("hits"))?,
        flagged: line.flagged.with_context(|| missing("flagged"))?,
        sha256,
    })
}
