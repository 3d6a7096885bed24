//! The native client's cycle: fetch, download, compute, upload and report.

use std::process::Stdio;
use std::time::Duration;

use flate2::read::GzDecoder;

use super::replay::*;
use super::volunteer::Volunteer;
use crate::process::{Running, eventually};
use crate::testing::{known_result, repository, timeless};

fn is_known_result(text: &str) -> bool {
    timeless(text) == known_result(&repository(UNIT))
}

#[test]
fn recorded_tasks_are_searched_uploaded_and_reported() {
    let Some(project) = Project::start() else { return };
    let replies = ["native-1-first-contact", "stock-06-work-five-tasks"];
    let replies = replies.map(|name| project.recorded(name));
    replies.iter().for_each(|reply| project.queue(SCHEDULER, reply));
    let volunteer = Volunteer::attached_to(&project);
    let work = volunteer.work_to_the_end();
    assert_eq!(work.code, Some(0), "{work:?}");

    let sent = replies.concat();
    let uploads = project.heard(UPLOADS);
    let reports = project.reports();
    assert_eq!(uploads.len(), 7);
    for task in task_names(&sent) {
        let is_its = |text: &str| first(text, "name").starts_with(&task);
        let upload = uploads.iter().find(|upload| is_its(&upload.body)).unwrap();
        let file = all(&sent, "file_info").into_iter().find(|file| is_its(file)).unwrap();
        for echoed in ["name", "xml_signature", "max_nbytes"] {
            assert_eq!(first(&upload.body, echoed), first(&file, echoed));
        }
        assert!(is_known_result(data(upload)));
        let report = reports.iter().rfind(|report| is_its(report)).unwrap();
        assert_eq!((ending(report), first(report, "md5_cksum")), ("5 0".into(), md5(data(upload))));
        let stderr = first(report, "stderr_txt");
        let lines: Vec<_> = stderr.trim().lines().collect();
        let [worker, device, checksum] = lines[..] else { panic!("{stderr}") };
        assert_eq!(worker, concat!("decisieve ", env!("CARGO_PKG_VERSION")));
        assert!(device.starts_with("device: "));
        assert_eq!(checksum.strip_prefix("result sha256: ").unwrap().len(), 64);
    }
    assert_eq!(volunteer.status()["totals"]["units"], 7);

    let requests = project.heard(SCHEDULER);
    assert!(!requests[0].body.contains("<hostid>"));
    for (pair, sequence) in requests.windows(2).zip(1..) {
        assert_eq!(first(&pair[1].body, "hostid"), "36");
        assert_eq!(first(&pair[1].body, "rpc_seqno"), sequence.to_string());
        assert_eq!(first(&pair[1].body, "host_cpid"), first(&pair[0].body, "host_cpid"));
        assert!(pair[1].time - pair[0].time >= Duration::from_secs(1), "the delay was cut short");
    }
}

#[test]
fn a_planned_unit_is_returned_and_more_work_is_asked_for() {
    let Some(project) = Project::start() else { return };
    let planned = std::fs::read_to_string(repository(PLANNED_UNIT)).unwrap();
    let work = set(&project.recorded("minimal-1-work"), "md5_cksum", &md5(&planned));
    project.queue(SCHEDULER, &set(&work, "nbytes", &planned.len().to_string()));
    project.queue(DOWNLOADS, &planned);
    assert_eq!(Volunteer::attached_to(&project).work_to_the_end().code, Some(0));
    assert_eq!(data(&project.request(UPLOADS, 0)), known_result(&repository(PLANNED_UNIT)));
    assert_eq!(ending(&project.reports()[0]), "5 0");
    let last = project.heard(SCHEDULER).pop().unwrap().body;
    for tag in ["cpu_req_secs", "cpu_req_instances", "flops"] {
        let asked: f64 = first(&last, tag).parse().unwrap();
        assert!(asked.is_normal() && asked > 0.0, "{last}");
    }
}

#[test]
fn a_report_is_repeated_until_it_is_acknowledged() {
    let Some(project) = Project::start() else { return };
    project.queue(SCHEDULER, &project.recorded("minimal-1-work"));
    // This reply acknowledges a different task.
    let other = project.recorded("minimal-3-report").replace("wu_", "");
    (0..9).for_each(|_| project.queue(SCHEDULER, &other));
    let volunteer = Volunteer::attached_to(&project);
    for times in [1, 2] {
        let _daemon =
            Running::start(volunteer.work().arg("--exit-when-idle").stderr(Stdio::null()));
        eventually("a report", || (project.reports().len() >= times).then_some(()));
    }
    assert!(project.reports().iter().all(|report| ending(report) == "5 0"));
}

#[test]
fn after_a_kill_an_upload_resumes_with_the_same_bytes_and_a_higher_sequence_number() {
    let Some(project) = Project::start() else { return };
    project.queue(SCHEDULER, &project.recorded("minimal-1-work"));
    project.queue(UPLOADS, &project.recorded("stock-10-upload-cut-short"));
    project
        .queue(UPLOADS, &set(&project.recorded("stock-11-file-size-partial"), "file_size", "99"));
    project.queue(UPLOADS, &project.recorded("stock-12-upload-resumed"));
    let volunteer = Volunteer::attached_to(&project);
    let daemon = volunteer.start_work();
    let cut = project.request(UPLOADS, 0);
    drop(daemon);
    assert_eq!(volunteer.work_to_the_end().code, Some(0));

    assert_eq!(first(&project.request(UPLOADS, 1).body, "get_file_size"), first(&cut.body, "name"));
    let rest = project.request(UPLOADS, 2);
    assert_eq!((first(&rest.body, "offset").as_str(), data(&rest)), ("99", &data(&cut)[99..]));
    assert_eq!(first(&rest.body, "nbytes"), data(&cut).len().to_string());
    assert_eq!((project.heard(DOWNLOADS).len(), project.reports().len()), (1, 1));
    let requests = project.heard(SCHEDULER);
    let sequence = |request: &Request| first(&request.body, "rpc_seqno").parse::<u32>().unwrap();
    assert!(requests[1..].iter().map(sequence).is_sorted_by(|earlier, later| earlier < later));
}

#[test]
fn a_task_that_is_sent_twice_is_done_once() {
    let Some(project) = Project::start() else { return };
    let resent = project.recorded("stock-16-lost-task-resent");
    project.queue(SCHEDULER, &resent);
    project.queue(SCHEDULER, &resent.replace("Resent lost task", "Resent once more"));
    let volunteer = Volunteer::attached_to(&project);
    let _daemon = volunteer.start_work();
    volunteer.await_status("Resent once more");
    volunteer.await_status("0 waiting, 0 running, 0 to upload");
    assert_eq!((project.heard(DOWNLOADS).len(), project.heard(UPLOADS).len()), (1, 1));
    assert_eq!(volunteer.status()["totals"]["units"], 1);
}

#[test]
fn a_new_host_number_restarts_the_sequence() {
    let Some(project) = Project::start() else { return };
    let notice = project.recorded("notice-new-hostid-after-low-seqno");
    project.queue(SCHEDULER, &project.recorded("stock-05-first-contact-no-work"));
    project.queue(SCHEDULER, &notice);
    let volunteer = Volunteer::attached_to(&project);
    (0..3).for_each(|_| assert_eq!(volunteer.work_to_the_end().code, Some(0)));
    let [before, after] = [1, 2].map(|number| project.request(SCHEDULER, number).body);
    assert_ne!(first(&before, "hostid"), first(&after, "hostid"));
    assert_eq!(first(&after, "hostid"), first(&notice, "hostid"));
    assert_eq!([first(&before, "rpc_seqno"), first(&after, "rpc_seqno")], ["1", "1"]);
}

#[test]
fn a_task_that_the_project_calls_off_is_reported_as_aborted() {
    for (name, tag) in [
        ("stock-14-server-abort", "result_abort"),
        ("notice-abort-if-not-started", "result_abort_if_not_started"),
    ] {
        let Some(project) = Project::start() else { return };
        let work = project.recorded("minimal-1-work");
        let task = format!("<name>{}</name>", task_names(&work)[0]);
        project.queue(SCHEDULER, &work);
        project.queue(SCHEDULER, &set(&project.recorded(name), tag, &task));
        project.queue_http(DOWNLOADS, http("503 Service Unavailable\r\nRetry-After: 600", ""));
        assert_eq!(Volunteer::attached_to(&project).work_to_the_end().code, Some(0));
        assert!(first(&project.request(SCHEDULER, 1).body, "other_result").contains(&task));
        assert_eq!(ending(&project.reports()[0]), "6 202");
    }
}

#[test]
fn a_task_past_its_deadline_is_not_started() {
    let Some(project) = Project::start() else { return };
    project.queue(SCHEDULER, &set(&project.recorded("minimal-1-work"), "report_deadline", "1000"));
    Volunteer::attached_to(&project).work_to_the_end();
    assert_eq!(ending(&project.reports()[0]), "6 200");
    assert!(project.heard(UPLOADS).is_empty());
}

#[test]
fn a_redirected_request_is_sent_again_with_its_body() {
    let Some(project) = Project::start() else { return };
    project.queue_http(SCHEDULER, http("302 Found\r\nLocation: /moved/cgi", ""));
    assert_eq!(Volunteer::attached_to(&project).work_to_the_end().code, Some(0));
    let [before, after] = [0, 1].map(|number| project.request(SCHEDULER, number));
    assert_eq!((after.target.as_str(), after.body), ("/moved/cgi", before.body));
}

#[test]
fn a_result_is_gzipped_if_the_project_asks() {
    let Some(project) = Project::start() else { return };
    let work = project.recorded("minimal-1-work");
    project.queue(SCHEDULER, &work.replace("<max_nbytes>", "<gzip_when_done/><max_nbytes>"));
    assert_eq!(Volunteer::attached_to(&project).work_to_the_end().code, Some(0));
    let Request { body, bytes, .. } = project.request(UPLOADS, 0);
    let gzipped = &bytes[body.find("<data>\n").unwrap() + "<data>\n".len()..];
    assert!(is_known_result(&std::io::read_to_string(GzDecoder::new(gzipped)).unwrap()));
    for message in [&body, &project.reports()[0]] {
        assert_eq!(first(message, "nbytes"), gzipped.len().to_string());
    }
}
