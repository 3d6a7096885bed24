//! `admin`: the orders of a coordinator's administrator.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output::print_line;
use super::settings::StateArgs;
use crate::coordinator::Admin;
use crate::util::format::{counted, printable};

#[derive(clap::Args)]
#[command(mut_args = |option: clap::Arg| option.global(true))]
pub(super) struct Args {
    #[command(subcommand)]
    order: Order,
    #[command(flatten)]
    state: StateArgs,
}

#[derive(clap::Subcommand)]
enum Order {
    /// Make a token for a worker, and print it. From then on every request needs some token
    Issue {
        /// A name for the token
        name: String,
    },
    /// End an issued token. Its workers' results stay
    Revoke {
        /// The token's name
        name: String,
    },
    /// List the issued tokens
    Tokens,
    /// Shut a worker and its token out, and withdraw its results that nobody has confirmed
    Ban(Who),
    /// Let a banned worker start again, on probation
    Unban(Who),
    /// Trust a worker without its probation, until it errs
    Trust(Who),
    /// Hold results back until their units have been computed again
    Recompute {
        /// Units, by their names or their files
        #[arg(value_name = "UNIT", required_unless_present = "worker")]
        units: Vec<String>,
        /// All the results of this worker
        #[arg(long, value_name = "WORKER")]
        worker: Option<String>,
        #[command(flatten)]
        job: Job,
    },
    /// Offer refused units again, also to the workers that refused them
    Retry {
        /// Units, by their names or their files [default: all that are refused]
        #[arg(value_name = "UNIT")]
        units: Vec<String>,
        #[command(flatten)]
        job: Job,
    },
    /// Copy the ledger to a new file, even while it is in use
    Backup {
        /// The copy
        file: PathBuf,
    },
}

#[derive(clap::Args)]
struct Who {
    /// A worker's number or name as `status` shows it, or a token's name
    worker: String,
}

#[derive(clap::Args)]
struct Job {
    /// The job, by its folder of units or its number [default: the latest]
    #[arg(long, value_name = "JOB")]
    job: Option<PathBuf>,
}

pub(super) fn main(Args { order, state }: Args) -> anyhow::Result<ExitCode> {
    let state_dir = state.resolve()?;
    let open = |job: Option<PathBuf>| Admin::open(&state_dir, job.as_deref());
    let results = |count: usize| counted(count as u64, "result");
    let line = match order {
        Order::Issue { name } => Admin::create(&state_dir)?.issue_token(&name)?,
        Order::Revoke { name } => {
            open(None)?.revoke_token(&name)?;
            format!("Revoked the token of {name}.")
        }
        Order::Tokens => return list_tokens(&open(None)?),
        Order::Ban(Who { worker }) => {
            format!("Banned {worker}, and withdrew {}.", results(open(None)?.ban(&worker)?))
        }
        Order::Unban(Who { worker }) => {
            open(None)?.unban(&worker)?;
            format!("The worker {worker} may work again, on probation.")
        }
        Order::Trust(Who { worker }) => {
            open(None)?.trust(&worker)?;
            format!("The worker {worker} is trusted until it errs.")
        }
        Order::Recompute { units, worker, job } => {
            let count = open(job.job)?.recompute(&units, worker.as_deref())?;
            format!("{} will be held back and computed again.", results(count))
        }
        Order::Retry { units, job } => {
            format!(
                "{} will be tried again.",
                counted(open(job.job)?.retry(&units)? as u64, "unit")
            )
        }
        Order::Backup { file } => {
            open(None)?.back_up(&file)?;
            format!("Copied the ledger to {}.", file.display())
        }
    };
    print_line(printable(&line))?;
    Ok(ExitCode::SUCCESS)
}

fn list_tokens(admin: &Admin) -> anyhow::Result<ExitCode> {
    let tokens = admin.tokens()?;
    if tokens.is_empty() {
        eprintln!("No token has been issued.");
    }
    for token in tokens {
        let state = if token.is_revoked { "revoked" } else { "valid" };
        let (name, workers) = (printable(&token.name), counted(token.workers, "worker"));
        print_line(format!("{name}: {state}, {}, {workers}", token.trust))?;
    }
    Ok(ExitCode::SUCCESS)
}
