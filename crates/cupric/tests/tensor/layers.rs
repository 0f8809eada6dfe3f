//! `linear`, convolution, pooling and attention as methods, against loops in `f64`.

use cupric::dnn::{CUDNN, Convolution, Pooling};
use cupric::ops::Mask;
use cupric::tensor::{Convolution1d, Floating};
use cupric::{Device, Graph, MixedPrecision, Result, Tensor};
use ndarray::{ArrayD, Axis, Dimension, IxDyn, indices};

use crate::for_types;
use crate::model::{Case, Model, close};
use crate::rearranging::blames;
use crate::support::{device, skip, stream};

const BATCHES: [&[usize]; 3] = [&[], &[3], &[2, 1, 2]];

/// Whether the device lacks a library, in which case the test is skipped.
pub(crate) fn lacks(is_available: impl FnOnce() -> bool) -> bool {
    let is_missing = device().is_gpu() && !is_available();
    if is_missing {
        skip("NVIDIA's library is not installed");
    }
    is_missing
}

/// Random elements under random views, and their values.
pub(crate) fn random<T: Model>(
    case: &mut Case,
    batch: &[usize],
    rest: &[usize],
) -> (Tensor<T>, ArrayD<f64>) {
    let (tensor, array) = case.strided(&[batch, rest].concat(), &T::draw);
    (tensor, array.mapv(T::real))
}

/// The element whose batch axes broadcast to `batch`.
pub(crate) fn at(array: &ArrayD<f64>, batch: &[usize], rest: &[usize]) -> f64 {
    let index = [batch, rest].concat();
    let own = index[index.len() - array.ndim()..]
        .iter()
        .zip(array.shape());
    array[IxDyn(&Vec::from_iter(own.map(|(i, len)| i % len)))]
}

/// An array whose elements `element` computes from the batch index and the other indices.
pub(crate) fn batched<const RANK: usize>(
    batch: &[usize],
    rest: [usize; RANK],
    element: impl Fn(&[usize], [usize; RANK]) -> f64,
) -> ArrayD<f64> {
    ArrayD::from_shape_fn([batch, &rest].concat(), |index| {
        let (outer, inner) = index.slice().split_at(batch.len());
        element(outer, inner.try_into().unwrap())
    })
}

fn linear<T: Model + Floating>() -> Result<()> {
    let mut case = Case::new(21);
    for (batch, [outputs, inputs]) in BATCHES.into_iter().zip([[5, 9], [17, 1], [1, 24]]) {
        let (x, xs) = random::<T>(&mut case, batch, &[inputs]);
        let (w, ws) = random(&mut case, &[], &[outputs, inputs]);
        let (bias, biases) = random(&mut case, &[], &[outputs]);
        let sums = batched(batch, [outputs], |b, [o]| {
            (0..inputs).map(|i| at(&xs, b, &[i]) * ws[[o, i]]).sum()
        });
        close(
            &x.linear(&w, None)?,
            &sums,
            256.0 * T::ROUNDING.min(f32::ROUNDING),
        )?;
        // Without cuBLAS, the sum is rounded before the bias is added.
        close(
            &x.linear(&w, Some(&bias))?,
            &(sums + biases),
            64.0 * T::ROUNDING,
        )?;
    }
    let ones = |shape: &[usize]| Tensor::<T>::ones(&case.stream, shape);
    let only_bias = ones(&[2, 0])?.linear(&ones(&[3, 0])?, Some(&ones(&[3])?))?;
    assert_eq!(only_bias.to_vec()?, [T::of(1.0); 6]);
    assert_eq!(
        ones(&[0, 2])?
            .linear(&ones(&[3, 2])?, Some(&ones(&[3])?))?
            .shape()?,
        [0, 3]
    );
    Ok(())
}
for_types!(linear: F16 Bf16 f32 f64);

/// The settings of a window along one axis.
#[derive(Clone, Copy)]
struct Window {
    len: usize,
    size: usize,
    stride: usize,
    padding: usize,
    dilation: usize,
}

impl Window {
    fn draw(case: &mut Case) -> Self {
        let [size, stride, dilation] = [3, 3, 2].map(|most| case.random.usize(1..=most));
        let (len, padding) = (case.random.usize(5..10), case.random.usize(..=size / 2));
        Self {
            len,
            size,
            stride,
            padding,
            dilation,
        }
    }

    fn places(self) -> usize {
        (self.len + 2 * self.padding - (self.size - 1) * self.dilation - 1) / self.stride + 1
    }

    fn source(self, place: usize, tap: usize) -> Option<usize> {
        let padded = place * self.stride + tap * self.dilation;
        padded.checked_sub(self.padding).filter(|at| *at < self.len)
    }
}

/// Each tap of a window that lies in the image, and the pixel under it.
fn taps([h, w]: [Window; 2], [y, x]: [usize; 2]) -> impl Iterator<Item = ([usize; 2], [usize; 2])> {
    let all = indices((h.size, w.size)).into_iter();
    all.filter_map(move |(i, j)| Some(([i, j], [h.source(y, i)?, w.source(x, j)?])))
}

fn convolutions<T: Model + MixedPrecision>() -> Result<()> {
    if lacks(|| CUDNN.is_available()) {
        return Ok(());
    }
    let mut case = Case::new(22);
    for (round, batch) in BATCHES.into_iter().cycle().take(12).enumerate() {
        let (is_1d, has_bias) = (round % 2 == 1, round % 4 < 2);
        let mut windows = [0; 2].map(|_| Window::draw(&mut case));
        if is_1d {
            (windows[0].len, windows[0].size, windows[0].padding) = (1, 1, 0);
        }
        let ([h, w], [groups, ins, outs]) = (windows, [0; 3].map(|_| case.random.usize(1..=3)));
        let (mut x, xs) = random::<T>(&mut case, batch, &[groups * ins, h.len, w.len]);
        if round >= 6 {
            x = x
                .transpose(-3, -1)
                .transpose(-3, -2)
                .copy()
                .transpose(-3, -2)
                .transpose(-3, -1);
        }
        let (weight, weights) = random(&mut case, &[], &[groups * outs, ins, h.size, w.size]);
        let (bias, biases) = random(&mut case, &[], &[groups * outs]);
        let mut expected = batched(
            batch,
            [groups * outs, h.places(), w.places()],
            |b, [o, y, x]| {
                let channel = |c| {
                    let term = |([i, j], [y, x]): ([usize; 2], [usize; 2])| {
                        at(&xs, b, &[o / outs * ins + c, y, x]) * weights[[o, c, i, j]]
                    };
                    taps(windows, [y, x]).map(term).sum::<f64>()
                };
                (0..ins).map(channel).sum::<f64>() + if has_bias { biases[[o]] } else { 0.0 }
            },
        );
        let bias = has_bias.then_some(&bias);
        let found = if is_1d {
            expected = expected.remove_axis(Axis(batch.len() + 1));
            let conv = Convolution1d::new()
                .stride(w.stride)
                .padding(w.padding)
                .dilation(w.dilation);
            x.squeeze(-2)
                .conv1d(&weight.squeeze(2), bias, conv.groups(groups))?
        } else {
            let conv = Convolution::new()
                .stride([h.stride, w.stride])
                .padding([h.padding, w.padding]);
            x.conv2d(
                &weight,
                bias,
                conv.dilation([h.dilation, w.dilation]).groups(groups),
            )?
        };
        close(&found, &expected, (32.0 * T::ROUNDING).max(1e-5))?;
    }
    Ok(())
}
for_types!(convolutions: F16 f32);

fn pools<T: Model + MixedPrecision>() -> Result<()> {
    if lacks(|| CUDNN.is_available()) {
        return Ok(());
    }
    let mut case = Case::new(23);
    for batch in BATCHES.into_iter().cycle().take(9) {
        let windows @ [h, w] = [0; 2].map(|_| Window {
            dilation: 1,
            ..Window::draw(&mut case)
        });
        let ((x, xs), size) = (
            random::<T>(&mut case, batch, &[h.len, w.len]),
            [h.size, w.size],
        );
        let kinds: [(_, &dyn Fn(Vec<f64>) -> f64); 2] = [
            (Pooling::max(size), &|all| {
                all.into_iter().fold(f64::MIN, f64::max)
            }),
            (Pooling::average(size), &|all| {
                all.iter().sum::<f64>() / (h.size * w.size) as f64
            }),
        ];
        for (pooling, summary) in kinds {
            let expected = batched(batch, [h.places(), w.places()], |b, place| {
                summary(
                    taps(windows, place)
                        .map(|(_, pixel)| at(&xs, b, &pixel))
                        .collect(),
                )
            });
            let pooling = pooling
                .stride([h.stride, w.stride])
                .padding([h.padding, w.padding]);
            close(&x.pool(pooling)?, &expected, 1e-6)?;
        }
    }
    Ok(())
}
for_types!(pools: Bf16 f32);

/// `outer` has the axes before the last two of the queries, the keys, the values and the result.
fn check_attention<T: Model + Floating>(
    case: &mut Case,
    outer: [&[usize]; 4],
    [queries, keys, dim, value_dim]: [usize; 4],
    (mask, scale): (Mask, Option<f64>),
) -> Result<()> {
    let (q, qs) = random::<T>(case, outer[0], &[queries, dim]);
    let (k, ks) = random(case, outer[1], &[keys, dim]);
    let (v, vs) = random(case, outer[2], &[keys, value_dim]);
    let key_heads = outer[1].last().max(outer[2].last()).copied().unwrap_or(1);
    let shared = |b: &[usize]| {
        let mut b = b.to_vec();
        b.last_mut()
            .into_iter()
            .for_each(|head| *head /= outer[3][outer[3].len() - 1] / key_heads);
        b
    };
    let powers = batched(outer[3], [queries, keys], |b, [i, j]| {
        let score: f64 = (0..dim)
            .map(|d| at(&qs, b, &[i, d]) * at(&ks, &shared(b), &[j, d]))
            .sum();
        let is_seen = mask == Mask::None || j + queries <= i + keys;
        f64::from(is_seen) * (score * scale.unwrap_or((dim as f64).powf(-0.5))).exp()
    });
    let expected = batched(outer[3], [queries, value_dim], |b, [i, d]| {
        let weight = |j| at(&powers, b, &[i, j]);
        let sum: f64 = (0..keys)
            .map(|j| weight(j) * at(&vs, &shared(b), &[j, d]))
            .sum();
        sum / (0..keys).map(weight).sum::<f64>().max(f64::MIN_POSITIVE)
    });
    let found = match scale {
        None => q.attention(&k, &v, mask)?,
        Some(scale) => q.attention_with(&k, &v, mask, scale)?,
    };
    close(
        &found,
        &expected,
        2.0 * T::ROUNDING + 128.0 * T::ROUNDING.min(f32::ROUNDING),
    )
}

fn attention<T: Model + Floating>() -> Result<()> {
    let mut case = Case::new(24);
    let outers: [[&[usize]; 4]; 5] = [
        [&[], &[], &[], &[]],
        [&[2, 6], &[2, 2], &[2, 2], &[2, 6]],
        [&[2, 1, 3], &[], &[2, 1], &[2, 2, 3]],
        [&[1], &[2, 3], &[3], &[2, 3]],
        [&[4], &[1], &[2], &[4]],
    ];
    for outer in outers {
        for settings in [(Mask::None, Some(-0.5)), (Mask::Causal, None)] {
            let sizes = [0; 4].map(|_| case.random.usize(1..8));
            check_attention::<T>(&mut case, outer, sizes, settings)?;
        }
    }
    // A GPU's fused kernel takes these sizes.
    for (outer, sizes, settings) in [
        (outers[4], [5, 3, 64, 64], (Mask::Causal, None)),
        (outers[0], [3, 9, 128, 128], (Mask::None, Some(0.1))),
    ] {
        check_attention::<T>(&mut case, outer, sizes, settings)?;
    }
    let x = Tensor::<T>::ones(&case.stream, [2, 3])?;
    let none = x.slice(0, ..0);
    assert_eq!(
        x.attention(&none, &none, Mask::None)?.to_vec()?,
        [T::of(0.0); 6]
    );
    assert_eq!(none.attention(&x, &x, Mask::Causal)?.shape()?, [0, 3]);
    Ok(())
}
for_types!(attention: F16 Bf16 f32 f64);

#[test]
fn long_attention_goes_in_blocks() -> Result<()> {
    // With equal scores, query `i` gets the mean of the values that it sees.
    let (stream, [queries, keys]) = (Device::cpu()?.stream()?, [4500, 4200]);
    let zeros = |len| Tensor::<f32>::zeros(&stream, [len, 1]);
    let v = Tensor::arange(&stream, 0.0, keys as f32, 1.0)?.unsqueeze(1);
    let found = zeros(queries)?.attention(&zeros(keys)?, &v, Mask::Causal)?;
    let expected = batched(&[], [queries, 1], |_, [i, _]| {
        (i + keys).saturating_sub(queries) as f64 / 2.0
    });
    close(&found, &expected, 0.02)
}

#[test]
fn layers_are_captured_on_their_first_use() -> Result<()> {
    let mut case = Case::new(25);
    let has_dnn = !lacks(|| CUDNN.is_available());
    let mut x = Tensor::<f32>::zeros(&case.stream, [2, 4, 6])?;
    let [w, bias, filters] =
        [&[6, 6][..], &[6], &[2, 2, 3, 3]].map(|shape| random(&mut case, &[], shape).0);
    let network = |x: &Tensor<f32>| {
        let y = x
            .linear(&w, Some(&bias))?
            .rms_norm(1.0, 1e-5)
            .attention(x, x, Mask::Causal)?;
        if !has_dnn {
            return Ok(y);
        }
        y.conv2d(&filters, Some(&bias.slice(0, ..2)), Convolution::new())?
            .pool(Pooling::max([2, 2]))
    };
    let (graph, y) = Graph::capture(case.stream.device(), || network(&x))?;
    for _ in 0..2 {
        let next = random(&mut case, &[], &[2, 4, 6]).0;
        x.assign(&next)?;
        graph.replay(&case.stream)?;
        assert!(y.allclose(&network(&next)?, 1e-4, 1e-4)?);
    }
    Ok(())
}

#[test]
fn a_mistake_names_the_method_that_was_called() -> Result<()> {
    let stream = stream();
    let ones = |shape: &[usize]| Tensor::<f32>::ones(&stream, shape).unwrap();
    let (x, conv) = (ones(&[2, 3, 4]), Convolution::new());
    blames(
        x.linear(&ones(&[4, 5]), None),
        "linear",
        "the input is 2×3×4 and the weight 4×5",
    );
    blames(
        x.linear(&ones(&[5, 4]), Some(&ones(&[4]))),
        "linear",
        "the bias is 4, but must be a vector of 5",
    );
    blames(
        x.linear(&ones(&[5, 4]), Some(&x.at(3, 0))),
        "at",
        "no axis 3",
    );
    blames(
        x.conv2d(&x, None, conv),
        "conv2d",
        "at least 3 axes, and the weight 4",
    );
    blames(
        x.conv2d(&ones(&[1, 3, 1, 1]), None, conv),
        "conv2d",
        "the channels of the images",
    );
    blames(
        x.conv1d(&ones(&[1, 3, 5]), None, Convolution1d::new()),
        "conv1d",
        "the window spans 1×5",
    );
    blames(x.pool(Pooling::max([0, 1])), "pool", "at least 1");
    blames(
        x.flatten().pool(Pooling::max([1, 1])),
        "pool",
        "at least 2 axes",
    );
    for (k, v, cause) in [
        (&[4][..], &[4][..], "each must have at least 2 axes"),
        (
            &[3, 5],
            &[3, 4],
            "the queries are 2×3×4, the keys 3×5 and the values 3×4; the last axes",
        ),
        (&[3, 4], &[2, 4], "as many keys as values"),
        (
            &[3, 3, 4],
            &[3, 3, 4],
            "the key heads must divide the heads",
        ),
        (&[0, 3, 4], &[3, 4], "must broadcast"),
    ] {
        blames(
            x.attention(&ones(k), &ones(v), Mask::None),
            "attention",
            cause,
        );
    }
    blames(
        x.attention_with(&x, &x, Mask::None, f64::NAN),
        "attention_with",
        "must be finite",
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn arguments_on_another_device_are_refused() -> Result<()> {
    let (x, other) = (
        Tensor::<f32>::eye(&stream(), 2)?,
        Tensor::eye(&Device::cpu()?.stream()?, 2)?,
    );
    blames(
        x.linear(&x, Some(&other.at(0, 0))),
        "linear",
        "move it with `to`",
    );
    blames(
        x.attention(&x, &other, Mask::None),
        "attention",
        "move it with `to`",
    );
    blames(x.solve(&other), "solve", "move it with `to`");
    blames(
        Tensor::einsum("ij,jk", &[x, other]),
        "einsum",
        "move it with `to`",
    );
    Ok(())
}
