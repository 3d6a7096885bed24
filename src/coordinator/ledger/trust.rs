//! How an account earns and loses trust. The method is BOINC's adaptive replication.
//!
//! A result's review is one of these:
//!
//! | Review | Meaning | Exported |
//! |---|---|---|
//! | `probation` | Its worker is not trusted yet. | No |
//! | `due` | It was drawn to be computed again. | No |
//! | `disputed` | Another result differs, or an administrator doubts it. | No |
//! | `accepted` | It rests on the word of one trusted worker. | Yes |
//! | `confirmed` | The coordinator, or a trusted worker of another party, got the same. | Yes |
//! | `withdrawn` | It is wrong, or rested on a worker or a device that has erred. | No |
//!
//! Only the trusted can confirm, so all trust goes back to the coordinator's own results, and no
//! number of new ids that tell the same lie can earn any.

use rusqlite::{Result, params};

use super::workers::Member;
use super::{Event, Ledger, Statements};
use crate::coordinator::status::Trust;
use crate::coordinator::wire::MAX_NAME_BYTES;
use crate::engine::names_device;
use crate::util::format::counted;
use crate::work::Checksum;

/// The confirmed results that earn a new account trust. BOINC also asks for ten.
pub(super) const FIRST_RUN: i64 = 10;
/// The same for an account that has erred, whose fault may show only now and then.
pub(super) const RUN_AFTER_ERROR: i64 = 100;
/// What an account owes that needs no confirmations. No loss of credit brings it to 0.
pub(super) const VOUCHED_FOR: i64 = -(1 << 60);
/// How many results from its probation are still computed again once an account is trusted. The
/// others are only sampled, since a card delivers thousands while one thread checks ten.
const CHECKED_AFTER_PROBATION: i64 = 20;
/// The `confirmer` of a result that the coordinator computed itself.
pub(super) const COORDINATOR: i64 = 0;

/// Whether a list of devices names a label, or may have before it was cut to fit.
fn may_name(devices: &str, label: &str) -> bool {
    names_device(devices, label) || devices.len() + char::MAX.len_utf8() > MAX_NAME_BYTES
}

impl Ledger {
    pub(super) fn set_review(&self, result: i64, review: &str) -> Result<()> {
        let sql =
            "UPDATE results SET review = ?2 WHERE id = ?1 AND review NOT IN (?2, 'withdrawn')";
        self.connection.run(sql, params![result, review]).map(drop)
    }

    /// Confirms a result, credits all who gave it, and blames all who gave another.
    pub(super) fn confirm(&mut self, result: i64, confirmer: i64) -> Result<()> {
        let sql = "SELECT confirmer NOT NULL FROM results WHERE id = ?";
        let is_credited: bool = self.connection.value(sql, [result])?;
        let sql = "UPDATE results SET review = 'confirmed', confirmer = ? WHERE id = ?";
        self.connection.run(sql, [confirmer, result])?;
        let dissenters: Vec<(i64, i64, Checksum)> = self.connection.all(
            "SELECT checks.worker, unit, checks.sha256 FROM checks JOIN results ON id = result
             WHERE result = ? AND checks.sha256 != results.sha256",
            [result],
            |row| row.try_into(),
        )?;
        if !is_credited {
            self.credit(result, confirmer, 1)?;
        }
        dissenters.into_iter().try_for_each(|(worker, unit, wrong)| self.blame(worker, unit, wrong))
    }

    /// Gives or takes back the credit for a result. One that lists nothing earns none, since a
    /// worker that does not search at all would get it right too.
    fn credit(&mut self, result: i64, confirmer: i64, amount: i64) -> Result<()> {
        let accounts = self.connection.column(
            "SELECT DISTINCT account FROM results CROSS JOIN workers
             WHERE results.id = ?1 AND flagged > 0 AND number != ?2 AND number IN (
                 SELECT results.worker UNION
                 SELECT worker FROM checks WHERE result = ?1 AND sha256 = results.sha256)",
            [result, confirmer],
        )?;
        for account in accounts {
            let sql = "SELECT owed FROM accounts WHERE id = ?";
            self.set_owed(account, self.connection.value::<i64>(sql, [account])? - amount)?;
        }
        Ok(())
    }

    /// Sets what an account owes, and does what follows if that begins or ends its trust.
    pub(super) fn set_owed(&mut self, account: i64, owed: i64) -> Result<()> {
        let sql = "SELECT 1 FROM accounts WHERE id = ? AND owed <= 0 AND NOT banned";
        let was_trusted = self.connection.any(sql, [account])?;
        self.connection.run("UPDATE accounts SET owed = ? WHERE id = ?", [owed, account])?;
        match (was_trusted, self.connection.any(sql, [account])?) {
            (false, true) => self.end_probation(account),
            (true, false) => self.resume_probation(account),
            _ => Ok(()),
        }
    }

    fn end_probation(&mut self, account: i64) -> Result<()> {
        self.connection.run(
            "UPDATE results SET review = 'due' WHERE id IN (
                 SELECT results.id FROM workers
                 CROSS JOIN results ON worker = number AND review = 'probation'
                 CROSS JOIN units ON units.id = unit AND result = results.id
                 WHERE account = ? ORDER BY lot LIMIT ?)",
            [account, CHECKED_AFTER_PROBATION],
        )?;
        for worker in self.workers_of(account)? {
            let sql =
                "UPDATE results SET review = 'accepted' WHERE worker = ? AND review = 'probation'";
            self.connection.run(sql, [worker])?;
            // The checks that it made on probation count from now on.
            for result in self.agreeing_checks(worker)?.into_iter().map(|(result, _)| result) {
                let sql = "SELECT 1 FROM results
                           WHERE id = ? AND review IN ('probation', 'due', 'accepted')";
                if self.connection.any(sql, [result])?
                    && self.member(worker)?.trust == Trust::Trusted
                {
                    self.confirm(result, worker)?;
                }
            }
        }
        Ok(())
    }

    /// The account's trust rested on confirmations that have been taken back.
    fn resume_probation(&mut self, account: i64) -> Result<()> {
        for worker in self.workers_of(account)? {
            let sql =
                "UPDATE results SET review = 'probation' WHERE worker = ? AND review = 'accepted'";
            self.connection.run(sql, [worker])?;
            let sql = "SELECT id FROM standing WHERE confirmer = ?";
            for result in self.connection.column(sql, [worker])? {
                self.unconfirm(result, worker)?;
            }
        }
        Ok(())
    }

    /// Takes back a confirmation, if this worker gave it, and the credit that it earned others.
    fn unconfirm(&mut self, result: i64, confirmer: i64) -> Result<()> {
        let sql = "UPDATE results SET confirmer = NULL, review = iif(unchecked, review, 'due')
                   WHERE id = ? AND confirmer = ? AND review != 'withdrawn'";
        match self.connection.run(sql, [result, confirmer])? {
            0 => Ok(()),
            _ => self.credit(result, confirmer, -1),
        }
    }

    /// The results with which a worker's checks agreed, and the devices that made those checks.
    fn agreeing_checks(&self, worker: i64) -> Result<Vec<(i64, String)>> {
        self.connection.all(
            "SELECT result, checks.device FROM checks CROSS JOIN results ON id = result
             WHERE checks.worker = ? AND checks.sha256 = results.sha256",
            [worker],
            |row| row.try_into(),
        )
    }

    fn drop_check(&mut self, result: i64, worker: i64) -> Result<()> {
        let sql = "DELETE FROM checks WHERE result = ?1 AND worker = ?2
                   AND sha256 = (SELECT sha256 FROM results WHERE id = ?1)";
        self.connection.run(sql, [result, worker])?;
        self.unconfirm(result, worker)
    }

    /// Counts a wrong result of a unit against its worker, unless it has been counted.
    pub(super) fn blame(&mut self, worker: i64, unit: i64, wrong: Checksum) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO mismatches VALUES (?, ?, ?)";
        if self.connection.run(sql, params![worker, unit, wrong])? == 0 {
            return Ok(());
        }
        let sql = "UPDATE contributions SET mismatches = mismatches + 1
                   WHERE worker = ? AND job = (SELECT job FROM units WHERE id = ?)";
        self.connection.run(sql, [worker, unit])?;
        let name: String = self.connection.value("SELECT name FROM units WHERE id = ?", [unit])?;
        self.distrust(&self.member(worker)?, &format!("gave a wrong result for {name}"))
    }

    /// Acts on a proof that a worker has erred. `error` says what the worker did.
    pub(super) fn distrust(&mut self, member: &Member, error: &str) -> Result<()> {
        let withdrawn = counted(self.withdraw_word(member.account)? as u64, "other result");
        let mut line = format!("the worker {} {error}; withdrawn: {withdrawn}", member.name);
        // The user's own worker has nobody to check it but the coordinator's one thread.
        if !member.is_local {
            self.connection.run("UPDATE accounts SET erred = 1 WHERE id = ?", [member.account])?;
            self.set_owed(member.account, RUN_AFTER_ERROR)?;
            line +=
                &format!("; all that worker number {} sends is now computed again", member.number);
        }
        self.events.push(Event::Error(line));
        Ok(())
    }

    /// Withdraws the results that rest on an account's word alone, and counts them. Its leases
    /// end, and its checks no longer count. Its results that are due stay to be computed again.
    pub(super) fn withdraw_word(&mut self, account: i64) -> Result<usize> {
        let mut withdrawn = 0;
        for worker in self.workers_of(account)? {
            self.end_leases_of(worker)?;
            let sql = "UPDATE results SET review = 'withdrawn'
                       WHERE worker = ? AND review IN ('probation', 'accepted')";
            withdrawn += self.connection.run(sql, [worker])?;
            for (result, _) in self.agreeing_checks(worker)? {
                self.drop_check(result, worker)?;
            }
        }
        Ok(withdrawn)
    }

    /// Has all that one of the coordinator's own devices confirmed computed again.
    pub fn recall_own_device(&mut self, label: &str) -> Result<()> {
        let sql = "SELECT id, own_device FROM standing WHERE confirmer = ? AND own_device NOT NULL";
        let results: Vec<(i64, String)> =
            self.connection.all(sql, [COORDINATOR], |row| row.try_into())?;
        let mut results = results.iter().filter(|(_, devices)| may_name(devices, label));
        results.try_for_each(|(result, _)| self.unconfirm(*result, COORDINATOR))
    }

    /// Withdraws what rests on a device that its own worker has set aside for a wrong answer.
    pub(super) fn recall_device(&mut self, member: &Member, label: &str) -> Result<()> {
        let is_named = |(_, devices): &(i64, String)| may_name(devices, label);
        let mut results: Vec<(i64, String)> = self.connection.all(
            "SELECT id, device FROM results
             WHERE worker = ? AND review IN ('probation', 'due', 'disputed', 'accepted')",
            [member.number],
            |row| row.try_into(),
        )?;
        results.retain(is_named);
        for (result, _) in &results {
            self.set_review(*result, "withdrawn")?;
        }
        for (result, _) in self.agreeing_checks(member.number)?.into_iter().filter(is_named) {
            self.drop_check(result, member.number)?;
        }
        let (name, withdrawn) = (&member.name, counted(results.len() as u64, "result"));
        self.events.push(Event::Warning(format!(
            "the worker {name} has set {label} aside for a wrong answer; withdrawn, to be computed \
             again: {withdrawn}"
        )));
        Ok(())
    }
}
