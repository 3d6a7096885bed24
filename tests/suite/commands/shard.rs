//! `run --shard`. `.ci/steps/slurm` tries it under a real Slurm.

use super::scratch::{SMALL, Scratch};
use crate::process::{ran, stdout_of};

const UNITS: [&str; 5] = ["in/a.dat", "in/b.dat", "in/c.dat", "in/d.dat", "in/e.dat"];

#[test]
fn shards_cover_a_folder_exactly_once() {
    let scratch = Scratch::with_units(&UNITS);
    // With six, one shard is empty.
    for count in [2, 6] {
        let mut written = Vec::new();
        for index in 0..count {
            let out = format!("{index}of{count}");
            scratch.expect(0, &format!("run in --shard {index}/{count} --out {out}"));
            written.extend(scratch.names(&out));
        }
        written.sort();
        assert_eq!(written, ["a.out", "b.out", "c.out", "d.out", "e.out"]);
    }
}

#[test]
fn a_resumed_shard_keeps_its_share() {
    let scratch = Scratch::with_units(&UNITS);
    scratch.expect(0, "run in/a.dat --out out");
    scratch.expect(0, "run in --shard 0/2 --resume --out out").assert_says("searched 2 of 3");
    assert_eq!(scratch.names("out"), ["a.out", "c.out", "e.out"]);
}

#[test]
fn a_share_of_one_unit_still_goes_to_a_file() {
    let scratch = Scratch::with_units(&UNITS);
    assert_eq!(scratch.expect(0, "run in --shard 3/5").stdout, "");
    scratch.assert_result("d.out", SMALL);
}

#[test]
fn slurm_gives_the_share() {
    let scratch = Scratch::with_units(&UNITS);
    let mut command = scratch.command("run in --shard slurm --out out");
    let outside_an_array = ran(command.env_remove("SLURM_ARRAY_TASK_ID"));
    assert_eq!(outside_an_array.code, Some(2));
    outside_an_array.assert_says("submit the job with sbatch --array");

    let array = [("ID", "2"), ("COUNT", "3"), ("MIN", "1"), ("MAX", "3"), ("STEP", "1")];
    stdout_of(command.envs(array.map(|(name, value)| (format!("SLURM_ARRAY_TASK_{name}"), value))));
    assert_eq!(scratch.names("out"), ["b.out", "e.out"]);
}
