//! The coordinator's part of [`crate::fuzzing`].

use super::wire::{LeaseRequest, Submission, UploadRequest};

pub(crate) fn read(bytes: &[u8]) {
    serde_json::from_slice::<LeaseRequest>(bytes).ok();
    serde_json::from_slice::<UploadRequest<Submission>>(bytes).ok();
}
