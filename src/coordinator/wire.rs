//! What workers and the coordinator say to each other, as JSON. `docs/coordinator.md` explains it.
//!
//! A unit is known by its name and its checksum together, so a message keeps its meaning when the
//! folder changes or the ledger is replaced.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::kinds::getdecics::result::report::Report;
use crate::work::Checksum;
use crate::{Counts, Finished};

/// It stands in every route, as `/v1/…`. A new field that can be ignored does not change it.
pub(super) const VERSION: u32 = 1;

/// The largest request body. It holds a result of about 800,000 flagged polynomials.
pub(super) const MAX_REQUEST_BYTES: usize = 32 << 20;
/// The most units in one list of a request, and in one reply.
pub(super) const MAX_UNITS: usize = 10_000;
/// The longest name or id of a worker, and the longest name of a unit or a device.
pub(super) const MAX_NAME_BYTES: usize = 255;
/// The longest cause that is kept or sent.
pub(super) const MAX_CAUSE_BYTES: usize = 1000;

/// As much of the start of `text` as fits in `bytes`.
pub(super) fn clipped(text: &str, bytes: usize) -> String {
    let fits = |&(at, c): &(usize, char)| at + c.len_utf8() <= bytes;
    text.char_indices().take_while(fits).map(|(_, c)| c).collect()
}

/// Reads a list, and stops as soon as it is past [`MAX_UNITS`].
fn bounded<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Vec<T>, D::Error> {
    struct List<T>(PhantomData<T>);
    impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
        type Value = Vec<T>;

        fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
            out.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
            let items = std::iter::from_fn(|| items.next_element().transpose());
            let list: Vec<T> = items.take(MAX_UNITS + 1).collect::<Result<_, _>>()?;
            let too_long =
                || Error::custom(format!("a list is past the limit of {MAX_UNITS} units"));
            if list.len() > MAX_UNITS { Err(too_long()) } else { Ok(list) }
        }
    }
    input.deserialize_seq(List(PhantomData))
}

/// Who is asking.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Worker {
    /// Its own choice, and the same after a restart.
    pub id: String,
    /// For people.
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct UnitKey {
    /// The file's name without `.dat`.
    pub name: String,
    pub sha256: Checksum,
}

/// Renews the leases that are in `held`, ends the worker's others, and asks for more. So it can be
/// repeated, and it mends a lost reply or a restart.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LeaseRequest {
    pub worker: Worker,
    pub want: usize,
    #[serde(default, deserialize_with = "bounded")]
    pub held: Vec<UnitKey>,
    #[serde(default, deserialize_with = "bounded")]
    pub refused: Vec<Refusal>,
}

/// A unit that cannot be worked on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub name: String,
    /// Absent if the file could not be read.
    pub sha256: Option<Checksum>,
    /// In a status it starts with the file.
    pub cause: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LeaseReply {
    pub units: Vec<LeasedUnit>,
    /// Held units that are done, changed or gone.
    pub obsolete: Vec<String>,
    /// Held units whose leases have passed to others. Their results are still welcome.
    pub reassigned: Vec<String>,
    /// How long the leases last from now.
    pub lease_seconds: f64,
    /// How many units are yet to be leased.
    pub waiting: u64,
    /// No unit is waiting, and none is leased to another worker.
    pub all_done: bool,
    /// For the worker's user.
    pub message: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LeasedUnit {
    pub name: String,
    pub sha256: Checksum,
    /// The unit file.
    pub text: String,
}

/// `R` is a [`Submission`], or its JSON, so that each can be read and judged on its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct UploadRequest<R> {
    pub worker: Worker,
    #[serde(deserialize_with = "bounded", bound(deserialize = "R: Deserialize<'de>"))]
    pub results: Vec<R>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Submission {
    pub name: String,
    pub device: String,
    pub elapsed_ms: u32,
    pub report: Report,
}

impl Submission {
    pub fn new(key: &UnitKey, finished: &Finished) -> Self {
        Self {
            name: key.name.clone(),
            device: clipped(&finished.devices, MAX_NAME_BYTES),
            elapsed_ms: finished.elapsed.as_millis().try_into().unwrap_or(u32::MAX),
            report: serde_json::from_str(finished.outcome.report().get()).expect("it is a report"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct UploadReply {
    /// One for each result, in order.
    pub receipts: Vec<Receipt>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub(crate) enum Receipt {
    /// The result with this checksum is on the ledger's disk, by this upload or an earlier one.
    Accepted { name: String, sha256: Checksum },
    /// It will never be taken.
    Rejected { cause: String },
    /// It cannot be judged yet, and should be sent again.
    Later { cause: String },
}

/// The body of every reply that is not a success.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Failure {
    pub error: String,
}

/// All that the page and the metrics show.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Status {
    pub version: u32,
    /// Whether changes to the folder are still being read.
    pub scanning: bool,
    /// Why the ledger cannot be written, or the folder read.
    pub problem: Option<String>,
    pub units: UnitCounts,
    /// Summed over the units that are done.
    pub polynomials: Counts,
    pub recomputed: Recomputed,
    /// Over the last minute.
    pub rate: Rate,
    /// Over the last hour, oldest first, in equal steps.
    pub history: Vec<Rate>,
    /// Those heard from most lately.
    pub workers: Vec<WorkerStatus>,
    /// The latest.
    pub hits: Vec<Hit>,
    /// The first.
    pub refused: Vec<Refusal>,
}

/// The units now in the folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct UnitCounts {
    pub total: u64,
    pub waiting: u64,
    pub leased: u64,
    pub done: u64,
    pub refused: u64,
}

/// The results that the coordinator computes again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Recomputed {
    pub due: u64,
    pub confirmed: u64,
    pub mismatches: u64,
}

/// What was accepted, per second, in a span of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rate {
    pub seconds: u64,
    pub units: f64,
    pub polynomials: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WorkerStatus {
    /// Its row in the ledger. Its id is not shown, since that lets anyone speak for it.
    pub number: u64,
    pub name: String,
    /// Absent if it has not been heard since the coordinator started.
    pub seconds_since_contact: Option<u64>,
    pub leased: u64,
    pub results: u64,
    pub inspected: u64,
    /// Results that got a rejection.
    pub rejected: u64,
    /// Results that differed when recomputed.
    pub mismatches: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hit {
    pub unit: String,
    pub polynomial: String,
}
