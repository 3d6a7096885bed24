//! A command that cannot write a file leaves the old file as it was.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Resource, Rlimit, setrlimit};
use tempfile::TempDir;

use crate::process::{decisieve, ran, stdout_of};

/// Makes the command's writes fail past this offset in any file, as on a full disk.
#[allow(unsafe_code, reason = "the limit is set between fork and exec")]
pub fn with_room(bytes: u64, command: &mut Command) -> &mut Command {
    // SAFETY: the closure only makes two system calls, and allocates nothing.
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            Ok(setrlimit(Resource::Fsize, Rlimit { current: Some(bytes), maximum: None })?)
        })
    }
}

fn config(folder: &TempDir, arguments: &[&str]) -> Command {
    let mut command = decisieve();
    command.current_dir(folder).arg("config").args(arguments);
    command.args(["--config", "config.toml", "--state-dir", "state"]);
    command
}

#[test]
fn a_failed_edit_leaves_the_settings_file_as_it_was() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("config.toml");
    let text = "name = 'box'\n# A note.\nmax_temperature = 85\n";
    fs::write(&path, text).unwrap();
    let longer = ["set", "name", "workstation"];
    let size = text.len() as u64;
    for (edit, room) in [(&longer[..], size + 3), (&longer, 20), (&["unset", "name"], 20)] {
        let failed = ran(with_room(room, &mut config(&folder, edit)));
        assert!(failed.code == Some(1) && failed.stderr.contains("cannot write"), "{failed:?}");
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
    // An empty or cut file of the user's own would hide the system's settings.
    fs::remove_file(&path).unwrap();
    assert_eq!(ran(with_room(5, &mut config(&folder, &longer))).code, Some(1));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn an_edit_keeps_the_same_file_with_its_mode_and_its_links() {
    let folder = TempDir::new().unwrap();
    let real = folder.path().join("real.toml");
    fs::write(&real, "name = 'a long name'\n").unwrap();
    fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&real, folder.path().join("config.toml")).unwrap();
    let identity = || real.metadata().map(|file| (file.ino(), file.mode(), file.uid())).unwrap();
    let before = identity();
    stdout_of(&mut config(&folder, &["set", "name", "b"]));
    assert_eq!(fs::read_to_string(&real).unwrap(), "name = \"b\"\n");
    assert_eq!(identity(), before);
    assert!(folder.path().join("config.toml").is_symlink());
}

#[test]
fn a_failed_boinc_install_leaves_the_projects_folder_as_it_was() {
    let folder = TempDir::new().unwrap();
    let names = ["app_info.xml", "decisieve"];
    names.iter().for_each(|name| fs::write(folder.path().join(name), "original").unwrap());
    let mut install = decisieve();
    install.arg("boinc-install").arg(folder.path());
    let failed = ran(with_room(4096, &mut install));
    assert!(failed.code == Some(1) && failed.stderr.contains("cannot write"), "{failed:?}");
    assert_eq!(folder.path().read_dir().unwrap().count(), names.len());
    for name in names {
        assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), "original");
    }
}
