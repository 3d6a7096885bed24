//! Where units come from and where results go: one trait, for a coordinator or a BOINC project.
//!
//! A source only talks. The daemon owns the queue on disk, the timing of every call and all
//! retries. A task's life is
//!
//! ```text
//! exchange → (download) → compute → pack → upload → (reported in an exchange) → forgotten
//! ```
//!
//! One exchange runs at a time, while downloads and uploads run beside it. The daemon may drop any
//! call's future, and may repeat any call after a crash.

mod exchange;
pub(crate) mod http;
mod task;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use exchange::{Abort, Account, Capacity, Condition, DeviceRate, Reply, Request, Want};
pub(crate) use task::{Delivery, Ended, Ending, Offer, Package, Task, Upload};

use crate::{Finished, Unit};

/// A server that gives out tasks and takes their results.
pub(crate) trait Source: Send + Sync + 'static {
    /// Its URL or folder, without any secret. `status` shows it, and the queue keeps the tasks of
    /// different addresses apart, so it must be the same after a restart.
    fn address(&self) -> String;

    /// The limits and the waits that the daemon keeps to with this source.
    fn policy(&self) -> SourcePolicy;

    /// Tells it what is held and what has ended, renews leases, and asks for more.
    fn exchange(&self, request: Request)
    -> impl Future<Output = Result<Reply, SourceError>> + Send;

    /// Fetches and checks the unit file of an [`Offer`] that came without it. A permanent error ends
    /// the task as [`Ending::DownloadFailed`].
    fn download(&self, task: &Task) -> impl Future<Output = Result<Vec<u8>, SourceError>> + Send {
        async move { Err(SourceError::permanent(format!("{} came without its unit", task.name))) }
    }

    /// Turns a result into the bytes that every try will upload. It runs on a blocking thread, for
    /// several results at once. An error ends the task as [`Ending::Rejected`].
    fn pack(&self, task: &Task, unit: &Unit, finished: &Finished) -> anyhow::Result<Package>;

    /// Uploads a batch, and answers for each result in order. After an error all are sent again.
    fn upload(
        &self,
        uploads: Vec<Upload>,
    ) -> impl Future<Output = Result<Vec<Delivery>, SourceError>> + Send;
}

/// What the daemon must know of a source to pace itself. A range is a back-off, which doubles from
/// its start to its end and is randomised.
#[derive(Clone, Debug)]
pub(crate) struct SourcePolicy {
    /// How much work to hold at the measured rate. More is fetched when half is left.
    pub buffer: Duration,
    /// The most tasks to hold, the finished but unacknowledged ones included.
    pub most_tasks: usize,
    /// Waits after failed exchanges, and before fetching while tasks keep failing.
    pub after_failure: RangeInclusive<Duration>,
    /// Waits before asking again after replies with no work.
    pub after_no_work: RangeInclusive<Duration>,
    /// Waits after failed downloads and uploads.
    pub after_failed_transfer: RangeInclusive<Duration>,
    /// How long an ended task may wait for an exchange that is due anyway.
    pub report_within: Duration,
    /// The most results in one upload.
    pub batch_uploads: usize,
    /// The most bytes in one upload, unless a single result is larger.
    pub batch_bytes: usize,
    /// The most uploads under way at once, and the most downloads.
    pub transfers: usize,
    /// Whether a package must be on disk before its first upload. If not, it is written only when
    /// its receipt is slow to come, and after a crash a unit may be computed and uploaded twice.
    pub store_before_upload: bool,
    /// Whether the source acts on [`Request::distrusted`]. If not, the log names the tasks.
    pub recomputes: bool,
}

/// A failed call. It is logged and shown in `status`, so it must hold no secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct SourceError {
    pub message: Arc<str>,
    /// Trying again will not help until someone acts, as with a bad key. A daemon that is to exit
    /// when idle fails on it; any other goes on trying.
    pub permanent: bool,
    /// The wait that the source demands; see [`Reply::delay`].
    pub delay: Duration,
}

impl SourceError {
    /// A fault that may pass by itself.
    pub fn transient(message: impl Into<String>) -> Self {
        Self { message: message.into().into(), permanent: false, delay: Duration::ZERO }
    }

    /// A fault that someone must mend.
    pub fn permanent(message: impl Into<String>) -> Self {
        Self { permanent: true, ..Self::transient(message) }
    }

    /// The same, with a wait that the source demands.
    pub fn with_delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }
}
