//! Results in JSON: the lines of `results --json`, and uploads.

use anyhow::{Context, anyhow, bail, ensure};
use serde::Deserialize;

use super::claim::{Claim, Rest, read_decic};
use crate::Counts;
use crate::kinds::getdecics::unit::report::{Checksum, Report, ReportError};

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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kinds::getdecics::sieve::{Search, reference};
    use crate::kinds::getdecics::unit::Grade;
    use crate::testing::repository;
    use crate::{Outcome, Unit};

    #[test]
    fn an_upload_is_held_to_its_checksum_and_to_the_search() {
        let unit = Unit::load(&repository("assets/units/sqrt-11_one_prime.dat")).unwrap();
        let findings = reference::search_all(&Search::new(unit.clone().into()));
        let truth = findings.into_outcome(unit.field);
        let differences = |document: serde_json::Value| {
            let claims = claims(&document.to_string(), Checksum(unit.sha256));
            claims.map(|claims| claims[0].differences(&unit, &truth).join("; "))
        };
        let upload = |change: fn(&mut Outcome)| {
            let mut outcome = truth.clone();
            change(&mut outcome);
            let results = [json!({"report": Report::new(&unit, &outcome)})];
            differences(json!({"results": results})).unwrap()
        };
        assert_eq!(upload(|_| {}), "");
        assert!(
            upload(|outcome| outcome.finds.truncate(2)).contains("is missing from the flagged")
        );
        let demoted = upload(|outcome| outcome.finds[0].grade = Grade::Irreducible);
        assert!(demoted.starts_with("hits: it counts 2, not 3"), "{demoted}");

        let mut report = Report::new(&unit, &truth);
        assert_eq!(differences(json!({"report": report})).unwrap(), "");
        report.sha256.0[0] ^= 1;
        let error = differences(json!({"report": report})).unwrap_err();
        assert_eq!(error.downcast_ref(), Some(&ReportError::Checksum));
    }
}
