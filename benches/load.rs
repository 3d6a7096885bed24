//! A coordinator under load, on loopback: `cargo bench --bench load`.
//!
//! The workers compute nothing. Each leases a batch and uploads a recorded result of 20 flagged
//! polynomials for each unit, one to a request, as fast as the receipts come. They start on
//! probation, so some of the uploads are checks of each other's results.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::{Value, json};
use sysinfo::{Pid, ProcessesToUpdate, System};
use tokio::task::JoinSet;

const UNIT: &str = include_str!("load/unit.dat");
const UPLOAD: &str = include_str!("load/upload.json");
/// The units of one lease. A real worker that finishes five units a second asks for this many.
const BATCH: usize = 50;
/// The units are hard links, to save disk space. Every file system allows this many links to a file.
const LINKS: usize = 1000;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 1_000_000)]
    units: usize,
    #[arg(long, default_value_t = 200)]
    workers: usize,
    /// Stop the uploads after this long, instead of when every unit is done
    #[arg(long)]
    seconds: Option<u64>,
    /// Given by `cargo bench`, and not by `cargo test`
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    if !options.bench {
        return Ok(());
    }
    // The system's temporary folder may be in memory, where a sync costs nothing, so it is not used.
    let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    make_units(&root.path().join("units"), options.units)?;
    let (process, link) = Coordinator::start(root.path())?;

    let start = Instant::now();
    let scanned = async {
        while link.status().await?["scanning"] == true {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(())
    };
    let ((), waits) = link.while_watched(scanned).await?;
    let seconds = start.elapsed().as_secs_f64();
    let scan_cpu = process.cpu_seconds()?;
    println!("first scan   {} units in {seconds:.1} s, {scan_cpu:.1} s of CPU", options.units);
    println!("             {waits}");

    let start = Instant::now();
    let end = options.seconds.map(|seconds| start + Duration::from_secs(seconds));
    let workers: JoinSet<_> = (0..options.workers).map(|n| link.clone().work(n, end)).collect();
    let all = async { workers.join_all().await.into_iter().collect::<Result<Vec<_>>>() };
    let (names, waits) = link.while_watched(all).await?;
    let results = names.iter().flatten().count();
    let seconds = start.elapsed().as_secs_f64();
    let cpu = process.cpu_seconds()? - scan_cpu;
    println!("uploads      {results} results from {} workers in {seconds:.1} s", options.workers);
    let rate = results as f64 / seconds;
    let cost = 1e3 * cpu / results as f64;
    println!("             {rate:.0} a second, {cost:.3} ms of CPU each");
    println!("             {waits}");
    println!("peak memory  {}", process.peak_memory().as_deref().unwrap_or("known on Linux only"));
    let ledger = root.path().join("state/coordinator/ledger.sqlite");
    println!("ledger       {:.0} MB", ledger.metadata()?.len() as f64 / 1e6);

    let status = link.status().await?;
    let units = HashSet::<_>::from_iter(names.iter().flatten()).len();
    let is_whole = status["units"]["done"] == units
        && status["polynomials"]["flagged"] == 20 * units
        && status["recomputed"]["mismatches"] == 0;
    ensure!(is_whole, "the ledger does not agree with the receipts");
    let workers = status["workers"].as_array().context("a status has workers")?;
    let trusted = workers.iter().filter(|worker| worker["trust"] == "trusted").count();
    println!("checks       {} uploads; {trusted} workers trusted", results - units);
    println!("recomputed   {}", status["recomputed"]);
    Ok(())
}

fn make_units(folder: &Path, count: usize) -> Result<()> {
    std::fs::create_dir(folder)?;
    // These names are as long as those of real units.
    let path = |number: usize| folder.join(format!("sf5_DS-16x12_Grp{number}of{count}.dat"));
    for number in 0..count {
        match number % LINKS {
            0 => std::fs::write(path(number), UNIT)?,
            later => std::fs::hard_link(path(number - later), path(number))?,
        }
    }
    Ok(())
}

/// `serve` with its default settings. It is killed when this is dropped.
struct Coordinator(Child);

impl Coordinator {
    fn start(root: &Path) -> Result<(Self, Link)> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_decisieve"));
        command.args(["serve", "units", "--state-dir", "state", "--listen", "127.0.0.1:0"]);
        command.args(["--log-level", "warn"]).env("DECISIEVE_TOKEN", Link::TOKEN);
        let mut process = Self(command.current_dir(root).stdout(Stdio::piped()).spawn()?);
        let mut line = String::new();
        BufReader::new(process.0.stdout.take().context("no stdout")?).read_line(&mut line)?;
        let url = line.trim().strip_prefix("Listening on ").context("it did not start")?.into();
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds quickly")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        Ok((process, Link { http, url }))
    }

    fn cpu_seconds(&self) -> Result<f64> {
        let mut system = System::new();
        let pid = Pid::from_u32(self.0.id());
        system.refresh_processes(ProcessesToUpdate::Some(&[pid]), false);
        Ok(system.process(pid).context("it has ended")?.accumulated_cpu_time() as f64 / 1e3)
    }

    fn peak_memory(&self) -> Option<String> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id())).ok()?;
        let kib: f64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
        Some(format!("{:.0} MB", kib * 1024.0 / 1e6))
    }
}

impl Drop for Coordinator {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

#[derive(Clone)]
struct Link {
    http: reqwest::Client,
    url: String,
}

impl Link {
    const TOKEN: &str = "benchmark";

    async fn call(&self, route: &str, json: Option<String>) -> Result<reqwest::Response> {
        let url = format!("{}{route}", self.url);
        let request = match json {
            Some(json) => self.http.post(url).header("content-type", "application/json").body(json),
            None => self.http.get(url),
        };
        Ok(request.bearer_auth(Self::TOKEN).send().await?.error_for_status()?)
    }

    async fn status(&self) -> Result<Value> {
        Ok(self.call("v1/status", None).await?.json().await?)
    }

    /// One worker. It returns the names of the units for which it has receipts.
    async fn work(self, number: usize, end: Option<Instant>) -> Result<Vec<String>> {
        let worker = json!({"id": number.to_string(), "name": format!("worker {number}")});
        let request = json!({"worker": worker, "want": BATCH}).to_string();
        let mut receipts = Vec::new();
        loop {
            let lease: Value = self.call("v1/lease", Some(request.clone())).await?.json().await?;
            let units = lease["units"].as_array().context("a lease has units")?;
            if units.is_empty() && lease["waiting"] == 0 {
                return Ok(receipts);
            }
            for unit in units {
                if end.is_some_and(|end| Instant::now() > end) {
                    return Ok(receipts);
                }
                let result = UPLOAD.replacen(r#""NAME""#, &unit["name"].to_string(), 1);
                let upload = format!(r#"{{"worker":{worker},"results":[{result}]}}"#);
                let reply: Value = self.call("v1/results", Some(upload)).await?.json().await?;
                ensure!(reply["receipts"][0]["status"] == "accepted", "{reply}");
                receipts.push(unit["name"].to_string());
            }
        }
    }

    /// Runs a job while the status and the page are fetched in turn, and says how long they took.
    async fn while_watched<T>(&self, job: impl Future<Output = Result<T>>) -> Result<(T, String)> {
        let mut waits = Vec::new();
        let watch = async {
            for route in ["v1/status", ""].iter().cycle() {
                let start = Instant::now();
                self.call(route, None).await?.bytes().await?;
                waits.push(start.elapsed().as_millis());
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            anyhow::Ok(())
        };
        let value = tokio::select! {
            value = job => value?,
            Err(error) = watch => return Err(error),
        };
        waits.sort_unstable();
        let at = |percent: usize| waits.get(waits.len().saturating_sub(1) * percent / 100);
        let [median, high, most] = [50, 99, 100].map(|percent| at(percent).copied().unwrap_or(0));
        let times = format!("median {median} ms, 99% within {high} ms, longest {most} ms");
        Ok((value, format!("status and page: {times}")))
    }
}
