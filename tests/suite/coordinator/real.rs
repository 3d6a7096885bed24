//! Real workers, on units whose results are known.

use std::fs;
use std::path::PathBuf;

use super::site::{Site, assert_succeeds};
use crate::process::{Running, stdout_of};
use crate::testing::{known_result, repository, shared, timeless, units_in};

fn assert_two_workers_share(units: &[PathBuf], recompute: &str) {
    let name = |unit: &PathBuf| unit.file_stem().unwrap().to_str().unwrap().to_owned();
    let site = Site::with_units([""; 0]);
    units.iter().for_each(|unit| site.put(&name(unit), fs::read(unit).unwrap()));
    // The workers start while the folder may still be being read.
    let server = site.start(&mut site.serve_command(&["--recompute", recompute]));
    let start = |name| Running::start(site.work(&server.url(), name).arg("--exit-when-idle"));
    ["first", "second"].map(start).into_iter().for_each(assert_succeeds);
    assert_eq!(server.status()["recomputed"]["mismatches"], 0);
    assert!(!site.log().contains("rejected"));
    stdout_of(&mut site.command(&["results", "--out", "out"]));
    for unit in units {
        let result = fs::read_to_string(site.path(&format!("out/{}.out", name(unit)))).unwrap();
        assert_eq!(timeless(&result), known_result(unit), "{}", unit.display());
    }
}

#[test]
fn the_samples_pass_the_checks_and_their_recomputation() {
    assert_two_workers_share(&units_in(&repository("assets/units")), "100%");
}

#[test]
#[ignore = "it is slow"]
fn every_known_result_passes_the_checks() {
    let Some(folder) = shared("units") else { return };
    let units = ["real", "made"].map(|kind| units_in(&folder.join(kind)));
    assert_two_workers_share(&units.concat(), "0");
}
