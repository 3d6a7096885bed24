//! What the coordinator has heard from each worker since it started. None of it is stored.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use crate::coordinator::log_limit::LogLimit;
use crate::coordinator::rates::WorkRates;
use crate::coordinator::wire::WorkerReport;

/// The most sessions that are remembered for one worker.
const MAX_SESSIONS: usize = 1024;
const JOINS_LOGGED_A_MINUTE: u32 = 100;

pub(super) struct Contacts {
    by_number: HashMap<i64, Contact>,
    /// Workers could not be heard before this time.
    pub listening_since: Instant,
    pub joins: LogLimit,
}

pub(super) struct Contact {
    pub heard: Instant,
    /// When it last took a unit, delivered a result or reported progress.
    pub progressed: Instant,
    /// When it last asked for more work.
    pub asked: Option<Instant>,
    pub report: WorkerReport,
    /// The work of its accepted results.
    measured: WorkRates,
    /// The sessions that have used its id, oldest first, and whether each is known to be a copy.
    sessions: Vec<(String, bool)>,
}

impl Contacts {
    pub fn new() -> Self {
        let joins = LogLimit::new(JOINS_LOGGED_A_MINUTE);
        Self { by_number: HashMap::new(), listening_since: Instant::now(), joins }
    }

    pub fn get(&self, worker: i64) -> Option<&Contact> {
        self.by_number.get(&worker)
    }

    pub fn iter(&self) -> impl Iterator<Item = (i64, &Contact)> {
        self.by_number.iter().map(|(&number, contact)| (number, contact))
    }

    /// A worker's contact, which begins now if it has none.
    pub fn of(&mut self, worker: i64) -> &mut Contact {
        self.by_number.entry(worker).or_insert_with(|| Contact {
            heard: Instant::now(),
            progressed: Instant::now(),
            asked: None,
            report: WorkerReport::default(),
            measured: WorkRates::new(),
            sessions: Vec::new(),
        })
    }

    /// One of a worker's times, or the start of listening if that is later.
    pub fn time(&self, worker: i64, which: impl Fn(&Contact) -> Instant) -> Instant {
        self.get(worker).map_or(self.listening_since, which).max(self.listening_since)
    }
}

impl Contact {
    pub fn add_work(&mut self, kind: &'static str, work: u64) {
        self.measured.add(kind, work as f64);
    }

    /// Its work a second by kind: as it says while it holds units, or as its results show if it
    /// says nothing.
    pub fn rates(&self, leased: u64) -> BTreeMap<String, f64> {
        match self.report.health {
            Some(_) if leased == 0 => BTreeMap::new(),
            Some(_) => self.report.rates.clone(),
            None => self.measured.all(),
        }
    }

    pub fn hear_report(&mut self, report: WorkerReport) {
        if report.progress != self.report.progress {
            self.progressed = Instant::now();
        }
        self.report = report;
    }

    /// Notes a request, and says whether it comes from a copy of another worker's state folder.
    ///
    /// A worker that restarts begins a new session, and its old one falls silent. So when a session
    /// is heard again, those that began after it are copies.
    pub fn is_copy(&mut self, session: &str) -> bool {
        let Some(place) = self.sessions.iter().position(|(known, _)| known == session) else {
            if self.sessions.len() == MAX_SESSIONS {
                self.sessions.remove(0);
            }
            self.sessions.push((session.into(), false));
            return false;
        };
        let is_copy = self.sessions[place].1;
        if !is_copy {
            self.sessions[place + 1..].iter_mut().for_each(|(_, is_copy)| *is_copy = true);
        }
        is_copy
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restart_is_no_copy_but_two_sessions_in_turn_are() {
        let mut contacts = Contacts::new();
        let sessions = ["old", "old", "restarted", "copy", "restarted", "copy", "restarted"];
        let copies = sessions.map(|session| contacts.of(1).is_copy(session));
        assert_eq!(copies, [false, false, false, false, false, true, false]);
    }
}
