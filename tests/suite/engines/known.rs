use std::path::{Path, PathBuf};

use super::{assert_known_results, listed_devices, pocl};
use crate::process::decisieve;
use crate::testing::{available, repository, shared, units_in};

/// The fastest first.
fn instruction_sets() -> Vec<String> {
    let cpu = &listed_devices()[0];
    let ids = [&cpu["id"]].into_iter().chain(cpu["also"].as_array().unwrap());
    ids.map(|id| id.as_str().unwrap().to_owned()).filter(|id| id.starts_with("cpu:")).collect()
}

fn every_engine() -> Vec<String> {
    instruction_sets().into_iter().chain(["reference".into()]).chain(pocl()).collect()
}

#[test]
fn every_engine_gives_the_known_results_of_the_samples() {
    let units = ["assets/units", "assets/planned/units"].map(|path| units_in(&repository(path)));
    for device in every_engine() {
        assert_known_results(&mut decisieve(), &device, &units.concat());
    }
}

#[test]
fn every_engine_gives_the_known_results_of_the_small_units() {
    let Some(folder) = shared("units") else { return };
    let is_small = |unit: &PathBuf| unit.file_name().unwrap().to_string_lossy().starts_with("DS-");
    let mut units = units_in(&folder.join("made"));
    units.extend(units_in(&folder.join("real")).into_iter().filter(is_small));
    assert_eq!(units.len(), 14);
    for device in every_engine() {
        assert_known_results(&mut decisieve(), &device, &units);
    }
}

#[test]
fn the_fastest_instruction_set_gives_the_known_results_of_the_real_units() {
    let Some(folder) = shared("units/real") else { return };
    assert_known_results(&mut decisieve(), &instruction_sets()[0], &units_in(&folder));
}

#[test]
#[ignore = "slow"]
fn the_other_instruction_sets_give_them_too() {
    let Some(folder) = shared("units/real") else { return };
    for device in &instruction_sets()[1..] {
        assert_known_results(&mut decisieve(), device, &units_in(&folder));
    }
}

#[test]
#[ignore = "slow"]
fn the_kernels_give_the_known_result_of_a_real_unit() {
    let (Some(unit), Some(device)) =
        (shared("units/real/sf5_DS-16x12_Grp64300of1600000.dat"), pocl())
    else {
        return;
    };
    assert_known_results(&mut decisieve(), &device, &[unit]);
}

#[test]
#[ignore = "slow"]
fn oclgrind_finds_no_race_and_no_bad_access() {
    // Its command preloads a library, which a loader that is opened at run time passes by.
    let library = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
    if !available("Oclgrind", Path::new(library).exists()) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("oclgrind.icd"), library).unwrap();
    let log = folder.path().join("log");
    let mut command = decisieve();
    command.env("OCL_ICD_VENDORS", folder.path()).env("XDG_CACHE_HOME", folder.path());
    command
        .envs([("OCLGRIND_DATA_RACES", "1"), ("OCLGRIND_CHECK_API", "1")])
        .env("OCLGRIND_LOG", &log);
    // The self-test before a planned unit has small planes and large ones, so both kernels run.
    let units =
        ["units/sqrt-11_one_prime", "units/sqrt13_three_primes", "planned/units/planned_real_tiny"]
            .map(|name| repository(&format!("assets/{name}.dat")));
    assert_known_results(&mut command, "opencl", &units);
    assert_eq!(std::fs::read_to_string(log).unwrap(), "");
}
