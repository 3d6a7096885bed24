//! Reading a job's results, whether or not a coordinator is running.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use rusqlite::{Row, params};

use super::{Ledger, Statements, counts, file, jobs};
use crate::coordinator::folder::Folder;
use crate::coordinator::status::Status;
use crate::coordinator::wire::UnitKey;
use crate::work::{Checksum, Counts, Kinds, Outcome};

/// How many results are read at a time. The coordinator cannot commit meanwhile.
const PAGE: usize = 64;

/// A row of `results`. [`Export::outcome`] gives its content.
pub(crate) struct StoredResult {
    /// The name of its unit.
    pub name: String,
    pub elapsed: Duration,
    pub worker: String,
    pub device: String,
    /// Whether the coordinator or a second worker computed it too.
    pub recomputed: bool,
    /// Whether `results` gives it, for its own job.
    pub is_exported: bool,
    id: i64,
    job: i64,
    unit_sha256: Checksum,
    sha256: Checksum,
    counts: Counts,
}

macro_rules! select_results {
    ($results:literal, $rest:literal) => {
        concat!(
            "SELECT units.name AS name, results.id AS id, results.sha256 AS sha256, elapsed_ms,
                    inspected, flagged, irreducible, hits, workers.name AS worker, device,
                    units.job AS job, unit_sha256, review = 'confirmed' AS recomputed,
                    review IN ('accepted', 'confirmed') AND unit_sha256 IS units.sha256 AS exported
             FROM units CROSS JOIN results INDEXED BY ",
            $results,
            " CROSS JOIN workers ON number = results.worker WHERE unit = units.id AND ",
            $rest
        )
    };
}

fn stored_result(row: &Row) -> rusqlite::Result<StoredResult> {
    Ok(StoredResult {
        name: row.get("name")?,
        elapsed: Duration::from_millis(row.get::<_, u32>("elapsed_ms")?.into()),
        worker: row.get("worker")?,
        device: row.get("device")?,
        recomputed: row.get("recomputed")?,
        is_exported: row.get("exported")?,
        id: row.get("id")?,
        job: row.get("job")?,
        unit_sha256: row.get("unit_sha256")?,
        sha256: row.get("sha256")?,
        counts: counts(row)?,
    })
}

/// The results of one job that may be handed out: the confirmed ones, and those of trusted workers.
pub(crate) struct Export {
    ledger: Ledger,
    folder: Option<Folder>,
    kinds: Kinds,
}

impl Export {
    /// Opens the job with this folder or number, or else the latest.
    pub fn open(state_dir: &Path, job: Option<&Path>, kinds: Kinds) -> anyhow::Result<Self> {
        let connection = file::open_required(state_dir)?;
        let id = jobs::choose(&connection, job)?.context("the ledger has no job yet")?;
        let folder = jobs::folder_of(&connection, id, job)?;
        Ok(Self { ledger: Ledger::new(connection, id, Duration::ZERO), folder, kinds })
    }

    pub fn status(&self) -> anyhow::Result<Status> {
        self.ledger.status_against(self.folder.as_ref())
    }

    /// Whether this is a result of the job, and its unit's file has changed since the last scan.
    pub fn is_outdated(&self, stored: &StoredResult) -> bool {
        let key = UnitKey { name: stored.name.clone(), sha256: stored.unit_sha256 };
        stored.job == self.ledger.job
            && self.folder.as_ref().is_some_and(|folder| folder.has_changed(&key))
    }

    /// Visits, for each name in order, the result of the latest unit of that name.
    pub fn for_each(
        &self,
        mut visit: impl FnMut(&StoredResult) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let sql = select_results!(
            "one_result_a_unit",
            "units.job = ? AND units.name > ? AND unit_sha256 = units.sha256
             AND review != 'withdrawn' AND NOT unchecked ORDER BY units.name LIMIT ?"
        );
        let mut after = String::new();
        loop {
            let values = params![self.ledger.job, after, PAGE as i64];
            let page = self.ledger.connection.all(sql, values, stored_result);
            let page = page.context("cannot read the ledger")?;
            page.iter().try_for_each(&mut visit)?;
            let Some(last) = page.get(PAGE - 1) else { return Ok(()) };
            after.clone_from(&last.name);
        }
    }

    /// Reads a result's content. An error says how the ledger is damaged.
    pub fn outcome(&self, stored: &StoredResult) -> anyhow::Result<Outcome> {
        let sql = "SELECT report FROM reports WHERE result = ?";
        let compressed: Vec<u8> = self.ledger.connection.value(sql, [stored.id])?;
        let report = std::io::read_to_string(flate2::read::ZlibDecoder::new(&compressed[..]))?;
        let outcome = self.kinds.read_report(&report)?;
        let is_whole = (outcome.checksum(), outcome.counts()) == (stored.sha256, stored.counts);
        ensure!(is_whole, "the result's checksum or counts do not match its content");
        Ok(outcome)
    }

    /// Every result of a unit with this name, in any job, that could be exported at some time.
    pub fn ever_exported(&self, name: &str) -> anyhow::Result<Vec<StoredResult>> {
        let standing = select_results!(
            "one_result_a_unit",
            "units.job IN (SELECT id FROM jobs) AND units.name = ? AND released
             AND review != 'withdrawn'"
        );
        let withdrawn = select_results!(
            "withdrawn_results",
            "units.job IN (SELECT id FROM jobs) AND units.name = ? AND released
             AND review = 'withdrawn'"
        );
        let mut results = self.ledger.connection.all(standing, [name], stored_result)?;
        results.extend(self.ledger.connection.all(withdrawn, [name], stored_result)?);
        Ok(results)
    }

    /// The units that have left the folder with a result that is withdrawn or was never checked.
    pub fn missing(&self) -> anyhow::Result<Vec<String>> {
        Ok(self.ledger.missing()?)
    }
}

impl Ledger {
    /// See [`Export::missing`].
    pub(super) fn missing(&self) -> rusqlite::Result<Vec<String>> {
        self.connection.column(
            "SELECT name FROM units INDEXED BY removed_units
             WHERE job = ? AND state = 'removed' AND ifnull(
                 (SELECT unchecked FROM standing WHERE unit = units.id AND unit_sha256 = units.sha256),
                 EXISTS (SELECT 1 FROM results WHERE review = 'withdrawn' AND unit = units.id
                                                 AND unit_sha256 = units.sha256))
             ORDER BY name",
            [self.job],
        )
    }
}
