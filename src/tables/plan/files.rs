//! A plan on disk: a file for each unit, and a manifest.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::{Plan, Primes, Scope};
use crate::kinds::planned::subfield::Subfield;
use crate::kinds::planned::unit::PlannedUnit;
use crate::util::durable;
use crate::work::Checksum;

/// The name of the manifest in a folder of units.
pub(crate) const MANIFEST: &str = "manifest.json";
const MANIFEST_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u32,
    primes: Vec<u32>,
    subfields: Vec<Subfield>,
    scale: f64,
    /// The list is for people and scripts. This program derives it again.
    #[serde(skip_deserializing)]
    units: Vec<ManifestUnit>,
}

#[derive(Serialize)]
struct ManifestUnit {
    name: String,
    sha256: Checksum,
}

impl Plan {
    /// Writes each unit that is not in `folder` yet, and returns the paths of all.
    pub fn write_units(&self, folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
        self.check_size()?;
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let write = |unit: PlannedUnit| {
            let (path, text) = (folder.join(unit.name() + ".dat"), unit.text());
            // A coordinator that watches the folder should not see an unchanged unit change.
            if !fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
                durable::replace_unsynced(&path, text.as_bytes())
                    .with_context(|| format!("cannot write {}", path.display()))?;
            }
            Ok(path)
        };
        self.units().map(write).collect()
    }

    /// Writes the units, and then the manifest.
    pub fn write(&self, folder: &Path) -> anyhow::Result<()> {
        let path = folder.join(MANIFEST);
        if path.exists() {
            read_manifest(&path).context("remove this file, or give another --out")?;
        }
        self.write_units(folder)?;
        let listed = |unit: PlannedUnit| ManifestUnit { name: unit.name(), sha256: unit.sha256 };
        let manifest = Manifest {
            version: MANIFEST_VERSION,
            primes: self.scope.primes.as_slice().to_vec(),
            subfields: self.scope.subfields.clone(),
            scale: self.scope.scale.to_f64(),
            units: self.units().map(listed).collect(),
        };
        durable::replace_unsynced(
            &path,
            (serde_json::to_string_pretty(&manifest)? + "\n").as_bytes(),
        )
        .with_context(|| format!("cannot write {}", path.display()))
    }
}

/// The scope that a manifest was written for.
pub(crate) fn read_manifest(path: &Path) -> anyhow::Result<Scope> {
    let read = || {
        let manifest: Manifest = serde_json::from_reader(BufReader::new(File::open(path)?))?;
        let Manifest { version, primes, subfields, scale, .. } = manifest;
        ensure!(version == MANIFEST_VERSION, "it has format version {version}");
        let primes = Primes::new(primes).map_err(|cause| anyhow!(cause))?;
        Scope::new(
            primes,
            &subfields,
            scale.to_string().parse().map_err(|cause: String| anyhow!(cause))?,
        )
    };
    read().with_context(|| format!("{} cannot be read as a plan's manifest", path.display()))
}
