//! The systemd units that `service print` shows.

use std::process::Command;

use crate::process::{decisieve, ran, stdout_of};
use crate::testing::has_program;

const URL: &str = "http://127.0.0.1:9/";

fn print() -> Command {
    let mut command = decisieve();
    command.args(["service", "print"]);
    command
}

/// What follows the program in a unit's `ExecStart`.
fn arguments(unit: &str) -> &str {
    let line = unit.lines().find(|line| line.starts_with("ExecStart=")).unwrap();
    &line[line.find(" work").unwrap() + 1..]
}

#[test]
fn print_needs_no_source_and_no_systemd() {
    let unit = stdout_of(print().env("PATH", ""));
    assert_eq!(arguments(&unit), "work");
    for line in ["Type=notify", "User=decisieve", "Nice=19", "SupplementaryGroups=video render"] {
        assert!(unit.lines().any(|found| found == line), "{line}");
    }
    let unit = stdout_of(print().arg("--user"));
    assert!(unit.contains("WantedBy=default.target") && !unit.contains("User="), "{unit}");
}

#[test]
fn nothing_in_the_unit_cuts_off_a_gpu() {
    let unit = stdout_of(&mut print());
    let keys: Vec<_> = unit.lines().filter_map(|line| Some(line.split_once('=')?.0)).collect();
    for key in [
        "PrivateDevices",
        "DeviceAllow",
        "DevicePolicy",
        "ProtectClock",
        "MemoryDenyWriteExecute",
        "ProcSubset",
        "PrivateUsers",
    ] {
        assert!(!keys.contains(&key), "{key}");
    }
}

#[test]
fn systemd_rates_the_unit_4_or_better() {
    if !has_program("systemd-analyze") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("decisieve.service");
    std::fs::write(&file, stdout_of(print().arg(URL))).unwrap();
    let mut analyze = Command::new("systemd-analyze");
    let rating = ran(analyze.args(["security", "--offline=true", "--threshold=40"]).arg(file));
    assert_eq!(rating.code, Some(0), "{}{}", rating.stdout, rating.stderr);
}

#[test]
fn flags_and_the_environment_are_written_out_but_the_settings_file_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().canonicalize().unwrap();
    std::fs::create_dir(folder.join("here")).unwrap();
    std::fs::write(folder.join("settings.toml"), "threads = 3\nname = 'filed'").unwrap();
    let unit = stdout_of(
        print()
            .current_dir(folder.join("here"))
            .args(["../units", "--config", "../settings.toml", "--threads", "2", "--on-battery"])
            .env("DECISIEVE_HOURS", "22-7"),
    );
    let folder = folder.display();
    assert_eq!(
        arguments(&unit),
        format!(
            "work --config={folder}/settings.toml --threads=2 --on-battery=true \
             --hours=22:00-07:00 {folder}/units"
        )
    );
    assert!(unit.contains(&format!("BindReadOnlyPaths=\"{folder}/units\"\n")), "{unit}");
}

#[test]
fn only_a_user_s_service_reads_the_user_s_settings() {
    let home = tempfile::tempdir().unwrap();
    std::fs::create_dir(home.path().join("decisieve")).unwrap();
    std::fs::write(home.path().join("decisieve/config.toml"), "colour = 'red'").unwrap();
    stdout_of(print().env("XDG_CONFIG_HOME", home.path()));
    let refusal = ran(print().arg("--user").env("XDG_CONFIG_HOME", home.path()));
    assert!(refusal.code == Some(1) && refusal.stderr.contains("colour"), "{refusal:?}");
}

#[test]
fn outside_text_stays_one_argument() {
    let unit = stdout_of(print().args(["--name", r#"a "b" \ $HOME %h ; c"#, "/my units/100%"]));
    assert_eq!(arguments(&unit), r#"work "--name=a \"b\" \\ $$HOME %%h ; c" "/my units/100%%""#);

    let refusal = ran(print().arg("/units\nUser=root"));
    assert_eq!((refusal.code, refusal.stdout.as_str()), (Some(1), ""));
    assert!(refusal.stderr.contains("control character"), "{}", refusal.stderr);
}

#[test]
fn a_secret_is_never_printed() {
    let unit = stdout_of(print().arg(URL).env("DECISIEVE_TOKEN", "hunter2"));
    assert_eq!(arguments(&unit), format!("work --token-file=/etc/decisieve/service/token {URL}"));
    assert!(!unit.contains("hunter2"));

    let refusal = ran(print().arg("http://me:hunter2@127.0.0.1:9/"));
    assert_eq!(refusal.code, Some(2));
    assert!(!refusal.stdout.contains("hunter2") && !refusal.stderr.contains("hunter2"));
}
