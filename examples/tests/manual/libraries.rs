//! The pages on tensors, algorithms and libraries.

use cupric::kernel::{Bf16, F16, Float};
use cupric::{Array, Complex32, Graph, Result, Tensor};

use crate::{filled, stream};

mod algorithms {
    use cupric::algo::{self, Order, Sum};

    algo::custom_operator! {
        fn compose<[f32; 2]>() = ([1.0, 0.0], |[a, b], [c, d]| [a * c, b * c + d]);
    }
    algo::custom_predicate! {
        fn nearer_than<[f32; 2]>(radius: f32) = |[x, y]| x * x + y * y < radius * radius;
    }

    #[test]
    fn run() -> cupric::Result<()> {
        let stream = crate::stream()?;
        let x = stream.upload(&[2.0f32, 0.25, 1.0])?;
        let (mut sorted, mut sums, mut large) =
            (stream.alloc(3)?, stream.alloc(3)?, stream.alloc(3)?);
        algo::sort(&stream, Order::Ascending, &x, &mut sorted)?;
        algo::inclusive_scan(&stream, Sum, &sorted, &mut sums)?;
        let count = algo::select_if(&stream, 0.5.., &x, &mut large)?;
        let large = large.slice(..count.get()?)?;
        assert_eq!(
            (sums.to_vec()?, large.to_vec()?),
            (vec![0.25, 1.25, 3.25], vec![2.0, 1.0])
        );

        let (pairs, mut one) = (stream.upload(&[[2.0, 1.0], [3.0, 4.0]])?, stream.alloc(1)?);
        algo::reduce(&stream, compose(), &pairs, &mut one)?;
        assert_eq!(one.to_vec()?, [[6.0, 7.0]]);
        assert_eq!(
            algo::select_if(&stream, nearer_than(3.0), &pairs, &mut one)?.get()?,
            1
        );
        Ok(())
    }
}

#[test]
fn blas() -> Result<()> {
    use cupric::blas::{Activation, Blas, Epilogue};

    let stream = stream()?;
    let (a, b, mut c) = (
        filled(&stream, [2, 3], 1f32)?,
        filled(&stream, [4, 3], 2.0)?,
        filled(&stream, [2, 4], f32::NAN)?,
    );
    let blas = Blas::new(&stream)?;
    blas.gemm(1.0, a.view(), b.view().t(), 0.0, c.view_mut())?;
    assert_eq!(c.to_vec()?, [6.0; 8]);

    let (x, weights, mut y, bias) = (a, b, c, stream.upload(&[0.0, 1.0, -5.0, -9.0])?);
    let epilogue = Epilogue::new().bias(&bias).activation(Activation::Relu);
    blas.gemm_fused(1.0, &x, weights.view().t(), 0.0, &mut y, epilogue)?;
    assert_eq!(y.to_vec()?[4..], [6.0, 7.0, 1.0, 0.0]);
    Ok(())
}

#[test]
fn dnn() -> Result<()> {
    use cupric::dnn::{Activation, Convolution, Dnn, Epilogue};

    let stream = stream()?;
    let (x, w, bias) = (
        filled(&stream, [1, 1, 2, 4], 1f32)?,
        filled(&stream, [1, 1, 3, 3], 1.0)?,
        stream.upload(&[-5.0])?,
    );
    let dnn = Dnn::new(&stream)?;
    let conv = Convolution::new().stride([2, 2]).padding([1, 1]);
    let mut y = Array::alloc(&stream, conv.output_shape(x.shape(), w.shape())?)?;
    dnn.conv_fused(
        conv,
        &x,
        &w,
        &mut y,
        Epilogue::new().bias(&bias).activation(Activation::Relu),
    )?;
    assert_eq!(y.to_vec()?, [0.0, 1.0]);
    Ok(())
}

#[test]
fn fft() -> Result<()> {
    use cupric::fft::{Plan, WorkArea};

    let (stream, rows, columns) = (stream()?, 2, 4);
    let mut picture = filled(&stream, [rows, columns], 1f32)?;
    let plan = Plan::<f32, 2>::new(&stream, [rows, columns])?;
    let mut spectrum = Array::alloc(&stream, plan.spectrum_shape())?;
    plan.forward(&stream, &picture, &mut spectrum)?;
    plan.inverse(&stream, &spectrum, &mut picture)?;
    assert_eq!(picture.to_vec()?, [1.0; 8]);

    let signal = filled(&stream, [rows, columns], 2f32)?;
    let mut work = stream.alloc(plan.work_bytes(&stream)?)?;
    plan.forward(
        WorkArea::new(&stream, work.view_mut()),
        &signal,
        &mut spectrum,
    )?;
    assert_eq!(spectrum.to_vec()?[0], Complex32::new(16.0, 0.0));
    Ok(())
}

#[test]
fn jpeg_and_image() -> anyhow::Result<()> {
    use cupric::image::{Imaging, Interpolation};
    use cupric::jpeg::{Decoder, EncodeOptions, Encoder, Format, Info};

    let (stream, path) = (
        stream()?,
        concat!(env!("CARGO_MANIFEST_DIR"), "/data/rocket.jpg"),
    );
    let decoder = Decoder::new(&stream)?;
    let photo = decoder.decode(&std::fs::read(path)?, Format::Rgb)?;
    let file =
        Encoder::new(&stream)?.encode(&photo, Format::Rgb, &EncodeOptions::new().quality(90))?;
    assert_eq!(Info::read(&file)?.components()[0], [427, 640]);

    let imaging = Imaging::new(&stream)?;
    let mut small = Array::alloc(&stream, [224, 224, 3])?;
    imaging.resize(Interpolation::Antialiased, &photo, &mut small)?;
    let moments = imaging.mean_and_deviation(&small)?.to_vec()?;
    let reds = photo.to_vec()?.into_iter().step_by(3).map(f64::from);
    assert!((moments[0] - reds.sum::<f64>() / (427.0 * 640.0)).abs() < 1.0);
    Ok(())
}

#[test]
fn nccl() -> Result<()> {
    use cupric::nccl::{Communicator, Id, Options, Reduction};

    let (stream, rank, size) = (cupric::Device::cpu()?.stream()?, 0, 1);
    let mut gradient = Tensor::<f32>::ones(&stream, [3])?;
    let id = Id::new(stream.device())?;
    let ranks = Communicator::join(&stream, &id, rank, size, Options::default())?;
    ranks.all_reduce_in_place(Reduction::Mean, gradient.flat_mut()?)?;
    assert_eq!(gradient.to_vec()?, [1.0; 3]);
    Ok(())
}

mod tuned {
    use cupric::ops;

    ops::custom_gemm! {
        pub fn linear<Bf16, Bf16>(bias: &[f32]) = |value, _row, column| (value + bias[column]).max(0.0);
    }

    ops::custom_attention! {
        pub fn alibi<F16, 128>(slopes: &[f32]) = |score, head, query, key| {
            score - slopes[head] * query.abs_diff(key) as f32
        };
    }

    use cupric::kernel::{Bf16, F16};
}

#[test]
fn ops() -> Result<()> {
    use cupric::ops::{self, AttentionOptions, GemmOptions, Mask};

    use self::tuned::{alibi, linear};

    let stream = stream()?;
    let (a, b, mut c) = (
        filled(&stream, [1, 8], Bf16::ONE)?,
        filled(&stream, [2, 8], Bf16::ONE)?,
        filled(&stream, [1, 2], Bf16::NAN)?,
    );
    ops::gemm(
        &stream,
        a.view(),
        b.view().t(),
        c.view_mut(),
        GemmOptions::default().scale(0.5),
    )?;
    assert_eq!(c.to_vec()?, [Bf16::from_f32(4.0); 2]);
    let (x, w, mut y, bias) = (a, b, c, stream.upload(&[1.0, -9.0])?);
    linear(
        &stream,
        x.view(),
        w.view().t(),
        y.view_mut(),
        &bias,
        GemmOptions::default(),
    )?;
    assert_eq!(y.to_vec()?, [9.0, 0.0].map(Bf16::from_f32));

    let heads = |value| filled(&stream, [1, 1, 2, 128], value);
    let (q, k, v, mut out) = (
        heads(F16::ZERO)?,
        heads(F16::ZERO)?,
        heads(F16::ONE)?,
        heads(F16::NAN)?,
    );
    let lengths = stream.upload(&[1])?;
    let options = AttentionOptions::default()
        .mask(Mask::Causal)
        .key_lengths(lengths.view());
    ops::attention(
        &stream,
        q.view(),
        k.view(),
        v.view(),
        out.view_mut(),
        options,
    )?;
    assert_eq!(out.to_vec()?[127..129], [F16::ZERO, F16::ONE]);
    alibi(
        &stream,
        q.view(),
        k.view(),
        v.view(),
        out.view_mut(),
        &stream.upload(&[0.0])?,
        AttentionOptions::new(),
    )?;
    assert_eq!(out.to_vec()?, [F16::ONE; 256]);
    Ok(())
}

#[test]
fn rand() -> Result<()> {
    use cupric::rand::{self, Algorithm, Generator};

    let (stream, n) = (stream()?, 4);
    let (mut buffer, mut points) = (stream.filled(5, f32::NAN)?, stream.filled(3 * n, f32::NAN)?);
    let mut generator = Generator::new(&stream, 42)?;
    generator.normal(0.0, 1.0, &mut buffer)?;
    assert!(buffer.to_vec()?.iter().all(|value| value.abs() < 6.0));
    if rand::CURAND.is_available() {
        let mut sobol = Generator::with_algorithm(&stream, Algorithm::Sobol32)?;
        sobol.set_dimensions(3)?;
        sobol.uniform(points.packed_mut([n, 3])?.t())?;
        assert!(
            points.to_vec()?[3..6]
                .iter()
                .all(|value| (value - 0.5).abs() < 1e-6)
        );
    }
    Ok(())
}

#[test]
fn solver_and_sparse() -> Result<()> {
    use cupric::solver::Solver;
    use cupric::sparse::{Coo, Sparse};

    let stream = stream()?;
    let a = Array::from_slice(&stream, &[0.0, 2.0, 4.0, 0.0f64], [2, 2])?;
    let (b, mut x) = (stream.upload(&[6.0, 4.0])?, stream.alloc(2)?);
    let solver = Solver::new(&stream)?;
    let lu = solver.lu(&a)?;
    lu.solve(&b, &mut x)?;
    assert_eq!(x.to_vec()?, [1.0, 3.0]);

    let (x, mut y) = (stream.upload(&[1.0, 10.0, 100.0f64])?, stream.alloc(3)?);
    let sparse = Sparse::new(&stream)?;
    let a = Coo::from_slices(
        &sparse,
        [3, 3],
        &[2, 0, 1, 0],
        &[0, 1, 2, 1],
        &[5.0, 1.0, 4.0, 2.0],
    )?;
    sparse.spmv(1.0, &a, &x, 0.0, &mut y)?;
    assert_eq!(y.to_vec()?, [30.0, 400.0, 5.0]);
    Ok(())
}

#[test]
fn tensors() -> Result<()> {
    let stream = stream()?;
    let a = Tensor::from_slice(&stream, &[1.0f32, 2.0, 3.0, 4.0], [2, 2])?;
    let b = a.matmul(&a.t())?;
    let loss = (&b * 2.0 - &a).relu().mean();
    assert_eq!(loss.item()?, 23.5);

    let (mut x, w, next) = (a, Tensor::eye(&stream, 2)?, 4.0);
    let (graph, y) = Graph::capture(stream.device(), || Ok((x.matmul(&w)? + 1.0).relu()))?;
    x.assign(next)?;
    graph.replay(&stream)?;
    assert_eq!(y.to_vec()?, [5.0; 4]);
    Ok(())
}

#[test]
fn fusion() -> Result<()> {
    use cupric::tensor::{self, Keep};

    let stream = stream()?;
    let x = Tensor::from_slice(&stream, &[300.0f32, -300.0], [1, 2])?;
    let weight = Tensor::from_slice(&stream, &[2.0, 3.0], [2])?;
    let (parameters, first_moment, second_moment) = (&x + 1.0, &x * 0.5, x.square());
    let before = tensor::statistics().kernels;
    let y = &x * (x.square().mean_over(Keep(-1)) + 1e-5).rsqrt() * &weight;
    tensor::eval(&[&parameters, &first_moment, &second_moment])?;
    assert_eq!(y.round().to_vec()?, [2.0, -3.0]);
    assert_eq!(first_moment.to_vec()?, [150.0, -150.0]);
    assert_eq!(tensor::statistics().kernels - before, 2);
    Ok(())
}

#[test]
fn shards() -> Result<()> {
    use cupric::tensor::SafeTensors;

    let (stream, folder) = (stream()?, tempfile::tempdir().unwrap());
    let (folder, mut shard) = (folder.path(), SafeTensors::new());
    shard.insert("model.norm.weight", &Tensor::<Bf16>::ones(&stream, [2])?)?;
    shard.write(folder.join("first.safetensors"))?;
    let index = r#"{"weight_map": {"model.norm.weight": "first.safetensors"}}"#;
    std::fs::write(folder.join("model.safetensors.index.json"), index).unwrap();

    let model = SafeTensors::read(folder.join("model.safetensors.index.json"))?;
    for name in model.names() {
        println!("{name}: {} {:?}", model.dtype(name)?, model.shape(name)?);
    }
    let norm: Tensor<f32> = model.get_as(&stream, "model.norm.weight")?;
    assert_eq!(norm.to_vec()?, [1.0; 2]);
    Ok(())
}
