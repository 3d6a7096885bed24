//! The ledger's file: where it is, who may read it, its lock and its version.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use rusqlite::{Connection, OpenFlags};

use super::migration;

/// The version that `schema.sql` sets.
const VERSION: i64 = 2;
/// How many milliseconds the coordinator and a command wait for each other.
const BUSY_TIMEOUT_MS: i32 = 30_000;

/// The coordinator's part of a state folder.
pub(in crate::coordinator) fn folder_in(state_dir: &Path) -> PathBuf {
    state_dir.join("coordinator")
}

pub(super) fn path_in(state_dir: &Path) -> PathBuf {
    folder_in(state_dir).join("ledger.sqlite")
}

fn lock_path(state_dir: &Path) -> PathBuf {
    folder_in(state_dir).join("ledger.lock")
}

/// Whether a coordinator is running on the ledger.
pub(in crate::coordinator) fn is_in_use(state_dir: &Path) -> bool {
    let probe = File::open(lock_path(state_dir)).map(|file| file.try_lock_shared());
    matches!(probe, Ok(Err(TryLockError::WouldBlock)))
}

/// Takes the sole right to coordinate on the ledger, and makes or upgrades it if need be. The
/// system frees the lock when the process ends.
pub(super) fn lock_and_open(state_dir: &Path) -> anyhow::Result<(File, Connection)> {
    let path = path_in(state_dir);
    let open = || {
        fs::create_dir_all(folder_in(state_dir))?;
        make_private(&folder_in(state_dir), 0o700);
        let lock = lock(&lock_path(state_dir))?;
        let (mut connection, version) = connect(&path, OpenFlags::SQLITE_OPEN_CREATE)?;
        // SQLite gives a new journal the ledger's mode.
        make_private(&path, 0o600);
        make_private(&path.with_extension("sqlite-journal"), 0o600);
        if version < VERSION {
            let transaction = connection.transaction()?;
            match version {
                0 => transaction.execute_batch(include_str!("schema.sql"))?,
                _ => migration::upgrade(&transaction)?,
            }
            transaction.commit()?;
        }
        anyhow::Ok((lock, connection))
    };
    open().with_context(|| format!("cannot use the ledger {}", path.display()))
}

/// Opens the ledger beside any coordinator that is running on it, unless there is no ledger.
pub(super) fn open_existing(state_dir: &Path) -> anyhow::Result<Option<Connection>> {
    let path = path_in(state_dir);
    let context = || format!("cannot read the ledger {}", path.display());
    if !path.try_exists().with_context(context)? {
        return Ok(None);
    }
    Ok(match connect(&path, OpenFlags::empty()).with_context(context)? {
        (_, 0) => None,
        (connection, VERSION) => Some(connection),
        _ if is_in_use(state_dir) => {
            bail!("{}: an older decisieve is running on it; stop that first", context())
        }
        _ => Some(lock_and_open(state_dir)?.1),
    })
}

/// The same as [`open_existing`], for a command that needs a ledger.
pub(super) fn open_required(state_dir: &Path) -> anyhow::Result<Connection> {
    open_existing(state_dir)?.with_context(|| {
        let folder = state_dir.display();
        format!(
            "there is no ledger in {folder}; give the --state-dir of `serve` or of `work FOLDER`"
        )
    })
}

/// Opens the file, and gives its version, which is 0 while it has no tables.
pub(super) fn connect(path: &Path, flags: OpenFlags) -> anyhow::Result<(Connection, i64)> {
    let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags)?;
    // SQLite's own waits grow to 100 ms, and would miss the gaps between a busy writer's commits.
    connection.busy_handler(Some(|tries| {
        std::thread::sleep(Duration::from_millis(1));
        tries < BUSY_TIMEOUT_MS
    }))?;
    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        version <= VERSION,
        "it has format version {version}, and this decisieve reads {VERSION}; use a newer one"
    );
    // With `temp_store` in memory, nothing depends on the room in another folder.
    connection.execute_batch(
        "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         PRAGMA cache_size = -32768; PRAGMA temp_store = MEMORY;",
    )?;
    connection.set_prepared_statement_cache_capacity(128);
    Ok((connection, version))
}

fn lock(path: &Path) -> anyhow::Result<File> {
    let file = File::create(path)?;
    // A coordinator that was just killed holds the lock a moment longer.
    for _ in 0..50 {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            result => return Ok(result.map(|()| file)?),
        }
    }
    bail!("another coordinator is running on it; give another --state-dir")
}

/// The ledger holds the workers' ids, with which anyone could speak for them. Some file systems
/// have no modes to set.
#[cfg_attr(not(unix), allow(unused_variables))]
fn make_private(path: &Path, mode: u32) {
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode)).ok();
}
