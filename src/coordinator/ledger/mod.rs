//! The ledger: units, leases and results, in one SQLite file.
//!
//! It uses a rollback journal, because a write-ahead log needs shared memory, which is not safe on
//! NFS. The [`Clerk`] makes up for the slower commits by sharing each among many requests.

mod clerk;
mod export;
mod leases;
pub(super) mod packing;
mod results;
mod status;
mod units;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::ensure;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params, Result, Row, ToSql};

pub(super) use clerk::{Clerk, Unavailable};
pub(crate) use export::{Export, StoredResult};
pub(super) use results::{Claim, Evidence, Verdict};
pub(super) use units::{Content, Sighting};

use crate::work::Checksum;

/// As `schema.sql` sets it.
const VERSION: i64 = 1;
/// How long the coordinator and `results` wait for each other.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

fn path_in(state_dir: &Path) -> PathBuf {
    state_dir.join("coordinator").join("ledger.sqlite")
}

/// Opens the file, and gives its version, which is 0 while it has no tables.
fn connect(path: &Path, flags: OpenFlags) -> anyhow::Result<(Connection, i64)> {
    let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        version <= VERSION,
        "it has format version {version}, and this decisieve reads {VERSION}; use a newer one"
    );
    Ok((connection, version))
}

fn connect_to_write(path: &Path) -> anyhow::Result<Connection> {
    let (connection, version) = connect(path, OpenFlags::SQLITE_OPEN_CREATE)?;
    // With `temp_store` in memory, nothing depends on the room in another folder.
    connection.execute_batch(
        "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         PRAGMA cache_size = -32768; PRAGMA temp_store = MEMORY;",
    )?;
    connection.set_prepared_statement_cache_capacity(64);
    if version == 0 {
        connection.execute_batch(concat!("BEGIN;", include_str!("schema.sql"), "COMMIT;"))?;
    }
    Ok(connection)
}

/// The open ledger. Only the clerk's thread has one.
pub(super) struct Ledger {
    connection: Connection,
    lease_time: Duration,
    /// When each worker was last heard. The ledger holds no deadline, so that setting the clock
    /// changes nothing; after a restart every lease gets a new term, from `opened`.
    contacts: HashMap<i64, Instant>,
    opened: Instant,
}

impl Ledger {
    fn open(path: &Path, lease_time: Duration) -> anyhow::Result<Self> {
        let connection = connect_to_write(path)?;
        Ok(Self { connection, lease_time, contacts: HashMap::new(), opened: Instant::now() })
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

fn counts(row: &Row) -> Result<crate::Counts> {
    Ok(crate::Counts {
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
