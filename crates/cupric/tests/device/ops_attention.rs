//! `ops::attention`, against a softmax in `f64`.

use cupric::kernel::{Bf16, F16};
use cupric::ops::{self, AttentionElement, AttentionOptions, Mask, Variant};
use cupric::{Graph, Result, Stream, Strided, StridedMut};

use crate::ops_support::{Element, Placed, at_once, values, variants};
use crate::support::{refused, stream};

type Heads<'a, T> = Strided<'a, T, 4>;

#[derive(Clone, Debug)]
struct Case {
    batch: usize,
    heads: usize,
    key_heads: usize,
    queries: usize,
    keys: usize,
    width: usize,
    mask: Mask,
    scale: Option<f32>,
    /// What the queries and the keys are multiplied by.
    magnitude: f32,
    /// Keys and values past the longest of an entry's lengths are NaN.
    lengths: Option<Vec<u32>>,
    /// Whether a token's heads are neighbours, with a gap after each.
    is_interleaved: bool,
    variant: Variant,
}

/// The inputs in row-major order, and on the device with the output.
struct Data<T> {
    host: [Vec<T>; 3],
    inputs: [Placed<T, 4>; 3],
    out: Placed<T, 4>,
}

impl Case {
    /// One head, for each kernel and mask.
    fn all(queries: usize, keys: usize, width: usize) -> impl Iterator<Item = Self> {
        let case = move |variant, mask| Self {
            batch: 1,
            heads: 1,
            key_heads: 1,
            queries,
            keys,
            width,
            mask,
            scale: None,
            magnitude: 1.0,
            lengths: None,
            is_interleaved: false,
            variant,
        };
        variants()
            .flat_map(move |variant| [Mask::None, Mask::Causal].map(|mask| case(variant, mask)))
    }

    fn length(&self, entry: usize) -> usize {
        let lengths = self.lengths.as_ref();
        lengths.map_or(self.keys, |all| {
            self.keys.min(all[entry % all.len()] as usize)
        })
    }

    fn options(&self) -> AttentionOptions<'static> {
        let options = AttentionOptions::default()
            .mask(self.mask)
            .variant(self.variant);
        self.scale.map_or(options, |scale| options.scale(scale))
    }

    fn data<T: Element>(&self, stream: &Stream) -> Result<Data<T>> {
        let (batch, width) = (self.batch, self.width);
        let place = |heads, rows, values: &[T]| {
            let strides = if self.is_interleaved {
                [
                    rows * heads * (width + 8),
                    width + 8,
                    heads * (width + 8),
                    1,
                ]
            } else {
                [heads * rows * width, rows * width, width, 1]
            };
            Placed::new(stream, 8, [batch, heads, rows, width], strides, values)
        };
        // Scores that differ by several units make a wrong key or weight stand out.
        let q = values::<f32>(batch * self.heads * self.queries * width, 1);
        let q: Vec<T> = q
            .into_iter()
            .map(|value| T::nearest(6.0 * self.magnitude * value))
            .collect();
        let [k, v] = [2, 3].map(|seed| {
            let all = values::<f32>(batch * self.key_heads * self.keys * width, seed).into_iter();
            let factor = if seed == 2 { self.magnitude } else { 1.0 };
            let mut all = Vec::from_iter(all.map(|value| T::nearest(factor * value)));
            for (index, row) in all.chunks_mut(width).enumerate() {
                if index % self.keys >= self.length(index / self.keys / self.key_heads) {
                    row.fill(T::nearest(f32::NAN));
                }
            }
            all
        });
        Ok(Data {
            inputs: [
                place(self.heads, self.queries, &q)?,
                place(self.key_heads, self.keys, &k)?,
                place(self.key_heads, self.keys, &v)?,
            ],
            out: place(self.heads, self.queries, &[])?,
            host: [q, k, v],
        })
    }

    fn check<T: Element + AttentionElement>(&self) -> Result<()> {
        self.check_with::<T>(
            |stream, q, k, v, out, options| ops::attention(stream, q, k, v, out, options),
            |score, _, _, _| score,
        )
    }

    fn check_with<T: Element>(
        &self,
        attend: impl FnOnce(
            &Stream,
            Heads<T>,
            Heads<T>,
            Heads<T>,
            StridedMut<T, 4>,
            AttentionOptions,
        ) -> Result<()>,
        hook: impl Fn(f64, usize, usize, usize) -> f64,
    ) -> Result<()> {
        let stream = stream();
        let mut data = self.data::<T>(&stream)?;
        let lengths = self
            .lengths
            .as_ref()
            .map(|all| stream.upload(all))
            .transpose()?;
        let (mut options, [q, k, v]) = (self.options(), &data.inputs);
        if let Some(lengths) = &lengths {
            options = options.key_lengths(lengths.view());
        }
        attend(
            &stream,
            q.view()?,
            k.view()?,
            v.view()?,
            data.out.view_mut()?,
            options,
        )?;
        self.compare(&data, hook)
    }

    fn compare<T: Element>(
        &self,
        data: &Data<T>,
        hook: impl Fn(f64, usize, usize, usize) -> f64,
    ) -> Result<()> {
        let (name, width) = (format!("{} {self:?}", T::NAME), self.width);
        let out = data.out.read(&name)?;
        assert_eq!(out.iter().position(|value| value.is_nan()), None, "{name}");
        let [q, k, v] = data
            .host
            .each_ref()
            .map(|all| all.iter().map(|&x| x.into()).collect::<Vec<f64>>());
        let scale = self.scale.map_or((width as f64).sqrt().recip(), f64::from);
        let step = out.len() * self.keys / 4_000_000 * 2 + 1;
        for (row, out) in out.chunks(width).enumerate().rev().step_by(step) {
            let (entry, head) = (
                row / self.queries / self.heads,
                row / self.queries % self.heads,
            );
            let query = row % self.queries;
            let first = (entry * self.key_heads + head / (self.heads / self.key_heads)) * self.keys;
            let visible = match self.mask {
                Mask::Causal => (self.length(entry) + query + 1).saturating_sub(self.queries),
                _ => self.length(entry),
            };
            let (mut sums, mut total) = (vec![0.0; width], 0.0);
            let scores = Vec::from_iter((0..visible).map(|key| {
                let at = (first + key) * width;
                let product: f64 = (0..width).map(|i| q[row * width + i] * k[at + i]).sum();
                hook(scale * product, head, query, key)
            }));
            let peak = scores.iter().copied().fold(f64::MIN, f64::max);
            for (key, score) in scores.into_iter().enumerate() {
                let (at, weight) = ((first + key) * width, (score - peak).exp());
                total += weight;
                (0..width).for_each(|i| sums[i] += weight * v[at + i]);
            }
            for (column, (&found, sum)) in out.iter().zip(sums).enumerate() {
                // The weights are rounded, and so is the result. No value exceeds 1.
                let (expected, tolerance) = if total == 0.0 {
                    (0.0, 0.0)
                } else {
                    (sum / total, 2.0 * T::ROUNDING)
                };
                assert!(
                    (found - expected).abs() <= tolerance,
                    "{name}: {:?} is {found}, not {expected}",
                    [entry, head, query, column]
                );
            }
        }
        Ok(())
    }
}

#[test]
fn awkward_lengths() -> Result<()> {
    for (queries, keys) in [(1, 1), (17, 17), (1, 4097), (130, 150), (150, 17)] {
        Case::all(queries, keys, 64).try_for_each(|case| case.check::<F16>())?;
    }
    Ok(())
}

#[test]
fn every_type_and_width() -> Result<()> {
    for case in Case::all(35, 140, 128) {
        case.check::<F16>()?;
        case.check::<Bf16>()?;
        Case { width: 64, ..case }.check::<Bf16>()?;
    }
    Ok(())
}

#[test]
fn grouped_heads_in_a_strided_cache_with_a_scale() -> Result<()> {
    for case in Case::all(5, 70, 64) {
        let (batch, heads, key_heads, scale) = (2, 6, 2, Some(0.2));
        Case {
            batch,
            heads,
            key_heads,
            scale,
            is_interleaved: true,
            ..case
        }
        .check::<F16>()?;
    }
    Ok(())
}

#[test]
fn grouped_heads_in_several_blocks_of_queries_and_keys() -> Result<()> {
    for mut case in
        Case::all(100, 530, 64).filter(|case| case.variant == variants().next().unwrap())
    {
        (case.heads, case.lengths) = (3, Some(vec![290]));
        case.check::<Bf16>()?;
    }
    Ok(())
}

#[test]
fn scores_that_lie_far_apart() -> Result<()> {
    // Later keys often outweigh all before them by more than the elements' range.
    for case in Case::all(40, 300, 64) {
        let scale = Some(1.5);
        Case { scale, ..case }.check::<F16>()?;
    }
    Ok(())
}

#[test]
fn huge_and_tiny_scores() -> Result<()> {
    for case in Case::all(20, 140, 64) {
        let with = |magnitude| Case {
            magnitude,
            ..case.clone()
        };
        with(5000.0).check::<F16>()?;
        for magnitude in [1e-18, 1e8, 1e17] {
            with(magnitude).check::<Bf16>()?;
        }
        Case {
            scale: Some(3e38),
            ..case
        }
        .check::<F16>()?;
    }
    Ok(())
}

#[test]
fn huge_scores_that_lie_close_together() -> Result<()> {
    // Scores are ±2²² and a small whole number, which `f32` holds exactly.
    for (case, sign) in Case::all(3, 140, 64).zip([1.0, -1.0, -1.0, 1.0].into_iter().cycle()) {
        let stream = stream();
        let mut data = case.data::<F16>(&stream)?;
        for (operand, large) in [(0, 2048.0), (1, sign * 2048.0)] {
            let host = &mut data.host[operand];
            for (index, value) in host.iter_mut().enumerate() {
                let small = (index / 64 * 7 % 9) as f32;
                *value = F16::nearest([large, small, 0.0][2.min(index % 64)]);
            }
            let rows = host.len() / 64;
            data.inputs[operand] = Placed::new(
                &stream,
                8,
                [1, 1, rows, 64],
                [rows * 64, rows * 64, 64, 1],
                host,
            )?;
        }
        let [q, k, v] = &data.inputs;
        ops::attention(
            &stream,
            q.view()?,
            k.view()?,
            v.view()?,
            data.out.view_mut()?,
            case.options(),
        )?;
        case.compare(&data, |score, _, _, _| score)?;
    }
    Ok(())
}

#[test]
fn nothing_past_a_key_length_is_seen() -> Result<()> {
    for case in Case::all(3, 140, 64) {
        for lengths in [vec![67], vec![0, 2, 96, 128, u32::MAX]] {
            Case {
                batch: 5,
                lengths: Some(lengths),
                ..case.clone()
            }
            .check::<F16>()?;
        }
    }
    Case::all(3, 300, 128).try_for_each(|mut case| {
        (case.batch, case.lengths) = (2, Some(vec![130, 257]));
        case.check::<Bf16>()
    })
}

#[test]
fn a_cache_can_be_broadcast_over_the_batch() -> Result<()> {
    for mut case in Case::all(3, 20, 64) {
        case.batch = 2;
        let (stream, shape) = (stream(), [2, 1, 20, 64]);
        let mut data = case.data::<F16>(&stream)?;
        data.host[1..]
            .iter_mut()
            .for_each(|all| all.copy_within(..20 * 64, 20 * 64));
        let [q, k, v] = &data.inputs;
        let k = k.view()?.slice(0, ..1)?.broadcast(shape)?;
        let v = v.view()?.slice(0, ..1)?.broadcast(shape)?;
        ops::attention(
            &stream,
            q.view()?,
            k,
            v,
            data.out.view_mut()?,
            case.options(),
        )?;
        case.compare(&data, |score, _, _, _| score)?;
    }
    Ok(())
}

#[test]
fn empty_sizes() -> Result<()> {
    for case in Case::all(3, 2, 64) {
        Case {
            keys: 0,
            heads: 2,
            key_heads: 2,
            ..case.clone()
        }
        .check::<Bf16>()?;
        Case {
            queries: 0,
            ..case.clone()
        }
        .check::<Bf16>()?;
        Case {
            heads: 0,
            key_heads: 0,
            ..case.clone()
        }
        .check::<Bf16>()?;
        Case { batch: 0, ..case }.check::<Bf16>()?;
    }
    Ok(())
}

#[test]
fn a_graph_reads_the_length_at_each_replay() -> Result<()> {
    for mut case in Case::all(2, 140, 64) {
        let stream = stream();
        let (mut data, mut length) = (case.data::<F16>(&stream)?, stream.zeros::<u32>(1)?);
        let (graph, ()) = Graph::capture(stream.device(), || {
            let ([q, k, v], options) = (&data.inputs, case.options().key_lengths(length.view()));
            ops::attention(
                &stream,
                q.view()?,
                k.view()?,
                v.view()?,
                data.out.view_mut()?,
                options,
            )
        })?;
        for keys in [1, 65, 140, 7] {
            stream.fill(keys, &mut length)?;
            graph.replay(&stream)?;
            case.lengths = Some(vec![keys]);
            case.compare(&data, |score, _, _, _| score)?;
        }
    }
    Ok(())
}

ops::custom_attention! {
    fn biased<F16, 64>(slopes: &[f32], bias: In2<f32>, reach: usize) = |score, head, query, key| {
        if key.abs_diff(query) <= reach {
            slopes[head] * score + bias[(query, key)]
        } else {
            f32::NEG_INFINITY
        }
    };
}

#[test]
fn a_hook_changes_and_hides_scores() -> Result<()> {
    // Some queries see nothing in the first tile, and the last ones nothing at all.
    let (queries, keys, reach) = (90, 75, 9);
    let (slopes, bias) = ([0.5, -1.0], values::<f32>(queries * keys, 4));
    for case in Case::all(queries, keys, 64) {
        Case { heads: 2, ..case }.check_with::<F16>(
            |stream, q, k, v, out, options| {
                let (slopes, bias) = (stream.upload(&slopes)?, stream.upload(&bias)?);
                biased(
                    stream,
                    q,
                    k,
                    v,
                    out,
                    &slopes,
                    bias.shaped(queries, keys)?,
                    reach,
                    options,
                )
            },
            |score, head, query, key| {
                if key.abs_diff(query) <= reach {
                    f64::from(slopes[head]) * score + f64::from(bias[query * keys + key])
                } else {
                    f64::NEG_INFINITY
                }
            },
        )?;
    }
    Ok(())
}

#[test]
fn a_hook_can_hide_whole_tiles_with_a_finite_number() -> Result<()> {
    let (queries, keys) = (4, 300);
    for hidden in [-1e9, -1e30] {
        let bias =
            Vec::from_iter((0..queries * keys).map(|i| if i % keys < 20 { 0.0 } else { hidden }));
        for case in Case::all(queries, keys, 64) {
            case.check_with::<F16>(
                |stream, q, k, v, out, options| {
                    let (slopes, bias) = (stream.upload(&[1.0])?, stream.upload(&bias)?);
                    biased(
                        stream,
                        q,
                        k,
                        v,
                        out,
                        &slopes,
                        bias.shaped(queries, keys)?,
                        keys,
                        options,
                    )
                },
                |score, _, _, key| score + f64::from(bias[key]),
            )?;
        }
    }
    Ok(())
}

#[test]
fn what_does_not_fit_is_refused() -> Result<()> {
    let stream = stream();
    let (all, mut out) = (stream.zeros::<F16>(4096)?, stream.zeros::<F16>(4 * 2 * 64)?);
    let heads = |shape: [usize; 4]| all.strided(shape, [0, 0, 128, 1]);
    let (q, k, plain) = (
        heads([1, 4, 2, 64])?,
        heads([1, 2, 3, 64])?,
        AttentionOptions::default(),
    );
    let lengths = stream.zeros(2)?;
    let mut refuses = |[q, k, v]: [Heads<F16>; 3], options, part| {
        let outcome = ops::attention(
            &stream,
            q,
            k,
            v,
            out.packed_mut([1, 4, 2, 64]).unwrap(),
            options,
        );
        refused(outcome, &["attention: ", part]);
    };
    refuses([heads([1, 4, 2, 96])?, k, k], plain, "64 or 128");
    refuses([heads([1, 4, 3, 64])?, k, k], plain, "`out` is 1×4×2×64");
    refuses([q, k, heads([1, 2, 4, 64])?], plain, "`v` is 1×2×4×64");
    for (shape, part) in [
        ([2, 2, 3, 64], "first axes"),
        ([1, 2, 3, 128], "their last"),
        ([1, 3, 3, 64], "must divide"),
        ([1, 0, 3, 64], "must divide"),
    ] {
        refuses([q, heads(shape)?, heads(shape)?], plain, part);
    }
    for (offset, strides, part) in [
        (0, [0, 0, 128, 2], "the last must be 1"),
        (0, [0, 4, 64, 1], "multiples of 8"),
        (0, [0, 0, 8, 1], "rows overlap"),
        (4, [0, 0, 64, 1], "`v` must start at a multiple of 16 bytes"),
    ] {
        refuses(
            [
                q,
                k,
                all.view().slice(offset..)?.strided(k.shape(), strides)?,
            ],
            plain,
            part,
        );
    }
    for scale in [0.0, -1.0, f32::NAN, f32::INFINITY] {
        refuses([q, k, k], plain.scale(scale), "positive and finite");
    }
    refuses(
        [q, k, k],
        plain.key_lengths(lengths.view()),
        "`key_lengths` has 2",
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn long_sequences() -> Result<()> {
    at_once(Case::all(4097, 4097, 128), |case| case.check::<F16>())
}

#[test]
#[ignore = "needs a GPU"]
fn many_heads_of_different_lengths() -> Result<()> {
    at_once(Case::all(777, 1500, 64), |mut case| {
        (case.batch, case.heads, case.key_heads) = (3, 16, 2);
        (case.lengths, case.is_interleaved) = (Some(vec![1500, 300, 1024]), true);
        case.check::<Bf16>()
    })
}
