//! The system-wide service under Windows' service control manager.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, bail};
use windows_service::service::{
    Service, ServiceAccess, ServiceAction, ServiceActionType, ServiceErrorControl,
    ServiceFailureActions, ServiceFailureResetPeriod, ServiceInfo, ServiceStartType, ServiceState,
    ServiceType,
};
use windows_service::service_manager::{ServiceManager, ServiceManagerAccess};
use windows_sys::Win32::Foundation::{ERROR_INVALID_LEVEL, ERROR_SERVICE_DOES_NOT_EXIST};

use super::{DESCRIPTION, NAME, definitions};
use crate::config::state_dir;
use crate::service::installation::text;
use crate::service::{Installation, Manager, files, tool};

/// A virtual account, which Windows makes with the service.
const ACCOUNT: &str = r"NT SERVICE\decisieve";
/// These groups are given by their security identifiers, since Windows translates their names.
const SYSTEM: &str = "*S-1-5-18";
const ADMINISTRATORS: &str = "*S-1-5-32-544";
const USERS: &str = "*S-1-5-32-545";

const STOP_SECONDS: u32 = 30;

pub(in crate::service) struct ControlManager;

fn has_code(error: &windows_service::Error, code: u32) -> bool {
    matches!(error, windows_service::Error::Winapi(error) if error.raw_os_error() == Some(code as i32))
}

fn connect() -> anyhow::Result<ServiceManager> {
    let access = ServiceManagerAccess::CONNECT | ServiceManagerAccess::CREATE_SERVICE;
    ServiceManager::local_computer(None::<&str>, access).context(
        "only an administrator can change the system-wide service; use --user for one of your own",
    )
}

/// Opens the service only to ask about it, which any user may.
fn query() -> windows_service::Result<Service> {
    let manager = ServiceManager::local_computer(None::<&str>, ServiceManagerAccess::CONNECT)?;
    manager.open_service(NAME, ServiceAccess::QUERY_STATUS)
}

fn open() -> anyhow::Result<Service> {
    Ok(connect()?.open_service(NAME, ServiceAccess::ALL_ACCESS)?)
}

/// The service's arguments. `service work` does what `work` does, and also reports to the control
/// manager.
fn arguments(installation: &Installation) -> impl Iterator<Item = &str> {
    std::iter::once("service").chain(installation.arguments.iter().map(String::as_str))
}

/// Lets all users read the files directly in `folder`, such as the settings or the status. Its
/// subfolders hold the token and the keys, and stay closed to them.
fn restrict_access(folder: &Path, service_rights: &str) -> anyhow::Result<()> {
    tool::run(Command::new("icacls").arg(folder).args(["/inheritance:r", "/grant:r"]).args([
        format!("{SYSTEM}:(OI)(CI)F"),
        format!("{ADMINISTRATORS}:(OI)(CI)F"),
        format!("{ACCOUNT}:(OI)(CI){service_rights}"),
        format!("{USERS}:(OI)(NP)RX"),
    ]))
}

/// A stopped service's processes take a moment to end, and until then Windows lets nobody replace
/// or remove their program.
fn wait_until_program_is_free() {
    let program = files::program_copy();
    let is_in_use =
        |_: &u32| program.exists() && File::options().write(true).open(&program).is_err();
    (0..100).take_while(is_in_use).for_each(|_| std::thread::sleep(Duration::from_millis(100)));
}

impl Manager for ControlManager {
    fn definition(&self, installation: &Installation) -> anyhow::Result<String> {
        let program = text(&installation.program)?;
        let command = definitions::command_line(
            [program.as_str()].into_iter().chain(arguments(installation)),
        )?;
        Ok(format!("Service: {NAME}\nAccount: {ACCOUNT}\nStart: automatic\nCommand: {command}\n"))
    }

    fn is_installed(&self) -> anyhow::Result<bool> {
        match query() {
            Err(error) if has_code(&error, ERROR_SERVICE_DOES_NOT_EXIST) => Ok(false),
            opened => Ok(opened.map(|_| true)?),
        }
    }

    fn register(&self, installation: &Installation) -> anyhow::Result<()> {
        let info = ServiceInfo {
            name: NAME.into(),
            display_name: NAME.into(),
            service_type: ServiceType::OWN_PROCESS,
            start_type: ServiceStartType::AutoStart,
            error_control: ServiceErrorControl::Normal,
            executable_path: installation.program.clone(),
            launch_arguments: arguments(installation).map(OsString::from).collect(),
            dependencies: Vec::new(),
            account_name: Some(ACCOUNT.into()),
            account_password: None,
        };
        if self.is_installed()? {
            open()?.change_config(&info)?;
        } else {
            connect()?.create_service(&info, ServiceAccess::QUERY_STATUS)?;
        }
        let service = open()?;
        service.set_description(DESCRIPTION)?;
        let delay = Duration::from_secs(5);
        service.update_failure_actions(ServiceFailureActions {
            reset_period: ServiceFailureResetPeriod::Never,
            reboot_msg: None,
            command: None,
            actions: Some(vec![ServiceAction { action_type: ServiceActionType::Restart, delay }]),
        })?;
        // Without this flag, which Wine lacks, only a crash restarts the service.
        match service.set_failure_actions_on_non_crash_failures(true) {
            Err(error) if has_code(&error, ERROR_INVALID_LEVEL) => {}
            set => set?,
        }

        let settings = state_dir::system_config();
        restrict_access(settings.parent().expect("the settings lie in a folder"), "RX")?;
        // If the state folder was made before the service's account existed, the account has no
        // rights to it yet.
        let state = state_dir::system();
        if state.exists() { self.give_to_account(&state) } else { Ok(()) }
    }

    fn unregister(&self) -> anyhow::Result<()> {
        Ok(open()?.delete()?)
    }

    fn is_running(&self) -> anyhow::Result<bool> {
        Ok(query()?.query_status()?.current_state != ServiceState::Stopped)
    }

    fn check_rights(&self) -> anyhow::Result<()> {
        connect().map(drop)
    }

    fn start(&self) -> anyhow::Result<()> {
        let service = open()?;
        if service.query_status()?.current_state == ServiceState::Stopped {
            service.start::<&str>(&[])?;
        }
        Ok(())
    }

    fn stop(&self) -> anyhow::Result<()> {
        let service = open()?;
        let mut was_told = false;
        for _ in 0..=STOP_SECONDS {
            match service.query_status()?.current_state {
                ServiceState::Stopped => {
                    wait_until_program_is_free();
                    return Ok(());
                }
                // The service is told to stop only once. A second request would fail if the service
                // had just stopped.
                ServiceState::Running if !std::mem::replace(&mut was_told, true) => {
                    service.stop()?;
                }
                _ => {}
            }
            std::thread::sleep(Duration::from_secs(1));
        }
        bail!("Windows did not stop the service")
    }

    /// Only a folder needs new rights, since a file inherits those of its folder.
    fn give_to_account(&self, path: &Path) -> anyhow::Result<()> {
        if path.is_dir() { restrict_access(path, "M") } else { Ok(()) }
    }
}
