//! A mount namespace of a test's own, for a disk or a sensor that no other process sees.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::rig::under;
use crate::process::{Running, eventually, stdout_of};
use crate::testing::available;

/// The process that keeps the namespace alive.
pub struct Mounts(Running);

impl Mounts {
    pub fn new() -> Option<Self> {
        let probe = Command::new("unshare").args(["--mount", "true"]).output();
        if !available("the right to mount", probe.is_ok_and(|probe| probe.status.success())) {
            return None;
        }
        let mut holder = Command::new("unshare");
        let holder = Running::start(holder.args(["--mount", "cat"]).stdin(Stdio::piped()));
        // Only then are its mounts its own.
        let is_cat = || fs::read(format!("/proc/{}/comm", holder.id())).unwrap() == b"cat\n";
        eventually("the namespace", || is_cat().then_some(()));
        Some(Self(holder))
    }

    pub fn mount(&self, arguments: &[&str], mount_point: &Path) {
        let mut mount = Command::new("mount");
        stdout_of(&mut self.inside(mount.args(arguments).arg(mount_point).current_dir("/")));
    }

    /// The same command, in the namespace.
    pub fn inside(&self, command: &Command) -> Command {
        let folder = command.get_current_dir().unwrap().to_str().unwrap();
        let pid = self.0.id().to_string();
        under(&["nsenter", "--mount", "--target", &pid, "env", "-C", folder], command)
    }

    pub fn seen_from_outside(&self, path: &Path) -> PathBuf {
        format!("/proc/{}/root{}", self.0.id(), path.display()).into()
    }
}
