//! The cache of what drivers have built from the kernels' source.

use std::path::Path;

use sha2::{Digest, Sha256};

use super::Card;
use crate::util::durable;

/// The first byte of a cached file, which goes on with a SHA-256 of the driver's binary, then that.
const CACHE_VERSION: u8 = 1;

/// Loads the binary that is cached for this source, device and driver, or else builds and caches
/// one. The cache only saves time, so no trouble with it is an error.
pub(super) fn cached<T>(
    folder: Option<&Path>,
    card: &Card,
    source: &str,
    load: impl FnOnce(&[u8]) -> anyhow::Result<T>,
    build: impl FnOnce() -> anyhow::Result<(T, Vec<u8>)>,
) -> anyhow::Result<T> {
    let Some(folder) = folder else { return Ok(build()?.0) };
    let key = Sha256::digest([&card.vendor, &card.name, &card.driver, source].join("\0"));
    let path = folder.join(format!("{}-{}.bin", card.api.word(), hex::encode(&key[..16])));
    let header = |binary: &[u8]| [&[CACHE_VERSION], &Sha256::digest(binary)[..]].concat();
    let stored = std::fs::read(&path).unwrap_or_default();
    if let Some((stored_header, binary)) = stored.split_at_checked(33)
        && stored_header == header(binary)
        && let Ok(program) = load(binary)
    {
        return Ok(program);
    }
    let (program, binary) = build()?;
    let content = [header(&binary), binary].concat();
    std::fs::create_dir_all(folder).and_then(|()| durable::replace(&path, &content, 0o666)).ok();
    Ok(program)
}
