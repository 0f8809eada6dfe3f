//! Gathers a launcher's arguments, checks them, and submits the launch.

#![allow(missing_docs)]

use bytemuck::{NoUninit, Pod};
use cupric_kernel::entry::{Header, Shape};
use smallvec::SmallVec;

use super::generated::{BufferArgument, Kernel};
use super::geometry::Geometry;
use super::{Arguments, Code, Extent, KernelLaunch, Launch};
use crate::device::Backend;
use crate::memory::{Access, Mode, Region};
use crate::stream::Command;
use crate::{Error, Result, View, ViewMut, ViewMut2};

/// Each block keeps where to report a panic in shared memory.
const RESERVED_SHARED_BYTES: usize = 16;

pub struct Call<'a> {
    launch: Launch<'a>,
    kernel: &'static Kernel,
    arguments: Arguments,
    accesses: SmallVec<[Access<'a>; 6]>,
    /// One for each access.
    buffers: SmallVec<[(&'static str, Role); 6]>,
}

#[derive(Clone, Copy)]
enum Role {
    Slice {
        len: usize,
    },
    Out {
        len: usize,
    },
    /// With the threads that it needs along `x` and `y`.
    Tile {
        threads: [usize; 2],
    },
    Constant {
        len: usize,
        most: usize,
    },
    Other,
}

impl<'a> Call<'a> {
    #[inline]
    pub fn new(launch: Launch<'a>, kernel: &'static Kernel) -> Self {
        let arguments = Arguments::from_slice(&[0; size_of::<Header>()]);
        Self {
            launch,
            kernel,
            arguments,
            accesses: SmallVec::new(),
            buffers: SmallVec::new(),
        }
    }

    #[inline]
    pub fn value<T: NoUninit>(&mut self, value: &T) {
        const {
            assert!(
                align_of::<T>() <= 16,
                "a kernel's argument can be aligned to at most 16 bytes"
            )
        };
        if size_of::<T>() > 0 {
            while !self.arguments.len().is_multiple_of(align_of::<T>()) {
                self.arguments.push(0);
            }
            self.arguments.extend_from_slice(bytemuck::bytes_of(value));
        }
    }

    #[inline]
    pub fn slice<T: Pod>(&mut self, name: &'static str, view: View<'a, T>) {
        let len = view.len();
        self.buffer(
            name,
            Role::Slice { len },
            view.region,
            Mode::Read,
            flat(len),
        );
    }

    #[inline]
    pub fn constant<T: Pod, const N: usize>(&mut self, name: &'static str, view: View<'a, T>) {
        let len = view.len();
        self.buffer(
            name,
            Role::Constant { len, most: N },
            view.region,
            Mode::Read,
            flat(len),
        );
    }

    #[inline]
    pub fn out<T: Pod>(&mut self, name: &'static str, view: ViewMut<'a, T>) {
        let len = view.len();
        self.buffer(
            name,
            Role::Out { len },
            view.region,
            Mode::Update,
            flat(len),
        );
    }

    #[inline]
    pub fn cells<T: Pod>(&mut self, name: &'static str, view: ViewMut<'a, T>) {
        self.buffer(
            name,
            Role::Other,
            view.region,
            Mode::Update,
            flat(view.len()),
        );
    }

    #[inline]
    pub fn out2<T: Pod>(&mut self, name: &'static str, view: ViewMut2<'a, T>) {
        self.buffer(name, Role::Other, view.region, Mode::Update, view.shape);
    }

    #[inline]
    pub fn tile<T: Pod, const ROWS: usize, const COLUMNS: usize>(
        &mut self,
        name: &'static str,
        view: ViewMut2<'a, T>,
    ) {
        let threads = match view.region.len {
            0 => [0, 0],
            _ => [view.columns().div_ceil(COLUMNS), view.rows().div_ceil(ROWS)],
        };
        self.buffer(
            name,
            Role::Tile { threads },
            view.region,
            Mode::Update,
            view.shape,
        );
    }

    #[inline]
    fn buffer(
        &mut self,
        name: &'static str,
        role: Role,
        region: Region<'a>,
        mode: Mode,
        shape: Shape,
    ) {
        self.value(&[
            region.address() as usize,
            shape.columns,
            shape.rows,
            shape.stride,
        ]);
        let argument = (self.arguments.len() - size_of::<BufferArgument>()) as u16;
        self.accesses.push(Access {
            region,
            mode,
            argument,
        });
        self.buffers.push((name, role));
    }

    /// # Safety
    /// The arguments were added in the kernel's order, with its types and roles.
    pub unsafe fn launch(&mut self) -> Result<()> {
        let (stream, kernel) = (self.launch.stream, self.kernel);
        let named = |error: Error| error.context(format_args!("kernel `{}`", kernel.name));
        let geometry = self
            .check()
            .map_err(|reason| named(Error::invalid(reason)))?;
        if geometry.threads == 0 {
            return Ok(());
        }
        let device = stream.device();
        device.check_usable()?;
        let code = match device.backend() {
            Backend::Cpu(_) => Code::Cpu(kernel.cpu_entries.best()),
            Backend::Cuda(context) => Code::Cuda(
                device
                    .with_memory(|| context.entries(kernel))
                    .map_err(named)?,
            ),
        };
        let (single_below, wide_len) = self.element_wise_lengths(&geometry);
        let mut command = Command::Kernel(KernelLaunch {
            kernel,
            code,
            grid: geometry.grid.map(|blocks| blocks as u32),
            block: geometry.block.map(|threads| threads as u32),
            arguments: std::mem::take(&mut self.arguments),
            single_below,
            wide_len,
            constants: self.constants(),
        });
        // SAFETY: the kernel reaches memory only through the buffers that it was given.
        unsafe { stream.queue.submit(&mut command, &self.accesses) }.map_err(named)
    }

    #[inline]
    fn check(&self) -> Result<Geometry, String> {
        let device = self.launch.stream.device();
        let geometry = Geometry::new(self.launch.extent, self.kernel.block)?;
        let (shared, room) = (
            self.kernel.shared_bytes,
            device.properties().max_shared_bytes,
        );
        if shared + RESERVED_SHARED_BYTES > room {
            let room = room.saturating_sub(RESERVED_SHARED_BYTES);
            return Err(format!(
                "it needs {shared} bytes of shared memory, but a block on {device} has {room}"
            ));
        }
        if self.launch.shared_bytes > 0 {
            return Err("it has no shared memory that is sized at launch".into());
        }
        for (index, (access, &(name, role))) in self.accesses.iter().zip(&self.buffers).enumerate()
        {
            if !access.region.is_reached_by(device) {
                return Err(access
                    .region
                    .out_of_reach(device, &format!("`{name}`"))
                    .to_string());
            }
            if let Role::Constant { len, most } = role
                && len > most
            {
                return Err(format!(
                    "`{name}` has {len} elements, but its constant memory holds {most}"
                ));
            }
            let clashes = |other: &Access<'_>| {
                (access.mode, other.mode) != (Mode::Read, Mode::Read)
                    && access.region.overlaps(&other.region)
            };
            if let Some(other) = self.accesses[..index].iter().position(clashes) {
                return Err(format!(
                    "`{}` and `{name}` overlap, and one is written",
                    self.buffers[other].0
                ));
            }
            if let Role::Tile { threads: [x, y] } = role {
                let has = [0, 1, 2].map(|axis| geometry.along(axis));
                if has[0] < x || has[1] < y || has[2] > 1 || (has[2] == 0 && x > 0) {
                    let has = cupric_kernel::Dim3::from(has);
                    return Err(format!(
                        "the tiles of `{name}` need ({x},{y},1) threads, but the launch has {has}"
                    ));
                }
            }
        }
        Ok(geometry)
    }

    #[inline]
    fn constants(&self) -> Vec<(usize, usize)> {
        let buffers = self.accesses.iter().zip(&self.buffers);
        let constants = buffers.filter(|(_, (_, role))| matches!(role, Role::Constant { .. }));
        constants
            .map(|(access, _)| (access.argument.into(), access.region.len))
            .collect()
    }

    /// [`KernelLaunch::single_below`] and [`KernelLaunch::wide_len`].
    #[inline]
    fn element_wise_lengths(&self, geometry: &Geometry) -> (usize, usize) {
        let (mut shortest, mut longest_out) = (usize::MAX, 0);
        for (_, role) in &self.buffers {
            match *role {
                Role::Slice { len } => shortest = shortest.min(len),
                Role::Out { len } => {
                    (shortest, longest_out) = (shortest.min(len), longest_out.max(len))
                }
                Role::Tile { .. } | Role::Constant { .. } | Role::Other => {}
            }
        }
        if geometry.along(0) != geometry.threads || longest_out > geometry.threads {
            return (0, 0);
        }
        let is_wide = matches!(self.launch.extent, Extent::Over(_))
            && self.kernel.block.is_none()
            && shortest == longest_out
            && self
                .accesses
                .iter()
                .all(|access| access.region.address().is_multiple_of(16));
        (
            shortest.min(longest_out),
            if is_wide { shortest } else { 0 },
        )
    }
}

#[inline]
fn flat(len: usize) -> Shape {
    Shape {
        columns: len,
        rows: 1,
        stride: len,
    }
}
