//! Kills, a full disk and a wrong clock.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::http::finish;
use super::site::{Site, each};
use super::worker::{Worker, right};

/// Each round starts a coordinator, sends it three uploads at once, and kills it at some moment.
fn assert_receipts_outlast(kills: usize) {
    let names = Vec::from_iter((0..3 * kills + 3).map(|number| format!("unit{number:03}")));
    let site = Site::with_units(&names);
    let mut random = fastrand::Rng::with_seed(6);
    let mut receipted = BTreeSet::new();
    let mut span = Duration::from_millis(10);
    site.trusted(&site.serve(&[]), "worker");
    for _ in 0..kills {
        let server = site.serve(&[]);
        let worker = Worker::new(&server, "worker");
        let next = Vec::from_iter(names.iter().filter(|name| !receipted.contains(*name)).take(3));
        let requests =
            Vec::from_iter(next.iter().map(|name| worker.upload_request(&[right(name)])));
        let start = Instant::now();
        let streams = Vec::from_iter(requests.iter().map(|request| server.http.begin(request)));
        std::thread::sleep(span.mul_f64(random.f64()).saturating_sub(start.elapsed()));
        drop(server);
        let answers = Vec::from_iter(streams.iter().map(|stream| finish(stream).ok()));
        // This keeps the kills around the commits, on a machine of any speed.
        span = span.mul_f64(if answers.iter().all(Option::is_some) { 0.7 } else { 1.3 });
        for (name, answer) in next.into_iter().zip(answers) {
            let accepted =
                answer.map(|answer| answer.json()["receipts"][0]["status"] == "accepted");
            receipted.extend(accepted.inspect(|accepted| assert!(accepted)).map(|_| name.clone()));
        }
    }
    let stored = site.results();
    let stored = each(&stored, "name");
    assert!(receipted.iter().all(|name| stored.contains(&name.as_str())));

    let server = site.serve(&[]);
    Worker::new(&server, "worker").deliver(&Vec::from_iter(names.iter().map(|name| right(name))));
    let status = server.status();
    assert_eq!(status["polynomials"]["inspected"], 4633 * names.len());
    assert_eq!(status["workers"][0]["results"], names.len());
    assert_eq!(each(&site.results(), "name"), names);
    let ledger = rusqlite::Connection::open(site.path("state/coordinator/ledger.sqlite")).unwrap();
    let verdict = ledger.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0));
    assert_eq!(verdict.unwrap(), "ok");
}

#[test]
fn a_receipt_outlasts_a_kill() {
    assert_receipts_outlast(12);
}

#[test]
#[ignore = "it is slow"]
fn receipts_outlast_two_hundred_kills() {
    assert_receipts_outlast(200);
}

#[cfg(target_os = "linux")]
#[test]
fn while_the_ledger_cannot_be_written_no_receipt_is_given() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let site = Site::with_units(["a", "b"]);
    let server = site.serve(&[]);
    let limit_files = |current| {
        let process = Some(Pid::from_child(&server.process));
        prlimit(process, Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
    };
    let worker = site.trusted(&server, "worker");
    worker.deliver(&[right("a")]);
    // With the first limit, the journal cannot be written. With the second, the commit fails partway.
    for bytes in [0, 60_000] {
        limit_files(Some(bytes));
        server.http.send(&worker.upload_request(&[right("b")])).assert_denied(503, "its ledger");
        assert_eq!(each(&site.results(), "name"), ["a"]);
        let status = server.status();
        assert!(status["problem"].is_string() && status["units"]["done"] == 1, "{status}");
    }
    limit_files(None);
    worker.deliver(&[right("b")]);
    server.until("/problem", ());
    assert_eq!(each(&site.results(), "name"), ["a", "b"]);
}

#[cfg(unix)]
#[test]
fn sigterm_stops_it_cleanly() {
    use rustix::process::{Pid, Signal, kill_process};
    let site = Site::with_units(["a"]);
    let mut server = site.serve(&["--recompute", "1"]);
    Worker::new(&server, "worker").deliver(&[right("a")]);
    let _idle = server.http.begin("GET");
    kill_process(Pid::from_child(&server.process), Signal::TERM).unwrap();
    assert!(crate::process::eventually("its end", || server.process.try_wait().unwrap()).success());
}

#[test]
fn setting_the_clock_neither_ends_a_lease_nor_prolongs_it() {
    let site = Site::with_units(["a", "b"]);
    let serve = |lease_time| {
        let mut command = site.serve_command(&["--lease-time", lease_time]);
        crate::process::with_clock(&mut command, &site.path("clock"))?;
        Some(site.start(&mut command).scanned())
    };
    let date = |server: &super::site::Server| {
        let head = server.http.get("/").head;
        let line = head.lines().find_map(|line| line.strip_prefix("date: ")).unwrap();
        jiff::fmt::rfc2822::parse(line).unwrap()
    };
    site.replace("clock", "+0");
    let Some(server) = serve("1h") else { return };
    assert_eq!(Worker::new(&server, "first").take(1, &[]), ["a"]);
    let before = date(&server);
    site.replace("clock", "+400d");
    std::thread::sleep(Duration::from_millis(1500));
    assert!(date(&server).year() > before.year(), "the clock has leapt");
    assert_eq!(Worker::new(&server, "second").take(2, &[]), ["b"]);
    drop(server);

    let server = serve("2").unwrap();
    site.replace("clock", "-400d");
    server.until("/units/waiting", 2);
    site.trusted(&server, "first").deliver(&[right("a"), right("b"), right("a")]);
    assert_eq!(each(&site.results(), "name"), ["a", "b"]);
}
