//! `&tensor` as an argument of kernels and libraries, in code with one bound for its element.

use cupric::blas::{self, Blas};
use cupric::dnn::{self, BatchNorm, Convolution, Dnn};
use cupric::kernel::{Bf16, F16};
use cupric::solver::{self, Solver, Triangle};
use cupric::{Activation, Epilogue, MixedPrecision, Module, Result, Stream, Tensor, algo};

use crate::support::{self, device, lacks, refused, stream};
use crate::vector;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn copy(t: Thread, from: In2<i32>, mut to: Rows<i32>) {
        for (row, to) in to.mine(&t) {
            to.copy_from_slice(from.row(row));
        }
    }
}

const ACTIVATIONS: [Activation; 6] = [
    Activation::Identity,
    Activation::Relu,
    Activation::Sigmoid,
    Activation::Tanh,
    Activation::Gelu,
    Activation::GeluErf,
];

fn reference(activation: Activation, x: f64) -> f64 {
    let root = (2.0 / std::f64::consts::PI).sqrt();
    match activation {
        Activation::Relu => x.max(0.0),
        Activation::Sigmoid => 1.0 / (1.0 + (-x).exp()),
        Activation::Tanh => x.tanh(),
        Activation::Gelu => x / 2.0 * (1.0 + (root * (x + 0.044715 * x.powi(3))).tanh()),
        Activation::GeluErf => x / 2.0 * (1.0 + pxfm::f_erf(x / 2f64.sqrt())),
        _ => x,
    }
}

/// Eighths from -6 to 6 and two far values, all exact in every type after adding a half.
fn arguments<T: MixedPrecision>(stream: &Stream) -> (Vec<f64>, Tensor<T>) {
    let all = Vec::from_iter((-48..48).map(|i| f64::from(i) / 8.0).chain([-100.0, 100.0]));
    let tensor = vector(stream, &all).cast();
    (all, tensor)
}

#[track_caller]
fn assert_near<T: MixedPrecision>(y: &Tensor<T>, x: &[f64], exact: impl Fn(f64) -> f64) {
    let found = y.cast::<f64>().to_vec().unwrap();
    assert_eq!(found.len(), x.len());
    for (found, &x) in found.into_iter().zip(x) {
        let bound = 4.0 * T::EPSILON.to_f64() * exact(x).abs().max(x.abs().min(1.0)).max(0.25);
        assert!(
            (found - exact(x)).abs() <= bound,
            "{found} at {x}, not {}",
            exact(x)
        );
    }
}

fn poisoned<T: MixedPrecision>(like: &Tensor<T>) -> Tensor<T> {
    like * f32::NAN
}

fn fused_gemm<T: MixedPrecision>(blas: &Blas) -> Result<()> {
    let (stream, (x, a)) = (blas.stream(), arguments::<T>(blas.stream()));
    let (a, one) = (a.unsqueeze(1), Tensor::<T>::ones(stream, [1, 1])?);
    let bias = one.flatten() * 0.5;
    for activation in ACTIVATIONS {
        let (mut c, epilogue) = (
            poisoned(&a),
            Epilogue::new().bias(&bias).activation(activation),
        );
        blas.gemm_fused(1.0, &a, &one, 0.0, &mut c, epilogue)?;
        assert_near(&c, &x, |x| reference(activation, x + 0.5));
    }
    let mut c = poisoned(&a);
    blas.gemm(2.0, &a, &one, 0.0, &mut c)?;
    assert_near(&c, &x, |x| 2.0 * x);
    let mut wide = poisoned(&a).cast::<f32>();
    blas.gemm(2.0, &a, &one, 0.0, &mut wide)?;
    assert_near(&wide, &x, |x| 2.0 * x);
    let two = (&one + 1.0).cast::<f32>().sum();
    blas.gemm(&two, &a, &one, &-&two.reshape([1, 1]), &mut c)?;
    assert_near(&c, &x, |x| -2.0 * x);
    refused(
        blas.gemm(&two.broadcast([3]), &a, &one, 0.0, &mut c),
        &["`alpha` has 3 elements"],
    );

    let images = one.reshape([1; 4]);
    let mut with = |epilogue| blas.gemm_fused(1.0, &a, &one, 0.0, &mut c, epilogue);
    refused(
        with(Epilogue::new().residual(&images)),
        &["residual", "`beta`"],
    );
    refused(
        with(Epilogue::new().bias(&one)),
        &["`bias`", "[1, 1]", "1 axis"],
    );
    refused(
        blas.gemm(1.0, &a, &bias, 0.0, &mut c),
        &["gemm: `b`", "[1]", "2 axes"],
    );
    refused(blas.nrm2(&wide), &["nrm2: `x`"]);
    refused(blas.asum(&wide), &["asum: `x`"]);
    refused(blas.dot(&wide, &wide), &["dot: `x`"]);
    refused(blas.dotc(&wide, &wide), &["dotc: `x`"]);
    Ok(())
}

fn layers<T: MixedPrecision>(dnn: &Dnn) -> Result<()> {
    let (stream, (x, images)) = (dnn.stream(), arguments::<T>(dnn.stream()));
    let (images, filter) = (
        images.reshape([1, 1, 7, 14]),
        Tensor::<T>::ones(stream, [1; 4])?,
    );
    let (bias, ones) = (filter.flatten() * 0.5, filter.broadcast([1, 1, 7, 14]));
    for activation in ACTIVATIONS {
        let (mut y, epilogue) = (
            poisoned(&images),
            Epilogue::new().bias(&bias).activation(activation),
        );
        dnn.conv_fused(Convolution::new(), &images, &filter, &mut y, epilogue)?;
        assert_near(&y, &x, |x| reference(activation, x + 0.5));
        dnn.activate(activation, &images, &mut y)?;
        assert_near(&y, &x, |x| reference(activation, x));
        if activation != Activation::Relu {
            dnn.activate_backward(activation, &images, &ones, &mut y)?;
            let value = |x| reference(activation, x);
            assert_near(&y, &x, |x| (value(x + 1e-5) - value(x - 1e-5)) / 2e-5);
        }
    }
    let mut y = poisoned(&ones).slice(2, ..4);
    dnn.softmax(2, &ones.slice(2, ..4), &mut y)?;
    assert_near(&y, &[0.25; 56], |x| x);
    refused(dnn.softmax(4, &y.clone(), &mut y), &["no axis 4", "rank 4"]);
    let [scale, zero, one] = [2.0f32, 0.0, 1.0].map(|value| vector(stream, &[value]));
    let (norm, mut y) = (BatchNorm::new(&scale, &one).epsilon(0.0), poisoned(&images));
    dnn.batch_norm(norm, &zero, &one, &images, &mut y)?;
    assert_near(&y, &x, |x| 2.0 * x + 1.0);
    Ok(())
}

#[test]
fn a_scalar_can_come_first_in_generic_code() {
    fn check<T: MixedPrecision>() {
        let (x, tensor) = arguments::<T>(&stream());
        assert_near(&(1.0 - &tensor).abs(), &x, |x| (1.0 - x).abs());
        assert_near(&(2.0f32 * tensor), &x, |x| 2.0 * x);
    }
    check::<f32>();
    check::<F16>();
    check::<Bf16>();
}

#[test]
fn gemm_takes_tensors_and_every_activation() -> Result<()> {
    if device().is_gpu() && lacks(blas::CUBLAS.find()) {
        return Ok(());
    }
    let blas = Blas::new(&stream())?;
    fused_gemm::<f32>(&blas)?;
    fused_gemm::<F16>(&blas)?;
    fused_gemm::<Bf16>(&blas)
}

#[test]
fn layers_take_tensors_and_every_activation() -> Result<()> {
    if device().is_gpu() && lacks(dnn::CUDNN.find()) {
        return Ok(());
    }
    let dnn = Dnn::new(&stream())?;
    layers::<f32>(&dnn)?;
    layers::<F16>(&dnn)?;
    layers::<Bf16>(&dnn)
}

#[test]
fn kernels_take_tensors_of_any_layout() -> Result<()> {
    let stream = stream();
    let x = Tensor::arange(&stream, 0, 12, 1)?.reshape([3, 4]).eval()?;
    let row = x.at(0, 1).broadcast([2, 4]);
    for from in [
        x.clone(),
        x.t(),
        x.slice(1, 1..),
        x.step(0, -1),
        &x * 2,
        row,
    ] {
        let [rows, columns] = from.view::<2>()?.shape();
        let old = Tensor::filled(&stream, [columns, rows], -1)?.eval()?.t();
        let mut to = old.clone();
        kernels::copy(stream.over(rows), &from, &mut to)?;
        assert_eq!(to.to_vec()?, from.to_vec()?);
        assert_eq!(old.max().item()?, -1);
    }
    let (counts, mut doubled) = (x.t().cast::<u32>(), Tensor::<u32>::alloc(&stream, [4, 3])?);
    support::kernels::scale(stream.over(12), 2, &counts, &mut doubled)?;
    assert_eq!(doubled.to_vec()?, (&counts * 2).to_vec()?);

    let (launch, mut to) = (stream.over(3), x.clone());
    refused(
        kernels::copy(launch, &x.flatten(), &mut to),
        &["`from`", "12", "2 axes"],
    );
    refused(
        kernels::copy(launch, &x.reshape([5, 5]), &mut to),
        &["reshape at", "5×5"],
    );
    Ok(())
}

#[test]
fn algorithms_and_generators_take_tensors() -> Result<()> {
    let stream = stream();
    let (x, mut sums) = (
        vector(&stream, &[3, 1, 2]),
        Tensor::<i32>::alloc(&stream, [3])?,
    );
    algo::inclusive_scan(&stream, algo::Sum, &(&x * 10), &mut sums)?;
    assert_eq!(sums.to_vec()?, [30, 40, 60]);

    let (mut tensor, mut buffer) = (
        Tensor::<f32>::alloc(&stream, [5, 3])?.t(),
        stream.alloc::<f32>(15)?,
    );
    cupric::rand::Generator::new(&stream, 7)?.uniform(&mut tensor)?;
    cupric::rand::Generator::new(&stream, 7)?.uniform(&mut buffer)?;
    assert_eq!(tensor.to_vec()?, buffer.to_vec()?);
    Ok(())
}

#[test]
fn sorts_take_only_tensors_or_a_mixture() -> Result<()> {
    let (stream, order) = (stream(), algo::Order::Ascending);
    let x = vector(&stream, &[3, 0, 1, 5, 2, 4]).reshape([3, 2]).t();
    let (mut y, mut places) = (-&x, x.cast::<i64>());
    algo::sort(&stream, order, &x, &mut y)?;
    assert_eq!(y.to_vec()?, [1, 2, 3, 0, 4, 5]);
    algo::argsort(&stream, order, &x, &mut places)?;
    assert_eq!(places.to_vec()?, [1, 2, 0, 0, 2, 1]);
    let (mut least, mut first) = (y.slice(1, ..1), places.slice(1, ..1));
    algo::top_k(&stream, order, &-&x, &mut least, &mut first)?;
    assert_eq!(
        (least.to_vec()?, first.to_vec()?),
        (vec![-3, -5], vec![0, 1])
    );
    refused(
        algo::sort(&stream, order, &x, &mut y.unsqueeze(0)),
        &["1×2×3", "one shape"],
    );

    // A view takes its rank from an argument on either side.
    let (mut row, mut buffer) = (x.at(0, 0), stream.alloc(3)?);
    algo::sort(&stream, order, &row, &mut buffer)?;
    algo::sort(&stream, order, row.view()?, &mut buffer)?;
    algo::sort(&stream, order, &buffer, row.view_mut()?)?;
    algo::sort(&stream, order, &buffer, &mut row)?;
    assert_eq!(row.to_vec()?, [1, 2, 3]);
    Ok(())
}

#[test]
fn solvers_take_only_tensors() -> Result<()> {
    if device().is_gpu() && lacks(solver::CUSOLVER.find()) {
        return Ok(());
    }
    let stream = stream();
    let (solver, a) = (
        Solver::new(&stream)?,
        vector(&stream, &[4.0f32, 2.0, 2.0, 5.0]).reshape([2, 2]),
    );
    let (lu, b) = (solver.lu(&a)?, vector(&stream, &[8.0f32, 12.0]));
    for (b, exact) in [(&b, &[1.0, 2.0][..]), (&a, &[1.0, 0.0, 0.0, 1.0])] {
        let mut x = [(); 4].map(|()| poisoned(b));
        lu.solve(b, &mut x[0])?;
        solver.cholesky(Triangle::Lower, &a)?.solve(b, &mut x[1])?;
        solver.qr(&a)?.solve(b, &mut x[2])?;
        solver.least_squares(&a, b, &mut x[3])?;
        for x in x {
            assert!((x.flatten() - vector(&stream, exact)).abs().max().item()? < 1e-5);
        }
    }
    refused(
        lu.solve(&b, &mut b.unsqueeze(1)),
        &["[2, 1]", "two vectors or two matrices"],
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn foreign_kernels_take_tensors() -> Result<()> {
    let stream = stream();
    let twice =
        Module::load(device(), include_str!("../device/data/twice.ptx"))?.function("twice")?;
    let x = vector(&stream, &[1u32, 2, 3, 4]).reshape([2, 2]);
    let mut y = x.t();
    // SAFETY: there is a word for each thread.
    unsafe { twice.launch(stream.grid(1, 3), (&mut y,)) }?;
    assert_eq!(
        (x.to_vec()?, y.to_vec()?),
        (vec![1, 2, 3, 4], vec![2, 6, 4, 4])
    );
    // SAFETY: the tensor holds an error, so nothing is launched.
    let outcome = unsafe { twice.launch(stream.grid(1, 1), (&x.reshape([5]),)) };
    refused(outcome, &["reshape at"]);
    Ok(())
}
