//! Results that pass every check, and are wrong all the same.

use serde_json::json;

use super::site::{Site, each};
use super::worker::{Worker, altered, incomplete, right};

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
    Worker::new(&server, "faulty").deliver(&[incomplete("b"), miscounted]);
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
    // 50 are expected, and a count outside this range has a chance below 1e-9.
    for (share, expected) in [("0%", 0..=0), ("0.25", 13..=92)] {
        let site = Site::with_units(&names);
        let server = site.serve(&["--recompute", share]);
        Worker::new(&server, "worker").deliver(&results);
        let status = server.status();
        let chosen = ["due", "confirmed"].map(|key| status["recomputed"][key].as_u64().unwrap());
        assert!(expected.contains(&chosen.iter().sum::<u64>()), "{share}: {chosen:?}");
    }
}

#[test]
fn a_worker_that_was_wrong_once_has_all_its_work_done_again() {
    let site = Site::with_units(["a", "b", "c", "d"]);
    let server = site.serve(&[]);
    let [faulty, sound] = ["faulty", "sound"].map(|name| Worker::new(&server, name));
    faulty.deliver(&[incomplete("a"), incomplete("b"), right("c")]);
    assert_eq!(sound.upload(&[right("a")])[0]["status"], "later");
    server.until("/recomputed/mismatches", 1);
    sound.deliver(&[right("a")]);
    assert_all_right(&site, 1);

    let reply = faulty.lease(10, &[]);
    assert_eq!(each(reply["units"].as_array().unwrap(), "name"), ["b"]);
    assert!(reply["message"].as_str().unwrap().contains("decisieve selftest"));
    faulty.deliver(&[incomplete("b")]);
    assert_eq!(sound.take(10, &[]), ["c", "d"]);
    sound.deliver(&[right("c"), right("d")]);
    server.until("/recomputed/mismatches", 2);
    assert_all_right(&site, 4);
}

#[test]
fn a_wrong_result_does_not_unseat_a_right_one() {
    let site = Site::with_units(["a"]);
    let server = site.serve(&[]);
    let [faulty, sound] = ["faulty", "sound"].map(|name| Worker::new(&server, name));
    sound.deliver(&[right("a")]);
    assert_eq!(faulty.upload(&[incomplete("a")])[0]["status"], "later");
    server.until("/recomputed/confirmed", 1);
    assert_eq!(faulty.upload(&[incomplete("a")])[0]["status"], "rejected");
    let workers = server.status()["workers"].take();
    assert_eq!([&workers[0]["mismatches"], &workers[1]["mismatches"]], [1, 0]);
    assert_all_right(&site, 1);
}

#[test]
fn a_kill_does_not_spare_a_result_its_recomputation() {
    let site = Site::with_units(["a"]);
    Worker::new(&site.serve(&["--recompute", "1"]), "faulty").deliver(&[incomplete("a")]);
    site.serve(&[]).until("/recomputed/mismatches", 1);
    assert_all_right(&site, 1);
}
