//! Results in JSON: the lines of `results --json`, and uploads.

use anyhow::{Context, anyhow, bail, ensure};
use serde::Deserialize;

use serde_json::value::RawValue;

use super::claim::Claim;
use crate::work::{Checksum, Counts, Decic, Kinds};

/// One struct for all the forms, so that the parser's errors keep their line and column.
#[derive(Deserialize)]
struct Document {
    /// Of a whole upload.
    results: Option<Vec<Submitted>>,
    /// Of one result of an upload.
    report: Option<Box<RawValue>>,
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
    report: Box<RawValue>,
}

#[derive(Deserialize)]
struct OfUnit {
    unit_sha256: Checksum,
}

/// The results of one unit, of which there must be one. Those of other units are passed over.
pub(super) fn claims(
    kinds: Kinds,
    text: &str,
    unit_sha256: Checksum,
) -> anyhow::Result<Vec<Claim>> {
    let mut claims = Vec::new();
    for document in serde_json::Deserializer::from_str(text).into_iter::<Document>() {
        let mut document = document?;
        let uploaded = document.results.take().into_iter().flatten().map(|result| result.report);
        for report in uploaded.chain(document.report.take()) {
            if serde_json::from_str::<OfUnit>(report.get())?.unit_sha256 == unit_sha256 {
                claims.push(Claim::Upload(kinds.read_report(report.get())?));
            }
        }
        if document.unit_sha256 == Some(unit_sha256) {
            claims.push(of_line(document)?);
        }
    }
    ensure!(!claims.is_empty(), "no result here has the unit's unit_sha256, {unit_sha256}");
    Ok(claims)
}

fn of_line(line: Document) -> anyhow::Result<Claim> {
    if let Some(version) = line.version.filter(|&version| version != 1) {
        bail!("the result has format version {version}, and this decisieve reads 1");
    }
    let missing = |key: &str| format!("the unit's result has no `{key}`");
    let list = |key: &str, texts: Option<Vec<String>>| {
        let texts = texts.with_context(|| missing(key))?;
        let decics = texts.iter().zip(1..).map(|(text, number)| {
            Decic::parse(text).map_err(|fault| anyhow!("entry {number} of `{key}`, {fault}"))
        });
        decics.collect::<anyhow::Result<Vec<_>>>()
    };
    let sha256 = line.sha256.with_context(|| missing("sha256"))?;
    Ok(Claim::JsonLine {
        counts: line.counts.with_context(|| missing("counts"))?,
        hits: list("hits", line.hits)?,
        flagged: list("flagged", line.flagged)?,
        sha256,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fuzzing::SAMPLE;
    use crate::kinds::getdecics::result::{DecicResult, Grade};

    #[test]
    fn an_upload_is_held_to_its_checksum_and_to_the_search() {
        let (unit, truth) = &*SAMPLE;
        let differences = |document: serde_json::Value| {
            let claims = claims(Kinds::default(), &document.to_string(), unit.checksum());
            claims.map(|claims| claims[0].differences(truth).unwrap().join("; "))
        };
        let upload = |change: fn(&mut DecicResult)| {
            let mut result = truth.content::<DecicResult>().unwrap().clone();
            change(&mut result);
            let results = [json!({"report": result.into_outcome(unit.checksum()).report()})];
            differences(json!({"results": results})).unwrap()
        };
        assert_eq!(upload(|_| {}), "");
        assert!(
            upload(|outcome| outcome.finds.truncate(2)).contains("is missing from the flagged")
        );
        let demoted = upload(|outcome| outcome.finds[0].grade = Grade::Irreducible);
        assert!(demoted.starts_with("hits: it counts 2, not 3"), "{demoted}");

        let mut report = json!(truth.report());
        assert_eq!(differences(json!({"report": report})).unwrap(), "");
        report["sha256"] = "00".repeat(32).into();
        let error = differences(json!({"report": report})).unwrap_err();
        assert_eq!(error.to_string(), "the result's checksum does not match its content");
    }
}
