//! Scans and reductions, chunk by chunk.

use bytemuck::Pod;
use cupric_ops::algo::operator::{Combine, Convert};
use rayon::prelude::*;

use super::{CHUNK, elements, elements_mut, queue};
use crate::algo::operator::{Form, Task};
use crate::library::Mode;
use crate::{Error, ErrorKind, Result, Stream, View, ViewMut};

pub(in crate::libraries::algo) fn combine<T: Pod + Send + Sync>(
    operator: impl Combine<T> + Send + Sync + 'static,
    Task {
        stream,
        form,
        x,
        out,
    }: Task<'_, T>,
) -> Result<()> {
    match form {
        Form::Scan { is_inclusive } => {
            let (inputs, outputs) = ([Some(x.region)], [Some((out.region, Mode::Overwrite))]);
            queue(stream, "scan", inputs, outputs, move |[x], [out]| {
                scan(operator, is_inclusive, elements(x), elements_mut(out));
                Ok(())
            })
        }
        Form::Reduce => queue_reduction::<T, T>(operator, stream, x, None, out),
        Form::Segments { offsets } => {
            queue_reduction::<T, T>(operator, stream, x, Some(offsets), out)
        }
    }
}

/// Reduces all of `x`, or its segments, with partial results of type `T`.
pub(in crate::libraries::algo) fn queue_reduction<
    X: Convert<T> + Send + Sync,
    T: Convert<X> + Send + Sync,
>(
    operator: impl Combine<T> + Send + Sync + 'static,
    stream: &Stream,
    x: View<'_, X>,
    offsets: Option<View<'_, usize>>,
    out: ViewMut<'_, X>,
) -> Result<()> {
    let (x, outputs) = (Some(x.region), [Some((out.region, Mode::Overwrite))]);
    let Some(offsets) = offsets else {
        return queue(stream, "reduce", [x], outputs, move |[x], [out]| {
            elements_mut::<X>(out)[0] = reduce::<X, T>(operator, elements(x)).convert();
            Ok(())
        });
    };
    let inputs = [x, Some(offsets.region)];
    queue(
        stream,
        "reduce_segments",
        inputs,
        outputs,
        move |[x, offsets], [out]| {
            segments::<X, T>(operator, elements(x), elements(offsets), elements_mut(out))
        },
    )
}

fn scan<T: Pod + Send + Sync>(
    operator: impl Combine<T> + Sync,
    is_inclusive: bool,
    x: &[T],
    out: &mut [T],
) {
    let earlier = &x[..(x.len() - 1) / CHUNK * CHUNK];
    let totals: Vec<T> = (earlier.par_chunks(CHUNK).map(|x| fold(operator, x))).collect();
    let mut starts = vec![operator.identity()];
    for (chunk, total) in totals.into_iter().enumerate() {
        starts.push(operator.combine(starts[chunk], total));
    }
    let chunks = x.par_chunks(CHUNK).zip(out.par_chunks_mut(CHUNK));
    chunks.zip(starts).for_each(|((x, out), start)| {
        // A sum of floats that began at `start` would round away the small elements.
        let mut sum = operator.identity();
        for (x, out) in x.iter().zip(out) {
            let next = operator.combine(sum, *x);
            *out = operator.combine(start, if is_inclusive { next } else { sum });
            sum = next;
        }
    });
}

fn reduce<X: Convert<T> + Sync, T: Pod + Send + Sync>(
    operator: impl Combine<T> + Sync,
    x: &[X],
) -> T {
    if x.len() <= CHUNK {
        return fold(operator, x);
    }
    let totals: Vec<T> = x.par_chunks(CHUNK).map(|x| fold(operator, x)).collect();
    reduce::<T, T>(operator, &totals)
}

/// Reduces in short runs, which pipeline better and round less than one long run.
fn fold<X: Convert<T>, T: Pod>(operator: impl Combine<T>, x: &[X]) -> T {
    let combine = |a, b| operator.combine(a, b);
    let runs = x.chunks(64).map(|run| {
        run.iter()
            .copied()
            .map(X::convert)
            .fold(operator.identity(), combine)
    });
    runs.fold(operator.identity(), combine)
}

fn segments<X: Convert<T> + Send + Sync, T: Convert<X> + Send + Sync>(
    operator: impl Combine<T> + Sync,
    x: &[X],
    offsets: &[usize],
    out: &mut [X],
) -> Result<()> {
    out.par_iter_mut().zip(offsets.par_windows(2)).try_for_each(|(out, ends)| {
        let segment = x.get(ends[0]..ends[1]).ok_or_else(|| {
            let message = format!(
                "the offsets must not fall, nor pass the end of the elements, but {} and {} are neighbours, and there are {} elements",
                ends[0], ends[1], x.len()
            );
            Error::new(ErrorKind::KernelPanic, message)
        })?;
        *out = reduce::<X, T>(operator, segment).convert();
        Ok(())
    })
}
