//! Small files in a folder that may belong to a service's user.

use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::util::durable;

/// Replaces a file, and gives it to the owner of its folder.
pub(super) fn write_owned(path: &Path, content: &[u8], mode: u32) -> anyhow::Result<()> {
    (durable::replace(path, content, mode).and_then(|()| inherit_owner(path)))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Gives a file that root made to its folder's owner, since a service could not read it otherwise.
#[cfg(unix)]
pub(super) fn inherit_owner(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, lchown};
    let Some(folder) = path.parent().filter(|_| rustix::process::geteuid().is_root()) else {
        return Ok(());
    };
    let folder = folder.metadata()?;
    lchown(path, Some(folder.uid()), Some(folder.gid()))
}

/// On Windows a file inherits its folder's permissions.
#[cfg(not(unix))]
pub(super) fn inherit_owner(_path: &Path) -> io::Result<()> {
    Ok(())
}

/// Reads a JSON file, if there is one, unless its `version` is past `newest`.
pub(super) fn read_versioned<T: DeserializeOwned>(
    path: &Path,
    newest: u32,
) -> anyhow::Result<Option<T>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    // serde's own message may quote a value, and one of these files holds the key.
    let damaged = |error: serde_json::Error| {
        anyhow::anyhow!("{} is damaged at line {}", path.display(), error.line())
    };
    let Versioned { version } = serde_json::from_slice(&bytes).map_err(damaged)?;
    ensure!(
        version <= newest,
        "{} has format version {version}, and this decisieve reads up to {newest}",
        path.display()
    );
    serde_json::from_slice(&bytes).map(Some).map_err(damaged)
}
