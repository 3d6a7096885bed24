//! Reading the tokens of one line of PARI/GP's printed syntax, with places for errors.

/// Why a unit was refused, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {cause}")]
pub struct UnitError {
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in bytes.
    pub column: usize,
    /// What is wrong there.
    pub cause: String,
}

/// The largest size of an integer other than B and the range lines.
const MAX_INTEGER: i32 = 1_000_000_000;

/// A place in a line. Spaces between tokens are skipped.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    line: usize,
    at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, line: usize) -> Self {
        let mut cursor = Self { text, line, at: 0 };
        cursor.advance(0);
        cursor
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn advance(&mut self, bytes: usize) {
        self.at = self.text.len() - self.text[self.at + bytes..].trim_start().len();
    }

    pub fn error(&self, cause: impl Into<String>) -> UnitError {
        UnitError { line: self.line, column: self.at + 1, cause: cause.into() }
    }

    pub fn expected(&self, what: &str) -> UnitError {
        self.error(match self.rest().chars().next() {
            Some(found) => format!("expected {what}, found {found:?}"),
            None => format!("expected {what}, but the line ends; is the file cut short?"),
        })
    }

    /// Takes `token` if it comes next.
    #[inline]
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        if found {
            self.advance(token.len());
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, token: &str) -> Result<(), UnitError> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("'{token}'"))) }
    }

    pub fn finish(&self) -> Result<(), UnitError> {
        if self.rest().is_empty() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    pub fn digits(&mut self) -> Result<&'a str, UnitError> {
        let rest = self.rest();
        let length = rest.bytes().take_while(u8::is_ascii_digit).count();
        if length == 0 {
            return Err(self.expected("an integer"));
        }
        self.advance(length);
        Ok(&rest[..length])
    }

    pub fn integer(&mut self) -> Result<i32, UnitError> {
        let start = *self;
        let sign = if self.eat("-") { -1 } else { 1 };
        match self.digits()?.parse::<i32>() {
            Ok(size) if size <= MAX_INTEGER => Ok(sign * size),
            _ => Err(start.error(format!("this integer is past the limit of {MAX_INTEGER}"))),
        }
    }
}
