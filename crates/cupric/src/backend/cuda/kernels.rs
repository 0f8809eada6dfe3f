//! Rust kernels on a GPU: loaded on first use, and launched.

use std::collections::{HashMap, HashSet};
use std::ffi::c_void;
use std::mem::offset_of;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cupric_kernel::entry::{Header, WIDE_BLOCK, WIDE_RUN};
use cupric_ptx::passes::extract_entries;
use cupric_sys::driver::{
    CU_LAUNCH_PARAM_BUFFER_POINTER, CU_LAUNCH_PARAM_BUFFER_SIZE, CU_LAUNCH_PARAM_END, CUfunc_st,
    CUfunction_attribute, CUlaunchAttribute, CUlaunchAttributeID, CUlaunchConfig, CUmod_st,
    CUstream, CUtensorMap, Driver,
};
use smallvec::SmallVec;

use super::occupancy::KnownClusters;
use super::{Context, Handle, module, specialised, stack};
use crate::command::{Code, Entries, KERNEL_NUMBER_BITS, Kernel, KernelLaunch, Start, parse_once};
use crate::process::lock;
use crate::{Error, ErrorKind, Result, Version};

/// The fewest elements for the wide (vectorised) entry. Below this the GPU has idle threads, and a
/// second launch for the tail would cost more than vector accesses gain.
pub(crate) const MIN_WIDE_ELEMENTS: usize = 1 << 18;

const PAGE: usize = 1 << (KERNEL_NUMBER_BITS / 2);

/// The address of some PTX, and the name of an entry in it, or `None` for all of it.
type ModuleKey = (usize, Option<&'static str>);

pub(super) struct Loaded {
    /// A module that was loaded whole is also listed for each of its entries that has been used.
    modules: Mutex<HashMap<ModuleKey, Handle<CUmod_st>>>,
    /// The entries, by kernel number, in pages, so that a launch reads them without a lock.
    entries: Page<Page<LoadedKernel>>,
    pub(super) clusters: KnownClusters,
}

struct LoadedKernel {
    entries: Entries,
    /// The entries that may be specialised, with their variants.
    specialised: Box<[Arc<specialised::Entry>]>,
}

type Page<T> = Box<[OnceLock<T>; PAGE]>;

fn page<T>() -> Page<T> {
    Box::new([const { OnceLock::new() }; PAGE])
}

impl Default for Loaded {
    fn default() -> Self {
        Self {
            modules: Mutex::default(),
            entries: page(),
            clusters: Mutex::default(),
        }
    }
}

impl Context {
    #[inline]
    fn loaded_kernel(&self, kernel: &'static Kernel) -> Option<&LoadedKernel> {
        let number = kernel.number();
        self.loaded.entries[number / PAGE].get()?[number % PAGE].get()
    }

    #[inline]
    pub(crate) fn known_entries(&self, kernel: &'static Kernel) -> Option<Entries> {
        Some(self.loaded_kernel(kernel)?.entries)
    }

    #[inline]
    pub(super) fn specialised_entry(
        &self,
        kernel: &'static Kernel,
        generic: Handle<CUfunc_st>,
    ) -> Option<&Arc<specialised::Entry>> {
        let mut all = self.loaded_kernel(kernel)?.specialised.iter();
        all.find(|entry| entry.generic.0 == generic.0)
    }

    #[cold]
    pub(crate) fn load_entries(&self, kernel: &'static Kernel) -> Result<Entries> {
        let ptx = (kernel.module.ptx).map_err(|reason| Error::new(ErrorKind::Compile, reason))?;
        self.check_architecture(ptx)?;
        let (module, driver) = (self.module_of(kernel)?, self.bind()?);
        let function = |name| module::function(&driver, module, name);
        let (plain, wide) = (
            function(kernel.entry)?,
            kernel.wide_entry.map(function).transpose()?,
        );
        // Shared memory above 48 KiB needs an opt-in.
        let attribute = CUfunction_attribute::MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let most = if kernel.has_shared_slice {
            self.properties.max_shared_bytes - kernel.reserved_shared_bytes()
        } else {
            kernel.shared_bytes
        };
        // SAFETY: the function is loaded.
        unsafe { call!(driver.cuFuncSetAttribute(plain.0, attribute, most as i32)) }?;

        if kernel.stack.reserved > 0 {
            stack::reserve(&driver, kernel.stack.reserved)?;
        }

        let page = self.loaded.entries[kernel.number() / PAGE].get_or_init(page);
        let named = [(kernel.entry, plain)]
            .into_iter()
            .chain(kernel.wide_entry.zip(wide));
        let specialised = named
            .filter(|_| kernel.may_specialise && self.specialising != specialised::Mode::Off)
            .map(|(name, generic)| {
                specialised::Entry::new(kernel, name, generic, self.specialising)
            });
        let loaded = page[kernel.number() % PAGE].get_or_init(|| LoadedKernel {
            entries: Entries { plain, wide },
            specialised: specialised.collect(),
        });
        Ok(loaded.entries)
    }

    /// Fails if the PTX targets an architecture that this GPU cannot run. The driver would say only
    /// that the PTX is invalid.
    fn check_architecture(&self, ptx: &str) -> Result<()> {
        let header = cupric_ptx::Header::read(ptx);
        let target = header.map(|header| header.architecture).unwrap_or_default();
        let (number, suffix) = target.split_at(target.trim_end_matches(['a', 'f']).len());
        let (Ok(number), Some(has)) = (number.parse::<u32>(), self.properties.compute_capability)
        else {
            return Ok(());
        };
        let needs = Version::new(number / 10, number % 10);
        let (fits, range) = match suffix {
            "a" => (has == needs, "exactly"),
            "f" => (
                has >= needs && has.major == needs.major,
                "or later in its family",
            ),
            _ => (has >= needs, "or later"),
        };
        if fits {
            return Ok(());
        }
        let message = format!(
            "it is built for sm_{target}, and needs compute capability {needs} {range}, but {} has \
             {has}; see its `#[kernel(arch = ..)]`, and CUPRIC_ARCH",
            self.properties.name
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// The module that holds a kernel's entries.
    pub(super) fn module_of(&self, kernel: &Kernel) -> Result<Handle<CUmod_st>> {
        self.module(
            kernel.module.ptx.unwrap_or_default(),
            kernel.entry,
            kernel.wide_entry,
        )
    }

    /// The module that holds an entry and its wide form, which share their constants. It is loaded
    /// on first use, and kept until the context closes. The driver compiles all that it is given, so
    /// it gets the other entries only if they cannot be left out.
    pub(super) fn module(
        &self,
        ptx: &'static str,
        entry: &'static str,
        wide: Option<&str>,
    ) -> Result<Handle<CUmod_st>> {
        let address = ptx.as_ptr().addr();
        let known = |name| lock(&self.loaded.modules).get(&(address, name)).copied();
        if let Some(module) = known(Some(entry)) {
            return Ok(module);
        }
        let entries = Vec::from_iter([entry].into_iter().chain(wide));
        if let Some(part) = parse_once(ptx).and_then(|all| extract_entries(all, &entries)) {
            return self.load_module((address, Some(entry)), &part.to_string());
        }
        let whole = known(None).map_or_else(|| self.load_module((address, None), ptx), Ok)?;
        lock(&self.loaded.modules).insert((address, Some(entry)), whole);
        Ok(whole)
    }

    fn load_module(&self, key: ModuleKey, ptx: &str) -> Result<Handle<CUmod_st>> {
        // Compiling may take seconds, during which other threads go on launching.
        let driver = self.bind()?;
        let fresh = module::load(&driver, ptx.as_bytes())?;
        let kept = *lock(&self.loaded.modules).entry(key).or_insert(fresh);
        if kept.0 != fresh.0 {
            // SAFETY: another thread was faster, and nothing has seen our copy.
            unsafe { call!(driver.cuModuleUnload(fresh.0)) }?;
        }
        Ok(kept)
    }

    pub(super) fn unload_kernels(&mut self) {
        let pages = self.loaded.entries.iter().filter_map(OnceLock::get);
        let kernels = pages.flat_map(|page| page.iter().filter_map(OnceLock::get));
        (kernels.flat_map(|kernel| &kernel.specialised)).for_each(|entry| entry.unload(self));
        let modules = self
            .loaded
            .modules
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner);
        for module in HashSet::<_>::from_iter(modules.drain().map(|(_, module)| module.0)) {
            // SAFETY: every stream of ours has finished.
            self.release(|driver| unsafe { call!(driver.cuModuleUnload(module)) });
        }
    }
}

/// One launch, as the driver takes it.
#[derive(Clone, Copy)]
pub(crate) struct Dispatch<'a> {
    pub(crate) function: Handle<CUfunc_st>,
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_bytes: u32,
    pub(crate) arguments: &'a [u8],
}

impl Dispatch<'_> {
    /// Calls `run` for each of a kernel's one or two launches: the plain entry alone, or the wide
    /// entry and then the plain one for any tail.
    #[inline]
    pub(super) fn each_of(
        launch: &KernelLaunch,
        mut run: impl FnMut(Dispatch<'_>) -> Result<()>,
    ) -> Result<()> {
        let Code::Cuda(Entries { plain, wide }) = launch.code else {
            unreachable!("a launch is prepared for its stream's device")
        };
        let whole = Dispatch {
            function: plain,
            grid: launch.grid,
            block: launch.block,
            shared_bytes: launch.shared_bytes as u32,
            arguments: &launch.arguments,
        };
        let len = launch.wide_len;
        // A short wide entry has no bounds checks and no loop, so it ends sooner even on a few
        // elements. That shows in a graph, where host overhead does not dominate.
        let is_one_short = launch.kernel.is_wide_short && len > 0 && len.is_multiple_of(WIDE_RUN);
        let Some(wide) = wide.filter(|_| len >= MIN_WIDE_ELEMENTS || is_one_short) else {
            return run(whole);
        };
        let split = len - len % WIDE_RUN;
        let mut arguments = launch.arguments.clone();
        arguments[offset_of!(Header, split)..][..size_of::<usize>()]
            .copy_from_slice(&split.to_ne_bytes());
        let part = |function, blocks: usize| Dispatch {
            function,
            grid: [blocks as u32, 1, 1],
            block: [WIDE_BLOCK as u32, 1, 1],
            arguments: &arguments,
            ..whole
        };
        run(part(wide, split.div_ceil(WIDE_RUN * WIDE_BLOCK)))?;
        if split < len {
            run(part(plain, 1))
        } else {
            Ok(())
        }
    }

    /// The offset of each of a kernel's parameters in its arguments. A graph takes a cooperative
    /// launch only with a pointer to each, and the driver chooses where tensor maps go.
    pub(super) fn starts(kernel: &Kernel) -> impl Iterator<Item = usize> {
        let all = (kernel.id.1).get_or_init(|| {
            let module = kernel.module.ptx.ok().and_then(parse_once);
            let entry = module.and_then(|module| module.function(kernel.entry));
            entry
                .iter()
                .flat_map(|entry| entry.parameter_offsets())
                .collect()
        });
        all[..all.len() - kernel.maps].iter().copied()
    }

    /// Launches with a pointer to each argument, and then to each tensor map, for the driver to lay
    /// out. This form also supports cooperative and early launches.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    pub(super) unsafe fn launch_with_pointers(
        &self,
        driver: &Driver,
        stream: CUstream,
        starts: impl Iterator<Item = usize>,
        maps: &[CUtensorMap],
        start: Start,
    ) -> Result<()> {
        let pointer = |start| {
            self.arguments
                .as_ptr()
                .wrapping_add(start)
                .cast_mut()
                .cast()
        };
        let maps = maps.iter().map(|map| (&raw const *map).cast_mut().cast());
        let mut pointers: SmallVec<[*mut c_void; 32]> = starts.map(pointer).chain(maps).collect();
        let (function, [gx, gy, gz], [bx, by, bz]) = (self.function.0, self.grid, self.block);
        let (shared, arguments) = (self.shared_bytes, pointers.as_mut_ptr());
        let mut early = CUlaunchAttribute {
            id: CUlaunchAttributeID::PROGRAMMATIC_STREAM_SERIALIZATION,
            ..Default::default()
        };
        early.value.programmaticStreamSerializationAllowed = 1;
        let config = CUlaunchConfig {
            gridDimX: gx,
            gridDimY: gy,
            gridDimZ: gz,
            blockDimX: bx,
            blockDimY: by,
            blockDimZ: bz,
            sharedMemBytes: shared,
            hStream: stream,
            attrs: &raw mut early,
            numAttrs: 1,
        };
        // SAFETY: the caller's promise.
        unsafe {
            match start {
                Start::Cooperative => call!(driver.cuLaunchCooperativeKernel(
                    function, gx, gy, gz, bx, by, bz, shared, stream, arguments
                )),
                Start::Usual => call!(driver.cuLaunchKernel(
                    function,
                    gx,
                    gy,
                    gz,
                    bx,
                    by,
                    bz,
                    shared,
                    stream,
                    arguments,
                    null_mut()
                )),
                Start::Early => {
                    call!(driver.cuLaunchKernelEx(&config, function, arguments, null_mut()))
                }
            }
        }
    }

    /// # Safety
    /// The arguments are the function's, and what they point to stays valid until it has run.
    #[inline(always)]
    pub(super) unsafe fn launch(&self, driver: &Driver, stream: CUstream) -> Result<()> {
        let (function, [gx, gy, gz], [bx, by, bz]) = (self.function.0, self.grid, self.block);
        let (shared, mut size) = (self.shared_bytes, self.arguments.len());
        let mut extra = [
            CU_LAUNCH_PARAM_BUFFER_POINTER,
            self.arguments.as_ptr().cast_mut().cast(),
            CU_LAUNCH_PARAM_BUFFER_SIZE,
            (&raw mut size).cast(),
            CU_LAUNCH_PARAM_END,
        ];
        let extra = extra.as_mut_ptr();
        // SAFETY: the caller's promise.
        unsafe {
            call!(driver.cuLaunchKernel(
                function,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                shared,
                stream,
                null_mut(),
                extra
            ))
        }
    }
}
