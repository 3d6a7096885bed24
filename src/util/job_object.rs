//! Ends this process's children with it, on Windows.
//!
//! Windows makes a process suspended, and its parent then resumes it. If the parent ends in between,
//! the child stays for ever, and holds open the pipes of whoever reads the parent's output.

use std::ptr::null;

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

/// Joins a job whose one handle closes when this process ends. If that fails, a driver's process
/// still ends once it sees its input close.
#[allow(unsafe_code)]
pub(crate) fn end_children_at_exit() {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    // SAFETY: null asks for no name and a handle that is not inherited. `limits` has the type and
    // the size that its class names, and the calls only fail if the handle is null.
    unsafe {
        let (job, size) = (CreateJobObjectW(null(), null()), size_of_val(&limits) as u32);
        let class = JobObjectExtendedLimitInformation;
        if SetInformationJobObject(job, class, (&raw const limits).cast(), size) != 0 {
            AssignProcessToJobObject(job, GetCurrentProcess());
        }
    }
}
