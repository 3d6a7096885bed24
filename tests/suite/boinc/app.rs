//! `boinc-app` in a slot, with the test in the client's place.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::memory::{SharedMemory, is_locked};
use super::replay::{FULL_KEY, PLANNED_UNIT, UNIT, first, set};
use crate::process::{Running, decisieve, eventually};
use crate::testing::{known_result, repository, shared, timeless};

/// Offsets in the shared memory.
const CONTROL: u64 = 0;
const HEARTBEAT: u64 = 4096;
const STATUS: u64 = 5120;
const FINISHED: &str = "boinc_finish_called";
const CHECKPOINT: &str = "decisieve.checkpoint";

struct Slot {
    client: TempDir,
    unit: PathBuf,
    memory: SharedMemory,
}

impl Slot {
    /// With the recorded `init_data.xml` and soft links.
    fn new(unit: PathBuf) -> Option<Self> {
        let captures = shared("boinc/captures")?;
        let client = TempDir::new().unwrap();
        let folder = client.path().join("slots/0");
        let project = client.path().join("projects/127.0.0.1_decic");
        [&folder, &project].iter().for_each(|path| fs::create_dir_all(path).unwrap());
        let slot = Self { client, unit, memory: SharedMemory::new(&folder) };
        for (capture, name) in [
            ("app-init_data-cpu.xml", "init_data.xml"),
            ("app-soft-link-in.txt", "in"),
            ("app-soft-link-out.txt", "out"),
        ] {
            fs::write(slot.path(name), fs::read(captures.join(capture)).unwrap()).unwrap();
        }
        slot.memory.announce(&slot.path("init_data.xml"));
        slot.set("client_pid", &std::process::id().to_string());
        slot.set("project_dir", project.to_str().unwrap());
        fs::write(slot.target("in"), fs::read(&slot.unit).unwrap()).unwrap();
        Some(slot)
    }

    fn small() -> Option<Self> {
        Self::new(repository(UNIT))
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.client.path().join("slots/0").join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    fn target(&self, link: &str) -> PathBuf {
        self.path(first(&self.read(link), "soft_link"))
    }

    fn set(&self, tag: &str, value: &str) {
        fs::write(self.path("init_data.xml"), set(&self.read("init_data.xml"), tag, value))
            .unwrap();
    }

    fn start(&self, arguments: &str) -> Running {
        let log = File::options().create(true).append(true).open(self.path("stderr.txt"));
        let mut command = decisieve();
        command.args(arguments.split(' ')).current_dir(self.path("")).stderr(log.unwrap());
        Running::start(&mut command)
    }

    fn run(&self) -> Option<i32> {
        self.exit_code(self.start("boinc-app"))
    }

    /// Keeps up the heartbeat until the app ends.
    fn exit_code(&self, mut app: Running) -> Option<i32> {
        let ended = || {
            self.send(HEARTBEAT, "<heartbeat/>");
            app.try_wait().unwrap()
        };
        eventually("the app's end", ended).code()
    }

    fn send(&self, channel: u64, message: &str) {
        self.memory.write(format!("{message}\0").as_bytes(), channel + 1);
        self.memory.write(&[1], channel);
    }

    /// Waits for the app's next status, and gives a number from it.
    fn status(&self, tag: &str) -> f64 {
        let mut bytes = [0; 1024];
        eventually("a status", || {
            self.send(HEARTBEAT, "<heartbeat/>");
            self.memory.read(&mut bytes[..1], STATUS);
            (bytes[0] == 1).then_some(())
        });
        self.memory.read(&mut bytes, STATUS);
        self.memory.write(&[0], STATUS);
        first(&String::from_utf8_lossy(&bytes), tag).parse().unwrap()
    }

    /// Waits for a status in which some of the task is done, and gives how much.
    fn progress(&self) -> f64 {
        eventually("progress", || Some(self.status("fraction_done")).filter(|&done| done > 0.0))
    }

    /// The app, once it has taken an order to suspend that was there before it started.
    fn start_suspended(&self) -> Running {
        self.send(CONTROL, "<suspend/>");
        let app = self.start("boinc-app");
        assert_eq!(self.status("fraction_done"), 0.0);
        app
    }

    fn assert_finished(&self) {
        let result = fs::read_to_string(self.target("out"));
        let log = self.read("stderr.txt");
        assert_eq!(timeless(&result.expect(&log)), known_result(&self.unit));
        assert_eq!(self.read(FINISHED), "0\n");
        assert!(log.contains("result sha256: ") && !log.contains(FULL_KEY), "{log}");
    }

    fn assert_unfinished(&self) {
        assert!(!self.path(FINISHED).exists() && !self.target("out").exists());
    }
}

#[test]
fn a_task_goes_through_the_soft_links_and_leaves_a_last_status() {
    let Some(slot) = Slot::small() else { return };
    slot.set("wu_cpu_time", "1000");
    assert_eq!(slot.run(), Some(0));
    slot.assert_finished();
    assert_eq!(slot.status("fraction_done"), 1.0);
    slot.memory.write(&[1], STATUS);
    assert!(slot.status("current_cpu_time") >= 1000.0);
}

#[test]
fn a_planned_unit_is_searched_too() {
    let Some(slot) = Slot::new(repository(PLANNED_UNIT)) else { return };
    assert_eq!(slot.run(), Some(0));
    slot.assert_finished();
}

#[test]
fn what_the_client_adds_to_the_command_line_is_passed_over() {
    let Some(slot) = Slot::small() else { return };
    assert_eq!(slot.exit_code(slot.start("--for GetDecics boinc-app --device 0 --more")), Some(0));
    slot.assert_finished();
}

#[test]
fn a_command_line_from_app_config_needs_no_command_and_fails_no_task() {
    for (arguments, device) in [
        ("--threads 1", "cpu:"),
        (
            "-x 1 --nthreads 2 --threads=1 --device cpu:portable --threads 0 --device abacus",
            "cpu:portable",
        ),
    ] {
        let Some(slot) = Slot::small() else { return };
        assert_eq!(slot.exit_code(slot.start(arguments)), Some(0));
        slot.assert_finished();
        assert!(slot.read("stderr.txt").contains(&format!("device: {device}")));
    }
}

#[cfg(unix)]
#[test]
fn a_signal_costs_no_error() {
    use rustix::process::{Pid, Signal, kill_process};

    let Some(slot) = Slot::small() else { return };
    let app = slot.start_suspended();
    kill_process(Pid::from_child(&app), Signal::TERM).unwrap();
    assert_eq!(slot.exit_code(app), Some(0));
    slot.assert_unfinished();
}

#[test]
fn without_a_client_the_files_are_taken_as_they_are() {
    let Some(slot) = Slot::small() else { return };
    ["init_data.xml", "out"].iter().for_each(|name| fs::remove_file(slot.path(name)).unwrap());
    fs::copy(&slot.unit, slot.path("in")).unwrap();
    assert_eq!(slot.run(), Some(0));
    assert_eq!(timeless(&slot.read("out")), known_result(&slot.unit));
}

#[test]
fn a_suspended_app_holds_the_lock_and_computes_only_once_resumed() {
    let Some(slot) = Slot::small() else { return };
    let app = slot.start_suspended();
    assert_eq!(slot.status("fraction_done"), 0.0);
    slot.assert_unfinished();
    assert!(is_locked(&slot.path("boinc_lockfile")));
    slot.send(CONTROL, "<resume/>");
    assert_eq!(slot.exit_code(app), Some(0));
    slot.assert_finished();
}

#[test]
fn a_second_copy_waits_for_the_first_to_go() {
    let Some(slot) = Slot::small() else { return };
    let left_behind = slot.start_suspended();
    let second = slot.start("boinc-app");
    (0..2).for_each(|_| assert_eq!(slot.status("fraction_done"), 0.0));
    slot.assert_unfinished();
    drop(left_behind);
    assert_eq!(slot.exit_code(second), Some(0));
    slot.assert_finished();
}

#[test]
fn quit_and_abort_end_it_without_the_finish_file() {
    for (order, code) in [("<quit/>", 0), ("<abort/>", 194)] {
        let Some(slot) = Slot::small() else { return };
        let app = slot.start_suspended();
        slot.send(CONTROL, order);
        assert_eq!(slot.exit_code(app), Some(code));
        slot.assert_unfinished();
    }
}

fn assert_stops_without_a_heartbeat(client_pid: u32) {
    let Some(slot) = Slot::small() else { return };
    slot.set("client_pid", &client_pid.to_string());
    let mut app = slot.start_suspended();
    assert!(eventually("the app's end", || app.try_wait().unwrap()).success());
    assert!(slot.read("stderr.txt").contains("no heartbeat"));
    slot.assert_unfinished();
}

#[test]
fn it_does_not_outlive_its_client() {
    // No system has a process of this number.
    assert_stops_without_a_heartbeat(2_000_000_000);
}

#[test]
#[ignore = "slow"]
fn it_gives_up_on_a_client_that_is_there_but_silent() {
    assert_stops_without_a_heartbeat(std::process::id());
}

#[test]
fn a_missing_card_or_an_unwritable_output_is_a_temporary_exit() {
    let (Some(no_card), Some(no_room)) = (Slot::small(), Slot::small()) else { return };
    no_card.set("gpu_type", "NVIDIA");
    no_card.set("gpu_device_num", "99");
    fs::create_dir(no_room.target("out")).unwrap();
    for (slot, reason) in [(no_card, "the assigned GPU, NVIDIA 99"), (no_room, "cannot write")] {
        assert_eq!(slot.run(), Some(0));
        assert!(slot.read("boinc_temporary_exit").starts_with(&format!("600\n{reason}")));
        assert!(!slot.path(FINISHED).exists());
    }
}

#[test]
fn a_lasting_fault_waits_ever_longer_and_a_lost_card_gives_way_to_the_cpu() {
    let Some(slot) = Slot::small() else { return };
    slot.set("gpu_type", "NVIDIA");
    slot.set("gpu_device_num", "99");
    fs::create_dir(slot.target("out")).unwrap();
    let requests = [(); 9].map(|()| (slot.run(), slot.read("boinc_temporary_exit")).1);
    let delays = requests.each_ref().map(|request| request.lines().next().unwrap());
    assert_eq!(delays.join(" "), "600 1200 2400 4800 9600 19200 38400 76800 86400");
    assert!(requests[2].contains("the assigned GPU") && requests[2].ends_with("\nnotice\n"));
    assert!(requests[3].contains("cannot write the result"));
    fs::remove_dir(slot.target("out")).unwrap();
    assert_eq!(slot.run(), Some(0));
    slot.assert_finished();
}

#[test]
fn an_app_that_cannot_ask_for_a_postponement_waits_for_the_client() {
    let Some(slot) = Slot::small() else { return };
    for path in [slot.target("out"), slot.path("boinc_temporary_exit")] {
        fs::create_dir(path).unwrap();
    }
    let app = slot.start("boinc-app");
    eventually("the fault", || slot.read("stderr.txt").contains("tried again").then_some(()));
    (0..2).for_each(|_| _ = slot.status("fraction_done"));
    slot.send(CONTROL, "<abort/>");
    assert_eq!(slot.exit_code(app), Some(194));
}

#[test]
fn a_malformed_unit_fails_the_task_and_says_where() {
    let Some(slot) = Slot::small() else { return };
    fs::write(slot.target("in"), "x^2 - 5\n[5]\n[Mat([[5").unwrap();
    assert_eq!(slot.run(), Some(1));
    assert!(slot.read("stderr.txt").contains("line 3"));
    slot.assert_unfinished();
}

#[test]
fn a_damaged_checkpoint_is_set_aside() {
    let Some(slot) = Slot::small() else { return };
    fs::write(slot.path(CHECKPOINT), "some task\nnonsense").unwrap();
    assert_eq!(slot.run(), Some(0));
    slot.assert_finished();
    assert!(slot.read("stderr.txt").contains("set aside"));
    assert_eq!(slot.read(&format!("{CHECKPOINT}.bad")), "some task\nnonsense");
}

/// A real unit, which the reference engine is slow enough to be caught in the middle of.
fn slot_under_way(checkpoint_period: &str) -> Option<(Slot, Running)> {
    let slot = Slot::new(shared("units/real/sf6_DS-7x10_Grp16925of160000.dat")?)?;
    slot.set("checkpoint_period", checkpoint_period);
    let app = slot.start("boinc-app --device reference");
    slot.progress();
    Some((slot, app))
}

#[test]
#[ignore = "slow"]
fn a_task_rests_when_suspended_and_after_a_quit_goes_on_from_its_checkpoint() {
    let Some((slot, app)) = slot_under_way("3600") else { return };
    slot.send(CONTROL, "<suspend/>");
    let cpu_time = || slot.status("current_cpu_time");
    eventually("a second of rest", || ((cpu_time() - cpu_time()).abs() < 0.1).then_some(()));
    let reached = slot.progress();
    assert!(!slot.path(CHECKPOINT).exists());
    slot.send(CONTROL, "<quit/>");
    assert_eq!(slot.exit_code(app), Some(0));
    assert!(slot.status("checkpoint_cpu_time") > 0.0);
    slot.assert_unfinished();

    let again = slot.start("boinc-app --device reference");
    assert!(slot.progress() >= reached);
    drop(again);
    assert_eq!(slot.run(), Some(0));
    slot.assert_finished();
    assert_eq!(slot.read("stderr.txt").matches("resuming from a checkpoint").count(), 2);
}

#[test]
fn a_checkpoint_is_written_each_period_and_serves_no_other_task() {
    let Some((slot, app)) = slot_under_way("0.5") else { return };
    eventually("a checkpoint", || (slot.status("checkpoint_cpu_time") > 0.0).then_some(()));
    drop(app);
    slot.set("result_name", "another task");
    let _app = slot.start("boinc-app --device reference");
    eventually("its setting aside", || {
        slot.path(format!("{CHECKPOINT}.bad")).exists().then_some(())
    });
    assert!(slot.read("stderr.txt").contains("belongs to another"));
}
