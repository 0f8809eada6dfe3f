//! Attention: by the fused kernel where it applies, and otherwise by matmuls and a softmax.

use super::{view_as, view_mut_as};
use crate::command::Extents;
use crate::kernel::{Bf16, F16};
use crate::ops::{self, AttentionElement, AttentionOptions, Mask};
use crate::tensor::api::composite::composite;
use crate::tensor::layout::common_shape;
use crate::tensor::{Floating, Tensor};
use crate::{DType, Error, Result};

/// Without the fused kernel, queries are taken in blocks with at most this many scores.
const MAX_SCORES: usize = 1 << 24;
/// The fused kernel reads rows that start at multiples of this many bytes.
const ROW_ALIGNMENT: usize = 16;

impl<T: Floating> Tensor<T> {
    /// `softmax(self @ k.t() / sqrt(head_dim)) @ v`, where this tensor holds the queries.
    ///
    /// | Tensor | Shape |
    /// |---|---|
    /// | `self` | `[.., heads, queries, head_dim]` |
    /// | `k` | `[.., key_heads, keys, head_dim]` |
    /// | `v` | `[.., key_heads, keys, value_dim]` |
    ///
    /// All axes but the last two broadcast, and may be missing. `key_heads` may also divide `heads`,
    /// as in grouped-query attention. A query that sees no key gives zeros.
    ///
    /// From compute capability 8.0 on, 16-bit floats with both dimensions 64 or both 128 use
    /// [`ops::attention`]. All else uses matmuls, in `f32` at least, on blocks of queries.
    ///
    /// Fails if a tensor holds an error, or their devices or shapes do not agree.
    #[doc(alias = "scaled_dot_product_attention")]
    #[doc(alias = "sdpa")]
    #[track_caller]
    pub fn attention(&self, k: &Self, v: &Self, mask: Mask) -> Result<Self> {
        composite("attention", || {
            let head_dim = self.matrices()?.1[1].max(1) as f64;
            attend([self, k, v], mask, head_dim.sqrt().recip())
        })
    }

    /// [`attention`](Self::attention) with another factor for the scores than `1 / sqrt(head_dim)`.
    /// It fails likewise, or unless `scale` is finite.
    #[track_caller]
    pub fn attention_with(&self, k: &Self, v: &Self, mask: Mask, scale: f64) -> Result<Self> {
        composite("attention_with", || attend([self, k, v], mask, scale))
    }
}

fn attend<T: Floating>(
    all @ [q, k, v]: [&Tensor<T>; 3],
    mask: Mask,
    scale: f64,
) -> Result<Tensor<T>> {
    q.check_device(k).and(q.check_device(v))?;
    if !scale.is_finite() {
        return Err(Error::invalid(format!(
            "the scale is {scale}, but must be finite"
        )));
    }
    let shapes = [q.shape()?, k.shape()?, v.shape()?];
    let (outer, key_heads) = outer_axes(shapes).map_err(|rule| {
        let [q, k, v] = shapes.map(Extents);
        Error::invalid(format!(
            "the queries are {q}, the keys {k} and the values {v}; {rule}"
        ))
    })?;
    let ([queries, head_dim], [keys, value_dim]) = (q.matrices()?.1, v.matrices()?.1);
    let (stream, shape) = (q.stream()?, [&outer[..], &[queries, value_dim]].concat());
    if keys == 0 || shape.contains(&0) {
        return Tensor::zeros(stream, shape);
    }

    let (heads, batch) = outer
        .split_last()
        .map_or((1, &[][..]), |(heads, batch)| (*heads, batch));
    let [q, k, v] = [0, 1, 2].map(|at| {
        let (heads, matrix) = (
            if at == 0 { heads } else { key_heads },
            all[at].matrices()?.1,
        );
        let whole = all[at].broadcast([batch, &[heads], &matrix].concat());
        whole
            .reshape([batch.iter().product(), heads, matrix[0], matrix[1]])
            .checked()
    });
    let all = [q?, k?, v?];
    let capability = stream.device().properties().compute_capability;
    let is_fused = capability.is_none_or(|own| own.major >= 8)
        && matches!([head_dim, value_dim], [64, 64] | [128, 128])
        && scale > 0.0
        && (scale as f32).is_normal();
    let options = AttentionOptions::new().mask(mask).scale(scale as f32);
    let result = match T::DTYPE {
        DType::F16 if is_fused => fused::<F16, T>(all, options)?,
        DType::Bf16 if is_fused => fused::<Bf16, T>(all, options)?,
        DType::F64 => by_matmuls(all.map(|x| x.cast::<f64>()), mask, scale)?.cast(),
        _ => by_matmuls(all.map(|x| x.cast::<f32>()), mask, scale)?.cast(),
    };
    result.reshape(shape).checked()
}

/// The result's axes before the last two, and the number of key heads. The error is the rule that
/// the shapes break.
fn outer_axes(shapes: [&[usize]; 3]) -> Result<(Vec<usize>, usize), &'static str> {
    let [
        [q @ .., _, q_dim],
        [k @ .., keys, k_dim],
        [v @ .., values, _],
    ] = shapes
    else {
        return Err("each must have at least 2 axes");
    };
    if q_dim != k_dim {
        return Err("the last axes of the queries and the keys must be equal");
    } else if keys != values {
        return Err("there must be as many keys as values");
    }
    let rule =
        "the axes before the last two must broadcast, or the key heads must divide the heads";
    let mut shared = common_shape(k, v).map_err(|_| rule)?;
    let key_heads = shared.last().copied().unwrap_or(1);
    if let (Some(&heads), Some(last)) = (q.last(), shared.last_mut())
        && heads.is_multiple_of(key_heads)
    {
        *last = heads;
    }
    Ok((
        common_shape(q, &shared).map_err(|_| rule)?.to_vec(),
        key_heads,
    ))
}

fn fused<U: AttentionElement, T: Floating>(
    mut all: [Tensor<T>; 3],
    options: AttentionOptions<'_>,
) -> Result<Tensor<T>> {
    for x in &mut all {
        let view = x.view::<4>()?;
        let (shape, strides) = (view.shape(), view.strides());
        let is_aligned = |bytes: usize| bytes.is_multiple_of(ROW_ALIGNMENT);
        let has_whole_rows = |axis: usize| {
            shape[axis] == 1
                || strides[axis] >= shape[3] && is_aligned(strides[axis] * size_of::<T>())
        };
        if !(strides[3] == 1 && (0..3).all(has_whole_rows) && is_aligned(view.as_raw().addr())) {
            *x = x.copy();
        }
    }
    let (stream, [q, k, v]) = (all[0].stream()?, all.each_ref().map(view_as::<U, 4>));
    let mut out = Tensor::alloc(stream, all[0].shape()?)?;
    ops::attention(stream, q?, k?, v?, view_mut_as::<U, 4>(&mut out)?, options)?;
    Ok(out)
}

/// Attention on tensors of four axes. There is at least one query and one key.
fn by_matmuls<T: Floating>([q, k, v]: [Tensor<T>; 3], mask: Mask, scale: f64) -> Result<Tensor<T>> {
    // Every block reads these.
    let (k, v) = (k.eval()?, v.eval()?);
    let ((outer, [queries, head_dim]), (shared, [keys, value_dim])) =
        (q.matrices()?, v.matrices()?);
    let (batch, heads, key_heads, is_causal) =
        (outer[0], outer[1], shared[1], mask == Mask::Causal);
    let blind = if is_causal {
        queries.saturating_sub(keys)
    } else {
        0
    };
    let step = (MAX_SCORES / (batch * heads) / keys).max(1);
    let mut blocks = Vec::new();
    if blind > 0 {
        blocks.push(Tensor::zeros(
            q.stream()?,
            [batch, heads, blind, value_dim],
        )?);
    }
    for start in (blind..queries).step_by(step) {
        let rows = step.min(queries - start);
        let seen = if is_causal {
            start + rows + keys - queries
        } else {
            keys
        };
        // The heads that share keys become more rows of one matrix.
        let grouped = |len| [batch, key_heads, heads / key_heads * rows, len];
        let block = q.slice(2, start..start + rows).reshape(grouped(head_dim));
        let scores = block.matmul(&k.slice(2, ..seen).t())?;
        let mut scores = scores.reshape([batch, heads, rows, seen]) * T::from_f64(scale);
        if is_causal && rows > 1 {
            let is_seen = scores.diagonals()?.less_equal((seen - rows) as i64);
            scores = is_seen.select(&scores, T::from_f32(f32::NEG_INFINITY));
        }
        let weights = scores.softmax(-1).reshape(grouped(seen));
        // Evaluating the block frees its scores.
        let block = weights.matmul(&v.slice(2, ..seen))?.eval()?;
        blocks.push(block.reshape([batch, heads, rows, value_dim]));
    }
    match &blocks[..] {
        [only] => only.clone().checked(),
        all => Tensor::concatenate(all, 2).checked(),
    }
}

/// Only a GPU chooses the fused kernel, which the CPU device can also run.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::Device;
    use crate::rand::Generator;

    #[test]
    fn the_fused_kernel_takes_any_layout() -> Result<()> {
        let mut generator = Generator::new(&Device::cpu()?.stream()?, 1)?;
        let mut draw = |shape: [usize; 4]| Tensor::<F16>::normal(&mut generator, shape);
        let layouts = [
            draw([1, 5, 2, 64])?.transpose(1, 2),
            draw([1, 2, 64, 5])?.t(),
            draw([1, 2, 5, 68])?.slice(3, ..64),
            draw([1, 2, 5, 72])?.slice(3, 1..65),
            draw([1, 1, 1, 64])?.broadcast([1, 2, 5, 64]),
            draw([1, 2, 5, 64])?.flip(2),
        ];
        for (all, mask) in layouts.chunks(3).zip([Mask::None, Mask::Causal]) {
            let all = [0, 1, 2].map(|at| all[at].clone());
            let expected = by_matmuls(all.each_ref().map(|x| x.cast::<f32>()), mask, 0.2)?;
            let found = fused::<F16, F16>(all, AttentionOptions::new().mask(mask).scale(0.2))?;
            assert!(found.cast().allclose(&expected, 2e-3, 4e-3)?);
        }
        Ok(())
    }
}
