//! The one handler of the signals that ask this process to stop: SIGTERM and Ctrl-C.
//!
//! The first signal starts a clean stop. A later one ends the process at once.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// Signals that come this soon after the first are taken for duplicates of it. For example, the
/// `timeout` command signals its child and then the child's whole process group.
const DUPLICATE_WINDOW: Duration = Duration::from_millis(500);
/// The exit statuses by which shells report SIGINT and SIGTERM.
const INTERRUPTED: u8 = 130;
const TERMINATED: u8 = 143;

/// Calls `stop` at the first signal, on a thread of its own, with the exit status by which shells
/// report that signal. `stop` returns the status with which a second signal ends the process.
pub(crate) fn on_stop(stop: impl FnOnce(u8) -> u8 + Send + 'static) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut next_signal = {
        let _context = runtime.enter();
        listen()?
    };
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        let status = stop(runtime.block_on(next_signal()));
        runtime.block_on(async {
            let duplicates = async {
                loop {
                    next_signal().await;
                }
            };
            tokio::time::timeout(DUPLICATE_WINDOW, duplicates).await.ok();
            next_signal().await;
        });
        std::process::exit(status.into());
    })?;
    Ok(())
}

/// A flag that the first signal sets, for a loop that polls. `StopFlag::default()` is never set.
#[derive(Clone, Debug, Default)]
pub(crate) struct StopFlag(Arc<OnceLock<u8>>);

impl StopFlag {
    /// Installs the handler. A second signal ends the process with `second_status`, or else with
    /// [`StopFlag::status`].
    pub fn install(second_status: Option<u8>) -> io::Result<Self> {
        let flag = Self::default();
        let first = flag.0.clone();
        on_stop(move |status| {
            first.set(status).ok();
            second_status.unwrap_or(status)
        })?;
        Ok(flag)
    }

    /// The exit status by which shells report the signal, once one has come.
    pub fn status(&self) -> Option<u8> {
        self.0.get().copied()
    }
}

/// A future that completes at the first signal. A second signal ends the process with status 1.
pub(crate) fn stop_requested() -> io::Result<impl Future<Output = ()> + Send + 'static> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    on_stop(|_| {
        sender.send(()).ok();
        1
    })?;
    Ok(async { receiver.await.unwrap_or_default() })
}

/// Installs the handlers, and returns a function that waits for the next signal.
fn listen() -> io::Result<impl AsyncFnMut() -> u8 + use<>> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        // Once SIGXFSZ is caught, a limit on file size fails the write as a full disk would.
        drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_close()?;
    Ok(async move || {
        tokio::select! {
            _ = interrupt.recv() => INTERRUPTED,
            _ = terminate.recv() => TERMINATED,
        }
    })
}
