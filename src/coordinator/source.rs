//! A coordinator as the daemon's source, over HTTP or within this process.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, ensure};
use reqwest::Url;

use super::client::Client;
use super::wire::{
    LeaseReply, LeaseRequest, LeasedUnit, MAX_CAUSE_BYTES, MAX_NAME_BYTES, MAX_REQUEST_BYTES,
    Receipt, Refusal, Status, Submission, UnitKey, UploadReply, UploadRequest, Worker, clipped,
};
use super::{Coordinator, Options};
use crate::source::{
    Abort, Delivery, Ended, Ending, Offer, Package, Reply, Request, Source, SourceError,
    SourcePolicy, Task, Upload,
};
use crate::util::durable;
use crate::work::Checksum;
use crate::{EngineOptions, Finished, Unit};

const TOO_LARGE: &str = "its result is past the coordinator's limit on a request";
/// What an upload needs beside one result.
const ENVELOPE_BYTES: usize = 4096;

#[derive(Clone)]
pub(crate) struct CoordinatorSource {
    link: Arc<Link>,
    worker: Worker,
    /// The units of which a result has been rejected.
    rejected: Arc<Mutex<HashSet<String>>>,
}

enum Link {
    Remote(Client),
    /// It opens no socket, so nobody else can reach it.
    Embedded(Box<Coordinator>),
}

impl CoordinatorSource {
    /// The worker's id is kept in `state_dir`, so that it gets its leases back after a restart.
    pub fn remote(
        url: Url,
        token: Option<String>,
        worker_name: &str,
        state_dir: &Path,
    ) -> anyhow::Result<Self> {
        let path = state_dir.join("worker-id");
        let id = worker_id(&path).with_context(|| format!("cannot keep {}", path.display()))?;
        let link = Link::Remote(Client::new(url, token.as_deref())?);
        Ok(Self::new(link, Worker { id, name: clipped(worker_name, MAX_NAME_BYTES) }))
    }

    /// Starts a coordinator for `folder`, with its ledger in `state_dir`. It logs each unit that it
    /// refuses. The worker audits itself, so it recomputes only to decide between two results.
    pub fn embedded(folder: &Path, state_dir: &Path) -> anyhow::Result<Self> {
        let selector = "cpu".parse().expect("cpu is a selector");
        let engine =
            EngineOptions { selector, threads: Some(NonZeroUsize::MIN), ..Default::default() };
        let options = Options { lease_time: Duration::from_secs(60), recompute: 0.0, engine };
        let coordinator = Coordinator::open(folder, state_dir, options)?;
        coordinator.end_all_leases();
        let worker = Worker { id: "embedded".into(), name: "local".into() };
        Ok(Self::new(Link::Embedded(Box::new(coordinator)), worker))
    }

    fn new(link: Link, worker: Worker) -> Self {
        Self { link: Arc::new(link), worker, rejected: Arc::default() }
    }

    /// What the coordinator's page shows.
    pub async fn status(&self) -> Result<Status, SourceError> {
        match &*self.link {
            Link::Remote(client) => client.get("status").await,
            Link::Embedded(coordinator) => coordinator.status().await.map_err(passing),
        }
    }

    async fn lease(&self, request: LeaseRequest) -> Result<LeaseReply, SourceError> {
        match &*self.link {
            Link::Remote(client) => {
                client.post("lease", serde_json::to_vec(&request).map_err(passing)?).await
            }
            Link::Embedded(coordinator) => coordinator.lease(request).await.map_err(passing),
        }
    }

    async fn send(&self, parcels: &[Upload]) -> Result<UploadReply, SourceError> {
        let results = parcels.iter().map(|parcel| Json(parcel.package.clone())).collect();
        let request = UploadRequest { worker: self.worker.clone(), results };
        match &*self.link {
            Link::Remote(client) => client.post("results", splice(&request)).await,
            Link::Embedded(coordinator) => coordinator.upload(request).await.map_err(passing),
        }
    }

    /// An embedded coordinator has no page, so `status` must tell of the units that it refused.
    async fn refusals_in_folder(&self) -> Option<String> {
        let Link::Embedded(coordinator) = &*self.link else { return None };
        let Status { units, refused, .. } = coordinator.status().await.ok()?;
        Some(format!("units refused: {}; the first is {}", units.refused, refused.first()?.cause))
    }

    /// A unit that would end the same way every time must not be leased again. A rejected result
    /// usually says nothing of its unit, but an embedded coordinator has no other worker to try.
    fn refusal(&self, Ended { task, ending }: &Ended) -> Option<Refusal> {
        let rejected_before = || {
            let rejected = self.rejected.lock().unwrap_or_else(PoisonError::into_inner);
            matches!(*self.link, Link::Embedded(_)) && rejected.contains(&task.name)
        };
        let cause = match ending {
            Ending::Refused(cause) => cause,
            Ending::Rejected(cause) if cause.contains(TOO_LARGE) || rejected_before() => cause,
            _ => return None,
        };
        let UnitKey { name, sha256 } = key_of(task)?;
        Some(Refusal { name, sha256: Some(sha256), cause: clipped(cause, MAX_CAUSE_BYTES) })
    }
}

impl Source for CoordinatorSource {
    fn address(&self) -> String {
        match &*self.link {
            Link::Remote(client) => client.address().to_string(),
            Link::Embedded(coordinator) => coordinator.folder().display().to_string(),
        }
    }

    fn policy(&self) -> SourcePolicy {
        let millis = Duration::from_millis;
        SourcePolicy {
            buffer: Duration::from_secs(10),
            most_tasks: 2000,
            after_failure: millis(100)..=millis(30_000),
            after_no_work: millis(200)..=millis(10_000),
            after_failed_transfer: millis(100)..=millis(30_000),
            report_within: Duration::ZERO,
            batch_uploads: 256,
            batch_bytes: 4 << 20,
            transfers: 4,
            store_before_upload: false,
            recomputes: true,
        }
    }

    async fn exchange(&self, request: Request) -> Result<Reply, SourceError> {
        let Request { want, held, ended, .. } = request;
        let lease = self.lease(LeaseRequest {
            worker: self.worker.clone(),
            want: want.tasks,
            held: held.iter().filter_map(|held| key_of(held)).collect(),
            refused: ended.iter().filter_map(|ended| self.refusal(ended)).collect(),
        });
        let reply = lease.await?;
        let offers: Vec<_> = reply.units.into_iter().map(offer).collect::<Result<_, _>>()?;
        // A unit that has changed is called off and offered in one reply, and the offer is enough.
        let offered: HashSet<_> = offers.iter().map(|offer| &offer.task.name).collect();
        let obsolete = reply.obsolete.into_iter().map(|name| (name, false));
        let aborts = (obsolete.chain(reply.reassigned.into_iter().map(|name| (name, true))))
            .filter(|(name, _)| !offered.contains(name))
            .map(|(name, unless_started)| Abort { name, unless_started })
            .collect();
        let rejected = ended.iter().filter(|ended| matches!(ended.ending, Ending::Rejected(_)));
        let rejected = rejected.map(|ended| ended.task.name.clone());
        self.rejected.lock().unwrap_or_else(PoisonError::into_inner).extend(rejected);
        let refusals = if reply.waiting == 0 { self.refusals_in_folder().await } else { None };
        Ok(Reply {
            offers,
            acknowledged: ended.iter().map(|ended| ended.task.name.clone()).collect(),
            aborts,
            messages: reply.message.into_iter().chain(refusals).collect(),
            delay: Duration::ZERO,
            renew_within: Some(Duration::from_secs_f64(
                (reply.lease_seconds / 4.0).clamp(0.1, 60.0),
            )),
            unleased: Some(reply.waiting),
            all_done: reply.all_done,
            ..Reply::default()
        })
    }

    fn pack(&self, task: &Task, unit: &Unit, finished: &Finished) -> anyhow::Result<Package> {
        let key = UnitKey { name: task.name.clone(), sha256: Checksum(unit.sha256()) };
        let submission = Submission::new(&key, finished);
        let bytes = serde_json::to_vec(&submission)?;
        let fits = bytes.len() + ENVELOPE_BYTES <= MAX_REQUEST_BYTES;
        ensure!(fits || matches!(*self.link, Link::Embedded(_)), TOO_LARGE);
        Ok(Package { bytes, checksum: submission.report.sha256.into(), note: String::new() })
    }

    async fn upload(&self, parcels: Vec<Upload>) -> Result<Vec<Delivery>, SourceError> {
        let receipts = self.send(&parcels).await?.receipts;
        if receipts.len() != parcels.len() {
            return Err(passing("the coordinator did not answer for every result"));
        }
        let delivery = |(receipt, parcel): (Receipt, &Upload)| match receipt {
            // Copies of a unit have one checksum, so the name must match too.
            Receipt::Accepted { name, .. } if name != parcel.task.name => {
                Delivery::Failed(passing("the receipt is for another unit"))
            }
            Receipt::Accepted { sha256, .. } => Delivery::Receipt(sha256.into()),
            Receipt::Rejected { cause } => Delivery::Rejected(cause),
            Receipt::Later { cause } => Delivery::Failed(passing(cause)),
        };
        Ok(receipts.into_iter().zip(&parcels).map(delivery).collect())
    }
}

fn passing(cause: impl ToString) -> SourceError {
    SourceError::transient(cause.to_string())
}

/// A task's note is its unit's checksum.
fn key_of(task: &Task) -> Option<UnitKey> {
    Some(UnitKey { name: task.name.clone(), sha256: task.note.clone().try_into().ok()? })
}

fn offer(LeasedUnit { name, sha256, text }: LeasedUnit) -> Result<Offer, SourceError> {
    if Checksum::of(text.as_bytes()) != sha256 {
        return Err(passing(format!("the unit {name} arrived damaged")));
    }
    let task = Task { name, deadline: None, note: sha256.into() };
    Ok(Offer { task, unit: Some(text.into_bytes()) })
}

/// A submission that is already JSON.
struct Json(Arc<Package>);

impl AsRef<[u8]> for Json {
    fn as_ref(&self) -> &[u8] {
        &self.0.bytes
    }
}

/// The JSON of an upload, without reading its results again.
fn splice(request: &UploadRequest<Json>) -> Vec<u8> {
    let start = format!(r#"{{"worker":{},"results":["#, serde_json::json!(request.worker));
    let results: Vec<_> = request.results.iter().map(Json::as_ref).collect();
    [start.as_bytes(), &results.join(&b','), b"]}"].concat()
}

/// Reads the id, or makes one.
fn worker_id(path: &Path) -> anyhow::Result<String> {
    match std::fs::read(path) {
        Ok(stored) => Ok(Checksum::of(&stored).into()),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let mut random = [0; 16];
            getrandom::fill(&mut random)?;
            let stored = format!("{}\n", hex::encode(random));
            std::fs::create_dir_all(path.with_file_name(""))?;
            durable::replace(path, stored.as_bytes(), 0o600)?;
            Ok(Checksum::of(stored.as_bytes()).into())
        }
        Err(error) => Err(error.into()),
    }
}
