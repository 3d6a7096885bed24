//! What ends a run early: `--max-time`, or a signal.

use std::io;
use std::time::Duration;

/// The exit statuses by which shells report SIGINT and SIGTERM.
const INTERRUPTED: u8 = 130;
#[cfg(unix)]
const TERMINATED: u8 = 143;

/// Seconds, a span with units, or Slurm's `[DAYS-]HH:MM:SS`.
pub(super) fn parse_time(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().or_else(|| clock_seconds(text));
    let time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    (time.or_else(|| humantime::parse_duration(text).ok()))
        .ok_or_else(|| "expected seconds, a time such as 45m or 2h, or [DAYS-]HH:MM:SS".into())
}

fn clock_seconds(text: &str) -> Option<f64> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let [hours, minutes, seconds] = clock.split(':').collect::<Vec<_>>().try_into().ok()?;
    let parts = [(days, 86_400.0), (hours, 3600.0), (minutes, 60.0), (seconds, 1.0)];
    parts.iter().map(|(part, length)| Some(f64::from(part.parse::<u32>().ok()?) * length)).sum()
}

/// Calls `stop` with an exit status at the first SIGTERM or Ctrl-C. A second ends the process.
pub(super) fn on_signal(stop: impl FnOnce(u8) + Send + 'static) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut next_signal = runtime.block_on(async { listen() })?;
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        stop(runtime.block_on(next_signal()));
        std::process::exit(runtime.block_on(next_signal()).into());
    })?;
    Ok(())
}

#[cfg(unix)]
fn listen() -> io::Result<impl AsyncFnMut() -> u8> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move || {
        tokio::select! {
            _ = interrupt.recv() => INTERRUPTED,
            _ = terminate.recv() => TERMINATED,
        }
    })
}

#[cfg(windows)]
fn listen() -> io::Result<impl AsyncFnMut() -> u8> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move || {
        interrupt.recv().await;
        INTERRUPTED
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_in_each_form() {
        for (text, seconds) in [
            ("90", 90.0),
            ("0.5", 0.5),
            ("250ms", 0.25),
            ("3h 50m", 13_800.0),
            ("03:50:00", 13_800.0),
            ("2-00:00:01", 172_801.0),
        ] {
            assert_eq!(parse_time(text), Ok(Duration::from_secs_f64(seconds)), "{text}");
        }
        // 10:00 is ten minutes to Slurm and ten hours to PBS.
        for text in ["", "-5", "soon", "inf", "nan", "10:00", "1:2:3:4"] {
            assert!(parse_time(text).is_err(), "{text}");
        }
    }
}
