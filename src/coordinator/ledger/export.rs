//! Reading the accepted results, whether or not a coordinator is running.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use rusqlite::{Connection, OpenFlags, Row};

use super::{Statements, connect, counts, packing, path_in};
use crate::coordinator::folder::file_in;
use crate::kinds::getdecics::result::report::Report;
use crate::math::Field;

/// Results read at a time. The coordinator cannot commit meanwhile.
const PAGE: usize = 64;

pub(crate) struct StoredResult {
    pub name: String,
    /// Unchecked since it was stored; [`Report::outcome`] shows any damage.
    pub report: Report,
    pub elapsed: Duration,
    pub worker: String,
    pub device: String,
    /// Whether the coordinator computed it too.
    pub recomputed: bool,
}

impl StoredResult {
    /// Where its result file goes.
    pub fn path_in(&self, folder: &Path) -> anyhow::Result<PathBuf> {
        file_in(folder, &self.name, "out")
    }
}

/// For each name in order, the result of the latest unit of that name. A result from a worker that
/// has been wrong comes only once it has been recomputed.
pub(crate) struct Export {
    connection: Connection,
    page: VecDeque<StoredResult>,
    /// The last name read, until there are no more.
    after: Option<String>,
}

impl Export {
    pub fn open(state_dir: &Path) -> anyhow::Result<Self> {
        let path = path_in(state_dir);
        let context = || format!("cannot read the ledger {}", path.display());
        let exists = path.try_exists().with_context(context)?;
        let opened = exists.then(|| connect(&path, OpenFlags::empty())).transpose();
        let Some((connection, 1..)) = opened.with_context(context)? else {
            bail!(
                "there is no ledger in {}; give the --state-dir of `serve` or of `work FOLDER`",
                state_dir.display()
            );
        };
        Ok(Self { connection, page: VecDeque::new(), after: Some(String::new()) })
    }

    /// How many units of the folder have no result yet, how many were refused, and how many
    /// results wait to be recomputed.
    pub fn outstanding(&self) -> anyhow::Result<[u64; 3]> {
        let sql = "SELECT total(count) FILTER (WHERE kind IN ('waiting', 'leased')),
                          total(count) FILTER (WHERE kind = 'refused'),
                          total(count) FILTER (WHERE kind = 'due')
                   FROM tally";
        let sums: Option<(f64, f64, f64)> = self.connection.first(sql, [], |row| row.try_into())?;
        Ok(sums.map_or([0.0; 3], Into::into).map(|sum| sum as u64))
    }

    fn read_page(&self, after: &str) -> rusqlite::Result<Vec<StoredResult>> {
        self.connection.all(
            "SELECT units.name AS name, unit_sha256, standing.sha256 AS sha256, w_trace, w_norm,
                    standing.inspected AS inspected, standing.flagged AS flagged,
                    standing.irreducible AS irreducible, standing.hits AS hits,
                    polynomials.flagged AS witnesses, polynomials.hits AS lines,
                    elapsed_ms, workers.name AS worker, device, review = 'confirmed' AS recomputed
             FROM units
             CROSS JOIN standing ON unit = units.id AND unit_sha256 = units.sha256
             CROSS JOIN workers ON number = standing.worker
             CROSS JOIN polynomials ON polynomials.result = standing.id
             WHERE units.name > ? AND (mismatches = 0 OR review = 'confirmed')
             ORDER BY units.name LIMIT ?",
            rusqlite::params![after, PAGE as i64],
            stored_result,
        )
    }
}

fn stored_result(row: &Row) -> rusqlite::Result<StoredResult> {
    Ok(StoredResult {
        name: row.get("name")?,
        report: Report {
            version: 1,
            unit_sha256: row.get("unit_sha256")?,
            field: Field { w_trace: row.get("w_trace")?, w_norm: row.get("w_norm")? },
            counts: counts(row)?,
            flagged: packing::unpack(row.get_ref("witnesses")?.as_blob()?),
            hits: row.get_ref("lines")?.as_str()?.lines().map(String::from).collect(),
            sha256: row.get("sha256")?,
        },
        elapsed: Duration::from_millis(row.get::<_, u32>("elapsed_ms")?.into()),
        worker: row.get("worker")?,
        device: row.get("device")?,
        recomputed: row.get("recomputed")?,
    })
}

impl Iterator for Export {
    type Item = anyhow::Result<StoredResult>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.page.is_empty() {
            let after = self.after.take()?;
            match self.read_page(&after).context("cannot read the ledger") {
                Ok(page) => self.page = page.into(),
                Err(error) => return Some(Err(error)),
            }
            self.after = self.page.get(PAGE - 1).map(|last| last.name.clone());
        }
        self.page.pop_front().map(Ok)
    }
}
