//! The memory that a parent and its child share for one slot. It is a file whose first part is
//! mapped by both, and holds the input arrays of a call. The answer has no size limit, so the child
//! writes it to the file after the mapped part.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use memmap2::{MmapMut, MmapOptions};

use crate::device::MAX_CALL_BYTES;

/// Each array of a call starts at a multiple of this.
const ALIGNMENT: usize = 16;

pub(super) struct SharedMemory {
    map: MmapMut,
    file: File,
    /// The child opens the file by this path.
    pub path: PathBuf,
    _remover: Option<tempfile::TempPath>,
}

impl SharedMemory {
    /// Creates an anonymous file, which needs no folder and cannot be left behind. A child that is
    /// started later inherits its descriptor.
    #[cfg(target_os = "linux")]
    pub fn create() -> io::Result<Self> {
        use std::os::fd::AsRawFd;
        let file =
            File::from(rustix::fs::memfd_create("decisieve", rustix::fs::MemfdFlags::empty())?);
        file.set_len(MAX_CALL_BYTES as u64)?;
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        Self::map(file, path.into(), None)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn create() -> io::Result<Self> {
        let (file, path) = tempfile::NamedTempFile::new()?.into_parts();
        file.set_len(MAX_CALL_BYTES as u64)?;
        Self::map(file, path.to_path_buf(), Some(path))
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        Self::map(File::options().read(true).write(true).open(path)?, path.into(), None)
    }

    #[allow(unsafe_code, reason = "mapping a file")]
    fn map(file: File, path: PathBuf, _remover: Option<tempfile::TempPath>) -> io::Result<Self> {
        // SAFETY: the file is never shortened. Only the parent writes to the mapped part, and only
        // between calls, when the child holds no reference to it.
        let map = unsafe { MmapOptions::new().len(MAX_CALL_BYTES).map_mut(&file) }?;
        Ok(Self { map, file, path, _remover })
    }

    pub fn put_input(&mut self, arrays: &[&[u8]]) {
        let mut start = 0;
        for array in arrays {
            self.map[start..][..array.len()].copy_from_slice(array);
            start += array.len().next_multiple_of(ALIGNMENT);
        }
    }

    /// Returns all the memory in which an input can lie.
    pub fn input_memory(&self) -> &[u8] {
        &self.map
    }

    /// Returns the arrays of the input, which have these lengths.
    pub fn input(&self, lengths: &[usize]) -> Vec<&[u8]> {
        let mut rest = &self.map[..];
        let next = |&length: &usize| {
            let padded = rest.split_off(..length.next_multiple_of(ALIGNMENT));
            &padded.expect("a call fits its room")[..length]
        };
        lengths.iter().map(next).collect()
    }

    pub fn put_answer(&self, arrays: &[Vec<u8>]) -> io::Result<()> {
        (&self.file).seek(SeekFrom::Start(MAX_CALL_BYTES as u64))?;
        arrays.iter().try_for_each(|array| (&self.file).write_all(array))
    }

    /// Reads the arrays of the answer, which the child says have these lengths.
    pub fn answer(&self, lengths: &[usize]) -> io::Result<Vec<Vec<u8>>> {
        (&self.file).seek(SeekFrom::Start(MAX_CALL_BYTES as u64))?;
        let next = |&length: &usize| {
            let mut bytes =
                bytemuck::try_zeroed_vec(length).map_err(|()| io::ErrorKind::OutOfMemory)?;
            (&self.file).read_exact(&mut bytes).map(|()| bytes)
        };
        lengths.iter().map(next).collect()
    }
}
