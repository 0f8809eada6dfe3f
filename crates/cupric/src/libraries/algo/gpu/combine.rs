//! Scans and reductions.

use bytemuck::Pod;
use cupric_ops::algo::operator::Combine;
use cupric_ops::algo::reduce::{self, CHUNK, SHORT};
use cupric_ops::algo::{chain, scan};

use crate::algo::operator::{Form, Kernels, Task};
use crate::algo::shipped::sum_f32::{chunks, segments};
use crate::{Launch, Result, Stream, View, ViewMut};

pub(in crate::libraries::algo) fn combine<T: Pod, O: Combine<T>>(
    kernels: Kernels<T, O>,
    Task {
        stream,
        form,
        x,
        out,
    }: Task<'_, T>,
) -> Result<()> {
    let bits = kernels.bits;
    match form {
        Form::Scan { is_inclusive } => {
            let tiles = x.len().div_ceil(scan::tile(size_of::<T>()));
            let mut states = stream.zeros(chain::state_words(tiles, O::USED_BYTES))?;
            let launch = stream.grid(tiles, scan::THREADS);
            let launch = launch.shared_bytes(scan::shared_bytes(size_of::<T>()));
            (kernels.scan)(launch, bits, is_inclusive, x, out, states.view_mut())
        }
        Form::Reduce if x.len() <= CHUNK => (kernels.chunks)(warps(stream, 1), bits, x, None, out),
        Form::Reduce => {
            let mut totals = stream.alloc(x.len().div_ceil(CHUNK))?;
            (kernels.chunks)(
                warps(stream, totals.len()),
                bits,
                x,
                None,
                totals.view_mut(),
            )?;
            let x = totals.view();
            combine(
                kernels,
                Task {
                    stream,
                    form,
                    x,
                    out,
                },
            )
        }
        Form::Segments { offsets } => {
            let mut totals = stream.alloc(x.len() / CHUNK)?;
            let launch = warps(stream, totals.len());
            (kernels.chunks)(launch, bits, x, Some(offsets), totals.view_mut())?;
            let (launch, in_warp) = segment_launch(stream, x.len(), out.len());
            (kernels.segments)(launch, bits, in_warp, [x, totals.view()], offsets, out)
        }
    }
}

/// Sums all of `x`, or its segments, in `f64`.
pub(in crate::libraries::algo) fn sum_f32(
    stream: &Stream,
    x: View<'_, f32>,
    offsets: Option<View<'_, usize>>,
    out: ViewMut<'_, f32>,
) -> Result<()> {
    if let Some(offsets) = offsets {
        let mut totals = stream.alloc(x.len() / CHUNK)?;
        chunks::<f32, f64>(warps(stream, totals.len()), x, Some(offsets), &mut totals)?;
        let (launch, in_warp) = segment_launch(stream, x.len(), out.len());
        return segments(launch, in_warp, x, &totals, offsets, out);
    }
    if x.len() <= CHUNK {
        return chunks::<f32, f32>(warps(stream, 1), x, None, out);
    }
    let mut totals = stream.alloc(x.len().div_ceil(CHUNK))?;
    chunks::<f32, f64>(warps(stream, totals.len()), x, None, &mut totals)?;
    while totals.len() > CHUNK {
        let mut fewer = stream.alloc(totals.len().div_ceil(CHUNK))?;
        chunks::<f64, f64>(warps(stream, fewer.len()), &totals, None, &mut fewer)?;
        totals = fewer;
    }
    chunks::<f64, f32>(warps(stream, 1), &totals, None, out)
}

/// The launch, and the segments for each warp. A warp reduces long segments one after another, so
/// the longer they are, the fewer each warp gets.
fn segment_launch(stream: &Stream, elements: usize, segments: usize) -> (Launch<'_>, usize) {
    let in_warp = (32 * SHORT / (elements / segments).max(1)).clamp(1, 32);
    (warps(stream, segments.div_ceil(in_warp)), in_warp)
}

fn warps(stream: &Stream, count: usize) -> Launch<'_> {
    stream.grid(count.div_ceil(reduce::THREADS / 32), reduce::THREADS)
}
