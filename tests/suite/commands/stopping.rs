//! A `run` that is stopped early, and what `--resume` makes of it.

use std::process::Stdio;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::scratch::{SMALL, Scratch, sample_text};
use crate::process::{Running, eventually};
use crate::testing::timeless;

/// A sample without its range lines, with another B.
fn unit_with_target(target: &str) -> String {
    let text = sample_text("real_tiny").replace("15625000000000", target);
    text.split_inclusive('\n').take(3).collect()
}

/// A minute for the reference engine, and a moment for the sieve.
fn long_unit() -> String {
    unit_with_target("400000000000000")
}

/// Years for the reference engine.
fn endless_unit() -> String {
    unit_with_target("10000000000000000000")
}

/// Kills a run of `long.dat` outright, once it has a checkpoint.
fn kill_after_a_checkpoint(scratch: &Scratch) {
    scratch.write("long.dat", long_unit());
    let run = "run long.dat --out out --device reference --threads 1 --checkpoint-every 0";
    let _running = Running::start(scratch.command(run).stderr(Stdio::null()));
    eventually("a checkpoint", || scratch.path("out/long.checkpoint").exists().then_some(()));
}

fn inspected(result: &str) -> u64 {
    let (_, rest) = result.split_once("Inspected ").unwrap();
    rest.split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn a_killed_run_goes_on_from_its_checkpoint_on_another_device() {
    let scratch = Scratch::new();
    kill_after_a_checkpoint(&scratch);
    assert!(!scratch.path("out/long.out").exists());
    let checkpoint = scratch.read("out/long.checkpoint");
    let whole = timeless(&scratch.expect(0, "run long.dat --device cpu").stdout);

    scratch.expect(0, "run long.dat --out out --resume --device cpu");
    assert_eq!(timeless(&scratch.read("out/long.out")), whole);
    assert!(!scratch.path("out/long.checkpoint").exists());

    // A raised count shows that the saved part is taken over, not searched again.
    let mut saved: Value = serde_json::from_str(checkpoint.split_once('\n').unwrap().1).unwrap();
    saved["work"] = (saved["work"].as_u64().unwrap() + 7).into();
    let checksum = hex::encode(Sha256::digest(saved.to_string()));
    scratch.write("raised/long.checkpoint", format!("{checksum}\n{saved}"));
    scratch.expect(0, "run long.dat --out raised --resume --device cpu");
    assert_eq!(inspected(&scratch.read("raised/long.out")), inspected(&whole) + 7);
}

#[test]
fn a_checkpoint_may_be_larger_than_any_unit() {
    let scratch = Scratch::new();
    kill_after_a_checkpoint(&scratch);
    let body = scratch.read("out/long.checkpoint").split_once('\n').unwrap().1.to_owned();
    let body = body + &" ".repeat(65 << 20);
    let checksum = hex::encode(Sha256::digest(&body));
    scratch.write("out/long.checkpoint", format!("{checksum}\n{body}"));
    let ran = scratch.expect(0, "run long.dat --out out --resume --device cpu");
    assert_eq!(ran.stderr.lines().count(), 1, "{ran:?}");
    assert_eq!(scratch.names("out"), ["long.out"]);
}

#[test]
fn a_damaged_or_foreign_checkpoint_is_set_aside() {
    let scratch = Scratch::with_units(&["damaged.dat", "foreign.dat"]);
    kill_after_a_checkpoint(&scratch);
    let checkpoint = scratch.read("out/long.checkpoint");
    scratch.write("damaged.checkpoint", &checkpoint[..checkpoint.len() - 1]);
    scratch.write("foreign.checkpoint", &checkpoint);
    let ran = scratch.expect(0, "run damaged.dat foreign.dat --resume");
    ran.assert_says("damaged.checkpoint: the checkpoint is damaged; it is set aside as");
    ran.assert_says("foreign.checkpoint: the checkpoint belongs to another unit; it is set aside");
    assert_eq!(scratch.read("foreign.checkpoint.bad"), checkpoint);
    scratch.assert_result("damaged.out", SMALL);
    scratch.assert_result("foreign.out", SMALL);
}

#[test]
fn max_time_stops_cleanly_and_writes_no_partial_result() {
    let scratch = Scratch::new();
    scratch.write("a.dat", endless_unit());
    let run = "run a.dat --device reference --threads 1 --max-time 300ms";
    let ran = scratch.expect(0, &format!("{run} --out out"));
    ran.assert_says("; 1 left;");
    ran.assert_says("stopped at --max-time; --resume goes on from here");
    assert!(scratch.names("out").iter().all(|name| name == "a.checkpoint"));

    let to_stdout = scratch.expect(1, run);
    to_stdout.assert_says("stopped at --max-time with no result");
    assert_eq!(to_stdout.stdout, "");
}

#[cfg(unix)]
#[test]
fn sigterm_keeps_what_is_finished() {
    use rustix::process::{Pid, Signal, kill_process};

    let scratch = Scratch::with_units(&["a.dat"]);
    scratch.write("b.dat", endless_unit());
    let mut run = scratch.command("run . --out out --device reference --threads 1");
    let mut running = Running::start(run.stderr(Stdio::null()));
    eventually("the first result", || scratch.path("out/a.out").exists().then_some(()));
    kill_process(Pid::from_child(&running), Signal::TERM).unwrap();
    assert_eq!(running.wait().unwrap().code(), Some(143));
    scratch.assert_result("out/a.out", SMALL);
    assert!(scratch.names("out").iter().all(|name| name == "a.out" || name == "b.checkpoint"));
}

#[cfg(unix)]
#[test]
fn a_doubled_signal_counts_once_and_the_summary_counts_unfinished_work() {
    use rustix::process::{Pid, Signal, kill_process};

    let scratch = Scratch::new();
    scratch.write("a.dat", long_unit());
    let mut run = scratch.command("run a.dat --out out --device reference --checkpoint-every 0");
    let mut running = Running::start(run.stderr(Stdio::piped()));
    eventually("a checkpoint", || scratch.path("out/a.checkpoint").exists().then_some(()));
    // Two of the same signal could be merged on their way.
    for signal in [Signal::TERM, Signal::INT] {
        kill_process(Pid::from_child(&running), signal).unwrap();
    }
    let said = std::io::read_to_string(running.stderr.take().unwrap()).unwrap();
    assert!(said.contains("stopped by a signal"), "{said}");
    assert!(said.contains(" polynomials, 0 hits") && !said.contains(" 0 polynomials"), "{said}");
}

#[cfg(unix)]
#[test]
fn a_second_signal_ends_a_run_that_cannot_stop() {
    use std::io::Read;

    use rustix::process::{Pid, Signal, kill_process};

    let scratch = Scratch::new();
    // The messages about these empty folders fill the pipe, which nobody empties.
    let folder = "f".repeat(200);
    scratch.write(&format!("{folder}/notes.txt"), "");
    let run = format!("run {}", vec![folder; 600].join(" "));
    let mut running = Running::start(scratch.command(&run).stderr(Stdio::piped()));
    running.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let status = eventually("the end", || {
        kill_process(Pid::from_child(&running), Signal::TERM).unwrap();
        running.try_wait().unwrap()
    });
    assert_eq!(status.code(), Some(143));
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_shows_a_bar_and_ctrl_c_saves_a_checkpoint() {
    use std::fs::File;
    use std::io::Write;

    if !crate::testing::has_program("script") {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("small.dat", sample_text(SMALL));
    scratch.write("a.dat", unit_with_target("40000000000000000"));
    let run = "exec \"$PROGRAM\" run small.dat a.dat --out out --device reference --threads 1 --checkpoint-every 0";
    let mut terminal = scratch.wrapper("script");
    terminal.args(["-qec", run, "/dev/null"]).envs([("TERM", "xterm"), ("SHELL", "/bin/sh")]);
    terminal.stdin(Stdio::piped()).stdout(File::create(scratch.path("screen")).unwrap());
    let mut running = Running::start(&mut terminal);
    eventually("a rate above 0", || {
        let screen = std::fs::read(scratch.path("screen")).unwrap();
        let screen = String::from_utf8_lossy(&screen);
        // The finished unit is a tiny part of the work.
        let mut rates = screen.split(" 0.0%  1/2 units, ").skip(1);
        let has_rate = rates.any(|rate| rate.starts_with(|digit| ('1'..='9').contains(&digit)));
        (has_rate && scratch.path("out/a.checkpoint").exists()).then_some(())
    });
    running.stdin.as_ref().unwrap().write_all(b"\x03").unwrap();
    assert_eq!(running.wait().unwrap().code(), Some(130));
    assert!(scratch.read("screen").contains("stopped by a signal; --resume goes on from here"));
    assert_eq!(scratch.names("out"), ["a.checkpoint", "small.out"]);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "mounts a file system, as root"]
fn a_full_disk_stops_the_run_and_spoils_no_result() {
    let scratch = Scratch::new();
    (0..20).for_each(|number| scratch.write(&format!("in/{number}.dat"), sample_text(SMALL)));
    let steps = r#"
        mkdir disk && mount -t tmpfs -o nr_blocks=14 disk disk
        "$PROGRAM" run in --out disk --device cpu
        echo "$? $(ls disk | wc -l)"
        mount -o remount,nr_blocks=100 disk
        "$PROGRAM" run in --out disk --device cpu --resume && cp -r disk out
    "#;
    let ran = crate::process::ran(scratch.wrapper("unshare").args(["--mount", "sh", "-c", steps]));
    // A result and its record take a block each, and four writers race for the last ones.
    let written = ran.stdout.trim().strip_prefix("1 ").filter(|count| *count != "0");
    assert!(ran.code == Some(0) && written.is_some(), "{ran:?}");
    ran.assert_says(".out: No space left on device");
    ran.assert_says(&format!("; {} already finished", written.unwrap()));
    (0..20).for_each(|number| scratch.assert_result(&format!("out/{number}.out"), SMALL));
}
