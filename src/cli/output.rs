//! Writing to stdout without `print!`, which panics when that is closed or full.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use anyhow::Context;

pub(super) use crate::util::format::warn;

/// Says whether anyone still reads. A reader that has left is no error.
pub(super) fn print(text: impl Display) -> anyhow::Result<bool> {
    match write!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).context("cannot write to stdout"),
    }
}

pub(super) fn print_line(text: impl Display) -> anyhow::Result<()> {
    print(format!("{text}\n")).map(drop)
}
