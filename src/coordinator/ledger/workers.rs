//! Who is asking: tokens, workers, and the accounts that hold their trust.

use std::time::Instant;

use rusqlite::{Result, params};

use super::trust::{FIRST_RUN, VOUCHED_FOR};
use super::{Event, Ledger, Statements};
use crate::coordinator::status::Trust;
use crate::coordinator::wire::Worker;
use crate::work::Checksum;

/// How a request has shown its right. One id under two credentials is two workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Credential {
    /// It comes from the coordinator's own process.
    Local,
    /// It has the shared token, or needs none.
    Shared,
    /// It has the token that was issued to this account.
    Issued(i64),
}

impl Credential {
    /// The number that stands for it in the ledger.
    pub fn column(self) -> i64 {
        match self {
            Self::Local => -1,
            Self::Shared => 0,
            Self::Issued(account) => account,
        }
    }
}

/// A worker as the ledger knows it.
#[derive(Clone)]
pub(super) struct Member {
    pub number: i64,
    pub id: String,
    pub name: String,
    pub account: i64,
    /// Whether it runs in the coordinator's own process.
    pub is_local: bool,
    pub trust: Trust,
}

impl Member {
    /// Whether two workers count as one party, so that neither can confirm the other.
    pub fn is_same_party(&self, other: &Self) -> bool {
        self.account == other.account || self.id == other.id
    }
}

/// Reads the columns `owed`, `erred` and `banned` of an account.
pub(super) fn trust(row: &rusqlite::Row) -> Result<Trust> {
    Ok(match (row.get("banned")?, row.get::<_, i64>("owed")?, row.get("erred")?) {
        (true, ..) => Trust::Banned,
        (_, ..=0, _) => Trust::Trusted,
        (.., true) => Trust::Suspect,
        _ => Trust::New,
    })
}

impl Ledger {
    /// The account to which the token with this hash was issued, unless it has been revoked.
    pub fn account_of(&self, token: Checksum) -> Result<Option<i64>> {
        self.connection.first("SELECT id FROM accounts WHERE token = ?", [token], |row| row.get(0))
    }

    /// Whether a token has ever been issued.
    pub fn has_tokens(&self) -> Result<bool> {
        self.connection.any("SELECT 1 FROM accounts WHERE name NOT NULL", [])
    }

    pub(super) fn member(&self, number: i64) -> Result<Member> {
        let sql = "SELECT workers.id, workers.name, account, credential < 0, owed, erred, banned
                   FROM workers JOIN accounts ON accounts.id = account WHERE number = ?";
        let member = self.connection.first(sql, [number], |row| {
            let (id, name, account, is_local) =
                (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
            Ok(Member { number, id, name, account, is_local, trust: trust(row)? })
        });
        member?.ok_or(rusqlite::Error::QueryReturnedNoRows)
    }

    /// Finds or adds a worker, and renews its leases.
    pub(super) fn greet(&mut self, worker: &Worker, credential: Credential) -> Result<Member> {
        let Worker { id, name, version, .. } = worker;
        let known = self.connection.first(
            "SELECT number, name = ?3 AND version IS ?4 FROM workers WHERE credential = ?1 AND id = ?2",
            params![credential.column(), id, name, version],
            |row| row.try_into(),
        )?;
        let (number, is_current) = known.map_or_else(|| self.add_worker(id, credential), Ok)?;
        if !is_current {
            let sql = "UPDATE workers SET name = ?, version = ? WHERE number = ?";
            self.connection.run(sql, params![name, version, number])?;
        }
        let sql = "INSERT OR IGNORE INTO contributions (job, worker) VALUES (?, ?)";
        self.connection.run(sql, [self.job, number])?;
        if self.contacts.get(number).is_none() && credential != Credential::Local {
            let verb = if known.is_some() { "is back" } else { "has joined" };
            self.events.push(Event::Joined(format!("the worker {name} (number {number}) {verb}")));
        }
        self.contacts.of(number).heard = Instant::now();
        self.member(number)
    }

    fn add_worker(&self, id: &str, credential: Credential) -> Result<(i64, bool)> {
        let new_account = |owed: i64| {
            self.connection.value("INSERT INTO accounts (owed) VALUES (?) RETURNING id", [owed])
        };
        let account = match credential {
            Credential::Issued(account) => account,
            Credential::Shared => new_account(FIRST_RUN)?,
            // The user's own worker audits itself.
            Credential::Local => new_account(VOUCHED_FOR)?,
        };
        let sql = "INSERT INTO workers (credential, id, account, name) VALUES (?, ?, ?, '')
                   RETURNING number";
        Ok((self.connection.value(sql, params![credential.column(), id, account])?, false))
    }

    pub(super) fn note_devices(&self, worker: i64, devices: &str) -> Result<()> {
        let sql = "UPDATE workers SET devices = ?2 WHERE number = ?1 AND devices IS NOT ?2";
        self.connection.run(sql, params![worker, devices]).map(drop)
    }

    pub(super) fn workers_of(&self, account: i64) -> Result<Vec<i64>> {
        self.connection.column("SELECT number FROM workers WHERE account = ?", [account])
    }
}
