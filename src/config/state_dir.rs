//! Where the state folder is, and the lock that gives it to one daemon.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};

/// This user's state folder. Where homes are shared between nodes it is named after the node, so
/// that no two machines ever open one SQLite file.
pub(crate) fn default() -> anyhow::Result<PathBuf> {
    let folders = directories::ProjectDirs::from("", "", "decisieve")
        .context("there is no home folder to keep the state in; give --state-dir")?;
    // Only the XDG systems have a state folder. The others keep local data off the network, and a
    // Mac changes its host name as it moves.
    Ok(match folders.state_dir() {
        Some(shared) => shared.join(file_name(&gethostname::gethostname().to_string_lossy())),
        None => folders.data_local_dir().join("state"),
    })
}

/// The state folder of the system-wide service.
pub(crate) fn system() -> PathBuf {
    if cfg!(windows) {
        program_data().join("state")
    } else if cfg!(target_os = "macos") {
        "/Library/Application Support/decisieve/state".into()
    } else {
        "/var/lib/decisieve".into()
    }
}

/// The settings file of the system-wide service.
pub(crate) fn system_config() -> PathBuf {
    if cfg!(windows) {
        program_data().join("config.toml")
    } else if cfg!(target_os = "macos") {
        "/Library/Application Support/decisieve/config.toml".into()
    } else {
        "/etc/decisieve/config.toml".into()
    }
}

fn program_data() -> PathBuf {
    let root = std::env::var_os("ProgramData").unwrap_or_else(|| r"C:\ProgramData".into());
    Path::new(&root).join("decisieve")
}

/// Outside text as one harmless component of a path.
pub(crate) fn file_name(text: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '_' };
    let name: String = text.chars().take(100).map(plain).collect();
    if name.is_empty() || name.starts_with('.') { format!("_{name}") } else { name }
}

/// The sole right to a state folder's queue. The system frees it when the process ends.
#[derive(Debug)]
pub(crate) struct Lock {
    _file: File,
    folder: PathBuf,
}

const LOCK_FILE: &str = "daemon.lock";

impl Lock {
    /// Makes the folder if need be and locks it, or says that a daemon is running there.
    pub fn take(folder: &Path) -> anyhow::Result<Self> {
        // A killed daemon holds its lock until the system has cleared it away.
        const LOCK_TIMEOUT: Duration = Duration::from_secs(1);
        let context = || format!("cannot use the state folder {}", folder.display());
        let file = open_lock(folder).with_context(context)?;
        let start = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self { _file: file, folder: folder.into() }),
                Err(TryLockError::Error(error)) => return Err(error).with_context(context),
                Err(TryLockError::WouldBlock) if start.elapsed() > LOCK_TIMEOUT => bail!(
                    "another daemon is already running on the state folder {}; stop it with \
                     `decisieve finish`, or give another --state-dir",
                    folder.display()
                ),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    }

    /// Whether some process is known to hold a folder's lock. Other users cannot tell.
    pub fn is_held(folder: &Path) -> bool {
        let probe = File::open(folder.join(LOCK_FILE)).map(|file| file.try_lock_shared());
        matches!(probe, Ok(Err(TryLockError::WouldBlock)))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

fn open_lock(folder: &Path) -> io::Result<File> {
    std::fs::create_dir_all(folder)?;
    let path = folder.join(LOCK_FILE);
    // Private, since anyone who can open it can lock the daemon out.
    private_file().open(&path).or_else(|error| File::open(&path).map_err(|_| error))
}

/// Options that open a file for writing, and make it for its owner alone if it is missing.
pub(crate) fn private_file() -> std::fs::OpenOptions {
    let mut options = File::options();
    options.create(true).truncate(false).write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_cannot_leave_its_folder() {
        assert_eq!(file_name("node-7.example"), "node-7.example");
        assert_eq!(file_name("../a/b\\c\n"), "_.._a_b_c_");
        assert_eq!(file_name(""), "_");
    }
}
