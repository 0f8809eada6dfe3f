//! The families of `wide` that need no library.

use cupric::algo::{Order, Side};
use cupric::kernel::{Bf16, F16, Float};
use cupric::tensor::Pad;
use cupric::{Complex32, Complex64, Tensor};

use super::Case;

/// Work on one input of `$rank` axes, which has `$spare` bits fewer elements than the largest.
macro_rules! of_one {
    ($d:ident, $rank:literal, $spare:literal, $peer:expr, |$a:ident $(, $axis:ident)?| $work:expr) => {{
        let shape = $d.shape::<$rank>($spare);
        let $a = $d.input::<T>(&shape)?;
        $(let $axis = $d.axis($rank);)?
        let peer = String::from($peer)$(.replace("AXIS", &$axis.to_string()))?;
        $d.case(peer, move || Ok($work))
    }};
}

/// Element-wise work on two inputs, of which the second may broadcast.
macro_rules! of_two {
    ($d:ident, $peer:expr, |$a:ident, $b:ident| $work:expr) => {{
        let shape = $d.shape::<3>(0);
        let ($a, $b) = ($d.input::<T>(&shape)?, $d.broadcasting::<T>(&shape)?);
        $d.case($peer, move || Ok($work))
    }};
}

/// For a sum, whose terms cancel.
fn sum_of_terms(case: Case) -> Case {
    case.floor(30.0)
}

families! {
    "add": [f32, Bf16, f64, i32, u8, i16] |d| of_two!(d, "a + b", |a, b| &a + &b);
    "multiply": [f32, F16, i64, Complex32] |d| of_two!(d, "a * b", |a, b| &a * &b);
    "divide": [f32, Bf16, f64, Complex64] |d| of_two!(d, "a / (b * b + b * b * b * b).exp()", |a, b| {
        &a / (b.square() + b.square() * &b * &b).exp()
    });
    "remainder": [i32, i64, u8] |d| of_two!(d, "a % (b + 1)", |a, b| &a % (&b + 1));
    "bitwise": [i32, u8, i64] |d| of_two!(d, "a ^ b", |a, b| &a ^ &b);
    "compare": [f32, Bf16, i32] |d| of_two!(d, "a < b", |a, b| a.less(&b));
    "maximum": [f32, F16, i8] |d| of_two!(d, "torch.maximum(a, b)", |a, b| a.maximum(&b));
    "where": [f32, Bf16, i64] |d| of_two!(d, "torch.where(a > b, a, b)", |a, b| a.greater(&b).select(&a, &b));
    "power": [f32, f64] |d| of_two!(d, "(a + 2) ** b", |a, b| (&a + 2.0).powf(&b));
    "atan2": [f32, f64] |d| of_two!(d, "torch.atan2(a, b)", |a, b| a.atan2(&b));
    "chain": [f32, Bf16, f64] |d| of_two!(d, "(a * b + a).relu() - b", |a, b| (&a * &b + &a).relu() - &b);
    "add_in_place": [f32, Bf16, i32] |d| {
        let shape = d.shape::<2>(0);
        let (mut a, b) = (d.contiguous::<T>(&shape)?, d.broadcasting::<T>(&shape)?);
        d.case("a.add_(b)", move || {
            a += &b;
            Ok(a.clone())
        })
    };
    "exp": [f32, Bf16, f64, Complex32] |d| of_one!(d, 2, 0, "a.exp()", |a| a.exp());
    "ln": [f32, F16, f64] |d| of_one!(d, 2, 0, "a.abs().log1p()", |a| a.abs().ln_1p());
    "sin": [f32, Bf16, f64] |d| of_one!(d, 1, 0, "a.sin()", |a| a.sin());
    "tanh": [f32, Bf16, F16] |d| of_one!(d, 2, 0, "a.tanh()", |a| a.tanh());
    "erf": [f32, f64] |d| of_one!(d, 2, 0, "a.erf()", |a| a.erf());
    "sigmoid": [f32, Bf16, F16] |d| of_one!(d, 2, 0, "a.sigmoid()", |a| a.sigmoid());
    "silu": [f32, Bf16, F16] |d| of_one!(d, 2, 0, "F.silu(a)", |a| a.silu());
    "gelu": [f32, Bf16, F16] |d| of_one!(d, 2, 0, "F.gelu(a)", |a| a.gelu());
    "gelu_tanh": [f32, Bf16] |d| of_one!(d, 2, 0, "F.gelu(a, approximate='tanh')", |a| a.gelu_tanh());
    "relu": [f32, Bf16, i8] |d| of_one!(d, 3, 0, "a.relu()", |a| a.relu());
    "magnitude": [Complex32, Complex64] |d| of_one!(d, 2, 1, "a.abs()", |a| a.abs());
    "cast_down": [f32, i32] |d| of_one!(d, 2, 0, "a.to(torch.bfloat16)", |a| a.cast::<Bf16>());
    "cast_up": [u8, Bf16, F16, i16] |d| of_one!(d, 2, 0, "a.float()", |a| a.cast::<f32>());

    "transpose": [f32, Bf16, u8, f64, Complex32] |d| of_one!(d, 2, 0, "a.mT.clone(memory_format=torch.contiguous_format)", |a| a.t().copy());
    "permute": [f32, F16, u8] |d| of_one!(d, 4, 0, "a.permute(0, 2, 3, 1).clone(memory_format=torch.contiguous_format)", |a| {
        a.permute([0, 2, 3, 1]).copy()
    });
    "flip": [f32, Bf16, u8] |d| of_one!(d, 3, 0, "a.flip(AXIS)", |a, axis| a.flip(axis).copy());
    "roll": [f32, Bf16] |d| of_one!(d, 3, 0, "a.roll(1, AXIS)", |a, axis| a.roll(axis, 1));
    "tile": [f32, F16] |d| of_one!(d, 2, 3, "a.tile(2, 3)", |a| a.tile([2, 3]));
    "pad": [f32, Bf16] |d| of_one!(d, 3, 0, "F.pad(a, (1, 2, 1, 2))", |a| a.pad([1, 2], [1, 2], Pad::Constant(T::ZERO)));
    "tril": [f32, Bf16] |d| of_one!(d, 2, 0, "a.tril()", |a| a.tril(0));
    "concatenate": [f32, Bf16, u8] |d| {
        let (mut shape, axis) = (d.shape::<3>(1), d.axis(3));
        let a = d.input::<T>(&shape)?;
        shape[axis] = d.random.usize(1..=shape[axis]);
        let b = d.input::<T>(&shape)?;
        d.case(format!("torch.cat([a, b, a], {axis})"), move || Ok(Tensor::concatenate(&[&a, &b, &a], axis)))
    };
    "stack": [f32, F16] |d| {
        let shape = [d.len(1, 10), d.len(4, 14)];
        let (a, axis) = (d.contiguous::<T>(&shape)?, d.axis(2));
        let rows = Vec::from_iter((0..shape[0]).map(|row| a.at(0, row).copy()));
        let case = d.case(format!("torch.stack(rows, {axis})"), move || Ok(Tensor::stack(&rows, axis)));
        Ok(case?.setup("rows = [row.clone() for row in a]"))
    };

    "sum": [f32, Bf16, f64, i32, Complex32] |d| of_one!(d, 2, 0, "a.sum()", |a| a.sum()).map(|case| case.floor(1e3));
    "sum_over": [f32, Bf16, f64, i64] |d| of_one!(d, 3, 0, "a.sum(AXIS)", |a, axis| a.sum_over(axis)).map(sum_of_terms);
    "sum_over_two": [f32, F16] |d| of_one!(d, 4, 0, "a.sum((0, 2))", |a| a.sum_over([0, 2])).map(sum_of_terms);
    "mean_over": [f32, Bf16] |d| of_one!(d, 2, 0, "a.mean(AXIS)", |a, axis| a.mean_over(axis)).map(|case| case.floor(0.1));
    "prod_over": [f32, f64] |d| {
        let shape = [d.len(4, 20), d.len(1, 5)];
        let a = d.input::<T>(&shape)?;
        d.case("a.prod(1)", move || Ok(a.prod_over(1)))
    };
    "max": [f32, Bf16, i32] |d| of_one!(d, 2, 0, "a.max()", |a| a.max());
    "min_over": [f32, F16, u8] |d| of_one!(d, 3, 0, "a.amin(AXIS)", |a, axis| a.min_over(axis));
    "argmax": [f32, Bf16] |d| of_one!(d, 1, 0, "a.argmax()", |a| a.argmax());
    "argmin_over": [f32, F16, i32] |d| of_one!(d, 2, 0, "a.argmin(AXIS)", |a, axis| a.argmin_over(axis));
    "any": [f32, u8] |d| of_one!(d, 2, 0, "(a == a.flip(0)).any(AXIS)", |a, axis| a.equal(a.flip(0)).any_over(axis));
    "variance": [f32, Bf16, f64] |d| of_one!(d, 2, 0, "a.var()", |a| a.variance(1));
    "variance_over": [f32, F16] |d| of_one!(d, 3, 0, "a.var(AXIS)", |a, axis| a.variance_over(axis, 1));
    "norm_over": [f32, Bf16, f64] |d| {
        of_one!(d, 2, 0, "torch.linalg.vector_norm(a, dim=AXIS)", |a, axis| a.norm_over(axis)).map(|case| case.loosely(8.0))
    };
    "logsumexp": [f32, Bf16] |d| of_one!(d, 2, 0, "a.logsumexp(AXIS)", |a, axis| a.logsumexp_over(axis));
    "cumsum": [f32, i64, f64] |d| of_one!(d, 2, 0, "a.cumsum(AXIS)", |a, axis| a.cumsum(axis)).map(|case| case.loosely(8.0));
    "cumsum_vector": [f32, i32] |d| of_one!(d, 1, 0, "a.cumsum(0)", |a| a.cumsum(0)).map(|case| case.loosely(8.0));
    "softmax": [f32, Bf16, F16] |d| of_one!(d, 2, 0, "a.softmax(-1)", |a| a.softmax(-1));
    "softmax_over": [f32, Bf16] |d| of_one!(d, 3, 0, "a.softmax(AXIS)", |a, axis| a.softmax(axis));
    "log_softmax": [f32, Bf16] |d| of_one!(d, 2, 0, "a.log_softmax(-1)", |a| a.log_softmax(-1));
    "layer_norm": [f32, Bf16, F16] |d| {
        let shape = d.shape::<2>(0);
        let (a, b, c) = (d.input::<T>(&shape)?, d.contiguous::<T>(&shape[1..])?, d.contiguous::<T>(&shape[1..])?);
        d.case("F.layer_norm(a, b.shape, b, c)", move || Ok(a.layer_norm(&b, &c, 1e-5))).map(|case| case.loosely(4.0))
    };
    "rms_norm": [f32, Bf16] |d| {
        let shape = d.shape::<2>(0);
        let (a, b) = (d.input::<T>(&shape)?, d.contiguous::<T>(&shape[1..])?);
        d.case("F.rms_norm(a, b.shape, b, 1e-5)", move || Ok(a.rms_norm(&b, 1e-5)))
    };

    "take": [f32, Bf16, i64] |d| {
        let (shape, axis) = (d.shape::<2>(0), d.axis(2));
        let count = d.random.usize(1..=shape[axis]);
        let (a, b) = (d.input::<T>(&shape)?, d.indices(&[count], shape[axis])?);
        d.case(format!("a.index_select({axis}, b)"), move || Ok(a.take(axis, &b)))
    };
    "gather": [f32, F16] |d| {
        let (shape, axis) = (d.shape::<2>(1), d.axis(2));
        let (a, b) = (d.input::<T>(&shape)?, d.indices(&shape, shape[axis])?);
        d.case(format!("a.gather({axis}, b)"), move || Ok(a.gather(axis, &b)))
    };
    "scatter_add": [f32, Bf16, i32] |d| {
        let shape = d.shape::<2>(1);
        let rows = d.len(0, shape[0].ilog2());
        let (mut a, b) = (d.contiguous::<T>(&shape)?, d.indices(&[rows, 1], shape[0])?);
        let c = d.input::<T>(&[rows, shape[1]])?;
        d.case("a.index_add_(0, b[:, 0], c)", move || a.scatter_add(0, &b, &c).map(|()| a.clone()))
    };
    "masked": [f32, Bf16] |d| of_one!(d, 2, 1, "a[a > 0.5]", |a| a.masked(&a.greater(0.5))?.trim()?);
    "nonzero": [f32] |d| of_one!(d, 1, 0, "(a > 0.99).nonzero()", |a| a.greater(0.99).nonzero()?.trim()?);
    "sort": [f32, i32, Bf16, f64] |d| of_one!(d, 1, 2, "a.sort().values", |a| a.sort(0, Order::Ascending));
    "argsort": [f32, F16, i64] |d| of_one!(d, 2, 2, "a.argsort(dim=AXIS, stable=True)", |a, axis| a.argsort(axis, Order::Ascending));
    "top_k": [f32, Bf16] |d| {
        let shape = d.shape::<2>(1);
        let (a, k) = (d.input::<T>(&shape)?, d.len(0, 7).min(shape[1]));
        d.case(format!("a.topk({k})"), move || Ok(a.top_k(-1, k, Order::Descending).0))
    };
    "median": [f32] |d| {
        let shape = d.shape::<2>(2).map(|len| len | 1);
        let a = d.input::<T>(&shape)?;
        d.case("a.median(1)", move || Ok(a.median_over(1)))
    };
    "unique": [i32, i64] |d| {
        let [len] = d.shape(2);
        let a = d.between::<T>(&[len], 0.0, len as f64)?;
        d.case("a.unique()", move || a.unique()?.trim())
    };
    "searchsorted": [f32, f64] |d| {
        let ([len], [count]) = (d.shape(3), d.shape(2));
        let (a, b) = (d.contiguous::<T>(&[len])?.sort(0, Order::Ascending), d.contiguous::<T>(&[count])?);
        let case = d.case("torch.searchsorted(a, b)", move || Ok(a.searchsorted(&b, Side::Left)));
        Ok(case?.setup("a = a.sort().values"))
    };
}
