//! Activations, pooling, softmax and batch normalisation, forward and backward.

use cupric::Result;
use cupric::dnn::{BatchNorm, Element, Epilogue, Pooling};

use crate::cases::Case;
use crate::reference::{ACTIVATIONS, Dense, Problem, activate, indices};

properties!(
    activation: 16,
    epilogue: 16,
    pooling: 30,
    softmax: 16,
    inference: 12,
    training: 12,
);

fn activation<T: Element>(case: &mut Case<'_>) -> Result<()> {
    let (shape, function) = (case.shape(), case.choose(&ACTIVATIONS));
    let x = case.place::<T>(&Dense::new(shape, |_| 4.0 * case.draw()))?;
    let (dy, mut y, mut dx) = (case.input(shape)?, case.output(shape)?, case.output(shape)?);
    case.dnn.activate(function, x.view(), y.view_mut())?;
    (case.dnn).activate_backward(function, x.view(), dy.view(), dx.view_mut())?;
    let slope = |x| (activate(function, x + 1e-8) - activate(function, x - 1e-8)) / 2e-8;
    case.expect(
        "y",
        &y,
        &Dense::new(shape, |at| activate(function, x.host[at])),
    )?;
    case.expect(
        "dx",
        &dx,
        &Dense::new(shape, |at| slope(x.host[at]) * dy.host[at]),
    )
}

fn epilogue<T: Element>(case: &mut Case<'_>) -> Result<()> {
    let (shape, function) = (case.shape(), case.choose(&ACTIVATIONS));
    let mut y = case.place::<T>(&Dense::new(shape, |_| case.draw()))?;
    let (bias, residual) = (case.input([1, shape[1], 1, 1])?, case.input(shape)?);
    let terms = Epilogue::new()
        .bias(bias.vector())
        .residual(residual.view());
    case.dnn.apply(terms.activation(function), y.view_mut())?;
    let sum = |at| y.host[at] + bias.host[at] + residual.host[at];
    case.expect(
        "y",
        &y,
        &Dense::new(shape, |at| activate(function, sum(at))),
    )
}

fn pooling<T: Element>(case: &mut Case<'_>) -> Result<()> {
    let pair = |choices: &[usize]| [case.pick(choices), case.pick(choices)];
    let ([n, c, ..], size, extra) = (case.shape(), pair(&[1, 2, 3, 3, 4, 7]), pair(&[0, 1, 4]));
    let x = [n, c, size[0] + extra[0], size[1] + extra[1]];
    let x = case.stretch(x, [2, 2, size[0], size[1]]);
    // The windows are those of filters that each see one channel.
    let windows = case.note(Problem {
        x,
        w: [x[1], 1, size[0], size[1]],
        stride: pair(&[1, 2, 3]),
        padding: size.map(|size| case.pick(&[0, size / 2])),
        dilation: [1; 2],
    });
    let kind = case.choose(&["max", "average", "average_inside"]);
    let pooling = match kind {
        "max" => Pooling::max(size),
        "average" => Pooling::average(size),
        _ => Pooling::average_inside(size),
    };
    let pooling = pooling.stride(windows.stride).padding(windows.padding);
    // No two pixels of a channel are equal, in any type.
    let factor = case.pick(&[37, 75, 101]);
    let distinct = |[n, c, i, j]: [usize; 4]| ((i * 11 + j + c) * factor + n) % 128;
    let x = case.place::<T>(&Dense::new(windows.x, |at| {
        distinct(at) as f64 / 64.0 - 1.5
    }))?;
    let (mut y, dy) = (
        case.output(pooling.output_shape(windows.x)?)?,
        case.input(windows.y())?,
    );
    let mut dx = case.output(windows.x)?;
    case.dnn.pool(pooling, x.view(), y.view_mut())?;
    (case.dnn).pool_backward(pooling, x.view(), y.view(), dy.view(), dx.view_mut())?;

    let [mut pooled, mut gradient] =
        [windows.y(), windows.x].map(|shape| Dense::filled(shape, 0.0));
    for at in indices(windows.y()) {
        let mut pixels = Vec::from_iter(windows.terms(at).map(|[pixel, _]| pixel));
        if kind == "max" {
            pixels = Vec::from_iter(pixels.into_iter().max_by_key(|pixel| distinct(*pixel)));
        }
        let count = if kind == "average" {
            size[0] * size[1]
        } else {
            pixels.len()
        };
        for pixel in pixels {
            pooled[at] += x.host[pixel] / count as f64;
            gradient[pixel] += dy.host[at] / count as f64;
        }
    }
    case.expect("y", &y, &pooled)?;
    case.expect("dx", &dx, &gradient)
}

fn softmax<T: Element>(case: &mut Case<'_>) -> Result<()> {
    let (shape, axis, shift) = (
        case.shape(),
        case.choose(&[0, 1, 2, 3]),
        case.choose(&[0.0, 200.0]),
    );
    let x = case.place::<T>(&Dense::new(shape, |_| shift + 3.0 * case.draw()))?;
    let mut y = case.output(shape)?;
    case.dnn.softmax(axis, x.view(), y.view_mut())?;
    let powers = Dense::new(shape, |at| x.host[at].exp());
    let sums = powers.sum(&[axis]);
    let expected = Dense::new(shape, |at| powers[at] / sums[at]);
    case.expect("y", &y, &expected)?;

    let (y, dy, mut dx) = (
        case.place::<T>(&expected)?,
        case.input(shape)?,
        case.output(shape)?,
    );
    (case.dnn).softmax_backward(axis, y.view(), dy.view(), dx.view_mut())?;
    let dots = Dense::new(shape, |at| y.host[at] * dy.host[at]).sum(&[axis]);
    case.expect(
        "dx",
        &dx,
        &Dense::new(shape, |at| y.host[at] * (dy.host[at] - dots[at])),
    )
}

fn inference<T: Element>(case: &mut Case<'_>) -> Result<()> {
    let (shape, epsilon) = (case.shape(), case.choose(&[0.0, 1e-5, 0.1]));
    let (x, mut y, vector) = (
        case.input::<T>(shape)?,
        case.output(shape)?,
        [1, shape[1], 1, 1],
    );
    let (scale, bias, mean) = (
        case.input(vector)?,
        case.input(vector)?,
        case.input(vector)?,
    );
    let variance = case.place(&Dense::new(vector, |_| 1.5 + case.draw()))?;
    let norm = BatchNorm::new(scale.vector(), bias.vector()).epsilon(epsilon);
    (case.dnn).batch_norm(
        norm,
        mean.vector(),
        variance.vector(),
        x.view(),
        y.view_mut(),
    )?;
    let standard = |at| (x.host[at] - mean.host[at]) / (variance.host[at] + epsilon).sqrt();
    case.expect(
        "y",
        &y,
        &Dense::new(shape, |at| standard(at) * scale.host[at] + bias.host[at]),
    )
}

fn training<T: Element>(case: &mut Case<'_>) -> Result<()> {
    let (shape, momentum, epsilon) = (case.shape(), case.choose(&[0.1, 1.0]), 0.02);
    let (vector, count) = ([1, shape[1], 1, 1], (shape[0] * shape[2] * shape[3]) as f64);
    let (x, dy) = (case.input::<T>(shape)?, case.input(shape)?);
    let (scale, bias) = (case.input(vector)?, case.input(vector)?);
    let running = || case.place::<f32>(&Dense::new(vector, |_| 1.5 + case.draw()));
    let (mut means, mut variances) = (running()?, running()?);
    let (mut y, mut dx) = (case.output(shape)?, case.output(shape)?);
    let (mut dscale, mut dbias) = (case.output(vector)?, case.output(vector)?);
    let (dnn, norm) = (case.dnn, BatchNorm::new(scale.vector(), bias.vector()));
    let norm = norm.epsilon(epsilon).momentum(momentum);
    let batch = dnn.batch_norm_train(
        norm,
        means.vector_mut(),
        variances.vector_mut(),
        x.view(),
        y.view_mut(),
    )?;
    let gradients = (dscale.vector_mut(), dbias.vector_mut());
    dnn.batch_norm_backward(norm, &batch, x.view(), dy.view(), dx.view_mut(), gradients)?;

    let total = |term: &dyn Fn([usize; 4]) -> f64| Dense::new(shape, term).sum(&[0, 2, 3]);
    let mean = total(&|at| x.host[at] / count);
    let variance = total(&|at| (x.host[at] - mean[at]).powi(2) / count);
    let deviation = |at| (variance[at] + epsilon).sqrt();
    let standard = |at| (x.host[at] - mean[at]) / deviation(at);
    case.expect(
        "y",
        &y,
        &Dense::new(shape, |at| standard(at) * scale.host[at] + bias.host[at]),
    )?;
    let blend = |old: &Dense, new: &Dense, factor: f64| {
        Dense::new(vector, |at| {
            old[at] * (1.0 - momentum) + new[at] * factor * momentum
        })
    };
    case.expect("mean", &means, &blend(&means.host, &mean, 1.0))?;
    case.expect(
        "variance",
        &variances,
        &blend(&variances.host, &variance, count / (count - 1.0)),
    )?;

    let (shift, slope) = (
        total(&|at| dy.host[at]),
        total(&|at| dy.host[at] * standard(at)),
    );
    case.expect("dbias", &dbias, &shift)?;
    case.expect("dscale", &dscale, &slope)?;
    let rest = |at| dy.host[at] - (shift[at] + standard(at) * slope[at]) / count;
    case.expect(
        "dx",
        &dx,
        &Dense::new(shape, |at| rest(at) * scale.host[at] / deviation(at)),
    )
}
