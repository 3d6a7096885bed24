//! `finds`: every hit that the daemon has found, whatever its source.

use std::process::ExitCode;

use super::output::print;
use super::settings::StateArgs;
use crate::daemon::finds;
use crate::daemon::status::local_time;
use crate::util::format::printable;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print a line of JSON for each unit that has hits
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    state: StateArgs,
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let folder = args.state.locate_daemon()?;
    let finds = finds::read(&folder)?;
    if finds.is_empty() {
        eprintln!("The daemon of {} has found no hit yet.", folder.display());
    }
    for find in finds {
        let (time, unit) = (local_time(find.time), printable(&find.unit));
        let line = |hit: &String| format!("{time}  {unit}  {}\n", printable(hit));
        let text = match args.json {
            true => serde_json::to_string(&find)? + "\n",
            false => find.hits.iter().map(line).collect(),
        };
        if !print(text)? {
            break;
        }
    }
    Ok(ExitCode::SUCCESS)
}
