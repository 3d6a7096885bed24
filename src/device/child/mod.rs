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

use super::driver::Listing;
use super::{Card, Driver, Shape};

/// An upgrade may replace the executable under a daemon, whose children then differ from it.
const VERSION: &str = concat!("2/", env!("CARGO_PKG_VERSION"));

/// A message from the parent.
#[derive(Serialize, Deserialize)]
enum Order {
    /// Lists a driver's cards. It is the first order, and the child calls no other driver.
    List(Driver),
    /// Opens a card. `exchanges` names the shared memory of each slot.
    Open {
        card: Box<Card>,
        cache: Option<PathBuf>,
        exchanges: Vec<PathBuf>,
    },
    Slot {
        slot: usize,
        order: SlotOrder,
    },
}

/// An order for one slot. Each names its program.
#[derive(Serialize, Deserialize)]
enum SlotOrder {
    Load(String),
    /// A call, with the lengths of the arrays that the parent has put in the slot's memory.
    Call {
        program: String,
        operation: u32,
        lengths: Vec<usize>,
    },
}

/// A message from the child.
#[derive(Serialize, Deserialize)]
enum Report {
    Version(String),
    Listed(Result<Listing, String>),
    /// The card is open, and has this many slots.
    Opened(Result<usize, String>),
    Slot {
        slot: usize,
        answer: Result<Answer, String>,
    },
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Loaded(Shape),
    /// The lengths of the arrays that the child has put after the input.
    Arrays(Vec<usize>),
}

/// Sends a message on a line of its own, since a driver may print to stdout too.
fn send(mut pipe: impl Write, message: &impl Serialize) -> io::Result<()> {
    pipe.write_all(format!("\n{}\n", serde_json::to_string(message)?).as_bytes())?;
    pipe.flush()
}
