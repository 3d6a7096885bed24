//! The ledger's record of the folder.

use rusqlite::{Result, params};

use super::{Ledger, Statements};
use crate::work::Checksum;

/// A file, as a scan found it.
pub(crate) struct Sighting {
    pub name: String,
    pub stamp: Option<i64>,
    /// An error gives the file, the place and the cause.
    pub content: std::result::Result<Content, String>,
}

pub(crate) struct Content {
    pub sha256: Checksum,
    pub bytes: usize,
}

/// What sightings told that was not known.
#[derive(Default)]
pub(crate) struct News {
    pub changes: usize,
    /// Causes.
    pub refused: Vec<String>,
    /// The names of units that were done with another content.
    pub replaced: Vec<String>,
}

impl Ledger {
    /// The next names that are thought to be in the folder, in order, with their stamps.
    pub fn stamps_after(&self, name: &str, most: usize) -> Result<Vec<(String, Option<i64>)>> {
        self.connection.all(
            "SELECT name, stamp FROM units WHERE name > ? AND state != 'removed'
             ORDER BY name LIMIT ?",
            params![name, most as i64],
            |row| row.try_into(),
        )
    }

    /// Takes units out of the work, until a scan finds them again. Their results stay.
    pub fn remove(&mut self, names: &[String]) -> Result<()> {
        names.iter().try_for_each(|name| {
            let sql = "UPDATE units
                       SET state = 'removed', stamp = NULL, holder = NULL, result = NULL, cause = NULL
                       WHERE name = ?";
            self.connection.run(sql, [name]).map(drop)
        })
    }

    /// Makes the next scan read the refused units again: this may be a newer program, and each run
    /// should say what it leaves out.
    pub fn forget_refusals(&mut self) -> Result<()> {
        let sql = "UPDATE units SET state = 'removed', stamp = NULL, cause = NULL
                   WHERE state = 'refused'";
        self.connection.run(sql, []).map(drop)
    }

    pub fn record(&mut self, sightings: &[Sighting]) -> Result<News> {
        let mut news = News::default();
        for sighting in sightings {
            self.record_one(sighting, &mut news)?;
        }
        Ok(news)
    }

    fn record_one(&self, sighting: &Sighting, news: &mut News) -> Result<()> {
        let Sighting { name, stamp, content } = sighting;
        let (content, cause) = (content.as_ref().ok(), content.as_ref().err());
        let sha256 = content.map(|content| content.sha256);
        let bytes = content.map(|content| content.bytes as i64);
        let known: Option<(i64, bool, Option<i64>, bool)> = self.connection.first(
            "SELECT id,
                    state != 'removed' AND sha256 IS ?2 AND (?2 NOTNULL OR cause IS ?3),
                    (SELECT id FROM standing WHERE unit = units.id AND unit_sha256 = ?2),
                    EXISTS (SELECT 1 FROM standing
                            WHERE unit = units.id AND unit_sha256 = units.sha256)
             FROM units WHERE name = ?1",
            params![name, sha256, cause],
            |row| row.try_into(),
        )?;
        let (id, is_same, result, was_done) = known.unwrap_or_default();
        if is_same {
            let sql = "UPDATE units SET stamp = ?2 WHERE id = ?1 AND stamp IS NOT ?2";
            return self.connection.run(sql, params![id, stamp]).map(drop);
        }
        let state = match cause {
            Some(_) => "refused",
            None if result.is_some() => "done",
            None => "waiting",
        };
        self.connection.run(
            "INSERT INTO units (name, state, sha256, bytes, stamp, cause)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT (name) DO UPDATE
             SET state = ?2, sha256 = ?3, bytes = ?4, stamp = ?5, cause = ?6, result = ?7,
                 holder = NULL",
            params![name, state, sha256, bytes, stamp, cause, result],
        )?;
        news.changes += 1;
        news.refused.extend(cause.cloned());
        if was_done && state == "waiting" {
            news.replaced.push(name.clone());
        }
        Ok(())
    }
}
