//! Planning, searching and reducing in one go, in a folder from which a later run goes on.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;

use super::plan::Plan;
use super::table::{Results, Table};
use crate::EngineOptions;
use crate::batch::{self, Inputs, ResultFolder, RunOptions, RunSummary, result_path};
use crate::util::signals::StopFlag;

/// The most work that a kill can lose.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(20);

/// A plan whose units are on disk.
pub(crate) struct StoredPlan {
    plan: Plan,
    units: Vec<PathBuf>,
    /// The folder of the results and checkpoints. All plans for one S share it.
    pub results: PathBuf,
}

impl StoredPlan {
    /// Writes the units under the state folder.
    pub fn new(plan: Plan, state_dir: &Path) -> anyhow::Result<Self> {
        let primes: Vec<_> = plan.scope.primes.as_slice().iter().map(u32::to_string).collect();
        let folder = state_dir.join("tables").join(primes.join("_"));
        let units = plan.write_units(&folder.join("units"))?;
        Ok(Self { plan, units, results: folder.join("results") })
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
        batch::run(options, engine)
    }

    /// The table, once every unit has a result. A wrong result is renamed to `NAME.wrong`, so that
    /// the next run searches its unit again.
    pub fn table(&self, threads: Option<NonZeroUsize>) -> anyhow::Result<Table> {
        let paths: Vec<_> =
            self.units.iter().map(|unit| result_path(&self.results, unit)).collect();
        let scope = &self.plan.scope;
        let table =
            Table::new(Results::read(&paths)?, Some(&scope.primes), &scope.subfields, threads)?;
        for path in table.faults.iter().map(|fault| &fault.path).filter(|path| path.exists()) {
            std::fs::rename(path, path.with_extension("wrong"))
                .with_context(|| format!("cannot set aside {}, which is wrong", path.display()))?;
        }
        Ok(table)
    }
}
