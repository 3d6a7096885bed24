//! The one thread that uses the ledger.
//!
//! All the writes that are waiting share a transaction, and each is answered only after its commit.
//! If it fails, as on a full disk, none of them happened and their callers are told to try again.

use std::fmt::Display;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use tokio::sync::oneshot;

use super::{Ledger, connect_to_write, path_in};

/// How often leases are looked at for expiry.
const TICK: Duration = Duration::from_millis(500);

/// The request changed nothing, and may succeed later.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Unavailable(String);

impl Unavailable {
    pub fn new(cause: impl Display) -> Self {
        Self(cause.to_string())
    }
}

/// Does its part, and gives back what delivers its answer.
type Job = Box<dyn FnOnce(&mut Ledger) -> rusqlite::Result<Delivery> + Send>;
type Delivery = Box<dyn FnOnce()>;

enum Message {
    Read(Job),
    Write(Job),
}

/// A handle to the thread, which ends with the last of them.
#[derive(Clone)]
pub(crate) struct Clerk {
    // Dropped first, since the thread runs until its inbox closes.
    inbox: mpsc::Sender<Message>,
    problem: Problem,
    _thread: Arc<Joined>,
}

struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}

/// The latest failure, until a write succeeds.
#[derive(Clone, Default)]
struct Problem(Arc<Mutex<Option<String>>>);

impl Problem {
    fn lock(&self) -> MutexGuard<'_, Option<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn unavailable(&self) -> Unavailable {
        Unavailable(self.lock().clone().unwrap_or_else(|| "the ledger could not be used".into()))
    }
}

/// An answer on its way. The job runs whether or not anyone waits for it.
pub(crate) struct Answer<T>(oneshot::Receiver<T>, Problem);

impl<T> Answer<T> {
    pub async fn get(self) -> Result<T, Unavailable> {
        self.0.await.map_err(|_| self.1.unavailable())
    }

    /// The same, for a plain thread.
    pub fn wait(self) -> Result<T, Unavailable> {
        self.0.blocking_recv().map_err(|_| self.1.unavailable())
    }
}

impl Clerk {
    pub fn start(state_dir: &Path, lease_time: Duration) -> anyhow::Result<Self> {
        let path = path_in(state_dir);
        let context = || format!("cannot use the ledger {}", path.display());
        let lock = lock(&path).with_context(context)?;
        let ledger = Ledger::open(&path, lease_time).with_context(context)?;
        let (inbox, messages) = mpsc::channel();
        let problem = Problem::default();
        let office = Office { ledger, path, problem: problem.clone(), _lock: lock };
        let thread = std::thread::spawn(move || office.run(&messages));
        Ok(Self { inbox, problem, _thread: Arc::new(Joined(Some(thread))) })
    }

    /// Runs outside any transaction, so it works on a disk that is full.
    pub(in crate::coordinator) fn read<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Ledger) -> rusqlite::Result<T> + Send + 'static,
    ) -> Answer<T> {
        self.send(Message::Read, |ledger| job(ledger))
    }

    pub(in crate::coordinator) fn write<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Ledger) -> rusqlite::Result<T> + Send + 'static,
    ) -> Answer<T> {
        self.send(Message::Write, job)
    }

    fn send<T: Send + 'static>(
        &self,
        kind: fn(Job) -> Message,
        job: impl FnOnce(&mut Ledger) -> rusqlite::Result<T> + Send + 'static,
    ) -> Answer<T> {
        let (sender, receiver) = oneshot::channel();
        let problem = self.problem.clone();
        let message = kind(Box::new(move |ledger| {
            // Noted before `sender` is dropped, which is what tells the caller to look.
            let value = job(ledger).inspect_err(|error| problem.note(error))?;
            Ok(Box::new(move || drop(sender.send(value))))
        }));
        self.inbox.send(message).ok();
        Answer(receiver, self.problem.clone())
    }

    pub fn problem(&self) -> Option<String> {
        self.problem.lock().clone()
    }
}

impl Problem {
    fn note(&self, error: &rusqlite::Error) {
        let problem = format!("the coordinator cannot use its ledger: {error}");
        if self.lock().replace(problem.clone()).is_none() {
            tracing::error!("{problem}; workers keep their results until it can");
        }
    }

    fn clear(&self) {
        if self.lock().take().is_some() {
            tracing::info!("the ledger can be written again");
        }
    }
}

/// The sole right to write a ledger. The system frees it when the process ends.
fn lock(ledger: &Path) -> anyhow::Result<File> {
    std::fs::create_dir_all(ledger.with_file_name(""))?;
    let file = File::create(ledger.with_extension("lock"))?;
    // A coordinator that was just killed holds it a moment longer.
    for _ in 0..50 {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            result => return Ok(result.map(|()| file)?),
        }
    }
    bail!("another coordinator is running on it; give another --state-dir")
}

struct Office {
    ledger: Ledger,
    path: PathBuf,
    problem: Problem,
    _lock: File,
}

impl Office {
    fn run(mut self, messages: &mpsc::Receiver<Message>) {
        let mut next_tick = Instant::now();
        loop {
            let first = match messages.recv_timeout(TICK) {
                Err(RecvTimeoutError::Disconnected) => return,
                first => first.ok(),
            };
            let mut writes = Vec::new();
            let waiting: Vec<_> = first.into_iter().chain(messages.try_iter()).collect();
            for message in waiting {
                match message {
                    Message::Read(job) => job(&mut self.ledger).map_or((), |deliver| deliver()),
                    Message::Write(job) => writes.push(job),
                }
            }
            let expire = Instant::now() >= next_tick;
            if expire {
                next_tick = Instant::now() + TICK;
            }
            if expire || !writes.is_empty() {
                self.write(writes, expire);
            }
        }
    }

    fn write(&mut self, mut jobs: Vec<Job>, expire: bool) {
        let mut deliveries = Vec::new();
        match self.transact(&mut jobs, &mut deliveries, expire) {
            Ok(changed) => {
                if changed {
                    self.problem.clear();
                }
                deliveries.into_iter().for_each(|deliver| deliver());
            }
            Err(error) => {
                self.problem.note(&error);
                self.ledger.connection.execute_batch("ROLLBACK").ok();
                // A connection that was opened on a read-only disk would stay read-only.
                if let Ok(connection) = connect_to_write(&self.path) {
                    self.ledger.connection = connection;
                }
                // Workers could not renew meanwhile.
                self.ledger.opened = Instant::now();
            }
        }
    }

    /// Whether anything changed. What it leaves in the two lists is dropped by the caller, after
    /// the failure has been noted.
    fn transact(
        &mut self,
        jobs: &mut Vec<Job>,
        deliveries: &mut Vec<Delivery>,
        expire: bool,
    ) -> rusqlite::Result<bool> {
        let before = self.ledger.connection.total_changes();
        self.ledger.connection.execute_batch("BEGIN")?;
        for job in jobs.drain(..) {
            deliveries.push(job(&mut self.ledger)?);
        }
        // Last, so that a renewal that was waiting in the inbox counts.
        if expire {
            self.ledger.expire_leases(Instant::now())?;
        }
        self.ledger.connection.execute_batch("COMMIT")?;
        Ok(self.ledger.connection.total_changes() > before)
    }
}
