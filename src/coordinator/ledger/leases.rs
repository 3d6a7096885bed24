//! Leases. They only keep workers from doing the same unit: a result is taken with or without one.

use std::collections::HashSet;
use std::time::Instant;

use rusqlite::{Result, params};

use super::workers::{Credential, Member};
use super::{Event, Ledger, Statements};
use crate::coordinator::status::Trust;
use crate::coordinator::wire::{
    LeaseReply, LeaseRequest, MAX_CAUSE_BYTES, MAX_UNITS, Refusal, UnitKey, clipped,
};
use crate::util::format::counted;
use crate::work::Checksum;

/// A reply takes no further unit once it holds this many bytes of them.
const REPLY_BYTES: i64 = 8 << 20;
/// After this many lease terms without a sign of progress, a worker's units go to any worker that
/// has nothing else to do. The first result counts, so a slow worker loses nothing.
const STALLED_TERMS: u32 = 5;

const SUSPECT_NOTICE: &str = "a result of this worker was wrong, so each of its units is now \
    computed again, and it gets one at a time; check the machine with `decisieve selftest`";
const COPY_NOTICE: &str = "another worker has the same id, so the two end each other's leases; \
    stop this one, and delete the file worker-id in its state folder";

/// A unit to lease: its row, its name, its SHA-256 and its size.
pub(super) type Candidate = (i64, String, Checksum, i64);

#[derive(Default)]
pub(crate) struct Grant {
    /// The reply, but for its units. Its `all_done` does not yet allow for the folder.
    pub reply: LeaseReply,
    pub units: Vec<UnitKey>,
}

impl Ledger {
    /// Answers a lease request, unless the worker is banned. `scanned` says whether a unit that
    /// the ledger lacks is known not to be in the folder.
    pub fn lease(
        &mut self,
        request: &LeaseRequest,
        credential: Credential,
        scanned: bool,
    ) -> Result<Option<Grant>> {
        let member = self.greet(&request.worker, credential)?;
        if member.trust == Trust::Banned {
            return Ok(None);
        }
        let lease_seconds = self.lease_time.as_secs_f64();
        let mut reply = LeaseReply { lease_seconds, ..LeaseReply::default() };
        let session = request.worker.session.as_ref();
        if self.contacts.of(member.number).is_copy(session.unwrap_or(&member.name)) {
            if session.is_some() {
                self.events.push(Event::Warning(format!(
                    "the worker {} has a copy of the state folder of worker number {}, and gets \
                     an id of its own",
                    member.name, member.number
                )));
                reply.id_in_use = true;
                return Ok(Some(Grant { reply, units: Vec::new() }));
            }
            reply.message = Some(COPY_NOTICE.into());
        }
        self.hear_news(&member, request)?;
        self.reconcile(&member, &request.held, scanned, &mut reply)?;
        let mut want = request.want.min(MAX_UNITS);
        if member.trust == Trust::Suspect {
            reply.message = Some(SUSPECT_NOTICE.into());
            want = want.min(usize::from(!self.has_unit_under_way(&member)?));
        }
        let mut units = self.grant(&member, &request.kinds, want)?;
        if units.is_empty() && want > 0 && self.end_stalled_leases(&member)? {
            units = self.grant(&member, &request.kinds, want)?;
        }
        let is_left = self.describe_rest(&request.kinds, &mut reply)?;
        let sql =
            "SELECT 1 FROM units WHERE holder < ?1 UNION ALL SELECT 1 FROM units WHERE holder > ?1";
        reply.all_done = request.want > 0
            && units.is_empty()
            && !is_left
            && !self.connection.any(sql, [member.number])?;
        Ok(Some(Grant { reply, units }))
    }

    /// Takes in what a request says of the worker, its devices and the units that it refuses.
    fn hear_news(&mut self, member: &Member, request: &LeaseRequest) -> Result<()> {
        let report = request.report.clone().clipped();
        if !report.devices.is_empty() {
            self.note_devices(member.number, &report.devices.join(", "))?;
        }
        let contact = self.contacts.of(member.number);
        contact.hear_report(report);
        contact.asked = (request.want > 0).then(Instant::now).or(contact.asked);
        for label in &request.distrusted {
            self.recall_device(member, label)?;
        }
        request.refused.iter().try_for_each(|refusal| self.refuse(member, refusal))
    }

    /// Keeps a unit from the worker that refuses it. It counts as refused until another takes it.
    fn refuse(&mut self, member: &Member, Refusal { name, sha256, cause }: &Refusal) -> Result<()> {
        let unit = self.find_unit(name)?;
        let Some(unit) = unit.filter(|unit| sha256.is_some_and(|sha256| unit.has_content(sha256)))
        else {
            return Ok(());
        };
        let sql = "INSERT OR IGNORE INTO refusals VALUES (?, ?)";
        if self.connection.run(sql, [unit.id, member.number])? > 0 {
            let cause = clipped(cause, MAX_CAUSE_BYTES);
            let cause = format!("{name}.dat: {cause} (said by the worker {})", member.name);
            self.events.push(Event::Error(format!("refused {cause}")));
            let sql = "UPDATE units SET cause = ?, state = iif(state = 'waiting', 'refused', state)
                       WHERE id = ? AND result IS NULL";
            self.connection.run(sql, params![cause, unit.id])?;
        }
        self.end_lease(unit.id, member.number)
    }

    /// Makes the worker's leases what it says it holds, as far as those units are free.
    fn reconcile(
        &mut self,
        member: &Member,
        held: &[UnitKey],
        scanned: bool,
        reply: &mut LeaseReply,
    ) -> Result<()> {
        let sql = "SELECT id FROM units WHERE holder = ?";
        let mut unclaimed =
            HashSet::<i64>::from_iter(self.connection.column(sql, [member.number])?);
        for UnitKey { name, sha256 } in held {
            let Some(unit) = self.find_unit(name)? else {
                reply.obsolete.extend(scanned.then(|| name.clone()));
                continue;
            };
            let is_present = unit.has_content(*sha256);
            if (is_present && unclaimed.contains(&unit.id)) || self.may_come_back(&unit) {
                unclaimed.remove(&unit.id);
                continue;
            }
            match unit.state.as_str() {
                "waiting" | "refused" if is_present && member.trust != Trust::Suspect => {
                    self.assign(unit.id, member)?
                }
                "waiting" | "refused" | "leased" if is_present => {
                    reply.reassigned.push(name.clone())
                }
                _ => reply.obsolete.push(name.clone()),
            }
        }
        unclaimed.into_iter().try_for_each(|unit| self.end_lease(unit, member.number))
    }

    /// Whether a worker holds a lease, or has a result that waits for its check.
    fn has_unit_under_way(&self, member: &Member) -> Result<bool> {
        self.connection.any(
            "SELECT 1 FROM units WHERE holder = ?1 UNION ALL
             SELECT 1 FROM results CROSS JOIN units ON units.id = unit AND result = results.id
             WHERE worker = ?1 AND review IN ('probation', 'due', 'disputed') AND units.job = ?2",
            [member.number, self.job],
        )
    }

    /// A trusted worker gets checks first, since results wait on them. A new one gets them last.
    fn grant(&mut self, member: &Member, kinds: &[String], want: usize) -> Result<Vec<UnitKey>> {
        if want == 0 {
            return Ok(Vec::new());
        }
        let kinds_json = serde_json::json!(kinds).to_string();
        let mut candidates = Vec::new();
        if member.trust == Trust::Trusted {
            candidates = self.checks_for(member, &kinds_json, want)?;
        }
        candidates.extend(self.refused_by_others(member, &kinds_json, want)?);
        candidates.extend(self.waiting(kinds, want)?);
        if member.trust == Trust::New && candidates.is_empty() {
            candidates = self.checks_for(member, &kinds_json, want)?;
        }
        let (mut units, mut total) = (Vec::new(), 0);
        for (id, name, sha256, bytes) in candidates.into_iter().take(want) {
            if total >= REPLY_BYTES {
                break;
            }
            self.assign(id, member)?;
            self.rates.begin();
            self.contacts.of(member.number).progressed = Instant::now();
            units.push(UnitKey { name, sha256 });
            total += bytes;
        }
        Ok(units)
    }

    /// The first waiting units of each kind, in the order in which they were first seen.
    fn waiting(&self, kinds: &[String], most: usize) -> Result<Vec<Candidate>> {
        let mut units: Vec<Candidate> = Vec::new();
        for kind in HashSet::<&String>::from_iter(kinds) {
            units.extend(self.connection.all(
                "SELECT id, name, sha256, bytes FROM units INDEXED BY waiting_units
                 WHERE job = ? AND kind = ? AND state = 'waiting' ORDER BY id LIMIT ?",
                params![self.job, kind, most as i64],
                |row| Candidate::try_from(row),
            )?);
        }
        units.sort_by_key(|(id, ..)| *id);
        Ok(units)
    }

    fn refused_by_others(
        &self,
        member: &Member,
        kinds: &str,
        most: usize,
    ) -> Result<Vec<Candidate>> {
        self.connection.all(
            "SELECT id, name, sha256, bytes FROM units INDEXED BY refused_units
             WHERE job = ? AND state = 'refused' AND kind IN (SELECT value FROM json_each(?))
               AND sha256 NOT NULL
               AND NOT EXISTS (SELECT 1 FROM refusals WHERE unit = id AND worker = ?)
             LIMIT ?",
            params![self.job, kinds, member.number, most as i64],
            |row| row.try_into(),
        )
    }

    fn assign(&self, unit: i64, member: &Member) -> Result<()> {
        let sql = "UPDATE units SET holder = ?, state = iif(result IS NULL, 'leased', state) WHERE id = ?";
        self.connection.run(sql, [member.number, unit]).map(drop)
    }

    /// Ends a worker's lease of a unit, if it has one.
    pub(super) fn end_lease(&self, unit: i64, holder: i64) -> Result<()> {
        self.connection.run(
            "UPDATE units SET holder = NULL,
                 state = iif(state != 'leased', state, iif(cause IS NULL, 'waiting', 'refused'))
             WHERE id = ? AND holder = ?",
            [unit, holder],
        )?;
        Ok(())
    }

    pub(super) fn end_leases_of(&self, holder: i64) -> Result<usize> {
        let units = self.connection.column("SELECT id FROM units WHERE holder = ?", [holder])?;
        units.iter().try_for_each(|&unit| self.end_lease(unit, holder)).map(|()| units.len())
    }

    /// Says whether there were any. A stalled worker takes back those that nobody else is given.
    fn end_stalled_leases(&self, asking: &Member) -> Result<bool> {
        let limit = self.lease_time.saturating_mul(STALLED_TERMS);
        let mut stalled = self.holders()?;
        stalled.retain(|&holder| {
            let progressed = self.contacts.time(holder, |contact| contact.progressed);
            holder != asking.number && progressed.elapsed() > limit
        });
        stalled.iter().try_for_each(|&holder| self.end_leases_of(holder).map(drop))?;
        Ok(!stalled.is_empty())
    }

    pub(super) fn expire_leases(&mut self, now: Instant) -> Result<()> {
        for holder in self.holders()? {
            let heard = self.contacts.time(holder, |contact| contact.heard);
            if now.duration_since(heard) > self.lease_time {
                let leases = counted(self.end_leases_of(holder)? as u64, "lease");
                let name = self.member(holder)?.name;
                let line =
                    format!("the worker {name} (number {holder}) is silent; expired: {leases}");
                self.events.push(Event::Warning(line));
            }
        }
        Ok(())
    }

    pub fn end_all_leases(&mut self) -> Result<()> {
        self.holders()?.into_iter().try_for_each(|holder| self.end_leases_of(holder).map(drop))
    }

    fn holders(&self) -> Result<Vec<i64>> {
        self.connection.column("SELECT DISTINCT holder FROM units WHERE holder NOT NULL", [])
    }
}
