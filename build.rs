//! `ocl` asks to link libOpenCL, which a machine may lack when building or running. An empty
//! archive of that name satisfies it, and `src/device/opencl/loader.rs` defines the functions.

use std::path::PathBuf;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for name in ["libOpenCL.a", "OpenCL.lib"] {
        std::fs::write(folder.join(name), "!<arch>\n")?;
    }
    println!("cargo::rustc-link-search=native={}", folder.display());
    Ok(())
}
