//! A ledger that version 0.1.0 wrote.
//!
//! Its units are copies of the sample. `sound` delivered `checked`, `due`, `gone` and `confirmed`.
//! `faulty` was wrong in `replaced`, which withdrew its `withdrawn`. `leased` is leased to `sound`.

use std::fs;

use serde_json::{Value, json};

use super::site::{Site, each};
use super::worker::{Worker, right};
use crate::testing::repository;

#[test]
fn a_ledger_of_version_1_opens_whole_and_its_job_goes_on() {
    let site = Site::with_units(["checked", "confirmed", "due", "leased", "replaced", "withdrawn"]);
    fs::create_dir_all(site.path("state/coordinator")).unwrap();
    let fixture = |name| repository("tests/released/ledger").join(name);
    fs::copy(fixture("ledger.sqlite"), site.path("state/coordinator/ledger.sqlite")).unwrap();
    let before = fs::read_to_string(fixture("results.jsonl")).unwrap();
    let mut before: Vec<Value> =
        before.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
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
