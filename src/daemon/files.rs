//! The state folder's plain files: checkpoints, and whatever was set aside.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;

use crate::config::state_dir::file_name;
use crate::engine::CheckpointFile;
use crate::util::durable;
use crate::{Checkpoint, JobId, Unit};

const CHECKPOINTS: &str = "checkpoints";
pub(super) const SET_ASIDE: &str = "set-aside";

/// Files to write, and with `None` files to remove.
pub(super) type Changes = BTreeMap<PathBuf, Option<Arc<[u8]>>>;

/// The id keeps apart names that differ only in what a path cannot hold.
pub(super) fn checkpoint_path(folder: &Path, id: JobId, name: &str) -> PathBuf {
    folder.join(CHECKPOINTS).join(format!("{id}-{}.checkpoint", file_name(name)))
}

/// Where a result goes that the source would not take.
pub(super) fn rejected_path(folder: &Path, name: &str, checksum: &str) -> PathBuf {
    folder.join(SET_ASIDE).join(format!("{}-{:.16}.upload", file_name(name), file_name(checksum)))
}

pub(super) fn make_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Makes the writes of `changes` durable.
pub(super) fn write(changes: &Changes) -> anyhow::Result<()> {
    for (path, content) in changes {
        let Some(content) = content else { continue };
        make_private_folder(&path.with_file_name(""))
            .and_then(|()| durable::replace(path, content, 0o600))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// Makes the removals of `changes`. A file that stays behind is swept at the next start.
pub(super) fn remove(changes: &Changes) {
    for (path, _) in changes.iter().filter(|(_, content)| content.is_none()) {
        std::fs::remove_file(path).ok();
    }
}

/// Removes the checkpoints of tasks that are gone, and those that a crash left half written.
pub(super) fn sweep_checkpoints(folder: &Path, is_held: impl Fn(JobId) -> bool) {
    for file in std::fs::read_dir(folder.join(CHECKPOINTS)).into_iter().flatten().flatten() {
        let name = file.file_name().to_string_lossy().into_owned();
        let id = name.split_once('-').and_then(|(id, _)| id.parse().ok());
        if id.map_or(name.starts_with(".tmp"), |id| !is_held(id)) {
            std::fs::remove_file(file.path()).ok();
        }
    }
}

/// The checkpoint at `path`, if there is one. One that is not this unit's, or not whole, is set
/// aside, and the error says so.
pub(super) fn read_checkpoint(
    folder: &Path,
    path: &Path,
    unit: &Unit,
) -> Result<Option<Checkpoint>, String> {
    let aside = folder.join(SET_ASIDE).join(path.file_name().unwrap_or_default());
    let file = CheckpointFile { aside, ..CheckpointFile::new(path.into()) };
    file.load(unit).map_err(|error| error.to_string())
}

/// Whether an error comes from a disk that is full or read-only, which may pass.
pub(super) fn is_disk_trouble(error: &anyhow::Error) -> bool {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
    use rusqlite::ErrorCode::{DiskFull, SystemIoFailure};
    error.chain().any(|cause| {
        let kind = cause.downcast_ref().map(io::Error::kind);
        let code = cause.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
        matches!(kind, Some(StorageFull | QuotaExceeded | FileTooLarge | ReadOnlyFilesystem))
            || matches!(code, Some(DiskFull | SystemIoFailure))
    })
}

/// A failed write in the same words at every try, so that the log shows it once.
pub(super) fn describe_disk_trouble(error: &anyhow::Error) -> String {
    let cause = error.chain().nth(1).map(ToString::to_string).unwrap_or_default();
    // `tempfile` adds its random name to the cause.
    let cause = cause.split(" at path ").next().unwrap_or_default();
    format!("{error}: {cause}; the work goes on when the disk can be written")
}
