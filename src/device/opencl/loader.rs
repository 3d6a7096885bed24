//! The OpenCL functions that `ocl` refers to, forwarded to a library that is loaded at run time.
//! See `build.rs`. macOS always has its framework, and needs none of this.
#![allow(unsafe_code, reason = "calls to the OpenCL library")]

use std::sync::LazyLock;

use libloading::Library;

const NAME: &str = if cfg!(windows) { "OpenCL.dll" } else { "libOpenCL.so.1" };

// SAFETY: this is the system's OpenCL loader, whose initialisers have no precondition.
static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| unsafe { Library::new(NAME) }.ok());

/// Loads the OpenCL library. No function of `ocl` may be called unless this succeeds.
pub(super) fn load() -> anyhow::Result<()> {
    anyhow::ensure!(LIBRARY.is_some(), "{NAME} is not installed");
    Ok(())
}

/// Any pointer parameter. The pointer is only passed on, so its type does not matter.
type P = *mut std::ffi::c_void;

/// Defines functions that forward to the library's functions of the same names. Only the
/// parameters' types are given, and each step of the macro's recursion makes a name for one
/// parameter.
macro_rules! forward {
    ($($name:ident($($types:ty),*) -> $result:ty;)+) => {
        $(forward!(@ $name () ($($types),*) $result);)+
    };
    (@ $name:ident ($($named:tt)*) ($next:ty $(, $rest:ty)*) $result:ty) => {
        forward!(@ $name ($($named)* argument: $next,) ($($rest),*) $result);
    };
    (@ $name:ident ($($argument:ident: $type:ty,)*) () $result:ty) => {
        #[unsafe(no_mangle)]
        unsafe extern "system" fn $name($($argument: $type),*) -> $result {
            type Function = unsafe extern "system" fn($($type),*) -> $result;
            static REAL: LazyLock<Function> = LazyLock::new(|| {
                let library = LIBRARY.as_ref().expect("`load` is called first");
                // SAFETY: the types are those of OpenCL's headers, and the library stays loaded.
                *unsafe { library.get(stringify!($name)) }.expect("the loader has OpenCL 1.2")
            });
            // Windows calls an imported function through this pointer.
            #[cfg(windows)]
            #[unsafe(export_name = concat!("__imp_", stringify!($name)))]
            static IMPORT: Function = $name;
            // SAFETY: the caller meets the real function's requirements.
            unsafe { REAL($($argument),*) }
        }
    };
}

forward! {
    clBuildProgram(P, u32, P, P, P, P) -> i32;
    clCompileProgram(P, u32, P, P, u32, P, P, P, P) -> i32;
    clCreateBuffer(P, u64, usize, P, P) -> P;
    clCreateCommandQueue(P, P, u64, P) -> P;
    clCreateContext(P, u32, P, P, P, P) -> P;
    clCreateContextFromType(P, u64, P, P, P) -> P;
    clCreateFromGLBuffer(P, u64, u32, P) -> P;
    clCreateFromGLRenderbuffer(P, u64, u32, P) -> P;
    clCreateFromGLTexture(P, u64, u32, i32, u32, P) -> P;
    clCreateFromGLTexture2D(P, u64, u32, i32, u32, P) -> P;
    clCreateFromGLTexture3D(P, u64, u32, i32, u32, P) -> P;
    clCreateImage(P, u64, P, P, P, P) -> P;
    clCreateKernel(P, P, P) -> P;
    clCreateProgramWithBinary(P, u32, P, P, P, P, P) -> P;
    clCreateProgramWithSource(P, u32, P, P, P) -> P;
    clCreateSampler(P, u32, u32, u32, P) -> P;
    clCreateSubBuffer(P, u64, u32, P, P) -> P;
    clCreateUserEvent(P, P) -> P;
    clEnqueueAcquireGLObjects(P, u32, P, u32, P, P) -> i32;
    clEnqueueBarrierWithWaitList(P, u32, P, P) -> i32;
    clEnqueueCopyBuffer(P, P, P, usize, usize, usize, u32, P, P) -> i32;
    clEnqueueCopyBufferRect(P, P, P, P, P, P, usize, usize, usize, usize, u32, P, P) -> i32;
    clEnqueueCopyBufferToImage(P, P, P, usize, P, P, u32, P, P) -> i32;
    clEnqueueCopyImage(P, P, P, P, P, P, u32, P, P) -> i32;
    clEnqueueCopyImageToBuffer(P, P, P, P, P, usize, u32, P, P) -> i32;
    clEnqueueFillBuffer(P, P, P, usize, usize, usize, u32, P, P) -> i32;
    clEnqueueFillImage(P, P, P, P, P, u32, P, P) -> i32;
    clEnqueueMapBuffer(P, P, u32, u64, usize, usize, u32, P, P, P) -> P;
    clEnqueueMapImage(P, P, u32, u64, P, P, P, P, u32, P, P, P) -> P;
    clEnqueueMarkerWithWaitList(P, u32, P, P) -> i32;
    clEnqueueMigrateMemObjects(P, u32, P, u64, u32, P, P) -> i32;
    clEnqueueNDRangeKernel(P, P, u32, P, P, P, u32, P, P) -> i32;
    clEnqueueReadBuffer(P, P, u32, usize, usize, P, u32, P, P) -> i32;
    clEnqueueReadBufferRect(P, P, u32, P, P, P, usize, usize, usize, usize, P, u32, P, P) -> i32;
    clEnqueueReadImage(P, P, u32, P, P, usize, usize, P, u32, P, P) -> i32;
    clEnqueueReleaseGLObjects(P, u32, P, u32, P, P) -> i32;
    clEnqueueTask(P, P, u32, P, P) -> i32;
    clEnqueueUnmapMemObject(P, P, P, u32, P, P) -> i32;
    clEnqueueWriteBuffer(P, P, u32, usize, usize, P, u32, P, P) -> i32;
    clEnqueueWriteBufferRect(P, P, u32, P, P, P, usize, usize, usize, usize, P, u32, P, P) -> i32;
    clEnqueueWriteImage(P, P, u32, P, P, usize, usize, P, u32, P, P) -> i32;
    clFinish(P) -> i32;
    clFlush(P) -> i32;
    clGetCommandQueueInfo(P, u32, usize, P, P) -> i32;
    clGetContextInfo(P, u32, usize, P, P) -> i32;
    clGetDeviceIDs(P, u64, u32, P, P) -> i32;
    clGetDeviceInfo(P, u32, usize, P, P) -> i32;
    clGetEventInfo(P, u32, usize, P, P) -> i32;
    clGetEventProfilingInfo(P, u32, usize, P, P) -> i32;
    clGetExtensionFunctionAddressForPlatform(P, P) -> P;
    clGetImageInfo(P, u32, usize, P, P) -> i32;
    clGetKernelArgInfo(P, u32, u32, usize, P, P) -> i32;
    clGetKernelInfo(P, u32, usize, P, P) -> i32;
    clGetKernelWorkGroupInfo(P, P, u32, usize, P, P) -> i32;
    clGetMemObjectInfo(P, u32, usize, P, P) -> i32;
    clGetPlatformIDs(u32, P, P) -> i32;
    clGetPlatformInfo(P, u32, usize, P, P) -> i32;
    clGetProgramBuildInfo(P, P, u32, usize, P, P) -> i32;
    clGetProgramInfo(P, u32, usize, P, P) -> i32;
    clGetSamplerInfo(P, u32, usize, P, P) -> i32;
    clGetSupportedImageFormats(P, u64, u32, u32, P, P) -> i32;
    clLinkProgram(P, u32, P, P, u32, P, P, P, P) -> P;
    clReleaseCommandQueue(P) -> i32;
    clReleaseContext(P) -> i32;
    clReleaseDevice(P) -> i32;
    clReleaseEvent(P) -> i32;
    clReleaseKernel(P) -> i32;
    clReleaseMemObject(P) -> i32;
    clReleaseProgram(P) -> i32;
    clReleaseSampler(P) -> i32;
    clRetainCommandQueue(P) -> i32;
    clRetainContext(P) -> i32;
    clRetainDevice(P) -> i32;
    clRetainEvent(P) -> i32;
    clRetainKernel(P) -> i32;
    clRetainMemObject(P) -> i32;
    clRetainProgram(P) -> i32;
    clRetainSampler(P) -> i32;
    clSetEventCallback(P, i32, P, P) -> i32;
    clSetKernelArg(P, u32, usize, P) -> i32;
    clSetUserEventStatus(P, i32) -> i32;
    clWaitForEvents(u32, P) -> i32;
}
