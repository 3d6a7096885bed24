//! Writing a file so that a crash leaves the old content or the new, never a mixture.

use std::io::{self, Write};
use std::path::Path;

/// Writes under a temporary name, syncs, and renames. `mode` is a Unix mode before the umask.
pub(crate) fn replace(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    let mut file = temporary_file(folder, mode)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    sync_folder(folder)
}

/// Replaces a file without syncing. That suits a file that can be made again: a kill leaves it whole or as it
/// was, but a power cut may damage it.
pub(crate) fn replace_unsynced(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = plain_temporary_file(path.parent().unwrap_or(Path::new(".")))?;
    file.as_file_mut().write_all(content)?;
    file.persist(path)?;
    Ok(())
}

/// A temporary file with the usual permissions, whose errors leave out its random name.
pub(crate) fn plain_temporary_file(folder: &Path) -> io::Result<tempfile::NamedTempFile> {
    tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))
}

#[cfg(unix)]
fn temporary_file(folder: &Path, mode: u32) -> io::Result<tempfile::NamedTempFile> {
    use std::os::unix::fs::PermissionsExt;
    tempfile::Builder::new().permissions(PermissionsExt::from_mode(mode)).tempfile_in(folder)
}

#[cfg(not(unix))]
fn temporary_file(folder: &Path, _mode: u32) -> io::Result<tempfile::NamedTempFile> {
    tempfile::NamedTempFile::new_in(folder)
}

/// Makes a folder's renames durable. Only Unix lets a folder be opened for that.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { std::fs::File::open(folder)?.sync_all() } else { Ok(()) }
}
