//! The worker: its fetch, compute and upload loop, its queue on disk, its limits and its status.

pub(crate) mod logging;
pub(crate) mod settings;
pub(crate) mod state_dir;
