//! Kernels that other compilers made.

mod arguments;
mod function;
mod image;

use std::any::type_name;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

#[cfg(feature = "tensor")]
pub(crate) use arguments::Pack;
pub(crate) use arguments::Packer;
pub use arguments::{Argument, Arguments};
use bytemuck::Pod;
use cupric_sys::driver::CUmodule;
pub use function::{Function, FunctionAttributes};

use crate::backend::cuda;
use crate::command::{Command, byte_size};
use crate::process::Deferred;
use crate::runtime::{Access, Allocation, Mode, Owner, capture};
use crate::{Buffer, Device, Error, MemoryKind, Result};

/// PTX, a cubin or a fatbin, loaded on a GPU.
///
/// A module stays loaded while its functions, variables and graphs live. Unloading waits for its
/// launches.
#[derive(Clone)]
pub struct Module(Deferred<Arc<Loaded>>);

struct Loaded {
    code: Arc<cuda::Module>,
    /// A placeholder that spans the whole address space, and orders the use of the code and its
    /// variables.
    memory: Arc<Allocation>,
}

impl Module {
    /// Loads the contents of a `.ptx`, `.cubin` or `.fatbin` file, or what NVRTC made.
    ///
    /// Fails on the CPU device, or if the image is malformed or cannot run on this GPU and driver.
    #[doc(alias("cuModuleLoad", "cuModuleLoadData"))]
    pub fn load(device: &Device, image: impl AsRef<[u8]>) -> Result<Self> {
        let context = device.gpu_for("a module of PTX, a cubin or a fatbin")?;
        let image = image::checked(image.as_ref())?;
        let code = device.with_memory(|| cuda::Module::load(context, image));
        let code = Arc::new(code.map_err(|error| image::explain(error, image, device))?);
        let (everything, owner) = ((0, usize::MAX), Owner::Held(Box::new(code.clone())));
        let memory = Allocation::new(
            (&device.stream()?.queue, 0),
            everything,
            MemoryKind::Device,
            owner,
        );
        Ok(Self(Deferred::new(Arc::new(Loaded { code, memory }))))
    }

    /// The GPU that the module is loaded on.
    pub fn device(&self) -> &Device {
        &self.0.memory.device
    }

    /// A kernel, by its name in the compiled code. Fails if there is none of that name.
    #[doc(alias = "cuModuleGetFunction")]
    pub fn function(&self, name: &str) -> Result<Function> {
        let found = self
            .device()
            .with_memory(|| cuda::Function::find(&self.0.code, name))?;
        Function::of_module(self, name, found)
    }

    /// A `__device__` or `__constant__` variable, as a buffer of its elements.
    ///
    /// From now on each launch from this module counts as writing the variable, so launches no
    /// longer overlap. Fails if there is no such variable, or its size or alignment does not suit
    /// `T`.
    pub fn global<T: Pod>(&self, name: &str) -> Result<Buffer<T>> {
        let (address, bytes) = self.0.code.global(name)?;
        let len = bytes / size_of::<T>().max(1);
        if byte_size::<T>(len)? != bytes || !address.is_multiple_of(align_of::<T>() as u64) {
            return Err(Error::invalid(format!(
                "`{name}` has {bytes} bytes at {address:#x}, which are not whole, aligned elements of `{}`",
                type_name::<T>()
            )));
        }
        if !self.0.memory.has_lent_variables.swap(true, SeqCst) {
            // The launches so far were noted as readers only.
            let (stream, accesses) = (self.device().stream()?, [self.access()]);
            // SAFETY: nothing is touched.
            capture::pause(|| unsafe { stream.queue.submit(&mut Command::Nothing, &accesses) })?;
        }
        Ok(Buffer::part_of(
            self.0.memory.clone(),
            address as usize,
            len,
        ))
    }

    /// The driver's handle, valid while this module lives.
    pub fn as_raw(&self) -> CUmodule {
        self.0.code.raw()
    }

    /// A launch's access to the module's code and variables.
    fn access(&self) -> Access<'_> {
        self.0.memory.whole().access_now(Mode::Read)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("device", self.device())
            .finish_non_exhaustive()
    }
}
