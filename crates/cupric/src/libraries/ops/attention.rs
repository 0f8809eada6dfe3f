//! Forward attention: its checks, and the layouts that its kernels see.

use bytemuck::Pod;
use cupric_ops::attention::{Element, Problem, mma_sync};

use super::pack::{RUN_BYTES, used_strides};
use super::variant::check_lengths;
use super::{Variant, cpu, shipped};
use crate::command::Extents;
use crate::kernel::{Bf16, F16};
use crate::memory::argument;
use crate::{Error, IntoView, Launch, Result, Stream, Strided, StridedMut, View};

/// Options for [`attention()`].
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct AttentionOptions<'a> {
    scale: Option<f32>,
    mask: Mask,
    key_lengths: Option<View<'a, u32>>,
    variant: Variant,
}

/// Which keys a query sees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mask {
    /// Every query sees every key.
    #[default]
    None,
    /// A causal mask aligned to the bottom right: the last query sees all keys, and each earlier
    /// query one fewer. So the queries are the latest tokens of a key-value cache.
    #[doc(alias = "is_causal")]
    Causal,
}

impl<'a> AttentionOptions<'a> {
    /// The default options. Each method states its default.
    pub fn new() -> Self {
        Self::default()
    }

    /// The positive factor that multiplies the scores. The default is `1 / sqrt(head_dim)`.
    pub fn scale(self, scale: f32) -> Self {
        Self {
            scale: Some(scale),
            ..self
        }
    }

    /// Which keys a query sees. By default it sees all.
    pub fn mask(self, mask: Mask) -> Self {
        Self { mask, ..self }
    }

    /// The number of valid keys: one length for the whole batch, or one for each of its entries.
    ///
    /// The lengths are read on the device, so a graph can be replayed as a cache grows. A length is
    /// clamped to the number of keys in `k`. Keys and values past the length may hold anything,
    /// even NaN.
    #[doc(alias = "cache_seqlens")]
    pub fn key_lengths(self, lengths: View<'a, u32>) -> Self {
        Self {
            key_lengths: Some(lengths),
            ..self
        }
    }

    /// Which kernel runs. The default is the fastest that the device has.
    pub fn variant(self, variant: Variant) -> Self {
        Self { variant, ..self }
    }
}

/// `out = softmax(scale * q·kᵀ)·v` for each head, without storing the scores.
///
/// | Argument | Shape |
/// |---|---|
/// | `q`, `out` | `[batch, heads, queries, head_dim]` |
/// | `k`, `v` | `[batch, key_heads, keys, head_dim]` |
///
/// The head dimension must be 64 or 128. `key_heads` must divide `heads`, and neighbouring heads
/// share their keys, as in grouped-query attention. A query that sees no key gives zeros. The last
/// axis must be contiguous, and each row along it must start at a multiple of 16 bytes. The other
/// axes may lie in any order.
///
/// Fails if a shape or a layout breaks these rules, an option is invalid, or the GPU cannot run the
/// chosen [`Variant`].
///
/// ```
/// use cupric::kernel::{F16, Float};
/// use cupric::ops::{self, AttentionOptions, Mask};
///
/// # fn main() -> cupric::Result<()> {
/// let (stream, shape) = (cupric::Device::best()?.stream()?, [1, 1, 2, 64]);
/// let (zeros, mut out) = (stream.zeros::<F16>(128)?, stream.alloc(128)?);
/// let v = stream.upload([1.0, 3.0].map(|value| [F16::from_f32(value); 64]).as_flattened())?;
/// let (q, k, v) = (zeros.packed(shape)?, zeros.packed(shape)?, v.packed(shape)?);
/// let causal = AttentionOptions::default().mask(Mask::Causal);
/// ops::attention(&stream, q, k, v, out.packed_mut(shape)?, causal)?;
/// let out = out.to_vec()?;
/// assert_eq!([out[0], out[64]].map(F16::to_f32), [1.0, 2.0]);
/// # Ok(())
/// # }
/// ```
#[doc(alias = "scaled_dot_product_attention")]
#[doc(alias = "sdpa")]
#[doc(alias = "flash_attention")]
pub fn attention<'a, T: AttentionElement>(
    stream: &Stream,
    q: impl IntoView<Strided<'a, T, 4>>,
    k: impl IntoView<Strided<'a, T, 4>>,
    v: impl IntoView<Strided<'a, T, 4>>,
    out: impl IntoView<StridedMut<'a, T, 4>>,
    options: AttentionOptions<'_>,
) -> Result<()> {
    let (q, k, v, out) = (
        argument!(attention, q),
        argument!(attention, k),
        argument!(attention, v),
        argument!(attention, out),
    );
    let instance = match q.shape()[3] {
        64 => T::ATTENTION[0],
        128 => T::ATTENTION[1],
        head_dim => {
            return Err(Error::invalid(format!(
                "attention: the last axis of `q` has length {head_dim}, but it must be 64 or 128"
            )));
        }
    };
    instance(stream, q, k, v, out, options)
}

/// The elements that [`attention()`] takes: [`F16`] and [`Bf16`].
pub trait AttentionElement: Element {
    #[doc(hidden)]
    const ATTENTION: [Instance<Self>; 2];
}

type Heads<'a, T> = Strided<'a, T, 4>;
type Instance<T> = fn(
    &Stream,
    Heads<'_, T>,
    Heads<'_, T>,
    Heads<'_, T>,
    StridedMut<'_, T, 4>,
    AttentionOptions<'_>,
) -> Result<()>;

macro_rules! instances {
    ($($element:ident: $($function:ident),+;)+) => {$(
        impl AttentionElement for $element {
            const ATTENTION: [Instance<Self>; 2] = [$(
                |stream, q, k, v, out, options| {
                    if options.variant.is_for_cpu(stream.device()) {
                        run(stream, q.shape()[3], [q, k, v], out, options, cpu::attention)
                    } else {
                        shipped::$function(stream, q, k, v, out, options)
                    }
                }
            ),+];
        }
    )+};
}

instances! {
    F16: attention_f16_64, attention_f16_128;
    Bf16: attention_bf16_64, attention_bf16_128;
}

/// A call that has been checked, and whose result is not empty.
#[allow(missing_docs)]
pub struct Call<'a, T> {
    pub stream: &'a Stream,
    /// The kernel to launch: never `Best`, and `MmaSync` if `k` is empty.
    pub variant: Variant,
    pub problem: Problem,
    pub q: Heads<'a, T>,
    pub k: Heads<'a, T>,
    pub v: Heads<'a, T>,
    pub out: StridedMut<'a, T, 4>,
    pub key_lengths: Option<View<'a, u32>>,
}

impl<'a, T> Call<'a, T> {
    /// The grid of the Hopper kernel.
    pub fn hopper(&self) -> Launch<'a> {
        self.stream.persistent(self.problem.blocks())
    }

    /// The grid of the `mma.sync` kernel.
    pub fn mma_sync(&self) -> Launch<'a> {
        self.stream.grid(self.problem.blocks(), mma_sync::THREADS)
    }
}

/// The host side of attention: checks the arguments, and calls `launch` to run the instance's
/// kernel. `head_dim` is the head dimension.
pub fn run<T: Element>(
    stream: &Stream,
    head_dim: usize,
    [q, k, v]: [Heads<'_, T>; 3],
    out: StridedMut<'_, T, 4>,
    options: AttentionOptions<'_>,
    launch: impl FnOnce(Call<'_, T>) -> Result<()>,
) -> Result<()> {
    let all = [q, k, v, out.view()];
    let variant =
        check(stream, head_dim, all, options).map_err(|error| error.context("attention"))?;
    if out.is_empty() {
        return Ok(());
    }
    let ([batch, heads, queries, _], [_, key_heads, keys, _]) = (q.shape(), k.shape());
    let [q_strides, k_strides, v_strides, out_strides] = all.map(outer_strides);
    launch(Call {
        stream,
        // A tensor map cannot be empty.
        variant: if keys == 0 { Variant::MmaSync } else { variant },
        problem: Problem {
            q_strides,
            k_strides,
            v_strides,
            out_strides,
            batch: batch as u32,
            heads: heads as u32,
            group: (heads / key_heads) as u32,
            queries: queries as u32,
            keys: keys as u32,
            scale: options.scale.unwrap_or((head_dim as f32).sqrt().recip()),
            is_causal: options.mask == Mask::Causal,
            padding: [0; 7],
        },
        q,
        k,
        v,
        out,
        key_lengths: options.key_lengths,
    })
}

/// The batch, head and row strides. An axis of length 1 may have any stride, so it gets one that
/// the kernels accept.
fn outer_strides<T: Pod>(heads: Heads<'_, T>) -> [usize; 3] {
    let [batch, head, row, _] = used_strides(heads.shape(), heads.strides());
    match heads.shape() {
        [.., head_dim] if heads.is_empty() => [0, 0, head_dim],
        [.., 1, head_dim] => [batch, head, head_dim],
        _ => [batch, head, row],
    }
}

fn check<T: Pod>(
    stream: &Stream,
    head_dim: usize,
    all: [Heads<'_, T>; 4],
    options: AttentionOptions<'_>,
) -> Result<Variant> {
    check_shapes(head_dim, all.map(|heads| heads.shape()))?;
    for (name, heads) in ["`q`", "`k`", "`v`", "`out`"].into_iter().zip(all) {
        stream.reach(name, heads.region)?;
        check_lengths(name, &heads.shape())?;
        check_rows(name, heads)?;
    }
    if let Some(scale) = options
        .scale
        .filter(|scale| !scale.is_normal() || *scale < 0.0)
    {
        return Err(Error::invalid(format!(
            "the scale is {scale}, but it must be positive and finite"
        )));
    }
    if let Some(lengths) = options.key_lengths {
        stream.reach("`key_lengths`", lengths.region)?;
        let (count, batch) = (lengths.len(), all[0].shape()[0]);
        if count != 1 && count != batch {
            return Err(Error::invalid(format!(
                "`key_lengths` has {count} elements, but it needs 1, or the batch's {batch}"
            )));
        }
    }
    options.variant.on::<T>(stream.device())
}

fn check_shapes(head_dim: usize, [q, k, v, out]: [[usize; 4]; 4]) -> Result<()> {
    let (name, other, rule) = if q[3] != head_dim {
        return Err(Error::invalid(format!(
            "the last axis of `q` has length {}, but this kernel is built for {head_dim}",
            q[3]
        )));
    } else if k != v {
        let (k, v) = (Extents(&k), Extents(&v));
        return Err(Error::invalid(format!(
            "`k` is {k} but `v` is {v}; they must have one shape"
        )));
    } else if q != out {
        ("out", out, "they must have one shape")
    } else if [q[0], q[3]] != [k[0], k[3]] {
        ("k", k, "their first axes must be equal, and their last")
    } else if !q[1].is_multiple_of(k[1]) {
        ("k", k, "the heads of `k` must divide those of `q`")
    } else {
        return Ok(());
    };
    let (q, other) = (Extents(&q), Extents(&other));
    Err(Error::invalid(format!(
        "`q` is {q} but `{name}` is {other}; {rule}"
    )))
}

/// Rejects a layout that the kernels cannot read, since a silent copy would move a whole key-value
/// cache at each step.
fn check_rows<T: Pod>(name: &str, heads: Heads<'_, T>) -> Result<()> {
    let (strides, run) = (heads.strides(), RUN_BYTES / size_of::<T>());
    let fault = if heads.is_empty() {
        return Ok(());
    } else if strides[3] != 1 {
        format!("has strides {strides:?}, but the last must be 1")
    } else if outer_strides(heads).iter().any(|stride| stride % run != 0) {
        format!("has strides {strides:?}, but all before the last must be multiples of {run}")
    } else if outer_strides(heads)[2] < heads.shape()[3] {
        format!("has strides {strides:?}, so its rows overlap")
    } else if !heads.as_raw().addr().is_multiple_of(RUN_BYTES) {
        format!("must start at a multiple of {RUN_BYTES} bytes")
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!(
        "{name} {fault}; `Stream::copy_strided` can rearrange it"
    )))
}
