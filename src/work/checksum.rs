//! The SHA-256 that names a unit's content or a result.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A SHA-256, written as 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Checksum(pub [u8; 32]);

impl Checksum {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Checksum {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl From<Checksum> for String {
    fn from(checksum: Checksum) -> Self {
        hex::encode(checksum.0)
    }
}

impl TryFrom<String> for Checksum {
    type Error = &'static str;
    fn try_from(digits: String) -> Result<Self, Self::Error> {
        hex::FromHex::from_hex(digits).map(Self).map_err(|_| "a SHA-256 has 64 hexadecimal digits")
    }
}
