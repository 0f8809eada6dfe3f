//! Softmax along any axis.

use super::element::with_element;
use super::job::DnnCall;
use super::kernels::share::LOADS;
use super::kernels::softmax::{self as kernels, BLOCK, Teams};
use super::layout::{around, order_of};
use super::{Dnn, Element};
use crate::command::MAX_RANK;
use crate::library::{AnyRank, AnyRankMut, CallScope, SameRank};
use crate::memory::argument;
use crate::{IntoView, Launch, Result, View, ViewMut};

/// The number of threads that keeps a GPU busy.
const MIN_THREADS: usize = 1 << 17;
/// The fewest elements worth a block on the CPU, where one core runs each block.
const CPU_BLOCK_ELEMENTS: usize = 1 << 12;

impl Dnn {
    /// `y = eˣ / Σ eˣ`, with the sum along one axis. Large elements do not overflow, and a single +∞ gets
    /// all the weight. A row with a NaN, with several +∞ or with only -∞ gives NaN.
    #[doc(alias = "cudnnSoftmaxForward")]
    pub fn softmax<'a, T: Element, A: SameRank<B>, B>(
        &self,
        axis: usize,
        x: impl IntoView<AnyRank<'a, T, A>>,
        y: impl IntoView<AnyRankMut<'a, T, B>>,
    ) -> Result<()> {
        let _scope = CallScope::enter();
        let (job, x, y) = (
            self.job("softmax"),
            argument!(softmax, x),
            argument!(softmax, y),
        );
        job.expect(("y", y.shape()), ("`x` is", x.shape()))?;
        let (shape, order) = arrange(job, axis, &y)?;
        let (x, y) = (x.padded, y.padded);
        if y.is_empty() {
            return Ok(());
        }
        let (x, mut y) = (job.input("x", x, order)?, job.output("y", y, order)?);
        let ((launch, teams), from, to) = (self.teams(shape), x.view().region, y.view_mut().region);
        with_element!(T::DTYPE, E => kernels::forward::<E>(launch, teams, View::new(from), ViewMut::new(to)))?;
        y.finish()
    }

    /// Computes the gradient `dx` of a softmax's input, from its result `y` and the gradient `dy`.
    #[doc(alias = "cudnnSoftmaxBackward")]
    pub fn softmax_backward<'a, T: Element, A: SameRank<B> + SameRank<C>, B, C>(
        &self,
        axis: usize,
        y: impl IntoView<AnyRank<'a, T, A>>,
        dy: impl IntoView<AnyRank<'a, T, B>>,
        dx: impl IntoView<AnyRankMut<'a, T, C>>,
    ) -> Result<()> {
        let _scope = CallScope::enter();
        let (job, y, dy, dx) = (
            self.job("softmax_backward"),
            argument!(softmax_backward, y),
            argument!(softmax_backward, dy),
            argument!(softmax_backward, dx),
        );
        job.expect(("dy", dy.shape()), ("`y` is", y.shape()))?;
        job.expect(("dx", dx.shape()), ("`y` is", y.shape()))?;
        let (shape, order) = arrange(job, axis, &dx)?;
        let (y, dy, dx) = (y.padded, dy.padded, dx.padded);
        if dx.is_empty() {
            return Ok(());
        }
        let (y, dy) = (job.input("y", y, order)?, job.input("dy", dy, order)?);
        let mut dx = job.output("dx", dx, order)?;
        let (launch, teams) = self.teams(shape);
        let (from, to) = ([y.view().region, dy.view().region], dx.view_mut().region);
        with_element!(T::DTYPE, E => {
            let [y, dy] = from.map(View::new);
            kernels::backward::<E>(launch, teams, y, dy, ViewMut::new(to))
        })?;
        dx.finish()
    }

    fn teams(&self, [outer, len, inner]: [usize; 3]) -> (Launch<'_>, Teams) {
        let (width, team, block) = if self.gpu.is_some() {
            let width = inner.next_power_of_two().min(32);
            let team = |share| len.div_ceil(share).next_power_of_two().min(BLOCK / width);
            // More elements per thread amortise a thread's set-up, provided that enough threads are left to
            // fill a GPU, and enough neighbouring threads to load whole 32-byte sectors.
            let is_large = outer * len * inner >= MIN_THREADS * 4 * LOADS;
            let least = if is_large {
                (8 / width).min(team(LOADS))
            } else {
                team(LOADS)
            };
            (width, team(4 * LOADS).max(least), BLOCK)
        } else {
            (
                1,
                1,
                CPU_BLOCK_ELEMENTS
                    .div_ceil(len)
                    .max(inner.min(16))
                    .min(BLOCK),
            )
        };
        let teams = Teams {
            len,
            inner,
            width_bits: width.ilog2(),
            team_bits: team.ilog2(),
        };
        (
            self.stream
                .grid((outer * inner).div_ceil(block / team), block),
            teams,
        )
    }
}

/// Returns the `[outer, len, inner]` lengths around `axis`, and the memory order of the output's axes, in
/// which all operands are staged.
fn arrange<T: Element, R>(
    job: DnnCall<'_>,
    axis: usize,
    output: &AnyRankMut<'_, T, R>,
) -> Result<([usize; 3], [usize; MAX_RANK])> {
    let rank = output.shape().len();
    if axis >= rank {
        return job.refuse(format!("there is no axis {axis} in a view of rank {rank}"));
    }
    let (axis, order) = (MAX_RANK - rank + axis, order_of(output.padded.strides()));
    Ok((around(axis, output.padded.shape(), order), order))
}
