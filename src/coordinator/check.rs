//! Checking an upload: its checksum, and each polynomial against the unit.
//!
//! This shows that all that was reported is true. Only recomputing shows that nothing was left out.

use super::folder::Folder;
use super::ledger::{Claim, Evidence};
use super::wire::{MAX_NAME_BYTES, Submission, UnitKey};

/// Reads and checks one result of an upload. An error says why it is false.
pub(super) fn examine(folder: &Folder, json: &[u8]) -> Result<Claim, String> {
    let submission: Submission = serde_json::from_slice(json)
        .map_err(|error| format!("the result cannot be read: {error}"))?;
    if submission.name.len().max(submission.device.len()) > MAX_NAME_BYTES {
        return Err(format!("a name is past the limit of {MAX_NAME_BYTES} bytes"));
    }
    let key = UnitKey { name: submission.name.clone(), sha256: submission.report.unit_sha256 };
    let about = |cause: &dyn std::fmt::Display| format!("{}: {cause}", key.name);
    let json = serde_json::to_string(&submission.report).expect("it was read");
    let outcome = crate::kinds::ALL.read_report(&json).map_err(|error| about(&error))?;
    let evidence = match folder.load(&key) {
        Ok(unit) => unit.check(&outcome).map(|()| Evidence::Checked),
        Err(error) => Ok(Evidence::NoUnit(format!("{error:#}"))),
    };
    Ok(Claim::new(submission, evidence.map_err(|error| about(&error))?))
}
