//! Planned units: `plan`, `fields` and `find`, and the other commands on such units.

mod fields;
mod find;
mod plan;
mod worker;

use serde_json::Value;

use crate::commands::scratch::Scratch;
use crate::testing::has_program;

/// A folder in which the plan with these options has been written to `units` and searched into
/// `results`, or `None` without `gp`.
fn searched(options: &str) -> Option<Scratch> {
    let scratch = has_program("gp").then(Scratch::new)?;
    scratch.expect(0, &format!("plan {options} --out units --device cpu"));
    scratch.expect(0, "run units --out results --device cpu");
    Some(scratch)
}

/// The JSON that a command prints, which must end with this exit status.
#[track_caller]
fn json(scratch: &Scratch, code: i32, arguments: &str) -> Value {
    serde_json::from_str(&scratch.expect(code, &format!("{arguments} --json")).stdout).unwrap()
}

/// The names in a folder that have this ending.
fn names(scratch: &Scratch, folder: &str, ending: &str) -> Vec<String> {
    scratch.names(folder).into_iter().filter(|name| name.ends_with(ending)).collect()
}
