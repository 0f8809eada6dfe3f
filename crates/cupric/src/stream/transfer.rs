//! Making, filling and copying buffers.

use bytemuck::Pod;

use super::{Command, Stream, Word};
use crate::memory::{Mode, Region, byte_size, out_of_memory};
use crate::{AsView, AsViewMut, Buffer, Error, Result};

/// Up to this size, copying the data aside is cheaper than waiting until the stream has read it.
const MOST_BYTES_SET_ASIDE: usize = 64 << 10;

impl Stream {
    /// A buffer with unspecified contents, for an output that will be wholly written.
    pub fn alloc<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::allocate(self, len)
    }

    /// A buffer of zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.filled(len, T::zeroed())
    }

    /// A buffer with `len` copies of a value.
    pub fn filled<T: Pod>(&self, len: usize, value: T) -> Result<Buffer<T>> {
        let mut buffer = self.alloc(len)?;
        self.fill(value, &mut buffer).map(|()| buffer)
    }

    /// A buffer with a copy of host data, which is free to change once this returns.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.alloc(data.len())?;
        self.upload_into(data, &mut buffer).map(|()| buffer)
    }

    /// Sets every element to a value.
    pub fn fill<T: Pod>(&self, value: T, mut to: impl AsViewMut<T>) -> Result<()> {
        let region = self.own("fill", "to", to.as_view_mut().region)?;
        let (pattern, to, bytes) = (bytemuck::bytes_of(&value), region.address(), region.len);
        if bytes == 0 {
            return Ok(());
        }
        let mut command = match Word::of(pattern, to) {
            Some(word) => Command::Set {
                to,
                count: bytes / word.width,
                word,
            },
            None => {
                self.overwrite(
                    region,
                    &mut Command::Write {
                        to,
                        data: pattern.into(),
                    },
                )?;
                Command::Repeat {
                    to,
                    period: pattern.len(),
                    bytes,
                }
            }
        };
        // The first `Repeat` loads a module.
        self.device()
            .with_memory(|| self.overwrite(region, &mut command))
    }

    /// Copies host data into a buffer of the same length. The data is free to change once this returns.
    pub fn upload_into<T: Pod>(&self, from: &[T], mut to: impl AsViewMut<T>) -> Result<()> {
        let view = to.as_view_mut();
        same_length("upload_into", from.len(), view.len())?;
        let region = self.own("upload_into", "to", view.region)?;
        let (data, to) = (bytemuck::cast_slice::<T, u8>(from), region.address());
        match data.len() {
            0 => Ok(()),
            1..=MOST_BYTES_SET_ASIDE => self.overwrite(
                region,
                &mut Command::Write {
                    to,
                    data: data.into(),
                },
            ),
            bytes => {
                let from = data.as_ptr().expose_provenance() as u64;
                let outcome = self.overwrite(region, &mut Command::Copy { from, to, bytes });
                outcome.and(self.queue.wait_idle())
            }
        }
    }

    /// Waits for a buffer's contents, and gives them to the host.
    pub fn download<T: Pod>(&self, from: impl AsView<T>) -> Result<Vec<T>> {
        let view = from.as_view();
        let bytes = byte_size::<T>(view.len())?;
        let data = bytemuck::try_zeroed_vec(view.len());
        let mut data =
            data.map_err(|()| out_of_memory("the host", bytes, crate::cpu::free_memory()))?;
        self.download_into(view, &mut data).map(|()| data)
    }

    /// Waits for a buffer's contents, and copies them into a host slice of the same length.
    ///
    /// It reports what [`synchronize`](Self::synchronize) would, and any panic that the contents
    /// depend on. The slice is then left as it was.
    pub fn download_into<T: Pod>(&self, from: impl AsView<T>, to: &mut [T]) -> Result<()> {
        let view = from.as_view();
        same_length("download_into", view.len(), to.len())?;
        let region = self.own("download", "from", view.region)?;
        let accesses = [region.access(Mode::Read)];
        // The wait comes first, since the driver would otherwise block with our locks held.
        let lineage = region.lineage()?;
        // SAFETY: nothing is touched.
        unsafe { self.queue.submit(&mut Command::Nothing, &accesses) }?;
        self.synchronize().and_then(|()| lineage.check())?;
        if region.len == 0 {
            return Ok(());
        }
        let (from, to) = (region.address(), to.as_mut_ptr().expose_provenance() as u64);
        // SAFETY: the slice has the region's size, and stays borrowed until the copy has run.
        let outcome = unsafe {
            self.queue.submit(
                &mut Command::Copy {
                    from,
                    to,
                    bytes: region.len,
                },
                &accesses,
            )
        };
        outcome.and(self.synchronize())
    }

    /// Copies between two buffers of the same length.
    pub fn copy<T: Pod>(&self, from: impl AsView<T>, mut to: impl AsViewMut<T>) -> Result<()> {
        let (from, to) = (from.as_view(), to.as_view_mut());
        same_length("copy", from.len(), to.len())?;
        let (from, to) = (
            self.own("copy", "from", from.region)?,
            self.own("copy", "to", to.region)?,
        );
        if to.len == 0 {
            return Ok(());
        }
        let mut command = Command::Copy {
            from: from.address(),
            to: to.address(),
            bytes: to.len,
        };
        // SAFETY: the command touches these two regions, which the borrows keep apart.
        unsafe {
            self.queue.submit(
                &mut command,
                &[from.access(Mode::Read), to.access(Mode::Overwrite)],
            )
        }
    }

    fn overwrite(&self, region: Region<'_>, command: &mut Command) -> Result<()> {
        // SAFETY: each caller's command writes this region, from memory that outlasts it.
        unsafe {
            self.queue
                .submit(command, &[region.access(Mode::Overwrite)])
        }
    }

    /// Refuses memory that this stream's device cannot reach.
    #[inline]
    pub(crate) fn own<'a>(&self, call: &str, name: &str, region: Region<'a>) -> Result<Region<'a>> {
        let (here, there) = (self.device(), region.device());
        if here == there {
            return Ok(region);
        }
        Err(Error::invalid(format!(
            "{call}: `{name}` is on {there}, but the stream is on {here}"
        )))
    }
}

fn same_length(call: &str, from: usize, to: usize) -> Result<()> {
    if from == to {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{call}: `from` has {from} elements but `to` has {to}; they must be equal"
    )))
}
