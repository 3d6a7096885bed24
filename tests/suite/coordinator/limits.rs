//! Requests that are malformed or past a limit.

use std::io::Write;

use serde_json::json;

use super::http::{finish, with_header};
use super::site::Site;
use super::worker::{Worker, right, sha256};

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
fn slow_large_requests_hold_up_no_others() {
    let site = Site::with_units(["a"]);
    let server = site.serve(&[]);
    let body = json!({"worker": {"id": "1", "name": "worker"}, "results": [right("a")]});
    let body = " ".repeat(300_000) + &body.to_string();
    let head = server.http.request("POST /v1/results", "");
    let head = head.replace("Content-Length: 0", "Transfer-Encoding: chunked");
    let request = format!("{head}{:x}\r\n{body}\r\n0\r\n\r\n", body.len());
    let http = server.http;
    let slow =
        http.request("POST /v1/results", "").replace("Length: 0", &format!("Length: {LIMIT}"));
    let slow = [(); 3].map(|()| http.begin(&format!("{slow}{body}")));
    std::thread::scope(|threads| {
        for _ in 0..6 {
            threads.spawn(|| {
                assert_eq!(http.send(&request).json()["receipts"][0]["status"], "accepted")
            });
        }
    });
    slow[0].set_nonblocking(true).unwrap();
    assert!(slow[0].peek(&mut [0]).is_err(), "the slow ones have not been given up");
}

#[test]
fn a_request_of_any_size_arrives_in_pieces() {
    let site = Site::with_units(["a"]);
    let server = site.serve(&[]);
    let body = json!({"worker": {"id": "1", "name": "worker"}, "results": [right("a")]});
    let body = " ".repeat(LIMIT) + &body.to_string();
    let name = sha256(&body);
    let piece = |start: usize, end: usize| {
        let request =
            server.http.request(&format!("POST /v1/pieces/{name}/{start}"), &body[start..end]);
        server.http.send(&request).json()["received"].take()
    };
    let whole = || server.http.post(&format!("/v1/results/{name}"), &json!({}));
    assert_eq!(piece(0, 100), 100);
    whole().assert_denied(409, "send them again");
    assert_eq!([piece(0, 100), piece(0, 50), piece(200, 300)], [100, 100, 100]);
    assert_eq!(piece(100, LIMIT), LIMIT);
    assert_eq!(piece(LIMIT, body.len()), body.len());
    assert_eq!(whole().json()["receipts"][0]["status"], "accepted");
    assert_eq!(site.path("state/coordinator/pieces").read_dir().unwrap().count(), 0);
    server.http.post("/v1/pieces/..%2Fledger.sqlite/0", &json!({})).assert_denied(422, "SHA-256");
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
