//! Reads the lines of a planned unit or result: a title, then `NAME = VALUE` in a fixed order.

use crate::util::format::printable;
use crate::work::UnitError;

/// The latest version of the unit file, the result file and the report. Version 1 has no witnesses.
pub(super) const LATEST_VERSION: u32 = 2;

/// A reader of a file's lines. It skips blank lines, and trims the spaces around each line.
pub(super) struct Lines<'a> {
    text: &'a str,
    rest: &'a str,
    /// The format version that the title line gives.
    pub version: u32,
}

impl<'a> Lines<'a> {
    /// Reads the title `decisieve planned WHAT VERSION`.
    pub fn after_title(text: &'a str, what: &str) -> Result<Self, UnitError> {
        let text = text.trim_start_matches('\u{feff}');
        let mut lines = Self { text, rest: text.trim_start(), version: 0 };
        let words: Vec<_> = lines.peek().split_whitespace().take(5).collect();
        let cause = match words[..] {
            ["decisieve", "planned", other @ ("unit" | "result"), _] if other != what => {
                format!("this is a planned {other}, not a {what}")
            }
            ["decisieve", "planned", noun, version] if noun == what => match version.parse::<u32>()
            {
                Ok(version @ 1..=LATEST_VERSION) => {
                    lines.version = version;
                    lines.advance();
                    return Ok(lines);
                }
                Ok(other) => format!(
                    "the {what} has format version {other}, and this decisieve reads up to {LATEST_VERSION}"
                ),
                Err(_) => format!("expected the format's version, found '{}'", printable(version)),
            },
            _ => format!("expected 'decisieve planned {what} {LATEST_VERSION}'"),
        };
        Err(lines.error(cause))
    }

    /// Returns the next line without consuming it. At the end of the file, the line is empty.
    pub fn peek(&self) -> &'a str {
        self.rest.split(['\n', '\r']).next().unwrap_or_default().trim_end()
    }

    pub fn advance(&mut self) {
        self.rest = self.rest[self.peek().len()..].trim_start();
    }

    /// Reads the line `name = VALUE` and parses the value. If `parse` fails, the error points at the
    /// line and column of the value.
    pub fn value<T>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&str) -> anyhow::Result<T>,
    ) -> Result<T, UnitError> {
        let line = self.peek();
        let value = line.strip_prefix(name).and_then(|rest| rest.trim_start().strip_prefix('='));
        let Some(value) = value.map(str::trim_start) else {
            let is_cut = name.starts_with(self.rest.trim_end());
            let cause = if is_cut { "the file is cut short before" } else { "expected" };
            return Err(self.error(format!("{cause} the line '{name} = …'")));
        };
        let place = Self { rest: &self.rest[line.len() - value.len()..], ..*self };
        self.advance();
        parse(value).map_err(|cause| place.error(cause.to_string()))
    }

    pub fn expect_end(&self) -> Result<(), UnitError> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.error("expected the end of the file")) }
    }

    /// Makes an error that points at the start of the next unread line.
    pub fn error(&self, cause: impl Into<String>) -> UnitError {
        UnitError::after(&self.text.as_bytes()[..self.text.len() - self.rest.len()], cause)
    }
}
