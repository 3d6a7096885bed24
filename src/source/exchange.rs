//! What the daemon tells a source in an exchange, and what it hears back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Ended, Offer, Task};
use crate::device::DeviceId;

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
    /// The name and the finished share of each task that is being computed.
    pub progress: Vec<(String, f64)>,
    /// The labels of devices that gave a wrong answer, as in [`Finished::devices`]. What they
    /// delivered should be computed again. Each is repeated until an exchange has succeeded.
    ///
    /// [`Finished::devices`]: crate::Finished::devices
    pub distrusted: Vec<String>,
    pub condition: Condition,
}

/// How the worker is doing, in the words of `status --json`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Condition {
    pub state: String,
    pub health: String,
    pub problems: Vec<String>,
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
    /// The devices that take work or are about to. It is empty when tasks are only being handed back.
    pub devices: Vec<DeviceRate>,
    /// The whole machine's measured time per task.
    pub time_per_task: Option<Duration>,
    /// The whole machine's recent work a second, by the name of the kind.
    pub rates: BTreeMap<String, f64>,
}

/// One device of a [`Capacity`].
#[derive(Clone, Debug)]
pub(crate) struct DeviceRate {
    /// Such as `cpu:avx512`, `cuda:0` or `opencl:1`.
    pub id: String,
    /// The same as a type, unless the device is still being looked for.
    pub device_id: Option<DeviceId>,
    /// The maker's name for it.
    pub name: String,
    /// Its work a second when it last worked, if it has. All devices give it for the same kind.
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
    /// The estimated work of those units by the name of their kind. It is empty if unknown.
    pub unleased_work: BTreeMap<String, f64>,
    /// The time on the source's clock, by which deadlines are judged. `None` means this machine's.
    pub time: Option<SystemTime>,
    /// The user's account. `None` keeps what an earlier reply said.
    pub account: Option<Account>,
    /// The ids of the devices that the account forbids. `None` keeps what an earlier reply said.
    pub switched_off: Option<Vec<String>>,
    /// Work was asked for, there is none, and none is about to come back from other workers. It
    /// ends a daemon that is to exit when idle, once its queue is empty.
    pub all_done: bool,
}

/// What a project says of the user's account. Every user of the machine may read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Account {
    /// The project's name.
    pub project: Option<String>,
    /// The user's name.
    pub name: Option<String>,
    pub credit: Option<f64>,
    /// The recent average of the credit, per day.
    pub recent_average: Option<f64>,
}

/// A task to stop. It ends as [`Ending::Aborted`](super::Ending::Aborted), unless its result is
/// already there: that is still uploaded. An unknown name is ignored.
#[derive(Clone, Debug)]
pub(crate) struct Abort {
    pub name: String,
    /// Let it go on if it has been started.
    pub unless_started: bool,
}
