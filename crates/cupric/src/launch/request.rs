//! Checks a launch, and submits it.

use cupric_kernel::Dim3;
use cupric_ptx::specialise::BufferArgument;

use super::{Extent, Geometry, Launch};
use crate::backend::{Backend, cpu, cuda};
use crate::command::{Arguments, Code, Command, Kernel, KernelLaunch, Map, Start};
use crate::runtime::{Access, Mode, capture};
use crate::{Error, Result};

pub(super) struct Request<'a> {
    pub(super) launch: &'a Launch<'a>,
    pub(super) kernel: &'static Kernel,
    pub(super) arguments: &'a [u8],
    pub(super) accesses: &'a [Access<'a>],
    /// Extra requirements, each with the index of its access.
    pub(super) requirements: &'a [(usize, Requirement)],
    pub(super) lengths: Lengths,
}

#[derive(Clone, Copy)]
pub(crate) enum Requirement {
    Cooperative,
    /// An optional buffer that is `None`, and so has no access. The index is that of the next
    /// access.
    Absent,
    /// The threads that a `Tile` needs, along `x` and `y`.
    Threads([usize; 2]),
    Constant {
        len: usize,
        capacity: usize,
    },
    Map(Map),
}

#[derive(Clone, Copy)]
pub(super) struct Lengths {
    /// The shortest length among the slices and `Out`s.
    pub(super) shortest: usize,
    pub(super) longest_out: usize,
    /// The most columns and the most rows of any `Out2`.
    pub(super) largest_out2: [usize; 2],
    /// The bitwise OR of all buffers' addresses, to test their alignment.
    pub(super) address_bits: usize,
}

impl Request<'_> {
    /// # Safety
    /// The arguments are the kernel's, and the accesses those of its buffers.
    pub(super) unsafe fn submit(&self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.try_submit() }.map_err(|error| self.kernel.add_context(error))
    }

    #[inline]
    unsafe fn try_submit(&self) -> Result<()> {
        let (stream, kernel) = (self.launch.stream, self.kernel);
        let (device, mut constants, mut maps) = (stream.device(), Vec::new(), Vec::new());
        let shared_bytes = self.shared_bytes()?;
        let mut geometry = self.geometry(shared_bytes)?;
        for (index, access) in self.accesses.iter().enumerate() {
            if !access.region.is_reached_by(device) {
                let name = self.name(index);
                return Err(access.region.out_of_reach(device, &format!("`{name}`")));
            }
            if access.mode != Mode::Read {
                self.check_apart(index)?;
            }
        }
        let code = self.code()?;
        let is_cooperative = self
            .requirements
            .iter()
            .any(|(_, requirement)| matches!(requirement, Requirement::Cooperative));
        if is_cooperative {
            self.fit_all_blocks(&mut geometry, code, shared_bytes)?;
        }
        for &(index, requirement) in self.requirements {
            self.apply_requirement(index, requirement, &geometry, &mut constants, &mut maps)?;
        }
        if geometry.threads == 0 {
            return Ok(());
        }
        let start = if is_cooperative {
            Start::Cooperative
        } else if self.launch.is_early && kernel.maps > 0 && !capture::is_capturing() {
            Start::Early
        } else {
            Start::Usual
        };
        let (single_below, wide_len) = self.element_wise_lengths(&geometry);
        let [columns, rows] = self.lengths.largest_out2;
        let buffers = (self.accesses.iter()).filter(|_| kernel.may_specialise || !device.is_gpu());
        let mut command = Command::Kernel(KernelLaunch {
            kernel,
            code,
            grid: geometry.grid.map(|blocks| blocks as u32),
            block: geometry.block.map(|threads| threads as u32),
            shared_bytes,
            start,
            arguments: Arguments::from_slice(self.arguments),
            single_below,
            covers_out2: columns <= geometry.along(0)
                && rows <= geometry.along(1) * geometry.along(2),
            wide_len,
            constants,
            buffers: buffers.map(Access::as_argument).collect(),
            maps,
        });
        // SAFETY: the kernel reaches memory only through the buffers that it was given.
        unsafe { stream.queue.submit(&mut command, self.accesses) }
    }

    #[inline]
    fn code(&self) -> Result<Code> {
        let (device, kernel) = (self.launch.stream.device(), self.kernel);
        Ok(match device.backend() {
            Backend::Cpu(cores) => Code::Cpu(kernel.cpu_entries.best(cores.is_checked)),
            Backend::Cuda(context) => Code::Cuda(match context.known_entries(kernel) {
                Some(entries) => entries,
                None => device
                    .check_usable()
                    .and_then(|()| device.with_memory(|| context.load_entries(kernel)))?,
            }),
        })
    }

    #[inline]
    fn geometry(&self, shared_bytes: usize) -> Result<Geometry> {
        let Kernel { block, cluster, .. } = *self.kernel;
        let extent = match (self.launch.extent, block) {
            (Extent::Persistent { max_blocks }, Some(block)) => Extent::Grid {
                blocks: self.persistent_grid(max_blocks, block, shared_bytes)?,
                threads: block.into(),
            },
            (extent, _) => extent,
        };
        let geometry = Geometry::new(&extent, block);
        match cluster {
            Some(cluster) => geometry.and_then(|geometry| geometry.in_clusters(extent, cluster)),
            None => geometry,
        }
        .map_err(Error::invalid)
    }

    fn persistent_grid(
        &self,
        max_blocks: usize,
        block: [usize; 3],
        shared_bytes: usize,
    ) -> Result<Dim3> {
        let (device, [x, y, z]) = (
            self.launch.stream.device(),
            self.kernel.cluster.unwrap_or([1; 3]),
        );
        let room = match (self.code()?, device.context()) {
            (Code::Cuda(entries), Some(context)) => {
                context.clusters_at_once(self.kernel, entries, block, shared_bytes)?
            }
            _ => device.properties().multiprocessors.max(2),
        };
        // If not even one cluster fits, ask for one anyway: the launch's error says why.
        let clusters = max_blocks.div_ceil(x * y * z).min(room.max(1));
        Ok([clusters * x, y, z].into())
    }

    /// The name of the parameter that an access is for.
    fn name(&self, access: usize) -> &'static str {
        let is_absent = |(next, requirement): &&(usize, Requirement)| {
            matches!(requirement, Requirement::Absent) && *next <= access
        };
        let buffers = self.kernel.buffers.iter();
        let mut names = buffers.flat_map(|&(name, count)| std::iter::repeat_n(name, count));
        let absent = self.requirements.iter().filter(is_absent).count();
        names.nth(access + absent).unwrap_or_default()
    }

    fn shared_bytes(&self) -> Result<usize> {
        let (device, added) = (self.launch.stream.device(), self.launch.shared_bytes);
        if added > 0 && !self.kernel.has_shared_slice {
            return Err(Error::invalid(
                "the launch adds shared memory, but it has no `SharedSlice`",
            ));
        }
        let bytes = self.kernel.shared_bytes.saturating_add(added);
        let room = device
            .properties()
            .max_shared_bytes
            .saturating_sub(self.kernel.reserved_shared_bytes());
        if bytes > room {
            return Err(Error::invalid(format!(
                "it needs {bytes} bytes of shared memory, but a block on {device} has {room}"
            )));
        }
        Ok(bytes)
    }

    fn fit_all_blocks(
        &self,
        geometry: &mut Geometry,
        code: Code,
        shared_bytes: usize,
    ) -> Result<()> {
        let (device, threads) = (self.launch.stream.device(), geometry.block.iter().product());
        let multiprocessors = device.properties().multiprocessors;
        let (room, best) = match (code, device.context()) {
            (Code::Cuda(entries), Some(context)) => {
                let each = cuda::Function::of_entries(context, entries)
                    .active_blocks(threads as i32, shared_bytes)?;
                (each as usize * multiprocessors, usize::MAX)
            }
            _ => (cpu::max_resident_blocks(threads), multiprocessors.max(2)),
        };
        if let Extent::Over(Dim3 { y: 1, z: 1, .. }) = self.launch.extent
            && room > 0
        {
            geometry.grid[0] = geometry.grid[0].min(room).min(best);
            geometry.threads = geometry.grid[0] * threads;
        }
        match geometry.threads / threads {
            blocks if blocks > room => Err(Error::invalid(format!(
                "its `Grid` needs all {blocks} blocks at once, but {device} runs only {room} of this size"
            ))),
            _ => Ok(()),
        }
    }

    /// Fails if a written buffer overlaps another argument. Borrowing rules this out, except where
    /// two buffers name the same foreign memory.
    #[inline]
    fn check_apart(&self, written: usize) -> Result<()> {
        let region = &self.accesses[written].region;
        let mut others = self.accesses.iter().enumerate();
        match others.find(|(other, access)| *other != written && access.region.overlaps(region)) {
            None => Ok(()),
            Some((other, _)) => Err(Error::invalid(format!(
                "`{}` and `{}` overlap, and one is written",
                self.name(other),
                self.name(written)
            ))),
        }
    }

    fn apply_requirement(
        &self,
        index: usize,
        requirement: Requirement,
        geometry: &Geometry,
        constants: &mut Vec<BufferArgument>,
        maps: &mut Vec<Map>,
    ) -> Result<()> {
        let Some(access) = self.accesses.get(index) else {
            return Ok(());
        };
        let name = || self.name(index);
        let has = Dim3::from([0, 1, 2].map(|axis| geometry.along(axis)));
        match requirement {
            Requirement::Threads([x, y])
                if has.x < x || has.y < y || has.z > 1 || (has.z == 0 && x > 0) =>
            {
                Err(Error::invalid(format!(
                    "the tiles of `{}` need ({x},{y},1) threads, but the launch has {has}",
                    name()
                )))
            }
            Requirement::Constant { len, capacity } if len > capacity => {
                Err(Error::invalid(format!(
                    "`{}` has {len} elements, but its constant memory holds {capacity}",
                    name()
                )))
            }
            Requirement::Constant { .. } => {
                constants.push(access.as_argument());
                Ok(())
            }
            Requirement::Map(map) => {
                maps.push(map);
                map.check(self.arguments).map_err(|problem| {
                    Error::invalid(format!("`{}` cannot be a tensor map: {problem}", name()))
                })
            }
            Requirement::Threads(_) | Requirement::Cooperative | Requirement::Absent => Ok(()),
        }
    }

    /// Computes [`KernelLaunch::single_below`] and [`KernelLaunch::wide_len`].
    #[inline]
    fn element_wise_lengths(&self, geometry: &Geometry) -> (usize, usize) {
        let Lengths {
            shortest,
            longest_out,
            address_bits,
            ..
        } = self.lengths;
        if geometry.along(0) != geometry.threads || longest_out > geometry.threads {
            return (0, 0);
        }
        let is_wide = matches!(self.launch.extent, Extent::Over(_))
            && self.kernel.block.is_none()
            && shortest == longest_out
            && address_bits.is_multiple_of(16);
        (
            shortest.min(longest_out),
            if is_wide { shortest } else { 0 },
        )
    }
}
