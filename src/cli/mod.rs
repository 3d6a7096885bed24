//! The command line: arguments and printing, a file per command.

mod admin;
mod attach;
mod bench;
mod boinc_app;
mod boinc_install;
mod compute;
mod config;
mod detach;
mod devices;
mod driver_host;
mod fields;
mod find;
mod finds;
mod finish;
mod flag;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod generate;
mod job_status;
mod output;
mod pause;
mod plan;
mod results;
mod resume;
mod run;
mod selftest;
mod serve;
mod service;
mod settings;
mod status;
mod verify;
mod watch;
mod work;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[doc(hidden)]
pub use crate::util::out_of_memory::Allocator;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Find all the fields that are unramified outside a set of primes
    Find(find::Args),
    /// Estimate the search for a set of primes, and write its units
    Plan(plan::Args),
    /// Reduce results to a table of distinct fields, and say whether it is complete
    Fields(fields::Args),
    /// Search unit files and write their results
    Run(run::Args),
    /// Run the daemon: fetch units, search them and upload the results
    Work(work::Args),
    /// Show what the daemon is doing
    Status(status::Args),
    /// List the hits that the daemon has found
    Finds(finds::Args),
    /// Make the daemon stop computing, for a time or until `resume`
    Pause(pause::Args),
    /// Make a paused daemon compute again
    Resume(resume::Args),
    /// Make the daemon complete and upload what it holds, then stop
    Finish(finish::Args),
    /// Print the settings, or change one
    Config(config::Args),
    /// Install, remove or control the background service
    Service(service::Args),
    /// Coordinate workers over a folder of units
    Serve(serve::Args),
    /// Write out the results that a coordinator has accepted
    Results(results::Args),
    /// Manage a coordinator's tokens, workers and results, from its own machine
    Admin(admin::Args),
    /// Join a BOINC project
    Attach(attach::Args),
    /// Report or give back what is held, and leave the BOINC project
    Detach(detach::Args),
    /// Run as an app under the stock BOINC client
    BoincApp(boinc_app::Args),
    /// Install this program as the app of a project in the stock BOINC client
    BoincInstall(boinc_install::Args),
    /// Print the flagged polynomials of a list of monic decics
    Flag(flag::Args),
    /// Check results by searching their units again
    Verify(verify::Args),
    /// List the devices, their launch shapes, and why any is unusable
    Devices(devices::Args),
    /// Test each device against known answers
    Selftest(selftest::Args),
    /// Measure each device's rate and where its time goes
    Bench(bench::Args),
    /// Print the manual page or a shell's completions
    Generate(generate::Args),
    /// Drive a GPU for a parent process
    #[command(hide = true)]
    DriverHost(driver_host::Args),
}

/// Runs the command that the process's arguments name. The exit status is 1 after a failure, and 2
/// after a usage error.
pub fn main() -> ExitCode {
    crate::util::out_of_memory::fit_allocator_to_limit();
    #[cfg(windows)]
    crate::util::job_object::end_children_at_exit();
    let outcome = match Cli::parse_from(boinc_app::arguments()).command {
        Command::Find(args) => find::main(args),
        Command::Plan(args) => plan::main(args),
        Command::Fields(args) => fields::main(args),
        Command::Run(args) => run::main(args),
        Command::Work(args) => work::main(args),
        Command::Status(args) => status::main(args),
        Command::Finds(args) => finds::main(args),
        Command::Pause(args) => pause::main(args),
        Command::Resume(args) => resume::main(args),
        Command::Finish(args) => finish::main(args),
        Command::Config(args) => config::main(args),
        Command::Service(args) => service::main(args),
        Command::Serve(args) => serve::main(args),
        Command::Results(args) => results::main(args),
        Command::Admin(args) => admin::main(args),
        Command::Attach(args) => attach::main(args),
        Command::Detach(args) => detach::main(args),
        Command::BoincApp(args) => boinc_app::main(args),
        Command::BoincInstall(args) => boinc_install::main(args),
        Command::Flag(args) => flag::main(args),
        Command::Verify(args) => verify::main(args),
        Command::Devices(args) => devices::main(args),
        Command::Selftest(args) => selftest::main(args),
        Command::Bench(args) => bench::main(args),
        Command::Generate(args) => generate::main(args),
        Command::DriverHost(args) => driver_host::main(args),
    };
    outcome.unwrap_or_else(|error| match error.downcast::<clap::Error>() {
        Ok(usage) => usage.exit(),
        Err(error) => {
            eprintln!("decisieve: {error:#}");
            ExitCode::FAILURE
        }
    })
}
