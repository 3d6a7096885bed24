//! The account: its host, its switches, and what `status` shows of it.

use std::fs;

use super::replay::*;
use super::volunteer::Volunteer;
use crate::process::stdout_of;
use crate::testing::repository;

const OTHER_KEY: &str = "2_0123456789abcdef0123456789abcdef";

/// The host id in each request so far. It is empty for a request that gave none.
fn host_ids(project: &Project) -> Vec<String> {
    project.heard(SCHEDULER).iter().map(|request| all(&request.body, "hostid").concat()).collect()
}

#[test]
fn the_host_id_outlives_a_detach_but_goes_with_no_other_account() {
    let Some(project) = Project::start() else { return };
    let first_contact = project.recorded("stock-05-first-contact-no-work");
    project.queue(SCHEDULER, &set(&first_contact, "hostid", "36"));
    let volunteer = Volunteer::new();
    for key in [WEAK_KEY, WEAK_KEY, OTHER_KEY] {
        stdout_of(volunteer.attach(&project).env("DECISIEVE_BOINC_KEY", key));
        assert_eq!(volunteer.work_to_the_end().code, Some(0));
        stdout_of(&mut volunteer.command("detach"));
    }
    assert_eq!(host_ids(&project), ["", "36", ""]);
}

/// A state folder as version 0.1.0 left it, with host 36 of user 1.
fn released(project: &Project) -> Volunteer {
    let volunteer = Volunteer::new();
    fs::create_dir(volunteer.folder().join("boinc")).unwrap();
    for name in ["boinc/account.json", "boinc/host.json"] {
        let text = fs::read_to_string(repository("tests/released").join(name)).unwrap();
        let stored: serde_json::Value = serde_json::from_str(&text).unwrap();
        let text = text.replace(stored["master_url"].as_str().unwrap(), &project.url());
        fs::write(volunteer.folder().join(name), text).unwrap();
    }
    volunteer
}

#[test]
fn the_released_account_opens_with_its_host() {
    let Some(project) = Project::start() else { return };
    assert_eq!(released(&project).work_to_the_end().code, Some(0));
    let request = project.request(SCHEDULER, 0).body;
    let sent = ["authenticator", "hostid", "rpc_seqno"].map(|tag| first(&request, tag));
    assert_eq!(sent, [WEAK_KEY, "36", "1"]);
}

#[test]
fn a_released_host_id_that_another_account_left_is_replaced() {
    let Some(project) = Project::start() else { return };
    let volunteer = released(&project);
    stdout_of(volunteer.attach(&project).env("DECISIEVE_BOINC_KEY", OTHER_KEY));
    project.queue(SCHEDULER, &project.recorded("refused-bad-key-known-host"));
    let first_contact = project.recorded("stock-05-first-contact-no-work");
    project.queue(SCHEDULER, &set(&first_contact, "hostid", "37"));
    (0..2).for_each(|_| assert_eq!(volunteer.work_to_the_end().code, Some(0)));
    assert_eq!(host_ids(&project), ["36", "", "37"]);
}

#[test]
fn no_work_is_asked_for_a_cpu_that_the_account_has_switched_off() {
    let Some(project) = Project::start() else { return };
    let switches = "<project_preferences><no_cpu>1</no_cpu></project_preferences><userid>";
    let reply = project.recorded("stock-05-first-contact-no-work").replace("<userid>", switches);
    project.queue(SCHEDULER, &reply);
    let volunteer = Volunteer::attached_to(&project);
    assert_eq!(volunteer.work_to_the_end().code, Some(0));
    volunteer.await_status("switch off every device");
    // The second reply has the switch on again.
    (0..2).for_each(|_| assert_eq!(volunteer.work_to_the_end().code, Some(0)));
    let asked = |number| first(&project.request(SCHEDULER, number).body, "cpu_req_secs") != "0";
    assert_eq!([0, 1, 2].map(asked), [true, false, true]);
}

#[test]
fn a_project_that_skips_the_account_for_lack_of_work_has_not_refused() {
    let Some(project) = Project::start() else { return };
    let message = "<message priority=\"low\">No work available</message>";
    project.queue(SCHEDULER, &format!("<scheduler_reply>{message}</scheduler_reply>"));
    let volunteer = Volunteer::attached_to(&project);
    assert_eq!(volunteer.work_to_the_end().code, Some(0));
    volunteer.await_status("No work available");
    assert!(volunteer.status()["last_error"].is_null());
}

#[test]
fn status_names_the_project_once_attached_and_then_the_user_and_the_credit() {
    let Some(project) = Project::start() else { return };
    let volunteer = Volunteer::attached_to(&project);
    assert_eq!(volunteer.status()["source"], project.url());
    assert_eq!(volunteer.status()["account"]["project"], "Decic test project");
    let reply = project.recorded("stock-05-first-contact-no-work");
    let reply = set(&set(&reply, "user_total_credit", "4375.0"), "user_expavg_credit", "433.5");
    project.queue(SCHEDULER, &reply);
    volunteer.work_to_the_end();
    let account = &volunteer.status()["account"];
    assert_eq!(account["name"], "Example");
    assert_eq!([&account["credit"], &account["recent_average"]], [4375.0, 433.5]);
}
