//! Checking an uploaded result against its checksum and its unit.
//!
//! This shows that all that was reported is true. Only recomputing shows that nothing was left out.

use serde_json::value::RawValue;

use super::folder::Folder;
use super::ledger::{CheckedResult, Rejection};
use super::wire::{MAX_CAUSE_BYTES, MAX_NAME_BYTES, Submission, UnitKey, clipped};
use crate::work::InvalidResult;

/// Reads and checks the JSON of one [`Submission`].
pub(super) fn check_submission(folder: &Folder, json: &[u8]) -> Result<CheckedResult, Rejection> {
    let submission: Submission<&RawValue> =
        serde_json::from_slice(json).map_err(|error| rejection("", error.into()))?;
    if submission.name.len().max(submission.device.len()) > MAX_NAME_BYTES {
        let cause = format!("a name is past the limit of {MAX_NAME_BYTES} bytes");
        return Err(Rejection { cause, proves_error: false });
    }
    let prefix = format!("{}: ", submission.name);
    let reject = |error| rejection(&prefix, error);
    let outcome = folder.kinds.read_report(submission.report.get()).map_err(reject)?;
    let key = UnitKey { name: submission.name.clone(), sha256: outcome.unit_checksum() };
    let unit_error = match folder.load(&key) {
        Ok(unit) => unit.check(&outcome).map(|()| None).map_err(reject)?,
        Err(error) => Some(format!("{error:#}")),
    };
    let mut checked = CheckedResult::new(submission, &outcome);
    checked.unit_error = unit_error;
    Ok(checked)
}

fn rejection(prefix: &str, error: InvalidResult) -> Rejection {
    let cause = clipped(&format!("{prefix}{error}"), MAX_CAUSE_BYTES);
    Rejection { cause, proves_error: matches!(error, InvalidResult::False(_)) }
}
