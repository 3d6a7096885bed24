//! The ledger's part of the status. While a job is unfinished, no query grows with its units.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use rusqlite::{Result, params};

use super::{Ledger, Statements, count, counts, file, jobs, workers};
use crate::coordinator::folder::Folder;
use crate::coordinator::status::{
    GroupProgress, Hit, KindProgress, Recomputed, Status, UnitCounts, WorkerStatus,
};
use crate::coordinator::wire::{self, LeaseReply, Refusal, UnitKey};
use crate::util::format::counted;
use crate::work::Checksum;

const LISTED_WORKERS: usize = 1000;
/// How many hits are listed, and how many refused units.
pub(super) const LISTED: usize = 100;
/// A worker is silent after a lease term, but not before this, since an idle one asks every 10 s.
const LEAST_SILENCE: Duration = Duration::from_secs(15);

/// The units of one kind and group that are in one state.
struct Tally {
    kind: String,
    group: String,
    state: String,
    count: u64,
    /// Their estimated work. A unit with no estimate yet counts as the mean of its kind.
    work: f64,
}

impl Tally {
    fn has_result(&self) -> bool {
        matches!(self.state.as_str(), "unchecked" | "done")
    }

    fn is_to_do(&self) -> bool {
        matches!(self.state.as_str(), "waiting" | "leased")
    }
}

/// How many units there are, how many have a result, and the share of the work that those hold.
fn progress(rows: &[&Tally]) -> (u64, u64, f64) {
    let done = || rows.iter().filter(|row| row.has_result());
    let work: f64 = rows.iter().map(|row| row.work).sum();
    let share = done().fold(0.0, |sum, row| sum + row.work) / work;
    (rows.iter().map(|row| row.count).sum(), done().map(|row| row.count).sum(), share)
}

fn split_by(rows: &[Tally], key: impl Fn(&Tally) -> &str) -> BTreeMap<&str, Vec<&Tally>> {
    let mut parts = BTreeMap::<_, Vec<_>>::new();
    for row in rows.iter().filter(|row| !key(row).is_empty()) {
        parts.entry(key(row)).or_default().push(row);
    }
    parts
}

/// The status of a job in a state folder's ledger, which lacks what only a coordinator can know.
pub(in crate::coordinator) fn stored_status(
    state_dir: &Path,
    job: Option<&Path>,
) -> anyhow::Result<Option<Status>> {
    let Some(connection) = file::open_existing(state_dir)? else { return Ok(None) };
    let Some(id) = jobs::choose(&connection, job)? else { return Ok(None) };
    let folder = jobs::folder_of(&connection, id, job)?;
    Ledger::new(connection, id, Duration::ZERO).status_against(folder.as_ref()).map(Some)
}

impl Ledger {
    /// The status, which is not finished if a scan of the job's folder would find more to do.
    pub(super) fn status_against(&self, folder: Option<&Folder>) -> anyhow::Result<Status> {
        let snapshot = self.connection.unchecked_transaction()?;
        let mut status = self.status()?;
        drop(snapshot);
        if let Some(folder) = folder.filter(|_| status.finished) {
            for name in folder.names()? {
                if !self.has_scanned(folder, name.into())? {
                    (status.scanning, status.finished) = (true, false);
                    break;
                }
            }
        }
        Ok(status)
    }

    fn has_scanned(&self, folder: &Folder, name: String) -> Result<bool> {
        let sql =
            "SELECT stamp, sha256 FROM units WHERE job = ? AND name = ? AND state != 'removed'";
        let row: Option<(Option<i64>, Option<Checksum>)> =
            self.connection.first(sql, params![self.job, name], |row| row.try_into())?;
        Ok(row.is_some_and(|(stamp, sha256)| {
            // A file that could not be read has no stamp, and is counted as refused.
            stamp.is_none() && sha256.is_none()
                || stamp == folder.stamp(&name)
                || sha256.is_some_and(|sha256| !folder.has_changed(&UnitKey { name, sha256 }))
        }))
    }

    fn tally(&self) -> Result<Vec<Tally>> {
        self.connection.all(
            "SELECT kind, heading, state, count,
                    work + (count - estimated) * ifnull(sum(work) OVER kin / sum(estimated) OVER kin, 1)
             FROM tally WHERE job = ? AND count > 0 AND state != 'removed'
             WINDOW kin AS (PARTITION BY kind)",
            [self.job],
            |row| {
                let (kind, group, state) = (row.get(0)?, row.get(1)?, row.get(2)?);
                let count = count(row, "count")?;
                // A unit with nothing to search is still a step of the job.
                let work = row.get::<_, f64>(4)?.max(count as f64);
                Ok(Tally { kind, group, state, count, work })
            },
        )
    }

    /// Tells a worker that knows `kinds` what is waiting, and says whether any unit is waiting or
    /// unchecked.
    pub(super) fn describe_rest(&self, kinds: &[String], reply: &mut LeaseReply) -> Result<bool> {
        let tally = self.tally()?;
        let mut unknown = 0;
        for row in tally.iter().filter(|row| row.state == "waiting") {
            if kinds.contains(&row.kind) {
                reply.waiting += row.count;
                *reply.waiting_work.entry(row.kind.clone()).or_default() += row.work;
            } else {
                unknown += row.count;
            }
        }
        if unknown > 0 && reply.waiting == 0 {
            let units = counted(unknown, "unit");
            let notice = format!("{units} left, of a kind that needs a newer decisieve");
            reply.message.get_or_insert(notice);
        }
        Ok(tally.iter().any(|row| matches!(row.state.as_str(), "waiting" | "unchecked")))
    }

    pub fn status(&self) -> Result<Status> {
        let tally = self.tally()?;
        let in_state =
            |state| tally.iter().filter(|row| row.state == state).map(|row| row.count).sum();
        let [waiting, leased, due, checked, refused]: [u64; 5] =
            ["waiting", "leased", "unchecked", "done", "refused"].map(in_state);
        let (done, total) = (due + checked, waiting + leased + due + checked + refused);
        let read = |row: &rusqlite::Row| Ok((counts(row)?, count(row, "confirmed")?));
        let sums = self.connection.first("SELECT * FROM jobs WHERE id = ?", [self.job], read)?;
        let (polynomials, confirmed) = sums.unwrap_or_default();
        let mut other_jobs = jobs::list(&self.connection)?;
        let is_this = |job: &mut crate::coordinator::Job| job.number.cast_signed() == self.job;
        let job = other_jobs.extract_if(.., is_this).next().unwrap_or_default();
        let mut status = Status {
            version: wire::VERSION,
            job,
            other_jobs,
            finished: waiting + leased + due == 0,
            units: UnitCounts { total, waiting, leased, done, refused },
            polynomials,
            recomputed: Recomputed { due, confirmed, mismatches: 0 },
            rate: self.rates.recent(),
            history: self.rates.history(),
            hits: self.latest_hits()?,
            refused: self.refusals()?,
            ..Status::default()
        };
        if status.finished {
            status.missing = self.missing()?.len() as u64;
        }
        self.add_progress(&tally, &mut status);
        self.add_workers(&mut status)?;
        Ok(status)
    }

    fn add_progress(&self, tally: &[Tally], status: &mut Status) {
        status.seconds_left = Some(0.0);
        for (kind, rows) in split_by(tally, |row| &row.kind) {
            // Work of two kinds cannot be added, so each kind weighs as much as its units count.
            let (total, _, share) = progress(&rows);
            status.fraction += share * total as f64 / status.units.total as f64;
            let to_do = || rows.iter().filter(|row| row.is_to_do());
            let work_left = to_do().fold(0.0, |sum, row| sum + row.work);
            let mean = rows.iter().map(|row| row.work).sum::<f64>() / total as f64;
            if work_left > 0.0 {
                let seconds = work_left / self.rates.estimated(kind, mean);
                status.seconds_left = status.seconds_left.map(|sum| sum + seconds);
            }
            let rate = self.rates.work.of(kind);
            status.kinds.push(KindProgress { name: kind.into(), work_left, rate });
        }
        // With no rate it is infinite.
        status.seconds_left = status.seconds_left.filter(|seconds| *seconds < 1e15);
        for (name, rows) in split_by(tally, |row| &row.group) {
            let (total, done, fraction) = progress(&rows);
            status.groups.push(GroupProgress { name: name.into(), total, done, fraction });
        }
    }

    fn add_workers(&self, status: &mut Status) -> Result<()> {
        let sql = "SELECT number, workers.name AS name, accounts.name AS token, version, devices,
                          workers.id = '' AS is_self, owed, erred, banned,
                          results, inspected, rejected, mismatches,
                          (SELECT count(*) FROM units WHERE holder = number AND job = ?1) AS leased
                   FROM contributions CROSS JOIN workers ON number = worker
                   CROSS JOIN accounts ON accounts.id = account WHERE job = ?1";
        status.workers = self.connection.all(sql, [self.job], |row| {
            let contact = self.contacts.get(row.get("number")?);
            let silence = contact.map(|contact| contact.heard.elapsed());
            let heard = contact.filter(|_| silence <= Some(self.lease_time.max(LEAST_SILENCE)));
            let leased = count(row, "leased")?;
            Ok(WorkerStatus {
                number: count(row, "number")?,
                name: row.get("name")?,
                token: row.get("token")?,
                version: row.get("version")?,
                devices: row.get("devices")?,
                trust: workers::trust(row)?,
                confirmations_needed: count(row, "owed")?,
                seconds_since_contact: silence.map(|silence| silence.as_secs()),
                silent: heard.is_none() && !row.get::<_, bool>("is_self")?,
                state: heard.and_then(|contact| contact.report.state.clone()),
                health: heard.and_then(|contact| contact.report.health.clone()),
                problem: heard.and_then(|contact| contact.report.problem.clone()),
                rates: heard.map(|contact| contact.rates(leased)).unwrap_or_default(),
                leased,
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
            "SELECT name, first_hits FROM results INDEXED BY results_with_hits
             CROSS JOIN units ON units.id = unit
             CROSS JOIN reports ON reports.result = results.id
             WHERE results.job = ? AND results.hits > 0 AND units.result = results.id
             ORDER BY results.id DESC LIMIT ?",
            [self.job, LISTED as i64],
            |row| row.try_into(),
        )?;
        let hits = results.iter().flat_map(|(unit, lines)| {
            lines.lines().map(|line| Hit { unit: unit.clone(), polynomial: line.into() })
        });
        Ok(hits.take(LISTED).collect())
    }

    fn refusals(&self) -> Result<Vec<Refusal>> {
        self.connection.all(
            "SELECT name, sha256, cause FROM units INDEXED BY refused_units
             WHERE job = ? AND state = 'refused' ORDER BY name LIMIT ?",
            [self.job, LISTED as i64],
            |row| Ok(Refusal { name: row.get(0)?, sha256: row.get(1)?, cause: row.get(2)? }),
        )
    }
}
