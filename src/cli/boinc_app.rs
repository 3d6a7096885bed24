//! `boinc-app`: one task under the stock BOINC client.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use super::Cli;
use super::compute::engine_options;
use crate::Selector;
use crate::boinc::app;

const COMMAND: &str = "boinc-app";

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub(super) struct Args {
    /// The device for a task to which the client assigned no GPU
    #[arg(long, value_name = "DEVICE", default_value = "cpu")]
    device: Selector,
    /// The number of host threads [default: as many as the client reserved]
    #[arg(long, value_name = "N", alias = "nthreads")]
    threads: Option<NonZeroUsize>,
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    app::run(engine_options(args.device, args.threads))
}

/// The process's arguments, made into a valid `boinc-app` command if the client started it.
///
/// The client passes the work unit's command line, which is meant for the project's own app. After it
/// comes the line from our `app_info.xml`, or from the user's `app_config.xml`. A usage error would
/// fail every task, so any argument that is not ours is logged and dropped.
pub(super) fn arguments() -> Vec<OsString> {
    let arguments: Vec<_> = std::env::args_os().collect();
    let words: Vec<_> = arguments.iter().map(|word| word.to_string_lossy()).collect();
    let is_ours = |word: &str| {
        ["--help", "--version"].contains(&word) || Cli::command().find_subcommand(word).is_some()
    };
    let start = words.iter().position(|word| word == COMMAND);
    if !app::is_in_slot() || start.is_none() && words.get(1).is_some_and(|word| is_ours(word)) {
        return arguments;
    }
    let mut kept = vec![arguments[0].clone(), COMMAND.into()];
    let mut words = words[start.unwrap_or(0) + 1..].iter().peekable();
    while let Some(word) = words.next() {
        let value = words.next_if(|next| !word.contains('=') && !next.starts_with('-'));
        let option = value.map_or_else(|| word.to_string(), |value| format!("{word}={value}"));
        match Cli::try_parse_from(["decisieve", COMMAND, &option]) {
            Ok(_) => kept.push(option.into()),
            Err(_) => app::log(format_args!("the argument {option:?} is ignored")),
        }
    }
    kept
}
