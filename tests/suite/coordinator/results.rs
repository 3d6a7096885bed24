//! The `results` command.

use std::fs;

use serde_json::json;

use super::site::{Site, each, sample, sample_text};
use super::worker::{altered, passing, right, sha256};
use crate::process::ran;
use crate::testing::{known_result, timeless};

#[test]
fn result_files_are_the_known_ones_and_what_is_missing_is_counted() {
    let site = Site::with_units(["a b.c", "undone"]);
    let server = site.serve(&[]);
    site.trusted(&server, "worker").deliver(&[right("a b.c")]);
    let export = ran(&mut site.command(&["results", "--out", "new/folder"]));
    assert!(export.code == Some(3) && export.stderr.contains("no result yet: 1"), "{export:?}");
    assert_eq!(site.path("new/folder").read_dir().unwrap().count(), 1);
    let file = fs::read_to_string(site.path("new/folder/a b.c.out")).unwrap();
    assert_eq!(timeless(&file), known_result(&sample()));
}

#[test]
fn the_exit_status_is_3_until_every_unit_has_an_exported_result() {
    let site = Site::with_units(["a"]);
    let code = || ran(&mut site.command(&["results", "--json"])).code;
    let server = site.serve(&[]);
    assert_eq!(code(), Some(3), "a unit is waiting");
    site.trusted(&server, "worker").deliver(&[right("a")]);
    assert_eq!(code(), Some(0));
    site.put("bad", "no unit");
    server.until("/units/refused", 1);
    assert_eq!(code(), Some(3), "a unit is refused");
    fs::remove_file(site.path("units/bad.dat")).unwrap();
    server.until("/units/refused", 0);
    drop(server);
    assert_eq!(code(), Some(0));
    site.put("a", sample_text() + "\n");
    assert_eq!(code(), Some(3), "a unit has changed since the last scan");
    site.put("a", sample_text());
    site.admin(&["recompute", "a"]);
    assert_eq!(code(), Some(3), "a result is held back");
}

#[test]
fn a_line_of_json_holds_the_whole_result() {
    let names = Vec::from_iter((0..130).map(|number| format!("unit{number:03}")));
    let site = Site::with_units(&names);
    let results = Vec::from_iter(names.iter().rev().map(|name| right(name)));
    site.trusted(&site.serve(&[]), "worker").deliver(&results);
    let lines = site.results();
    let sent = right("");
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
    site.trusted(&site.serve(&[]), "worker").deliver(&[right("a"), right("b")]);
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
fn files_of_withdrawn_results_are_removed_and_no_others() {
    let site = Site::with_units(["edited", "gone", "kept", "withdrawn"]);
    let server = site.serve(&[]);
    let faulty = site.trusted(&server, "faulty");
    faulty.deliver(&["edited", "gone", "withdrawn"].map(right));
    site.trusted(&server, "sound").deliver(&[right("kept")]);
    let export = || ran(&mut site.command(&["results", "--out", "out"])).stderr;
    assert!(export().contains("computed twice: 0; resting on one worker: 4"));
    site.replace("out/edited.out", "The user's own.");
    fs::copy(site.path("out/withdrawn.out"), site.path("out/copy.out")).unwrap();
    fs::remove_file(site.path("units/gone.dat")).unwrap();
    server.until("/units/total", 3);

    let false_result = altered("kept", |report| report["flagged"][0][2] = 16.into());
    assert_eq!(faulty.upload(&[false_result])[0]["status"], "rejected");
    let said = export();
    assert!(said.contains("in doubt: 2") && said.contains("Result missing: gone "), "{said}");
    let files = site.path("out").read_dir().unwrap().map(|file| file.unwrap().file_name());
    let files = std::collections::BTreeSet::from_iter(files);
    assert_eq!(Vec::from_iter(&files), ["copy.out", "edited.out", "kept.out"]);
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_read_the_ledger() {
    use std::os::unix::fs::PermissionsExt;
    let site = Site::with_units(["a"]);
    let _server = site.serve(&[]);
    for path in ["", "/ledger.sqlite", "/address.json"] {
        let metadata = site.path(&format!("state/coordinator{path}")).metadata().unwrap();
        assert_eq!(metadata.permissions().mode() & 0o077, 0, "{path}");
    }
}

#[test]
fn it_needs_a_ledger_and_a_form() {
    let site = Site::with_units(["a"]);
    let export = ran(&mut site.command(&["results", "--json"]));
    assert!(export.code == Some(1) && export.stderr.contains("no ledger in state"), "{export:?}");
    assert_eq!(ran(&mut site.command(&["results"])).code, Some(2));
}
