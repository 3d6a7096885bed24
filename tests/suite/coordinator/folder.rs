//! The folder of units, and what happens when it changes.

use std::fs;

use serde_json::json;

use super::site::{Site, each, sample_text};
use super::worker::{Worker, altered, right, sha256};
use crate::process::{eventually, ran};

#[test]
fn a_bad_unit_is_refused_at_every_start_and_the_others_are_served() {
    let site = Site::with_units(["good", ".hidden"]);
    site.put("composite", sample_text().replace("[3, 5, 13]", "[3, 5, 13, 15]"));
    site.put("cut", &sample_text()[..200]);
    site.put("latin", b"x^2 + 1\n\xe9");
    site.replace("units/notes.txt", "no unit");
    fs::create_dir(site.path("units/folder.dat")).unwrap();
    for _ in 0..2 {
        let server = site.serve(&[]);
        assert_eq!(Worker::new(&server, "worker").take(10, &[]), ["good"]);
        let status = server.status();
        let causes = each(status["refused"].as_array().unwrap(), "cause");
        let places = ["composite.dat: line 2", "cut.dat: line 3", "latin.dat: line 2"];
        assert_eq!(causes.len(), places.len());
        for (cause, place) in causes.into_iter().zip(places) {
            assert!(cause.contains(place) && site.log().contains(cause), "{cause}");
        }
    }
    let server = site.serve(&[]);
    site.put("cut", sample_text());
    server.until("/units/refused", 2);
    assert_eq!(Worker::new(&server, "worker").take(10, &["good"]), ["cut"]);
}

#[test]
fn a_unit_is_served_byte_for_byte_however_it_was_saved() {
    let site = Site::with_units([""; 0]);
    let text = format!("\u{feff}{}", sample_text().replace('\n', " \r\n\r\n"));
    site.put("windows", &text);
    let server = site.serve(&[]);
    let worker = Worker::new(&server, "worker");
    assert_eq!(worker.lease(1, &[])["units"][0]["text"], text);
    worker.deliver(&[altered("windows", |report| report["unit_sha256"] = sha256(&text).into())]);
}

#[test]
fn units_can_be_added_changed_and_removed_while_it_serves() {
    let site = Site::with_units(["changed", "removed", "taken"]);
    let server = site.serve(&[]);
    let worker = site.trusted(&server, "worker");
    worker.deliver(&[right("changed"), right("removed")]);
    assert_eq!(worker.take(1, &[]), ["taken"]);

    site.put("changed", sample_text() + "\n");
    for name in ["removed", "taken"] {
        fs::remove_file(site.path(&format!("units/{name}.dat"))).unwrap();
    }
    site.put("added", sample_text());
    server.until("/units", json!({"total": 2, "waiting": 2, "leased": 0, "done": 0, "refused": 0}));
    let reply = worker.lease(0, &["changed", "taken"]);
    assert_eq!(reply["obsolete"], json!(["changed"]), "a file that is away may come back");
    assert_eq!(worker.upload(&[right("taken")])[0]["status"], "later");
    assert_eq!(each(&site.results(), "name"), ["removed"], "a changed unit has no result yet");

    site.put("changed", sample_text());
    site.put("removed", sample_text());
    let status = server.until("/units/done", 2);
    assert_eq!(status["polynomials"]["inspected"], 2 * 4633, "the old results count again");
}

#[test]
fn all_done_is_not_said_of_a_folder_that_has_just_changed() {
    let site = Site::with_units([""; 0]);
    let server = site.serve(&[]);
    let worker = site.trusted(&server, "worker");
    for name in ["a", "b", "c", "d", "e"] {
        fs::write(site.path(&format!("units/{name}.dat")), "half written").unwrap();
        eventually("the end", || (worker.lease(1, &[])["all_done"] == true).then_some(()));
        // Writing in place leaves the folder's own time as it is.
        fs::write(site.path(&format!("units/{name}.dat")), sample_text()).unwrap();
        assert_eq!(worker.lease(1, &[])["all_done"], false);
        eventually("a receipt", || {
            (worker.upload(&[right(name)])[0]["status"] == "accepted").then_some(())
        });
    }
}

#[test]
fn a_scan_misses_nothing_at_the_edges_of_its_pages() {
    let name = |number: usize| format!("{number:04}");
    let site = Site::with_units((0..1100).map(|number| name(2 * number)));
    assert_eq!(site.serve(&[]).status()["units"]["total"], 1100);
    for number in [0, 998, 1000, 1998, 2198] {
        fs::remove_file(site.path(&format!("units/{}.dat", name(number)))).unwrap();
    }
    for number in [997, 999, 1001, 1999, 2199, 2201, 2203] {
        site.put(&name(number), sample_text());
    }
    assert_eq!(site.serve(&[]).status()["units"]["total"], 1102);
}

#[test]
fn a_folder_that_goes_away_is_reported_and_loses_no_result() {
    let site = Site::with_units(["a"]);
    let server = site.serve(&[]);
    let worker = Worker::new(&server, "worker");
    fs::rename(site.path("units"), site.path("away")).unwrap();
    assert_eq!(worker.upload(&[right("a")])[0]["status"], "later");
    eventually("the problem", || server.status()["problem"].as_str().map(drop));
    assert_eq!(worker.lease(1, &["a"])["all_done"], false);
    fs::rename(site.path("away"), site.path("units")).unwrap();
    worker.deliver(&[right("a")]);
}

#[test]
fn what_keeps_it_from_starting_is_named() {
    let site = Site::with_units(["a"]);
    let assert_fails = |arguments: &[&str], code, cause| {
        let failure = ran(&mut site.command(arguments));
        assert!(failure.code == Some(code) && failure.stderr.contains(cause), "{failure:?}");
    };
    let server = site.serve(&[]);
    let free = "--listen=127.0.0.1:0";
    let taken = format!("--listen={}", server.http.0);
    assert_fails(&["serve", "missing", free], 1, "cannot read the folder missing");
    assert_fails(&["serve", "units", &taken], 1, "cannot listen on 127.0.0.1:");
    assert_fails(&["serve", "units", free], 1, "another coordinator is running");
    assert_fails(&["serve", "units", free, "--recompute", "5"], 2, "0% to 100%");
    assert_fails(&["serve", "units", free, "--lease-time", "0"], 2, "a second or more");
    drop(server);
    let ledger = rusqlite::Connection::open(site.path("state/coordinator/ledger.sqlite"));
    ledger.unwrap().execute_batch("PRAGMA user_version = 4").unwrap();
    assert_fails(&["serve", "units", free], 1, "format version 4");
    site.replace("state/coordinator/ledger.sqlite", "Not a ledger. ".repeat(100));
    assert_fails(&["serve", "units", free], 1, "ledger.sqlite: file is not a database");
}
