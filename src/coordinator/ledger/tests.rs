//! Trust and leases on toy units, with no coordinator to compute anything unasked.

use serde_json::{Value, json};

use super::*;
use crate::coordinator::status::Trust;
use crate::coordinator::wire::{LeaseReply, Receipt, Submission, Worker};
use crate::work::toy;

const TERM: Duration = Duration::from_secs(60);
const RIGHT: &[i32] = &[0, 1, 4];
const WRONG: &[i32] = &[0, 1];
const SHA256: Checksum = Checksum([7; 32]);

/// Its units are named 0, 1, 2…
fn ledger_of(units: usize) -> Ledger {
    let connection = Connection::open_in_memory().unwrap();
    connection.execute_batch(include_str!("schema.sql")).unwrap();
    connection.execute_batch("INSERT INTO jobs (id, turn) VALUES (1, 1)").unwrap();
    let mut ledger = Ledger::new(connection, 1, TERM);
    ledger.record(&Vec::from_iter((0..units).map(file))).unwrap();
    ledger
}

fn file(unit: usize) -> ScannedFile {
    let group = Some(format!("group {}", unit % 2));
    let content = ScannedUnit { sha256: SHA256, bytes: 1, kind: "toy", group };
    ScannedFile { name: unit.to_string(), stamp: None, unit: Ok(content) }
}

fn result(unit: impl ToString, device: &str, squares: &[i32]) -> CheckedResult {
    let (name, device) = (unit.to_string(), device.into());
    let submission = Submission { name, device, elapsed_ms: 1, report: () };
    CheckedResult::new(submission, &toy::outcome(SHA256, 5, squares))
}

impl Ledger {
    fn send(&mut self, by: (&str, Credential), results: Vec<CheckedResult>) -> Vec<Receipt> {
        let results = results.into_iter().map(Ok).collect();
        let receipts = self.take_upload((&Worker::local(by.0, by.0), by.1), results, 0.0, true);
        self.announce();
        receipts.unwrap().unwrap()
    }

    fn deliver(
        &mut self,
        id: &str,
        units: std::ops::Range<usize>,
        squares: &[i32],
    ) -> Vec<Receipt> {
        self.send(
            (id, Credential::Shared),
            units.map(|unit| result(unit, "cpu", squares)).collect(),
        )
    }

    fn ask(&mut self, id: &str, mut request: Value) -> (Vec<String>, LeaseReply) {
        request["worker"] = json!({"id": id, "name": id});
        request.as_object_mut().unwrap().entry("kinds").or_insert(json!(["toy"]));
        let request = serde_json::from_value(request).unwrap();
        let grant = self.lease(&request, Credential::Shared, true).unwrap().unwrap();
        (grant.units.into_iter().map(|unit| unit.name).collect(), grant.reply)
    }

    /// Lets the coordinator make up to `most` checks, and counts them.
    fn recompute(&mut self, most: usize, squares: &[i32]) -> usize {
        let check = |_: &usize| {
            let due = self.next_check(true).unwrap();
            due.map(|due| self.take_own_result(&result(due.key.name, "own", squares)).unwrap())
                .is_some()
        };
        (0..most).take_while(check).count()
    }

    fn vouch_for(&mut self, id: &str) {
        let member = self.greet(&Worker::local(id, id), Credential::Shared).unwrap();
        self.set_owed(member.account, trust::VOUCHED_FOR).unwrap();
    }

    fn trust_of(&self, name: &str) -> Trust {
        self.status().unwrap().workers.iter().find(|worker| worker.name == name).unwrap().trust
    }

    fn exported(&self) -> i64 {
        self.connection.value("SELECT count(*) FROM standing WHERE NOT unchecked", []).unwrap()
    }
}

fn held(units: &[&str]) -> Value {
    units.iter().map(|name| json!({"name": name, "sha256": SHA256})).collect()
}

#[test]
fn a_run_of_confirmed_results_earns_trust_and_the_rest_are_sampled() {
    let mut ledger = ledger_of(100);
    ledger.deliver("new", 0..90, RIGHT);
    assert_eq!(ledger.exported(), 0);
    ledger.recompute(9, RIGHT);
    assert_eq!((ledger.trust_of("new"), ledger.exported()), (Trust::New, 9));
    ledger.recompute(1, RIGHT);
    assert_eq!((ledger.trust_of("new"), ledger.exported()), (Trust::Trusted, 70));
    ledger.deliver("new", 90..100, RIGHT);
    assert!(!ledger.ask("new", json!({"want": 1})).1.all_done, "its checks are not done");
    assert_eq!((ledger.recompute(100, RIGHT), ledger.exported()), (20, 100));
    assert!(ledger.ask("new", json!({"want": 1})).1.all_done);
}

#[test]
fn empty_results_earn_no_trust() {
    let mut ledger = ledger_of(40);
    ledger.deliver("idle", 0..40, &[]);
    assert_eq!((ledger.recompute(30, &[]), ledger.exported()), (30, 30));
    assert_eq!(ledger.trust_of("idle"), Trust::New);
}

#[test]
fn new_workers_that_tell_the_same_lie_confirm_nothing() {
    let mut ledger = ledger_of(30);
    for id in ["liar", "liar", "alias", "third"] {
        ledger.deliver(id, 0..30, WRONG);
    }
    assert_eq!(ledger.exported(), 0);
    assert_eq!((ledger.recompute(30, RIGHT), ledger.exported()), (1, 1));
    assert_eq!(["liar", "alias", "third"].map(|id| ledger.trust_of(id)), [Trust::Suspect; 3]);
    assert_eq!(ledger.status().unwrap().units.waiting, 29);
}

#[test]
fn a_second_worker_gets_the_checks_and_they_count_once_it_is_trusted() {
    let mut ledger = ledger_of(50);
    ledger.deliver("first", 0..50, RIGHT);
    assert!(ledger.ask("first", json!({"want": 50})).0.is_empty());
    assert_eq!(ledger.ask("second", json!({"want": 50})).0.len(), 50);
    ledger.deliver("second", 0..50, RIGHT);
    assert!(ledger.ask("second", json!({"want": 50})).0.is_empty());
    assert_eq!(ledger.recompute(50, RIGHT), 10);
    assert_eq!(ledger.status().unwrap().recomputed.confirmed, 50);
}

#[test]
fn the_coordinator_leaves_checks_to_a_trusted_worker_that_asks_for_work() {
    let mut ledger = ledger_of(3);
    ledger.vouch_for("old");
    ledger.deliver("new", 1..3, RIGHT);
    let (units, _) = ledger.ask("old", json!({"want": 1}));
    assert!(units != ["0"] && ledger.next_check(false).unwrap().is_none());
    ledger.deliver("old", 1..3, RIGHT);
    assert_eq!(ledger.exported(), 2);
}

#[test]
fn holders_of_one_token_share_its_trust_and_cannot_confirm_each_other() {
    let mut ledger = ledger_of(2);
    ledger
        .connection
        .execute_batch("INSERT INTO accounts (id, name, owed) VALUES (9, 'lab', 0)")
        .unwrap();
    let token = Credential::Issued(9);
    for id in ["one", "another"] {
        ledger.send((id, token), vec![result(0, "cpu", WRONG)]);
    }
    assert_eq!(ledger.status().unwrap().recomputed.confirmed, 0);
    ledger.take_own_result(&result(0, "own", RIGHT)).unwrap();
    ledger.send(("fresh", token), vec![result(1, "cpu", RIGHT)]);
    assert_eq!((ledger.trust_of("fresh"), ledger.exported()), (Trust::Suspect, 1));
}

#[test]
fn an_error_takes_back_the_confirmations_and_the_trust_that_they_earned() {
    let mut ledger = ledger_of(21);
    ledger.vouch_for("judge");
    ledger.deliver("friend", 0..10, WRONG);
    ledger.deliver("judge", 0..10, WRONG);
    ledger.deliver("friend", 10..20, WRONG);
    ledger.deliver("judge", 20..21, WRONG);
    assert_eq!((ledger.trust_of("friend"), ledger.exported()), (Trust::Trusted, 21));
    ledger.take_own_result(&result(20, "own", RIGHT)).unwrap();
    assert_eq!((ledger.trust_of("friend"), ledger.exported()), (Trust::New, 1));
}

#[test]
fn a_trusted_third_worker_settles_a_dispute() {
    let mut ledger = ledger_of(2);
    ["wrong", "third"].into_iter().for_each(|id| ledger.vouch_for(id));
    ledger.deliver("wrong", 0..2, WRONG);
    for id in ["right", "right", "unproven"] {
        assert!(matches!(ledger.deliver(id, 0..1, RIGHT)[0], Receipt::Later { .. }));
    }
    assert_eq!(ledger.exported(), 1);
    assert_eq!(ledger.ask("third", json!({"want": 5})).0, ["0"]);
    for id in ["third", "right"] {
        assert!(matches!(ledger.deliver(id, 0..1, RIGHT)[0], Receipt::Accepted { .. }));
    }
    let status = ledger.status().unwrap();
    assert_eq!((status.units.waiting, status.polynomials.hits, ledger.exported()), (1, 3, 1));
    assert!(matches!(ledger.deliver("wrong", 0..1, WRONG)[0], Receipt::Rejected { .. }));
    assert_eq!(ledger.status().unwrap().recomputed.mismatches, 1);
}

#[test]
fn a_worker_that_contradicts_itself_has_erred() {
    let mut ledger = ledger_of(2);
    ledger.vouch_for("flaky");
    ledger.deliver("flaky", 0..2, RIGHT);
    ledger.deliver("flaky", 0..1, WRONG);
    assert_eq!((ledger.trust_of("flaky"), ledger.exported()), (Trust::Suspect, 0));
}

#[test]
fn a_distrusted_device_loses_its_results_and_its_checks() {
    let mut ledger = ledger_of(5);
    ledger.vouch_for("host");
    ledger.deliver("other", 4..5, RIGHT);
    let cut = "x".repeat(255);
    let devices = ["cuda:0 (A)", "cpu (B), cuda:0 (A)", &cut, "cuda:1 (A)", "cuda:0 (A)"];
    let results = devices.iter().enumerate().map(|(unit, device)| result(unit, device, RIGHT));
    ledger.send(("host", Credential::Shared), results.collect());
    assert_eq!(ledger.exported(), 5);
    let (units, _) = ledger.ask("host", json!({"want": 9, "distrusted": ["cuda:0 (A)"]}));
    assert_eq!((units, ledger.exported()), (["4", "0", "1", "2"].map(String::from).into(), 1));
}

#[test]
fn the_trust_that_a_faulty_device_of_the_coordinator_gave_is_taken_back() {
    let mut ledger = ledger_of(11);
    ledger.deliver("worker", 0..10, RIGHT);
    ledger.recompute(10, RIGHT);
    ledger.deliver("worker", 10..11, RIGHT);
    ledger.recall_own_device("another").unwrap();
    assert_eq!(ledger.exported(), 11);
    ledger.recall_own_device("own").unwrap();
    assert_eq!((ledger.trust_of("worker"), ledger.exported()), (Trust::New, 0));
}

#[test]
fn a_worker_that_names_no_kinds_gets_no_toy_unit_and_bars_none() {
    let mut ledger = ledger_of(1);
    let request = serde_json::from_value(json!({"worker": {"id": "old", "name": ""}, "want": 1}));
    let grant = ledger.lease(&request.unwrap(), Credential::Shared, true).unwrap().unwrap();
    assert!(grant.units.is_empty() && !grant.reply.all_done);
    assert!(grant.reply.message.unwrap().contains("newer decisieve"));
    assert_eq!(ledger.ask("new", json!({"want": 1})).0, ["0"]);
}

#[test]
fn a_renewal_keeps_a_lease_that_would_have_expired() {
    let mut ledger = ledger_of(2);
    let (lost, _) = ledger.ask("silent", json!({"want": 1}));
    ledger.ask("busy", json!({"want": 1}));
    std::thread::sleep(Duration::from_millis(2));
    let between = Instant::now();
    ledger.ask("busy", json!({"want": 0, "held": held(&["1"])}));
    ledger.expire_leases(between + TERM).unwrap();
    assert_eq!(ledger.ask("third", json!({"want": 2})).0, lost);
}

#[test]
fn a_unit_is_taken_from_a_stalled_worker_but_not_from_one_that_progresses() {
    let mut ledger = ledger_of(2);
    ledger.ask("paused", json!({"want": 1}));
    ledger.ask("slow", json!({"want": 1}));
    ledger.lease_time = Duration::from_millis(200);
    std::thread::sleep(Duration::from_millis(1010));
    ledger.ask("paused", json!({"want": 0, "held": held(&["0"])}));
    ledger.ask("slow", json!({"want": 0, "held": held(&["1"]), "report": {"progress": 0.1}}));
    assert_eq!(ledger.ask("idle", json!({"want": 2})).0, ["0"]);
    assert_eq!(ledger.ask("paused", json!({"want": 0, "held": held(&["0"])})).1.reassigned, ["0"]);
}

#[test]
fn a_file_that_is_away_keeps_its_lease_for_a_while() {
    let mut ledger = ledger_of(2);
    ledger.ask("worker", json!({"want": 2}));
    let renewal = json!({"want": 0, "held": held(&["0", "1"])});
    ledger.remove(&["0".into()]).unwrap();
    ledger.record(&[ScannedFile { unit: Err("half written".into()), ..file(1) }]).unwrap();
    let (_, reply) = ledger.ask("worker", renewal.clone());
    assert!(reply.obsolete.is_empty() && reply.reassigned.is_empty());
    ledger.record(&[file(1)]).unwrap();
    let (units, reply) = ledger.ask("other", json!({"want": 2}));
    assert!(units.is_empty() && !reply.all_done);
    let Some(long_ago) = Instant::now().checked_sub(2 * TERM) else { return };
    ledger.away_since.values_mut().for_each(|since| *since = long_ago);
    assert_eq!(ledger.ask("worker", renewal).1.obsolete, ["0"]);
}

#[test]
fn progress_and_time_left_are_weighed_by_estimated_work() {
    let mut ledger = ledger_of(4);
    let key =
        |unit: usize| crate::coordinator::wire::UnitKey { name: unit.to_string(), sha256: SHA256 };
    // The last unit has no estimate yet, and counts as the mean.
    ledger.record_estimates(&[(key(0), 1e3), (key(1), 1e3), (key(2), 3e9 - 2e3)]).unwrap();
    ledger.deliver("worker", 0..2, RIGHT);
    let status = ledger.status().unwrap();
    assert!((status.fraction / 5e-7 - 1.0).abs() < 1e-9, "{}", status.fraction);
    assert!(status.seconds_left > Some(1e6), "{:?}", status.seconds_left);
    let groups = status.groups.iter().map(|group| (group.name.as_str(), group.done, group.total));
    assert_eq!(Vec::from_iter(groups), [("group 0", 1, 2), ("group 1", 1, 2)]);
}
