//! A checkpoint on disk, as `run`, the daemon and the BOINC app keep it. Its size has no limit.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use anyhow::{Context, anyhow};

use super::{Checkpoint, CheckpointError};
use crate::Unit;
use crate::util::durable;

/// The file that holds one job's checkpoint.
pub(crate) struct CheckpointFile {
    pub path: PathBuf,
    /// Where an unusable file is moved, so that someone can still look at it.
    pub aside: PathBuf,
    /// The text that comes before the checkpoint in the file. It tells apart two tasks that have the same unit.
    pub header: String,
}

impl CheckpointFile {
    /// A file with no header, which is set aside as `PATH.bad`.
    pub fn new(path: PathBuf) -> Self {
        Self { aside: path.with_added_extension("bad"), path, header: String::new() }
    }

    /// Reads the checkpoint, if there is one. A file that is damaged or belongs to another unit is
    /// set aside, and the error tells the user so.
    pub fn load(&self, unit: &Unit) -> anyhow::Result<Option<Checkpoint>> {
        let cause = match fs::read(&self.path).map(|bytes| self.parse(&bytes, unit)) {
            Ok(Ok(checkpoint)) => return Ok(Some(checkpoint)),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Ok(Err(error)) => error.to_string(),
            Err(error) => format!("the checkpoint cannot be read: {error}"),
        };
        let action = match self.set_aside() {
            Ok(()) => format!("it is set aside as {}", self.aside.display()),
            Err(error) => format!("it cannot be set aside ({error})"),
        };
        Err(anyhow!("{}: {cause}; {action}, and the unit starts again", self.path.display()))
    }

    fn parse(&self, bytes: &[u8], unit: &Unit) -> Result<Checkpoint, CheckpointError> {
        let body = bytes.strip_prefix(self.header.as_bytes()).ok_or(CheckpointError::Foreign)?;
        Checkpoint::from_bytes(body, unit)
    }

    fn set_aside(&self) -> io::Result<()> {
        fs::create_dir_all(self.aside.with_file_name(""))?;
        fs::rename(&self.path, &self.aside)
    }

    /// Replaces the file durably.
    pub fn save(&self, checkpoint: &Checkpoint) -> anyhow::Result<()> {
        let content = [self.header.as_bytes(), &checkpoint.to_bytes()].concat();
        durable::replace(&self.path, &content, 0o666)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}
