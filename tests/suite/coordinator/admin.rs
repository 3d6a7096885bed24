//! The administrator's orders, and what the log and the status say of workers.

use std::fs;

use serde_json::json;

use super::site::{Site, assert_succeeds, each, sample_text};
use super::worker::{Worker, incomplete, right, sha256};
use crate::process::{Running, eventually, ran};

#[test]
fn tokens_are_issued_and_revoked_while_it_serves_beside_the_shared_one() {
    let site = Site::with_units(["a", "b"]);
    let early = site.admin(&["issue", "early"]);
    let server = site.start(site.serve_command(&[]).env("DECISIEVE_TOKEN", "shared"));
    let late = site.admin(&["issue", "late"]);
    let with = |token: &str| Worker::new(&server, "worker").with_token(token);
    assert_eq!(with(&early).take(1, &[]), ["a"]);
    assert_eq!(with(&late).take(1, &[]), ["b"], "one id under two tokens is two workers");
    site.admin(&["revoke", "early"]);
    with(&early).try_lease(1, &[]).assert_denied(401, "revoked");
    assert_eq!(with("shared").take(1, &[]), ["a"]);
    assert_eq!(
        site.admin(&["tokens"]),
        "early: revoked, new, 1 worker\nlate: valid, new, 1 worker"
    );

    for (order, cause) in
        [(["issue", "late"], "revoke it first"), (["revoke", &late], "no token has")]
    {
        let failure = ran(&mut site.command(&["admin", order[0], order[1]]));
        assert!(failure.code == Some(1) && failure.stderr.contains(cause), "{failure:?}");
        assert!(!failure.stderr.contains(&late));
    }
    let ledger = fs::read(site.path("state/coordinator/ledger.sqlite")).unwrap();
    assert!(!(String::from_utf8_lossy(&ledger) + &*site.log()).contains(&late));
}

#[test]
fn a_ban_withdraws_results_and_neither_a_new_id_nor_a_new_token_escapes_it() {
    let site = Site::with_units(["a", "b"]);
    let server = site.serve(&[]);
    let token = site.admin(&["issue", "lab"]);
    site.admin(&["trust", "lab"]);
    let worker = Worker::new(&server, "node").with_token(&token);
    worker.deliver(&[incomplete("a")]);
    assert_eq!(site.results().len(), 1);
    assert_eq!(site.admin(&["ban", "1"]), "Banned 1, and withdrew 1 result.");
    assert!(site.results().is_empty());
    server.http.send(&worker.upload_request(&[right("b")])).assert_denied(403, "banned");
    Worker::new(&server, "alias").with_token(&token).try_lease(1, &[]).assert_denied(403, "banned");
    Worker::new(&server, "alias").try_lease(1, &[]).assert_denied(401, "needs a token");
    site.admin(&["revoke", "lab"]);
    let worker = Worker::new(&server, "node").with_token(&site.admin(&["issue", "lab"]));
    worker.try_lease(1, &[]).assert_denied(403, "banned");
    site.admin(&["unban", "node"]);
    assert_eq!(worker.take(2, &[]), ["a", "b"]);
}

#[test]
fn a_result_in_doubt_is_held_back_until_it_is_computed_again() {
    let site = Site::with_units(["a", "b"]);
    site.trusted(&site.serve(&[]), "faulty").deliver(&[incomplete("a"), right("b")]);
    let unknown = ran(&mut site.command(&["admin", "recompute", "a", "c"]));
    assert!(unknown.stderr.contains("no unit c") && site.results().len() == 2, "{unknown:?}");
    assert!(site.admin(&["recompute", "out/a.out"]).starts_with("1 result "));
    assert_eq!(each(&site.results(), "name"), ["b"]);
    site.serve(&[]).until("/recomputed/mismatches", 1);
    assert_eq!(each(&site.results(), "worker"), ["coordinator"]);
}

#[test]
fn a_refused_unit_is_tried_again() {
    let site = Site::with_units(["a"]);
    let server = site.serve(&[]);
    let worker = Worker::new(&server, "worker");
    let mut request = worker.lease_request(1, &[]);
    request["refused"] =
        json!([{"name": "a", "sha256": sha256(&sample_text()), "cause": "memory"}]);
    assert_eq!(server.http.post("/v1/lease", &request).json()["units"], json!([]));
    assert_eq!(site.admin(&["retry"]), "1 unit will be tried again.");
    assert_eq!(worker.take(1, &[]), ["a"]);
}

#[test]
fn a_backup_of_a_running_ledger_restores_its_results() {
    let site = Site::with_units(["a", "b"]);
    let server = site.serve(&[]);
    let worker = site.trusted(&server, "worker");
    worker.deliver(&[right("a")]);
    site.admin(&["backup", "copy's.sqlite"]);
    worker.deliver(&[right("b")]);
    let again = ran(&mut site.command(&["admin", "backup", "copy's.sqlite"]));
    assert!(again.code == Some(1) && again.stderr.contains("exists already"), "{again:?}");
    drop(server);
    fs::rename(site.path("copy's.sqlite"), site.path("state/coordinator/ledger.sqlite")).unwrap();
    assert_eq!(each(&site.results(), "name"), ["a"]);
}

#[test]
fn the_log_names_who_joins_and_bounds_the_refused_tokens() {
    let site = Site::with_units(["a"]);
    let server = site.start(site.serve_command(&[]).env("DECISIEVE_TOKEN", "sesame"));
    for _ in 0..200 {
        Worker::new(&server, "thief")
            .with_token("guess")
            .try_lease(1, &[])
            .assert_denied(401, "wrong");
    }
    let worker = Worker::new(&server, "node7").with_token("sesame");
    [0, 1].into_iter().for_each(|want| drop(worker.lease(want, &[])));
    let log = site.log();
    assert_eq!(log.matches("the worker node7 (number 1) has joined").count(), 1);
    assert!((1..50).contains(&log.matches("refused a request from 127.0.0.1").count()));
    assert!(!log.contains("guess"));
}

#[test]
fn copies_of_a_state_folder_get_separate_ids() {
    let site = Site::with_units(["a"]);
    let server = site.serve(&[]);
    assert_succeeds(Running::start(site.work(&server.url(), "first").arg("--exit-when-idle")));
    fs::create_dir(site.path("copy")).unwrap();
    fs::copy(site.path("first/worker-id"), site.path("copy/worker-id")).unwrap();
    let _workers =
        ["first", "copy"].map(|name| Running::start(&mut site.work(&server.url(), name)));
    eventually("two workers", || {
        let workers = server.status()["workers"].take();
        (each(workers.as_array()?, "name") == ["copy", "first"]).then_some(())
    });
    let id = |name| fs::read(site.path(name).join("worker-id")).unwrap();
    assert!(id("first") != id("copy") && site.log().contains("has a copy of the state folder"));
}

#[test]
fn a_worker_reads_its_token_again_once_it_is_mended() {
    let site = Site::with_units(["a"]);
    let token = site.admin(&["issue", "node"]);
    let server = site.start(&mut site.serve_command(&[]));
    site.replace("token", "wrong");
    let _worker = Running::start(site.work(&server.url(), "node").args(["--token-file", "token"]));
    eventually("a refusal", || site.log().contains("the token is wrong").then_some(()));
    site.replace("token", token);
    eventually("the result", || site.results().pop());
}
