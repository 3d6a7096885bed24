//! The ledger's record of the job's folder.

use std::time::{Duration, Instant};

use rusqlite::{Result, params};

use super::{Event, Ledger, Statements};
use crate::coordinator::wire::UnitKey;
use crate::work::Checksum;

/// How long work goes on with a unit whose file is missing or unreadable, as it is for a moment
/// while an editor or a copy replaces it.
const AWAY_TIMEOUT: Duration = Duration::from_secs(60);

/// A file, as a scan found it.
pub(crate) struct ScannedFile {
    pub name: String,
    pub stamp: Option<i64>,
    /// An error gives the file, the place and the cause.
    pub unit: std::result::Result<ScannedUnit, String>,
}

pub(crate) struct ScannedUnit {
    pub sha256: Checksum,
    pub bytes: usize,
    pub kind: &'static str,
    pub group: Option<String>,
}

/// A row of `units`.
pub(super) struct UnitRow {
    pub id: i64,
    pub state: String,
    pub estimate: Option<f64>,
    sha256: Option<Checksum>,
}

impl UnitRow {
    /// Whether the folder has the file, with this content.
    pub fn has_content(&self, sha256: Checksum) -> bool {
        self.state != "removed" && self.sha256 == Some(sha256)
    }
}

impl Ledger {
    pub(super) fn find_unit(&self, name: &str) -> Result<Option<UnitRow>> {
        let sql = "SELECT id, state, work, sha256 FROM units WHERE job = ? AND name = ?";
        self.connection.first(sql, params![self.job, name], |row| {
            let (id, state, estimate, sha256) = row.try_into()?;
            Ok(UnitRow { id, state, estimate, sha256 })
        })
    }

    /// Whether a unit's file is away, but not yet for [`AWAY_TIMEOUT`] since it was first missed.
    pub(super) fn may_come_back(&mut self, unit: &UnitRow) -> bool {
        (unit.state == "removed" || unit.sha256.is_none())
            && self.away_since.entry(unit.id).or_insert_with(Instant::now).elapsed() < AWAY_TIMEOUT
    }

    /// The next names that are thought to be in the folder, in order, with their stamps.
    pub fn stamps_after(&self, name: &str, most: usize) -> Result<Vec<(String, Option<i64>)>> {
        self.connection.all(
            "SELECT name, stamp FROM units WHERE job = ? AND name > ? AND state != 'removed'
             ORDER BY name LIMIT ?",
            params![self.job, name, most as i64],
            |row| row.try_into(),
        )
    }

    /// Takes units out of the work, until a scan finds them again. Their results and leases stay.
    pub fn remove(&mut self, names: &[String]) -> Result<()> {
        names.iter().try_for_each(|name| {
            let sql = "UPDATE units
                       SET state = 'removed', stamp = NULL, work = 0, result = NULL, cause = NULL
                       WHERE job = ? AND name = ?";
            self.connection.run(sql, params![self.job, name]).map(drop)
        })
    }

    /// Has a refused unit, or all of them, read and offered again. It returns how many.
    pub fn forget_refusals(&mut self, name: Option<&str>) -> Result<usize> {
        self.connection.run(
            "DELETE FROM refusals WHERE EXISTS (
                 SELECT 1 FROM units WHERE id = unit AND job = ?1 AND name = ifnull(?2, name))",
            params![self.job, name],
        )?;
        self.connection.run(
            "UPDATE units INDEXED BY refused_units
             SET state = iif(sha256 IS NULL, 'removed', 'waiting'), stamp = NULL, cause = NULL
             WHERE job = ?1 AND state = 'refused' AND name = ifnull(?2, name)",
            params![self.job, name],
        )
    }

    /// Records what a scan has read, and says whether any of it was new.
    pub fn record(&mut self, files: &[ScannedFile]) -> Result<bool> {
        files.iter().try_fold(false, |changed, file| Ok(self.record_one(file)? | changed))
    }

    fn record_one(&mut self, ScannedFile { name, stamp, unit }: &ScannedFile) -> Result<bool> {
        let (unit, cause) = (unit.as_ref().ok(), unit.as_ref().err());
        let sha256 = unit.map(|unit| unit.sha256);
        // A lease outlasts the file's absence, but not a change to another unit.
        let known: Option<(i64, bool, Option<i64>, bool)> = self.connection.first(
            "SELECT id,
                    state != 'removed' AND sha256 IS ?3 AND (?3 NOTNULL OR cause IS ?4),
                    iif(sha256 != ?3, NULL, holder),
                    EXISTS (SELECT 1 FROM standing
                            WHERE unit = units.id AND unit_sha256 = units.sha256)
             FROM units WHERE job = ?1 AND name = ?2",
            params![self.job, name, sha256, cause],
            |row| row.try_into(),
        )?;
        let (id, is_same, holder, was_done) = known.unwrap_or_default();
        if is_same {
            let sql = "UPDATE units SET stamp = ?2 WHERE id = ?1 AND stamp IS NOT ?2";
            return self.connection.run(sql, params![id, stamp]).map(|_| false);
        }
        let mut result: Option<(i64, bool)> = None;
        if known.is_some() {
            let sql = "SELECT id, unchecked FROM standing WHERE unit = ? AND unit_sha256 = ?";
            result = self.connection.first(sql, params![id, sha256], |row| row.try_into())?;
            self.connection.run("DELETE FROM refusals WHERE unit = ?", [id])?;
        }
        let (state, holder) = match result {
            _ if cause.is_some() => ("refused", holder),
            Some((_, true)) => ("unchecked", holder),
            Some((_, false)) => ("done", None),
            None => (if holder.is_some() { "leased" } else { "waiting" }, holder),
        };
        self.connection.run(
            "INSERT INTO units (job, name, state, sha256, bytes, stamp, cause, kind, heading, work)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
             ON CONFLICT (job, name) DO UPDATE
             SET state = ?3, sha256 = ?4, bytes = ?5, stamp = ?6, cause = ?7, kind = ?8,
                 heading = ?9, work = ?10, result = ?11, holder = ?12",
            params![
                self.job,
                name,
                state,
                sha256,
                unit.map(|unit| unit.bytes as i64),
                stamp,
                cause,
                unit.map_or("", |unit| unit.kind),
                unit.and_then(|unit| unit.group.as_deref()).unwrap_or_default(),
                cause.map(|_| 0.0),
                result.map(|(id, _)| id),
                holder
            ],
        )?;
        match cause {
            Some(cause) => self.events.push(Event::Error(format!("refused {cause}"))),
            None => drop(self.away_since.remove(&id)),
        }
        if was_done && state == "waiting" {
            let line =
                format!("{name}.dat has changed since it was done, so it will be done again");
            self.events.push(Event::Warning(line));
        }
        Ok(true)
    }

    /// Some of the units whose work has not been estimated.
    pub fn unestimated(&self, most: usize) -> Result<Vec<UnitKey>> {
        self.connection.all(
            "SELECT name, sha256 FROM units INDEXED BY unestimated_units
             WHERE job = ? AND work IS NULL LIMIT ?",
            [self.job, most as i64],
            |row| Ok(UnitKey { name: row.get(0)?, sha256: row.get(1)? }),
        )
    }

    pub fn record_estimates(&mut self, estimates: &[(UnitKey, f64)]) -> Result<()> {
        let sql = "UPDATE units SET work = ? WHERE job = ? AND name = ? AND sha256 = ?";
        estimates.iter().try_for_each(|(key, work)| {
            self.connection.run(sql, params![work, self.job, key.name, key.sha256]).map(drop)
        })
    }
}
