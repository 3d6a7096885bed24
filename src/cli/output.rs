//! Writing to stdout without `print!`, which panics when stdout is closed or its disk is full.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use anyhow::Context;

pub(super) use crate::util::format::warn;

/// Prints `text`. Returns `false` if the reader has closed the pipe, which is not an error.
pub(super) fn print(text: impl Display) -> anyhow::Result<bool> {
    match write!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).context("cannot write to stdout"),
    }
}

/// An error in the command line. It ends the process with status 2.
pub(super) fn usage(message: impl Display) -> clap::Error {
    clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("{message}\n"))
}

pub(super) fn print_line(text: impl Display) -> anyhow::Result<()> {
    print(format!("{text}\n")).map(drop)
}
