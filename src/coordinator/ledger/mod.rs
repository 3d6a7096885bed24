//! The ledger: jobs, units, leases, results and trust, in one SQLite file.
//!
//! It uses a rollback journal, because a write-ahead log needs shared memory, which is not safe on
//! NFS. [`LedgerHandle`] makes up for the slower commits by sharing each among many requests.

mod admin;
mod checks;
mod contacts;
mod export;
mod file;
mod jobs;
mod leases;
mod migration;
mod results;
mod status;
#[cfg(test)]
mod tests;
mod trust;
mod units;
mod workers;
mod writer;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Result, Row, ToSql};

pub(crate) use admin::Admin;
pub(super) use checks::DueCheck;
pub(crate) use export::{Export, StoredResult};
pub(super) use file::{folder_in, is_in_use};
pub(super) use leases::Grant;
pub(super) use results::{CheckedResult, Rejection};
pub(super) use status::stored_status;
pub(super) use units::{ScannedFile, ScannedUnit};
pub(super) use workers::Credential;
pub(super) use writer::{LedgerHandle, Unavailable};

use super::rates::Rates;
use crate::work::{Checksum, Counts};
use contacts::Contacts;

/// An open ledger, turned to one job.
pub(super) struct Ledger {
    connection: Connection,
    job: i64,
    lease_time: Duration,
    /// The ledger holds no deadline, so that setting the clock changes nothing. Silence is timed
    /// here, and after a restart every lease has a full term.
    contacts: Contacts,
    /// For each unit whose file is missing or unreadable, when a worker first asked about it.
    away_since: HashMap<i64, Instant>,
    rates: Rates,
    /// What the open transaction has done. It is announced only after the commit.
    events: Vec<Event>,
}

enum Event {
    Joined(String),
    Warning(String),
    Error(String),
    Accepted { worker: i64, kind: &'static str, inspected: u64, work: u64, estimate: Option<f64> },
}

impl Ledger {
    fn new(connection: Connection, job: i64, lease_time: Duration) -> Self {
        Self {
            connection,
            job,
            lease_time,
            contacts: Contacts::new(),
            away_since: HashMap::new(),
            rates: Rates::new(),
            events: Vec::new(),
        }
    }

    /// Logs and counts what a transaction did, once it is on disk.
    fn announce(&mut self) {
        for event in self.events.drain(..) {
            match event {
                Event::Joined(line) => {
                    self.contacts.joins.log(line, |line| tracing::info!("{line}"))
                }
                Event::Warning(line) => tracing::warn!("{line}"),
                Event::Error(line) => tracing::error!("{line}"),
                Event::Accepted { worker, kind, inspected, work, estimate } => {
                    self.rates.add(kind, inspected, work, estimate);
                    self.contacts.of(worker).add_work(kind, work);
                }
            }
        }
    }
}

/// Short forms for the statements, each of which is compiled once.
trait Statements {
    fn run(&self, sql: &str, values: impl Params) -> Result<usize>;

    fn all<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>>;

    fn first<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>>;

    /// The first column of every row.
    fn column<T: FromSql>(&self, sql: &str, values: impl Params) -> Result<Vec<T>> {
        self.all(sql, values, |row| row.get(0))
    }

    /// The first column of a query that always gives a row.
    fn value<T: FromSql>(&self, sql: &str, values: impl Params) -> Result<T> {
        self.first(sql, values, |row| row.get(0))?.ok_or(rusqlite::Error::QueryReturnedNoRows)
    }

    /// Whether a query gives any row.
    fn any(&self, sql: &str, values: impl Params) -> Result<bool> {
        Ok(self.first(sql, values, |_| Ok(()))?.is_some())
    }
}

impl Statements for Connection {
    fn run(&self, sql: &str, values: impl Params) -> Result<usize> {
        self.prepare_cached(sql)?.execute(values)
    }

    fn all<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.prepare_cached(sql)?.query_map(values, read)?.collect()
    }

    fn first<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.prepare_cached(sql)?.query_row(values, read).optional()
    }
}

/// A column that counts something. A sum past 2⁶³ has become a float, and saturates.
fn count(row: &Row, column: &str) -> Result<u64> {
    Ok(match row.get_ref(column)? {
        ValueRef::Real(large) => large as u64,
        whole => whole.as_i64()?.max(0).cast_unsigned(),
    })
}

fn counts(row: &Row) -> Result<Counts> {
    Ok(Counts {
        inspected: count(row, "inspected")?,
        flagged: count(row, "flagged")?,
        irreducible: count(row, "irreducible")?,
        hits: count(row, "hits")?,
    })
}

impl ToSql for Checksum {
    fn to_sql(&self, slot: Assign) -> Result<()> {
        self.0.to_sql(slot)
    }
}

impl FromSql for Checksum {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        FromSql::column_result(value).map(Self)
    }
}
