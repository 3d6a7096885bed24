//! `ocl` asks the linker for libOpenCL, which a machine may lack when building or running. This
//! script gives the linker an empty library of that name, and `src/device/opencl/loader.rs` defines
//! the functions.

use std::path::PathBuf;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for name in ["libOpenCL.a", "OpenCL.lib"] {
        std::fs::write(folder.join(name), "!<arch>\n")?;
    }
    // Zig's linker takes only a shared library, or a script in its place.
    std::fs::write(folder.join("libOpenCL.so"), "/* An empty linker script. */\n")?;
    println!("cargo::rustc-link-search=native={}", folder.display());
    Ok(())
}
