//! From a free state folder to a running worker. All the while it answers `status` and can be
//! stopped, since a start may have to wait for a full disk.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tracing::{info, warn};

use super::control::{self, Call, Handle, Listener};
use super::journal::{Concern, Journal};
use super::queue::Store;
use super::status::{self, Health, Note, State, Status};
use super::system::{self, Notice};
use super::worker::{Devices, Orders, Setup, Until, Worker};
use super::{Summary, files};
use crate::EngineOptions;
use crate::config::settings::Settings;
use crate::config::state_dir::Lock;
use crate::source::Source;
use crate::util::signals;

/// A daemon that has its state folder, but no source yet.
pub(crate) struct Daemon {
    settings: Settings,
    handle: Handle,
    calls: mpsc::Receiver<Call>,
    /// The signals, the control socket and the metrics.
    listeners: JoinSet<()>,
    listening: bool,
    earlier: Status,
    orders: Orders,
    journal: Journal,
    lock: Lock,
}

impl Daemon {
    /// Takes the state folder. The daemon stops at a signal, or when `stop` completes.
    pub async fn start(
        settings: Settings,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> anyhow::Result<Self> {
        let signal = signals::stop_requested().context("cannot listen for signals")?;
        let lock = Lock::take(&settings.state_dir)?;
        let earlier = Status::load(lock.folder()).unwrap_or_default().stopped();
        let (handle, calls) = Handle::new();
        let mut listeners = JoinSet::new();
        listeners.spawn(relay_stop(signal, stop, handle.clone()));
        if let Some(address) = settings.metrics {
            let bound = TcpListener::bind(address).await;
            let listener = bound.with_context(|| format!("cannot serve metrics at {address}"))?;
            info!("metrics are at http://{}/metrics", listener.local_addr()?);
            listeners.spawn(status::serve_metrics(listener, handle.clone()));
        }
        let (orders, journal) = (Orders::default(), Journal::after(&earlier));
        let listening = false;
        let mut daemon =
            Self { settings, handle, calls, listeners, listening, earlier, orders, journal, lock };
        // On a disk that cannot be written yet this fails, and is tried again.
        daemon.listen().ok();
        Ok(daemon)
    }

    fn listen(&mut self) -> std::io::Result<()> {
        if !self.listening {
            let listener = Listener::bind(self.lock.folder())?;
            self.listeners.spawn(control::serve(listener, self.handle.clone()));
            self.listening = true;
        }
        Ok(())
    }

    /// Runs a blocking step of the start, and repeats it while the disk is full or read-only. It
    /// gives `None` if the daemon is stopped first.
    pub async fn prepare<T: Send + 'static>(
        &mut self,
        step: impl Fn() -> anyhow::Result<T> + Send + Sync + 'static,
    ) -> anyhow::Result<Option<T>> {
        let step = Arc::new(step);
        loop {
            let step = step.clone();
            let attempt = tokio::task::spawn_blocking(move || step());
            let Some(outcome) = self.attend_until(attempt).await else { return Ok(None) };
            match outcome? {
                Ok(value) => {
                    self.journal.clear(Concern::Disk);
                    return Ok(Some(value));
                }
                Err(error) if files::is_disk_trouble(&error) => {
                    self.journal.raise(Concern::Disk, &files::describe_disk_trouble(&error));
                }
                Err(error) => {
                    self.earlier.last_error = Some(Note::now(&format!("{error:#}")));
                    self.earlier.store(self.lock.folder()).ok();
                    return Err(error);
                }
            }
            if self.attend_until(tokio::time::sleep(Duration::from_secs(1))).await.is_none() {
                return Ok(None);
            }
        }
    }

    /// Answers calls until `work` is done, or until the call to stop.
    async fn attend_until<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::pin!(work);
        loop {
            system::notify(Notice::StillStarting);
            tokio::select! {
                value = &mut work => return Some(value),
                () = tokio::time::sleep(Duration::from_secs(5)) => {}
                call = self.calls.recv() => match call? {
                    Call::Status(caller) => drop(caller.send(self.status())),
                    Call::Order(order) => self.orders.take(order),
                    Call::Stop => return None,
                },
            }
        }
    }

    fn status(&self) -> Status {
        let stalled = self.journal.has(Concern::Disk);
        Status {
            running: true,
            state: State::Starting,
            health: if stalled { Health::Stalled } else { Health::Healthy },
            problems: self.journal.troubles().collect(),
            pid: Some(std::process::id()),
            devices: Vec::new(),
            last_error: self.journal.last_error.clone(),
            ..self.earlier.clone()
        }
    }

    /// Works for `source` until it is stopped or, under `exit_when_idle`, no work is left. Only a
    /// daemon that stays waits for a device to appear.
    pub async fn run(
        mut self,
        source: impl Source,
        mut options: EngineOptions,
        exit_when_idle: bool,
    ) -> anyhow::Result<Summary> {
        let (folder, address) = (self.settings.state_dir.clone(), source.address());
        info!("decisieve {} works for {address}", env!("CARGO_PKG_VERSION"));
        let open = move || Store::open(&folder, &address);
        let Some((store, stored)) = self.prepare(open).await? else {
            return Ok(Summary::default());
        };
        if let Err(error) = self.listen() {
            warn!("no control socket can be made, so only signals reach the daemon: {error}");
        }
        options.wait_for_devices = !exit_when_idle;
        if options.wait_for_devices {
            // Nothing can fail from here on, and a driver may be slow.
            system::notify(Notice::Ready);
        }
        let start = move || Ok(Devices::start(options.clone())?);
        let Some(devices) = self.prepare(start).await? else { return Ok(Summary::default()) };
        system::notify(Notice::Ready);
        let setup = Setup {
            folder: self.lock.folder().into(),
            store,
            stored,
            devices,
            limits: self.settings.limits,
            until: if exit_when_idle { Until::Idle } else { Until::Stopped },
            orders: self.orders,
            journal: self.journal,
        };
        let summary = Worker::new(Arc::new(source), setup).run(&mut self.calls).await;
        // The socket must be gone before the next daemon can take the lock and make its own.
        self.listeners.shutdown().await;
        if let Some(failure) = &summary.failure {
            bail!("{}", crate::util::format::printable(failure));
        }
        Ok(summary)
    }
}

/// Stops the daemon cleanly at the first signal, or when `stop` completes.
async fn relay_stop(
    signal: impl Future<Output = ()>,
    stop: impl Future<Output = ()>,
    daemon: Handle,
) {
    tokio::select! {
        () = signal => {}
        () = stop => {}
    }
    info!("stopping");
    daemon.call(Call::Stop).await;
}
