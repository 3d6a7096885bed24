use serde_json::Value;

use super::{listed_devices, pocl};
use crate::process::{decisieve, ran, stdout_of};
use crate::testing::repository;

#[test]
fn devices_lists_the_cpu_first_and_gives_a_gpu_its_shape() {
    let devices = listed_devices();
    assert!(devices[0]["id"].as_str().unwrap().starts_with("cpu:"));
    let Some(id) = pocl() else { return };
    let device = devices.iter().find(|device| device["id"] == *id).unwrap();
    assert_eq!((&device["usable"], &device["selected"]), (&true.into(), &false.into()));
    assert!(device["shape"]["slots"].as_u64().unwrap() >= 2);
    assert!(stdout_of(decisieve().arg("devices")).contains(&format!("--device {id} uses it")));
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_driver_auto_works_and_a_gpu_is_refused_with_the_cause() {
    let empty = tempfile::tempdir().unwrap();
    let unit = repository("assets/units/real_tiny.dat");
    let run = |device| {
        let mut command = decisieve();
        command
            .env("OCL_ICD_VENDORS", empty.path())
            .env_remove("OCL_ICD_FILENAMES")
            .env("CUDA_VISIBLE_DEVICES", "");
        ran(command.args(["run", "--device", device]).arg(&unit))
    };
    let auto = run("auto");
    assert_eq!((auto.code, &*auto.stderr), (Some(0), ""));
    for (device, api) in [("opencl", "OpenCL"), ("cuda:0", "CUDA"), ("gpu", "CUDA")] {
        let refused = run(device);
        assert_eq!((refused.code, &*refused.stdout), (Some(1), ""));
        assert!(
            refused.stderr.contains(&format!("no usable device for --device {device}: {api}: ")),
            "{refused:?}"
        );
    }
    assert_eq!(run("card").code, Some(2));
}

#[test]
fn bench_counts_each_stage_and_checks_its_results() {
    let folder = tempfile::tempdir().unwrap();
    let unit = folder.path().join("unit.dat");
    std::fs::copy(repository("assets/units/gauss_four_primes.dat"), &unit).unwrap();
    let bench = || {
        ran(decisieve().args(["bench", "--json", "--device", "cpu", "--at-least", "0"]).arg(&unit))
    };

    let report: Value = serde_json::from_str(&bench().stdout).unwrap();
    let count = |stage: &str| report["devices"][0]["counts"][stage].as_u64().unwrap();
    assert_eq!((count("inspected"), count("flagged")), (174_621, 112));
    assert!(
        count("after_patterns") > count("after_confirming") && count("after_confirming") >= 112
    );

    std::fs::copy(repository("assets/units/real_tiny.out"), unit.with_extension("out")).unwrap();
    let wrong = bench();
    assert_eq!(wrong.code, Some(1));
    assert!(wrong.stderr.contains("unit.dat differs from the known one"), "{wrong:?}");
}

#[test]
fn bench_gives_a_rate_for_each_kind_and_keeps_getdecics_at_the_top() {
    let units = ["assets/planned/units/planned_real_tiny.dat", "assets/units/real_tiny.dat"];
    let mut bench = decisieve();
    bench.args(["bench", "--json", "--device", "cpu", "--at-least", "0"]);
    let report: Value =
        serde_json::from_str(&stdout_of(bench.args(units.map(repository)))).unwrap();
    let device = &report["devices"][0];
    let kinds = &report["devices"][0]["kinds"];
    assert_eq!(device["rate"], kinds["getdecics"]["rate"]);
    assert_eq!([&device["counts"]["inspected"], &kinds["planned"]["units"]], [7955, 1]);
    assert!(kinds["planned"]["rate"].as_f64().unwrap() > 0.0);
}

#[test]
fn selftest_passes_on_the_cpu() {
    let report = stdout_of(decisieve().args(["selftest", "--device", "cpu"]));
    assert!(report.contains("passed, on 14 units"), "{report}");
    assert!(report.lines().any(|line| line.contains("passed") && line.ends_with("[planned]")));
}
