//! What has gone wrong and what the source has said, for both the log and `status`.

use std::collections::BTreeMap;

use tracing::{debug, error, info, warn};

use super::status::{Note, Status};

/// How many of the source's messages are kept.
const MESSAGES: usize = 5;

/// Something that can be wrong for a while.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Concern {
    Disk,
    Exchange,
    Download,
    Upload,
    Tasks,
}

#[derive(Debug, Default)]
pub(super) struct Journal {
    troubles: BTreeMap<Concern, String>,
    pub messages: Vec<Note>,
    pub last_error: Option<Note>,
}

impl Journal {
    /// Goes on from what an earlier daemon stored.
    pub fn after(earlier: &Status) -> Self {
        let (messages, last_error) = (earlier.messages.clone(), earlier.last_error.clone());
        Self { messages, last_error, ..Self::default() }
    }

    /// Notes a fault that is over and done with.
    pub fn error(&mut self, message: &str) {
        error!("{message}");
        self.last_error = Some(Note::now(message));
    }

    /// Notes a trouble that lasts until it is cleared. A repeat does not fill the log.
    pub fn raise(&mut self, concern: Concern, message: &str) {
        let note = Note::now(message);
        if self.troubles.insert(concern, note.message.clone()).as_ref() == Some(&note.message) {
            debug!("{message}");
        } else {
            warn!("{message}");
        }
        self.last_error = Some(note);
    }

    pub fn clear(&mut self, concern: Concern) {
        if self.troubles.remove(&concern).is_some() {
            info!(
                "{}",
                match concern {
                    Concern::Disk => "the state folder can be written again",
                    Concern::Exchange => "the source answers again",
                    Concern::Download => "downloads no longer fail",
                    Concern::Upload => "uploads no longer fail",
                    Concern::Tasks => "tasks no longer fail",
                }
            );
        }
    }

    pub fn has(&self, concern: Concern) -> bool {
        self.troubles.contains_key(&concern)
    }

    pub fn troubles(&self) -> impl Iterator<Item = String> {
        self.troubles.values().cloned()
    }

    /// Notes a message from the source. One that it keeps repeating is logged once.
    pub fn hear(&mut self, message: &str) {
        let note = Note::now(message);
        match self.messages.iter().position(|old| old.message == note.message) {
            Some(place) => drop(self.messages.remove(place)),
            None => info!("the source says: {message}"),
        }
        self.messages.push(note);
        self.messages.drain(..self.messages.len().saturating_sub(MESSAGES));
    }
}
