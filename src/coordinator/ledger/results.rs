//! Taking uploaded results into the ledger, and comparing two results of one unit.

use std::io::Write;
use std::time::Instant;

use flate2::{Compression, write::ZlibEncoder};
use rusqlite::{Result, params};

use super::status::LISTED;
use super::trust::COORDINATOR;
use super::workers::{Credential, Member};
use super::{Event, Ledger, Statements};
use crate::coordinator::status::Trust;
use crate::coordinator::wire::{Receipt, Submission, UnitKey, Worker};
use crate::work::{Checksum, Counts, Outcome};

/// A result that agrees with itself, and that its unit does not contradict, ready to be stored.
pub(crate) struct CheckedResult {
    pub key: UnitKey,
    pub sha256: Checksum,
    /// Why it was not checked against its unit, if it was not. Then it is never stored.
    pub skipped: Option<String>,
    kind: &'static str,
    counts: Counts,
    work: u64,
    device: String,
    elapsed_ms: u32,
    first_hits: String,
    report: Vec<u8>,
}

impl CheckedResult {
    pub fn new<R>(submission: Submission<R>, outcome: &Outcome) -> Self {
        let first_hits = Vec::from_iter(outcome.hits().take(LISTED).map(|hit| hit.to_string()));
        Self {
            key: UnitKey { name: submission.name, sha256: outcome.unit_checksum() },
            sha256: outcome.checksum(),
            skipped: None,
            kind: outcome.kind().name(),
            counts: outcome.counts(),
            work: outcome.work(),
            device: submission.device,
            elapsed_ms: submission.elapsed_ms,
            first_hits: first_hits.join("\n"),
            report: compress(&outcome.report_text()),
        }
    }
}

pub(super) fn compress(report: &str) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(report.as_bytes()).and_then(|()| encoder.finish()).expect("memory takes all")
}

/// Why an uploaded result failed its checks.
pub(crate) struct Rejection {
    pub cause: String,
    /// Whether the result was false, and not merely unreadable.
    pub proves_error: bool,
}

/// The result that a unit has.
struct Standing {
    id: i64,
    unit: i64,
    sha256: Checksum,
    is_confirmed: bool,
    /// Whether the coordinator has computed it, which no worker's word outweighs.
    is_certain: bool,
}

impl Ledger {
    /// Gives a receipt for each result of an upload, unless the worker is banned. `share` of the
    /// new results are drawn to be computed again. `scanned` is as for [`Ledger::lease`].
    pub fn take_upload(
        &mut self,
        (worker, credential): (&Worker, Credential),
        results: Vec<std::result::Result<CheckedResult, Rejection>>,
        share: f64,
        scanned: bool,
    ) -> Result<Option<Vec<Receipt>>> {
        let Member { number, trust, .. } = self.greet(worker, credential)?;
        if trust == Trust::Banned {
            return Ok(None);
        }
        self.contacts.of(number).progressed = Instant::now();
        let take = |result| {
            // Each result may change the worker's trust.
            let member = self.member(number)?;
            let receipt = match result {
                Ok(result) => self.take_result(&member, &result, share, scanned)?,
                Err(Rejection { cause, proves_error }) => {
                    if proves_error {
                        self.distrust(&member, "sent a false result")?;
                    }
                    Receipt::Rejected { cause }
                }
            };
            if matches!(receipt, Receipt::Rejected { .. }) {
                let sql =
                    "UPDATE contributions SET rejected = rejected + 1 WHERE job = ? AND worker = ?";
                self.connection.run(sql, [self.job, number])?;
            }
            Ok(receipt)
        };
        results.into_iter().map(take).collect::<Result<_>>().map(Some)
    }

    fn take_result(
        &mut self,
        by: &Member,
        result: &CheckedResult,
        share: f64,
        scanned: bool,
    ) -> Result<Receipt> {
        let UnitKey { name, sha256 } = &result.key;
        let standing = self.standing(&result.key)?;
        if let Some(standing) = &standing
            && (standing.sha256 == result.sha256 || result.skipped.is_none())
        {
            return self.compare(by, result, standing);
        }
        let unit = self.find_unit(name)?;
        let present = unit.as_ref().filter(|unit| unit.has_content(*sha256));
        Ok(match (&result.skipped, present) {
            (None, Some(unit)) => {
                let review = match by.trust {
                    _ if fastrand::f64() < share => "due",
                    Trust::Trusted => "accepted",
                    _ => "probation",
                };
                self.insert(unit.id, by.number, result, review)?;
                let CheckedResult { kind, work, counts: Counts { inspected, .. }, .. } = *result;
                let (worker, estimate) = (by.number, unit.estimate);
                self.events.push(Event::Accepted { worker, kind, inspected, work, estimate });
                accepted(result)
            }
            (None, None) => {
                Receipt::Later { cause: format!("{name}: the folder is still being read") }
            }
            (Some(_), None)
                if scanned && !unit.as_ref().is_some_and(|unit| self.may_come_back(unit)) =>
            {
                let cause = format!("{name}: the folder has no unit with this name and checksum");
                Receipt::Rejected { cause }
            }
            // The file is away, or the ledger and the folder disagree until the next scan.
            (Some(cause), _) => Receipt::Later { cause: cause.clone() },
        })
    }

    /// Takes a further result of a unit as a check of the standing one.
    fn compare(&mut self, by: &Member, new: &CheckedResult, old: &Standing) -> Result<Receipt> {
        let (name, agrees) = (&new.key.name, new.sha256 == old.sha256);
        let rejected = Receipt::Rejected {
            cause: format!("{name}: the result differs from the recomputed one"),
        };
        let later = Receipt::Later {
            cause: format!("{name}: another result differs, so the unit is being recomputed"),
        };
        if agrees && old.is_confirmed {
            return Ok(accepted(new));
        }
        if old.is_certain {
            return self.blame(by.number, old.unit, new.sha256).map(|()| rejected);
        }
        self.end_lease(old.unit, by.number)?;
        let (own, others): (Vec<_>, Vec<_>) =
            self.answers(old.id)?.into_iter().partition(|(member, _)| member.is_same_party(by));
        if own.iter().any(|(_, sha256)| *sha256 == new.sha256) {
            // A repeated upload is no further evidence.
            return Ok(match (agrees, old.is_confirmed) {
                (true, _) => accepted(new),
                (_, true) => rejected,
                _ => later,
            });
        }
        self.add_check(old.id, by.number, new)?;
        let backers = others.iter().filter(|(_, sha256)| *sha256 == new.sha256).count();
        let has_majority = backers > 0 && 2 * backers >= others.len();
        if by.trust == Trust::Trusted && own.is_empty() && has_majority {
            return self.decide(old, new, by.number).map(|()| accepted(new));
        }
        if !agrees {
            self.set_review(old.id, "disputed")?;
        }
        if !own.is_empty() {
            self.distrust(by, &format!("gave two different results for {name}"))?;
        }
        Ok(if agrees { accepted(new) } else { later })
    }

    /// Confirms a unit's result with the coordinator's own, or replaces it.
    pub fn take_own_result(&mut self, own: &CheckedResult) -> Result<()> {
        let Some(old) = self.standing(&own.key)? else { return Ok(()) };
        self.decide(&old, own, COORDINATOR)?;
        let sql = "UPDATE results SET own_device = ? WHERE unit = ? AND unit_sha256 = ?
                   AND review != 'withdrawn'";
        self.connection.run(sql, params![own.device, old.unit, own.key.sha256]).map(drop)
    }

    /// Makes `right` the unit's confirmed result.
    fn decide(&mut self, old: &Standing, right: &CheckedResult, confirmer: i64) -> Result<()> {
        if right.sha256 == old.sha256 {
            return self.confirm(old.id, confirmer);
        }
        let author = match confirmer {
            COORDINATOR => self.greet(&Worker::local("", "coordinator"), Credential::Local)?.number,
            worker => worker,
        };
        self.set_review(old.id, "withdrawn")?;
        let new = self.insert(old.unit, author, right, "due")?;
        // The old result and its checks become checks of the new one, to be blamed or credited.
        self.connection.run(
            "INSERT OR IGNORE INTO checks
             SELECT ?2, worker, sha256, device FROM results WHERE id = ?1 UNION ALL
             SELECT ?2, worker, sha256, device FROM checks WHERE result = ?1",
            [old.id, new],
        )?;
        self.confirm(new, confirmer)
    }

    /// Who has computed a result's unit, its own worker included, and what each got.
    fn answers(&self, result: i64) -> Result<Vec<(Member, Checksum)>> {
        self.connection.all(
            "SELECT worker, sha256 FROM results WHERE id = ?1 UNION
             SELECT worker, sha256 FROM checks WHERE result = ?1",
            [result],
            |row| Ok((self.member(row.get(0)?)?, row.get(1)?)),
        )
    }

    fn add_check(&mut self, result: i64, worker: i64, check: &CheckedResult) -> Result<()> {
        let values = params![result, worker, check.sha256, check.device];
        self.connection.run("INSERT INTO checks VALUES (?, ?, ?, ?)", values)?;
        self.contacts.of(worker).add_work(check.kind, check.work);
        Ok(())
    }

    /// Whether the result with this checksum stands for a unit.
    pub fn has_result(&self, key: &UnitKey, sha256: Checksum) -> Result<bool> {
        Ok(self.standing(key)?.is_some_and(|standing| standing.sha256 == sha256))
    }

    fn standing(&self, key: &UnitKey) -> Result<Option<Standing>> {
        self.connection.first(
            "SELECT standing.id, unit, standing.sha256, review = 'confirmed', confirmer IS ?
             FROM units JOIN standing ON unit = units.id
             WHERE units.job = ? AND name = ? AND unit_sha256 = ?",
            params![COORDINATOR, self.job, key.name, key.sha256],
            |row| {
                let (id, unit, sha256, is_confirmed, by_coordinator): (_, _, _, bool, bool) =
                    row.try_into()?;
                let is_certain = is_confirmed && by_coordinator;
                Ok(Standing { id, unit, sha256, is_confirmed, is_certain })
            },
        )
    }

    fn insert(&self, unit: i64, worker: i64, result: &CheckedResult, review: &str) -> Result<i64> {
        let CheckedResult { key, sha256, device, elapsed_ms, counts, .. } = result;
        let [inspected, flagged, irreducible, hits] =
            [counts.inspected, counts.flagged, counts.irreducible, counts.hits]
                .map(|count| i64::try_from(count).unwrap_or(i64::MAX));
        self.connection.run(
            "INSERT INTO results (job, unit, unit_sha256, sha256, review, released, worker, device,
                                  elapsed_ms, inspected, flagged, irreducible, hits)
             VALUES (?, ?, ?, ?, ?, ?5 = 'accepted', ?, ?, ?, ?, ?, ?, ?)",
            params![
                self.job,
                unit,
                key.sha256,
                sha256,
                review,
                worker,
                device,
                elapsed_ms,
                inspected,
                flagged,
                irreducible,
                hits
            ],
        )?;
        let id = self.connection.last_insert_rowid();
        let values = params![id, result.first_hits, result.report];
        self.connection.run("INSERT INTO reports VALUES (?, ?, ?)", values)?;
        if self.contacts.get(worker).is_none_or(|contact| contact.report.devices.is_empty()) {
            self.note_devices(worker, device)?;
        }
        Ok(id)
    }
}

fn accepted(result: &CheckedResult) -> Receipt {
    Receipt::Accepted { name: result.key.name.clone(), sha256: result.sha256 }
}
