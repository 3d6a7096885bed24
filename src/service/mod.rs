//! Installing and removing the background service.
//!
//! A [`Plan`] says what the service runs, and a [`Manager`] says it in the words of systemd,
//! launchd or Windows.

mod files;
#[cfg(unix)]
mod launchd;
mod plan;
#[cfg(unix)]
mod systemd;
mod tool;
#[cfg(any(windows, test))]
pub(crate) mod windows;

use std::path::Path;

use anyhow::{Context, ensure};

pub(crate) use plan::{Plan, Scope};

/// One platform's service manager, for one [`Scope`].
trait Manager {
    /// The unit, property list or command line that carries out `plan`.
    fn definition(&self, plan: &Plan) -> anyhow::Result<String>;
    /// Fails if the manager is out of reach, so that nothing is left half done.
    fn is_installed(&self) -> anyhow::Result<bool>;
    /// Makes the service's account, and has the service start at boot or login.
    fn register(&self, plan: &Plan) -> anyhow::Result<()>;
    fn unregister(&self) -> anyhow::Result<()>;
    /// Does nothing to a running service.
    fn start(&self) -> anyhow::Result<()>;
    /// Does nothing to a stopped service.
    fn stop(&self) -> anyhow::Result<()>;
    /// Gives a file or a folder to the account of the system-wide service.
    fn entrust(&self, path: &Path) -> anyhow::Result<()>;
}

/// The system-wide service or this user's, whether it is installed or not.
pub(crate) struct Service {
    scope: Scope,
    manager: Box<dyn Manager>,
}

impl Service {
    pub fn new(scope: Scope) -> Self {
        #[cfg(unix)]
        let manager: Box<dyn Manager> = if cfg!(target_os = "macos") {
            Box::new(launchd::Launchd(scope))
        } else {
            Box::new(systemd::Systemd(scope))
        };
        #[cfg(windows)]
        let manager: Box<dyn Manager> = match scope {
            Scope::System => Box::new(windows::ControlManager),
            Scope::User => Box::new(windows::TaskScheduler),
        };
        Self { scope, manager }
    }

    /// What [`Self::install`] would tell the service manager.
    pub fn definition(&self, plan: &Plan) -> anyhow::Result<String> {
        self.manager.definition(plan)
    }

    /// Installs the service in place of any earlier one, and leaves it stopped.
    pub fn install(&self, plan: &Plan) -> anyhow::Result<()> {
        // Whatever can be refused is refused before a running service is touched.
        self.definition(plan)?;
        let token = plan.token.read()?;
        if let Some(folder) = &plan.units {
            let context = || format!("cannot read the folder of units {}", folder.display());
            std::fs::read_dir(folder).with_context(context)?;
        }
        if self.is_installed()? {
            self.manager.stop()?;
        }
        if self.scope == Scope::System {
            files::prepare_system(&plan.program)?;
        }
        self.manager.register(plan)?;

        if !plan.state_dir.exists() {
            files::make_folder(&plan.state_dir)?;
            self.entrust(&plan.state_dir)?;
        }
        let token_file = self.scope.token_file()?;
        match token {
            Some(token) => {
                files::write(&token_file, token.as_bytes(), files::PRIVATE)?;
                self.entrust(&token_file)
            }
            None => files::remove(&token_file),
        }
    }

    /// Stops and removes the service, but not its state or settings. Returns whether it was there.
    pub fn uninstall(&self) -> anyhow::Result<bool> {
        let was_installed = self.is_installed()?;
        if was_installed {
            self.manager.stop()?;
            self.manager.unregister()?;
        }
        files::remove(&self.scope.token_file()?)?;
        if self.scope == Scope::System {
            files::remove(&files::program_copy())?;
        }
        Ok(was_installed)
    }

    pub fn start(&self) -> anyhow::Result<()> {
        self.expect_installed()?;
        self.manager.start()
    }

    pub fn stop(&self) -> anyhow::Result<()> {
        self.expect_installed()?;
        self.manager.stop()
    }

    /// Every change asks this first, so it also checks the right to make one.
    fn is_installed(&self) -> anyhow::Result<bool> {
        #[cfg(unix)]
        ensure!(
            self.scope == Scope::User || rustix::process::geteuid().is_root(),
            "only root can change the system-wide service; use sudo, or --user for one of your own"
        );
        self.manager.is_installed()
    }

    fn expect_installed(&self) -> anyhow::Result<()> {
        let install = self.scope.command("install");
        ensure!(self.is_installed()?, "{} is not installed; run `{install}`", self.scope);
        Ok(())
    }

    fn entrust(&self, path: &Path) -> anyhow::Result<()> {
        if self.scope == Scope::System { self.manager.entrust(path) } else { Ok(()) }
    }
}
