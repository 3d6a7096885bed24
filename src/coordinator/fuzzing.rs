//! The coordinator's part of [`crate::fuzzing`].

use super::check::check_finds;
use super::ledger::packing::{pack, unpack};
use super::wire::{LeaseRequest, Submission, UploadRequest};
use crate::Outcome;
use crate::fuzzing::SAMPLE;
use crate::kinds::getdecics::unit::report::{Witness, find};

pub(crate) fn read(bytes: &[u8]) {
    serde_json::from_slice::<LeaseRequest>(bytes).ok();
    if let Ok(upload) = serde_json::from_slice::<UploadRequest<Submission>>(bytes) {
        for Submission { report, .. } in upload.results {
            report.outcome().ok();
            check(&report.flagged);
        }
    }
    check(&unpack(bytes));
}

/// As if their checksum were right: only true finds are accepted.
fn check(witnesses: &[Witness]) {
    assert_eq!(unpack(&pack(witnesses)), witnesses);
    let (unit, truth) = &*SAMPLE;
    let claimed = Outcome { finds: witnesses.iter().filter_map(find).collect(), ..*truth };
    if check_finds(unit, &claimed).is_ok() {
        assert!(claimed.finds.iter().all(|find| truth.finds.contains(find)));
    }
}
