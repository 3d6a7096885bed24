//! The value of `--device`.

use std::fmt;
use std::str::FromStr;

/// Which devices may be used: `auto`, `cpu`, `cpu:avx512`, `cpu:avx2`, `cpu:neon`, `cpu:portable`,
/// `reference`, `cuda[:N]`, `opencl[:N]` or a card's UUID.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector(String);

impl Default for Selector {
    fn default() -> Self {
        Self("auto".into())
    }
}

impl FromStr for Selector {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self(text.into()))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}
