//! Units as people save them, and units that must be refused.

use super::scratch::{SMALL, Scratch, sample_text};

#[test]
fn units_as_people_save_them_give_the_clean_result() {
    let scratch = Scratch::new();
    let clean = sample_text("real_tiny");
    let saved = [
        ("windows", format!("\u{feff}{}", clean.replace('\n', "\r\n"))),
        ("spread", format!("\n{}", clean.replace('\n', " \t\n\n").replace(',', " , "))),
        ("packed", clean.replace(' ', "").trim_end().to_owned()),
    ];
    saved.iter().for_each(|(name, text)| scratch.write(&format!("{name}.dat"), text));
    scratch.expect(0, "run .");
    saved.iter().for_each(|(name, _)| scratch.assert_result(&format!("{name}.out"), "real_tiny"));
}

#[test]
fn each_bad_unit_is_named_and_the_others_still_run() {
    let scratch = Scratch::with_units(&["first.dat", "last.dat"]);
    let good = sample_text(SMALL);
    scratch.write("composite.dat", good.replace("[11]\n", "[11, 15]\n"));
    scratch.write("foreign.dat", good.replace("[11]\n", "[2]\n"));
    scratch.write("cut.dat", &good[..good.len() - 2]);
    scratch.write("empty.dat", "");
    scratch.write("binary.dat", [0x1f, 0x8b, 8]);
    scratch.write("none/notes.txt", "");
    let ran = scratch.expect(
        1,
        "run first.dat composite.dat foreign.dat cut.dat empty.dat binary.dat absent.dat none \
         last.dat --out out",
    );
    for message in [
        "composite.dat: line 2, column 6: 15 in S is not a prime",
        "foreign.dat: line 2, column 1: 11 divides the discriminant of K but is missing from S",
        "cut.dat: line 3, column 211: expected ',' or ']', but the line ends",
        "empty.dat: line 1, column 1: the file ends before the polynomial of K",
        "binary.dat: line 1, column 2: the file is not ASCII or UTF-8 text",
        "absent.dat: ",
        "none: the folder holds no *.dat file",
        "searched 2 of 8 units",
    ] {
        ran.assert_says(&format!("decisieve: {message}"));
    }
    assert_eq!(scratch.names("out"), ["first.out", "last.out"]);
    scratch.assert_result("out/last.out", SMALL);
    assert_eq!(scratch.expect(1, "run cut.dat").stdout, "");
}

#[cfg(unix)]
#[test]
fn a_name_stays_text_in_messages_and_paths() {
    let scratch = Scratch::with_units(&["in/$(a) b;\n.dat"]);
    scratch.write("in/\x1b[2J\nforged.dat", "");
    let ran = scratch.expect(1, "run in --out out");
    ran.assert_says(r"decisieve: in/\u{1b}[2J\nforged.dat: line 1");
    assert_eq!(scratch.names("out"), ["$(a) b;\n.out"]);
}

/// The caps are on memory and on processor time, which other load on the machine does not change.
#[cfg(target_os = "linux")]
#[test]
fn input_past_a_limit_is_refused_under_a_cap_on_memory_and_time() {
    let scratch = Scratch::with_units(&["good.dat"]);
    let changed = |name, from, to: &str| scratch.write(name, sample_text(SMALL).replace(from, to));
    changed("nested.dat", "Mat(", &"[".repeat(5_000_000));
    changed("digits.dat", "19487171", &"7".repeat(5_000_000));
    changed("exponent.dat", "], 2])", "], 999999999])");
    changed("bound.dat", "19487171", &"7".repeat(30));
    std::fs::File::create(scratch.path("huge.dat")).unwrap().set_len(1 << 34).unwrap();
    for (arguments, message) in [
        ("run nested.dat", "nested.dat: line 3, column 4: the brackets are nested past the limit"),
        ("run digits.dat", "digits.dat: line 3, column 51: this integer is past the limit of 40"),
        ("run exponent.dat", "exponent.dat: line 3, column 46: an exponent must be from 0 to the"),
        ("run bound.dat", "bound.dat: line 3, column 51: K and B give C = "),
        ("run huge.dat", "huge.dat: the file is past the limit of 64 MiB"),
        ("run /dev/zero", "/dev/zero: the file is past the limit of 64 MiB"),
        ("verify good.dat huge.dat", "huge.dat: the file is past the limit of 64 MiB"),
        ("flag --primes 2 /dev/zero", "/dev/zero: line 1 has no end within 64 MiB"),
    ] {
        let capped = "ulimit -d 300000 && ulimit -t 10 && exec \"$PROGRAM\"";
        let line = format!("{capped} {arguments} --device cpu --threads 1");
        let ran = crate::process::ran(scratch.wrapper("sh").args(["-c", &line]));
        assert_eq!(ran.code, Some(1), "{arguments}: {ran:?}");
        ran.assert_says(message);
    }
}
