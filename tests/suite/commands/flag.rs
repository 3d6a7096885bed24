//! `flag`.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::scratch::Scratch;
use crate::process::{Running, stdout_of};
use crate::testing::pari;

/// The discriminant of x¹⁰ + a is −10¹⁰·a⁹, and that of (x⁵ + 1)² is 0.
const LIST: &str = "\
x^10 + 3
x^10+2
x^10 + 2*x^5 + 1
1 0 0 0 0 0 0 0 0 0 -45
[1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7]
x^10 + 90000000000000000000000000000000000000000000
x^10 + 30000000000000000000000000000000000000000000
x^10+2
";
const FLAGGED: &str = "\
x^10+2
1 0 0 0 0 0 0 0 0 0 -45
x^10 + 90000000000000000000000000000000000000000000
x^10+2
";

#[test]
fn flagged_lines_come_out_unchanged_and_in_order() {
    let scratch = Scratch::new();
    scratch.write("list", LIST);
    for options in ["--primes 2,5", "--primes [5,2] --device reference"] {
        let ran = scratch.expect(0, &format!("flag {options} list"));
        assert_eq!((&*ran.stdout, &*ran.stderr), (FLAGGED, ""));
    }
    for arguments in ["flag --primes 2,5", "flag --primes 2,5 -"] {
        let list = File::open(scratch.path("list")).unwrap();
        assert_eq!(stdout_of(scratch.command(arguments).stdin(list)), FLAGGED);
    }
    let only_7 = scratch.expect(0, "flag --primes 7 list").stdout;
    assert_eq!(only_7, "[1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7]\n");
    assert_eq!(scratch.expect(0, "flag --primes 2,5").stdout, "");
}

#[test]
fn a_list_as_people_save_it_gives_the_clean_result() {
    let scratch = Scratch::new();
    let saved = LIST.replace('\n', "\r\n\r\n");
    scratch.write("list", format!("\u{feff}{}", saved.trim_end()));
    assert_eq!(scratch.expect(0, "flag --primes 2,5 list").stdout, FLAGGED);
}

#[test]
fn a_bad_line_is_named_and_the_others_are_still_tested() {
    let scratch = Scratch::new();
    scratch.write("list", format!("2*x^10 + 1\n{LIST}1 2 3\n"));
    let ran = scratch.expect(1, "flag --primes 2,5 list");
    ran.assert_says("decisieve: list: line 1, column 1: the polynomial is not monic");
    ran.assert_says("decisieve: list: line 10, column 6: expected 11 integers, found 3");
    assert_eq!(ran.stdout, FLAGGED);
    scratch.expect(1, "flag --primes 2,5 absent").assert_says("decisieve: absent: ");
}

#[test]
fn a_bad_set_of_primes_is_a_usage_error() {
    let scratch = Scratch::new();
    scratch.expect(2, "flag").assert_says("--primes");
    scratch.expect(2, "flag --primes 2,9").assert_says("9 in S is not a prime");
    scratch.expect(2, "flag --primes 2,3,5,7,11,13,17,19,23").assert_says("limit of 8 primes");
}

#[test]
fn a_pipe_is_answered_line_by_line_until_its_reader_leaves() {
    let scratch = Scratch::new();
    let mut command = scratch.command("flag --primes 2,5");
    let mut flag = Running::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
    let mut input = flag.stdin.take().unwrap();
    let output = flag.stdout.take().unwrap();
    input.write_all(b"x^10 + 3\nx^10 + 2\n").unwrap();
    assert_eq!(BufReader::new(output).lines().next().unwrap().unwrap(), "x^10 + 2");
    // The write fails once `flag` has seen that nobody reads, and has ended.
    while input.write_all(b"x^10 + 5\n").is_ok() {}
    assert_eq!(flag.wait().unwrap().code(), Some(0));
}

/// Each family is flagged far more often than a random decic, or has a discriminant of 0.
#[test]
fn the_flagged_lines_are_those_that_pari_flags() {
    let script = r#"
        setrand(1);
        monic(n, size) = x^n + sum(k = 0, n - 1, (random(2 * size + 1) - size) * x^k);
        flagged(f) = my(d = abs(poldisc(f))); \
          d && issquare(d / 2^valuation(d, 2) / 3^valuation(d, 3) / 5^valuation(d, 5));
        show(f) = print(flagged(f), ":", if(random(2), f, Vec(f)));
        for(k = 1, 60, size = 10^(k % 12); show(monic(10, size)); \
          show(subst(monic(5, size), x, x^2)); show(monic(1, size)^2 * monic(8, size)); \
          f = monic(5, size); show(f * subst(f, x, x + k)); \
          show(subst(x^10 - k, x, x + random(size))));
    "#;
    let Some(printed) = pari(script) else { return };
    let mut list = String::new();
    let mut wanted = String::new();
    for line in printed.split_inclusive('\n') {
        let (flagged, decic) = line.split_once(':').unwrap();
        list += decic;
        wanted += if flagged == "1" { decic } else { "" };
    }
    assert_eq!(list.lines().count(), 300);
    assert!((60..200).contains(&wanted.lines().count()));
    let scratch = Scratch::new();
    scratch.write("list", list);
    assert_eq!(scratch.expect(0, "flag --primes 2,3,5 list").stdout, wanted);
}
