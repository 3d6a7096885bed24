//! A state folder, and the commands that a volunteer runs on it.

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::replay::{Project, WEAK_KEY};
use crate::process::{Ran, Running, decisieve, eventually, ran, stdout_of};

pub struct Volunteer(TempDir);

impl Volunteer {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn attached_to(project: &Project) -> Self {
        let volunteer = Self::new();
        stdout_of(volunteer.attach(project).env("DECISIEVE_BOINC_KEY", WEAK_KEY));
        volunteer
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = decisieve();
        command.args(words.split(' ')).arg("--state-dir").arg(self.folder());
        command
    }

    pub fn attach(&self, project: &Project) -> Command {
        self.command(&format!("attach {}", project.url()))
    }

    pub fn work(&self) -> Command {
        self.command("work --device cpu --threads 1 --on-battery --low-priority=false")
    }

    /// Starts the daemon, which is killed when the returned value is dropped.
    pub fn start_work(&self) -> Running {
        Running::start(self.work().stderr(Stdio::null()))
    }

    /// Works until the project has nothing left.
    pub fn work_to_the_end(&self) -> Ran {
        let ran = ran(self.work().arg("--exit-when-idle"));
        assert!(!(ran.stdout.clone() + &ran.stderr).contains(WEAK_KEY));
        ran
    }

    pub fn status(&self) -> Value {
        let json = stdout_of(&mut self.command("status --json"));
        assert!(!json.contains(WEAK_KEY));
        serde_json::from_str(&json).unwrap()
    }

    /// Waits until the plain `status` says `words`.
    pub fn await_status(&self, words: &str) {
        let shown = || stdout_of(&mut self.command("status"));
        let said = |text: String| text.split_whitespace().collect::<Vec<_>>().join(" ");
        eventually(words, || said(shown()).contains(words).then_some(()));
    }

    /// Whether any file of the state folder holds `text`.
    pub fn stores(&self, text: &str) -> bool {
        fn holds(path: &Path, text: &str) -> bool {
            match path.read_dir() {
                Ok(mut entries) => entries.any(|entry| holds(&entry.unwrap().path(), text)),
                Err(_) => {
                    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains(text)
                }
            }
        }
        holds(self.folder(), text)
    }
}
