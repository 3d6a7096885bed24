//! Jobs. A job is a folder of units, and no two jobs share a unit or a result.

use std::path::Path;

use anyhow::bail;
use rusqlite::{Connection, Result, params};

use super::{Statements, count};
use crate::coordinator::folder::Folder;
use crate::coordinator::status::Job;
use crate::coordinator::wire::UnitKey;

/// How many of a job's units are looked for in a folder that may be the job's own, moved.
const SAMPLED_UNITS: i64 = 20;

/// Every job, the latest first.
pub(super) fn list(connection: &Connection) -> Result<Vec<Job>> {
    connection.all("SELECT id, folder FROM jobs ORDER BY turn DESC", [], |row| {
        Ok(Job { number: count(row, "id")?, folder: row.get("folder")? })
    })
}

/// Finds or adds the job of a folder, and makes it the latest.
pub(super) fn begin(connection: &Connection, folder: &Folder) -> Result<i64> {
    let path = folder.path().to_string_lossy();
    let jobs = list(connection)?;
    let mut found = jobs.iter().find(|job| job.folder.as_deref() == Some(&path));
    for job in &jobs {
        if found.is_none() && has_moved_to(connection, job, folder)? {
            found = Some(job);
        }
    }
    // A coordinator that goes on with its job can start on a full disk.
    if let Some(job) = found.filter(|&job| *job == jobs[0] && job.folder.as_deref() == Some(&path))
    {
        return Ok(job.number.cast_signed());
    }
    // A lease in one job must not look like a lease in the next.
    connection.run(
        "UPDATE units SET holder = NULL, state = iif(state = 'leased', 'waiting', state)
         WHERE holder NOT NULL AND job IS NOT ?",
        [found.map(|job| job.number.cast_signed())],
    )?;
    let id = found.map_or(jobs.len() as i64 + 1, |job| job.number.cast_signed());
    connection.run(
        "INSERT INTO jobs (id, folder, turn) VALUES (?1, ?2, 0)
         ON CONFLICT (id) DO UPDATE SET folder = ?2",
        params![id, path],
    )?;
    connection.run("UPDATE jobs SET turn = (SELECT max(turn) + 1 FROM jobs) WHERE id = ?", [id])?;
    Ok(id)
}

/// Whether a job's own folder is gone or unknown, and most of its units are in `folder`.
fn has_moved_to(connection: &Connection, job: &Job, folder: &Folder) -> Result<bool> {
    if job.folder.as_ref().is_some_and(|own| Path::new(own).exists()) {
        return Ok(false);
    }
    let sample = connection.all(
        "SELECT name, sha256 FROM units WHERE job = ? AND state != 'removed' AND sha256 NOT NULL
         ORDER BY lot LIMIT ?",
        [job.number.cast_signed(), SAMPLED_UNITS],
        |row| Ok(UnitKey { name: row.get(0)?, sha256: row.get(1)? }),
    )?;
    Ok(2 * sample.iter().filter(|key| folder.text(key).is_ok()).count() > sample.len())
}

/// The job that a user names by its folder or its number, or else the latest, if there is any.
pub(super) fn choose(
    connection: &Connection,
    wanted: Option<&Path>,
) -> anyhow::Result<Option<i64>> {
    let jobs = list(connection)?;
    let Some(wanted) = wanted else { return Ok(jobs.first().map(|job| job.number.cast_signed())) };
    // The folder may be gone.
    let path =
        dunce::canonicalize(wanted).or_else(|_| std::path::absolute(wanted)).unwrap_or_default();
    let has_folder = |job: &&Job| job.folder.as_ref().is_some_and(|own| Path::new(own) == path);
    let has_number = |job: &&Job| *wanted.as_os_str() == *job.number.to_string();
    let Some(job) = jobs.iter().find(has_folder).or_else(|| jobs.iter().find(has_number)) else {
        let known = Vec::from_iter(jobs.iter().map(Job::to_string)).join(", ");
        bail!("the ledger has no job {}; its jobs are: {known}", wanted.display())
    };
    Ok(Some(job.number.cast_signed()))
}
