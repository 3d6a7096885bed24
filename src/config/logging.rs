//! The log: a line per event, as text or JSON, bounded in width, in rate and on disk.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use anyhow::Context;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{DefaultFields, FormatFields, Writer};
use tracing_subscriber::layer::{self, Layer, SubscriberExt};

use super::settings::Layers;
use crate::util::format::printable;

/// Lines of one kind that may come at once. After them one a second passes; the rest are counted.
const BURST: f64 = 1000.0;
/// The size at which a log file replaces its predecessor, `NAME.old`.
const MAX_FILE_BYTES: u64 = 4 << 20;

/// The options of every command that logs.
#[derive(clap::Args, Clone, Debug, Default)]
pub(crate) struct LogArgs {
    /// text or json [default: text]
    #[arg(long, value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
    /// error, warn, info or debug [default: info]
    #[arg(long, value_name = "LEVEL")]
    pub log_level: Option<Level>,
    /// Log to this file, which never passes 4 MiB, instead of stderr
    #[arg(long, value_name = "FILE")]
    pub log_file: Option<PathBuf>,
}

impl LogArgs {
    pub fn resolve(self, layers: &mut Layers) -> anyhow::Result<LogSettings> {
        Ok(LogSettings {
            format: layers.get("log_format", self.log_format)?.unwrap_or(LogFormat::Text),
            level: layers.get("log_level", self.log_level)?.unwrap_or(Level::INFO),
            file: layers.path("log_file", self.log_file)?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

impl FromStr for LogFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            _ => Err("expected text or json"),
        }
    }
}

impl Display for LogFormat {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(if *self == Self::Json { "json" } else { "text" })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct LogSettings {
    pub format: LogFormat,
    pub level: Level,
    pub file: Option<PathBuf>,
}

impl LogSettings {
    /// Whether a plain line on stderr is as good as a line of the log.
    pub fn is_plain_stderr(&self) -> bool {
        self.format == LogFormat::Text && self.file.is_none()
    }

    /// Sends this crate's `tracing` events to the log. Those of libraries are left out, since they
    /// may quote a request and its secrets.
    pub fn start(&self) -> anyhow::Result<()> {
        let open = |path: &Path| {
            LogFile::open(path).with_context(|| format!("cannot log to {}", path.display()))
        };
        let file = self.file.as_deref().map(open).transpose()?;
        let journal = file.is_none() && stderr_is_journal();
        let ration = Ration::new(Instant::now());
        let output = Output { file, news: ration, faults: ration };
        let log = Log { format: self.format, journal, output: Mutex::new(output) };
        let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), self.level);
        Ok(tracing::subscriber::set_global_default(
            tracing_subscriber::registry().with(ours).with(log),
        )?)
    }
}

/// systemd names the journal's stream, so that a process can tell whether it still writes there.
#[cfg(unix)]
fn stderr_is_journal() -> bool {
    let stream = rustix::fs::fstat(io::stderr()).map(|at| format!("{}:{}", at.st_dev, at.st_ino));
    stream.is_ok_and(|stream| std::env::var("JOURNAL_STREAM") == Ok(stream))
}

#[cfg(not(unix))]
fn stderr_is_journal() -> bool {
    false
}

struct Log {
    format: LogFormat,
    journal: bool,
    output: Mutex<Output>,
}

impl Log {
    fn line(&self, level: Level, message: &str) -> String {
        let (priority, name) = match level {
            Level::ERROR => (3, "error"),
            Level::WARN => (4, "warn"),
            Level::INFO => (6, "info"),
            _ => (7, "debug"),
        };
        let time = format!("{:.3}", jiff::Timestamp::now());
        let message = printable(message);
        let body = match self.format {
            LogFormat::Json => {
                serde_json::json!({ "time": time, "level": name, "message": message }).to_string()
            }
            LogFormat::Text if self.journal => message,
            LogFormat::Text => format!("{time} {name:5} {message}"),
        };
        if self.journal { format!("<{priority}>{body}\n") } else { body + "\n" }
    }
}

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event<'_>, _: layer::Context<'_, S>) {
        let level = *event.metadata().level();
        let mut message = String::new();
        DefaultFields::new().format_fields(Writer::new(&mut message), event).ok();
        let mut output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        if level <= Level::INFO {
            let ration = if level == Level::INFO { &mut output.news } else { &mut output.faults };
            let Some(left_out) = ration.admit(Instant::now()) else { return };
            if left_out > 0 {
                message += &format!(" ({left_out} lines before this one were left out)");
            }
        }
        // There is nowhere to report that the log cannot be written.
        output.write(&self.line(level, &message)).ok();
    }
}

#[derive(Clone, Copy)]
struct Ration {
    allowance: f64,
    last: Instant,
    left_out: u64,
}

impl Ration {
    fn new(now: Instant) -> Self {
        Self { allowance: BURST, last: now, left_out: 0 }
    }

    /// If a line may be written now, how many were left out since the last.
    fn admit(&mut self, now: Instant) -> Option<u64> {
        self.allowance = BURST.min(self.allowance + (now - self.last).as_secs_f64());
        self.last = now;
        if self.allowance < 1.0 {
            self.left_out += 1;
            return None;
        }
        self.allowance -= 1.0;
        Some(std::mem::take(&mut self.left_out))
    }
}

struct Output {
    file: Option<LogFile>,
    /// Kept apart, so that a flood of news cannot hide a fault.
    news: Ration,
    faults: Ration,
}

impl Output {
    fn write(&mut self, line: &str) -> io::Result<()> {
        match &mut self.file {
            Some(file) => file.write(line),
            None => io::stderr().write_all(line.as_bytes()),
        }
    }
}

struct LogFile {
    path: PathBuf,
    file: File,
}

impl LogFile {
    fn open(path: &Path) -> io::Result<Self> {
        std::fs::create_dir_all(path.with_file_name(""))?;
        Ok(Self { path: path.into(), file: File::options().create(true).append(true).open(path)? })
    }

    fn write(&mut self, line: &str) -> io::Result<()> {
        if self.file.metadata()?.len() + line.len() as u64 > MAX_FILE_BYTES {
            let mut old = self.path.clone().into_os_string();
            old.push(".old");
            if self.path.exists() {
                std::fs::rename(&self.path, old)?;
            }
            *self = Self::open(&self.path)?;
        }
        self.file.write_all(line.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_flood_is_cut_and_counted() {
        let start = Instant::now();
        let mut ration = Ration::new(start);
        assert_eq!((0..5000).filter_map(|_| ration.admit(start)).count(), 1000);
        assert_eq!(ration.admit(start + Duration::from_secs(1)), Some(4000));
    }

    #[test]
    fn a_log_file_keeps_one_predecessor() {
        let folder = tempfile::tempdir().unwrap();
        let mut file = LogFile::open(&folder.path().join("log")).unwrap();
        for _ in 0..13 {
            file.write(&"x".repeat(1 << 20)).unwrap();
        }
        let size = |name| folder.path().join(name).metadata().unwrap().len();
        assert_eq!((size("log"), size("log.old")), (1 << 20, MAX_FILE_BYTES));
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }
}
