//! The ledger's part of the status. No query here grows with the number of units.

use std::collections::HashMap;

use rusqlite::Result;

use super::{Ledger, Statements, count, counts};
use crate::coordinator::wire::{Hit, Recomputed, Refusal, Status, UnitCounts, WorkerStatus};

const LISTED_WORKERS: usize = 1000;
/// Of hits, and of refused units.
const LISTED: u32 = 100;

impl Ledger {
    pub fn status(&self) -> Result<Status> {
        let read = |row: &rusqlite::Row| Ok((row.get("kind")?, count(row, "count")?));
        let tally: HashMap<String, u64> =
            self.connection.all("SELECT * FROM tally", [], read)?.into_iter().collect();
        let [waiting, leased, done, refused, due, confirmed] =
            ["waiting", "leased", "done", "refused", "due", "confirmed"]
                .map(|kind| tally.get(kind).copied().unwrap_or(0));
        let total = waiting + leased + done + refused;
        let mut status = Status {
            units: UnitCounts { total, waiting, leased, done, refused },
            polynomials: self
                .connection
                .first("SELECT * FROM totals", [], counts)?
                .unwrap_or_default(),
            recomputed: Recomputed { due, confirmed, mismatches: 0 },
            hits: self.latest_hits()?,
            refused: self.refusals()?,
            ..Status::default()
        };
        self.add_workers(&mut status)?;
        Ok(status)
    }

    fn add_workers(&self, status: &mut Status) -> Result<()> {
        let sql = "SELECT *,
                          (SELECT count(*) FROM units WHERE state = 'leased' AND holder = number)
                          AS leased
                   FROM workers";
        status.workers = self.connection.all(sql, [], |row| {
            let contact = self.contacts.get(&row.get("number")?);
            Ok(WorkerStatus {
                number: count(row, "number")?,
                name: row.get("name")?,
                seconds_since_contact: contact.map(|at| at.elapsed().as_secs()),
                leased: count(row, "leased")?,
                results: count(row, "results")?,
                inspected: count(row, "inspected")?,
                rejected: count(row, "rejected")?,
                mismatches: count(row, "mismatches")?,
            })
        })?;
        status.recomputed.mismatches = status.workers.iter().map(|worker| worker.mismatches).sum();
        status.workers.sort_by_key(|worker| worker.seconds_since_contact.unwrap_or(u64::MAX));
        status.workers.truncate(LISTED_WORKERS);
        status.workers.sort_by(|a, b| (&a.name, a.number).cmp(&(&b.name, b.number)));
        Ok(())
    }

    fn latest_hits(&self) -> Result<Vec<Hit>> {
        let results: Vec<(String, String)> = self.connection.all(
            "SELECT name, polynomials.hits
             FROM results INDEXED BY results_with_hits
             CROSS JOIN units ON units.id = unit
             CROSS JOIN polynomials ON polynomials.result = results.id
             WHERE results.hits > 0 AND units.result = results.id
             ORDER BY results.id DESC LIMIT ?",
            [LISTED],
            |row| row.try_into(),
        )?;
        let hits = results.iter().flat_map(|(unit, lines)| {
            lines.lines().map(|line| Hit { unit: unit.clone(), polynomial: line.into() })
        });
        Ok(hits.take(LISTED as usize).collect())
    }

    fn refusals(&self) -> Result<Vec<Refusal>> {
        self.connection.all(
            "SELECT name, sha256, cause FROM units WHERE state = 'refused' ORDER BY name LIMIT ?",
            [LISTED],
            |row| Ok(Refusal { name: row.get(0)?, sha256: row.get(1)?, cause: row.get(2)? }),
        )
    }
}
