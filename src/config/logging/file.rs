//! A log file of bounded size.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// At this size the log file is renamed to `NAME.old`, and a new one is started.
const MAX_BYTES: u64 = 4 << 20;

pub(super) struct LogFile {
    path: PathBuf,
    file: File,
}

impl LogFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        fs::create_dir_all(path.with_file_name(""))?;
        Ok(Self { path: path.into(), file: File::options().create(true).append(true).open(path)? })
    }
}

impl Write for LogFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.file.metadata()?.len() + line.len() as u64 > MAX_BYTES {
            if self.path.exists() {
                fs::rename(&self.path, self.path.with_added_extension("old"))?;
            }
            *self = Self::open(&self.path)?;
        }
        self.file.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_file_keeps_one_predecessor() {
        let folder = tempfile::tempdir().unwrap();
        let mut file = LogFile::open(&folder.path().join("log")).unwrap();
        for _ in 0..13 {
            file.write_all(&vec![b'x'; 1 << 20]).unwrap();
        }
        let size = |name| folder.path().join(name).metadata().unwrap().len();
        assert_eq!((size("log"), size("log.old")), (1 << 20, MAX_BYTES));
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }
}
