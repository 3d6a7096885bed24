//! From the paths on the command line to a list of units, each with its own name.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::anyhow;

/// The unit files that `paths` stand for, and an error for each folder that gives none.
pub(super) fn gather(paths: &[PathBuf]) -> (Vec<PathBuf>, Vec<anyhow::Error>) {
    let (mut units, mut refusals) = (Vec::new(), Vec::new());
    for path in paths {
        match if path.is_dir() {
            crate::engine::unit_files::list(path)
        } else {
            Ok(vec![path.clone()])
        } {
            Ok(found) if found.is_empty() => {
                refusals.push(anyhow!("{}: the folder holds no *.dat file", path.display()));
            }
            Ok(found) => units.extend(found),
            Err(error) => refusals.push(error),
        }
    }
    (units, refusals)
}

/// NAME, for `NAME.dat`. Any other ending is part of the name.
pub(super) fn name_of(unit: &Path) -> &OsStr {
    let is_dat = unit.extension().is_some_and(|extension| extension == "dat");
    if is_dat { unit.file_stem() } else { unit.file_name() }.unwrap_or_default()
}

/// Equal for units whose results would be one file on this platform's usual file system.
pub(super) fn result_key(unit: &Path) -> OsString {
    let name = name_of(unit);
    if cfg!(any(windows, target_os = "macos")) { name.to_ascii_lowercase() } else { name.into() }
}

/// Keeps the first unit of each name. A later one is refused, unless it is the very same file.
pub(super) fn drop_clashes(units: &mut Vec<PathBuf>) -> Vec<anyhow::Error> {
    let mut first_of_name = HashMap::with_capacity(units.len());
    let mut refusals = Vec::new();
    for unit in std::mem::take(units) {
        match first_of_name.entry(result_key(&unit)) {
            Entry::Vacant(free) => {
                free.insert(units.len());
                units.push(unit);
            }
            Entry::Occupied(first) if is_same_file(&units[*first.get()], &unit) => {}
            Entry::Occupied(first) => refusals.push(anyhow!(
                "{}: its result would overwrite that of {}; rename it, or give it another --out",
                unit.display(),
                units[*first.get()].display(),
            )),
        }
    }
    refusals
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    a == b || matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}
