//! The families of `wide` that call a library.

use anyhow::Result;
use cupric::dnn::{BatchNorm, Convolution, Dnn, Pooling};
use cupric::kernel::{Bf16, F16};
use cupric::ops::Mask;
use cupric::rand::Generator;
use cupric::solver::Extent;
use cupric::sparse::{Csr, Sparse};
use cupric::tensor::{Convolution1d, Floating, Storable};
use cupric::{Complex32, Complex64, Tensor};

use super::{Case, Draw};

/// The peer's form of [`definite`].
const DEFINITE: &str = "a = (a + a.mT) / len(a) + torch.eye(len(a), dtype=a.dtype) * 3";

/// A well-conditioned, positive definite matrix.
fn definite<T: Floating>(d: &mut Draw) -> Result<Tensor<T>> {
    let n = d.len(5, d.by_device(11, 9));
    let a = d.contiguous::<T>(&[n, n])?;
    let diagonal = Tensor::eye(&d.stream, n)? * T::from_f32(3.0);
    Ok(((&a + a.t()) / T::from_f64(n as f64) + diagonal).eval()?)
}

/// M, K and N.
fn sides(d: &mut Draw, spare_bits: u32) -> [usize; 3] {
    [(); 3].map(|()| d.len(3, d.by_device(13, 10) - spare_bits))
}

/// A batch of images, with channels first or last in memory.
fn images<T: Storable>(d: &mut Draw, channels: usize) -> Result<Tensor<T>> {
    let (batch, side) = (d.len(0, d.by_device(6, 3)), d.len(3, d.by_device(7, 6)));
    if d.random.bool() {
        return d.contiguous(&[batch, channels, side, side]);
    }
    let last = d.stored(
        &[batch, side, side, channels],
        [-1.0, 1.0],
        ".permute(0, 3, 1, 2)",
    )?;
    Ok(last.permute([0, 3, 1, 2]))
}

/// For a long sum of products, or a factorisation.
fn accumulated(case: Case) -> Case {
    let factor = if case.tolerance < 1e-3 { 30.0 } else { 1.0 };
    case.loosely(factor)
}

families! {
    "matmul": [f32, Bf16, F16, f64, Complex32] |d| {
        let [m, k, n] = sides(d, 0);
        let (a, b) = (d.input::<T>(&[m, k])?, d.input::<T>(&[k, n])?);
        d.case("a @ b", move || a.matmul(&b)).map(accumulated)
    };
    "matmul_batched": [f32, Bf16] |d| {
        let (batch, [m, k, n]) = (d.len(1, d.by_device(8, 6)), sides(d, 3));
        let (a, b) = (d.input::<T>(&[batch, m, k])?, d.input::<T>(&[batch, k, n])?);
        d.case("a @ b", move || a.matmul(&b)).map(accumulated)
    };
    "matmul_vector": [f32, Bf16, f64] |d| {
        let [m, k] = d.shape(0);
        let (a, b) = (d.input::<T>(&[m, k])?, d.input::<T>(&[k])?);
        d.case("a @ b", move || a.matmul(&b)).map(accumulated)
    };
    "matmul_i8": [i8] |d| {
        let [m, k, n] = sides(d, 1).map(|len| len.next_multiple_of(32));
        let (a, b) = (d.contiguous::<T>(&[m, k])?, d.contiguous::<T>(&[n, k])?);
        d.case("torch._int_mm(a, b.mT).to(torch.int8)", move || a.matmul(&b.t()))
    };
    "linear": [f32, Bf16, F16] |d| {
        let [m, k, n] = sides(d, 0);
        let (a, b, c) = (d.input::<T>(&[m, k])?, d.contiguous::<T>(&[n, k])?, d.contiguous::<T>(&[n])?);
        d.case("F.linear(a, b, c)", move || a.linear(&b, Some(&c))).map(accumulated)
    };
    "einsum": [f32, Bf16] |d| {
        let (batch, [m, k, n]) = (d.len(1, 5), sides(d, 3));
        let (a, b) = (d.input::<T>(&[m, batch, k])?, d.input::<T>(&[n, batch, k])?);
        d.case("torch.einsum('qhd,khd->hqk', a, b)", move || Tensor::einsum("qhd,khd->hqk", &[&a, &b])).map(accumulated)
    };
    "outer": [f32, Bf16] |d| {
        let [m, n] = d.shape(0);
        let (a, b) = (d.input::<T>(&[m])?, d.input::<T>(&[n])?);
        d.case("torch.outer(a, b)", move || Ok(a.outer(&b)))
    };
    "attention": [Bf16, F16, f32] |d| {
        let shape = [d.len(0, 2), d.len(1, 4), d.len(6, d.by_device(12, 9)), d.pick(&[64, 128])];
        let [a, b, c] = [(); 3].map(|()| d.contiguous::<T>(&shape));
        let ((a, b, c), mask) = ((a?, b?, c?), d.pick(&[Mask::None, Mask::Causal]));
        let is_causal = u8::from(d.note("mask", mask) == Mask::Causal);
        let peer = format!("F.scaled_dot_product_attention(a, b, c, is_causal=bool({is_causal}))");
        d.case(peer, move || a.attention(&b, &c, mask)).map(accumulated)
    };

    "conv2d": [f32, Bf16, F16] |d| {
        let (inputs, outputs, side, stride) = (d.len(1, 8), d.len(3, 8), d.pick(&[1, 3, 3, 5]), d.pick(&[1, 2]));
        let (a, b) = (images::<T>(d, inputs)?, d.contiguous::<T>(&[outputs, inputs, side, side])?);
        let (c, padding) = (d.contiguous::<T>(&[outputs])?, side / 2);
        let conv = Convolution::new().stride([d.note("stride", stride); 2]).padding([padding; 2]);
        d.case(format!("F.conv2d(a, b, c, {stride}, {padding})"), move || a.conv2d(&b, Some(&c), conv)).map(accumulated)
    };
    "conv2d_depthwise": [f32, F16] |d| {
        let channels = d.len(4, 9);
        let (a, b) = (images::<T>(d, channels)?, d.contiguous::<T>(&[channels, 1, 3, 3])?);
        let conv = Convolution::new().padding([1, 1]).groups(channels);
        d.case("F.conv2d(a, b, padding=1, groups=len(b))", move || a.conv2d(&b, None, conv))
    };
    "conv1d": [f32, Bf16] |d| {
        let [batch, inputs, outputs, len, taps] = [d.len(0, 4), d.len(1, 7), d.len(3, 7), d.len(7, d.by_device(14, 11)), d.len(1, 4)];
        let (a, b) = (d.contiguous::<T>(&[batch, inputs, len])?, d.contiguous::<T>(&[outputs, inputs, taps])?);
        d.case("F.conv1d(a, b)", move || a.conv1d(&b, None, Convolution1d::new())).map(accumulated)
    };
    "max_pool": [f32, Bf16] |d| {
        let channels = d.len(2, 8);
        let a = images::<T>(d, channels)?;
        d.case("F.max_pool2d(a, 3, 2, 1)", move || a.pool(Pooling::max([3, 3]).stride([2, 2]).padding([1, 1])))
    };
    "average_pool": [f32, F16] |d| {
        let channels = d.len(2, 8);
        let a = images::<T>(d, channels)?;
        d.case("F.avg_pool2d(a, 2)", move || a.pool(Pooling::average([2, 2])))
    };
    "batch_norm_train": [f32, F16] |d| {
        let channels = d.len(3, 8);
        let (a, dnn) = (images::<T>(d, channels)?, Dnn::new(&d.stream)?);
        let [b, c, mean, variance] = [(); 4].map(|()| d.between::<f32>(&[channels], 0.5, 1.5));
        let (b, c, mut mean, mut variance) = (b?, c?, mean?, variance?);
        // As in PyTorch, the output has the input's layout.
        let is_last = a.view::<4>()?.strides()[1] == 1;
        let order = if is_last { [0, 2, 3, 1] } else { [0, 1, 2, 3] };
        d.case("F.batch_norm(a, d, e, b, c, training=True)", move || {
            let y = Tensor::<T>::alloc(dnn.stream(), a.permute(order).shape()?)?;
            let mut y = if is_last { { y }.permute([0, 3, 1, 2]) } else { y };
            dnn.batch_norm_train(BatchNorm::new(&b, &c), &mut mean, &mut variance, &a, &mut y)?;
            Ok(y)
        })
    };

    "fft": [Complex32, Complex64] |d| {
        let (shape, axis) = (d.shape::<2>(2), d.axis(2));
        let a = d.input::<T>(&shape)?;
        d.case(format!("torch.fft.fft(a, dim={axis})"), move || a.fft(axis))
    };
    "rfft": [f32, f64] |d| {
        let shape = d.shape::<2>(1);
        let a = d.input::<T>(&shape)?;
        d.case("torch.fft.rfft(a)", move || a.rfft(-1))
    };
    "ifft2": [Complex32] |d| {
        let shape = d.shape::<3>(2);
        let a = d.input::<T>(&shape)?;
        d.case("torch.fft.ifft2(a)", move || a.ifft([1, 2]))
    };

    "solve": [f32, f64] |d| {
        let a = definite::<T>(d)?;
        let shape = [a.shape()?[0], d.len(0, 6)];
        let b = d.input::<T>(&shape)?;
        Ok(accumulated(d.case("torch.linalg.solve(a, b)", move || a.solve(&b))?).setup(DEFINITE))
    };
    "inverse": [f32, f64] |d| {
        let a = definite::<T>(d)?;
        Ok(accumulated(d.case("a.inverse()", move || a.inverse())?).floor(0.3).setup(DEFINITE))
    };
    "cholesky": [f32, f64] |d| {
        let a = definite::<T>(d)?;
        Ok(d.case("torch.linalg.cholesky(a)", move || a.cholesky())?.floor(1.0).setup(DEFINITE))
    };
    "qr": [f32, f64] |d| {
        let shape = [d.len(9, d.by_device(12, 10)), d.len(4, 8)];
        let a = d.input::<T>(&shape)?;
        // The signs of the rows of R are free.
        d.case("torch.linalg.qr(a).R.abs()", move || Ok(a.qr()?.1.abs())).map(accumulated)
    };
    "svd": [f32, f64] |d| {
        let shape = [(); 2].map(|()| d.len(5, d.by_device(10, 8)));
        let a = d.input::<T>(&shape)?;
        d.case("torch.linalg.svd(a, full_matrices=False).S", move || Ok(a.svd(Extent::Thin)?.1)).map(accumulated)
    };
    "eigh": [f32, f64] |d| {
        let a = definite::<T>(d)?;
        Ok(accumulated(d.case("torch.linalg.eigh(a)", move || Ok(a.eigh()?.0))?).setup(DEFINITE))
    };

    "sparse_matmul": [f32, f64] |d| {
        let (rows, each) = (d.len(8, d.by_device(20, 16)), d.len(1, 5));
        let width = d.pick(&[1, 1, 8, 64]);
        // Each row has one column from each of its equal spans.
        let span = rows / each;
        let (a, b) = (d.indices(&[rows, each], span)?, d.contiguous::<T>(&[rows * each])?);
        let c = if width == 1 { d.contiguous::<T>(&[rows])? } else { d.contiguous::<T>(&[rows, width])? };
        let columns = (a + Tensor::arange(&d.stream, 0, each as i64, 1)? * span as i64).cast::<u32>();
        let offsets = Vec::from_iter((0..=rows).map(|row| (row * each) as u32));
        let matrix = Csr::from_slices(&Sparse::new(&d.stream)?, [rows; 2], &offsets, &columns.to_vec()?, &b.to_vec()?)?;
        Ok(d.case("a @ c", move || matrix.matmul(&c))?.setup(format!(
            "offsets = torch.arange({rows} + 1, dtype=torch.int32) * {each}\n\
             columns = (a + torch.arange({each}) * {span}).flatten().int()\n\
             a = torch.sparse_csr_tensor(offsets, columns, b, ({rows}, {rows}))"
        )))
    };
    "normal": [f32, Bf16, f64] |d| {
        let ([len], mut generator) = (d.shape(0), Generator::new(&d.stream, 1)?);
        let a = d.contiguous::<T>(&[len])?;
        // The two sides draw different numbers, so only their range is compared.
        let case = d.case("torch.randn_like(a)", move || Tensor::<T>::normal(&mut generator, a.shape()?))?;
        Ok(Case { tolerance: 12.0, floor: 1.0, ..case })
    };
}

/// Filters that PyTorch lacks, against CuPy.
pub(super) mod images {
    use cupric::Tensor;
    use cupric::image::Imaging;

    use crate::wide::Draw;

    const NDIMAGE: &str = "import cupy; from cupyx.scipy import ndimage; a = cupy.asarray(a)";

    fn photo<T: cupric::tensor::Storable>(d: &mut Draw) -> anyhow::Result<Tensor<T>> {
        let shape = [d.len(7, 12), d.len(7, 12), d.pick(&[1, 3])];
        d.contiguous(&shape)
    }

    families! {
        "median_filter": [u8, f32] |d| {
            let (a, side, imaging) = (photo::<T>(d)?, d.pick(&[3, 5, 7]), Imaging::new(&d.stream)?);
            let peer = format!("ndimage.median_filter(a, ({0}, {0}, 1), mode='nearest')", d.note("side", side));
            Ok(d.case(peer, move || {
                let mut y = Tensor::<T>::alloc(imaging.stream(), a.shape()?)?;
                imaging.median_filter([side; 2], &a, &mut y).map(|()| y)
            })?.setup(NDIMAGE))
        };
        "gaussian_filter": [f32] |d| {
            let (a, sigma, imaging) = (photo::<T>(d)?, d.pick(&[1u8, 2, 3, 5]), Imaging::new(&d.stream)?);
            let peer = format!("ndimage.gaussian_filter(a, ({0}, {0}, 0), mode='nearest', truncate=3)", d.note("sigma", sigma));
            Ok(d.case(peer, move || {
                let mut y = Tensor::<T>::alloc(imaging.stream(), a.shape()?)?;
                imaging.gaussian_filter(sigma.into(), &a, &mut y).map(|()| y)
            })?.floor(1.0).setup(NDIMAGE))
        };
    }
}
