//! The settings, the state folder and the log.

mod logging;
pub(crate) mod settings;
pub(crate) mod state_dir;
