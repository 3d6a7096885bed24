//! What the daemon asks of the system, and tells its service manager.

use std::io;
use std::time::{Duration, Instant, SystemTime};

/// Gives way to other programs. Threads and children started later inherit it.
#[cfg(unix)]
pub(crate) fn lower_priority() -> io::Result<()> {
    use rustix::process::{getpriority_process, setpriority_process};
    // Not the lowest, at which a busy desktop would starve the threads that feed a GPU.
    const NICENESS: i32 = 10;
    Ok(setpriority_process(None, getpriority_process(None)?.max(NICENESS))?)
}

/// Gives way to other programs. Children started later inherit it.
#[cfg(windows)]
#[allow(unsafe_code)]
pub(crate) fn lower_priority() -> io::Result<()> {
    const BELOW_NORMAL_PRIORITY_CLASS: u32 = 0x4000;
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetCurrentProcess() -> *mut std::ffi::c_void;
        fn SetPriorityClass(process: *mut std::ffi::c_void, class: u32) -> i32;
    }
    // SAFETY: the handle of the current process is always valid, and no memory is passed.
    let done = unsafe { SetPriorityClass(GetCurrentProcess(), BELOW_NORMAL_PRIORITY_CLASS) };
    if done == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// News for systemd.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(super) enum Notice<'a> {
    /// The start will take a few seconds more.
    StillStarting,
    Ready,
    /// The main loop is turning, and this is its one-line status.
    Alive(&'a str),
    Stopping,
}

/// Tells systemd, if it started this process. Its absence or failure changes nothing here.
#[cfg(target_os = "linux")]
pub(super) fn notify(notice: Notice) {
    use sd_notify::NotifyState::{ExtendTimeoutUsec, Ready, Status, Stopping, Watchdog};
    let states = match notice {
        Notice::StillStarting => vec![ExtendTimeoutUsec(30_000_000)],
        Notice::Ready => vec![Ready],
        Notice::Alive(line) => vec![Watchdog, Status(line)],
        Notice::Stopping => vec![Stopping],
    };
    sd_notify::notify(&states).ok();
}

#[cfg(not(target_os = "linux"))]
pub(super) fn notify(_: Notice) {}

/// Notices that the machine has slept, when it is asked at least every second or so.
#[derive(Debug)]
pub(super) struct SleepWatch(Instant, SystemTime);

impl SleepWatch {
    pub fn new() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    /// The steady clock stands still during a sleep on some systems, and runs on in others. A clock
    /// set forward looks the same, and costs only a needless test.
    pub fn has_slept(&mut self, steady: Instant, wall: SystemTime) -> bool {
        const GAP: Duration = Duration::from_secs(10);
        let before = std::mem::replace(self, Self(steady, wall));
        (steady - before.0).max(wall.duration_since(before.1).unwrap_or_default()) > GAP
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_on_either_clock_is_a_sleep_and_a_clock_set_back_is_not() {
        let (second, hour) = (Duration::from_secs(1), Duration::from_secs(3600));
        let mut watch = SleepWatch::new();
        assert!(!watch.has_slept(watch.0 + second, watch.1 + second));
        assert!(watch.has_slept(watch.0 + second, watch.1 + hour));
        assert!(watch.has_slept(watch.0 + hour, watch.1 + hour));
        assert!(!watch.has_slept(watch.0 + second, watch.1 - hour));
    }
}
