//! Faults in a real driver's process and in real kernels.

use std::io::Read;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use super::pocl;
use crate::process::{Running, decisieve, eventually, ran};
use crate::testing::repository;

#[test]
fn a_miscompiled_kernel_fails_its_known_answer_test() {
    let Some(device) = pocl() else { return };
    let cache = tempfile::tempdir().unwrap();
    let mut command = decisieve();
    // PoCL adds these to the options of every build.
    command
        .env("POCL_EXTRA_BUILD_FLAGS", "-D_cl_floor=_cl_ceil")
        .env("XDG_CACHE_HOME", cache.path());
    let tested = ran(command.args(["selftest", "--device", &device]));
    assert_eq!(tested.code, Some(1), "{tested:?}");
    assert!(
        tested.stdout.contains("FAILED") && tested.stdout.contains("known-answer test"),
        "{tested:?}"
    );
}

fn driver_of(parent: u32) -> Option<Pid> {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let mut children = processes.filter(|process| {
        let status = std::fs::read_to_string(process.path().join("status")).unwrap_or_default();
        status.contains(&format!("PPid:\t{parent}\n"))
    });
    Pid::from_raw(children.next()?.file_name().to_str()?.parse().ok()?)
}

/// Signals the driver's process once a unit is done, and returns what `run` says to the end.
fn interfere(signal: Signal) -> Option<String> {
    let (device, out) = (pocl()?, tempfile::tempdir().unwrap());
    let mut command = decisieve();
    command.args(["run", "--device", &device, "--out"]).arg(out.path());
    command.args([repository("assets/units/real_tiny.dat"), repository("assets/bench")]);
    let mut run = Running::start(command.stderr(Stdio::piped()));
    eventually("the first result", || out.path().join("real_tiny.out").exists().then_some(()));
    let driver = driver_of(run.id()).expect("a child drives the device");
    kill_process(driver, signal).unwrap();

    let mut said = String::new();
    run.stderr.take().unwrap().read_to_string(&mut said).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(1), "{said}");
    let status = format!("/proc/{}/status", driver.as_raw_nonzero());
    let is_gone =
        || std::fs::read_to_string(&status).map_or(true, |status| status.contains("zombie"));
    eventually("the driver's end", || is_gone().then_some(()));
    Some(said)
}

#[test]
fn a_driver_that_crashes_takes_down_only_its_own_process() {
    let Some(said) = interfere(Signal::KILL) else { return };
    assert!(said.contains("is set aside: its driver's process crashed (signal: 9"), "{said}");
}

#[test]
#[ignore = "waits a minute"]
fn a_driver_that_hangs_is_killed() {
    let Some(said) = interfere(Signal::STOP) else { return };
    assert!(said.contains("is set aside: its driver hung for 60 s"), "{said}");
}
