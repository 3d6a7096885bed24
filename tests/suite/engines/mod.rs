//! Every engine against the known results, and the commands that look at devices.

#[cfg(target_os = "linux")]
mod drivers;
#[cfg(target_os = "linux")]
mod faults;
mod instruments;
mod known;

use std::path::Path;
use std::process::Command;

use crate::process::{decisieve, stdout_of};
use crate::testing::{available, known_result, timeless};

fn listed_devices() -> Vec<serde_json::Value> {
    static LISTING: std::sync::LazyLock<serde_json::Value> = std::sync::LazyLock::new(|| {
        serde_json::from_str(&stdout_of(decisieve().args(["devices", "--json"]))).unwrap()
    });
    LISTING["devices"].as_array().unwrap().clone()
}

/// The selector of PoCL's device.
pub fn pocl() -> Option<String> {
    let device = listed_devices().into_iter().find(|device| device["gpu"]["is_cpu"] == true);
    available("PoCL", device.is_some());
    device.map(|device| device["id"].as_str().unwrap().to_owned())
}

/// Has `command` run `units` on `device`, and compares each result with the known one.
fn assert_known_results(command: &mut Command, device: &str, units: &[impl AsRef<Path>]) -> String {
    assert!(!units.is_empty());
    let out = tempfile::tempdir().unwrap();
    command.args(["run", "--device", device, "--out"]).arg(out.path());
    let ran = crate::process::ran(command.args(units.iter().map(AsRef::as_ref)));
    assert_eq!(ran.code, Some(0), "{device}: {}", ran.stderr);
    for unit in units.iter().map(AsRef::as_ref) {
        let ours = out.path().join(unit.file_name().unwrap()).with_extension("out");
        let ours = timeless(&std::fs::read_to_string(ours).unwrap());
        assert_eq!(ours, known_result(unit), "{} on {device}", unit.display());
    }
    ran.stderr
}
