//! Ends this process's children with it, on Windows.
//!
//! Windows creates a child process suspended, and the parent then resumes it. If the parent ends
//! between those two steps, the child stays for ever, and keeps the parent's output pipes open.

use std::ptr::null;

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

/// Puts this process and its future children in a job object, which Windows kills when this process
/// ends. A failure is ignored, since a driver's process also ends when its input closes.
#[allow(unsafe_code)]
pub(crate) fn end_children_at_exit() {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    // SAFETY: null asks for no name and a handle that is not inherited. `limits` has the type and
    // the size that its class names, and the calls only fail if the handle is null.
    unsafe {
        let job = CreateJobObjectW(null(), null());
        let size = size_of_val(&limits) as u32;
        let class = JobObjectExtendedLimitInformation;
        if SetInformationJobObject(job, class, (&raw const limits).cast(), size) != 0 {
            AssignProcessToJobObject(job, GetCurrentProcess());
        }
    }
}
