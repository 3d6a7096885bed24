//! The hours, the battery and the temperature.

use std::fs;
use std::path::Path;

use super::mounts::Mounts;
use super::rig::{Rig, exit_code, text};
use crate::process::{Running, stdout_of};

#[test]
fn outside_its_hours_it_takes_no_work() {
    let rig = Rig::with_units(1);
    let _coordinator = rig.serve(&[]);
    let hour = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).hour();
    let hours = |from: i8, to: i8| format!("{}-{}", (hour + from) % 24, (hour + to) % 24);
    let mut worker = rig.start(rig.work().env("TZ", "UTC").args(["--hours", &hours(3, 5)]));
    let status = rig.until("the limit", |status| status["state"] == "waiting");
    assert!(text(&status["reason"]).contains("allowed only during"), "{status}");
    stdout_of(rig.command("finish").arg("--wait"));
    assert_eq!((exit_code(&mut worker), rig.accepted("ledger").len()), (Some(0), 0));

    stdout_of(rig.work().env("TZ", "UTC").args(["--hours", &hours(23, 2), "--exit-when-idle"]));
    rig.assert_known_results("ledger");
}

/// Writes a file below the rig's `sys`, so that no reader sees it half written.
fn set(rig: &Rig, file: &str, value: &str) {
    let path = rig.path("sys").join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(rig.path("reading"), format!("{value}\n")).unwrap();
    fs::rename(rig.path("reading"), path).unwrap();
}

/// A job on the rig's folder that sees the rig's `sys` as the kernel's classes of devices.
fn start_with_sensors(rig: &Rig, options: &[&str]) -> Option<Running> {
    let mounts = Mounts::new()?;
    mounts.mount(&["--bind", rig.path("sys").to_str().unwrap()], Path::new("/sys/class"));
    let mut work = rig.command("work");
    let worker =
        rig.start(&mut mounts.inside(work.args(["units", "--device", "cpu"]).args(options)));
    rig.until("the start", |status| status["running"] == true);
    Some(worker)
}

#[test]
#[ignore = "it needs root"]
fn on_battery_it_waits_for_the_mains() {
    let rig = Rig::with_units(1);
    for (file, value) in [
        ("type", "Battery"),
        ("status", "Discharging"),
        ("voltage_now", "12000000"),
        ("voltage_min_design", "11000000"),
        ("energy_now", "20000000"),
        ("energy_full", "40000000"),
        ("energy_full_design", "40000000"),
    ] {
        set(&rig, &format!("power_supply/BAT0/{file}"), value);
    }
    let Some(mut worker) = start_with_sensors(&rig, &[]) else { return };
    let status = rig.until("the limit", |status| status["state"] == "waiting");
    assert!(text(&status["reason"]).contains("battery"), "{status}");
    assert_eq!((&status["totals"]["units"], rig.check().code), (&0.into(), Some(0)));

    set(&rig, "power_supply/BAT0/status", "Charging");
    assert_eq!(exit_code(&mut worker), Some(0));
    rig.assert_known_results("state");
}

#[test]
#[ignore = "it needs root"]
fn a_hot_processor_rests_until_it_is_five_degrees_below_the_ceiling() {
    let rig = Rig::with_units(1);
    let set_degrees =
        |degrees: u32| set(&rig, "hwmon/hwmon0/temp1_input", &format!("{degrees}000"));
    set(&rig, "hwmon/hwmon0/name", "coretemp");
    set_degrees(85);
    let Some(mut worker) = start_with_sensors(&rig, &["--max-temperature", "80"]) else { return };
    for degrees in [85, 76] {
        set_degrees(degrees);
        let status =
            rig.until("a reading", |status| status["devices"][0]["temperature"] == degrees as f64);
        assert_eq!(text(&status["reason"]), "every device is cooling down");
        assert_eq!(status["totals"]["units"], 0);
    }
    set_degrees(75);
    assert_eq!(exit_code(&mut worker), Some(0));
    rig.assert_known_results("state");
}
