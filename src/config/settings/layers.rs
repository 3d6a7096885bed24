//! Finding a setting: a flag beats the environment, which beats the settings file.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, anyhow, bail, ensure};
use toml::{Spanned, Value};

use super::KEYS;
use crate::config::state_dir;

/// The largest settings file or token file, in bytes.
const MAX_BYTES: u64 = 64 << 10;

/// Where a value came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Flag,
    Environment(String),
    File { path: PathBuf, line: usize },
    Default,
}

impl Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Flag => out.write_str("flag"),
            Self::Environment(name) => write!(out, "environment variable {name}"),
            Self::File { path, line } => write!(out, "file {}, line {line}", path.display()),
            Self::Default => out.write_str("default"),
        }
    }
}

/// The environment and the settings file, and where each value asked for so far was found.
#[derive(Debug, Default)]
pub(crate) struct Layers {
    file: Option<PathBuf>,
    /// Each key of the file, with its value as text and its line.
    entries: BTreeMap<String, (String, usize)>,
    origins: BTreeMap<&'static str, Origin>,
}

impl Layers {
    /// Reads the file named by `--config` or `DECISIEVE_CONFIG`, or else the first of
    /// [`Self::default_files`] that exists.
    pub fn load(flag: Option<PathBuf>) -> anyhow::Result<Self> {
        let named = Self::default().path("config", flag)?;
        let found = || Self::default_files().into_iter().find(|path| path.exists());
        let Some(path) = named.or_else(found) else { return Ok(Self::default()) };
        let entries = read_small(&path).map_err(anyhow::Error::from).and_then(|text| parse(&text));
        let entries = entries.with_context(|| format!("settings file {}", path.display()))?;
        Ok(Self { file: Some(path), entries, origins: BTreeMap::new() })
    }

    /// The user's settings file, if there is a home folder, and the system's.
    pub fn default_files() -> Vec<PathBuf> {
        let folders = directories::ProjectDirs::from("", "", "decisieve");
        let own = folders.map(|folders| folders.config_dir().join("config.toml"));
        own.into_iter().chain([state_dir::system_config()]).collect()
    }

    /// The file that was read.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// Where the value that was given for `key` came from.
    pub fn origin(&self, key: &str) -> Origin {
        self.origins.get(key).cloned().unwrap_or(Origin::Default)
    }

    /// A setting, unless it is left to its default. An empty variable counts as unset.
    pub fn get<T>(&mut self, key: &'static str, flag: Option<T>) -> anyhow::Result<Option<T>>
    where
        T: FromStr<Err: Display>,
    {
        if flag.is_some() {
            self.origins.insert(key, Origin::Flag);
            return Ok(flag);
        }
        let name = format!("DECISIEVE_{}", key.to_uppercase());
        let variable = std::env::var_os(&name).filter(|text| !text.is_empty());
        let (text, origin) = match (variable, self.entries.get(key).zip(self.file.clone())) {
            (Some(text), _) => (text.to_string_lossy().into_owned(), Origin::Environment(name)),
            (None, Some(((text, line), path))) => {
                (text.clone(), Origin::File { path, line: *line })
            }
            (None, None) => return Ok(None),
        };
        let value = text.trim().parse().map_err(|cause| anyhow!("{origin}: bad {key}: {cause}"))?;
        self.origins.insert(key, origin);
        Ok(Some(value))
    }

    /// A setting that is a path.
    pub fn path(
        &mut self,
        key: &'static str,
        flag: Option<PathBuf>,
    ) -> anyhow::Result<Option<PathBuf>> {
        Ok(self.get(key, flag)?.map(|path| self.anchored(key, path)))
    }

    /// A relative path in the file starts from the file's folder, or with `~` from the home folder.
    pub(super) fn anchored(&self, key: &str, path: PathBuf) -> PathBuf {
        match self.origin(key) {
            Origin::File { path: file, .. } => match (path.strip_prefix("~"), std::env::home_dir())
            {
                (Ok(rest), Some(home)) => home.join(rest),
                _ => file.with_file_name("").join(path),
            },
            _ => path,
        }
    }
}

/// The text of a file of at most 64 KiB, without its byte order mark.
pub(super) fn read_small(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other("the file is past the limit of 64 KiB"));
    }
    let text = String::from_utf8(bytes).map_err(|_| io::Error::other("the file is not UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn parse(text: &str) -> anyhow::Result<BTreeMap<String, (String, usize)>> {
    let line_of = |at: usize| 1 + text.bytes().take(at).filter(|&byte| byte == b'\n').count();
    // The parser's own report quotes the line, which may hold a secret.
    let table: BTreeMap<Spanned<String>, Value> = toml::from_str(text).map_err(|error| {
        anyhow!("line {}: {}", line_of(error.span().unwrap_or_default().start), error.message())
    })?;
    let entry = |(key, value): (Spanned<String>, Value)| {
        let line = line_of(key.span().start);
        let key = key.into_inner();
        ensure!(
            KEYS.contains(&key.as_str()),
            "line {line}: unknown key `{}`; the keys are {}",
            key.escape_debug(),
            KEYS.join(", ")
        );
        let text = match value {
            Value::String(text) => text,
            Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => value.to_string(),
            other => bail!("line {line}: `{key}` cannot be of type {}", other.type_str()),
        };
        Ok((key, (text, line)))
    };
    table.into_iter().map(entry).collect()
}
