//! Reads the result files of either kind, and the manifests, from which a table is made.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};

use super::Fault;
use crate::engine::unit_files;
use crate::kinds::getdecics::GetDecics;
use crate::kinds::planned::Planned;
use crate::kinds::planned::family::{DiscriminantNorm, Scale};
use crate::kinds::planned::outcome::{PlannedResult, ResultFile};
use crate::kinds::planned::parts::Rule;
use crate::kinds::planned::subfield::Subfield;
use crate::tables::plan::{MANIFEST, Scope, read_manifest};
use crate::work::{Decic, Kind};

/// A planned result, and the file that holds it.
pub(super) type Filed = (PathBuf, PlannedResult);

/// The results of one D and B: by the scale and the number of parts, then by the part.
pub(super) type Cuts = BTreeMap<(Scale, Rule), BTreeMap<u64, Vec<Filed>>>;

/// All that was read.
#[derive(Default)]
pub(crate) struct Results {
    pub(super) planned: BTreeMap<(Subfield, DiscriminantNorm), Cuts>,
    /// The coefficients of each hit of GetDecics' units, with one file that lists it.
    pub(super) hits: BTreeMap<[i128; 10], PathBuf>,
    pub(super) manifests: Vec<Scope>,
    pub(super) faults: Vec<Fault>,
    /// Why a manifest was left out, or a result may not be what it says.
    pub warnings: Vec<String>,
}

impl Results {
    /// Reads these files, and the `*.out` and the manifest of these folders. A damaged result is
    /// noted as a fault, and an error means that there was nothing to read.
    pub fn read(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let mut files = BTreeSet::new();
        for path in paths {
            files.extend(files_at(path).with_context(|| path.display().to_string())?);
        }
        ensure!(!files.is_empty(), "no result file (*.out) is in {}", paths[0].display());
        let mut results = Self::default();
        for path in files {
            if path.ends_with(MANIFEST) {
                match read_manifest(&path) {
                    Ok(scope) => results.manifests.push(scope),
                    Err(error) => results.warnings.push(format!("{error:#}; it is left out")),
                }
            } else if let Err(error) = results.add(&path) {
                results.faults.push(Fault { path, message: format!("{error:#}") });
            }
        }
        Ok(results)
    }

    fn add(&mut self, path: &Path) -> anyhow::Result<()> {
        let bytes = unit_files::read(path)?;
        let mut add = || {
            let text =
                str::from_utf8(&bytes).ok().context("the file is not ASCII or UTF-8 text")?;
            self.add_text(path, text.trim_start_matches('\u{feff}'))
        };
        add().with_context(|| path.display().to_string())
    }

    fn add_text(&mut self, path: &Path, text: &str) -> anyhow::Result<()> {
        ensure!(!text.trim().is_empty(), "the file is empty");
        if !Planned.recognises(text.trim_start()) {
            GetDecics.check_result_file(text)?;
            for (line, number) in
                text.lines().zip(1..).filter(|(line, _)| line.trim_start().starts_with('x'))
            {
                let hit = Decic::parse(line).map_err(|error| anyhow!("line {number}, {error}"))?;
                self.hits.entry(hit.0).or_insert_with(|| path.into());
            }
            return Ok(());
        }
        let file = ResultFile::parse(text)?;
        let (soundness, unit) =
            (file.check_count().and(file.result.check_order_and_part()), file.result.unit.clone());
        if !unit.is_as_planned() {
            self.warnings.push(format!(
                "{}: its unit_sha256 is not that of the unit that its lines name, as `plan` writes \
                 it. Unless that file was edited, the result is damaged; `verify` can tell",
                path.display()
            ));
        }
        // Even a miscounted result is kept, so that the cross-check can say what it lacks.
        let cuts =
            self.planned.entry((unit.family.subfield, unit.family.norm.clone())).or_default();
        let parts = cuts.entry((unit.family.scale, unit.parts.rule)).or_default();
        parts.entry(unit.parts.first).or_default().push((path.into(), file.result));
        soundness.or_else(|cause| bail!("the result of unit {} is wrong: {cause}", unit.name()))
    }
}

fn files_at(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !path.metadata()?.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    for entry in path.read_dir()? {
        let entry = entry?;
        let name = entry.file_name();
        let is_result = matches!(name.as_encoded_bytes(), [first, .., b'.', b'o', b'u', b't'] if *first != b'.');
        if (is_result || name == MANIFEST) && entry.path().is_file() {
            files.push(entry.path());
        }
    }
    Ok(files)
}
