//! Choosing which results to compute again, for a second worker and for the coordinator itself.
//!
//! They are taken in the order of the units' secret lots, so a worker cannot tell which come first.

use std::time::Duration;

use rusqlite::{Result, Row, params};

use super::leases::Candidate;
use super::workers::Member;
use super::{Ledger, Statements};
use crate::coordinator::status::Trust;
use crate::coordinator::wire::UnitKey;

/// How long the coordinator leaves a check to a trusted worker that is asking for work. An idle
/// worker asks every 10 s.
const WORKERS_FIRST: Duration = Duration::from_secs(15);

/// A result for the coordinator to compute again.
#[derive(Clone)]
pub(crate) struct DueCheck {
    pub result: i64,
    pub key: UnitKey,
    /// Its place in the order of the checks.
    pub lot: i64,
}

/// Selects the unchecked results of the job ?1 that no trusted worker is checking, or is about to.
/// ?2 is [`Ledger::asking_accounts`], and ?3 the seconds of [`WORKERS_FIRST`].
macro_rules! due_checks {
    ($from:literal, $rest:literal) => {
        concat!(
            "SELECT results.id, units.name, unit_sha256, lot FROM ",
            $from,
            " WHERE units.job = ?1 AND state = 'unchecked' AND units.result = results.id
              AND NOT EXISTS (SELECT 1 FROM workers JOIN accounts ON accounts.id = account
                              WHERE number = holder AND owed <= 0)
              AND (review = 'disputed' OR abs(unixepoch() - accepted_at) >= ?3 OR NOT EXISTS (
                  SELECT 1 FROM json_each(?2)
                  WHERE value != (SELECT account FROM workers WHERE number = results.worker))) ",
            $rest
        )
    };
}

fn due_check(row: &Row) -> Result<DueCheck> {
    let (result, name, sha256, lot) = row.try_into()?;
    Ok(DueCheck { result, key: UnitKey { name, sha256 }, lot })
}

impl Ledger {
    /// The units that a worker can check. `kinds` is a JSON list of those that it knows.
    ///
    /// A check by a new worker counts only once that worker is trusted, so one is enough.
    pub(super) fn checks_for(
        &self,
        by: &Member,
        kinds: &str,
        most: usize,
    ) -> Result<Vec<Candidate>> {
        self.connection.all(
            "SELECT units.id, units.name, units.sha256, bytes FROM units INDEXED BY unchecked_units
             CROSS JOIN results ON results.id = units.result
             CROSS JOIN workers AS author ON author.number = results.worker
             WHERE units.job = ?1 AND state = 'unchecked' AND holder IS NULL
               AND author.account != ?2 AND author.id != ?3
               AND kind IN (SELECT value FROM json_each(?4))
               AND NOT EXISTS (SELECT 1 FROM refusals WHERE unit = units.id AND worker = ?5)
               AND NOT EXISTS (SELECT 1 FROM checks JOIN workers ON number = checks.worker
                               WHERE checks.result = results.id
                                 AND (NOT ?6 OR account = ?2 OR workers.id = ?3))
             ORDER BY lot LIMIT ?7",
            params![
                self.job,
                by.account,
                by.id,
                kinds,
                by.number,
                by.trust == Trust::Trusted,
                most as i64
            ],
            |row| row.try_into(),
        )
    }

    /// What the coordinator should compute next. Disputes come first. With `to_earn_trust` it then
    /// takes a result of the worker that is nearest to being trusted, which can then check others.
    pub fn next_check(&self, to_earn_trust: bool) -> Result<Option<DueCheck>> {
        let values = params![self.job, self.asking_accounts()?, WORKERS_FIRST.as_secs_f64()];
        let disputed = due_checks!(
            "results INDEXED BY disputed_results CROSS JOIN units ON units.id = unit",
            "AND results.job = ?1 AND review = 'disputed' LIMIT 1"
        );
        let earning = due_checks!(
            "results INDEXED BY results_by_worker CROSS JOIN units ON units.id = unit",
            "AND review = 'probation' AND (flagged > 0) = 1 AND results.worker = (
                 SELECT number FROM workers JOIN accounts ON accounts.id = account
                 WHERE owed > 0 AND EXISTS (
                     SELECT 1 FROM results INDEXED BY results_by_worker
                     CROSS JOIN units ON units.id = unit AND units.result = results.id
                     WHERE worker = number AND review = 'probation' AND (flagged > 0) = 1
                       AND units.job = ?1)
                 ORDER BY owed, number LIMIT 1)
             ORDER BY lot LIMIT 1"
        );
        let mut found = self.connection.first(disputed, values, due_check)?;
        if found.is_none() && to_earn_trust {
            found = self.connection.first(earning, values, due_check)?;
        }
        found.map_or_else(|| Ok(self.checks_after(i64::MIN, 1)?.pop()), |found| Ok(Some(found)))
    }

    /// The next checks after a lot that are left to the coordinator.
    pub fn checks_after(&self, lot: i64, most: usize) -> Result<Vec<DueCheck>> {
        let sql = due_checks!(
            "units INDEXED BY unchecked_units CROSS JOIN results",
            "AND lot > ?4 ORDER BY lot LIMIT ?5"
        );
        let (asking, seconds) = (self.asking_accounts()?, WORKERS_FIRST.as_secs_f64());
        self.connection.all(sql, params![self.job, asking, seconds, lot, most as i64], due_check)
    }

    /// Two of the trusted accounts that have lately asked for work, as a JSON list. With two, any
    /// result has one that did not give it.
    fn asking_accounts(&self) -> Result<String> {
        let mut accounts = Vec::new();
        for (number, contact) in self.contacts.iter() {
            if accounts.len() < 2 && contact.asked.is_some_and(|at| at.elapsed() < WORKERS_FIRST) {
                let sql = "SELECT account FROM workers JOIN accounts ON accounts.id = account
                           WHERE number = ? AND owed <= 0 AND NOT banned";
                accounts.extend(self.connection.column::<i64>(sql, [number])?);
                accounts.dedup();
            }
        }
        Ok(format!("{accounts:?}"))
    }

    /// Whether a result still waits for a check. It goes on waiting while its unit may come back.
    pub fn awaits_check(&mut self, check: &DueCheck) -> Result<bool> {
        let sql = "SELECT 1 FROM results WHERE id = ? AND unchecked";
        let Some(unit) = self.find_unit(&check.key.name)? else { return Ok(false) };
        let is_present = unit.has_content(check.key.sha256) || self.may_come_back(&unit);
        Ok(is_present && self.connection.any(sql, [check.result])?)
    }
}
