//! The log. It has one line for each event, as text or JSON. The length of a line, the rate of
//! lines and the size of a log file are all limited.

mod file;

use std::sync::{Mutex, OnceLock, PoisonError};
use std::{fmt, io};

use anyhow::Context;
use tracing::{Event, Level};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{DefaultFields, FormatEvent, FormatFields, Writer};
use tracing_subscriber::fmt::{FmtContext, writer::BoxMakeWriter};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Layer, Registry, reload};

use super::settings::{LogFormat, LogSettings};
use crate::util::format::printable;
use crate::util::rate_limiter::RateLimiter;
use file::LogFile;

/// How many lines may be logged at once, and how many a minute after that.
const BURST_LINES: u32 = 1000;
const LINES_A_MINUTE: u32 = 60;

type LogLayer = Box<dyn Layer<Registry> + Send + Sync>;

impl LogSettings {
    /// Whether the log is plain text on stderr, so that printing a message there is the same as
    /// logging it.
    pub fn is_plain_stderr(&self) -> bool {
        self.log_format == LogFormat::Text && self.log_file.is_none()
    }

    /// Sends this crate's `tracing` events to the log that these settings describe. A later call
    /// switches to the new settings.
    pub fn start(&self) -> anyhow::Result<()> {
        static CURRENT: OnceLock<reload::Handle<LogLayer, Registry>> = OnceLock::new();
        if let Some(current) = CURRENT.get() {
            return Ok(current.reload(self.layer()?)?);
        }
        let (layer, handle) = reload::Layer::new(self.layer()?);
        CURRENT.get_or_init(|| handle);
        Ok(tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer))?)
    }

    fn layer(&self) -> anyhow::Result<LogLayer> {
        let writer = match &self.log_file {
            Some(path) => BoxMakeWriter::new(Mutex::new(
                LogFile::open(path).with_context(|| format!("cannot log to {}", path.display()))?,
            )),
            None => BoxMakeWriter::new(io::stderr),
        };
        let format = LineFormat {
            format: self.log_format,
            is_for_journal: self.log_file.is_none() && stderr_is_journal(),
            limiters: Mutex::new([RateLimiter::new(BURST_LINES, LINES_A_MINUTE); 2]),
        };
        // The events of libraries are left out, since they may quote a request and its secrets.
        let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), self.log_level);
        let lines = tracing_subscriber::fmt::layer().with_ansi(false).log_internal_errors(false);
        Ok(lines.event_format(format).with_writer(writer).and_then(ours).boxed())
    }
}

/// Whether stderr goes to systemd's journal. systemd puts the device and inode numbers of the
/// journal's stream in `JOURNAL_STREAM`.
#[cfg(unix)]
fn stderr_is_journal() -> bool {
    let stream = rustix::fs::fstat(io::stderr()).map(|at| format!("{}:{}", at.st_dev, at.st_ino));
    stream.is_ok_and(|stream| std::env::var("JOURNAL_STREAM") == Ok(stream))
}

#[cfg(not(unix))]
fn stderr_is_journal() -> bool {
    false
}

/// Formats a line as the docs describe it. The JSON of `tracing-subscriber` has other keys.
struct LineFormat {
    format: LogFormat,
    is_for_journal: bool,
    /// One limiter for `info` lines and one for warnings and errors, so that a flood of `info`
    /// lines cannot hide an error.
    limiters: Mutex<[RateLimiter; 2]>,
}

impl FormatEvent<Registry, DefaultFields> for LineFormat {
    fn format_event(
        &self,
        context: &FmtContext<'_, Registry, DefaultFields>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let level = *event.metadata().level();
        let mut message = String::new();
        context.format_fields(Writer::new(&mut message), event)?;
        if level <= Level::INFO {
            let mut limiters = self.limiters.lock().unwrap_or_else(PoisonError::into_inner);
            match limiters[usize::from(level < Level::INFO)].admit(message) {
                Some(admitted) => message = admitted,
                None => return Ok(()),
            }
        }
        let (priority, name) = match level {
            Level::ERROR => (3, "error"),
            Level::WARN => (4, "warn"),
            Level::INFO => (6, "info"),
            _ => (7, "debug"),
        };
        if self.is_for_journal {
            write!(out, "<{priority}>")?;
        }
        let time = format!("{:.3}", jiff::Timestamp::now());
        let message = printable(&message);
        match self.format {
            LogFormat::Json => {
                let line = serde_json::json!({ "time": time, "level": name, "message": message });
                writeln!(out, "{line}")
            }
            LogFormat::Text if self.is_for_journal => writeln!(out, "{message}"),
            LogFormat::Text => writeln!(out, "{time} {name:5} {message}"),
        }
    }
}
