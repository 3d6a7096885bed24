//! Holds each folder of `src` to the folders that it may use.

use std::path::Path;

use crate::testing::repository;

/// The layers, from the lowest. A folder may use those of earlier layers, and no other.
const LAYERS: [&[&str]; 12] = [
    &["util"],
    &["device"],
    &["work"],
    &["engine"],
    &["config"],
    &["source"],
    &["boinc", "coordinator", "batch"],
    &["daemon"],
    &["service", "math"],
    &["kinds"],
    &["tables"],
    &["cli"],
];

/// The code of the Rust files in a folder, with their paths, and without their tests and comments.
fn sources(folder: &Path) -> Vec<(String, String)> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let read = |path: &Path| {
        let name = path.display().to_string();
        let text = std::fs::read_to_string(path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code: Vec<_> = code.filter(|line| !line.trim_start().starts_with("//")).collect();
        let is_code =
            name.ends_with(".rs") && !name.ends_with("tests.rs") && !name.ends_with("fuzzing.rs");
        Vec::from_iter(is_code.then(|| (name, code.join("\n"))))
    };
    entries.flat_map(|path| if path.is_dir() { sources(&path) } else { read(&path) }).collect()
}

#[test]
fn each_folder_uses_only_those_below_it() {
    let mut offences = Vec::new();
    for (level, folder) in (0..)
        .zip(LAYERS)
        .flat_map(|(level, folders)| folders.iter().map(move |folder| (level, *folder)))
    {
        let above = LAYERS[level..].concat().into_iter().filter(|other| *other != folder);
        let mut forbidden: Vec<_> = above.map(|other| format!("crate::{other}::")).collect();
        if folder != "cli" {
            forbidden.push("clap::".into());
        }
        // This function knows every kind.
        if !["cli", "tables", "kinds"].contains(&folder) {
            forbidden.push("Unit::parse(".into());
        }
        for (path, code) in sources(&repository("src").join(folder)) {
            let used = forbidden.iter().filter(|words| code.contains(*words));
            offences.extend(used.map(|words| format!("{path} uses {words}")));
        }
    }
    assert_eq!(offences, [""; 0]);
}

#[test]
fn every_folder_has_a_layer() {
    for entry in repository("src").read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        assert!(!entry.path().is_dir() || LAYERS.concat().contains(&&*name), "{name}");
    }
}
