//! A lock on a file, which gives one process at a time the right to a folder or a database.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use super::durable::private_file;

/// How long to wait for a lock. A killed process holds its lock until the system has cleaned up.
const TIMEOUT: Duration = Duration::from_secs(1);

/// A held lock. The system releases it when this value is dropped or the process ends.
#[derive(Debug)]
pub(crate) struct LockFile {
    _file: File,
}

impl LockFile {
    /// Locks the file at `path`, creating the file if it is missing. Returns `None` if another
    /// process holds the lock.
    pub fn take(path: &Path) -> io::Result<Option<Self>> {
        // The file is private, because anyone who can open it can take the lock. Reading is enough
        // to lock a file that already exists on a read-only disk.
        let file =
            private_file().open(path).or_else(|error| File::open(path).map_err(|_| error))?;
        let start = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self { _file: file })),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if start.elapsed() > TIMEOUT => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    }

    /// Whether some process holds the lock. A user who may not open the file always gets `false`.
    pub fn is_held(path: &Path) -> bool {
        let probe = File::open(path).map(|file| file.try_lock_shared());
        matches!(probe, Ok(Err(TryLockError::WouldBlock)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_has_one_holder_at_a_time() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        assert!(!LockFile::is_held(&path));
        let lock = LockFile::take(&path).unwrap().unwrap();
        assert!(LockFile::is_held(&path));
        assert!(LockFile::take(&path).unwrap().is_none());
        drop(lock);
        assert!(LockFile::take(&path).unwrap().is_some());
    }
}
