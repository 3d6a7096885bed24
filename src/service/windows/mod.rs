//! The service on Windows. Only an administrator can make a true service, so one user's is a
//! scheduled task that starts at logon.

#[cfg(windows)]
mod control_manager;
mod definitions;
#[cfg(windows)]
mod host;
#[cfg(windows)]
mod task_scheduler;

#[cfg(windows)]
pub(crate) use host::host;
#[cfg(windows)]
pub(super) use {control_manager::ControlManager, task_scheduler::TaskScheduler};

#[cfg(windows)]
const NAME: &str = "decisieve";
const DESCRIPTION: &str = "Search for decic number fields";
