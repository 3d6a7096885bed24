//! The OpenCL 1.2 backend, through `ocl`.

mod cards;
#[cfg(not(target_os = "macos"))]
mod loader;
mod program;
mod registered;
mod staging;

pub(super) use cards::{cards, platform_drivers};
pub(super) use program::open;
pub(super) use registered::{drivers, set_environment};
