//! OpenCL 1.2, through `ocl`.

mod cards;
#[cfg(not(target_os = "macos"))]
mod loader;
mod program;

pub(super) use cards::cards;
pub(super) use program::build;
