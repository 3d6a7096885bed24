//! Jobs. A job is a folder of units, and no two jobs share a unit or a result.

use std::path::Path;

use anyhow::bail;
use rusqlite::{Connection, Result, params};

use super::{Statements, count};
use crate::coordinator::folder::{Folder, identity_of};
use crate::coordinator::status::Job;
use crate::coordinator::wire::UnitKey;
use crate::work::Kinds;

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
    let (path, identity) = (folder.path().to_string_lossy(), identity_of(folder.path()));
    let jobs = list(connection)?;
    let mut found = with_identity(connection, &jobs, identity)?;
    let is_known = found.is_some() || identity.is_none();
    if found.is_none()
        && let Some(job) = jobs.iter().find(|job| job.folder.as_deref() == Some(&path))
    {
        // A new folder in the old one's place goes on with its job only if they share a unit.
        let [shared, sampled] = shared_units(connection, job, folder)?;
        found = (is_known || shared > 0 || sampled == 0).then_some(job);
    }
    for job in &jobs {
        if found.is_none() && has_moved_to(connection, job, folder)? {
            found = Some(job);
        }
    }
    // A coordinator that goes on with its job can start on a full disk.
    if is_known
        && let Some(job) =
            found.filter(|&job| *job == jobs[0] && job.folder.as_deref() == Some(&path))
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
        "INSERT INTO jobs (id, folder, identity, turn) VALUES (?1, ?2, ?3, 0)
         ON CONFLICT (id) DO UPDATE SET folder = ?2, identity = ?3",
        params![id, path, identity],
    )?;
    connection.run("UPDATE jobs SET turn = (SELECT max(turn) + 1 FROM jobs) WHERE id = ?", [id])?;
    Ok(id)
}

fn with_identity<'a>(
    connection: &Connection,
    jobs: &'a [Job],
    identity: Option<i64>,
) -> Result<Option<&'a Job>> {
    let ids: Vec<i64> = connection.column("SELECT id FROM jobs WHERE identity = ?", [identity])?;
    Ok(jobs.iter().find(|job| ids.contains(&job.number.cast_signed())))
}

/// Whether a job's own folder is gone or unknown, and most of its units are in `folder`.
fn has_moved_to(connection: &Connection, job: &Job, folder: &Folder) -> Result<bool> {
    if job.folder.as_ref().is_some_and(|own| Path::new(own).exists()) {
        return Ok(false);
    }
    let [shared, sampled] = shared_units(connection, job, folder)?;
    Ok(2 * shared > sampled)
}

/// How many of a sample of a job's units are in `folder`, and the size of the sample.
fn shared_units(connection: &Connection, job: &Job, folder: &Folder) -> Result<[usize; 2]> {
    let sample = connection.all(
        "SELECT name, sha256 FROM units WHERE job = ? AND state != 'removed' AND sha256 NOT NULL
         ORDER BY lot LIMIT ?",
        [job.number.cast_signed(), SAMPLED_UNITS],
        |row| Ok(UnitKey { name: row.get(0)?, sha256: row.get(1)? }),
    )?;
    Ok([sample.iter().filter(|key| folder.text(key).is_ok()).count(), sample.len()])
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
    let named = with_identity(connection, &jobs, identity_of(&path))?;
    let named = named.or_else(|| jobs.iter().find(has_folder));
    let Some(job) = named.or_else(|| jobs.iter().find(has_number)) else {
        let known = Vec::from_iter(jobs.iter().map(Job::to_string)).join(", ");
        bail!("the ledger has no job {}; its jobs are: {known}", wanted.display())
    };
    Ok(Some(job.number.cast_signed()))
}

/// The folder of the job that [`choose`] gave for `wanted`, unless it is gone or a later job's.
/// It is only for comparing files, so it knows no kind.
pub(super) fn folder_of(
    connection: &Connection,
    id: i64,
    wanted: Option<&Path>,
) -> Result<Option<Folder>> {
    let jobs = list(connection)?;
    let Some(place) = jobs.iter().position(|job| job.number.cast_signed() == id) else {
        return Ok(None);
    };
    let stored = jobs[place].folder.as_ref();
    let stored =
        stored.filter(|&own| jobs[..place].iter().all(|job| job.folder.as_ref() != Some(own)));
    let named = wanted.filter(|wanted| *wanted.as_os_str() != *id.to_string());
    let path = named.or(stored.map(Path::new));
    Ok(path.and_then(|path| Folder::open(path, Kinds(&[])).ok()))
}
