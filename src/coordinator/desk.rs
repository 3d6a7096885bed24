//! The coordinator's three services: leases, uploads and its status.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, watch};
use tokio::task::spawn_blocking;

use super::check::examine;
use super::folder::Folder;
use super::ledger::{Claim, Clerk, Unavailable, Verdict};
use super::rates::Rates;
use super::recompute::Recomputer;
use super::watch::{Scan, Watcher};
use super::wire::{
    self, LeaseReply, LeaseRequest, LeasedUnit, MAX_CAUSE_BYTES, MAX_NAME_BYTES, Receipt, Status,
    UnitKey, UploadReply, UploadRequest, Worker,
};
use crate::EngineOptions;
use crate::engine::BlockingEngine;

/// How long a request that finds no work waits for a scan of the folder.
const SCAN_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub(crate) struct Options {
    /// How long a silent worker keeps its leases.
    pub lease_time: Duration,
    /// The share of the results that is computed again, from 0 to 1.
    pub recompute: f64,
    /// What computes them.
    pub engine: EngineOptions,
}

/// Why a whole request failed.
#[derive(Debug, thiserror::Error)]
pub(super) enum RequestError {
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

/// A folder of units and its ledger. Dropping it stops its threads and frees the ledger.
pub(crate) struct Coordinator {
    folder: Folder,
    options: Options,
    clerk: Clerk,
    scan: watch::Receiver<Scan>,
    /// One for each result being checked.
    cores: Arc<Semaphore>,
    started: Instant,
    rates: Mutex<Rates>,
    stop: Arc<AtomicBool>,
    watcher: Helper,
    recomputer: Helper,
}

impl Coordinator {
    /// Returns at once. Units can be leased while the folder is still being read.
    pub fn open(folder: &Path, state_dir: &Path, options: Options) -> anyhow::Result<Self> {
        let folder = Folder::open(folder)?;
        let clerk = Clerk::start(state_dir, options.lease_time)?;
        let stop = Arc::new(AtomicBool::new(false));
        let (sender, scan) = watch::channel(Scan::Reading);
        let watcher = Watcher {
            folder: folder.clone(),
            clerk: clerk.clone(),
            scan: sender,
            stop: stop.clone(),
        };
        let recomputer = Recomputer {
            folder: folder.clone(),
            clerk: clerk.clone(),
            options: options.engine.clone(),
            // A device that cannot be had is reported now, not at the first result.
            searcher: (options.recompute > 0.0)
                .then(|| BlockingEngine::start(options.engine.clone()))
                .transpose()?,
            stop: stop.clone(),
        };
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Ok(Self {
            folder,
            options,
            clerk,
            scan,
            cores: Arc::new(Semaphore::new(cores)),
            started: Instant::now(),
            rates: Mutex::default(),
            stop,
            watcher: Helper(Some(thread::spawn(|| watcher.run()))),
            recomputer: Helper(Some(thread::spawn(|| recomputer.run()))),
        })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Ends every lease, for a caller that knows that their holders cannot come back.
    pub(super) fn end_all_leases(&self) {
        // If the ledger cannot be written, they expire instead.
        drop(self.clerk.write(|ledger| ledger.end_all_leases()));
    }

    pub(super) async fn lease(&self, request: LeaseRequest) -> Result<LeaseReply, RequestError> {
        check_names(&request.worker)?;
        let (request, asked) = (Arc::new(request), Instant::now());
        let mut scans = self.scan.clone();
        loop {
            let scan = scans.borrow_and_update().clone();
            let (asking, scanned) = (request.clone(), matches!(scan, Scan::Done { .. }));
            let grant =
                self.clerk.write(move |ledger| ledger.lease(&asking, scanned)).get().await?;
            for cause in &grant.refused {
                tracing::error!("refused {cause}");
            }
            let mut reply = grant.reply;
            let granted = grant.units.len();
            reply.units = self.read_units(grant.units).await?;
            let is_current = scan.covers(asked) && reply.units.len() == granted;
            reply.all_done &= is_current;
            if let Scan::Failed(problem) = scan {
                reply.message = Some(format!("the coordinator cannot scan for units: {problem}"));
            }
            if request.want == 0 || !reply.units.is_empty() || is_current {
                return Ok(reply);
            }
            // Before a worker hears that there is nothing, the folder gets another look.
            self.watcher.wake();
            let deadline = (asked + SCAN_PATIENCE).into();
            let changed = tokio::time::timeout_at(deadline, scans.changed()).await;
            if !matches!(changed, Ok(Ok(()))) || matches!(*scans.borrow(), Scan::Failed(_)) {
                return Ok(reply);
            }
        }
    }

    /// A file that is no longer what the ledger says is left out, for the next scan to read again.
    async fn read_units(&self, keys: Vec<UnitKey>) -> Result<Vec<LeasedUnit>, Unavailable> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let folder = self.folder.clone();
        let read = move || {
            let (mut units, mut changed) = (Vec::new(), Vec::new());
            for key in keys {
                match folder.text(&key) {
                    Ok(text) => units.push(LeasedUnit { name: key.name, sha256: key.sha256, text }),
                    Err(_) => changed.push(key.name),
                }
            }
            (units, changed)
        };
        let (units, changed) = spawn_blocking(read).await.map_err(Unavailable::new)?;
        if !changed.is_empty() {
            self.clerk.write(move |ledger| ledger.remove(&changed)).get().await?;
            self.watcher.wake();
        }
        Ok(units)
    }

    /// Each result is the JSON of a submission. No receipt is given before the ledger is synced.
    pub(super) async fn upload<R: AsRef<[u8]> + Send + 'static>(
        &self,
        UploadRequest { worker, results }: UploadRequest<R>,
    ) -> Result<UploadReply, RequestError> {
        check_names(&worker)?;
        let scanned = matches!(*self.scan.borrow(), Scan::Done { .. });
        let claims = self.examine_all(results).await?;
        let (name, share) = (worker.name.clone(), self.options.recompute);
        let judged = self.clerk.write(move |ledger| ledger.judge(&worker, claims, share, scanned));
        let receipts = judged.get().await?.into_iter().map(|verdict| self.note(&name, verdict));
        Ok(UploadReply { receipts: receipts.collect() })
    }

    async fn examine_all<R: AsRef<[u8]> + Send + 'static>(
        &self,
        results: Vec<R>,
    ) -> Result<Vec<Result<Claim, String>>, Unavailable> {
        let mut checks = Vec::new();
        for json in results {
            let core = self.cores.clone().acquire_owned().await.map_err(Unavailable::new)?;
            let folder = self.folder.clone();
            checks.push(spawn_blocking(move || {
                let _core = core;
                examine(&folder, json.as_ref())
            }));
        }
        let mut claims = Vec::new();
        for check in checks {
            let claim = check.await.map_err(Unavailable::new)?;
            claims.push(claim.map_err(|cause| wire::clipped(&cause, MAX_CAUSE_BYTES)));
        }
        Ok(claims)
    }

    /// Acts on a verdict that is now on disk.
    fn note(&self, worker: &str, verdict: Verdict) -> Receipt {
        if let Some(inspected) = verdict.newly_inspected {
            self.rates().add(self.started.elapsed().as_secs(), inspected);
        }
        if verdict.recompute {
            self.recomputer.wake();
        }
        if let Some(conviction) = verdict.conviction {
            tracing::error!("{conviction}");
        }
        match &verdict.receipt {
            Receipt::Accepted { name, .. } => tracing::debug!("accepted {name} from {worker}"),
            Receipt::Rejected { cause } => tracing::warn!("rejected from {worker}: {cause}"),
            Receipt::Later { cause } => tracing::debug!("put off from {worker}: {cause}"),
        }
        verdict.receipt
    }

    pub async fn status(&self) -> Result<Status, Unavailable> {
        let scan = self.scan.borrow().clone();
        let stored = self.clerk.read(|ledger| ledger.status()).get().await?;
        let (now, rates) = (self.started.elapsed().as_secs(), self.rates());
        Ok(Status {
            version: wire::VERSION,
            scanning: matches!(scan, Scan::Reading),
            problem: match scan {
                Scan::Failed(problem) => Some(problem),
                _ => self.clerk.problem(),
            },
            rate: rates.recent(now),
            history: rates.history(now),
            ..stored
        })
    }

    fn rates(&self) -> MutexGuard<'_, Rates> {
        self.rates.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Coordinator {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}

fn check_names(worker: &Worker) -> Result<(), RequestError> {
    let cause = if worker.id.is_empty() {
        "the worker has no id".into()
    } else if worker.id.len().max(worker.name.len()) > MAX_NAME_BYTES {
        format!("the worker's id or name is past the limit of {MAX_NAME_BYTES} bytes")
    } else {
        return Ok(());
    };
    Err(RequestError::Invalid(cause))
}

/// A thread that parks when it has nothing to do, and is joined when this is dropped.
struct Helper(Option<JoinHandle<()>>);

impl Helper {
    fn wake(&self) {
        self.0.iter().for_each(|helper| helper.thread().unpark());
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.wake();
        self.0.take().map(JoinHandle::join);
    }
}
