//! Results that pass every check, and are wrong all the same.

use serde_json::json;

use super::site::{Site, each};
use super::worker::{Worker, altered, incomplete, right, sha256};
use crate::process::{eventually, ran};

fn assert_all_right(site: &Site, units: usize) {
    let checksum = right("")["report"]["sha256"].take();
    assert_eq!(each(&site.results(), "sha256"), vec![checksum.as_str().unwrap(); units]);
}

#[test]
fn recomputing_confirms_a_right_result_and_replaces_a_wrong_one() {
    let site = Site::with_units(["a", "b", "c"]);
    let server = site.serve(&["--recompute", "100%"]);
    Worker::new(&server, "sound").deliver(&[right("a")]);
    let miscounted = altered("c", |report| report["counts"]["inspected"] = json!(4632));
    Worker::new(&server, "faulty").deliver(&[incomplete("b")]);
    Worker::new(&server, "miscounting").deliver(&[miscounted]);
    let status = server.until("/recomputed", json!({"due": 0, "confirmed": 3, "mismatches": 2}));
    assert_eq!(status["polynomials"]["flagged"], 3 * 42);
    assert_all_right(&site, 3);
    assert_eq!(each(&site.results(), "worker"), ["sound", "coordinator", "coordinator"]);
    assert!(site.results().iter().all(|result| result["recomputed"] == true));
    assert!(site.log().contains("the worker faulty gave a wrong result for b"));
    assert!(server.http.get("/").body.contains("A worker has given a wrong result"));
}

#[test]
fn the_share_is_kept_to() {
    let names = Vec::from_iter((0..200).map(|number| format!("unit{number}")));
    let results = Vec::from_iter(names.iter().map(|name| right(name)));
    // At a quarter, 50 are expected, and a count outside this range has a chance below 1e-9.
    for (share, expected) in [("0%", 0..=0), ("0.25", 13..=92)] {
        let site = Site::with_units(&names);
        let server = site.serve(&["--recompute", share]);
        site.trusted(&server, "worker").deliver(&results);
        let status = server.status();
        let chosen = ["due", "confirmed"].map(|key| status["recomputed"][key].as_u64().unwrap());
        assert!(expected.contains(&chosen.iter().sum::<u64>()), "{share}: {chosen:?}");
    }
}

#[test]
fn a_worker_that_was_wrong_once_has_all_its_work_done_again() {
    let site = Site::with_units(["a", "b", "c", "d"]);
    let server = site.serve(&[]);
    let [faulty, sound] = ["faulty", "sound"].map(|name| site.trusted(&server, name));
    faulty.deliver(&[incomplete("a"), incomplete("b"), right("c")]);
    assert_eq!(sound.upload(&[right("a")])[0]["status"], "later");
    server.until("/recomputed/mismatches", 1);
    sound.deliver(&[right("a")]);
    assert_all_right(&site, 1);

    let reply = faulty.lease(10, &[]);
    assert_eq!(each(reply["units"].as_array().unwrap(), "name"), ["b"]);
    assert!(reply["message"].as_str().unwrap().contains("decisieve selftest"));
    faulty.deliver(&[incomplete("b")]);
    server.until("/recomputed/mismatches", 2);
    assert_eq!(sound.take(10, &[]), ["c", "d"]);
    sound.deliver(&[right("c"), right("d")]);
    assert_all_right(&site, 4);
}

#[test]
fn a_wrong_result_does_not_unseat_a_right_one() {
    let site = Site::with_units(["a"]);
    let server = site.serve(&[]);
    let [faulty, sound] = ["faulty", "sound"].map(|name| site.trusted(&server, name));
    sound.deliver(&[right("a")]);
    assert_eq!(faulty.upload(&[incomplete("a")])[0]["status"], "later");
    server.until("/recomputed/confirmed", 1);
    assert_eq!(faulty.upload(&[incomplete("a")])[0]["status"], "rejected");
    let workers = server.status()["workers"].take();
    assert_eq!([&workers[0]["mismatches"], &workers[1]["mismatches"]], [1, 0]);
    assert_all_right(&site, 1);
}

#[test]
fn a_new_worker_that_does_not_search_finishes_nothing() {
    let names = Vec::from_iter((0..24).map(|number| format!("unit{number}")));
    let site = Site::with_units(&names);
    let server = site.serve(&[]);
    let nothing = |report: &mut serde_json::Value| {
        (report["flagged"], report["counts"]["inspected"]) = (json!([]), json!(0));
    };
    let lazy = Worker::new(&server, "lazy");
    lazy.deliver(&Vec::from_iter(names.iter().map(|name| altered(name, nothing))));
    assert!(site.results().iter().all(|result| result["worker"] == "coordinator"));
    assert_eq!(server.until("/recomputed/mismatches", 1)["units"]["waiting"], 23);
    assert_all_right(&site, 1);
}

#[test]
fn a_lone_worker_earns_trust_and_the_job_ends_with_its_checks() {
    let names = Vec::from_iter((0..12).map(|number| format!("unit{number}")));
    let site = Site::with_units(&names);
    let server = site.serve(&[]);
    let worker = Worker::new(&server, "worker");
    worker.deliver(&Vec::from_iter(names[..10].iter().map(|name| right(name))));
    server.until("/workers/0/trust", "trusted");
    worker.deliver(&[right("unit10"), right("unit11")]);
    eventually("the end", || (worker.lease(1, &[])["all_done"] == true).then_some(()));
    let said = ran(&mut site.command(&["results", "--json"])).stderr;
    assert!(said.contains("computed twice: 10; resting on one worker: 2"), "{said}");
}

#[test]
fn a_long_unit_holds_up_no_other_check_and_keeps_the_job_open() {
    let site = Site::with_units(["short"]);
    let long = "x^2 - 5\n[5]\n[Mat([[5, [1, 2]~, 2, 1, [1, 2; 2, -1]], 2]), 95367431640625, \
                [[0, 0]~, [0, 0]~, [0, 0]~, [0, 0]~, [1, 1]~]]\n";
    site.put("long", long);
    let server = site.serve(&["--log-level", "debug"]);
    let first = Worker::new(&server, "first");
    first.deliver(&[altered("long", |report| {
        (report["unit_sha256"], report["flagged"]) = (sha256(long).into(), json!([]));
        report["field"] = json!({"w_trace": -1, "w_norm": -1});
    })]);
    eventually("the long search", || site.log().contains("searching all of long").then_some(()));
    Worker::new(&server, "second").deliver(&[incomplete("short")]);
    let status = server.until("/recomputed", json!({"due": 1, "confirmed": 1, "mismatches": 1}));
    assert!(status["finished"] == false && first.lease(1, &[])["all_done"] == false);
    assert_all_right(&site, 1);
    std::fs::remove_file(site.path("units/long.dat")).unwrap();
    server.until("/finished", true);
    assert!(
        ran(&mut site.command(&["results", "--json"])).stderr.contains("Result missing: long ")
    );
}

#[test]
fn an_empty_result_of_a_trusted_worker_is_searched_again_before_it_is_exported() {
    let site = Site::with_units(["a"]);
    let server = site.serve(&[]);
    let empty = altered("a", |report| report["flagged"] = json!([]));
    site.trusted(&server, "lazy").deliver(&[empty]);
    assert!(site.results().iter().all(|result| result["worker"] == "coordinator"));
    server.until("/recomputed/mismatches", 1);
    assert_all_right(&site, 1);
}

/// Records in a new ledger that the coordinator's CPU has given a wrong answer.
fn mark_own_cpu_faulty(site: &Site) {
    // The coordinator's result for a unit of another site names the device.
    let other = Site::with_units(["a"]);
    let server = other.serve(&[]);
    Worker::new(&server, "faulty").deliver(&[incomplete("a")]);
    let result = eventually("the coordinator's result", || other.results().pop());
    drop(site.serve(&[]));
    let label = result["device"].as_str().unwrap();
    site.ledger().execute("INSERT INTO faulty_devices VALUES (?)", [label]).unwrap();
}

#[test]
fn a_device_of_the_coordinator_that_erred_is_not_used_until_it_is_reset() {
    let site = Site::with_units(["a"]);
    mark_own_cpu_faulty(&site);
    let server = site.serve(&[]);
    Worker::new(&server, "worker").deliver(&[right("a")]);
    eventually("a warning", || site.log().contains("CPU has given a wrong answer").then_some(()));
    assert!(server.status()["problem"].as_str().unwrap().contains("admin reset-devices"));
    assert!(site.results().is_empty());
    assert_eq!(site.admin(&["reset-devices"]), "The coordinator may use 1 device again.");
    assert_eq!(server.until("/recomputed/confirmed", 1)["problem"], json!(null));
}

#[test]
fn a_kill_does_not_spare_a_result_its_recomputation() {
    let site = Site::with_units(["a"]);
    // Without a device, the first coordinator cannot make the check before it is killed.
    mark_own_cpu_faulty(&site);
    site.trusted(&site.serve(&["--recompute", "1"]), "faulty").deliver(&[incomplete("a")]);
    site.admin(&["reset-devices"]);
    assert!(site.results().is_empty());
    site.serve(&[]).until("/recomputed/mismatches", 1);
    assert_all_right(&site, 1);
}
