//! What every layer call does: check shapes, stage strided or misaligned views in contiguous copies, and pick
//! a back end.

use bytemuck::Pod;

use super::task::{ALIGNMENT, PoolGradient, Problem};
use super::{Dnn, Layout, cpu, direct};
use crate::library::{Access, Axes, Extents, Input, Output};
use crate::runtime::Region;
use crate::{Error, Result, Strided, StridedMut};

#[derive(Clone, Copy)]
pub(super) struct DnnCall<'a> {
    dnn: &'a Dnn,
    name: &'static str,
}

impl Dnn {
    pub(super) fn job(&self, name: &'static str) -> DnnCall<'_> {
        DnnCall { dnn: self, name }
    }
}

impl<'a> DnnCall<'a> {
    pub(super) fn named<R>(self, outcome: Result<R>) -> Result<R> {
        outcome.map_err(|error| error.context(self.name))
    }

    pub(super) fn refuse<R>(self, reason: String) -> Result<R> {
        self.named(Err(Error::invalid(reason)))
    }

    /// Checks that an operand has the expected shape. `source` is what the expected shape comes from, as in
    /// "`x` is".
    pub(super) fn expect<S: AsRef<[usize]>>(
        self,
        (name, shape): (&str, S),
        (source, expected): (&str, S),
    ) -> Result<()> {
        let (shape, expected) = (shape.as_ref(), expected.as_ref());
        if shape == expected {
            return Ok(());
        }
        let (shape, expected) = (Extents(shape), Extents(expected));
        self.refuse(format!(
            "`{name}` is {shape} but {source} {expected}; they must be equal"
        ))
    }

    pub(super) fn per_channel(self, name: &str, len: usize, channels: usize) -> Result<()> {
        if len == channels {
            Ok(())
        } else {
            self.refuse(format!(
                "`{name}` has {len} elements, but needs one for each of {channels} channels"
            ))
        }
    }

    pub(super) fn layout(self, views: &[Axes<4>]) -> Layout {
        match self.dnn.gpu {
            Some(_) => Layout::nearest(views),
            None => Layout::ChannelsLast,
        }
    }

    /// Stages an input so that it is aligned, and contiguous with its axes in `order`. It is copied only if
    /// need be.
    pub(super) fn input<T: Pod, const RANK: usize>(
        self,
        name: &str,
        view: Strided<'a, T, RANK>,
        order: [usize; RANK],
    ) -> Result<Input<'a, T, RANK>> {
        let view = view.permute(order)?;
        let suits = self.is_aligned(name, view.region)? && view.is_packed();
        Input::new(&self.dnn.stream, view, suits)
    }

    /// Like [`input`](Self::input), for elements that are all written.
    pub(super) fn output<T: Pod, const RANK: usize>(
        self,
        name: &str,
        view: StridedMut<'a, T, RANK>,
        order: [usize; RANK],
    ) -> Result<Output<'a, T, RANK>> {
        let view = view.permute(order)?;
        let suits = self.is_aligned(name, view.region)? && view.is_packed();
        Output::overwritten(&self.dnn.stream, view, suits)
    }

    /// Like [`input`](Self::input), for elements that are read and written.
    pub(super) fn updated<T: Pod, const RANK: usize>(
        self,
        name: &str,
        view: StridedMut<'a, T, RANK>,
        order: [usize; RANK],
    ) -> Result<Output<'a, T, RANK>> {
        let view = view.permute(order)?;
        let suits = self.is_aligned(name, view.region)? && view.is_packed();
        Output::updated(&self.dnn.stream, view, suits)
    }

    /// Whether a region is aligned to [`ALIGNMENT`]. Fails for memory that the device cannot reach.
    fn is_aligned(self, name: &str, region: Region<'_>) -> Result<bool> {
        let device = self.dnn.stream.device();
        if region.is_reached_by(device) {
            Ok(region.address().is_multiple_of(ALIGNMENT))
        } else {
            Err(region.out_of_reach(device, &format!("{}: `{name}`", self.name)))
        }
    }

    /// # Safety
    /// The operands are those that the problem describes.
    pub(super) unsafe fn convolve(self, problem: Problem, operands: &[Access<'_>]) -> Result<()> {
        let (dnn, name) = (self.dnn, self.name);
        if problem.is_direct(dnn.gpu.is_some()) {
            let output = operands[problem.pass as usize].region;
            return direct::convolve(&dnn.stream, &problem, operands, output);
        }
        // SAFETY: the caller's promise.
        unsafe {
            match &dnn.gpu {
                Some(gpu) => gpu.convolve(dnn, name, problem, operands),
                None => (dnn.stream).call(name, operands, move |call| cpu::convolve(problem, call)),
            }
        }
    }

    /// # Safety
    /// The operands are those that the task describes.
    pub(super) unsafe fn pool_backward(
        self,
        task: PoolGradient,
        operands: &[Access<'_>],
    ) -> Result<()> {
        let (stream, name) = (&self.dnn.stream, self.name);
        // SAFETY: the caller's promise.
        unsafe {
            match &self.dnn.gpu {
                Some(gpu) => gpu.pool_backward(stream, name, task, operands),
                None => stream.call(name, operands, move |call| cpu::pool_backward(task, call)),
            }
        }
    }
}
