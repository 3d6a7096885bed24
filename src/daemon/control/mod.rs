//! Talking to a running daemon, over a local socket.
//!
//! The daemon greets every caller with its status, as a line of JSON. The caller may then send one
//! order as a line, and is answered `ok` or with the reason for a refusal. Anyone may read the
//! status; only the daemon's own user and the administrator may give orders.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod socket;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::timeout;

pub(super) use socket::Listener;

use super::status::{Health, State, Status};
use crate::config::state_dir::{self, Lock, StateArgs};

/// How long either side waits for the other.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_CALLERS: usize = 64;
const MAX_STATUS_BYTES: u64 = 4 << 20;

/// What a user may tell the daemon.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Pause,
    Resume,
    Finish,
}

impl Order {
    fn word(self) -> &'static str {
        match self {
            Self::Pause => "pause",
            Self::Resume => "resume",
            Self::Finish => "finish",
        }
    }
}

/// A message to the daemon's main loop.
pub(super) enum Call {
    Status(oneshot::Sender<Status>),
    Order(Order),
    Stop,
}

/// The way to the daemon's main loop.
#[derive(Clone)]
pub(super) struct Handle(mpsc::Sender<Call>);

impl Handle {
    pub fn new() -> (Self, mpsc::Receiver<Call>) {
        let (sender, receiver) = mpsc::channel(MAX_CALLERS);
        (Self(sender), receiver)
    }

    /// Whether the loop was still there to be called.
    pub async fn call(&self, call: Call) -> bool {
        self.0.send(call).await.is_ok()
    }

    pub async fn status(&self) -> Option<Status> {
        let (sender, receiver) = oneshot::channel();
        self.call(Call::Status(sender)).await;
        timeout(PATIENCE, receiver).await.ok()?.ok()
    }
}

/// Answers callers until it is dropped.
pub(super) async fn serve(mut listener: Listener, daemon: Handle) {
    let mut callers = JoinSet::new();
    loop {
        while callers.try_join_next().is_some() {}
        if callers.len() == MAX_CALLERS {
            callers.join_next().await;
        }
        match listener.accept().await {
            Ok((stream, trusted)) => {
                callers.spawn(timeout(PATIENCE, answer(stream, trusted, daemon.clone())));
            }
            // Such as a lack of file descriptors, which passes.
            Err(_) => tokio::time::sleep(Duration::from_millis(200)).await,
        }
    }
}

async fn answer(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    trusted: bool,
    daemon: Handle,
) -> io::Result<()> {
    let Some(status) = daemon.status().await else { return Ok(()) };
    stream.write_all((serde_json::to_string(&status)? + "\n").as_bytes()).await?;
    let mut line = String::new();
    tokio::io::BufReader::new((&mut stream).take(64)).read_line(&mut line).await?;
    let orders = [Order::Pause, Order::Resume, Order::Finish];
    let verdict = match orders.into_iter().find(|order| order.word() == line.trim()) {
        None => "the daemon does not know this order; it may be older than this command\n",
        Some(_) if !trusted => "only the daemon's own user and root may control it; try sudo\n",
        Some(order) if daemon.call(Call::Order(order)).await => "ok\n",
        Some(_) => return Ok(()),
    };
    stream.write_all(verdict.as_bytes()).await
}

/// What came of calling the daemon of a state folder.
enum Heard {
    Nobody,
    Silence,
    Answer { status: Box<Status>, verdict: String },
}

fn converse(folder: &Path, order: Option<Order>) -> io::Result<(String, String)> {
    let mut stream =
        BufReader::new(socket::connect(folder, order.is_some())?.take(MAX_STATUS_BYTES));
    let (mut status, mut verdict) = (String::new(), String::new());
    stream.read_line(&mut status)?;
    if let Some(order) = order {
        stream.get_mut().get_mut().write_all(format!("{}\n", order.word()).as_bytes())?;
        stream.read_line(&mut verdict)?;
    }
    Ok((status, verdict))
}

fn call(folder: &Path, order: Option<Order>) -> anyhow::Result<Heard> {
    use io::ErrorKind::PermissionDenied;
    // On a thread of its own, since a frozen daemon can block even the connecting.
    let (sender, receiver) = std::sync::mpsc::channel();
    let path = folder.to_owned();
    std::thread::spawn(move || sender.send(converse(&path, order)));
    let context = || format!("cannot ask the daemon of {}", folder.display());
    match receiver.recv_timeout(PATIENCE) {
        Err(_) => Ok(Heard::Silence),
        Ok(Err(error)) if error.kind() == PermissionDenied => Err(error).with_context(context),
        Ok(Ok((status, verdict))) if status.ends_with('\n') => {
            let status = Status::parse(status.as_bytes()).with_context(context)?.into();
            Ok(Heard::Answer { status, verdict })
        }
        Ok(_) => Ok(Heard::Nobody),
    }
}

/// Calls again for a while if the folder is locked, since its daemon may be starting or ending.
fn reach(folder: &Path, order: Option<Order>) -> anyhow::Result<Heard> {
    for _ in 0..20 {
        match call(folder, order)? {
            Heard::Nobody if Lock::is_held(folder) => std::thread::sleep(PATIENCE / 50),
            heard => return Ok(heard),
        }
    }
    Ok(Heard::Silence)
}

/// The status of a state folder: its daemon's, or else what was stored.
pub(crate) fn status(folder: &Path) -> anyhow::Result<Status> {
    let stored = || anyhow::Ok(Status::load(folder)?.stopped());
    Ok(match reach(folder, None)? {
        Heard::Answer { status, .. } => *status,
        Heard::Nobody => stored()?,
        Heard::Silence => Status {
            running: true,
            state: State::Waiting,
            reason: Some("it does not answer, so this is what it last stored".into()),
            health: Health::Stalled,
            problems: vec!["the daemon is frozen, or runs on another node".into()],
            ..stored()?
        },
    })
}

/// Gives an order to the daemon of a state folder.
pub(crate) fn order(folder: &Path, order: Order) -> anyhow::Result<()> {
    let place = folder.display();
    match reach(folder, Some(order))? {
        // With nothing left to finish, it may be gone before it can answer.
        Heard::Answer { verdict, .. } if verdict.is_empty() && order == Order::Finish => {}
        Heard::Answer { verdict, .. } if verdict.is_empty() => bail!("the daemon has just stopped"),
        Heard::Answer { verdict, .. } => ensure!(verdict.trim() == "ok", "{}", verdict.trim()),
        Heard::Nobody => bail!("no daemon is running on the state folder {place}"),
        Heard::Silence => bail!("the daemon of {place} does not answer"),
    }
    Ok(())
}

/// The state folder that a user means. Unless one is named, it is their own if a daemon runs there,
/// and else the system-wide service's if that runs or is the only one that ever ran.
pub(crate) fn locate(args: &StateArgs) -> anyhow::Result<std::path::PathBuf> {
    if let Some(named) = args.layers()?.path("state_dir", args.state_dir.clone())? {
        return Ok(named);
    }
    let system = state_dir::system();
    let Ok(own) = state_dir::default() else { return Ok(system) };
    let answers = |folder| matches!(call(folder, None), Ok(Heard::Answer { .. } | Heard::Silence));
    let mean_system = Status::is_stored(&system)
        && !Lock::is_held(&own)
        && (!Status::is_stored(&own) || answers(&system));
    Ok(if mean_system { system } else { own })
}
