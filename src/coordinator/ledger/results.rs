//! Taking results into the ledger, and withdrawing those of a worker that was wrong.

use std::fmt;

use rusqlite::{Result, params};

use super::leases::Member;
use super::{Ledger, Statements, packing};
use crate::coordinator::wire::{Receipt, Submission, UnitKey, Worker};
use crate::work::Checksum;

/// A result that agrees with itself, and that its unit does not contradict.
pub(crate) struct Claim {
    /// Its flagged polynomials have moved to `packed`.
    submission: Submission,
    packed: Vec<u8>,
    evidence: Evidence,
}

pub(crate) enum Evidence {
    /// Its polynomials were checked against the unit.
    Checked,
    /// The unit could not be read, for this reason.
    NoUnit(String),
}

impl Claim {
    pub fn new(mut submission: Submission, evidence: Evidence) -> Self {
        let packed = packing::pack(&std::mem::take(&mut submission.report.flagged));
        Self { submission, packed, evidence }
    }
}

/// A receipt, and what follows from it.
pub(crate) struct Verdict {
    pub receipt: Receipt,
    /// The result's count, if it was not in the ledger before.
    pub newly_inspected: Option<u64>,
    /// Whether the unit has become due to be recomputed.
    pub recompute: bool,
    pub conviction: Option<Conviction>,
}

impl From<Receipt> for Verdict {
    fn from(receipt: Receipt) -> Self {
        Self { receipt, newly_inspected: None, recompute: false, conviction: None }
    }
}

/// A worker's result differed from the coordinator's own.
pub(crate) struct Conviction {
    unit: String,
    worker: String,
    withdrawn: usize,
}

impl fmt::Display for Conviction {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { unit, worker, withdrawn } = self;
        write!(
            out,
            "mismatch: the worker {worker} gave a wrong result for {unit}; the recomputed one \
             stands, {withdrawn} more of its units will be done again, and from now on all its \
             results are recomputed"
        )
    }
}

/// The result that a unit has.
struct Standing {
    id: i64,
    unit: i64,
    sha256: Checksum,
    worker: i64,
    is_confirmed: bool,
}

impl Ledger {
    /// Judges an upload, in which an error is a result that was found false. `share` of the new
    /// results become due to be recomputed. `scanned` is as for [`Ledger::lease`].
    pub fn judge(
        &mut self,
        worker: &Worker,
        claims: Vec<std::result::Result<Claim, String>>,
        share: f64,
        scanned: bool,
    ) -> Result<Vec<Verdict>> {
        let mut member = self.greet(worker)?;
        let judge = |claim| {
            let due = member.is_suspect || fastrand::f64() < share;
            let verdict = match claim {
                Ok(claim) => self.judge_claim(member, &claim, due, scanned)?,
                Err(cause) => Receipt::Rejected { cause }.into(),
            };
            member.is_suspect |= verdict.conviction.is_some();
            if matches!(verdict.receipt, Receipt::Rejected { .. }) {
                let sql = "UPDATE workers SET rejected = rejected + 1 WHERE number = ?";
                self.connection.run(sql, [member.number])?;
            }
            Ok(verdict)
        };
        claims.into_iter().map(judge).collect()
    }

    fn judge_claim(&self, by: Member, claim: &Claim, due: bool, scanned: bool) -> Result<Verdict> {
        let Submission { name, report, .. } = &claim.submission;
        let accepted = Receipt::Accepted { name: name.clone(), sha256: report.sha256 };
        let standing = self.standing(claim)?;
        if standing.as_ref().is_some_and(|standing| standing.sha256 == report.sha256) {
            return Ok(accepted.into());
        }
        let unit: Option<i64> = self.connection.first(
            "SELECT id FROM units WHERE name = ? AND sha256 = ? AND state != 'removed'",
            params![name, report.unit_sha256],
            |row| row.get(0),
        )?;
        Ok(match (&claim.evidence, unit, standing) {
            (Evidence::Checked, Some(unit), None) => {
                self.insert(unit, by.number, claim, if due { "due" } else { "checked" })?;
                let newly_inspected = Some(report.counts.inspected);
                Verdict { newly_inspected, recompute: due, ..accepted.into() }
            }
            (Evidence::Checked, Some(_), Some(standing)) => self.dispute(name, by, &standing)?,
            (Evidence::NoUnit(_), None, _) if scanned => {
                let cause = format!("{name}: the folder has no unit with this name and checksum");
                Receipt::Rejected { cause }.into()
            }
            // The ledger and the folder disagree, which a scan will mend.
            (Evidence::NoUnit(cause), ..) => Receipt::Later { cause: cause.clone() }.into(),
            (Evidence::Checked, None, _) => {
                Receipt::Later { cause: format!("{name}: the folder is still being read") }.into()
            }
        })
    }

    /// Two results of one unit differ, and only the coordinator's own can decide between them.
    fn dispute(&self, name: &str, challenger: Member, standing: &Standing) -> Result<Verdict> {
        if standing.is_confirmed {
            let cause = format!("{name}: the result differs from the recomputed one");
            let conviction = Some(self.convict(challenger.number, name)?);
            return Ok(Verdict { conviction, ..Receipt::Rejected { cause }.into() });
        }
        self.review(standing.id, "due")?;
        let cause = format!("{name}: another result differs, so the unit is being recomputed");
        Ok(Verdict { recompute: true, ..Receipt::Later { cause }.into() })
    }

    /// The oldest result that is due to be recomputed.
    pub fn next_due(&self) -> Result<Option<UnitKey>> {
        let sql = "SELECT name, unit_sha256 FROM recomputable ORDER BY id LIMIT 1";
        self.connection.first(sql, [], |row| Ok(UnitKey { name: row.get(0)?, sha256: row.get(1)? }))
    }

    /// Confirms a unit's result with the coordinator's own, or replaces it.
    pub fn settle(&mut self, own: &Claim) -> Result<Option<Conviction>> {
        let Some(standing) = self.standing(own)? else { return Ok(None) };
        if standing.sha256 == own.submission.report.sha256 {
            return self.review(standing.id, "confirmed").map(|()| None);
        }
        self.review(standing.id, "withdrawn")?;
        let coordinator = self.greet(&Worker { id: String::new(), name: "coordinator".into() })?;
        self.insert(standing.unit, coordinator.number, own, "confirmed")?;
        self.convict(standing.worker, &own.submission.name).map(Some)
    }

    /// Nothing that rests on this worker's word alone is kept. What is due will be recomputed.
    fn convict(&self, worker: i64, unit: &str) -> Result<Conviction> {
        let sql = "UPDATE results SET review = 'withdrawn' WHERE worker = ? AND review = 'checked'";
        let withdrawn = self.connection.run(sql, [worker])?;
        self.end_leases_of(worker)?;
        let sql = "UPDATE workers SET mismatches = mismatches + 1 WHERE number = ? RETURNING name";
        let name = self.connection.first(sql, [worker], |row| row.get(0))?;
        Ok(Conviction { unit: unit.into(), worker: name.unwrap_or_default(), withdrawn })
    }

    fn standing(&self, claim: &Claim) -> Result<Option<Standing>> {
        self.connection.first(
            "SELECT standing.id, unit, standing.sha256, worker, review = 'confirmed'
             FROM units JOIN standing ON unit = units.id WHERE name = ? AND unit_sha256 = ?",
            params![claim.submission.name, claim.submission.report.unit_sha256],
            |row| {
                let (id, unit, sha256, worker, is_confirmed) = row.try_into()?;
                Ok(Standing { id, unit, sha256, worker, is_confirmed })
            },
        )
    }

    fn review(&self, result: i64, review: &str) -> Result<()> {
        let sql = "UPDATE results SET review = ?2 WHERE id = ?1 AND review != ?2";
        self.connection.run(sql, params![result, review]).map(drop)
    }

    fn insert(&self, unit: i64, worker: i64, claim: &Claim, review: &str) -> Result<()> {
        let Submission { device, elapsed_ms, report, .. } = &claim.submission;
        let counts = report.counts;
        let [inspected, flagged, irreducible, hits] =
            [counts.inspected, counts.flagged, counts.irreducible, counts.hits]
                .map(u64::cast_signed);
        self.connection.run(
            "INSERT INTO results (unit, unit_sha256, sha256, review, worker, device, elapsed_ms,
                                  inspected, flagged, irreducible, hits)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                unit,
                report.unit_sha256,
                report.sha256,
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
        let field = report.field;
        self.connection.run(
            "INSERT INTO polynomials VALUES (last_insert_rowid(), ?, ?, ?, ?)",
            params![field.w_trace, field.w_norm, report.hits.join("\n"), claim.packed],
        )?;
        Ok(())
    }
}
