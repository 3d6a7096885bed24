//! Where a worker's token may go, and where it may not show.

use std::fs;

use super::rig::Rig;
use crate::process::{ran, stdout_of};

const TOKEN: &str = "correct-horse-battery";

#[test]
fn a_token_that_is_set_beside_a_source_goes_to_no_other() {
    let rig = Rig::new();
    fs::write(rig.path("token"), TOKEN).unwrap();
    let _coordinator = rig.serve(&["--token-file", "token"]);
    for (source, code) in [("http://127.0.0.1:9/".to_owned(), 1), (rig.relay.url(), 0)] {
        fs::write(rig.path("config.toml"), format!("source = '{source}'\ntoken_file = 'token'"))
            .unwrap();
        let by_file = ran(rig.work().args(["--exit-when-idle", "--config", "config.toml"]));
        let variables = [("DECISIEVE_SOURCE", source.as_str()), ("DECISIEVE_TOKEN", TOKEN)];
        let by_variable = ran(rig.work().arg("--exit-when-idle").envs(variables));
        for run in [by_file, by_variable] {
            assert_eq!(
                (run.code, run.stderr.contains("for another source")),
                (Some(code), code == 1),
                "{run:?}"
            );
        }
    }
}

#[test]
fn a_token_in_the_wrong_place_is_not_repeated() {
    let rig = Rig::new();
    fs::write(rig.path("config.toml"), format!("token_file = '{TOKEN}'")).unwrap();
    let mut shown = Vec::new();
    for run in [
        ran(rig.work().args(["--token-file", TOKEN])),
        ran(rig.work().args(["--config", "config.toml"])),
        ran(rig.work().env("DECISIEVE_TOKEN_FILE", TOKEN)),
        ran(rig.command("serve").args(["units", "--token-file", TOKEN])),
        ran(&mut rig.work_on("cpu", &format!("me:{TOKEN}@127.0.0.1:9"))),
        ran(&mut rig.work_on("cpu", &format!("127.0.0.1:9/?token={TOKEN}"))),
        ran(&mut rig.work_on("cpu", &format!("{}#{TOKEN}", rig.relay.url()))),
    ] {
        assert!(run.code != Some(0) && run.stderr.contains("token"), "{run:?}");
        shown.push(run.stderr);
    }
    shown.push(stdout_of(rig.command("config").args(["--token-file", TOKEN])));
    shown.push(rig.status().to_string());
    assert_eq!(shown.iter().find(|text| text.contains(TOKEN)), None);
}

#[test]
fn a_token_in_the_path_of_a_url_is_not_repeated() {
    let rig = Rig::with_units(1);
    let issued = stdout_of(rig.command("admin").args(["issue", "node", "--state-dir", "ledger"]));
    let issued = issued.trim();
    let url = rig.relay.url();
    let with_issued = format!("{url}{issued}");
    let with_shared = format!("{url}{TOKEN}/");
    let work = |source: &str| {
        let mut work = rig.work_on("cpu", source);
        work.arg("--exit-when-idle");
        work
    };
    for run in [
        ran(&mut work(&with_issued)),
        ran(&mut work(with_issued.trim_start_matches("http://"))),
        ran(rig.command("status").arg(&with_issued)),
        ran(work(&with_shared).env("DECISIEVE_TOKEN", TOKEN)),
        ran(rig.command("status").arg(&with_shared).env("DECISIEVE_TOKEN", TOKEN)),
    ] {
        assert!(run.code != Some(0) && run.stderr.contains("token"), "{run:?}");
        let shown = format!("{run:?} {}", rig.status());
        assert!(!shown.contains(issued) && !shown.contains(TOKEN), "{shown}");
    }
}

#[test]
fn a_mended_token_file_is_read_again() {
    let rig = Rig::with_units(1);
    fs::write(rig.path("token"), TOKEN).unwrap();
    fs::write(rig.path("mine"), "a-wrong-token").unwrap();
    let _coordinator = rig.serve(&["--token-file", "token"]);
    let _worker = rig.start(rig.work().args(["--token-file", "mine"]));
    rig.until("the refusal", |status| status["health"] == "degraded");
    fs::write(rig.path("mine"), TOKEN).unwrap();
    rig.until("the work", |status| status["totals"]["units"].as_u64() > Some(0));
}
