//! Plans, searches and reduces in one go, in a folder from which a later run can continue.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;

use super::plan::{Plan, Scope, write_units};
use super::table::{CheckOptions, Results, Selection, Table, files_at};
use crate::EngineOptions;
use crate::batch::{self, Inputs, ResultFolder, RunOptions, RunSummary, result_path};
use crate::util::signals::StopFlag;

/// How often a unit's progress is saved. A kill loses at most this much work.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(20);

/// A plan whose units are on disk.
pub(crate) struct StoredPlan {
    scope: Scope,
    /// The unit files. A family that `other_results` covers has none.
    units: Vec<PathBuf>,
    /// Results of another release's units, which cover whole families of this plan.
    other_results: Vec<PathBuf>,
    /// The result files of `units` that did not exist when this run began.
    new_results: BTreeSet<PathBuf>,
    /// The folder of the results and checkpoints. All plans for one S share it.
    pub results: PathBuf,
}

impl StoredPlan {
    /// Writes the units under the state folder.
    pub fn new(plan: Plan, state_dir: &Path) -> anyhow::Result<Self> {
        let primes: Vec<_> = plan.scope.primes.as_slice().iter().map(u32::to_string).collect();
        let folder = state_dir.join("tables").join(primes.join("_"));
        let results = folder.join("results");

        let mut other_files = BTreeSet::new();
        if results.is_dir() {
            other_files.extend(files_at(&results)?);
        }
        for unit in plan.units() {
            other_files.remove(&results.join(unit.name() + ".out"));
        }
        let others = Results::read_files(other_files, &[]).into_whole_families();
        let mut other_results = Vec::new();
        let mut units = Vec::new();
        for planned in &plan.families {
            match others.get(&planned.family) {
                Some(files) => other_results.extend_from_slice(files),
                None => units.extend(planned.units()),
            }
        }

        let units = write_units(units.into_iter(), &folder.join("units"))?;
        let paths = units.iter().map(|unit| result_path(&results, unit));
        let new_results = paths.filter(|path| !path.exists()).collect();
        Ok(Self { scope: plan.scope, units, other_results, new_results, results })
    }

    /// Searches the units that have no result yet.
    pub fn search(&self, stop: StopFlag, engine: EngineOptions) -> anyhow::Result<RunSummary> {
        let options = RunOptions {
            inputs: Inputs { units: self.units.clone(), refusals: Vec::new() },
            folder: Some(ResultFolder::open(self.results.clone(), true)?),
            stop,
            deadline: None,
            checkpoint_every: CHECKPOINT_EVERY,
        };
        let mut summary = batch::run(options, engine)?;
        summary.skipped += self.other_results.len() as u64;
        Ok(summary)
    }

    /// Makes the table, once every unit has a result. A wrong result is renamed to `NAME.wrong`, so
    /// that the next run searches its unit again.
    pub fn table(self, options: CheckOptions) -> anyhow::Result<Table> {
        let paths = self.units.iter().map(|unit| result_path(&self.results, unit));
        let results = Results::read_files(paths.chain(self.other_results), &self.units);
        let selection =
            Selection { primes: Some(self.scope.primes), subfields: self.scope.subfields };
        let options = CheckOptions { own_results: self.new_results, ..options };
        let table = Table::new(results, &selection, options)?;
        for path in table.faults.iter().map(|fault| &fault.path).filter(|path| path.exists()) {
            std::fs::rename(path, path.with_extension("wrong"))
                .with_context(|| format!("cannot set aside {}, which is wrong", path.display()))?;
        }
        Ok(table)
    }
}
