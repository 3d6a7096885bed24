//! The manual pages and the completions.

use crate::process::{decisieve, ran, stdout_of};

#[test]
fn every_command_in_the_main_page_has_a_page_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let pages = folder.path().join("man1");
    stdout_of(decisieve().args(["generate", "man", "--out"]).arg(&pages));
    let main_page = stdout_of(decisieve().args(["generate", "man"])).replace("\\-", "-");
    let named: Vec<_> = main_page.lines().filter_map(|line| line.strip_suffix("(1)")).collect();
    assert!(named.contains(&"decisieve-work") && named.contains(&"decisieve-service"), "{named:?}");
    for name in named {
        assert!(pages.join(format!("{name}.1")).is_file(), "{name}");
    }
    assert!(!pages.join("decisieve-driver-host.1").exists());
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = stdout_of(decisieve().args(["generate", "completions", shell]));
        assert!(script.contains("uninstall") && script.contains("gpu-duty"), "{shell}");
    }
    assert_eq!(ran(decisieve().args(["generate", "completions", "csh"])).code, Some(2));
}
