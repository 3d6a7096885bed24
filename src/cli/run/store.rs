//! Where a run keeps its results and checkpoints, and what `--resume` finds there.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;

use super::inputs::name_of;
use crate::cli::output::print;
use crate::engine::CheckpointFile;
use crate::kinds::getdecics::result::ResultFile;
use crate::util::durable;
use crate::{Checkpoint, Finished, Unit};

/// A quicker unit costs less to search again after a power cut than to sync every time.
const WORTH_SYNCING: Duration = Duration::from_secs(1);
const FILE_MODE: u32 = 0o666;

pub(super) enum Store {
    /// One result, and no checkpoints.
    Stdout,
    Folder {
        path: PathBuf,
        resume: bool,
    },
}

impl Store {
    /// Makes the folder, and finds out before any work is done whether it takes files.
    pub fn folder(path: PathBuf, resume: bool) -> anyhow::Result<Self> {
        (fs::create_dir_all(&path).and_then(|()| durable::plain_temporary_file(&path)))
            .with_context(|| format!("cannot write results to {}", path.display()))?;
        Ok(Self::Folder { path, resume })
    }

    fn file(&self, unit: &Path, ending: &str) -> Option<PathBuf> {
        let Self::Folder { path, .. } = self else { return None };
        let mut name = name_of(unit).to_owned();
        name.push(ending);
        Some(path.join(name))
    }

    /// A file of an earlier run, if this one resumes it.
    fn earlier(&self, unit: &Path, ending: &str) -> Option<PathBuf> {
        let resume = matches!(self, Self::Folder { resume: true, .. });
        self.file(unit, ending).filter(|path| resume && path.exists())
    }

    /// Whether the unit can be skipped. The error says what is wrong with its result.
    pub fn is_finished(&self, unit: &Path) -> anyhow::Result<bool> {
        let Some(path) = self.earlier(unit, ".out") else { return Ok(false) };
        // A checkpoint is from a later search, perhaps of a unit that has changed.
        if self.earlier(unit, ".checkpoint").is_some() {
            return Ok(false);
        }
        ResultFile::parse(&String::from_utf8_lossy(&crate::engine::unit_files::read(&path)?))
            .and_then(|result| result.check_hit_count())
            .with_context(|| path.display().to_string())?;
        Ok(true)
    }

    /// The checkpoint to go on from. One that is of no use is set aside, and the error says so.
    pub fn checkpoint(&self, file: &Path, unit: &Unit) -> anyhow::Result<Option<Checkpoint>> {
        let Some(path) = self.earlier(file, ".checkpoint") else { return Ok(None) };
        CheckpointFile::new(path).load(unit)
    }

    pub fn save_checkpoint(&self, unit: &Path, checkpoint: &Checkpoint) -> anyhow::Result<()> {
        let Some(path) = self.file(unit, ".checkpoint") else { return Ok(()) };
        CheckpointFile::new(path).save(checkpoint)
    }

    /// Writes the result under its name all at once, and drops the unit's checkpoint.
    pub fn save_result(&self, unit: &Path, finished: &Finished) -> anyhow::Result<()> {
        let text = finished.outcome.result_file(finished.elapsed);
        let Some(path) = self.file(unit, ".out") else {
            return print(text).map(drop);
        };
        let checkpoint = self.file(unit, ".checkpoint").filter(|path| path.exists());
        let written = if checkpoint.is_some() || finished.elapsed >= WORTH_SYNCING {
            durable::replace(&path, text.as_bytes(), FILE_MODE)
        } else {
            durable::replace_unsynced(&path, text.as_bytes())
        };
        written.with_context(|| format!("cannot write {}", path.display()))?;
        // One that stays behind only has the end of the unit searched again.
        checkpoint.map(fs::remove_file);
        Ok(())
    }
}
