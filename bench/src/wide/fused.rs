//! Expressions of several steps, written with plain operators, against torch.compile.

use cupric::kernel::Bf16;
use cupric::tensor::{Keep, eval};
use cupric::{Complex32, Tensor};

use super::{Case, Draw};

/// The number of rows: that of a large batch on a GPU, and a sixteenth of it on the CPU.
fn rows(d: &Draw, on_gpu: usize) -> usize {
    d.by_device(on_gpu, on_gpu / 16)
}

families! {
    "rms_norm": [Bf16] |d| {
        let (a, b) = (d.contiguous::<T>(&[rows(d, 16384), 4096])?, d.contiguous::<T>(&[4096])?);
        let peer = "(a.float() * (a.float().square().mean(-1, True) + 1e-5).rsqrt()).to(a.dtype) * b";
        d.case(peer, move || {
            let x = a.cast::<f32>();
            Ok((&x * (x.square().mean_over(Keep(-1)) + 1e-5).rsqrt()).cast::<T>() * &b)
        })
    };
    "residual_norm": [f32] |d| {
        let shape = [rows(d, 32768), 768];
        let (a, b, c) = (d.contiguous::<T>(&shape)?, d.contiguous::<T>(&shape)?, d.contiguous::<T>(&[768])?);
        let peer = "((x := (y := a + b) - y.mean(-1, True)) / (x.square().mean(-1, True) + 1e-5).sqrt()) * c";
        d.case(peer, move || {
            let sum = &a + &b;
            let x = &sum - sum.mean_over(Keep(-1));
            Ok(&x / (x.square().mean_over(Keep(-1)) + 1e-5).sqrt() * &c)
        })
    };
    "cross_entropy": [Bf16] |d| {
        let (rows, classes) = (rows(d, 2048), 128_256);
        let (a, b) = (d.contiguous::<T>(&[rows, classes])?, d.indices(&[rows, 1], classes)?);
        let peer = "(((x := a.float()) - (m := x.amax(-1, True))).exp().sum(-1, True).log() + m - x.gather(1, b)).mean()";
        d.case(peer, move || {
            let x = a.cast::<f32>();
            let most = x.max_over(Keep(-1));
            Ok(((&x - &most).exp().sum_over(Keep(-1)).ln() + most - x.gather(1, &b)).mean())
        })
    };
    "masked_softmax": [f32] |d| {
        let (a, b) = (d.contiguous::<T>(&[rows(d, 64), 1024, 1024])?, d.contiguous::<T>(&[1024, 1024])?);
        d.case("torch.where(b > 0, a * 0.125, -1e9).softmax(-1)", move || {
            Ok(b.greater(0.0).select(&a * 0.125, -1e9).softmax(-1))
        })
    };
    "rope": [Bf16] |d| {
        let tokens = rows(d, 16384);
        let a = d.contiguous::<T>(&[tokens, 32, 128])?;
        let (b, c) = (d.contiguous::<T>(&[tokens, 1, 128])?, d.contiguous::<T>(&[tokens, 1, 128])?);
        d.case("a * b + torch.cat([-a[..., 64:], a[..., :64]], -1) * c", move || {
            Ok(&a * &b + Tensor::concatenate(&[-a.slice(-1, 64..), a.slice(-1, ..64)], -1) * &c)
        })
    };
    "swiglu": [Bf16] |d| {
        let a = d.contiguous::<T>(&[rows(d, 8192), 2 * 14336])?;
        d.case("F.silu(a[:, :14336]) * a[:, 14336:]", move || Ok(a.slice(1, ..14336).silu() * a.slice(1, 14336..)))
    };
    "adamw": [f32] |d| {
        let shape = [rows(d, 1 << 26)];
        let [a, b, c] = [(); 3].map(|()| d.contiguous::<T>(&shape));
        let (p, g, m, v) = (a?, b?, c?, d.between::<T>(&shape, 0.1, 1.0)?);
        let peer = "(a * 0.999 - (m := c * 0.9 + b * 0.1) / ((v := d * 0.99 + b * b * 0.01).sqrt() + 1e-8) * 1e-3, m, v)";
        d.case(peer, move || {
            let (m, v) = (&m * 0.9 + &g * 0.1, &v * 0.99 + g.square() * 0.01);
            let p = &p * 0.999 - &m / (v.sqrt() + 1e-8) * 1e-3;
            eval(&[&p, &m, &v]).map(|()| p)
        })
    };
    "nearest_centre": [f32] |d| {
        let (a, b) = (d.contiguous::<T>(&[rows(d, 1 << 18), 1, 8])?, d.contiguous::<T>(&[256, 8])?);
        let case = d.case("(a - b).square().sum(-1).argmin(-1)", move || {
            Ok((&a - &b).square().sum_over(-1).argmin_over(-1))
        });
        Ok(Case { ties: 2, tolerance: 0.0, ..case? })
    };
    "matmul_bias_gelu": [Bf16] |d| {
        let (a, b) = (d.contiguous::<T>(&[rows(d, 8192), 1024])?, d.contiguous::<T>(&[1024, 4096])?);
        let c = d.contiguous::<T>(&[4096])?;
        d.case("F.gelu(a @ b + c, approximate='tanh')", move || Ok((a.matmul(&b)? + &c).gelu_tanh()))
    };
    "complex_filter": [Complex32] |d| {
        let (a, b) = (d.contiguous::<T>(&[rows(d, 8192), 4097])?, d.contiguous::<T>(&[4097])?);
        d.case("a * b.conj() / (b.abs().square() + 0.1)", move || Ok(&a * b.conj() / (b.abs().square() + 0.1).cast::<T>()))
    };
    "embedding": [Bf16] |d| {
        let (batch, vocabulary) = (rows(d, 64), rows(d, 50_256));
        let (a, b) = (d.contiguous::<T>(&[vocabulary, 768])?, d.indices(&[batch, 1024], vocabulary)?);
        let c = d.contiguous::<T>(&[1024, 768])?;
        d.case("a[b] * 27.75 + c", move || Ok(a.take(0, &b) * 27.75 + &c))
    };
    "standardise": [f32] |d| {
        let a = d.contiguous::<T>(&[rows(d, 1 << 18), 256])?;
        d.case("(a - a.mean(0)) / (a.var(0) + 1e-5).sqrt()", move || {
            Ok((&a - a.mean_over(0)) / (a.variance_over(0, 1) + 1e-5).sqrt())
        })
    };
    "cosine_similarity": [f32] |d| {
        let shape = [rows(d, 1 << 16), 1024];
        let (a, b) = (d.contiguous::<T>(&shape)?, d.contiguous::<T>(&shape)?);
        d.case("(a * b).sum(1) / (a.square().sum(1) * b.square().sum(1)).sqrt()", move || {
            Ok((&a * &b).sum_over(1) / (a.square().sum_over(1) * b.square().sum_over(1)).sqrt())
        })
    };
}
