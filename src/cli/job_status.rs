//! The part of `status` that shows a coordinator's job and its workers.

use std::fmt;
use std::path::Path;

use reqwest::Url;
use serde::Serialize;

use crate::config::settings::TokenPlace;
use crate::coordinator::{self, LedgerFile, Status};
use crate::kinds;
use crate::util::format::{counted, grouped, printable};

/// A coordinator's status. As JSON it is what `/v1/status` gives.
#[derive(Serialize)]
pub(super) struct JobStatus(pub Status);

/// Asks the coordinator at a URL.
pub(super) fn of_url(url: &Url, token: &TokenPlace) -> anyhow::Result<JobStatus> {
    Ok(JobStatus(coordinator::status_at(url, token)?))
}

/// The job with this folder or number, or else the latest. Returns `None` if the state folder has no job.
pub(super) fn of_folder(state: &Path, job: Option<&Path>) -> anyhow::Result<Option<JobStatus>> {
    Ok(coordinator::status_in(&LedgerFile::new(state, kinds::ALL), job)?.map(JobStatus))
}

impl fmt::Display for JobStatus {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let status = &self.0;
        let Status { units, recomputed, .. } = status;
        let mut section = |mut label: &str, lines: Vec<String>| {
            lines.iter().try_for_each(|line| {
                writeln!(out, "{:12}{}", std::mem::take(&mut label), printable(line))
            })
        };
        let served = if status.running { "being served" } else { "not being served" };
        section("Job", vec![format!("{}, {served}", status.job)])?;
        section("Problem", Vec::from_iter(status.problem.clone()))?;
        let done = grouped(units.done);
        let total = counted(units.total, "unit");
        let percent = (100.0 * status.fraction + 1e-9).floor();
        let waiting = grouped(units.waiting);
        let leased = grouped(units.leased);
        let refused = grouped(units.refused);
        section(
            "Progress",
            vec![
                format!("{done} of {total} done, {percent}% of the work. {}", status.outlook()),
                format!("{waiting} waiting, {leased} leased, {refused} refused"),
            ],
        )?;
        let group = |group: &coordinator::GroupProgress| {
            format!("{}: {} of {}", group.name, grouped(group.done), grouped(group.total))
        };
        section("Subfields", status.groups.iter().map(group).collect())?;
        let twice = grouped(recomputed.confirmed);
        let sampled = grouped(status.sampled);
        let due = grouped(recomputed.due);
        let wrong = grouped(recomputed.mismatches);
        section(
            "Checks",
            vec![format!(
                "{twice} computed twice, {sampled} sampled, {due} waiting, {wrong} found wrong"
            )],
        )?;
        section("Job rate", Vec::from_iter(status.running.then(|| status.rate_text(kinds::ALL))))?;
        section("Job hits", vec![grouped(status.polynomials.hits)])?;
        section(
            "Workers",
            status.workers.iter().flat_map(|worker| self.describe(worker)).collect(),
        )?;
        section(
            "Refused",
            status.refused.iter().take(10).map(|unit| unit.cause.clone()).collect(),
        )?;
        section("Other jobs", status.other_jobs.iter().map(ToString::to_string).collect())
    }
}

impl JobStatus {
    /// The lines about one worker: its condition, its work, its machine and any problem.
    fn describe(&self, worker: &coordinator::WorkerStatus) -> Vec<String> {
        let live = |text: String| self.0.running.then_some(text);
        let some =
            |count: u64, what: &str| (count > 0).then(|| format!("{} {what}", grouped(count)));
        let join =
            |parts: &[Option<String>]| Vec::from_iter(parts.iter().flatten().cloned()).join("; ");
        let condition = join(&[live(worker.health_text()), Some(worker.trust_text())]);
        let work = join(&[
            Some(counted(worker.results, "result")),
            some(worker.leased, "leased"),
            some(worker.rejected, "rejected"),
            some(worker.mismatches, "found wrong"),
            Some(worker.rate_text(kinds::ALL))
                .filter(|_| worker.rates.values().any(|&rate| rate > 0.0)),
        ]);
        let machine = join(&[
            worker.devices.clone(),
            worker.version.as_ref().map(|version| format!("version {version}")),
            worker.token.as_ref().map(|name| format!("token {name}")),
        ]);
        let details = [work, machine].into_iter().chain(worker.problem.clone());
        let details = details.filter(|line| !line.is_empty()).map(|line| format!("  {line}"));
        [format!("#{} {}: {condition}", worker.number, worker.name)]
            .into_iter()
            .chain(details)
            .collect()
    }
}
