//! Leases. They only keep workers from doing the same unit: a result is taken with or without one.

use std::collections::HashMap;
use std::time::Instant;

use rusqlite::{Result, params};

use super::{Ledger, Statements, count};
use crate::coordinator::wire::{
    LeaseReply, LeaseRequest, MAX_CAUSE_BYTES, MAX_UNITS, Refusal, UnitKey, Worker, clipped,
};
use crate::work::Checksum;

/// A reply takes no further unit once it holds this many bytes of them.
const REPLY_BYTES: i64 = 8 << 20;

const SUSPECT_NOTICE: &str = "a result of this worker was wrong, so the coordinator now computes \
    each of its units again, and gives it one at a time; check the machine with `decisieve selftest`";

pub(crate) struct Grant {
    /// The reply, but for its units.
    pub reply: LeaseReply,
    pub units: Vec<UnitKey>,
    /// The causes of the refusals that were new.
    pub refused: Vec<String>,
}

/// A worker as the ledger knows it.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub number: i64,
    /// One of its results has differed from the coordinator's own.
    pub is_suspect: bool,
}

impl Ledger {
    /// Finds or adds a worker, and renews its leases.
    pub(super) fn greet(&mut self, worker: &Worker) -> Result<Member> {
        self.connection.run(
            "INSERT INTO workers (id, name) VALUES (?1, ?2)
             ON CONFLICT (id) DO UPDATE SET name = ?2 WHERE name != ?2",
            [&worker.id, &worker.name],
        )?;
        let sql = "SELECT number, mismatches > 0 FROM workers WHERE id = ?";
        let found = self.connection.first(sql, [&worker.id], |row| row.try_into())?;
        let (number, is_suspect) = found.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
        self.contacts.insert(number, Instant::now());
        Ok(Member { number, is_suspect })
    }

    /// `scanned` says whether a unit that the ledger lacks is known not to be in the folder.
    pub fn lease(&mut self, request: &LeaseRequest, scanned: bool) -> Result<Grant> {
        let member = self.greet(&request.worker)?;
        let mut refused = Vec::new();
        for refusal in &request.refused {
            refused.extend(self.refuse(&request.worker, refusal)?);
        }
        let mut reply = self.reconcile(member, &request.held, scanned)?;
        let want = if member.is_suspect {
            reply.message = Some(SUSPECT_NOTICE.into());
            let sql = "SELECT 1 FROM units WHERE state = 'leased' AND holder = ?1
                       UNION ALL SELECT 1 FROM recomputable WHERE worker = ?1";
            request.want.min(usize::from(!self.connection.any(sql, [member.number])?))
        } else {
            request.want.min(MAX_UNITS)
        };
        let units = self.grant(member, want)?;
        let sql = "SELECT count FROM tally WHERE kind = 'waiting'";
        reply.waiting = self.connection.first(sql, [], |row| count(row, "count"))?.unwrap_or(0);
        let sql = "SELECT 1 FROM units WHERE state = 'leased' AND holder < ?1
                   UNION ALL SELECT 1 FROM units WHERE state = 'leased' AND holder > ?1";
        let none_left = request.want > 0 && units.is_empty() && reply.waiting == 0;
        reply.all_done = none_left && !self.connection.any(sql, [member.number])?;
        Ok(Grant { reply, units, refused })
    }

    fn refuse(&self, worker: &Worker, refusal: &Refusal) -> Result<Option<String>> {
        let Refusal { name, sha256, cause } = refusal;
        let cause = clipped(cause, MAX_CAUSE_BYTES);
        let cause = format!("{name}.dat: {cause} (said by the worker {})", worker.name);
        let changes = self.connection.run(
            "UPDATE units SET state = 'refused', holder = NULL, cause = ?
             WHERE name = ? AND sha256 = ? AND state IN ('waiting', 'leased')",
            params![cause, name, sha256],
        )?;
        Ok((changes > 0).then_some(cause))
    }

    /// Makes the worker's leases what it says it holds, as far as those units are free.
    fn reconcile(&self, member: Member, held: &[UnitKey], scanned: bool) -> Result<LeaseReply> {
        let lease_seconds = self.lease_time.as_secs_f64();
        let mut reply = LeaseReply { lease_seconds, ..LeaseReply::default() };
        let sql = "SELECT name, sha256, id FROM units WHERE state = 'leased' AND holder = ?";
        let read = |row: &rusqlite::Row| Ok(((row.get(0)?, row.get(1)?), row.get(2)?));
        let mut unclaimed: HashMap<(String, Checksum), i64> =
            self.connection.all(sql, [member.number], read)?.into_iter().collect();
        for UnitKey { name, sha256 } in held {
            if unclaimed.remove(&(name.clone(), *sha256)).is_some() {
                continue;
            }
            let sql = "SELECT id, state FROM units WHERE name = ? AND sha256 = ?";
            let found: Option<(i64, String)> =
                self.connection.first(sql, params![name, sha256], |row| row.try_into())?;
            match found.as_ref().map(|(id, state)| (*id, state.as_str())) {
                Some((id, "waiting")) if !member.is_suspect => self.assign(id, member)?,
                Some((_, "waiting" | "leased")) => reply.reassigned.push(name.clone()),
                None | Some((_, "removed")) if !scanned => {}
                _ => reply.obsolete.push(name.clone()),
            }
        }
        for id in unclaimed.into_values() {
            let sql = "UPDATE units SET state = 'waiting', holder = NULL WHERE id = ?";
            self.connection.run(sql, [id])?;
        }
        Ok(reply)
    }

    fn grant(&self, member: Member, want: usize) -> Result<Vec<UnitKey>> {
        let waiting: Vec<(i64, String, Checksum, i64)> = self.connection.all(
            "SELECT id, name, sha256, bytes FROM units INDEXED BY waiting_units
             WHERE state = 'waiting' ORDER BY id LIMIT ?",
            [want as i64],
            |row| row.try_into(),
        )?;
        let (mut units, mut total) = (Vec::new(), 0);
        for (id, name, sha256, bytes) in waiting {
            if total >= REPLY_BYTES {
                break;
            }
            self.assign(id, member)?;
            units.push(UnitKey { name, sha256 });
            total += bytes;
        }
        Ok(units)
    }

    fn assign(&self, unit: i64, member: Member) -> Result<()> {
        let sql = "UPDATE units SET state = 'leased', holder = ? WHERE id = ?";
        self.connection.run(sql, [member.number, unit]).map(drop)
    }

    pub(super) fn expire_leases(&self, now: Instant) -> Result<()> {
        for holder in self.holders()? {
            let heard = self.contacts.get(&holder).map_or(self.opened, |&at| at.max(self.opened));
            if now.duration_since(heard) > self.lease_time {
                let ended = self.end_leases_of(holder)?;
                tracing::info!("worker number {holder} is silent; leases expired: {ended}");
            }
        }
        Ok(())
    }

    pub fn end_all_leases(&mut self) -> Result<()> {
        self.holders()?.into_iter().try_for_each(|holder| self.end_leases_of(holder).map(drop))
    }

    fn holders(&self) -> Result<Vec<i64>> {
        let sql = "SELECT DISTINCT holder FROM units WHERE state = 'leased'";
        self.connection.all(sql, [], |row| row.get(0))
    }

    pub(super) fn end_leases_of(&self, holder: i64) -> Result<usize> {
        let sql = "UPDATE units SET state = 'waiting', holder = NULL
                   WHERE state = 'leased' AND holder = ?";
        self.connection.run(sql, [holder])
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::coordinator::ledger::{Content, Sighting};

    #[test]
    fn a_renewal_keeps_a_lease_that_would_have_expired() {
        let term = Duration::from_secs(60);
        let mut ledger = Ledger::open(":memory:".as_ref(), term).unwrap();
        let sighting = |name: &str| {
            let content = Ok(Content { sha256: Checksum([0; 32]), bytes: 1 });
            Sighting { name: name.into(), stamp: None, content }
        };
        ledger.record(&["a", "b"].map(sighting)).unwrap();
        let ask = |ledger: &mut Ledger, id: &str, want, held| {
            let worker = Worker { id: id.into(), name: id.into() };
            ledger.lease(&LeaseRequest { worker, want, held, refused: vec![] }, true).unwrap().units
        };
        let lost = ask(&mut ledger, "silent", 1, vec![]);
        let kept = ask(&mut ledger, "busy", 1, vec![]);
        std::thread::sleep(Duration::from_millis(2));
        let between = Instant::now();
        ask(&mut ledger, "busy", 0, kept);
        ledger.expire_leases(between + term).unwrap();
        assert_eq!(ask(&mut ledger, "third", 2, vec![]), lost);
    }
}
