//! `verify`.

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::scratch::{SMALL, Scratch, sample, sample_text};

/// As GetDecics wrote it.
fn true_result() -> String {
    fs::read_to_string(sample(SMALL).with_extension("out")).unwrap()
}

/// A line of `results --json`, made by the rules of docs/formats.md. All that is flagged is a hit.
fn json_line(inspected: u64, hits: &[&str]) -> Value {
    let unit = hex::encode(Sha256::digest(sample_text(SMALL)));
    let count = hits.len();
    let list = hits.join("\n");
    let text = format!(
        "decisieve result 1\n{unit}\n{inspected} {count} {count} {count}\n{list}\n{list}\n"
    );
    json!({
        "name": "a",
        "unit_sha256": unit,
        "counts": {"inspected": inspected, "flagged": count, "irreducible": count, "hits": count},
        "flagged": hits,
        "hits": hits,
        "sha256": hex::encode(Sha256::digest(text)),
    })
}

#[track_caller]
fn assert_accepted(result: &str) {
    let scratch = Scratch::with_units(&["a.dat"]);
    scratch.write("result", result);
    let ran = scratch.expect(0, "verify a.dat result");
    assert!(ran.stdout.starts_with("result is the result of a.dat"), "{ran:?}");
    assert!(ran.stdout.ends_with("1,913 inspected, 3 flagged, 3 irreducible, 3 hits\n"), "{ran:?}");
}

#[track_caller]
fn assert_refused(result: &str, cause: &str) {
    let scratch = Scratch::with_units(&["a.dat"]);
    scratch.write("result", result);
    let ran = scratch.expect(1, "verify a.dat result");
    ran.assert_says(&format!("decisieve: result: {cause}"));
    assert_eq!(ran.stdout, "");
}

#[test]
fn a_true_result_file_is_accepted_however_it_was_saved() {
    let clean = true_result();
    assert_accepted(&clean);
    assert_accepted(&format!("\u{feff}{}", clean.replace('\n', " \r\n\r\n")));
    assert_accepted(clean.replace(' ', "").trim_end());
}

#[test]
fn any_change_to_a_result_file_is_named() {
    let result = true_result();
    let [first, second] = [0, 1].map(|index| result.lines().nth(index).unwrap());
    let both = format!("{first}\n{second}");
    let swapped = format!("{second}\n{first}");
    for (from, to, cause) in [
        ("1913", "1912", "inspected polynomials: it counts 1912, not 1913"),
        ("PolDisc test = 3", "PolDisc test = 4", "flagged polynomials: it counts 4, not 3"),
        ("ity test = 3", "ity test = 2", "irreducible polynomials: it counts 2, not 3"),
        ("disc test = 3", "disc test = 2", "hits: it counts 2, not 3"),
        ("0.156822", "0.156823", "a percentage does not fit its counts"),
        (first, "", &format!("{first} is missing from the hits")),
        (first, "x^10 + 11", "x^10 + 11 is not one of the unit's hits"),
        (second, &both, &format!("the hits list {first} 2 times, not 1")),
        (&both, &swapped, "the hits are out of the search's order"),
        (second, "x^10 + ?", "line 2, column 8: expected a term"),
        ("(sec)\n", "(sec)\nx^10 + 1\n", "line 10: expected the end of the file"),
        ("(sec)\n", "(se", "line 9: expected '# Elapsed Time"),
        ("\n", "\r", "lines must end in LF or CRLF"),
        (&result, first, "the file is cut short before '# The search is complete."),
        (&result, "", "the file is cut short"),
    ] {
        assert_refused(&result.replace(from, to), cause);
    }
}

#[test]
fn the_result_of_another_unit_is_refused() {
    let scratch = Scratch::with_units(&["a.dat"]);
    fs::copy(sample("gauss_four_primes").with_extension("out"), scratch.path("b.out")).unwrap();
    let ran = scratch.expect(1, "verify a.dat b.out");
    ran.assert_says("b.out: and 15 more differences\ndecisieve: b.out is not the result of a.dat");
    scratch.expect(1, "verify b.out a.dat").assert_says("b.out: line 1, column 1: K must be");
    scratch.expect(1, "verify a.dat absent").assert_says("decisieve: absent: ");
    scratch.expect(2, "verify a.dat").assert_says("<RESULT>");
}

#[test]
fn a_json_result_is_found_among_others_and_its_checksum_is_checked() {
    let result = true_result();
    let hits: Vec<_> = result.lines().take(3).collect();
    let line = json_line(1913, &hits);
    let with = |key: &str, value: Value| {
        let mut changed = line.clone();
        changed[key] = value;
        changed.to_string()
    };
    let other = with("unit_sha256", json!("0".repeat(64)));
    assert_accepted(&format!("{other}\n{line}\n{other}\n"));
    assert_accepted(&format!("\u{feff}{line:#}"));
    assert_refused(&other, "no result here has the unit's unit_sha256");
    assert_refused(&with("sha256", json!("0".repeat(64))), "the result's checksum does not match");
    assert_refused(&with("flagged", json!(hits[1..])), &format!("{} is missing from", hits[0]));
    assert_refused(&with("hits", Value::Null), "the unit's result has no `hits`");
    assert_refused(&with("version", json!(2)), "the result has format version 2");
    assert_refused(&line.to_string()[..200], "EOF while parsing");
}

#[test]
fn a_false_result_with_a_fitting_checksum_is_refused() {
    let result = true_result();
    let hits: Vec<_> = result.lines().take(3).collect();
    assert_refused(&json_line(1900, &hits).to_string(), "inspected polynomials: it counts 1900");
    let missing = format!("{} is missing from the flagged polynomials", hits[2]);
    assert_refused(&json_line(1913, &hits[..2]).to_string(), &missing);
}

#[test]
fn what_a_coordinator_gives_out_is_accepted() {
    let scratch = Scratch::with_units(&["units/a.dat"]);
    scratch.write("units/b.dat", sample_text("imaginary_tiny"));
    scratch.expect(0, "work units --state-dir state --device cpu --on-battery");
    let lines = scratch.expect(0, "results --state-dir state --json --out out").stdout;
    scratch.write("all.json", lines);
    for files in
        ["a.dat all.json", "b.dat all.json", "b.dat out/b.out", "a.dat out", " out", " all.json"]
    {
        scratch.expect(0, &format!("verify units/{files}"));
    }
}

#[test]
fn a_folder_is_verified_unit_by_unit() {
    let scratch = Scratch::with_units(&["in/a.dat", "in/b.dat", "in/c.dat", "in/d.dat"]);
    scratch.expect(0, "run in --out out");
    let ran = scratch.expect(0, "verify in out");
    assert!(ran.stdout.ends_with("3 hits\nverified 4 of 4 units\n"), "{ran:?}");

    scratch.write("out/a.out", true_result().replace("1913", "1912"));
    scratch.write("out/b.out", "");
    fs::remove_file(scratch.path("out/c.out")).unwrap();
    scratch.write("in/e.dat", "x^2");
    let ran = scratch.expect(1, "verify in out");
    for message in [
        "a.out: inspected polynomials: it counts 1912",
        "b.out: the file is cut short",
        "c.dat has no result",
        "e.dat: line ",
        "verified 1 of 5 units",
    ] {
        ran.assert_says(message);
    }
    assert!(ran.stdout.lines().count() == 1 && ran.stdout.contains("d.out is the result"));
    scratch.expect(1, "verify in out/d.out").assert_says("is one result, but in is a folder");
}

#[test]
fn a_result_may_be_larger_than_any_unit() {
    let result = true_result();
    let padding = " ".repeat(64 << 20);
    assert_accepted(&result.replacen('\n', &format!("\n{padding}\n"), 1));
    let line = json_line(1913, &Vec::from_iter(result.lines().take(3)));
    assert_accepted(&format!("{{}}{padding}{line}"));
}
