//! Loading NVIDIA's driver library on Linux, and never the toolkit's stub.
//!
//! The driver is `libcuda.so.1`. But `cudarc` first asks for `libcuda.so`, which may be the
//! toolkit's stub, and it has no setting to change that. So this module first loads an *alias*: an
//! empty library that is named `libcuda.so` and depends on `libcuda.so.1`. `dlopen` prefers a loaded
//! library of the wanted name to any file, and `dlsym` also searches a library's dependencies, so
//! `cudarc` then gets the driver's functions.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::sync::OnceLock;

use bytemuck::cast_slice;
use libloading::Library;
use rustix::fs::{MemfdFlags, memfd_create};

const DRIVER: &str = "libcuda.so.1";
const ALIAS: &str = "libcuda.so";

/// Loads the driver and its alias. Returns `false` if the driver is not installed.
pub(super) fn load() -> bool {
    static LOADED: OnceLock<(Library, Option<(Library, File)>)> = OnceLock::new();
    // SAFETY: this loads NVIDIA's library, whose initialisers have no precondition.
    let Ok(driver) = (unsafe { Library::new(DRIVER) }) else { return false };
    // If the alias cannot be made, for example without /proc, `cudarc` chooses a library itself.
    LOADED.get_or_init(|| (driver, load_alias().ok()));
    true
}

fn load_alias() -> anyhow::Result<(Library, File)> {
    let mut header = [0; 64];
    File::open("/proc/self/exe")?.read_exact(&mut header)?;
    let mut file = File::from(memfd_create(ALIAS, MemfdFlags::CLOEXEC)?);
    file.write_all(&alias_image(header))?;
    // SAFETY: the alias has no code, and its one dependency is loaded already.
    let alias = unsafe { Library::new(format!("/proc/self/fd/{}", file.as_raw_fd())) }?;
    Ok((alias, file))
}

/// Builds the alias as an ELF file. `header` is this program's own ELF header, which gives the
/// right machine type and ABI.
fn alias_image(mut header: [u8; 64]) -> Vec<u8> {
    // After the header come three segment headers, the dynamic section, one empty symbol and
    // the strings.
    const DYNAMIC: u64 = 64 + 3 * 56;
    const SYMBOLS: u64 = DYNAMIC + 7 * 16;
    const STRINGS: u64 = SYMBOLS + 24;
    let strings = format!("\0{ALIAS}\0{DRIVER}\0");
    let size = STRINGS + strings.len() as u64;

    header[16..18].copy_from_slice(&libc::ET_DYN.to_le_bytes());
    // These are e_entry, e_phoff and e_shoff, and then the fields from e_phentsize on.
    header[24..48].copy_from_slice(cast_slice(&[0u64, 64, 0]));
    header[54..].copy_from_slice(cast_slice(&[56u16, 3, 0, 0, 0]));
    let segment = |kind: u32, start: u64, size: u64, alignment: u64| {
        let flags = u64::from(libc::PF_R | libc::PF_W);
        [u64::from(kind) | flags << 32, start, start, start, size, size, alignment]
    };
    let segments = [
        segment(libc::PT_LOAD, 0, size, 1 << 16),
        segment(libc::PT_DYNAMIC, DYNAMIC, SYMBOLS - DYNAMIC, 8),
        segment(libc::PT_GNU_STACK, 0, 0, 16),
    ];
    let dynamic: [[u64; 2]; 7] = [
        [14, 1],                     // DT_SONAME
        [1, 2 + ALIAS.len() as u64], // DT_NEEDED
        [5, STRINGS],                // DT_STRTAB
        [10, strings.len() as u64],  // DT_STRSZ
        [6, SYMBOLS],                // DT_SYMTAB
        [11, 24],                    // DT_SYMENT
        [0, 0],                      // DT_NULL
    ];
    [&header, cast_slice(&segments), cast_slice(&dynamic), &[0; 24][..], strings.as_bytes()]
        .concat()
}
