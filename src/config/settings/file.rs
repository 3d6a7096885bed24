//! The settings file: where it is, reading its entries, and changing one of them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use toml::{Spanned, Value};

use crate::config::state_dir;

/// The largest settings file or token file, in bytes.
const MAX_BYTES: u64 = 64 << 10;

/// One `key = value` of the file.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    /// The value as a flag would give it. The error is the name of a type that no flag can give.
    pub text: Result<String, &'static str>,
    pub line: usize,
    key_start: usize,
    value_span: Range<usize>,
}

pub(super) type Entries = BTreeMap<String, Entry>;

/// The user's settings file, if there is a home folder, and then the system's.
pub(crate) fn default_paths() -> Vec<PathBuf> {
    let folders = directories::ProjectDirs::from("", "", "decisieve");
    let own = folders.map(|folders| folders.config_dir().join("config.toml"));
    own.into_iter().chain([state_dir::system_config()]).collect()
}

/// The text of a file of at most 64 KiB, without its byte order mark.
pub(super) fn read_small(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other("the file is past the limit of 64 KiB"));
    }
    let text = String::from_utf8(bytes).map_err(|_| io::Error::other("the file is not UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub(super) fn parse(text: &str) -> anyhow::Result<Entries> {
    let line_of = |at: usize| 1 + text.bytes().take(at).filter(|&byte| byte == b'\n').count();
    // The parser's own report quotes the line, which may hold a secret.
    let table: BTreeMap<Spanned<String>, Spanned<Value>> =
        toml::from_str(text).map_err(|error| {
            anyhow!("line {}: {}", line_of(error.span().unwrap_or_default().start), error.message())
        })?;
    let entry = |(key, value): (Spanned<String>, Spanned<Value>)| {
        let (key_start, value_span) = (key.span().start, value.span());
        let (text, line) = (as_flag(value.into_inner()), line_of(key_start));
        (key.into_inner(), Entry { text, line, key_start, value_span })
    };
    Ok(table.into_iter().map(entry).collect())
}

fn as_flag(value: Value) -> Result<String, &'static str> {
    match value {
        Value::String(text) => Ok(text),
        Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => Ok(value.to_string()),
        Value::Array(items) if items.iter().all(Value::is_str) => {
            Ok(items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(","))
        }
        other => Err(other.type_str()),
    }
}

/// Sets a key of a file, or with `None` removes it. Returns whether the file had the key.
pub(crate) fn edit(path: &Path, key: &str, value: Option<&str>) -> anyhow::Result<bool> {
    let place = || format!("settings file {}", path.display());
    let old = match read_small(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        text => text.with_context(place)?,
    };
    let entry = parse(&old).with_context(place)?.remove(key);
    let new = edited(&old, entry.as_ref(), key, value);
    let is_done = parse(&new).is_ok_and(|entries| entries.contains_key(key) == value.is_some());
    anyhow::ensure!(is_done, "{}: it has a [table], which only an editor can remove", place());
    if new != old {
        overwrite(path, &new).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(entry.is_some())
}

/// Only the entry's own bytes change, so comments, spacing and line ends stay.
fn edited(old: &str, entry: Option<&Entry>, key: &str, value: Option<&str>) -> String {
    let literal = value.map(|text| match text.parse::<Value>() {
        Ok(plain @ (Value::Integer(_) | Value::Boolean(_))) if plain.to_string() == text => plain,
        _ => text.into(),
    });
    let newline = if old.contains("\r\n") { "\r\n" } else { "\n" };
    match (entry, literal) {
        (Some(Entry { value_span, .. }), Some(literal)) => {
            format!("{}{literal}{}", &old[..value_span.start], &old[value_span.end..])
        }
        (Some(entry), None) => {
            let rest = old[entry.value_span.end..].trim_start_matches([' ', '\t']);
            let start = old[..entry.key_start].trim_end_matches([' ', '\t']);
            format!("{start}{}", rest.strip_prefix(newline).unwrap_or(rest))
        }
        (None, Some(literal)) => {
            let gap = if old.is_empty() || old.ends_with('\n') { "" } else { newline };
            format!("{old}{gap}{key} = {literal}{newline}")
        }
        (None, None) => old.into(),
    }
}

/// A rename would lose the file's owner and links, and a service's sandbox would not see it. The
/// file is cut only after the write, so that a full disk does not empty it.
pub(crate) fn overwrite(path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(path.with_file_name(""))?;
    let mut file = File::options().create(true).truncate(false).write(true).open(path)?;
    file.write_all(text.as_bytes())?;
    file.set_len(text.len() as u64)?;
    file.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_changes_only_its_own_entry() {
        let old = "# top\r\n  threads = 2 # why\r\nname = 'a'\r\n# end";
        for (key, value, new) in [
            ("threads", Some("3"), old.replace('2', "3")),
            ("threads", None, old.replace("  threads = 2 ", "")),
            ("name", None, old.replace("name = 'a'\r\n", "")),
            ("name", Some("007"), old.replace("'a'", "\"007\"")),
            ("on_battery", Some("true"), format!("{old}\r\non_battery = true\r\n")),
            ("hours", None, old.into()),
        ] {
            assert_eq!(edited(old, parse(old).unwrap().get(key), key, value), new);
        }
    }

    #[test]
    fn a_value_cannot_add_another_entry() {
        let value = "a\"\nsource = 'b' # \\";
        let entries = parse(&edited("", None, "name", Some(value))).unwrap();
        assert_eq!((entries.len(), entries["name"].text.as_deref()), (1, Ok(value)));
    }
}
