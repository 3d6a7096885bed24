//! A folder of units, a worker's state folder and a coordinator's, and the commands on them.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::relay::{Fault, Relay, Route};
use crate::process::{Ran, Running, decisieve, eventually, ran, stdout_of};
use crate::testing::{known_result, repository, timeless, units_in};

/// The smallest sample unit.
pub const SMALL: &str = "sqrt-11_one_prime";

pub struct Rig {
    root: tempfile::TempDir,
    /// Workers reach the coordinator through it, so their URL outlives a restart.
    pub relay: Relay,
}

impl Rig {
    pub fn new() -> Self {
        let rig = Self { root: tempfile::tempdir().unwrap(), relay: Relay::start() };
        fs::create_dir(rig.path("units")).unwrap();
        rig
    }

    /// A rig with `count` copies of the smallest sample.
    pub fn with_units(count: usize) -> Self {
        let rig = Self::new();
        (0..count).for_each(|number| rig.add(SMALL, &format!("unit{number:05}")));
        rig
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().join(name)
    }

    /// Adds a copy of a sample unit, and of its known result.
    pub fn add(&self, sample: &str, name: &str) {
        for extension in ["out", "dat"] {
            let original = repository(&format!("assets/units/{sample}.{extension}"));
            fs::copy(original, self.path("incoming")).unwrap();
            fs::rename(self.path("incoming"), self.path(format!("units/{name}.{extension}")))
                .unwrap();
        }
    }

    /// Adds `long.dat`, which the reference engine is slow over and the sieve is not.
    fn add_long_unit(&self) {
        let sample = fs::read_to_string(repository("assets/units/gauss_four_primes.dat")).unwrap();
        let larger = sample.replace("64297800000", "1285956000000");
        fs::write(self.path("units/long.dat"), larger).unwrap();
    }

    /// A command on the worker's state folder.
    pub fn command(&self, name: &str) -> Command {
        let mut command = decisieve();
        command.current_dir(self.path("")).arg(name).env("DECISIEVE_STATE_DIR", "state");
        command
    }

    /// `work`, on one thread of a device.
    pub fn work_on(&self, device: &str, source: &str) -> Command {
        let mut command = self.command("work");
        command.args([source, "--device", device, "--threads", "1"]);
        command.args(["--on-battery", "--low-priority=false"]);
        command
    }

    /// `work` for the coordinator.
    pub fn work(&self) -> Command {
        self.work_on("cpu", &self.relay.url())
    }

    /// Starts a worker, whose output is added to [`Self::log`].
    pub fn start(&self, work: &mut Command) -> Running {
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        Running::start(work.stdout(log.try_clone().unwrap()).stderr(log))
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    /// Starts the coordinator behind the relay.
    pub fn serve(&self, options: &[&str]) -> Coordinator<'_> {
        let log = File::create(self.path("coordinator.log")).unwrap();
        let mut serve = decisieve();
        serve.current_dir(self.path("")).stdout(log.try_clone().unwrap()).stderr(log);
        serve.args(["serve", "units", "--state-dir", "ledger", "--listen", "127.0.0.1:0"]);
        let mut process = Running::start(serve.args(options));
        let address = eventually("the coordinator's address", || {
            let log = fs::read_to_string(self.path("coordinator.log")).unwrap();
            assert!(process.try_wait().unwrap().is_none(), "the coordinator ended: {log}");
            address_in(&log)
        });
        self.relay.forward_to(Some(address));
        Coordinator { relay: &self.relay, _process: process }
    }

    pub fn refuse_uploads(&self) {
        self.relay.plan(Route::Results, [Fault::DropRequest; 1000]);
    }

    pub fn allow_uploads(&self) {
        self.relay.plan(Route::Results, []);
    }

    /// The search of `long.dat` gets under way, and its worker is left running.
    pub fn begin_long_unit(&self, work: &mut Command) -> Running {
        self.add_long_unit();
        let worker = self.start(work);
        self.until("progress", |status| status["units"][0]["fraction"].as_f64() > Some(0.0));
        worker
    }

    /// Waits for a checkpoint.
    pub fn checkpoint(&self) -> PathBuf {
        eventually("a checkpoint", || {
            let files = fs::read_dir(self.path("state/checkpoints")).ok()?;
            let mut paths = files.map(|file| file.unwrap().path());
            paths.find(|path| path.extension().is_some_and(|ending| ending == "checkpoint"))
        })
    }

    /// Has `run` search `long.dat` in one go, for the result to compare with.
    pub fn learn_long_result(&self) {
        let mut run = decisieve();
        run.current_dir(self.path("")).args(["run", "units/long.dat", "--device", "cpu"]);
        fs::write(self.path("units/long.out"), stdout_of(&mut run)).unwrap();
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&stdout_of(self.command("status").arg("--json"))).unwrap()
    }

    /// The first status that passes a test.
    pub fn until(&self, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || Some(self.status()).filter(&test))
    }

    pub fn check(&self) -> Ran {
        ran(self.command("status").arg("--check"))
    }

    /// The names of the units whose results the ledger in a state folder has.
    pub fn accepted(&self, state: &str) -> Vec<String> {
        let export = crate::process::ran(self.results(state).arg("--json"));
        assert!(matches!(export.code, Some(0 | 3)), "{export:?}");
        let lines = export.stdout;
        let name = |line| serde_json::from_str::<Value>(line).unwrap()["name"].take();
        lines.lines().map(|line| name(line).as_str().unwrap().to_owned()).collect()
    }

    /// Asserts that the ledger in a state folder has one right result for each unit that has a
    /// known one, and no other.
    pub fn assert_known_results(&self, state: &str) {
        let mut units = units_in(&self.path("units"));
        units.retain(|unit| unit.with_extension("out").exists());
        // A running coordinator holds a new worker's results back until it has checked them.
        eventually("the checks", || (self.accepted(state).len() >= units.len()).then_some(()));
        crate::process::ran(self.results(state).args(["--out", "results"]));
        for unit in &units {
            let result = self.path("results").join(unit.with_extension("out").file_name().unwrap());
            let result = fs::read_to_string(result).unwrap_or_default();
            assert_eq!(timeless(&result), known_result(unit), "{}", unit.display());
        }
        assert_eq!(self.accepted(state).len(), units.len());
    }

    fn results(&self, state: &str) -> Command {
        let mut command = decisieve();
        command.current_dir(self.path("")).args(["results", "--state-dir", state]);
        command
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for name in ["log", "coordinator.log"] {
                eprintln!("{name}:\n{}", fs::read_to_string(self.path(name)).unwrap_or_default());
            }
        }
    }
}

/// Dropping it is a `kill -9`.
pub struct Coordinator<'a> {
    relay: &'a Relay,
    _process: Running,
}

impl Drop for Coordinator<'_> {
    fn drop(&mut self) {
        // Its port may go to another test.
        self.relay.forward_to(None);
    }
}

/// The first loopback address in the whole lines of a log.
pub fn address_in(log: &str) -> Option<SocketAddr> {
    let (_, rest) = log.split_once("http://127.0.0.1:")?;
    let (port, _) = rest.split_once(|c: char| !c.is_ascii_digit())?;
    Some(([127, 0, 0, 1], port.parse().ok()?).into())
}

#[cfg(unix)]
pub fn signal(process: &Running, signal: Signal) {
    kill_process(Pid::from_child(process), signal).unwrap();
}

pub fn exit_code(process: &mut Running) -> Option<i32> {
    eventually("the process to end", || process.try_wait().unwrap()).code()
}

/// The text of a field of a status, or nothing if it is null.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The same command as the last arguments of another, such as `prlimit`.
pub fn under(wrapper: &[&str], command: &Command) -> Command {
    let mut wrapped = Command::new(wrapper[0]);
    wrapped.args(&wrapper[1..]).arg(command.get_program()).args(command.get_args());
    wrapped.current_dir(command.get_current_dir().unwrap());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => wrapped.env(name, value),
            None => wrapped.env_remove(name),
        };
    }
    wrapped
}
