//! Driving a GPU from a child process, so that a driver that hangs or crashes takes down nothing
//! else. Both sides are this executable. They send lines of JSON over the child's stdin and stdout,
//! and batches through shared memory.

mod exchange;
mod parent;
mod server;

use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub(super) use parent::Child;
pub(crate) use server::serve;

use super::{Card, Shape};

/// An upgrade may replace the executable under a daemon, whose children then differ from it.
const VERSION: &str = concat!("1/", env!("CARGO_PKG_VERSION"));

#[derive(Serialize, Deserialize)]
enum Order {
    /// With the shared memory of each slot.
    Open {
        card: Card,
        cache: Option<PathBuf>,
        exchanges: Vec<PathBuf>,
    },
    Call {
        slot: usize,
        call: Call,
    },
}

/// The lengths of the arrays that the parent has put in a slot's memory.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Call {
    Sieve { bundles: usize, triples: usize, branches: usize, depth: u32 },
    Screen { primes: usize, decics: usize },
}

#[derive(Serialize, Deserialize)]
enum Report {
    Version(String),
    Cards(Result<Vec<Card>, String>),
    Opened(Result<Shape, String>),
    Answer { slot: usize, answer: Result<Answer, String> },
}

/// The lengths of the arrays that the child has put after them.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Answer {
    doubts: usize,
    survivors: usize,
    after_patterns: u64,
}

/// On a line of its own, since a driver may print to stdout too.
fn send(mut pipe: impl Write, message: &impl Serialize) -> io::Result<()> {
    pipe.write_all(format!("\n{}\n", serde_json::to_string(message)?).as_bytes())?;
    pipe.flush()
}
