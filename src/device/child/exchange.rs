//! The memory that a parent and its child share for one slot: a mapped part for the call's arrays,
//! and after it a file's worth of room for the answer, which has no bound.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use memmap2::{MmapMut, MmapOptions};

use crate::device::{MAX_BUNDLES, MAX_DECICS, MAX_TRIPLES};
use crate::kinds::getdecics::sieve::{Bundle, Plan};

const CALL_BYTES: usize = 6 << 20;
const _: () = assert!(
    size_of::<Plan>() + MAX_BUNDLES * (size_of::<Bundle>() + 16) + MAX_TRIPLES * 8 <= CALL_BYTES
);
const _: () = assert!(size_of::<Plan>() + MAX_DECICS * size_of::<[i64; 10]>() <= CALL_BYTES);

pub(super) struct Exchange {
    map: MmapMut,
    file: File,
    /// Where the child opens it.
    pub path: PathBuf,
    _remover: Option<tempfile::TempPath>,
}

impl Exchange {
    /// It has no name, so it needs no folder and cannot be left behind. A child that is started
    /// later inherits it.
    #[cfg(target_os = "linux")]
    pub fn create() -> io::Result<Self> {
        use std::os::fd::AsRawFd;
        let file =
            File::from(rustix::fs::memfd_create("decisieve", rustix::fs::MemfdFlags::empty())?);
        file.set_len(CALL_BYTES as u64)?;
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        Self::map(file, path.into(), None)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn create() -> io::Result<Self> {
        let (file, path) = tempfile::NamedTempFile::new()?.into_parts();
        file.set_len(CALL_BYTES as u64)?;
        Self::map(file, path.to_path_buf(), Some(path))
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        Self::map(File::options().read(true).write(true).open(path)?, path.into(), None)
    }

    #[allow(unsafe_code, reason = "mapping a file")]
    fn map(file: File, path: PathBuf, _remover: Option<tempfile::TempPath>) -> io::Result<Self> {
        // SAFETY: the file is never shortened. Only the parent writes to the mapped part, and only
        // between calls, when the child holds no reference to it.
        let map = unsafe { MmapOptions::new().len(CALL_BYTES).map_mut(&file) }?;
        Ok(Self { map, file, path, _remover })
    }

    /// The size of each array must be a multiple of 8, which keeps the next one aligned.
    pub fn put_call(&mut self, arrays: &[&[u8]]) {
        let mut room = &mut self.map[..];
        arrays.iter().for_each(|array| room.write_all(array).expect("a call fits its room"));
    }

    pub fn call(&self) -> Arrays<'_> {
        Arrays(&self.map)
    }

    pub fn put_answer(&self, arrays: &[&[u8]]) -> io::Result<()> {
        self.rewind_answer()?;
        arrays.iter().try_for_each(|array| (&self.file).write_all(array))
    }

    pub fn rewind_answer(&self) -> io::Result<()> {
        (&self.file).seek(SeekFrom::Start(CALL_BYTES as u64)).map(drop)
    }

    /// The next array of the answer.
    pub fn answer<T: Pod>(&mut self, count: usize) -> io::Result<Vec<T>> {
        let mut values =
            bytemuck::try_zeroed_vec(count).map_err(|()| io::ErrorKind::OutOfMemory)?;
        self.file.read_exact(cast_slice_mut(&mut values))?;
        Ok(values)
    }
}

/// The arrays of a call, one after another.
pub(super) struct Arrays<'a>(pub &'a [u8]);

impl<'a> Arrays<'a> {
    pub fn take<T: Pod>(&mut self, count: usize) -> &'a [T] {
        cast_slice(self.0.split_off(..count * size_of::<T>()).expect("a call fits its room"))
    }
}
