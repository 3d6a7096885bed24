//! What tests need from outside the repository. The unit tests and `tests/suite` share this file.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Returns `found`. If `what` was not found, this prints that the test is skipped, or in CI fails
/// the test.
pub fn available(what: &str, found: bool) -> bool {
    if !found {
        assert!(std::env::var_os("CI").is_none(), "{what} is missing, and CI must have it");
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        // The test harness would hide the output of `eprintln!`.
        writeln!(std::io::stderr(), "skipped {test}: it needs {what}").expect("stderr is open");
    }
    found
}

/// Whether `name` is on the path; see [`available`].
pub fn has_program(name: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    available(name, std::env::split_paths(&path).any(|folder| folder.join(name).is_file()))
}

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A path in `../shared`, the reference material that is not ours to publish.
pub fn shared(path: &str) -> Option<PathBuf> {
    let path = repository("../shared").join(path);
    available("../shared", path.exists()).then_some(path)
}

/// The `*.dat` files of a folder, sorted.
pub fn units_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).expect("the folder of units exists");
    let mut units: Vec<_> = entries.map(|entry| entry.expect("it is readable").path()).collect();
    units.retain(|path| path.extension().is_some_and(|extension| extension == "dat"));
    units.sort();
    units
}

/// A result file without its `Elapsed Time` line, the only one that may differ.
pub fn timeless(result: &str) -> String {
    let lines = result.lines().filter(|line| !line.contains("Elapsed Time"));
    lines.map(|line| format!("{line}\n")).collect()
}

/// The known result of `NAME.dat`, from the `NAME.out` beside it, without its time.
pub fn known_result(unit: &Path) -> String {
    timeless(&std::fs::read_to_string(unit.with_extension("out")).expect("a known result exists"))
}

/// What PARI/GP prints for `script`.
pub fn pari(script: &str) -> Option<String> {
    if !has_program("gp") {
        return None;
    }
    let mut file = tempfile::NamedTempFile::new().expect("a temporary file can be made");
    file.write_all(script.as_bytes()).expect("the script can be written");
    let mut gp = Command::new("gp");
    gp.args(["-q", "-f", "-s", "200M"]).stdin(Stdio::from(file.reopen().expect("it reopens")));
    let output = gp.output().expect("gp starts");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !errors.contains("***   at"), "gp failed: {errors}");
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}
