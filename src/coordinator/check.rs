//! Checking an uploaded result against its checksum and its unit.
//!
//! This shows that all that was reported is true. Only recomputing shows that nothing was left out.

use axum::body::Bytes;
use serde_json::value::RawValue;

use super::folder::Folder;
use super::ledger::{CheckedResult, LedgerHandle, Rejection};
use super::wire::{MAX_CAUSE_BYTES, MAX_NAME_BYTES, Submission, UnitKey, clipped};
use crate::work::{InvalidResult, Outcome};

/// A result of this size is looked for in the ledger first. Its check may outlast a proxy's timeout,
/// and if every repeat of the upload were checked again, none would ever get its receipt.
const LARGE_BYTES: usize = 1 << 20;

/// One result of an upload.
pub(super) enum Received {
    /// The JSON of a [`Submission`].
    Json(Bytes),
    /// An outcome of this process's engine, which has just made its exact tests on the host.
    Own(Submission<()>, Outcome),
}

/// Reads and checks one result. It blocks.
pub(super) fn check_received(
    folder: &Folder,
    ledger: &LedgerHandle,
    received: Received,
) -> Result<CheckedResult, Rejection> {
    match received {
        Received::Json(json) => check_json(folder, ledger, &json),
        Received::Own(submission, outcome) => {
            let mut checked = CheckedResult::new(submission, &outcome);
            checked.skipped = folder.text(&checked.key).err().map(|error| format!("{error:#}"));
            Ok(checked)
        }
    }
}

fn check_json(
    folder: &Folder,
    ledger: &LedgerHandle,
    json: &[u8],
) -> Result<CheckedResult, Rejection> {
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
    let is_stored = || {
        let (key, sha256) = (key.clone(), outcome.checksum());
        ledger.read(move |ledger| ledger.has_result(&key, sha256)).wait().unwrap_or(false)
    };
    let skipped = match folder.load(&key) {
        // This error shows only if the stored result is withdrawn within this moment.
        _ if json.len() > LARGE_BYTES && is_stored() => {
            Some(format!("{prefix}it must be checked again"))
        }
        Ok(unit) => unit.check(&outcome).map(|()| None).map_err(reject)?,
        Err(error) => Some(format!("{error:#}")),
    };
    let mut checked = CheckedResult::new(submission, &outcome);
    checked.skipped = skipped;
    Ok(checked)
}

fn rejection(prefix: &str, error: InvalidResult) -> Rejection {
    let cause = clipped(&format!("{prefix}{error}"), MAX_CAUSE_BYTES);
    Rejection { cause, proves_error: matches!(error, InvalidResult::False(_)) }
}
