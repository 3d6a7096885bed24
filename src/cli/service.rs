//! `service`: the daemon under systemd, launchd or Windows.

use std::process::ExitCode;

use super::compute::ComputeArgs;
use super::output::print;
use crate::boinc::Project;
use crate::config::settings::Flags;
use crate::service::{Plan, Scope, Service};

#[derive(clap::Args)]
pub(super) struct Args {
    /// This user's own service, not the system-wide one
    #[arg(long, global = true)]
    user: bool,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Install the service, with these settings, and start it
    ///
    /// Settings from flags and the environment are written into the service's command, in place of
    /// those of an earlier installation. A token is copied to a file that only the service can
    /// read. The service reads every other setting from the settings file each time it starts.
    Install(Settings),
    /// Stop and remove the service; its unsent results and its settings file stay
    Uninstall,
    /// Start the installed service
    Start,
    /// Stop the service until it is started again, or until the next boot
    Stop,
    /// Print the unit that `install` would write, and change nothing
    Print(Settings),
    /// `work`, as Windows' service control manager runs it
    #[cfg(windows)]
    #[command(hide = true)]
    Work(super::work::Args),
}

#[derive(clap::Args)]
struct Settings {
    #[command(flatten)]
    compute: ComputeArgs,
    #[command(flatten)]
    flags: Flags,
}

impl Settings {
    fn plan(self, scope: Scope) -> anyhow::Result<Plan> {
        Plan::new(scope, self.flags, self.compute.device, self.compute.threads)
    }
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let scope = if args.user { Scope::User } else { Scope::System };
    let service = Service::new(scope);
    let report = match args.action {
        Action::Install(settings) => install(&service, scope, &settings.plan(scope)?)?,
        Action::Uninstall => match service.uninstall()? {
            true => format!("Removed {scope}. Its state, with any unsent results, is kept.\n"),
            false => format!("Nothing to remove: {scope} is not installed.\n"),
        },
        Action::Start => service.start().map(|()| format!("Started {scope}.\n"))?,
        Action::Stop => service.stop().map(|()| format!("Stopped {scope}.\n"))?,
        Action::Print(settings) => service.definition(&settings.plan(scope)?)?,
        #[cfg(windows)]
        Action::Work(work) => {
            crate::service::windows::host(move |stop| {
                super::work::run_until(work, async move { stop.notified().await })
            })?;
            String::new()
        }
    };
    print(report)?;
    Ok(ExitCode::SUCCESS)
}

fn install(service: &Service, scope: Scope, plan: &Plan) -> anyhow::Result<String> {
    let has_source = plan.has_source || Project::open(&plan.state_dir)?.is_some();
    service.install(plan)?;
    let state = plan.state_dir.display();
    let mut report = format!("Installed {scope}. Its state is in {state}.\n");
    if has_source {
        service.start()?;
        report += "It is started: `decisieve status` shows what it does.\n";
    } else {
        report += &format!(
            "It has no source of work, so it is not started. Install it again with a SOURCE, or \
             attach that\nstate folder to a BOINC project and run `{}`.\n",
            scope.command("start")
        );
    }
    if scope == Scope::User && cfg!(target_os = "linux") {
        report += "To keep it running while you are logged out, run `loginctl enable-linger`.\n";
    }
    Ok(report)
}
