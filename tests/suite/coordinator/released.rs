//! Ledgers that released versions wrote.

use std::fs;

use serde_json::{Value, json};

use super::site::{Site, each, sample_text};
use super::worker::{Worker, right};
use crate::process::{eventually, stdout_of};
use crate::testing::repository;

/// Installs the ledger of a folder of `tests/released`, and returns what its version exported.
fn install(site: &Site, fixture: &str) -> Vec<Value> {
    let folder = repository("tests/released").join(fixture);
    fs::create_dir_all(site.path("state/coordinator")).unwrap();
    site.replace(
        "state/coordinator/ledger.sqlite",
        fs::read(folder.join("ledger.sqlite")).unwrap(),
    );
    let lines = fs::read_to_string(folder.join("results.jsonl")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Version 0.1.0 wrote this ledger, on copies of the sample. The worker `sound` delivered
/// `checked`, `due`, `gone` and `confirmed`, and holds `leased`. The worker `faulty` was wrong in
/// `replaced`, which withdrew its result for `withdrawn`.
#[test]
fn a_ledger_of_version_1_opens_whole_and_its_job_goes_on() {
    let site = Site::with_units(["checked", "confirmed", "due", "leased", "replaced", "withdrawn"]);
    let mut before = install(&site, "ledger");
    assert_eq!(each(&before, "name"), ["checked", "confirmed", "due", "gone", "replaced"]);
    before.remove(2);
    assert_eq!(site.results(), before, "only the result that is due is held back");

    let server = site.serve(&["--lease-time", "1h"]);
    let status = server.until("/recomputed", json!({"due": 0, "confirmed": 3, "mismatches": 1}));
    assert_eq!(
        status["units"],
        json!({"total": 6, "waiting": 1, "leased": 1, "done": 4, "refused": 0})
    );
    assert_eq!(
        (&status["other_jobs"], &status["polynomials"]["flagged"]),
        (&json!([]), &json!(4 * 42))
    );
    assert_eq!(status["hits"].as_array().unwrap().len(), 4 * 3);
    assert_eq!(each(status["workers"].as_array().unwrap(), "trust"), ["trusted", "suspect", "new"]);
    let sound = Worker::new(&server, "sound");
    assert_eq!(sound.take(5, &["leased"]), ["withdrawn"]);
    sound.deliver(&[right("leased"), right("withdrawn")]);
    server.until("/finished", true);
    assert_eq!(site.results().len(), 7);
}

/// Version 0.2.0 wrote this ledger. The worker `earned` earned trust on ten copies of the sample.
/// It then delivered `sample10`, `gone` and the planned unit `large`, and it holds `leased`. The
/// worker `vouched` has the trusted token `lab`, and returned nothing for the planned unit
/// `emptied`, which has four hits. The worker `suspect` sent a false result.
#[test]
fn a_ledger_of_version_2_opens_whole_and_is_held_to_the_new_rules() {
    let site = Site::with_units((0..11).map(|number| format!("sample{number:02}")));
    site.put("leased", sample_text());
    for name in ["large", "emptied"] {
        let unit = repository("tests/released/ledger-0.2.0").join(format!("{name}.dat"));
        site.put(name, fs::read(unit).unwrap());
    }
    let before = install(&site, "ledger-0.2.0");
    // The fixture leaves out the lists of polynomials, which each line's checksum covers.
    let mut after = site.results();
    for line in &mut after {
        line.as_object_mut().unwrap().retain(|key, _| key != "flagged" && key != "hits");
    }
    assert_eq!(before[0]["name"], "emptied");
    assert_eq!(after, before[1..], "only the empty result is held back");

    let status = stdout_of(&mut site.command(&["status", "--json"]));
    let status: Value = serde_json::from_str(&status).unwrap();
    assert_eq!(
        status["units"],
        json!({"total": 14, "waiting": 0, "leased": 1, "done": 13, "refused": 0})
    );
    assert_eq!(status["recomputed"], json!({"due": 1, "confirmed": 10, "mismatches": 0}));
    assert_eq!(status["polynomials"]["hits"], 11 * 3 + 1);
    let workers = status["workers"].as_array().unwrap();
    assert_eq!(each(workers, "trust"), ["trusted", "suspect", "trusted"]);
    assert_eq!(workers[0]["trusted_kinds"], json!(["getdecics"]));
    assert_eq!(workers[0]["results"], 13);
    assert_eq!(site.admin(&["tokens"]), "lab: valid, trusted, 1 worker");
    // The last coefficient is 57160² − 10·18076², which 0.2.0 stored as −4295119456.
    let large = status["hits"][0]["polynomial"].as_str().unwrap();
    assert!(large.ends_with("*x - 152160"), "{large}");

    let _server = site.start(&mut site.serve_command(&[]));
    let mended = eventually("the second search", || {
        site.results().into_iter().find(|result| result["name"] == "emptied")
    });
    assert_eq!((&mended["worker"], &mended["counts"]["hits"]), (&json!("coordinator"), &json!(4)));
}
