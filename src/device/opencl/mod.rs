//! OpenCL 1.2, through `ocl`.

mod cards;
#[cfg(not(target_os = "macos"))]
mod loader;
mod program;
mod staging;

pub(super) use cards::cards;
pub(super) use program::open;
