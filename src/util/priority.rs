//! Lowering this process's priority, so that it gives way to other programs.

use std::io;

/// Lowers this process's priority. Threads and children that start later inherit it.
#[cfg(unix)]
pub(crate) fn lower() -> io::Result<()> {
    use rustix::process::{getpriority_process, setpriority_process};
    // At the lowest priority a busy desktop would starve the threads that feed a GPU.
    const NICENESS: i32 = 10;
    Ok(setpriority_process(None, getpriority_process(None)?.max(NICENESS))?)
}

/// Lowers this process's priority. Children that start later inherit it.
#[cfg(windows)]
#[allow(unsafe_code)]
pub(crate) fn lower() -> io::Result<()> {
    use windows_sys::Win32::System::Threading::{
        BELOW_NORMAL_PRIORITY_CLASS, GetCurrentProcess, SetPriorityClass,
    };
    // SAFETY: the handle of the current process is always valid, and no memory is passed.
    let done = unsafe { SetPriorityClass(GetCurrentProcess(), BELOW_NORMAL_PRIORITY_CLASS) };
    if done == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
