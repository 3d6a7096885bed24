//! A working folder for one test.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::process::{Ran, decisieve, ran};
use crate::testing::{known_result, repository, timeless};

/// The smallest sample unit. It has three hits.
pub const SMALL: &str = "sqrt-11_one_prime";

/// The subfolder in which `run` records where each result came from.
pub const RECORDS: &str = ".decisieve-records";

pub fn sample(name: &str) -> PathBuf {
    repository(&format!("assets/units/{name}.dat"))
}

pub fn sample_text(name: &str) -> String {
    fs::read_to_string(sample(name)).unwrap()
}

/// Paths are relative to the folder, and so are those in a command's messages.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a copy of [`SMALL`] at each of these paths.
    pub fn with_units(paths: &[&str]) -> Self {
        let scratch = Self::new();
        paths.iter().for_each(|path| scratch.write(path, sample_text(SMALL)));
        scratch
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).expect(path)
    }

    /// All the names in a folder but [`RECORDS`], sorted.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().expect(folder);
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.retain(|name| name != RECORDS);
        names.sort();
        names
    }

    /// `decisieve` with these arguments, which are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = decisieve();
        command.args(arguments.split(' ')).current_dir(self.0.path());
        command
    }

    /// `program` in the surroundings of [`Scratch::command`], where `$PROGRAM` is `decisieve`.
    #[cfg(target_os = "linux")]
    pub fn wrapper(&self, program: &str) -> Command {
        let inner = decisieve();
        let mut outer = Command::new(program);
        for (name, value) in inner.get_envs() {
            match value {
                Some(value) => outer.env(name, value),
                None => outer.env_remove(name),
            };
        }
        outer.env("PROGRAM", inner.get_program()).current_dir(self.0.path());
        outer
    }

    /// Runs `decisieve`, which must end with this exit status.
    #[track_caller]
    pub fn expect(&self, code: i32, arguments: &str) -> Ran {
        let ran = ran(&mut self.command(arguments));
        assert_eq!(ran.code, Some(code), "{arguments}: {ran:?}");
        ran
    }

    #[track_caller]
    pub fn assert_result(&self, path: &str, of_sample: &str) {
        assert_eq!(timeless(&self.read(path)), known_result(&sample(of_sample)), "{path}");
    }
}

impl Ran {
    #[track_caller]
    pub fn assert_says(&self, message: &str) {
        assert!(self.stderr.contains(message), "{message:?} is not in:\n{}", self.stderr);
    }
}
