//! What `run` reads, where it writes, and how it ends.

use super::scratch::{SMALL, Scratch, sample, sample_text};
use crate::process::stdout_of;
use crate::testing::{known_result, repository, timeless, units_in};

#[test]
fn one_unit_without_out_goes_to_stdout() {
    let scratch = Scratch::with_units(&["a.dat"]);
    let ran = scratch.expect(0, "run a.dat");
    assert_eq!(timeless(&ran.stdout), known_result(&sample(SMALL)));
    assert!(ran.stdout.ends_with(" (sec)\n"), "{ran:?}");
    assert_eq!(ran.stderr, "");
    assert_eq!(scratch.names("."), ["a.dat"]);
}

#[test]
fn the_sample_folder_gives_its_known_results() {
    let scratch = Scratch::new();
    let folder = repository("assets/units");
    assert_eq!(stdout_of(scratch.command("run --out new/folder").arg(&folder)), "");
    let units = units_in(&folder);
    assert_eq!(scratch.names("new/folder").len(), units.len());
    for unit in units {
        let name = unit.file_stem().unwrap().to_str().unwrap();
        scratch.assert_result(&format!("new/folder/{name}.out"), name);
    }
}

#[test]
fn several_units_without_out_go_to_the_current_folder() {
    let scratch = Scratch::with_units(&["in/a.dat", "in/b.v2.dat", "c.txt"]);
    for passed_over in ["in/notes.txt", "in/._a.dat", "in/deeper.dat/d.dat"] {
        scratch.write(passed_over, "no unit");
    }
    let ran = scratch.expect(0, "run in c.txt ./in/a.dat");
    ran.assert_says("searched 3 of 3 units");
    ran.assert_says("5,739 polynomials, 9 hits; results are in .");
    assert_eq!(scratch.names("."), ["a.out", "b.v2.out", "c.txt", "c.txt.out", "in"]);
    scratch.assert_result("b.v2.out", SMALL);
}

#[test]
fn more_units_than_a_run_holds_at_once_are_all_written() {
    let scratch = Scratch::new();
    let quick = sample_text(SMALL).replace("19487171", "1");
    (0..500).for_each(|number| scratch.write(&format!("in/{number}.dat"), &quick));
    scratch.expect(0, "run in --out out").assert_says("searched 500 of 500 units");
    assert_eq!(scratch.names("out").len(), 500);
}

#[test]
fn no_result_overwrites_another_of_the_same_run() {
    let scratch = Scratch::with_units(&["first/a.dat", "second/b.dat"]);
    scratch.write("second/a.dat", sample_text("real_tiny"));
    let ran = scratch.expect(1, "run first second --out out");
    ran.assert_says("a.dat: its result would overwrite that of first");
    assert_eq!(scratch.names("out"), ["a.out", "b.out"]);
    scratch.assert_result("out/a.out", SMALL);
}

#[test]
fn a_folder_that_takes_no_files_is_found_before_any_work() {
    let scratch = Scratch::with_units(&["a.dat"]);
    let ran = scratch.expect(1, "run a.dat --out a.dat/out");
    ran.assert_says("cannot write results to a.dat/out: ");
    assert_eq!(ran.stderr.lines().count(), 1, "{ran:?}");
}

#[test]
fn a_result_that_cannot_be_written_costs_only_itself() {
    let scratch = Scratch::with_units(&["a.dat", "b.dat"]);
    scratch.write("out/a.out/in the way", "");
    scratch.expect(1, "run a.dat b.dat --out out").assert_says("a.out: ");
    assert_eq!(scratch.names("out"), ["a.out", "b.out"]);
    scratch.assert_result("out/b.out", SMALL);
}

#[test]
fn a_usage_error_is_2_and_writes_nothing() {
    let scratch = Scratch::with_units(&["a.dat"]);
    scratch.expect(2, "run").assert_says("<PATH>");
    for (option, cause) in [
        ("--threads 0", "--threads"),
        ("--shard 2/2", "I counts from 0"),
        ("--shard 1", "expected I/N"),
        ("--max-time soon", "a time such as 45m"),
        ("--device abacus", "cpu:portable"),
        ("--fast", "--fast"),
    ] {
        scratch.expect(2, &format!("run a.dat --out out {option}")).assert_says(cause);
    }
    assert_eq!(scratch.names("."), ["a.dat"]);
}

#[test]
fn with_no_usable_device_each_command_fails() {
    let scratch = Scratch::with_units(&["a.dat"]);
    scratch.write("a.out", scratch.expect(0, "run a.dat").stdout);
    for command in ["run a.dat", "verify a.dat a.out"] {
        let ran = scratch.expect(1, &format!("{command} --device cuda:99"));
        ran.assert_says("no usable device for --device cuda:99");
        assert_eq!(ran.stdout, "");
    }
}

#[cfg(unix)]
#[test]
fn no_terminal_home_or_environment_is_needed() {
    let scratch = Scratch::with_units(&["a.dat"]);
    let bare = stdout_of(scratch.command("run a.dat").env_clear());
    let homeless = stdout_of(scratch.command("run a.dat").env_clear().env("HOME", "/dev/null/no"));
    assert_eq!(
        [timeless(&bare), timeless(&homeless)],
        [(); 2].map(|()| known_result(&sample(SMALL)))
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_stdout_is_a_failure() {
    let scratch = Scratch::with_units(&["a.dat"]);
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let ran = crate::process::ran(scratch.command("run a.dat").stdout(full));
    assert_eq!(ran.code, Some(1));
    ran.assert_says("cannot write to stdout: No space left on device");
}
