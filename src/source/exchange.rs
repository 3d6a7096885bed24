//! What the daemon tells a source in an exchange, and what it hears back.

use std::sync::Arc;
use std::time::Duration;

use super::{Ended, Offer, Task};

/// Every task in the queue is in `held` or in `ended`, and is on disk. So a task that the source
/// gave out and finds in neither was lost on the way, and should be offered again.
#[derive(Clone, Debug, Default)]
pub(crate) struct Request {
    pub want: Want,
    pub capacity: Capacity,
    /// The tasks still to be downloaded, computed or uploaded. Their leases are to be renewed.
    pub held: Vec<Arc<Task>>,
    /// Each is repeated in every request until it is in [`Reply::acknowledged`].
    pub ended: Vec<Ended>,
}

/// How much more work is wanted: one amount in two measures. Both are 0 if none is.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Want {
    pub tasks: usize,
    /// How long the whole machine would take over them. Until a rate is measured it is a guess.
    pub time: Duration,
}

/// What this machine can do.
#[derive(Clone, Debug, Default)]
pub(crate) struct Capacity {
    /// Host threads.
    pub threads: usize,
    /// The devices that take work or are about to. It is empty when tasks are only being settled.
    pub devices: Vec<DeviceRate>,
    /// The whole machine's measured time per task.
    pub time_per_task: Option<Duration>,
}

/// One device of a [`Capacity`].
#[derive(Clone, Debug)]
pub(crate) struct DeviceRate {
    /// Such as `cpu:avx512`, `cuda:0` or `opencl:1`.
    pub id: String,
    /// Polynomials a second when it last worked, if it has.
    pub rate: Option<f64>,
}

/// The source's answer. `acknowledged` is applied before `offers`, so a name may be in both.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reply {
    /// New or resent tasks. They are on disk before the next exchange.
    pub offers: Vec<Offer>,
    /// The names of ended tasks that may now be forgotten.
    pub acknowledged: Vec<String>,
    /// Held tasks that are no longer wanted.
    pub aborts: Vec<Abort>,
    /// Text for the user. It is logged, and `status` shows the latest.
    pub messages: Vec<String>,
    /// No exchange is made for this long, even after a restart.
    pub delay: Duration,
    /// While tasks are held the next exchange comes within this time, to renew their leases.
    pub renew_within: Option<Duration>,
    /// How many units the source has yet to give out, if it says.
    pub unleased: Option<u64>,
    /// Work was asked for, there is none, and none is about to come back from other workers. It
    /// ends a daemon that is to exit when idle, once its queue is empty.
    pub all_done: bool,
}

/// A task to stop. It ends as [`Ending::Aborted`](super::Ending::Aborted), unless its result is
/// already there: that is still uploaded. An unknown name is ignored.
#[derive(Clone, Debug)]
pub(crate) struct Abort {
    pub name: String,
    /// Let it go on if it has been started.
    pub unless_started: bool,
}
