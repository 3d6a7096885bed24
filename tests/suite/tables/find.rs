//! `find`: whole tables against the known fields, and going on after a stop.

use std::fs;

use serde_json::Value;

use super::{empty_all, json, names, search_as_version_1};
use crate::commands::scratch::Scratch;
use crate::testing::{has_program, pari, shared};

/// Holds the table of these options to the known fields in `known`, each of which must have
/// exactly the quintics that `generators.gp` lists at `scale`. It returns the table.
fn find_known_fields(options: &str, known: Option<&str>, scale: &str) -> Option<Value> {
    let tables = shared("tables")?;
    let scratch = has_program("gp").then(Scratch::new)?;
    let checks = if scale == "1" { "--check-solvable" } else { "--check-solvable=false" };
    let table = json(
        &scratch,
        0,
        &format!("find {options} --scale {scale} {checks} --device cpu --state-dir state"),
    );
    let line = |field: &Value| {
        let text = |key: &str| field[key].as_str().unwrap().to_owned();
        let subfield = &field["subfield"];
        let group = text("group");
        let generators = &field["generators"];
        format!(
            "[[{subfield}, {}, {}, {}], {generators}]",
            &group[3..],
            text("discriminant"),
            text("polynomial")
        )
    };
    let found: Vec<_> = table["fields"].as_array().unwrap().iter().map(line).collect();
    let known = known.map_or("[]".into(), |name| format!("readvec({:?})", tables.join(name)));
    let script = format!(
        "read({:?}); found = Set([{}]);
        known = [[f, generators(f[4], f[1], {scale})] | f <- {known}, setsearch(Set({}), f[1])];
        known = Set([f | f <- known, #f[2]]);
        print(setminus(known, found), setminus(found, known))",
        tables.join("generators.gp"),
        found.join(", "),
        table["subfields"],
    );
    assert_eq!(
        pari(&script)?,
        "[][]\n",
        "{options}: the fields that are missing, and those that are extra"
    );
    Some(table)
}

fn assert_complete(primes: &str, known: Option<&str>, count: usize) {
    let Some(table) = find_known_fields(&format!("--primes {primes}"), known, "1") else { return };
    assert_eq!(table["complete"], true, "{primes}");
    assert_eq!(table["fields"].as_array().unwrap().len(), count, "{primes}");
}

#[test]
fn the_tables_of_one_prime_are_complete() {
    for (primes, known, count) in
        [("2", None, 0), ("3", None, 0), ("5", Some("5.gp"), 5), ("11", Some("11.gp"), 1)]
    {
        assert_complete(primes, known, count);
    }
}

#[test]
#[ignore = "slow"]
fn the_table_of_3_and_7_is_complete() {
    assert_complete("3,7", None, 0);
}

#[test]
#[ignore = "slow"]
fn the_table_of_7_and_11_is_complete() {
    assert_complete("7,11", Some("7_11.gp"), 11);
}

/// These fields are wild at 2 and at 3 or 5.
#[test]
#[ignore = "slow"]
fn a_smaller_scale_gives_exactly_the_shorter_generators() {
    for (options, known, scale) in [
        ("--primes 2,3 --field=-1,-3", "2_3.gp", "0.55"),
        ("--primes 2,5 --field=5,-1", "2_5.gp", "0.35"),
    ] {
        let Some(table) = find_known_fields(options, Some(known), scale) else { return };
        assert!(table["fields"].as_array().unwrap().len() >= 12, "{options}");
    }
}

#[test]
fn a_second_run_searches_only_what_is_missing_or_wrong() {
    let Some(scratch) = has_program("gp").then(Scratch::new) else { return };
    let find = || scratch.expect(0, "find --primes 11 --json --device cpu --state-dir state");
    let first = find();
    first.assert_says("a second search of 0 whole units and 0 random parts");
    let folder = "state/tables/11/results";
    assert_eq!(find().stdout, first.stdout);
    find().assert_says("searched 0 of");
    let results = names(&scratch, folder, ".out");
    fs::remove_file(scratch.path(&format!("{folder}/{}", results[0]))).unwrap();
    scratch.write(&format!("{folder}/{}", results[1]), "decisieve planned result 1\n");
    let again = find();
    again.assert_says("searched 2 of");
    assert_eq!(again.stdout, first.stdout);
}

#[test]
fn emptied_results_on_disk_are_searched_again() {
    let Some(scratch) = has_program("gp").then(Scratch::new) else { return };
    let find = "find --primes 11 --device cpu --state-dir state";
    let first = json(&scratch, 0, find);
    empty_all(&scratch, "state/tables/11/results");
    assert_eq!(json(&scratch, 0, find), first);
}

#[test]
fn results_of_version_1_spare_the_families_that_they_cover() {
    let Some(scratch) = has_program("gp").then(Scratch::new) else { return };
    let folder = "state/tables/11/results";
    scratch.expect(0, "plan --primes 11 --out units --device cpu");
    search_as_version_1(&scratch, folder);
    let find = |code| scratch.expect(code, "find --primes 11 --device cpu --state-dir state");
    let ran = find(0);
    ran.assert_says("searched 0 of");
    assert!(ran.stdout.contains("1 solvable field") && ran.stdout.ends_with(": 1 field.\n"));

    let first = &names(&scratch, folder, ".out")[0];
    fs::remove_file(scratch.path(&format!("{folder}/{first}"))).unwrap();
    find(0).assert_says("searched 1 of");

    fs::remove_dir_all(scratch.path(folder)).unwrap();
    search_as_version_1(&scratch, folder);
    empty_all(&scratch, folder);
    find(1).assert_says("set aside");
    assert!(find(0).stdout.ends_with(": 1 field.\n"));
}

#[cfg(unix)]
#[test]
fn an_interrupted_search_keeps_its_results() {
    use rustix::process::{Pid, Signal, kill_process};

    use crate::process::{Running, eventually};

    let Some(scratch) = has_program("gp").then(Scratch::new) else { return };
    let folder = "state/tables/2_5/results";
    let count = || scratch.path(folder).exists().then(|| names(&scratch, folder, ".out").len());
    let stop_after = |results: usize| {
        let mut command = scratch
            .command("find --primes 2,5 --field=-1 --device cpu --threads 1 --state-dir state");
        let mut find =
            Running::start(command.stderr(fs::File::create(scratch.path("log")).unwrap()));
        eventually("a new result", || count().filter(|&count| count > results));
        kill_process(Pid::from_child(&find), Signal::TERM).unwrap();
        assert_eq!(find.wait().unwrap().code(), Some(143));
        assert!(scratch.read("log").contains("the same command goes on from here"));
        count().unwrap()
    };
    let kept = stop_after(0);
    stop_after(kept);
    assert!(
        scratch.read("log").contains(&format!("; {kept} already finished")),
        "{}",
        scratch.read("log")
    );
}
