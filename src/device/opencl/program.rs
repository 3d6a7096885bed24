//! Building the kernels for an OpenCL device, and queueing commands on it.
#![allow(unsafe_code, reason = "calls to the OpenCL library")]

use std::ffi::CString;
use std::path::Path;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use ocl::core::{
    self, ArgVal, CommandExecutionStatus, CommandQueue, ContextProperties, Event,
    KernelWorkGroupInfo, KernelWorkGroupInfoResult, Mem, MemFlags, ProgramBuildInfo, ProgramInfo,
    ProgramInfoResult,
};
use ocl::{Device, ffi};

use super::cards::devices;
use super::staging::{NO_EVENTS, Staging};
use crate::device::Card;
use crate::device::kernel_cache;
use crate::device::program::{Context, GpuProgram, LaunchGrid, Module, Stream};

/// Some drivers keep a core busy in every blocking call, so kernels are awaited by polling. Each
/// sleep lasts an eighth of the time waited so far, within these bounds.
const POLL_INTERVALS: [Duration; 2] = [Duration::from_micros(50), Duration::from_millis(2)];

pub(in crate::device) fn open(card: &Card) -> Result<Box<dyn Context>> {
    let mut devices = devices(&card.source)?.into_iter();
    let found = devices.find(|(_, _, listed)| listed.is_same_route(card));
    let (platform, device, _) = found.context("its driver no longer lists it")?;
    let properties = ContextProperties::new().platform(platform);
    let context = core::create_context(Some(&properties), &[device], None, None)?;
    Ok(Box::new(OpenClCard { card: card.clone(), device, context }))
}

struct OpenClCard {
    card: Card,
    device: Device,
    context: core::Context,
}

impl Context for OpenClCard {
    fn build(&self, code: &'static GpuProgram, cache: Option<&Path>) -> Result<Module> {
        let device = self.device;
        let context = self.context.clone();
        let finish = |program: core::Program| {
            compile(&program, device).context("the kernels cannot be built")?;
            anyhow::Ok((create_kernels(&program, code)?, program))
        };
        let load = |binary: &[u8]| {
            finish(core::create_program_with_binary(&context, &[device], &[binary])?)
        };
        let file = cache.map(|folder| kernel_cache::path(folder, &self.card, code));
        let (kernels, program) = kernel_cache::cached(file, load, || {
            let source = [CString::new(code.source)?];
            let (kernels, program) = finish(core::create_program_with_source(&context, &source)?)?;
            let binary = match core::get_program_info(&program, ProgramInfo::Binaries) {
                Ok(ProgramInfoResult::Binaries(binaries)) => binaries.concat(),
                _ => Vec::new(),
            };
            Ok(((kernels, program), binary))
        })?;

        let size = |kernel: &core::Kernel, key| match core::get_kernel_work_group_info(
            kernel, device, key,
        )? {
            KernelWorkGroupInfoResult::WorkGroupSize(size)
            | KernelWorkGroupInfoResult::PreferredWorkGroupSizeMultiple(size) => Ok(size as u32),
            other => bail!("the driver does not give a kernel's work-group sizes: {other}"),
        };
        let mut largest_group = u32::MAX;
        for kernel in &kernels {
            largest_group = largest_group.min(size(kernel, KernelWorkGroupInfo::WorkGroupSize)?);
        }
        let warp = size(&kernels[0], KernelWorkGroupInfo::PreferredWorkGroupSizeMultiple)?;
        let new_stream = move || -> Result<Box<dyn Stream>> {
            let queue = core::create_command_queue(&context, device, None)?;
            Ok(Box::new(OpenClQueue {
                staging: Staging::new(&context, &queue)?,
                queue,
                // A kernel object holds its arguments, so each thread needs its own.
                kernels: create_kernels(&program, code)?,
                buffers: (0..code.buffers).map(|_| allocate(&context, 1)).collect::<Result<_>>()?,
                context: context.clone(),
                last_launch: None,
            }))
        };
        Ok(Module { warp, largest_group, new_stream: Box::new(new_stream) })
    }
}

/// Builds a program. This calls the driver directly, since `ocl` takes a failed build with an empty
/// log for a success.
fn compile(program: &core::Program, device: Device) -> Result<()> {
    let id = device.as_core().as_raw();
    let options = c"-cl-std=CL1.2".as_ptr();
    // SAFETY: the program and the device are alive, and without a callback the call blocks.
    let status =
        unsafe { ffi::clBuildProgram(program.as_ptr(), 1, &id, options, None, null_mut()) };
    if status == ffi::CL_SUCCESS {
        return Ok(());
    }
    let log = core::get_program_build_info(program, device, ProgramBuildInfo::BuildLog);
    match log.map(|log| log.to_string()).unwrap_or_default().trim_matches(['\0', ' ', '\n']) {
        "" => bail!("the driver gave error {status} and no log"),
        log => bail!("{log}"),
    }
}

fn create_kernels(program: &core::Program, code: &GpuProgram) -> Result<Vec<core::Kernel>> {
    code.kernels.iter().map(|name| Ok(core::create_kernel(program, name)?)).collect()
}

fn allocate(context: &core::Context, bytes: usize) -> Result<Mem> {
    // SAFETY: no host memory is lent to the buffer.
    Ok(unsafe { core::create_buffer::<_, u8>(context, MemFlags::READ_WRITE, bytes, None) }?)
}

struct OpenClQueue {
    context: core::Context,
    queue: CommandQueue,
    staging: Staging,
    kernels: Vec<core::Kernel>,
    buffers: Vec<Mem>,
    last_launch: Option<Event>,
}

impl OpenClQueue {
    fn wait(&mut self) -> Result<()> {
        let Some(launch) = self.last_launch.take() else { return Ok(()) };
        core::flush(&self.queue)?;
        let start = Instant::now();
        while core::event_status(&launch).context("a kernel failed")?
            != CommandExecutionStatus::Complete
        {
            std::thread::sleep((start.elapsed() / 8).clamp(POLL_INTERVALS[0], POLL_INTERVALS[1]));
        }
        Ok(())
    }
}

impl Stream for OpenClQueue {
    fn allocate(&mut self, buffer: usize, bytes: usize) -> Result<()> {
        self.buffers[buffer] = allocate(&self.context, bytes)?;
        Ok(())
    }

    fn upload(&mut self, buffer: usize, bytes: &[u8]) -> Result<()> {
        self.staging.write(&self.buffers[buffer], bytes)
    }

    fn launch(
        &mut self,
        kernel: usize,
        grid: LaunchGrid,
        buffers: &[usize],
        numbers: &[u32],
    ) -> Result<()> {
        let kernel = &self.kernels[kernel];
        let buffers = buffers.iter().map(|&buffer| ArgVal::mem(&self.buffers[buffer]));
        for (argument, index) in buffers.chain(numbers.iter().map(ArgVal::scalar)).zip(0..) {
            core::set_kernel_arg(kernel, index, argument)?;
        }
        let all = [grid.groups as usize * grid.group as usize, 1, 1];
        let group = [grid.group as usize, 1, 1];
        let mut launch = Event::null();
        // SAFETY: the launcher passes each kernel its parameters, and buffers of the sizes it uses.
        unsafe {
            core::enqueue_kernel(
                &self.queue,
                kernel,
                1,
                None,
                &all,
                Some(group),
                NO_EVENTS,
                Some(&mut launch),
            )
        }?;
        self.last_launch = Some(launch);
        Ok(())
    }

    fn download(&mut self, buffer: usize, bytes: &mut [u8]) -> Result<()> {
        self.wait()?;
        self.staging.read(&self.buffers[buffer], bytes)
    }
}
