//! Results in JSON: the lines of `results --json`, and uploads.

use anyhow::{Context, anyhow, bail, ensure};
use serde::Deserialize;

use super::claim::{Claim, Rest, read_decic};
use crate::Counts;
use crate::unit::report::{Checksum, Report, ReportError};

/// One struct for all the forms, so that the parser's errors keep their line and column.
#[derive(Deserialize)]
struct Document {
    /// Of a whole upload.
    results: Option<Vec<Submitted>>,
    /// Of one result of an upload.
    report: Option<Report>,
    // The rest are those of a line.
    version: Option<u32>,
    unit_sha256: Option<Checksum>,
    counts: Option<Counts>,
    flagged: Option<Vec<String>>,
    hits: Option<Vec<String>>,
    sha256: Option<Checksum>,
}

#[derive(Deserialize)]
struct Submitted {
    report: Report,
}

/// The results of one unit, of which there must be one. Those of other units are passed over.
pub(super) fn claims(text: &str, unit_sha256: Checksum) -> anyhow::Result<Vec<Claim>> {
    let mut claims = Vec::new();
    for document in serde_json::Deserializer::from_str(text).into_iter::<Document>() {
        let mut document = document?;
        let uploaded = document.results.take().into_iter().flatten().map(|result| result.report);
        for report in uploaded.chain(document.report.take()) {
            if report.unit_sha256 == unit_sha256 {
                claims.push(of_upload(&report)?);
            }
        }
        if document.unit_sha256 == Some(unit_sha256) {
            claims.push(of_line(document)?);
        }
    }
    ensure!(!claims.is_empty(), "no result here has the unit's unit_sha256, {unit_sha256}");
    Ok(claims)
}

fn of_upload(report: &Report) -> anyhow::Result<Claim> {
    let outcome = report.outcome()?;
    let hits = outcome.hits().collect();
    Ok(Claim { counts: report.counts, hits, rest: Rest::Upload(outcome) })
}

fn of_line(line: Document) -> anyhow::Result<Claim> {
    if let Some(version) = line.version.filter(|&version| version != Report::VERSION) {
        bail!(ReportError::Version(version));
    }
    let missing = |key: &str| format!("the unit's result has no `{key}`");
    let list = |key: &str, texts: Option<Vec<String>>| {
        let texts = texts.with_context(|| missing(key))?;
        let decics = texts.iter().zip(1..).map(|(text, number)| {
            read_decic(text).map_err(|fault| anyhow!("entry {number} of `{key}`, {fault}"))
        });
        decics.collect::<anyhow::Result<Vec<_>>>()
    };
    let sha256 = line.sha256.with_context(|| missing("sha256"))?;
    Ok(Claim {
        counts: line.counts.with_context(|| missing("counts"))?,
        hits: list("hits", line.hits)?,
        rest: Rest::JsonLine { flagged: list("flagged", line.flagged)?, sha256 },
    })
}
