//! The settings. The key `gpu_duty` is also the flag `--gpu-duty` and the environment variable
//! `DECISIEVE_GPU_DUTY`, and so for every key.

mod layers;
mod values;

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, ensure};

pub(crate) use layers::{Layers, Origin};
use values::Within;
pub(crate) use values::{Address, Hours};

use super::logging::{LogArgs, LogSettings};
use super::state_dir::StateArgs;
use crate::Selector;

/// Every key of the settings file, in the order of [`Settings::values`].
const KEYS: [&str; 15] = [
    "source",
    "state_dir",
    "token_file",
    "name",
    "device",
    "threads",
    "gpu_duty",
    "max_temperature",
    "on_battery",
    "hours",
    "low_priority",
    "metrics",
    "log_format",
    "log_level",
    "log_file",
];

/// The one setting with no key and no flag, since both are often readable by others.
pub(crate) const TOKEN_VARIABLE: &str = "DECISIEVE_TOKEN";

/// The daemon's flags, but for those that every computing command has.
#[derive(clap::Args, Clone, Debug, Default)]
pub(crate) struct Flags {
    // Not an `Address`, since clap would repeat a refused URL and any password in it.
    /// A coordinator's URL or a folder of units [default: the configured source, or else the
    /// attached BOINC project]
    pub source: Option<String>,
    #[command(flatten)]
    pub state: StateArgs,
    /// A file that holds the coordinator's token; DECISIEVE_TOKEN may hold it instead
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// The worker's name on the coordinator's page [default: the host name]
    #[arg(long)]
    pub name: Option<String>,
    /// The share of the time that a GPU may be busy [default: 100]
    #[arg(long, value_name = "PERCENT")]
    pub gpu_duty: Option<Within<1, 100>>,
    /// Rest a device at this temperature, until it is 5 degrees cooler
    #[arg(long, value_name = "CELSIUS")]
    pub max_temperature: Option<Within<20, 120>>,
    /// Work on battery power too [default: false]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    pub on_battery: Option<bool>,
    /// Work only at these local times, such as 22:00-07:00,12:00-13:30
    #[arg(long, value_name = "SPANS")]
    pub hours: Option<Hours>,
    /// Give way to other programs [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    pub low_priority: Option<bool>,
    /// Serve Prometheus metrics at this address, such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDR")]
    pub metrics: Option<SocketAddr>,
    #[command(flatten)]
    pub log: LogArgs,
}

/// When and how hard the daemon may compute.
#[derive(Clone, Debug)]
pub(crate) struct Limits {
    pub gpu_duty: u8,
    pub max_temperature: Option<u8>,
    pub on_battery: bool,
    pub hours: Option<Hours>,
}

impl Limits {
    pub const NONE: Self =
        Self { gpu_duty: 100, max_temperature: None, on_battery: true, hours: None };
}

/// Every setting of the daemon.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub source: Option<Address>,
    pub state_dir: PathBuf,
    pub token: TokenPlace,
    pub name: String,
    pub device: Selector,
    pub threads: Option<NonZeroUsize>,
    pub limits: Limits,
    pub low_priority: bool,
    pub metrics: Option<SocketAddr>,
    pub log: LogSettings,
}

impl Settings {
    pub fn resolve(
        layers: &mut Layers,
        flags: Flags,
        device: Option<Selector>,
        threads: Option<NonZeroUsize>,
    ) -> anyhow::Result<Self> {
        let usage = |cause| {
            clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("bad SOURCE: {cause}\n"))
        };
        let source = flags.source.map(|text| text.parse()).transpose().map_err(usage)?;
        let host_name = || gethostname::gethostname().to_string_lossy().into_owned();
        Ok(Self {
            source: layers.get("source", source)?.map(|address| match address {
                Address::Folder(path) => Address::Folder(layers.anchored("source", path)),
                url => url,
            }),
            state_dir: flags.state.resolve_in(layers)?,
            token: TokenPlace::resolve(layers, flags.token_file)?,
            name: layers.get("name", flags.name)?.unwrap_or_else(host_name),
            device: layers.get("device", device)?.unwrap_or_default(),
            threads: layers.get("threads", threads)?,
            limits: Limits {
                gpu_duty: layers.get("gpu_duty", flags.gpu_duty)?.map_or(100, |duty| duty.0),
                max_temperature: (layers.get("max_temperature", flags.max_temperature)?)
                    .map(|ceiling| ceiling.0),
                on_battery: layers.get("on_battery", flags.on_battery)?.unwrap_or(false),
                hours: layers.get("hours", flags.hours)?,
            },
            low_priority: layers.get("low_priority", flags.low_priority)?.unwrap_or(true),
            metrics: layers.get("metrics", flags.metrics)?,
            log: flags.log.resolve(layers)?,
        })
    }

    /// Each key, with its value as text that reads back, unless it has none.
    pub fn values(&self) -> impl Iterator<Item = (&'static str, Option<String>)> + use<> {
        fn text(value: impl ToString) -> Option<String> {
            Some(value.to_string())
        }
        let Self { limits, log, .. } = self;
        let token_file = if let TokenPlace::File(path) = &self.token { Some(path) } else { None };
        let values: [_; KEYS.len()] = [
            self.source.as_ref().and_then(text),
            text(self.state_dir.display()),
            token_file.and_then(|path| text(path.display())),
            text(&self.name),
            text(&self.device),
            self.threads.and_then(text),
            text(limits.gpu_duty),
            limits.max_temperature.and_then(text),
            text(limits.on_battery),
            limits.hours.as_ref().and_then(text),
            text(self.low_priority),
            self.metrics.and_then(text),
            text(log.format),
            text(log.level.as_str().to_lowercase()),
            log.file.as_ref().and_then(|path| text(path.display())),
        ];
        KEYS.into_iter().zip(values)
    }
}

/// Where the coordinator's token is. It is read only when it is needed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum TokenPlace {
    Nowhere,
    Variable,
    File(PathBuf),
}

impl TokenPlace {
    /// `--token-file` beats `DECISIEVE_TOKEN`, which beats any other `token_file`.
    pub fn resolve(layers: &mut Layers, flag: Option<PathBuf>) -> anyhow::Result<Self> {
        if flag.is_none() && std::env::var_os(TOKEN_VARIABLE).is_some_and(|text| !text.is_empty()) {
            return Ok(Self::Variable);
        }
        Ok(layers.path("token_file", flag)?.map_or(Self::Nowhere, Self::File))
    }

    /// The token, without the space around it. It is fit for an HTTP header.
    pub fn read(&self) -> anyhow::Result<Option<String>> {
        let (text, place) = match self {
            Self::Nowhere => return Ok(None),
            Self::Variable => {
                let text = std::env::var_os(TOKEN_VARIABLE).unwrap_or_default();
                (text.to_string_lossy().into_owned(), TOKEN_VARIABLE.to_owned())
            }
            Self::File(path) => {
                let place = format!("token file {}", path.display());
                (layers::read_small(path).context(place.clone())?, place)
            }
        };
        let token = text.trim();
        ensure!(
            !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "{place}: a token is one word of printable ASCII"
        );
        Ok(Some(token.to_owned()))
    }
}
