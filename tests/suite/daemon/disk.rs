//! Checkpoints, and a disk that is full or read-only.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;

use super::mounts::Mounts;
use super::rig::{Rig, SMALL, exit_code, signal, text, under};
use crate::process::{Running, eventually, ran, stdout_of};
use crate::testing::has_program;

/// Gets the long unit under way, and kills its worker once it has a checkpoint.
fn checkpointed(rig: &Rig, hurry: bool) -> PathBuf {
    let _worker = rig.begin_long_unit(&mut rig.work_on("reference", "units"));
    if hurry {
        stdout_of(&mut rig.command("pause"));
    }
    rig.checkpoint()
}

#[test]
fn a_killed_search_resumes_from_its_checkpoint() {
    let rig = Rig::new();
    let checkpoint = checkpointed(&rig, false);
    let resumed = ran(&mut rig.work_on("cpu", "units"));
    assert!(resumed.stderr.contains("long: resuming from its checkpoint"), "{resumed:?}");
    rig.learn_long_result();
    rig.assert_known_results("state");
    assert!(!checkpoint.exists());
}

#[test]
fn a_damaged_or_foreign_checkpoint_is_set_aside() {
    let rig = Rig::new();
    let checkpoint = checkpointed(&rig, true);
    let aside = rig.path("state/set-aside").join(checkpoint.file_name().unwrap());
    let whole = fs::read(&checkpoint).unwrap();
    let mut damaged = whole.clone();
    damaged[whole.len() / 2] ^= 1;
    fs::write(&checkpoint, &damaged).unwrap();
    let _worker = rig.start(&mut rig.work_on("reference", "units"));
    rig.until("the message", |status| text(&status["last_error"]["message"]).contains("damaged"));
    assert_eq!(fs::read(aside).unwrap(), damaged);

    let other = Rig::new();
    other.add(SMALL, "long");
    fs::create_dir_all(other.path("state/checkpoints")).unwrap();
    let mut worker = other.start(&mut other.work());
    // A start sweeps away the checkpoints of no task, so this one comes after it.
    other.until("the start", |status| status["state"] == "idle");
    fs::write(other.path("state/checkpoints/1-long.checkpoint"), whole).unwrap();
    let _coordinator = other.serve(&[]);
    let status = other.until("the result", |status| status["totals"]["units"] == 1);
    assert!(text(&status["last_error"]["message"]).contains("another unit"), "{status}");
    other.assert_known_results("ledger");
    signal(&worker, Signal::TERM);
    assert_eq!(exit_code(&mut worker), Some(0));
}

/// `set_full` makes the disk of a running worker full, or clears it.
fn assert_waits_for_room(rig: &Rig, set_full: impl Fn(bool)) {
    rig.until("the first results", |status| status["totals"]["units"] == 2);
    let stored = || fs::read_to_string(rig.path("state/status.json")).unwrap_or_default();
    eventually("them to be stored", || stored().contains(r#""units":2"#).then_some(()));
    set_full(true);
    (0..30).for_each(|number| rig.add(SMALL, &format!("later{number}")));
    let status = rig.until("a stall", |status| status["health"] == "stalled");
    assert_eq!(text(&status["reason"]), "the state folder cannot be written");
    assert!(rig.check().stdout.contains("cannot write "));
    assert!(stored().contains(r#""units":2"#));

    set_full(false);
    rig.until("the rest", |status| {
        status["totals"]["units"] == 32 && status["health"] == "healthy"
    });
    rig.assert_known_results("ledger");
}

/// A worker whose log goes to no file, and so does not meet the limit.
fn start_quietly(work: &mut Command) -> Running {
    Running::start(work.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null()))
}

fn limit_file_size(worker: &Running, full: bool) {
    let limit = if full { "--fsize=0:" } else { "--fsize=unlimited:" };
    stdout_of(Command::new("prlimit").args(["--pid", &worker.id().to_string(), limit]));
}

#[test]
fn writes_that_fail_pause_the_work_until_they_succeed() {
    if !has_program("prlimit") {
        return;
    }
    let rig = Rig::with_units(2);
    let _coordinator = rig.serve(&[]);
    let worker = start_quietly(&mut rig.work());
    assert_waits_for_room(&rig, |full| limit_file_size(&worker, full));
}

#[test]
fn a_job_on_a_folder_can_start_while_writes_fail() {
    if !has_program("prlimit") {
        return;
    }
    let rig = Rig::with_units(2);
    let work = rig.work_on("cpu", "units");
    let mut worker = start_quietly(&mut under(&["prlimit", "--fsize=0:"], &work));
    rig.until("a stall", |status| status["health"] == "stalled" && status["pid"] == worker.id());
    limit_file_size(&worker, false);
    assert_eq!(exit_code(&mut worker), Some(0));
    rig.assert_known_results("state");
}

/// A small file system, which the rig's `state` leads into.
struct SmallDisk {
    mounts: Mounts,
    mount_point: PathBuf,
}

impl SmallDisk {
    fn mount(rig: &Rig, size: &str) -> Option<Self> {
        let disk = Self { mounts: Mounts::new()?, mount_point: rig.path("disk") };
        fs::create_dir(&disk.mount_point).unwrap();
        disk.mounts
            .mount(&["-t", "tmpfs", "-o", &format!("size={size}"), "tmpfs"], &disk.mount_point);
        fs::create_dir(disk.path("state")).unwrap();
        std::os::unix::fs::symlink(disk.path("state"), rig.path("state")).unwrap();
        Some(disk)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.mounts.seen_from_outside(&self.mount_point.join(name))
    }

    fn remount(&self, option: &str) {
        self.mounts.mount(&["-o", &format!("remount,{option}")], &self.mount_point);
    }

    fn start(&self, rig: &Rig, work: &Command) -> Running {
        let mut work = self.mounts.inside(work);
        rig.start(work.env("DECISIEVE_STATE_DIR", self.mount_point.join("state")))
    }
}

#[test]
#[ignore = "it needs root"]
fn a_full_disk_pauses_the_work_until_there_is_room() {
    let rig = Rig::with_units(2);
    let Some(disk) = SmallDisk::mount(&rig, "4m") else { return };
    let _coordinator = rig.serve(&[]);
    let _worker = disk.start(&rig, &rig.work());
    assert_waits_for_room(&rig, |full| match full {
        true => drop(fs::write(disk.path("ballast"), vec![1; 5 << 20]).unwrap_err()),
        false => fs::remove_file(disk.path("ballast")).unwrap(),
    });
}

#[test]
#[ignore = "it needs root"]
fn a_read_only_disk_is_waited_for() {
    let rig = Rig::with_units(1);
    let Some(disk) = SmallDisk::mount(&rig, "4m") else { return };
    assert_eq!(exit_code(&mut disk.start(&rig, &rig.work_on("cpu", "units"))), Some(0));
    disk.remount("ro");
    rig.add(SMALL, "later");
    let mut worker = disk.start(&rig, &rig.work_on("cpu", "units"));
    eventually("the message", || rig.log().contains("when the disk can be written").then_some(()));
    assert_eq!((rig.check().code, &rig.status()["totals"]["units"]), (Some(5), &1.into()));
    disk.remount("rw");
    assert_eq!(exit_code(&mut worker), Some(0));
    assert_eq!(rig.status()["totals"]["units"], 2);
}

#[test]
#[ignore = "it needs root"]
fn a_megabyte_is_room_enough_for_any_number_of_small_units() {
    let rig = Rig::new();
    let Some(disk) = SmallDisk::mount(&rig, "1m") else { return };
    let _coordinator = rig.serve(&[]);
    let _worker = disk.start(&rig, &rig.work());
    let sample = fs::read_to_string(crate::testing::repository("assets/units/sqrt5_one_prime.dat"));
    let unit = sample.unwrap().replace("9765625", "1");
    // A trickle makes many transactions, and a flood would make a large one.
    let mut made = 0;
    for count in [20, 20, 20, 20, 2000] {
        for _ in 0..count {
            made += 1;
            fs::write(rig.path("incoming"), &unit).unwrap();
            fs::rename(rig.path("incoming"), rig.path(format!("units/u{made}.dat"))).unwrap();
        }
        rig.until("the units", |status| status["totals"]["units"].as_u64() >= Some(made));
    }
    assert!(!rig.log().contains("cannot write"));
    assert!(disk.path("state/queue.sqlite-wal").metadata().unwrap().len() < 300 << 10);
}
