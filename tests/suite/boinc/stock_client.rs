//! The app under BOINC's own client, which gets its tasks from the replayed project.
//!
//! That client contacts outside hosts unasked, so the test starts itself again in a network
//! namespace that has only loopback.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::install::install;
use super::replay::*;
use crate::process::{Running, eventually, stdout_of};
use crate::testing::{has_program, known_result, repository, timeless};

const INSIDE: &str = "BOINC_TEST_NAMESPACE";
const SETTINGS: &str = "<cc_config><options>
<report_results_immediately>1</report_results_immediately>
<skip_cpu_benchmarks>1</skip_cpu_benchmarks><no_gpus>1</no_gpus>
</options></cc_config>";
/// By default the client stops its tasks when the machine is busy or on battery.
const PREFERENCES: &str = "<global_preferences>
<suspend_cpu_usage>0</suspend_cpu_usage><run_on_batteries>1</run_on_batteries>
</global_preferences>";
/// This command line replaces the installed one.
const APP_CONFIG: &str = "<app_config><app_version><app_name>GetDecics</app_name>
<cmdline>--threads 1 --device cpu:portable</cmdline></app_version></app_config>";

fn run_again_in_a_namespace() {
    let test = std::thread::current().name().unwrap().to_owned();
    let mut unshare = Command::new("unshare");
    unshare.args([
        "--map-root-user",
        "--net",
        "sh",
        "-c",
        "ip link set lo up && exec \"$@\"",
        "sh",
    ]);
    unshare.arg(std::env::current_exe().unwrap()).args([&test, "--exact", "--ignored"]);
    let output = unshare.env(INSIDE, "1").output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(said.contains("test result: ok. 1 passed"), "{said}");
}

#[test]
#[ignore = "slow, and needs a network namespace"]
fn the_stock_client_runs_the_installed_app_and_returns_its_results() {
    if !["boinc", "unshare", "ip"].into_iter().all(has_program) {
        return;
    }
    if std::env::var_os(INSIDE).is_none() {
        return run_again_in_a_namespace();
    }
    let links = stdout_of(Command::new("ip").args(["-oneline", "link", "show", "up"]));
    assert!(links.lines().all(|link| link.contains("LOOPBACK")), "{links}");

    let Some(project) = Project::start() else { return };
    let work = project.recorded("stock-06-work-five-tasks");
    project.queue(SCHEDULER, &set(&work, "command_line", "--meant-for GetDecics"));
    let client = TempDir::new().unwrap();
    let url = project.url();
    let folder = client.path();
    let name = url.trim_start_matches("http://").trim_end_matches('/').replace([':', '/'], "_");
    let account = format!(
        "<account>\n<master_url>{url}</master_url>\n<authenticator>{FULL_KEY}</authenticator>\n\
         </account>\n"
    );
    fs::write(folder.join(format!("account_{name}.xml")), account).unwrap();
    fs::write(folder.join("cc_config.xml"), SETTINGS).unwrap();
    fs::write(folder.join("global_prefs_override.xml"), PREFERENCES).unwrap();
    let project_folder = folder.join("projects").join(name);
    fs::create_dir_all(&project_folder).unwrap();
    stdout_of(&mut install(&project_folder));
    fs::write(project_folder.join("app_config.xml"), APP_CONFIG).unwrap();
    let mut boinc = Command::new("boinc");
    let _boinc = Running::start(boinc.arg("--no_gui_rpc").current_dir(folder).env("no_proxy", "*"));

    let reports = eventually("five reports", || Some(project.reports()).filter(|r| r.len() >= 5));
    assert_eq!(first(&project.request(SCHEDULER, 0).body, "platform_name"), "anonymous");
    for report in reports {
        assert_eq!(ending(&report), "5 0", "{report}");
        let stderr = first(&report, "stderr_txt");
        assert!(stderr.contains("result sha256: ") && !stderr.contains("no memory"), "{stderr}");
        assert!(stderr.contains("device: cpu:portable"), "{stderr}");
    }
    let uploads = project.heard(UPLOADS);
    assert_eq!(uploads.len(), 5);
    for upload in uploads {
        assert_eq!(timeless(data(&upload)), known_result(&repository(UNIT)));
    }
}
