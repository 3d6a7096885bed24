//! What is accepted, what is not, and that nothing counts twice.

use std::net::Shutdown;

use serde_json::{Value, json};

use super::http::finish;
use super::site::{Site, each};
use super::worker::{Worker, altered, flagged_quintics, right, sha256};

#[test]
fn the_recorded_upload_has_the_documented_checksum() {
    assert_eq!(altered("a", |_| ()), right("a"));
}

#[test]
fn a_result_counts_once_however_often_it_comes() {
    let site = Site::with_units(["a"]);
    let server = site.serve(&[]);
    let workers = ["first", "second"].map(|name| site.trusted(&server, name));
    std::thread::scope(|threads| {
        for worker in workers.iter().cycle().take(6) {
            threads.spawn(|| worker.deliver(&[right("a"), right("a")]));
        }
    });
    drop(server);
    let server = site.serve(&[]);
    Worker::new(&server, "first").deliver(&[right("a")]);
    let status = server.status();
    assert_eq!(status["polynomials"], right("a")["report"]["counts"]);
    assert_eq!(status["hits"].as_array().unwrap().len(), 3);
    assert_eq!(each(&site.results(), "name"), ["a"]);
}

/// Uploads each result between two right ones, and checks that it alone is rejected. A false
/// result makes its worker suspect. One that is only unreadable, or belongs to no unit, does not.
fn assert_rejected(cases: &[(Value, &str)]) {
    let site = Site::with_units(["a", "b", "c"]);
    let server = site.serve(&[]);
    for (number, (result, cause)) in cases.iter().enumerate() {
        let worker = site.trusted(&server, &format!("worker {number:02}"));
        let receipts = worker.upload(&[right("b"), result.clone(), right("c")]);
        assert_eq!(each(&receipts, "status"), ["accepted", "rejected", "accepted"], "{cause}");
        assert!(receipts[1]["cause"].as_str().unwrap().contains(cause), "{}: {cause}", receipts[1]);
        let is_excused = ["cannot be read", "version", "limit of", "no unit with"];
        let is_excused = is_excused.iter().any(|excuse| cause.contains(excuse));
        let known = server.status()["workers"][number].take();
        assert_eq!(known["trust"], if is_excused { "trusted" } else { "suspect" }, "{cause}");
        assert_eq!(known["rejected"], 1);
    }
    assert_eq!(each(&site.results(), "name"), ["b", "c"]);
    assert_eq!(Worker::new(&server, "next").take(3, &[]), ["a"], "the unit is still to be done");
}

#[test]
fn a_damaged_result_is_rejected() {
    let damaged = |pointer: &str, value: Value| {
        let mut result = right("a");
        *result.pointer_mut(pointer).unwrap() = value;
        result
    };
    assert_rejected(&[
        (damaged("/report/sha256", sha256("").into()), "checksum does not match"),
        (damaged("/report/unit_sha256", sha256("").into()), "checksum does not match"),
        (damaged("/report/counts/inspected", json!(4634)), "checksum does not match"),
        (damaged("/report/flagged/7/2", json!(999)), "checksum does not match"),
        (damaged("/report/field", json!({"w_trace": i32::MIN, "w_norm": i32::MAX})), "hits do not"),
        (damaged("/report/counts/hits", json!(4)), "counts do not agree"),
        (damaged("/report/hits/0", json!("x^10 + 1")), "hits do not agree"),
        (damaged("/report/flagged/0/10", json!(0)), "said to pass no test"),
        (damaged("/report/flagged/0/0", json!(1u64 << 40)), "cannot be read"),
        (damaged("/report/version", json!(2)), "format version 2"),
        (damaged("/device", "x".repeat(256).into()), "limit of 255 bytes"),
        (json!("a result"), "cannot be read"),
    ]);
}

#[test]
fn a_false_result_is_rejected_though_its_checksum_fits() {
    let set = |pointer: &'static str, value: Value| {
        altered("a", |report| *report.pointer_mut(pointer).unwrap() = value)
    };
    let regraded = |from: i32, to: i32| {
        altered("a", |report| {
            flagged_quintics(report).iter_mut().find(|quintic| quintic[10] == from).unwrap()[10] =
                to.into();
        })
    };
    let repeated = altered("a", |report| {
        let list = flagged_quintics(report);
        list.push(list.last().unwrap().clone());
    });
    let misplaced = "is not in the unit's search";
    let misgraded = "does not pass exactly the tests";
    assert_rejected(&[
        (regraded(2, 3), misgraded),
        (regraded(3, 2), misgraded),
        (regraded(2, 1), misgraded),
        (set("/flagged/0/2", json!(16)), misplaced),
        (set("/flagged/0", json!([0, 0, 0, 0, 0, 0, 0, 0, i32::MIN, i32::MAX, 1])), misplaced),
        (repeated, misplaced),
        (altered("a", |report| flagged_quintics(report).swap(0, 1)), misplaced),
        (set("/field/w_norm", json!(1)), "another field"),
        (set("/counts/inspected", json!(u64::MAX)), "no unit has that many"),
        (set("/unit_sha256", sha256("another unit").into()), "no unit with this name and checksum"),
        (right("unknown"), "no unit with this name and checksum"),
        (right("../units/a"), "no unit with this name and checksum"),
    ]);
}

#[test]
fn a_large_result_is_spared_its_check_only_if_it_is_stored() {
    let site = Site::with_units(["a"]);
    let server = site.serve(&[]);
    let worker = site.trusted(&server, "worker");
    let large = |mut result: Value| {
        result["padding"] = " ".repeat(2 << 20).into();
        [result]
    };
    (0..2).for_each(|_| worker.deliver(&large(right("a"))));
    let receipts =
        worker.upload(&large(altered("a", |report| flagged_quintics(report).swap(0, 1))));
    assert_eq!(each(&receipts, "status"), ["rejected"]);
}

#[test]
fn a_cut_or_stalled_upload_changes_nothing_and_holds_up_nobody() {
    let site = Site::with_units(["a", "b"]);
    let server = site.serve(&[]);
    let worker = site.trusted(&server, "worker");
    let request = worker.upload_request(&[right("a")]);
    let stalled = server.http.begin(&request[..request.len() - 1]);
    worker.deliver(&[right("b")]);
    stalled.shutdown(Shutdown::Write).unwrap();
    finish(&stalled).unwrap().assert_denied(400, "cut short");
    assert_eq!(each(&site.results(), "name"), ["b"]);
}

#[test]
#[ignore = "it waits out a timeout"]
fn a_silent_connection_is_closed() {
    let site = Site::with_units(["a"]);
    let server = site.serve(&[]);
    let request = Worker::new(&server, "worker").upload_request(&[right("a")]);
    let [in_head, in_body] = [20, request.len() - 1].map(|end| server.http.begin(&request[..end]));
    finish(&in_body).unwrap().assert_denied(408, "stalled");
    assert_eq!(finish(&in_head).unwrap_err().kind(), std::io::ErrorKind::UnexpectedEof);
}
