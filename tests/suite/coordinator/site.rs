//! A folder of units with a state folder, and a coordinator on them.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::http::Endpoint;
use super::worker::Worker;
use crate::process::{Running, decisieve, eventually, ran, stdout_of};
use crate::testing::repository;

/// The unit whose upload is recorded.
pub fn sample() -> PathBuf {
    repository("assets/units/sqrt13_three_primes.dat")
}

pub fn sample_text() -> String {
    fs::read_to_string(sample()).unwrap()
}

pub struct Site(tempfile::TempDir);

impl Site {
    /// A site whose folder has a copy of the sample unit under each name.
    pub fn with_units(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        fs::create_dir(site.path("units")).unwrap();
        names.into_iter().for_each(|name| site.put(name.as_ref(), sample_text()));
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        self.replace(&format!("units/{name}.dat"), content);
    }

    /// Writes a file so that nobody sees a part of it.
    pub fn replace(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path("part"), content).unwrap();
        fs::rename(self.path("part"), self.path(path)).unwrap();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = decisieve();
        command.current_dir(self.0.path()).args(arguments).args(["--state-dir", "state"]);
        command
    }

    /// `serve` on a free port. It recomputes nothing by chance, unless `options` say otherwise.
    pub fn serve_command(&self, options: &[&str]) -> Command {
        let mut command = self.command(&["serve", "units", "--listen", "127.0.0.1:0"]);
        if !options.contains(&"--recompute") {
            command.args(["--recompute", "0"]);
        }
        command.args(options);
        command
    }

    pub fn start(&self, command: &mut Command) -> Server {
        let file = |name| File::create(self.path(name)).unwrap();
        let mut process = Running::start(command.stdout(file("stdout")).stderr(file("log")));
        let address = eventually("the coordinator's address", || {
            assert_eq!(process.try_wait().unwrap(), None);
            let line = fs::read_to_string(self.path("stdout")).unwrap();
            line.strip_prefix("Listening on http://")?.strip_suffix("/\n")?.parse().ok()
        });
        Server { http: Endpoint(address), process }
    }

    /// A coordinator that has read its folder.
    pub fn serve(&self, options: &[&str]) -> Server {
        self.start(&mut self.serve_command(options)).scanned()
    }

    /// A worker that is spared its probation.
    pub fn trusted(&self, server: &Server, name: &str) -> Worker {
        let worker = Worker::new(server, name);
        worker.upload(&[]);
        self.admin(&["trust", name]);
        worker
    }

    /// The output of an `admin` command that must succeed.
    pub fn admin(&self, order: &[&str]) -> String {
        stdout_of(&mut self.command(&[&["admin"], order].concat())).trim().into()
    }

    /// A real worker with a state folder and a log of this name.
    pub fn work(&self, url: &str, name: &str) -> Command {
        let mut work = decisieve();
        work.current_dir(self.0.path()).args(["work", url, "--state-dir", name, "--name", name]);
        work.args(["--device=cpu", "--threads=1", "--on-battery", "--low-priority=false"]);
        work.stderr(File::create(self.path(&format!("{name}.log"))).unwrap());
        work
    }

    /// The ledger's file, opened past the program.
    pub fn ledger(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path("state/coordinator/ledger.sqlite")).unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    /// The lines of `results --json`, whether or not the job is complete.
    pub fn results(&self) -> Vec<Value> {
        let export = ran(&mut self.command(&["results", "--json"]));
        assert!(matches!(export.code, Some(0 | 3)), "{export:?}");
        export.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The coordinator's log:\n{}", self.log());
        }
    }
}

/// A running `serve`. Dropping it kills the process, as `kill -9` does.
pub struct Server {
    pub http: Endpoint,
    #[cfg_attr(windows, allow(dead_code))]
    pub process: Running,
}

impl Server {
    pub fn url(&self) -> String {
        format!("http://{}/", self.http.0)
    }

    pub fn status(&self) -> Value {
        self.http.get("/v1/status").json()
    }

    /// The first status that has `value` at a JSON pointer.
    pub fn until(&self, pointer: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        let has_it = |status: &Value| status.pointer(pointer) == Some(&value);
        eventually(&format!("{pointer} = {value}"), || Some(self.status()).filter(has_it))
    }

    pub fn scanned(self) -> Self {
        self.until("/scanning", false);
        self
    }
}

pub fn assert_succeeds(mut process: Running) {
    assert!(eventually("a process's end", || process.try_wait().unwrap()).success());
}

/// A text field of each object.
pub fn each<'a>(list: impl IntoIterator<Item = &'a Value>, key: &str) -> Vec<&'a str> {
    list.into_iter().map(|item| item[key].as_str().unwrap()).collect()
}
