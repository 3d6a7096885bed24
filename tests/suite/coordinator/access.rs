//! The token, and what stands in for it on loopback.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::http::with_header;
use super::site::{Server, Site};
use super::worker::{Worker, right};
use crate::process::ran;

const TOKEN: &str = "open:sesame-7";

/// A request for each route.
fn requests(server: &Server) -> Vec<String> {
    let worker = Worker::new(server, "worker");
    let reads =
        ["GET /", "GET /metrics", "GET /v1/status"].map(|line| server.http.request(line, ""));
    let lease = server.http.request("POST /v1/lease", &worker.lease_request(1, &[]).to_string());
    [&reads[..], &[lease, worker.upload_request(&[right("a")])]].concat()
}

#[test]
fn without_the_token_nothing_is_leased_uploaded_or_read() {
    let site = Site::with_units(["a"]);
    site.replace("token", format!("\u{feff}{TOKEN}\r\n"));
    let options = ["--token-file", "token", "--log-level", "trace"];
    let server = site.start(&mut site.serve_command(&options));
    let basic = |pair: &str| format!("Authorization: Basic {}", BASE64_STANDARD.encode(pair));
    let wrong = [
        format!("Cookie: token={TOKEN}"),
        "Authorization: Bearer".into(),
        format!("Authorization: Bearer {}", &TOKEN[..TOKEN.len() - 1]),
        format!("Authorization: Bearer {TOKEN}7"),
        basic("user:wrong"),
        basic(TOKEN),
    ];
    let unknown = server.http.request("GET /units/a.dat", "");
    for request in requests(&server).iter().chain([&unknown]) {
        server.http.send(request).assert_denied(401, "needs a token");
        for header in &wrong {
            server.http.send(&with_header(request, header)).assert_denied(401, "token");
        }
    }
    assert!(site.results().is_empty());

    for header in [format!("Authorization: Bearer {TOKEN}"), basic(&format!("anyone:{TOKEN}"))] {
        for request in requests(&server) {
            let response = server.http.send(&with_header(&request, &header));
            assert!(response.code == 200 && !response.body.contains("sesame"), "{response:?}");
        }
    }
    assert!(!site.log().contains("sesame"));
    let ledger = std::fs::read(site.path("state/coordinator/ledger.sqlite")).unwrap();
    assert!(!String::from_utf8_lossy(&ledger).contains("sesame"));
}

#[test]
fn the_token_can_come_from_the_environment_and_is_never_empty() {
    let site = Site::with_units(["a"]);
    let server = site.start(site.serve_command(&[]).env("DECISIEVE_TOKEN", TOKEN));
    server.http.get("/v1/status").assert_denied(401, "needs a token");
    drop(server);
    site.replace("token", "\n");
    let empty = ran(&mut site.serve_command(&["--token-file", "token"]));
    assert!(empty.code == Some(1) && empty.stderr.contains("token file"), "{empty:?}");
}

#[test]
fn a_token_that_is_typed_in_the_wrong_place_is_not_repeated() {
    let site = Site::with_units(["a"]);
    let in_url = format!("http://me:{TOKEN}@127.0.0.1:1/");
    for mut command in
        [site.serve_command(&["--token-file", TOKEN]), site.command(&["status", &in_url])]
    {
        let failure = ran(&mut command);
        assert!(failure.code != Some(0) && !failure.stderr.contains("sesame"), "{failure:?}");
    }
}

#[test]
fn an_address_other_than_loopback_needs_a_token() {
    let site = Site::with_units(["a"]);
    // With the port taken, not even a broken check could open it to the network.
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("0.0.0.0:{}", taken.local_addr().unwrap().port());
    let refusal = ran(&mut site.command(&["serve", "units", "--listen", &address]));
    assert!(refusal.code == Some(2) && refusal.stderr.contains("needs a token"), "{refusal:?}");
}

#[test]
fn another_site_in_the_browser_cannot_use_a_coordinator_on_loopback() {
    let site = Site::with_units(["a"]);
    let server = site.serve(&[]);
    for request in requests(&server) {
        let renamed = request.replacen("Host: 127.0.0.1", "Host: site.example", 1);
        server.http.send(&renamed).assert_denied(403, "only to localhost");
        if request.starts_with("POST") {
            let form = request.replacen("application/json", "text/plain", 1);
            server.http.send(&form).assert_denied(415, "Content-Type");
        }
    }
    assert_eq!(server.status()["units"]["waiting"], 1);
}
