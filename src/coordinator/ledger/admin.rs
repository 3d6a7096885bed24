//! The administrator's orders. They change the ledger's file itself, beside any coordinator that
//! is running, so only its owner can give them and no request over the network can.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use rusqlite::params;

use super::trust::{FIRST_RUN, RUN_AFTER_ERROR, VOUCHED_FOR};
use super::{Ledger, Statements, count, file, jobs, workers};
use crate::coordinator::status::Trust;
use crate::coordinator::wire::MAX_NAME_BYTES;
use crate::util::durable;
use crate::work::Checksum;

/// A ledger, open for the administrator. Each order takes effect whole or not at all.
pub(crate) struct Admin(Ledger);

/// An issued token. The ledger keeps only the hash of the token itself.
pub(crate) struct IssuedToken {
    pub name: String,
    pub is_revoked: bool,
    pub trust: Trust,
    pub workers: u64,
}

impl Admin {
    /// Orders about units go to the job with this folder or number, or else to the latest.
    pub fn open(state_dir: &Path, job: Option<&Path>) -> anyhow::Result<Self> {
        let connection = file::open_required(state_dir)?;
        let job = jobs::choose(&connection, job)?.unwrap_or_default();
        Ok(Self(Ledger::new(connection, job, Duration::ZERO)))
    }

    /// Makes the ledger if there is none, so that tokens can be issued before the first `serve`.
    pub fn create(state_dir: &Path) -> anyhow::Result<Self> {
        if file::open_existing(state_dir)?.is_none() {
            file::lock_and_open(state_dir)?;
        }
        Self::open(state_dir, None)
    }

    /// After an error the connection closes, which undoes the order.
    fn order<T>(mut self, act: impl FnOnce(&mut Ledger) -> anyhow::Result<T>) -> anyhow::Result<T> {
        self.0.connection.execute_batch("BEGIN IMMEDIATE").context("cannot write the ledger")?;
        let value = act(&mut self.0)?;
        self.0.connection.execute_batch("COMMIT").context("cannot write the ledger")?;
        Ok(value)
    }

    /// Makes a token. If the name's token was revoked, its trust or ban passes to the new one.
    pub fn issue_token(self, name: &str) -> anyhow::Result<String> {
        let is_plain = name.len() <= MAX_NAME_BYTES && !name.contains(char::is_control);
        ensure!(
            is_plain && !name.trim().is_empty() && name.parse::<i64>().is_err(),
            "a token's name is one line of up to {MAX_NAME_BYTES} bytes, and not a number"
        );
        let token = crate::coordinator::random_word()?;
        self.order(|ledger| {
            let changes = ledger.connection.run(
                "INSERT INTO accounts (name, token, owed) VALUES (?1, ?2, ?3)
                 ON CONFLICT (name) DO UPDATE SET token = ?2 WHERE token IS NULL",
                params![name, Checksum::of(token.as_bytes()), FIRST_RUN],
            )?;
            ensure!(changes > 0, "{name} has a token; revoke it first, or choose another name");
            Ok(token)
        })
    }

    /// Ends a token and its workers' leases. Their results stay.
    pub fn revoke_token(self, name: &str) -> anyhow::Result<()> {
        self.order(|ledger| {
            let sql = "UPDATE accounts SET token = NULL WHERE name = ? RETURNING id";
            let account = ledger.connection.column(sql, [name])?.pop();
            // The message leaves the name out, in case the token itself was typed.
            let account = account.context("no token has that name; `admin tokens` lists them")?;
            for worker in ledger.workers_of(account)? {
                ledger.end_leases_of(worker)?;
            }
            Ok(())
        })
    }

    pub fn tokens(&self) -> anyhow::Result<Vec<IssuedToken>> {
        let sql = "SELECT *, token IS NULL AS revoked,
                          (SELECT count(*) FROM workers WHERE account = accounts.id) AS workers
                   FROM accounts WHERE name NOT NULL ORDER BY name";
        Ok(self.0.connection.all(sql, [], |row| {
            Ok(IssuedToken {
                name: row.get("name")?,
                is_revoked: row.get("revoked")?,
                trust: workers::trust(row)?,
                workers: count(row, "workers")?,
            })
        })?)
    }

    /// Shuts a worker's account out, and counts the results that are withdrawn: all of its that
    /// nobody else has confirmed.
    pub fn ban(self, worker: &str) -> anyhow::Result<usize> {
        self.order(|ledger| {
            let account = ledger.account_named(worker)?;
            let sql = "SELECT 1 FROM workers WHERE account = ? AND credential < 0";
            ensure!(
                !ledger.connection.any(sql, [account])?,
                "{worker} is this machine's own worker; use `admin recompute` instead"
            );
            let mut withdrawn = ledger.withdraw_word(account)?;
            withdrawn += ledger.connection.run(
                "UPDATE results SET review = 'withdrawn' WHERE review IN ('due', 'disputed')
                 AND worker IN (SELECT number FROM workers WHERE account = ?)",
                [account],
            )?;
            ledger.set_owed(account, RUN_AFTER_ERROR)?;
            ledger.connection.run("UPDATE accounts SET banned = 1 WHERE id = ?", [account])?;
            Ok(withdrawn)
        })
    }

    /// Lets a banned account start again as a new one.
    pub fn unban(self, worker: &str) -> anyhow::Result<()> {
        self.order(|ledger| {
            let sql = "UPDATE accounts SET banned = 0, erred = 0, owed = ? WHERE id = ? AND banned";
            let changes = ledger.connection.run(sql, [FIRST_RUN, ledger.account_named(worker)?])?;
            ensure!(changes > 0, "{worker} is not banned");
            Ok(())
        })
    }

    /// Trusts a worker's account until it errs, as if it had passed its probation.
    pub fn trust(self, worker: &str) -> anyhow::Result<()> {
        self.order(|ledger| {
            let account = ledger.account_named(worker)?;
            let sql = "SELECT 1 FROM accounts WHERE id = ? AND banned";
            ensure!(!ledger.connection.any(sql, [account])?, "{worker} is banned; unban it first");
            Ok(ledger.set_owed(account, VOUCHED_FOR)?)
        })
    }

    /// Holds back the results of these units, and of a worker, until they have been computed
    /// again. It counts them.
    pub fn recompute(self, units: &[String], worker: Option<&str>) -> anyhow::Result<usize> {
        self.order(|ledger| {
            let mut results: Vec<i64> = Vec::new();
            for name in units {
                let sql = "SELECT standing.id FROM units JOIN standing ON unit = units.id
                           WHERE units.id = ? AND unit_sha256 = units.sha256";
                results.extend(ledger.connection.column::<i64>(sql, [ledger.unit_named(name)?.0])?);
            }
            if let Some(worker) = worker {
                let sql = "SELECT standing.id FROM workers CROSS JOIN standing ON worker = number
                           WHERE account = ? AND job = ?";
                let values = [ledger.account_named(worker)?, ledger.job];
                results.extend(ledger.connection.column::<i64>(sql, values)?);
            }
            results.sort_unstable();
            results.dedup();
            for &result in &results {
                let sql = "SELECT worker FROM results WHERE id = ?";
                let author = ledger.member(ledger.connection.value(sql, [result])?)?;
                // A worker cannot check its own result, so `work FOLDER` must find the unit undone.
                ledger
                    .set_review(result, if author.is_local { "withdrawn" } else { "disputed" })?;
            }
            Ok(results.len())
        })
    }

    /// Has these refused units, or with none named all of them, offered again. It counts them.
    pub fn retry(self, units: &[String]) -> anyhow::Result<usize> {
        self.order(|ledger| {
            let mut count = if units.is_empty() { ledger.forget_refusals(None)? } else { 0 };
            for name in units {
                let (_, name) = ledger.unit_named(name)?;
                count += ledger.forget_refusals(Some(&name))?;
            }
            Ok(count)
        })
    }

    /// Writes a whole copy of the ledger to a new file, which only its owner can read.
    pub fn back_up(&self, path: &Path) -> anyhow::Result<()> {
        let write = || {
            ensure!(!path.try_exists()?, "it exists already");
            let path = std::path::absolute(path)?;
            let folder = path.parent().context("it is not a file's name")?;
            let copy = tempfile::NamedTempFile::new_in(folder)?;
            let name = copy.path().to_str().context("its folder's name is not UTF-8")?;
            self.0.connection.execute("VACUUM INTO ?", [name])?;
            copy.as_file().sync_all()?;
            copy.persist_noclobber(&path)?;
            Ok(durable::sync_folder(folder)?)
        };
        write().with_context(|| format!("cannot write the backup {}", path.display()))
    }
}

impl Ledger {
    /// The account of the worker with this number or name, or of the token with this name.
    fn account_named(&self, text: &str) -> anyhow::Result<i64> {
        let by_number = "SELECT account FROM workers WHERE number = ?";
        let by_token = "SELECT id FROM accounts WHERE name = ?";
        let by_name = "SELECT DISTINCT account FROM workers WHERE name = ?";
        for sql in [by_number, by_token, by_name] {
            match self.connection.column(sql, [text])?[..] {
                [] => {}
                [account] => return Ok(account),
                _ => bail!("several workers are named {text}; give a number, as `status` shows it"),
            }
        }
        bail!("no worker or token has that name or number; `status` lists the workers")
    }

    /// The row and the name of a unit, which may also be given by its unit file or result file.
    fn unit_named(&self, text: &str) -> anyhow::Result<(i64, String)> {
        let stem = Path::new(text).file_stem().and_then(|stem| stem.to_str());
        let is_file = text.ends_with(".dat") || text.ends_with(".out");
        for name in [Some(text), stem.filter(|_| is_file)].into_iter().flatten() {
            if let Some(unit) = self.find_unit(name)? {
                return Ok((unit.id, name.into()));
            }
        }
        bail!("the job has no unit {text}")
    }
}
