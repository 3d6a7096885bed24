//! Refusals and broken replies: each shows in `status`, and none costs a finished result.

use super::replay::*;
use super::volunteer::Volunteer;
use crate::process::{Running, eventually, stdout_of};
use crate::testing::{known_result, repository, timeless};

/// Starts a daemon whose first request gets this response, and waits until its `status` says
/// `words`.
fn shown(project: &Project, response: String, words: &str) -> (Running, Volunteer) {
    project.queue_http(SCHEDULER, response);
    let volunteer = Volunteer::attached_to(project);
    let daemon = volunteer.start_work();
    volunteer.await_status(words);
    (daemon, volunteer)
}

/// Waits until the daemon has postponed its next request, and returns the seconds until that
/// request.
fn wait(volunteer: &Volunteer) -> f64 {
    eventually("a wait", || volunteer.status()["next_request_in"].as_f64())
}

#[test]
fn a_reason_for_sending_no_work_is_shown_and_the_client_backs_off() {
    for (name, words) in [
        ("refused-daily-quota", "finished a daily quota"),
        ("refused-in-progress-limit", "limit on tasks in progress"),
        ("refused-too-little-disk", "more disk space"),
        ("refused-too-little-ram", "MB RAM"),
        ("refused-too-soon", "Last request too recent"),
        ("refused-unknown-app", "usable version"),
        ("refused-bad-request", "Error in request message"),
    ] {
        let Some(project) = Project::start() else { return };
        let (_daemon, volunteer) = shown(&project, http("200 OK", &project.recorded(name)), words);
        assert!(wait(&volunteer) > 1.0, "{name} asks for 1 s, and the client must add to it");
    }
}

#[test]
fn a_long_delay_holds_across_a_restart() {
    for (name, words) in [
        ("stock-18-bad-authenticator", "Invalid or missing account key"),
        ("refused-bad-key-known-host", "Invalid or missing account key"),
        ("refused-client-too-old", "too old"),
        ("stock-17-project-down", "the project is down"),
    ] {
        let Some(project) = Project::start() else { return };
        let (_first, volunteer) = shown(&project, http("200 OK", &project.recorded(name)), words);
        assert!(wait(&volunteer) > 3000.0);
        stdout_of(&mut volunteer.command("finish --wait"));
        let _daemon = volunteer.start_work();
        assert!(wait(&volunteer) > 3000.0);
        assert_eq!(project.heard(SCHEDULER).len(), 1);
    }
}

#[test]
fn a_bad_key_fails_a_worker_that_is_to_exit_when_idle_and_is_not_repeated() {
    let Some(project) = Project::start() else { return };
    let reply = project.recorded("stock-18-bad-authenticator");
    project.queue(SCHEDULER, &reply.replace("account key", &format!("account key {WEAK_KEY}")));
    let volunteer = Volunteer::attached_to(&project);
    let work = volunteer.work_to_the_end();
    assert!(work.code == Some(1) && work.stderr.contains("account key (the key)"), "{work:?}");
    volunteer.await_status("Invalid or missing account key");
}

#[test]
fn a_broken_reply_is_named_and_none_of_it_is_used() {
    let Some(project) = Project::start() else { return };
    let work = project.recorded("stock-06-work-five-tasks");
    let cut = work.len() - 100;
    let whole = http("200 OK", &work);
    for (response, words) in [
        (http("200 OK", &work[..cut]), "the scheduler's reply is cut short"),
        (whole[..cut].into(), "sent a reply that is cut short"),
        (http("200 OK", "<html>Database error</html>"), "reply is not well-formed"),
        (http("200 OK", &work.replacen("</result>", "", 1)), "a <result> has no end tag"),
        (http("503 Service Unavailable", ""), "answered with HTTP 503"),
    ] {
        let (_daemon, volunteer) = shown(&project, response, words);
        assert_eq!(volunteer.status()["queue"]["waiting"], 0);
    }
    assert!(project.heard(DOWNLOADS).is_empty());
}

/// Works on the one task of `reply`, which must fail. Returns its report.
fn failed_task(project: &Project, reply: &str, words: &str) -> (String, Volunteer) {
    project.queue(SCHEDULER, reply);
    let volunteer = Volunteer::attached_to(project);
    volunteer.work_to_the_end();
    volunteer.await_status(words);
    let report = project.reports().remove(0);
    assert!(first(&report, "stderr_txt").contains(words), "{report}");
    assert!(!report.contains(volunteer.folder().to_str().unwrap()));
    (report, volunteer)
}

#[test]
fn a_file_name_with_a_path_in_it_is_refused_unfetched() {
    let Some(project) = Project::start() else { return };
    let reply = project.recorded("minimal-1-work").replace(">sf", ">../sf");
    assert_eq!(ending(&failed_task(&project, &reply, "has a path in it").0), "3 -186");
    assert!(project.heard(DOWNLOADS).is_empty());
}

#[test]
fn a_download_of_the_wrong_size_is_not_searched() {
    let Some(project) = Project::start() else { return };
    let reply = set(&project.recorded("minimal-1-work"), "nbytes", "1000");
    assert_eq!(ending(&failed_task(&project, &reply, "the wrong size").0), "3 -186");
}

#[test]
fn a_download_with_the_wrong_md5_is_not_searched() {
    let Some(project) = Project::start() else { return };
    let reply = set(&project.recorded("minimal-1-work"), "md5_cksum", &md5("another"));
    assert_eq!(ending(&failed_task(&project, &reply, "the wrong MD5").0), "3 -186");
}

#[test]
fn a_malformed_unit_is_reported_with_its_cause() {
    let Some(project) = Project::start() else { return };
    let unit = unit().replace("\n[5]", "\n[9]");
    project.queue(DOWNLOADS, &unit);
    let reply = set(&project.recorded("minimal-1-work"), "md5_cksum", &md5(&unit));
    assert_eq!(ending(&failed_task(&project, &reply, "line 2").0), "3 1");
}

#[test]
fn a_result_that_the_project_will_never_take_is_kept() {
    for (name, words) in [
        ("refused-upload-bad-signature", "invalid signature"),
        ("refused-upload-too-big", "exceeds limit"),
    ] {
        let Some(project) = Project::start() else { return };
        project.queue(UPLOADS, &project.recorded(name));
        let (report, volunteer) = failed_task(&project, &project.recorded("minimal-1-work"), words);
        assert_eq!(ending(&report), "3 -187");
        let kept = volunteer.folder().join("set-aside").read_dir().unwrap().next().unwrap();
        let kept = std::fs::read_to_string(kept.unwrap().path()).unwrap();
        assert_eq!(timeless(&kept), known_result(&repository(UNIT)));
    }
}

#[test]
fn a_result_that_is_put_off_is_not_reported_until_it_is_uploaded() {
    let Some(project) = Project::start() else { return };
    project.queue(UPLOADS, &project.recorded("refused-upload-disabled"));
    let work = http("200 OK", &project.recorded("minimal-1-work"));
    let (daemon, volunteer) = shown(&project, work, "uploads are temporarily disabled");
    drop(daemon);
    assert_eq!(volunteer.work_to_the_end().code, Some(0));
    let uploaded = project.heard(UPLOADS).pop().unwrap();
    assert_eq!(data(&uploaded), data(&project.request(UPLOADS, 0)));
    let requests = project.heard(SCHEDULER);
    let report = requests.iter().find(|request| request.body.contains("<result>")).unwrap();
    assert!(report.time > uploaded.time && ending(&report.body) == "5 0");
}

#[test]
fn while_tasks_keep_failing_no_more_are_asked_for() {
    let Some(project) = Project::start() else { return };
    let reply = project.recorded("stock-06-work-five-tasks").replace(">sf", ">../sf");
    let (_daemon, volunteer) = shown(&project, http("200 OK", &reply), "tasks keep failing");
    assert!(wait(&volunteer) > 1.0);
}
