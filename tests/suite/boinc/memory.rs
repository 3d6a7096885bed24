//! The stock client's side of the shared memory and the lock file that it uses with an app, for
//! each system.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

/// The file `boinc_mmap_file`. On Windows the app finds it by the name of a mapping.
pub struct SharedMemory(File);

impl SharedMemory {
    pub fn new(slot: &Path) -> Self {
        let path = slot.join("boinc_mmap_file");
        fs::write(&path, [0; 8192]).unwrap();
        Self(File::options().read(true).write(true).open(path).unwrap())
    }

    /// The recorded `init_data.xml` names the file already.
    #[cfg(unix)]
    pub fn announce(&self, _init_data: &Path) {}

    /// Makes the mapping, which lasts until the tests end, and names it in `init_data`.
    #[cfg(windows)]
    #[allow(unsafe_code, reason = "a call to Windows")]
    pub fn announce(&self, init_data: &Path) {
        use std::os::windows::io::AsRawHandle;
        use windows_sys::Win32::System::Memory::{CreateFileMappingW, PAGE_READWRITE};

        let object = format!("boinc_{}", fastrand::u64(..));
        let name: Vec<u16> = format!("shm_{object}\0").encode_utf16().collect();
        let file = self.0.as_raw_handle();
        let security = std::ptr::null();
        // SAFETY: the file is open, and the name ends in NUL.
        let made =
            unsafe { CreateFileMappingW(file, security, PAGE_READWRITE, 0, 0, name.as_ptr()) };
        assert!(!made.is_null());
        let element = format!("<comm_obj_name>{object}</comm_obj_name>");
        let text = fs::read_to_string(init_data).unwrap();
        fs::write(init_data, text.replace("<shm_key>-1</shm_key>", &element)).unwrap();
    }

    fn at(&self, offset: u64) -> &File {
        (&self.0).seek(SeekFrom::Start(offset)).unwrap();
        &self.0
    }

    pub fn read(&self, bytes: &mut [u8], offset: u64) {
        self.at(offset).read_exact(bytes).unwrap();
    }

    pub fn write(&self, bytes: &[u8], offset: u64) {
        self.at(offset).write_all(bytes).unwrap();
    }
}

/// Whether libboinc would fail to take this lock.
pub fn is_locked(path: &Path) -> bool {
    let file = File::options().write(true).open(path);
    #[cfg(unix)]
    let file =
        rustix::fs::fcntl_lock(file.unwrap(), rustix::fs::FlockOperation::NonBlockingLockExclusive);
    file.is_err() && path.exists()
}
