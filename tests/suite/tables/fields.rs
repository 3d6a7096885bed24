//! `fields`: its forms, and when it calls a table complete.

use std::fs;

use serde_json::json;

use super::{json, names, searched};
use crate::commands::scratch::Scratch;
use crate::process::ran;
use crate::testing::{has_program, pari, repository};

/// The unit of {11} that holds Q(ζ₁₁), its result file, and one of the field's three quintics.
const UNIT: &str = "D-11_B11p4_0of1";
const RESULT: &str = "results/D-11_B11p4_0of1.out";
const CYCLOTOMIC: &str = "x^10 - x^9 + x^8 - x^7 + x^6 - x^5 + x^4 - x^3 + x^2 - x + 1";

fn first_quintic(scratch: &Scratch) -> String {
    scratch.read(RESULT).lines().find(|line| line.starts_with('[')).unwrap().into()
}

#[test]
fn each_form_holds_the_table() {
    let Some(scratch) = searched("--primes 11") else { return };
    let mut table = json(&scratch, 0, "fields results");
    assert_eq!(table["fields"][0]["generators"].take().as_array().unwrap().len(), 3);
    let field = json!({
        "polynomial": CYCLOTOMIC, "subfield": -11, "discriminant": "-2357947691",
        "signature": [0, 5], "group": "10T1", "generators": null,
    });
    assert_eq!(
        table,
        json!({"version": 1, "primes": [11], "subfields": [-11], "complete": true, "fields": [field]})
    );

    let text = scratch.expect(0, "fields results").stdout;
    assert!(
        text.contains(&format!("-11   10T1     [0, 5]   -2357947691  {CYCLOTOMIC}\n")),
        "{text}"
    );
    assert!(text.contains("Group  D = -11  All\n 10T1        1    1\n"), "{text}");
    assert!(text.ends_with("The table is complete for S = {11}, D = -11: 1 field.\n"), "{text}");

    let form = |name| scratch.expect(0, &format!("fields results --format {name}")).stdout;
    let row = format!("{CYCLOTOMIC},-11,-2357947691,\"[0, 5]\",10T1\n");
    assert_eq!(form("csv"), format!("polynomial,subfield,discriminant,signature,group\n{row}"));
    scratch.write("table.gp", form("gp"));
    let script = format!(
        "print(readvec({:?}) == [[-11, 1, -11^9, polcyclo(22), [0, 5]]])",
        scratch.path("table.gp")
    );
    assert_eq!(pari(&script).unwrap(), "1\n");
    if has_program("python3") {
        // With x = 2 in the place of Sage's generator, the script is plain Python.
        let script =
            format!("QQ, polygen = 0, lambda *_: 2\n{}print(complete, fields)", form("sage"));
        let printed = ran(std::process::Command::new("python3").args(["-c", &script])).stdout;
        let field = "{'polynomial': 683, 'subfield': -11, 'discriminant': -2357947691, 'signature': (0, 5), 'group': '10T1'}";
        assert_eq!(printed, format!("True [{field}]\n"));
    }
}

#[test]
fn a_missing_result_is_named_whatever_the_manifest_lists() {
    let Some(scratch) = searched("--primes 11") else { return };
    fs::remove_file(scratch.path("results/D-11_B1_0of1.out")).unwrap();
    let scope = json!({"version": 1, "primes": [11], "subfields": [-11], "scale": 1, "units": []});
    for manifest in [scope.to_string(), "{".into()] {
        scratch.write("units/manifest.json", manifest);
        assert_eq!(json(&scratch, 0, "fields units results")["complete"], false);
    }
    let text = scratch.expect(0, "fields results").stdout;
    assert!(text.contains("not complete") && text.ends_with("units: D-11_B1_0of1\n"), "{text}");
}

#[test]
fn a_table_is_complete_only_for_the_subfields_that_were_searched() {
    let Some(scratch) = searched("--primes 2 --field=-1") else { return };
    let verdict = |arguments: &str| {
        let table = json(&scratch, 0, &format!("fields {arguments}"));
        json!([table["complete"], table["subfields"]])
    };
    assert_eq!(
        [verdict("results"), verdict("units results")],
        [json!([true, [-1]]), json!([true, [-1]])]
    );
    assert_eq!(verdict("results --primes 2"), json!([false, [-1, -2, 2]]));
    assert_eq!(verdict("results --primes 2,3 --field=-1"), json!([false, [-1]]));
    scratch.expect(0, "plan --primes 2 --field=-2 --out second --device cpu");
    assert_eq!(verdict("second results"), json!([false, [-1, -2]]));
    scratch.expect(0, "run second --out results --device cpu");
    assert_eq!(verdict("results"), json!([false, [-1, -2, 2]]));
    assert_eq!(verdict("results --field=-2,-1"), json!([true, [-1, -2]]));
}

#[test]
fn a_scale_below_1_is_never_complete() {
    let Some(scratch) = searched("--primes 11 --scale 0.8") else { return };
    let table = json(&scratch, 0, "fields results");
    assert_eq!(table["complete"], false);
    assert_eq!(table["fields"][0]["generators"].as_array().unwrap().len(), 1);
    let text = scratch.expect(0, "fields results").stdout;
    assert!(
        text.ends_with("so far.\n- the scale is 0.8, and only scale 1 finds every field\n"),
        "{text}"
    );
}

#[test]
fn a_wrong_result_is_named_and_fails_the_command() {
    let Some(scratch) = searched("--primes 11") else { return };
    let (right, quintic) = (scratch.read(RESULT), first_quintic(&scratch));
    let without = right.replace(&format!("{quintic}\n"), "");
    let lacks =
        format!("the result of unit {UNIT} is wrong: the cross-check failed: it lacks {quintic}");
    let added = right.replace("quintics = 3", "[2,0,9,0,0,0,0,0,0,0]\nquintics = 4");
    for (wrong, message) in [
        (without.replace("quintics = 3", "quintics = 2"), lacks.as_str()),
        (without, &lacks),
        (added, "the quintic [2,0,9,0,0,0,0,0,0,0] is"),
        (right.replace("quintics = 3\n", ""), "cut short"),
        (
            right.replace(&quintic, "[system(\"touch ran\")]"),
            "line 7, column 1: expected a quintic",
        ),
        (scratch.read(&format!("units/{UNIT}.dat")), "this is a planned unit, not a result"),
    ] {
        scratch.write(RESULT, wrong);
        let ran = scratch.expect(1, "fields results --json");
        ran.assert_says(message);
        ran.assert_says(UNIT);
        assert!(ran.stdout.contains("\"complete\":false"));
    }
    scratch.write(RESULT, format!("\u{feff}{}", right.replace('\n', " \r\n\r\n")));
    assert_eq!(json(&scratch, 0, "fields results results")["complete"], true);
}

/// GetDecics' sample for Q(√−11) finds Q(ζ₁₁) too, which shows what an empty result lacks.
#[test]
fn results_of_getdecics_join_the_table_and_the_cross_check() {
    let Some(scratch) = searched("--primes 11") else { return };
    let sample = fs::read(repository("assets/units/sqrt-11_one_prime.out")).unwrap();
    scratch.write("theirs/sample.out", sample);
    let alone = json(&scratch, 0, "fields theirs");
    assert_eq!(json!([alone["complete"], alone["primes"]]), json!([false, [11]]));
    assert_eq!(alone["fields"].as_array().unwrap().len(), 1);
    assert_eq!(alone["fields"][0]["polynomial"], CYCLOTOMIC);
    assert_eq!(json(&scratch, 0, "fields theirs results")["complete"], true);

    let right = scratch.read(RESULT);
    scratch.write(RESULT, format!("{}quintics = 0\n", &right[..right.find('[').unwrap()]));
    scratch.expect(1, "fields theirs results").assert_says(&format!("unit {UNIT} is wrong"));

    let hits = scratch.read("theirs/sample.out");
    scratch
        .write("theirs/sample.out", hits.replacen(hits.lines().next().unwrap(), "x^10 + x + 1", 1));
    scratch.expect(1, "fields theirs").assert_says("has no quadratic subfield");
}

#[test]
fn the_users_gprc_is_ignored() {
    let Some(scratch) = searched("--primes 11") else { return };
    scratch.write("gprc", "output = 0\necho = 1\nread \"startup.gp\"\n");
    scratch.write("startup.gp", "x = 3; print(\"hello\")");
    let ran = ran(scratch.command("fields results").env("GPRC", scratch.path("gprc")));
    assert!(ran.code == Some(0) && ran.stdout.contains(CYCLOTOMIC), "{ran:?}");
}

#[test]
fn only_the_reduction_needs_gp() {
    let scratch = Scratch::new();
    let with = |name, arguments| ran(scratch.command(arguments).env(name, scratch.path("none")));
    assert_eq!(with("PATH", "plan --primes 3 --out units --device cpu").code, Some(0));
    assert_eq!(with("PATH", "run units --out results --device cpu").code, Some(0));
    assert_eq!(names(&scratch, "results", ".out").len(), names(&scratch, "units", ".dat").len());
    let lacks = [("PATH", "not on the PATH"), ("GP_DATA_DIR", "lacks galdata")];
    for (name, message) in &lacks[..1 + usize::from(has_program("gp"))] {
        for command in ["fields results", "find --primes 3 --state-dir state"] {
            let ran = with(name, command);
            assert_eq!(ran.code, Some(1));
            ran.assert_says(message);
            ran.assert_says("apt install pari-gp pari-galdata");
        }
    }
    assert!(!scratch.path("state").exists());
}

#[test]
fn a_path_with_no_results_is_refused() {
    let Some(scratch) = has_program("gp").then(Scratch::new) else { return };
    scratch.write("empty/notes.txt", "");
    scratch.expect(1, "fields empty").assert_says("no result file (*.out) is in empty");
    scratch.expect(1, "fields absent").assert_says("absent: ");
}

#[test]
fn results_of_other_primes_leave_every_unit_missing() {
    let Some(scratch) = searched("--primes 11") else { return };
    let said = scratch.expect(0, "fields results --primes 5").stdout;
    assert!(said.contains("D5_B") && !said.contains("no result is of a planned"), "{said}");
}

#[test]
fn a_result_whose_checksum_is_of_another_unit_is_named() {
    let Some(scratch) = searched("--primes 11") else { return };
    assert!(!scratch.expect(0, "fields results").stderr.contains("unit_sha256"));
    let text = scratch.read(RESULT);
    let line = text.lines().nth(1).unwrap();
    scratch.write(RESULT, text.replace(line, &format!("unit_sha256 = {}", "0".repeat(64))));
    let said = scratch.expect(0, "fields results").stderr;
    assert!(said.contains(&format!("{UNIT}.out: its unit_sha256 is not")), "{said}");
}
