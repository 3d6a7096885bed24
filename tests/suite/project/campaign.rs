//! The generator, the validator and the assimilator at work.

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::Value;

use super::server::{Server, Task, input_path};
use crate::process::eventually;

/// One unit of this plan is large enough for a task. The generator searches the others itself.
const PLAN: &str = "--primes 5^18,7^6 --field=-35";

fn await_task(server: &Server, host: i64, attempt: u32) -> Task {
    let task = eventually("a task", || server.send(host));
    assert_eq!(task.job, format!("ds_D-35_B5p13_7p1_0to0of1_{attempt}"));
    task
}

/// The result as a host that does no work would give it.
fn emptied(result: &str) -> String {
    let start = String::from_iter(result.split_inclusive('\n').take(7));
    start + "quintics = 0\nwitnesses = 0\n"
}

/// The result with one more witness, which is false.
fn forged(result: &str) -> String {
    let (start, count) = result.rsplit_once("witnesses = ").unwrap();
    let count = count.trim().parse::<u32>().unwrap() + 1;
    format!("{start}[9,9,9,9,9,9,9,9,9,9]\nwitnesses = {count}\n")
}

/// The ledger's entry for the worker with this name.
fn worker(server: &Server, name: &str) -> Option<Value> {
    let status = server.scratch.expect(0, "status --json --state-dir project/decisieve").stdout;
    let status: Value = serde_json::from_str(&status).unwrap();
    let workers = status.get("coordinator").unwrap_or(&status)["workers"].as_array()?;
    workers.iter().find(|worker| worker["name"] == name).cloned()
}

#[test]
#[ignore = "slow"]
fn a_plan_is_finished_despite_kills_and_bad_results() {
    let server = Server::new(PLAN);
    assert_eq!(server.add("").code, Some(0));
    let users = "INSERT INTO user VALUES (1, 'Idle'), (2, 'Zoë <b>'), (3, 'Honest')";
    server.database().execute_batch(users).unwrap();
    let generator = server.generator();
    let task = await_task(&server, 1, 1);
    drop(generator);
    let generator = server.generator();
    assert_eq!(server.report(&task, emptied(&task.result)), 1);

    // The job has failed, so its unit is issued again. A damaged file in the inbox holds up nothing.
    let task = await_task(&server, 2, 2);
    server.scratch.write(&format!("project/decisieve/inbox-1/{}_7.out", task.job), "damaged");
    assert_eq!(server.report(&task, &task.result), 0);
    eventually("the result", || worker(&server, "Zoë <b>").filter(|it| it["results"] == 1));
    assert_eq!(server.scratch.names("project/decisieve/set-aside").len(), 1);
    assert_eq!(worker(&server, "Idle").unwrap()["trust"], "suspect");

    // A proof of error withdraws what its host gave earlier.
    let file = &server.upload(&task, forged(&task.result));
    assert_eq!(server.script("decisieve_validate", &[file]), 1);
    let task = await_task(&server, 3, 3);
    drop(generator);
    assert_eq!(server.report(&task, &task.result), 0);
    let _generator = server.generator();
    eventually("the result", || worker(&server, "Honest"));
    server.scratch.expect(0, "admin trust Honest --state-dir project/decisieve");
    let mut results = server.command("results --out done --state-dir project/decisieve");
    eventually("every result", || results.output().unwrap().status.success().then_some(()));
    assert_eq!(server.scratch.read("done/D-35_B5p13_7p1_0to0of1.out"), task.result);
    assert_eq!(server.query("SELECT count(*) FROM workunit"), "3\n");
    if crate::testing::has_program("gp") {
        server.scratch.write("project/html/user/index.php", "");
        assert_eq!(server.script("decisieve_publish", &[]), 0);
        assert!(server.scratch.read("project/html/user/decisieve.html").contains("</html>"));

        server
            .scratch
            .write("project/decisieve/damaged.out", &task.result[..task.result.len() / 2]);
        assert_eq!(server.script("decisieve_publish", &[]), 1);
        assert!(server.scratch.read("project/html/user/decisieve.html").contains("none proved"));
    }
}

#[test]
fn a_task_is_rated_by_its_cost_and_only_a_bad_upload_is_invalid() {
    let server = Server::new(PLAN);
    let scratch = &server.scratch;
    assert_eq!(server.add("").code, Some(0));
    let generator = server.generator();
    let task = await_task(&server, 1, 1);
    drop(generator);
    let plan: Value = serde_json::from_str(&scratch.read("plan/plan.json")).unwrap();
    let family = plan["families"].as_array().unwrap().last().unwrap();
    let number = |sql| server.query(sql).trim().parse::<f64>().unwrap();
    let operations = number("SELECT rsc_fpops_est FROM workunit");
    assert!((operations / 5e9 / family["seconds"].as_f64().unwrap() - 1.0).abs() < 0.4);
    let credit = number("SELECT canonical_credit FROM workunit");
    assert!((credit * 432e9 / operations - 1.0).abs() < 1e-9);

    let status = |content: &[u8]| {
        let file = &server.upload(&task, content);
        server.script("decisieve_validate", &[file])
    };
    let mut gzip = GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(task.result.as_bytes()).unwrap();
    let compressed = gzip.finish().unwrap();
    assert_eq!(status(&compressed), 0);
    let other = crate::testing::repository("assets/planned/units/planned_real_tiny.out");
    let other = std::fs::read(other).unwrap();
    let cut_short = &task.result.as_bytes()[..task.result.len() / 2];
    for bad in [b"", cut_short, &compressed[..40], &other, forged(&task.result).as_bytes()] {
        assert_eq!(status(bad), 1);
    }
    assert_eq!(server.script("decisieve_assimilate", &["1", "no such file"]), 0);

    // A fault of the server is not the host's.
    std::fs::remove_file(input_path(&scratch.path("project"), &task.job)).unwrap();
    assert_eq!(status(&compressed), 3);
    scratch.write("project/bin/decisieve", "#!/bin/sh\nkill -9 $$\n");
    assert_eq!(status(&compressed), 3);
}
