use std::fmt;
use std::sync::Arc;

use cupric_sys::driver::{CUfunction, CUfunction_attribute as Attribute};

use super::{Arguments, Module, Packer};
use crate::backend::cuda;
use crate::command::{Command, ForeignLaunch, KernelLaunch, Start};
use crate::launch::Geometry;
use crate::process::Deferred;
use crate::runtime::capture::Recording;
use crate::{Device, Error, Launch, Result, Version};

/// The limit on a kernel's parameters in the newest drivers.
const MAX_ARGUMENT_BYTES: usize = 32_764;

/// A kernel that is loaded on a GPU: one of a [`Module`], or [a Rust kernel](Self::launched_by).
#[doc(alias("CUfunction", "cudaFunction_t"))]
#[derive(Clone)]
pub struct Function(Deferred<Arc<Inner>>);

struct Inner {
    raw: cuda::Function,
    name: Arc<str>,
    parameter_sizes: Option<Vec<usize>>,
    /// The bytes of a Rust kernel's `Shared` parameters. The driver counts them as dynamic shared
    /// memory.
    fixed_shared_bytes: usize,
    module: Option<Module>,
    device: Device,
}

/// The resources that a [`Function`] uses on the GPU.
#[doc(alias = "cudaFuncAttributes")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionAttributes {
    /// The registers for each thread.
    pub registers: usize,
    /// Each thread's stack and spills.
    pub local_bytes: usize,
    /// Each block's shared memory, without the dynamic part that a launch adds. A Rust kernel keeps
    /// 16 bytes of it for reporting a panic.
    pub shared_bytes: usize,
    /// The constant memory of the kernel's module.
    pub constant_bytes: usize,
    /// The most threads in a block that the kernel can be launched with.
    pub max_block_threads: usize,
    /// The architecture that the kernel's machine code is for.
    pub architecture: Version,
}

impl Function {
    pub(super) fn of_module(module: &Module, name: &str, raw: cuda::Function) -> Result<Self> {
        Ok(Self(Deferred::new(Arc::new(Inner {
            parameter_sizes: raw.parameter_sizes()?,
            raw,
            name: name.into(),
            fixed_shared_bytes: 0,
            module: Some(module.clone()),
            device: module.device().clone(),
        }))))
    }

    /// The first Rust kernel that `work` launches, for its attributes and occupancy. Nothing runs.
    ///
    /// If the kernel has a vectorised form, with four elements a thread, this is the form that a
    /// graph would run. Fails on the CPU device, or if `work` fails or launches no Rust kernel.
    pub fn launched_by(device: &Device, work: impl FnOnce() -> Result<()>) -> Result<Self> {
        let context = device.gpu_for("a kernel's attributes and occupancy")?;
        let (recording, ()) = Recording::of(device, work)?;
        let first = recording.steps.iter().find_map(|step| match &step.command {
            Command::Kernel(launch) => Some(launch),
            _ => None,
        });
        let Some(launch @ KernelLaunch { kernel, .. }) = first else {
            return Err(Error::invalid(
                "launched_by: the closure launched no Rust kernel",
            ));
        };
        Ok(Self(Deferred::new(Arc::new(Inner {
            raw: cuda::Function::of_launch(context, launch)?,
            name: kernel.name.into(),
            parameter_sizes: None,
            fixed_shared_bytes: kernel.shared_bytes,
            module: None,
            device: device.clone(),
        }))))
    }

    /// The kernel's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The driver's handle, valid while this function lives.
    pub fn as_raw(&self) -> CUfunction {
        self.0.raw.raw()
    }

    /// The kernel's use of registers and memory. Fails if the driver's query does.
    #[doc(alias = "cudaFuncGetAttributes")]
    pub fn attributes(&self) -> Result<FunctionAttributes> {
        let get = |which| self.raw_attribute(which).map(|value| value as usize);
        let architecture = get(Attribute::BINARY_VERSION)? as u32;
        Ok(FunctionAttributes {
            registers: get(Attribute::NUM_REGS)?,
            local_bytes: get(Attribute::LOCAL_SIZE_BYTES)?,
            shared_bytes: get(Attribute::SHARED_SIZE_BYTES)? + self.0.fixed_shared_bytes,
            constant_bytes: get(Attribute::CONST_SIZE_BYTES)?,
            max_block_threads: get(Attribute::MAX_THREADS_PER_BLOCK)?,
            architecture: Version::new(architecture / 10, architecture % 10),
        })
    }

    /// Queries any of the driver's attributes. Fails if the driver does not know it.
    #[doc(alias = "cuFuncGetAttribute")]
    pub fn raw_attribute(&self, which: Attribute) -> Result<i32> {
        self.0.raw.attribute(which)
    }

    /// Sets one of the driver's attributes, such as `PREFERRED_SHARED_MEMORY_CARVEOUT`.
    ///
    /// Fails if the driver rejects the attribute or the value.
    #[doc(alias("cudaFuncSetAttribute", "cuFuncSetAttribute"))]
    pub fn set_raw_attribute(&self, which: Attribute, value: i32) -> Result<()> {
        self.0
            .raw
            .set_attribute(which, value)
            .map_err(|error| error.context(format_args!("{which:?} = {value}")))
    }

    /// How many blocks run at once on one multiprocessor, given their threads and the shared memory
    /// that the launch adds.
    ///
    /// Fails if the threads or the shared memory are outside a block's limits.
    #[doc(alias("cudaOccupancyMaxActiveBlocksPerMultiprocessor", "occupancy"))]
    pub fn active_blocks(&self, block_threads: usize, shared_bytes: usize) -> Result<usize> {
        let most = self.0.device.properties().max_block_threads;
        if !(1..=most).contains(&block_threads) {
            return Err(self.named(Error::invalid(format!(
                "a block has {block_threads} threads, but must have 1 to {most}"
            ))));
        }
        Ok(self
            .0
            .raw
            .active_blocks(block_threads as i32, self.allow_shared(shared_bytes)?)?
            as usize)
    }

    /// The block size with the highest occupancy, given the shared memory that the launch adds.
    ///
    /// Fails if that shared memory exceeds a block's limit.
    #[doc(alias = "cudaOccupancyMaxPotentialBlockSize")]
    pub fn best_block_size(&self, shared_bytes: usize) -> Result<usize> {
        Ok(self
            .0
            .raw
            .best_block_size(self.allow_shared(shared_bytes)?)? as usize)
    }

    /// Queues the kernel, ordered against other use of the buffers among its arguments.
    ///
    /// Fails if the launch exceeds a limit, the stream is on another device, the arguments are
    /// found not to match, or this is a Rust kernel.
    ///
    /// # Safety
    /// The arguments must be of the kernel's types; their number and sizes are checked from CUDA
    /// 12.4 on. The kernel must stay inside its buffers, write only those passed mutably, and have
    /// no data race.
    pub unsafe fn launch(&self, launch: Launch<'_>, mut arguments: impl Arguments) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.submit(launch, arguments.pack_all()?, Start::Usual) }
    }

    /// Like [`launch`](Self::launch), with all blocks running at once, so that they can wait for
    /// each other. Fails if there are more than [`active_blocks`](Self::active_blocks) for each
    /// multiprocessor.
    ///
    /// # Safety
    /// As for `launch`.
    #[doc(alias("cudaLaunchCooperativeKernel", "cuLaunchCooperativeKernel"))]
    pub unsafe fn launch_cooperative(
        &self,
        launch: Launch<'_>,
        mut arguments: impl Arguments,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.submit(launch, arguments.pack_all()?, Start::Cooperative) }
    }

    unsafe fn submit<'a>(
        &'a self,
        launch: Launch<'_>,
        mut packer: Packer<'a>,
        start: Start,
    ) -> Result<()> {
        let (module, geometry) = self
            .check(launch, &packer)
            .map_err(|reason| self.named(Error::invalid(reason)))?;
        if geometry.threads == 0 {
            return Ok(());
        }
        if start == Start::Cooperative {
            let (blocks, threads) = (
                geometry.grid.iter().product::<usize>(),
                geometry.block.iter().product(),
            );
            let room = self.active_blocks(threads, launch.shared_bytes)?
                * self.0.device.properties().multiprocessors;
            if blocks > room {
                let reason = format!(
                    "a cooperative launch has {blocks} blocks, but only {room} can run at once"
                );
                return Err(self.named(Error::invalid(reason)));
            }
        }
        packer.accesses.push(module.access());
        let mut command = Command::Foreign(ForeignLaunch {
            function: self.0.raw.owned(),
            name: self.0.name.clone(),
            grid: geometry.grid.map(|blocks| blocks as u32),
            block: geometry.block.map(|threads| threads as u32),
            shared_bytes: self.allow_shared(launch.shared_bytes)? as u32,
            start,
            arguments: packer.bytes,
            starts: packer
                .places
                .iter()
                .map(|(start, _)| *start as u16)
                .collect(),
        });
        // SAFETY: the caller's promise.
        unsafe { launch.stream.queue.submit(&mut command, &packer.accesses) }
            .map_err(|error| self.named(error))
    }

    fn check(
        &self,
        launch: Launch<'_>,
        packer: &Packer<'_>,
    ) -> Result<(&Module, Geometry), String> {
        let module = self
            .0
            .module
            .as_ref()
            .ok_or("a Rust kernel is launched by calling it")?;
        let (here, there) = (&self.0.device, launch.stream.device());
        if here != there {
            return Err(format!(
                "it is loaded on {here}, but the stream is on {there}"
            ));
        }
        if packer.bytes.len() > MAX_ARGUMENT_BYTES {
            return Err(format!(
                "its arguments take {} bytes, but the limit is {MAX_ARGUMENT_BYTES}",
                packer.bytes.len()
            ));
        }
        if let Some(sizes) = &self.0.parameter_sizes {
            if sizes.len() != packer.places.len() {
                return Err(format!(
                    "it takes {} arguments, but was given {}",
                    sizes.len(),
                    packer.places.len()
                ));
            }
            for (number, (wanted, (_, given))) in (1..).zip(sizes.iter().zip(&packer.places)) {
                if wanted != given {
                    return Err(format!(
                        "argument {number} has {given} bytes, but it takes {wanted}"
                    ));
                }
            }
        }
        Ok((module, Geometry::new(&launch.extent, None)?))
    }

    /// Returns the dynamic shared memory to pass to the driver. Opts in first if that is over the
    /// function's limit, which is 48 KiB by default.
    fn allow_shared(&self, added: usize) -> Result<usize> {
        let bytes = added.saturating_add(self.0.fixed_shared_bytes);
        if added > 0
            && bytes > self.raw_attribute(Attribute::MAX_DYNAMIC_SHARED_SIZE_BYTES)? as usize
        {
            let room = self.0.device.properties().max_shared_bytes
                - self.raw_attribute(Attribute::SHARED_SIZE_BYTES)? as usize;
            if bytes > room {
                let reason = format!(
                    "it asks for {bytes} bytes of shared memory, but a block has {room} left"
                );
                return Err(self.named(Error::invalid(reason)));
            }
            self.set_raw_attribute(Attribute::MAX_DYNAMIC_SHARED_SIZE_BYTES, room as i32)?;
        }
        Ok(bytes)
    }

    fn named(&self, error: Error) -> Error {
        error.context(format_args!("kernel `{}`", self.0.name))
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Function({} on {})", self.0.name, self.0.device)
    }
}
