//! `boinc-app`: one task under the stock BOINC client.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use super::compute::engine_options;
use crate::Selector;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The device of a task that the client gave no GPU [default: cpu]
    #[arg(long, value_name = "DEVICE", value_parser = device)]
    device: Vec<Device>,
    /// Host threads [default: as many as the client reserved]
    #[arg(long, value_name = "N", alias = "nthreads")]
    threads: Option<NonZeroUsize>,
    /// Whatever else the client adds
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    ignored: Vec<OsString>,
}

#[derive(Clone)]
enum Device {
    Chosen(Selector),
    /// The client's own `--device N`, which only repeats `init_data.xml`.
    Assigned,
}

fn device(text: &str) -> Result<Device, String> {
    match text.parse::<u32>() {
        Ok(_) => Ok(Device::Assigned),
        Err(_) => text.parse().map(Device::Chosen).map_err(|error| error.to_string()),
    }
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let chosen = args.device.into_iter().find_map(|device| match device {
        Device::Chosen(selector) => Some(selector),
        Device::Assigned => None,
    });
    let selector = chosen.unwrap_or_else(|| "cpu".parse().expect("`cpu` is a selector"));
    crate::boinc::app::run(engine_options(selector, args.threads))
}

/// The process's arguments. In a slot, those before `boinc-app` are left out: the client puts the
/// work unit's own command line there, which is meant for the project's app.
pub(super) fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let command = arguments.iter().position(|word| word == "boinc-app").filter(|&at| at > 1);
    if let Some(command) = command.filter(|_| std::path::Path::new("init_data.xml").exists()) {
        arguments.drain(1..command);
    }
    arguments
}
