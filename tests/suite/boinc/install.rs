//! `boinc-install` and its undoing.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::replay::first;
use crate::process::{decisieve, ran, stdout_of};

pub fn install(folder: &Path) -> Command {
    let mut command = decisieve();
    command.arg("boinc-install").arg(folder);
    command
}

fn files(folder: &Path) -> BTreeMap<String, String> {
    let read = |entry: fs::DirEntry| {
        (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap())
    };
    folder.read_dir().unwrap().flatten().map(read).collect()
}

#[test]
fn the_copy_runs_and_undo_leaves_nothing() {
    let folder = TempDir::new().unwrap();
    stdout_of(&mut install(folder.path()));
    let app_info = fs::read_to_string(folder.path().join("app_info.xml")).unwrap();
    let mut copy = Command::new(folder.path().join(first(&app_info, "file_name")));
    let help = stdout_of(copy.args([&first(&app_info, "cmdline"), "--help"]));
    assert!(help.contains("stock BOINC client"), "{help}");
    stdout_of(install(folder.path()).arg("--undo"));
    assert_eq!(files(folder.path()), BTreeMap::new());
    assert!(ran(install(folder.path()).arg("--undo")).stderr.contains("nothing to undo"));
}

#[test]
fn undo_restores_what_the_first_installation_replaced_and_keeps_edits() {
    let folder = TempDir::new().unwrap();
    let app_info = folder.path().join("app_info.xml");
    fs::write(&app_info, "original").unwrap();
    assert!(stdout_of(&mut install(folder.path())).contains("kept the existing app_info.xml"));
    assert!(!stdout_of(&mut install(folder.path())).contains("kept"));
    fs::write(&app_info, "edited").unwrap();
    stdout_of(install(folder.path()).arg("--undo"));
    let expected = [("app_info.xml", "original"), ("app_info.xml.kept-2", "edited")];
    assert_eq!(
        files(folder.path()),
        expected.map(|(name, text)| (name.into(), text.into())).into()
    );
}

#[test]
fn a_folder_that_is_no_projects_is_refused() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("client_state.xml"), "").unwrap();
    for (path, cause) in [("", "the client's own folder"), ("missing", "is not a folder")] {
        let refused = ran(&mut install(&folder.path().join(path)));
        assert!(refused.code == Some(1) && refused.stderr.contains(cause), "{refused:?}");
    }
    assert_eq!(files(folder.path()).len(), 1);
}
