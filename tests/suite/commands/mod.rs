//! `run`, `flag` and `verify`.

mod bad_input;
mod flag;
mod resume;
mod run;
mod scratch;
mod shard;
mod stopping;
mod verify;
