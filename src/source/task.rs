//! A task, its packed result, and the ways in which it ends.

use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::Finished;

/// One unit to search, as the source names it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Task {
    /// Unique within the source. It is shown to the user, and never used as a path.
    pub name: String,
    /// A task not started by this time on the source's clock ends as [`Ending::Expired`]. A lease
    /// has no deadline, since it is renewed.
    pub deadline: Option<SystemTime>,
    /// Whatever the source needs later. The queue keeps it, unread and readable by its owner alone.
    pub note: String,
}

/// A task as it arrives. One that is already held keeps its progress and takes the new note and
/// deadline, unless it comes with a different unit: then it starts afresh.
#[derive(Clone, Debug)]
pub(crate) struct Offer {
    pub task: Task,
    /// The unit file. Without it [`Source::download`](super::Source::download) is called, once the
    /// task is on disk.
    pub unit: Option<Vec<u8>>,
}

/// A result, frozen for upload.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Package {
    pub bytes: Vec<u8>,
    /// What a [`Delivery::Receipt`] must repeat.
    pub checksum: String,
    /// Whatever else the source needs to upload or report it.
    pub note: String,
    /// What was packed, if the source is in this process and need not read it back. It is not stored.
    pub unpacked: Option<Finished>,
}

/// A package and its task.
#[derive(Clone, Debug)]
pub(crate) struct Upload {
    pub task: Arc<Task>,
    pub package: Arc<Package>,
    /// Whether an earlier upload may have been begun, so that resuming it is worth a question.
    pub tried_before: bool,
}

/// What became of one upload.
#[derive(Clone, Debug)]
pub(crate) enum Delivery {
    /// The source has stored the result with this checksum. If it equals [`Package::checksum`] the
    /// task is forgotten; if not, the result is kept and sent again.
    Receipt(String),
    /// The bytes have arrived. The task is reported as [`Ending::Uploaded`] until acknowledged.
    Uploaded,
    /// It will never be taken, for this reason. The package is kept in the state folder's
    /// `set-aside`, and the task ends as [`Ending::Rejected`].
    Rejected(String),
    /// Try again later.
    Failed(super::SourceError),
}

/// A task that needs nothing more than to be reported.
#[derive(Clone, Debug)]
pub(crate) struct Ended {
    pub task: Arc<Task>,
    pub ending: Ending,
}

/// How a task ended. Neither a plain kill nor a device's fault ever ends one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    /// Its result was uploaded. This holds [`Package::note`].
    Uploaded(String),
    /// Its unit is malformed, inconsistent, past a limit or too large for the memory. This holds
    /// the cause.
    Refused(String),
    /// Its unit could not be fetched, for this reason.
    DownloadFailed(String),
    /// Its result could not be packed, or the source would not take it, for this reason.
    Rejected(String),
    /// The source called it off.
    Aborted,
    /// Its deadline passed before it was started.
    Expired,
    /// The worker is leaving or resting, and someone else should do it.
    GivenBack,
}
