//! The `results` command.

use std::fs;

use serde_json::json;

use super::site::{Site, each, sample, sample_text};
use super::worker::{Worker, passing, right, sha256};
use crate::process::ran;
use crate::testing::{known_result, timeless};

#[test]
fn result_files_are_the_known_ones_and_what_is_missing_is_counted() {
    let site = Site::with_units(["a b.c", "undone"]);
    let server = site.serve(&[]);
    Worker::new(&server, "worker").deliver(&[right("a b.c")]);
    let export = ran(&mut site.command(&["results", "--out", "new/folder"]));
    assert!(export.code == Some(0) && export.stderr.contains("no result yet: 1"), "{export:?}");
    assert_eq!(site.path("new/folder").read_dir().unwrap().count(), 1);
    let file = fs::read_to_string(site.path("new/folder/a b.c.out")).unwrap();
    assert_eq!(timeless(&file), known_result(&sample()));
}

#[test]
fn a_line_of_json_holds_the_whole_result() {
    let names = Vec::from_iter((0..130).map(|number| format!("unit{number:03}")));
    let site = Site::with_units(&names);
    let results = Vec::from_iter(names.iter().rev().map(|name| right(name)));
    Worker::new(&site.serve(&[]), "worker").deliver(&results);
    let (lines, sent) = (site.results(), right(""));
    assert_eq!(each(&lines, "name"), names);
    let known = known_result(&sample());
    let expected = json!({
        "version": 1,
        "name": "unit000",
        "unit_sha256": sha256(&sample_text()),
        "counts": {"inspected": 4633, "flagged": 42, "irreducible": 42, "hits": 3},
        "flagged": passing(&sent["report"], 1),
        "hits": Vec::from_iter(known.lines().take(3)),
        "sha256": sent["report"]["sha256"],
        "worker": "worker",
        "device": sent["device"],
        "elapsed_seconds": sent["elapsed_ms"].as_f64().unwrap() / 1000.0,
        "recomputed": false,
    });
    assert_eq!(lines[0], expected);
}

#[test]
fn damage_to_a_stored_result_is_reported_and_the_others_are_written() {
    let site = Site::with_units(["a", "b"]);
    Worker::new(&site.serve(&[]), "worker").deliver(&[right("a"), right("b")]);
    let ledger = rusqlite::Connection::open(site.path("state/coordinator/ledger.sqlite"));
    ledger.unwrap().execute_batch("UPDATE results SET inspected = 4632 WHERE id = 1").unwrap();
    let export = ran(&mut site.command(&["results", "--out", "out"]));
    assert!(
        export.code == Some(1) && export.stderr.contains("a: the ledger is damaged"),
        "{export:?}"
    );
    assert!(!site.path("out/a.out").exists() && site.path("out/b.out").exists());
}

#[test]
fn it_needs_a_ledger_and_a_form() {
    let site = Site::with_units(["a"]);
    let export = ran(&mut site.command(&["results", "--json"]));
    assert!(export.code == Some(1) && export.stderr.contains("no ledger in state"), "{export:?}");
    assert_eq!(ran(&mut site.command(&["results"])).code, Some(2));
}
