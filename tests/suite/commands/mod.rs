//! `run`, `flag` and `verify`.

mod bad_input;
mod flag;
mod resume;
mod run;
pub mod scratch;
mod shard;
mod stopping;
mod verify;
