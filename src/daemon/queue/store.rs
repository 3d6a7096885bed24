//! The queue on disk: one SQLite file, changed by one transaction at a time.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use rusqlite::{Connection, ErrorCode, OptionalExtension, params};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tracing::warn;

use crate::config::state_dir::private_file;
use crate::daemon::files::{self, SET_ASIDE};
use crate::daemon::status::Totals;
use crate::source::{Ending, Package, Task};
use crate::{Counts, JobId};

const FILE: &str = "queue.sqlite";
const VERSION: u32 = 1;

/// With an exclusive lock the log needs no shared memory, which a network file system lacks.
const PRAGMAS: &str = "
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    PRAGMA journal_size_limit = 4194304;
    PRAGMA synchronous = FULL;
    PRAGMA temp_store = MEMORY;";

const TABLES: &str = "
    BEGIN;
    CREATE TABLE tasks (
        id INTEGER PRIMARY KEY,
        source TEXT NOT NULL,
        record BLOB NOT NULL,
        unit BLOB,
        result BLOB,
        sha256 BLOB NOT NULL
    );
    CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    PRAGMA user_version = 1;
    COMMIT;";

/// What is stored of a task.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::daemon) struct Row {
    pub(super) task: Task,
    pub(super) unit: Option<Arc<[u8]>>,
    pub(super) saved: Saved,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Saved {
    ToCompute,
    Packed(Arc<Package>, Counts),
    Ended(Ending),
}

/// A row but for its unit and its result, as JSON.
#[derive(Serialize, Deserialize)]
struct Record {
    task: Task,
    package: Option<Label>,
    ending: Option<Ending>,
}

#[derive(Serialize, Deserialize)]
struct Label {
    checksum: String,
    note: String,
    counts: Counts,
}

/// What is stored beside the tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::daemon) struct Facts {
    /// Over all sources.
    pub totals: Totals,
    pub delay: Option<Delay>,
}

/// A wait that the source imposed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::daemon) struct Delay {
    pub from: SystemTime,
    pub length: Duration,
}

impl Delay {
    /// What is left of it. A clock set back cannot make that more than the whole.
    pub fn left(self, now: SystemTime) -> Duration {
        self.length.saturating_sub(now.duration_since(self.from).unwrap_or_default())
    }
}

/// What was found on disk for one source.
#[derive(Debug, Default)]
pub(in crate::daemon) struct Stored {
    pub rows: Vec<(JobId, Row)>,
    pub facts: Facts,
    /// The tasks of other sources.
    pub foreign: Vec<JobId>,
    /// A sentence for each thing that was damaged and set aside.
    pub damage: Vec<String>,
}

/// One transaction. A task without a row is deleted.
#[derive(Debug)]
pub(in crate::daemon) struct Update {
    pub rows: Vec<(JobId, Option<Row>)>,
    pub facts: Facts,
}

pub(in crate::daemon) struct Store {
    path: PathBuf,
    source: String,
    /// Closed after a failure, so that the next try sees the disk as it then is.
    connection: Option<Connection>,
}

impl Store {
    /// Opens the queue of a state folder. A damaged file is set aside and a new one begun: the
    /// source still knows what it gave out.
    pub fn open(folder: &Path, source: &str) -> anyhow::Result<(Self, Stored)> {
        let mut store = Self { path: folder.join(FILE), source: source.into(), connection: None };
        let stored = match store.load() {
            Err(error) if is_damage(&error) => store.start_afresh(&error),
            loaded => loaded,
        };
        let stored = stored.with_context(|| format!("cannot use {}", store.path.display()))?;
        Ok((store, stored))
    }

    /// Writes and syncs all of an update, or none of it.
    pub fn apply(&mut self, update: &Update) -> anyhow::Result<()> {
        let written = self.write(update);
        if written.is_err() {
            self.connection = None;
        }
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn connect(&mut self) -> anyhow::Result<Connection> {
        if let Some(connection) = self.connection.take() {
            return Ok(connection);
        }
        // SQLite gives its log the mode of this file.
        private_file().open(&self.path)?;
        let connection = Connection::open(&self.path)?;
        connection.execute_batch(PRAGMAS)?;
        let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(version <= VERSION, "it has format {version}, which needs a newer decisieve");
        if version == 0 {
            connection.execute_batch(TABLES)?;
        }
        Ok(connection)
    }

    fn start_afresh(&mut self, damage: &anyhow::Error) -> anyhow::Result<Stored> {
        let aside = self.path.with_file_name(SET_ASIDE);
        files::make_private_folder(&aside)?;
        for name in [format!("{FILE}-wal"), FILE.into()] {
            let path = self.path.with_file_name(&name);
            if path.exists() {
                std::fs::rename(path, aside.join(name))?;
            }
        }
        let mut stored = self.load()?;
        let aside = aside.display();
        stored.damage.push(format!("the queue is damaged ({damage}), and was moved to {aside}"));
        Ok(stored)
    }

    fn load(&mut self) -> anyhow::Result<Stored> {
        let connection = self.connect()?;
        let mut stored = Stored::default();
        let mut damaged = Vec::new();
        let mut select =
            connection.prepare("SELECT id, source = ?, record, unit, result, sha256 FROM tasks")?;
        let mut found = select.query([&self.source])?;
        while let Some(columns) = found.next()? {
            let id = columns.get::<_, i64>(0)? as JobId;
            if !columns.get(1)? {
                stored.foreign.push(id);
            } else if let Some(row) = decode(columns) {
                stored.rows.push((id, row));
            } else {
                damaged.push(id);
            }
        }
        drop(found);
        drop(select);
        for id in damaged {
            connection.execute("DELETE FROM tasks WHERE id = ?", [id as i64])?;
            let note = "a task in the queue is damaged, and is left for the source to send again";
            stored.damage.push(note.into());
        }
        stored.facts.totals = fact(&connection, "totals")?.unwrap_or_default();
        stored.facts.delay = fact(&connection, &self.delay_key())?.flatten();
        self.connection = Some(connection);
        Ok(stored)
    }

    fn write(&mut self, update: &Update) -> anyhow::Result<()> {
        let mut connection = self.connect()?;
        let transaction = connection.transaction()?;
        for (id, row) in &update.rows {
            let id = *id as i64;
            let Some(row) = row else {
                transaction.prepare_cached("DELETE FROM tasks WHERE id = ?")?.execute([id])?;
                continue;
            };
            let (record, result) = encode(row)?;
            let unit = row.unit.as_deref();
            let sha256 = checksum(&record, unit, result);
            transaction
                .prepare_cached("REPLACE INTO tasks VALUES (?, ?, ?, ?, ?, ?)")?
                .execute(params![id, self.source, record, unit, result, sha256])?;
        }
        let Facts { totals, delay } = &update.facts;
        transaction.execute(
            "REPLACE INTO facts VALUES ('totals', ?), (?, ?)",
            [serde_json::to_string(totals)?, self.delay_key(), serde_json::to_string(delay)?],
        )?;
        transaction.commit()?;
        self.connection = Some(connection);
        Ok(())
    }

    fn delay_key(&self) -> String {
        format!("delay {}", self.source)
    }
}

fn is_damage(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

fn fact<T: for<'a> Deserialize<'a>>(
    connection: &Connection,
    key: &str,
) -> anyhow::Result<Option<T>> {
    let select = "SELECT value FROM facts WHERE key = ?";
    let text: Option<String> = connection.query_row(select, [key], |row| row.get(0)).optional()?;
    let damaged = |error: &_| warn!("the stored {key} is damaged, and starts afresh: {error}");
    Ok(text.and_then(|text| serde_json::from_str(&text).inspect_err(damaged).ok()))
}

/// SQLite checks its structure but not its content, and a unit with a flipped bit may still parse.
fn checksum(record: &[u8], unit: Option<&[u8]>, result: Option<&[u8]>) -> Vec<u8> {
    let mut hasher = Sha256::new();
    for part in [Some(record), unit, result] {
        hasher.update(part.map_or(u64::MAX, |part| part.len() as u64).to_le_bytes());
        hasher.update(part.unwrap_or_default());
    }
    hasher.finalize().to_vec()
}

fn encode(row: &Row) -> serde_json::Result<(Vec<u8>, Option<&[u8]>)> {
    let mut record = Record { task: row.task.clone(), package: None, ending: None };
    let mut result = None;
    match &row.saved {
        Saved::ToCompute => {}
        Saved::Packed(package, counts) => {
            let (checksum, note) = (package.checksum.clone(), package.note.clone());
            record.package = Some(Label { checksum, note, counts: *counts });
            result = Some(&package.bytes[..]);
        }
        Saved::Ended(ending) => record.ending = Some(ending.clone()),
    }
    Ok((serde_json::to_vec(&record)?, result))
}

fn decode(columns: &rusqlite::Row) -> Option<Row> {
    let blob = |index| columns.get_ref(index).ok()?.as_blob_or_null().ok();
    let (record, unit, result) = (blob(2)??, blob(3)?, blob(4)?);
    if checksum(record, unit, result) != blob(5)?? {
        return None;
    }
    let Record { task, package, ending } = serde_json::from_slice(record).ok()?;
    let saved = match package {
        Some(Label { checksum, note, counts }) => {
            Saved::Packed(Arc::new(Package { bytes: result?.into(), checksum, note }), counts)
        }
        None => ending.map_or(Saved::ToCompute, Saved::Ended),
    };
    Some(Row { task, unit: unit.map(Arc::from), saved })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows() -> Vec<(JobId, Row)> {
        let package = Package { bytes: b"result".into(), checksum: "c".into(), note: "n".into() };
        let stages = [
            (None, Saved::ToCompute),
            (Some(&b"the unit"[..]), Saved::ToCompute),
            (Some(b""), Saved::Packed(Arc::new(package), Counts::default())),
            (None, Saved::Ended(Ending::Refused("why".into()))),
        ];
        let row = |(id, (unit, saved)): (JobId, (Option<&[u8]>, _))| {
            let task = Task { name: format!("t{id}"), deadline: None, note: "note".into() };
            (id, Row { task, unit: unit.map(Arc::from), saved })
        };
        (1..).zip(stages).map(row).collect()
    }

    fn filled_folder(facts: Facts) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        let rows = rows().into_iter().map(|(id, row)| (id, Some(row))).collect();
        Store::open(folder.path(), "a").unwrap().0.apply(&Update { rows, facts }).unwrap();
        folder
    }

    #[test]
    fn every_stage_comes_back_for_its_own_source_only() {
        let delay = Some(Delay { from: SystemTime::now(), length: Duration::from_secs(7) });
        let facts = Facts { totals: Totals { units: 3, ..Totals::default() }, delay };
        let folder = filled_folder(facts);
        let other = Store::open(folder.path(), "b").unwrap().1;
        assert_eq!((other.rows, other.foreign), (vec![], vec![1, 2, 3, 4]));
        assert_eq!(other.facts, Facts { delay: None, ..facts });
        let own = Store::open(folder.path(), "a").unwrap().1;
        assert_eq!((own.rows, own.facts), (rows(), facts));
    }

    #[test]
    fn a_flipped_bit_drops_only_its_task() {
        let folder = filled_folder(Facts::default());
        let mut bytes = std::fs::read(folder.path().join(FILE)).unwrap();
        let at = bytes.windows(8).position(|window| window == b"the unit").unwrap();
        bytes[at] ^= 1;
        std::fs::write(folder.path().join(FILE), bytes).unwrap();
        let stored = Store::open(folder.path(), "a").unwrap().1;
        assert_eq!(stored.rows.iter().map(|row| row.0).collect::<Vec<_>>(), [1, 3, 4]);
        assert_eq!(stored.damage.len(), 1);
    }

    #[test]
    fn a_damaged_file_is_set_aside() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(FILE), [7; 5000]).unwrap();
        assert_eq!(Store::open(folder.path(), "a").unwrap().1.damage.len(), 1);
        assert_eq!(std::fs::read(folder.path().join(SET_ASIDE).join(FILE)).unwrap(), [7; 5000]);
    }

    #[test]
    fn a_newer_format_is_refused() {
        let folder = filled_folder(Facts::default());
        let newer = |file: Connection| file.pragma_update(None, "user_version", VERSION + 1);
        Connection::open(folder.path().join(FILE)).and_then(newer).unwrap();
        let error = Store::open(folder.path(), "a").err().unwrap();
        assert!(format!("{error:#}").contains("needs a newer decisieve"));
    }

    #[test]
    fn a_clock_set_back_does_not_lengthen_a_delay() {
        let (from, minute) = (SystemTime::now(), Duration::from_secs(60));
        let delay = Delay { from, length: 5 * minute };
        assert_eq!(delay.left(from + minute), 4 * minute);
        assert_eq!(delay.left(from + 9 * minute), Duration::ZERO);
        assert_eq!(delay.left(from - 9999 * minute), 5 * minute);
    }
}
