//! Workers that cheat on planned units of version 2, and honest ones beside them.

use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::site::{Server, Site, each};
use super::worker::{Worker, sha256};
use crate::process::stdout_of;

/// The test's unit has the parts 0 to `LAST_PART`, which are a whole family.
const LAST_PART: usize = 10;

/// The lines that a unit of the parts 0 to `last` shares with its result.
fn lines(last: usize) -> String {
    format!("D = 5\nB = 5^10*7^4\nscale = 1\ndepth = 29\nparts = 0 to {last} of 1*11*1\n")
}

fn unit(last: usize) -> String {
    format!("decisieve planned unit 2\n{}check = {}\n", lines(last), &sha256(&lines(last))[..8])
}

/// What a result lists.
#[derive(Clone, Default)]
struct Lists {
    hits: Vec<Value>,
    witnesses: Vec<Value>,
}

impl Lists {
    /// What a real search of the parts 0 to `last` finds.
    fn searched(last: usize) -> Self {
        let site = Site::with_units([""; 0]);
        site.put("a", unit(last));
        let mut run = crate::process::decisieve();
        stdout_of(run.current_dir(site.path("")).args([
            "run",
            "units",
            "--out=out",
            "--device=cpu",
        ]));
        let file = fs::read_to_string(site.path("out/a.out")).unwrap();
        let quintics = |text: &str| {
            let lines = text.lines().filter(|line| line.starts_with('['));
            lines.map(|line| serde_json::from_str(line).unwrap()).collect()
        };
        let (hits, witnesses) = file.split_once("quintics =").unwrap();
        Self { hits: quintics(hits), witnesses: quintics(witnesses) }
    }

    /// These lists as a result of the whole unit, with the checksum that fits them.
    fn claimed_for(&self, name: &str) -> Value {
        let unit = unit(LAST_PART);
        let mut file = format!(
            "decisieve planned result 2\nunit_sha256 = {}\n{}",
            sha256(&unit),
            lines(LAST_PART)
        );
        for (name, list) in [("quintics", &self.hits), ("witnesses", &self.witnesses)] {
            file.extend(list.iter().map(|quintic| format!("{quintic}\n")));
            file += &format!("{name} = {}\n", list.len());
        }
        // The long time gives the coordinator a budget for samples on a machine of any speed.
        json!({"name": name, "device": "cpu", "elapsed_ms": 36_000_000, "report": {
            "version": 2, "kind": "planned", "unit_sha256": sha256(&unit), "unit": unit,
            "quintics": self.hits, "witnesses": self.witnesses, "sha256": sha256(&file),
        }})
    }

    fn claimed_for_all(&self, names: &[String]) -> Vec<Value> {
        names.iter().map(|name| self.claimed_for(name)).collect()
    }
}

static HONEST: LazyLock<Lists> = LazyLock::new(|| Lists::searched(LAST_PART));

/// A job of copies of the unit, with their names.
fn job(units: usize) -> (Site, Vec<String>) {
    let site = Site::with_units([""; 0]);
    let names = Vec::from_iter((0..units).map(|number| format!("unit{number:02}")));
    names.iter().for_each(|name| site.put(name, unit(LAST_PART)));
    (site, names)
}

fn serve_with_defaults(site: &Site) -> Server {
    site.start(&mut site.command(&["serve", "units", "--listen", "127.0.0.1:0"])).scanned()
}

fn assert_only_right_results_are_exported(site: &Site) {
    let right = HONEST.claimed_for("")["report"]["sha256"].take();
    let results = site.results();
    assert!(each(&results, "sha256").iter().all(|sha256| right == *sha256), "{results:?}");
}

fn wait_until_caught(server: &Server, name: &str) {
    crate::process::eventually("the proof of error", || {
        let workers = server.status()["workers"].take();
        workers
            .as_array()?
            .iter()
            .find(|it| it["name"] == name && it["trust"] == "suspect")
            .map(drop)
    });
}

#[test]
fn an_honest_new_worker_is_trusted_after_samples_and_no_unit_is_searched_again() {
    let (site, names) = job(12);
    let server = serve_with_defaults(&site);
    Worker::new(&server, "honest").deliver(&HONEST.claimed_for_all(&names));
    let status = server.until("/finished", true);
    assert_eq!(status["workers"][0]["trusted_kinds"], json!(["planned"]));
    assert_eq!(status["recomputed"], json!({"due": 0, "confirmed": 0, "mismatches": 0}));
    assert_eq!(site.results().len(), 12);
    assert_eq!(server.until("/sampled", 12)["recomputed"]["mismatches"], 0);
}

#[test]
fn an_invented_witness_is_rejected_and_proves_an_error() {
    let (site, names) = job(1);
    let server = serve_with_defaults(&site);
    let mut invented = HONEST.clone();
    let last = &mut invented.witnesses.last_mut().unwrap()[9];
    *last = (last.as_i64().unwrap() + 1).into();
    let receipts = site.trusted(&server, "cheat").upload(&invented.claimed_for_all(&names));
    assert!(receipts[0]["cause"].as_str().unwrap().contains("the witness ["), "{receipts:?}");
    assert_eq!(server.status()["workers"][0]["trust"], "suspect");
    assert!(site.results().is_empty());
}

#[test]
fn results_with_no_or_too_few_witnesses_are_never_exported_even_if_trusted_workers_agree() {
    let too_few = Lists { hits: HONEST.hits.clone(), witnesses: HONEST.witnesses[..3].to_vec() };
    for lists in [Lists::default(), too_few] {
        let (site, names) = job(5);
        let server = serve_with_defaults(&site);
        for cheat in ["cheat", "accomplice"].map(|name| site.trusted(&server, name)) {
            cheat.upload(&lists.claimed_for_all(&names));
            assert_only_right_results_are_exported(&site);
        }
        wait_until_caught(&server, "cheat");
        assert_only_right_results_are_exported(&site);
    }
}

/// Half of the parts give a low count. With two parts skipped, the count looks right, and only the
/// samples of exported results can tell. Twenty samples all miss with a chance below 1e-7.
#[test]
fn a_trusted_worker_that_begins_to_skip_parts_is_caught_within_twenty_results() {
    for last_searched in [LAST_PART / 2, LAST_PART - 2] {
        let (site, names) = job(23);
        let server = serve_with_defaults(&site);
        let cheat = site.trusted(&server, "cheat");
        cheat.deliver(&HONEST.claimed_for_all(&names[..3]));
        assert_eq!(site.results().len(), 3);
        cheat.deliver(&Lists::searched(last_searched).claimed_for_all(&names[3..]));
        wait_until_caught(&server, "cheat");
        assert_eq!(server.status()["units"]["waiting"], 23);
        assert!(site.results().is_empty());
    }
}

#[test]
fn one_dropped_hit_is_found_when_everything_is_computed_twice() {
    let (site, names) = job(1);
    let server = site.serve(&["--recompute", "100%"]);
    let mut dropped = HONEST.clone();
    dropped.hits.pop().unwrap();
    site.trusted(&server, "cheat").deliver(&dropped.claimed_for_all(&names));
    assert_only_right_results_are_exported(&site);
    wait_until_caught(&server, "cheat");
    assert_eq!(each(&site.results(), "worker"), ["coordinator"]);
    assert_only_right_results_are_exported(&site);
}
