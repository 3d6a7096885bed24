//! Network trouble between the client and the project must fail no task, and its message must name
//! the cause.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};

use flate2::write::GzEncoder;

use super::replay::*;
use super::volunteer::Volunteer;
use crate::process::{Ran, ran};

const LOGIN_PAGE: &str = "<!DOCTYPE html><html><body>Sign in to use this network.</body></html>";

#[test]
fn no_answer_in_the_place_of_a_download_fails_its_task() {
    let Some(project) = Project::start() else { return };
    project.queue(SCHEDULER, &project.recorded("minimal-1-work"));
    project.queue("login", LOGIN_PAGE);
    let volunteer = Volunteer::attached_to(&project);
    let padded = format!("{LOGIN_PAGE:0$}", unit().len());
    for (response, words) in [
        (http("200 OK", &padded), "it is a web page, such as a hotspot's login page"),
        (http("302 Found\r\nLocation: /login?id=1", ""), "redirected to http://127.0.0.1:"),
        (http("511 Network Authentication Required", ""), "this network wants a login"),
        (http("404 Not Found", LOGIN_PAGE), "answered with HTTP 404"),
        (http("200 OK", &unit()[..20]), "has the wrong size: 20 bytes"),
        (http("200 OK", &unit().replace('5', "6")), "has the wrong MD5"),
        (http("200 OK\r\nContent-Encoding: gzip", &unit()), "cannot be decoded"),
    ] {
        // Each restart ends the back-off.
        project.queue_http(DOWNLOADS, response);
        let _daemon = volunteer.start_work();
        volunteer.await_status(words);
    }
    assert_eq!(volunteer.work_to_the_end().code, Some(0));
    assert_eq!(Vec::from_iter(project.reports().iter().map(|report| ending(report))), ["5 0"]);
}

#[test]
fn a_login_page_in_the_place_of_the_scheduler_or_the_upload_handler_is_named() {
    for page in [SCHEDULER, UPLOADS] {
        let Some(project) = Project::start() else { return };
        project.queue(page, LOGIN_PAGE);
        project.queue(SCHEDULER, &project.recorded("minimal-1-work"));
        let volunteer = Volunteer::attached_to(&project);
        let _daemon = volunteer.start_work();
        volunteer.await_status("such as a hotspot's login page");
    }
}

#[test]
fn a_compressed_download_is_searched() {
    let Some(project) = Project::start() else { return };
    project.queue(SCHEDULER, &project.recorded("minimal-1-work"));
    let head = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Encoding: gzip\r\n\r\n";
    let mut response = GzEncoder::new(head.to_vec(), Default::default());
    response.write_all(unit().as_bytes()).unwrap();
    project.queue_http(DOWNLOADS, response.finish().unwrap());
    assert_eq!(Volunteer::attached_to(&project).work_to_the_end().code, Some(0));
    assert_eq!((project.heard(DOWNLOADS).len(), ending(&project.reports()[0])), (1, "5 0".into()));
}

#[test]
fn deadlines_go_by_the_projects_clock() {
    // The first date is a week before its deadline, and the second a year after.
    for (date, deadline, expected) in [
        ("Sun, 02 Sep 2001 01:46:40 GMT", "1000000000", "5 0"),
        ("Tue, 01 Jan 2301 00:00:00 GMT", "10413792000", "6 200"),
    ] {
        let Some(project) = Project::start() else { return };
        let status = format!("200 OK\r\nDate: {date}");
        let work = set(&project.recorded("minimal-1-work"), "report_deadline", deadline);
        project.queue_http(SCHEDULER, http(&status, &work));
        Volunteer::attached_to(&project).work_to_the_end();
        assert_eq!(ending(&project.reports()[0]), expected, "{date}");
    }
}

/// Attaches to a host that only the proxy in `variable` can reach.
fn attach_through(variable: &str, proxy: &str) -> Ran {
    let volunteer = Volunteer::new();
    let mut attach = volunteer.command("attach http://project.invalid/decic/");
    for name in ["http_proxy", "all_proxy", "no_proxy"] {
        attach.env_remove(name).env_remove(name.to_uppercase());
    }
    let ran = ran(attach.env("DECISIEVE_BOINC_KEY", WEAK_KEY).env(variable, proxy));
    assert!(!ran.stderr.contains("secret"), "{ran:?}");
    ran
}

#[test]
fn a_proxy_is_used_or_named_as_the_cause() {
    let Some(project) = Project::start() else { return };
    let proxy = format!(r"http://CORP\ann:secret@{}", project.address());
    assert_eq!(attach_through("http_proxy", &proxy).code, Some(0));
    let Request { target, head, .. } = project.request("", 0);
    assert_eq!(target, "http://project.invalid/decic/");
    assert!(head.contains("proxy-authorization: Basic Q09SUFxhbm46c2VjcmV0"), "{head}");

    project.queue_http("", http("407 Proxy Authentication Required", ""));
    // On Windows the names of variables ignore case, so the upper-case name is found first.
    let variable = if cfg!(windows) { "HTTP_PROXY" } else { "http_proxy" };
    let dead = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for (proxy, cause) in [
        (proxy, format!("the proxy http://{} wants a login", project.address())),
        (format!("ann:secret@{dead}"), format!("the proxy http://{dead} is down")),
        (format!("socks5h://{dead}"), format!("the proxy socks5h://{dead}")),
        ("ftp://ann:secret@localhost".into(), format!("the proxy in {variable} cannot be used")),
    ] {
        let attach = attach_through("http_proxy", &proxy);
        assert_eq!(attach.code, Some(1));
        attach.assert_says(&cause);
    }
}

/// Takes one SOCKS5 request for `project.invalid:80`, and joins it to `project`.
fn relay_socks(mut client: TcpStream, project: &str) -> io::Result<()> {
    let mut expect = |request: &[u8], reply: &[u8]| {
        let mut heard = vec![0; request.len()];
        client.read_exact(&mut heard)?;
        assert_eq!(heard, request);
        client.write_all(reply)
    };
    expect(b"\x05\x01\x00", b"\x05\x00")?;
    expect(b"\x05\x01\x00\x03\x0fproject.invalid\x00\x50", b"\x05\x00\x00\x01\0\0\0\0\0\0")?;
    let mut server = TcpStream::connect(project)?;
    let mut from = client.try_clone()?;
    let mut to = server.try_clone()?;
    std::thread::spawn(move || io::copy(&mut from, &mut to));
    io::copy(&mut server, &mut client).map(drop)
}

#[test]
fn a_socks_proxy_is_used() {
    let Some(project) = Project::start() else { return };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = project.address();
    let proxy = format!("socks5h://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|client| _ = relay_socks(client, &address));
    });
    let attach = attach_through("ALL_PROXY", &proxy);
    assert!(attach.stdout.starts_with("Attached to Decic test project"), "{attach:?}");
}
