//! Requests that are malformed or past a limit.

use std::io::Write;

use serde_json::json;

use super::http::{finish, with_header};
use super::site::Site;
use super::worker::{Worker, right};

const LIMIT: usize = 32 << 20;

#[test]
fn a_request_past_the_size_limit_is_refused_unread() {
    let site = Site::with_units(["a"]);
    let server = site.serve(&[]);
    let head = server.http.request("POST /v1/results", "");
    let announced = head.replace("Length: 0", &format!("Length: {}", LIMIT + 1));
    server.http.send(&announced).assert_denied(413, "limit of 32 MiB");

    let unannounced = head.replace("Content-Length: 0", "Transfer-Encoding: chunked");
    let mut stream = server.http.begin(&format!("{unannounced}{:x}\r\n", 2 * LIMIT));
    stream.write_all(&vec![b' '; LIMIT + 1]).unwrap();
    finish(&stream).unwrap().assert_denied(413, "limit of 32 MiB");

    // The refusal may be lost, since the connection is closed with a part of the head unread.
    let mut stream = server.http.begin("");
    let padded = with_header(&head, &format!("Padding: {}", "x".repeat(100_000)));
    let answer = stream.write_all(padded.as_bytes()).and_then(|()| finish(&stream));
    assert!(answer.ok().is_none_or(|response| response.code == 431));
    Worker::new(&server, "worker").deliver(&[right("a")]);
}

#[test]
fn large_requests_take_their_turns() {
    let site = Site::with_units(["a"]);
    let server = site.serve(&[]);
    let body = json!({"worker": {"id": "1", "name": "worker"}, "results": [right("a")]});
    // With no length given, each is allowed for at the full limit, and only two fit at a time.
    let body = " ".repeat(300_000) + &body.to_string();
    let head = server.http.request("POST /v1/results", "");
    let head = head.replace("Content-Length: 0", "Transfer-Encoding: chunked");
    let request = format!("{head}{:x}\r\n{body}\r\n0\r\n\r\n", body.len());
    let http = server.http;
    std::thread::scope(|threads| {
        for _ in 0..6 {
            threads.spawn(|| {
                assert_eq!(http.send(&request).json()["receipts"][0]["status"], "accepted")
            });
        }
    });
}

#[test]
fn a_malformed_request_is_answered_with_its_cause() {
    let site = Site::with_units(["a"]);
    let server = site.serve(&[]);
    let who = r#""worker": {"id": "1", "name": "worker"}"#;
    let long_list = format!(r#"{{{who}, "results": [{}0]}}"#, "0,".repeat(10_000));
    let long_name = json!({"worker": {"id": "1", "name": "x".repeat(256)}, "want": 1}).to_string();
    for (line, body, code, cause) in [
        ("POST /v1/lease", "", 400, "line 1 column 0"),
        ("POST /v1/lease", &format!("{{{who}}}"), 400, "missing field `want`"),
        ("POST /v1/lease", &format!(r#"{{{who}, "want": -1}}"#), 400, "-1"),
        (
            "POST /v1/lease",
            &format!(r#"{{"other": {}"#, "[".repeat(100_000)),
            400,
            "cannot be read",
        ),
        ("POST /v1/lease", r#"{"worker": {"id": "", "name": ""}, "want": 1}"#, 422, "no id"),
        ("POST /v1/lease", &long_name, 422, "limit of 255 bytes"),
        ("POST /v1/results", &long_list, 400, "limit of 10000 units"),
        ("POST /v2/lease", "{}", 404, "speaks /v1/"),
        ("GET /v1/lease", "", 405, "takes no GET"),
    ] {
        server.http.send(&server.http.request(line, body)).assert_denied(code, cause);
    }
    assert_eq!(server.status()["workers"], json!([]));
    assert_eq!(Worker::new(&server, "greedy").take(usize::MAX, &[]), ["a"]);
}
