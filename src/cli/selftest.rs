//! `selftest`: a longer known-answer test of each device, on each kind of unit.

use std::process::ExitCode;

use super::compute::ComputeArgs;
use super::output::print_line;
use crate::batch::selftest::{Passed, test};
use crate::batch::single_device::{allowed_devices, kinds_in_order};
use crate::util::format::{counted, grouped};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    compute: ComputeArgs,
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let options = args.compute.engine_options();
    let mut status = ExitCode::SUCCESS;
    for device in allowed_devices(&options)? {
        for kind in kinds_in_order(options.kinds) {
            let verdict = match test(&device, kind) {
                Ok(Passed { device, units, work, hits }) => {
                    let units = counted(units, "unit");
                    let hits = counted(hits, "hit");
                    let work = format!("{} {}", grouped(work), kind.work_name());
                    format!("{}: passed, on {units} with {work} and {hits}", device.label())
                }
                Err(error) => {
                    status = ExitCode::FAILURE;
                    format!("{}: FAILED: {error:#}", device.options.selector)
                }
            };
            print_line(format!("{verdict} [{}]", kind.name()))?;
        }
    }
    Ok(status)
}
