//! Convolutions, their epilogues and their gradients.

use cupric::Result;
use cupric::dnn::{Activation, Element, Epilogue, Layout, Search};
use cupric::kernel::F16;

use crate::cases::Case;
use crate::reference::{ACTIVATIONS, Dense, Problem, activate};

properties!(forward: 16, fused: 16, gradients: 16, small_groups: 12);

fn draw(case: &Case<'_>) -> Problem {
    let pair = |choices: &[usize]| [case.pick(choices), case.pick(choices)];
    let (size, dilation, padding) = (
        pair(&[1, 2, 3, 3]),
        pair(&[1, 1, 1, 2]),
        pair(&[0, 1, 1, 2]),
    );
    let reach = |axis: usize| (size[axis] - 1) * dilation[axis] + 1;
    let side = |axis| reach(axis) + case.pick(&[0, 1, 4, 5]);
    let (groups, [depth, filters]) = (case.pick(&[1, 1, 1, 2, 3]), pair(&[1, 3, 4, 8]));
    let x = [case.pick(&[1, 2, 3]), groups * depth, side(0), side(1)];
    let x = case.stretch(x, [1, x[1], reach(0), reach(1)]);
    // Many channels are each a group.
    let [groups, depth, filters] = if x[1] == groups * depth {
        [groups, depth, filters]
    } else {
        [x[1], 1, 1]
    };
    case.note(Problem {
        x,
        w: [groups * filters, depth, size[0], size[1]],
        stride: pair(&[1, 1, 2, 3]),
        padding,
        dilation,
    })
}

fn forward<T: Element>(case: &mut Case<'_>) -> Result<()> {
    let problem = draw(case);
    let (conv, x, w) = (
        problem.convolution(),
        case.input(problem.x)?,
        case.input(problem.w)?,
    );
    let mut y = case.output::<T>(conv.output_shape(problem.x, problem.w)?)?;
    case.dnn.conv(conv, x.view(), w.view(), y.view_mut())?;
    case.expect("y", &y, &problem.forward(&x.host, &w.host))
}

fn fused<T: Element>(case: &mut Case<'_>) -> Result<()> {
    let terms = [[true, true, false], [true, false, false]].map(|flags| case.choose(&flags));
    check_fused::<T>(case, draw(case), terms, case.choose(&ACTIVATIONS))
}

pub(crate) fn check_fused<T: Element>(
    case: &Case<'_>,
    problem: Problem,
    [has_bias, has_residual]: [bool; 2],
    activation: Activation,
) -> Result<()> {
    let (x, mut y) = (case.input::<T>(problem.x)?, case.output(problem.y())?);
    // Sums of about 1, where the activations bend.
    let scale = (problem.w[1..].iter().product::<usize>() as f64).sqrt() / 2.0;
    let w = case.place(&Dense::new(problem.w, |_| case.draw() / scale))?;
    let (bias, residual) = (
        case.input([1, problem.w[0], 1, 1])?,
        case.input(problem.y())?,
    );
    let mut epilogue = Epilogue::new().activation(activation);
    if has_bias {
        epilogue = epilogue.bias(bias.vector());
    }
    if has_residual {
        epilogue = epilogue.residual(residual.view());
    }
    (case.dnn).conv_fused(
        problem.convolution(),
        x.view(),
        w.view(),
        y.view_mut(),
        epilogue,
    )?;
    let sums = problem.forward(&x.host, &w.host);
    let expected = Dense::new(problem.y(), |at| {
        let terms =
            f64::from(has_bias) * bias.host[at] + f64::from(has_residual) * residual.host[at];
        activate(activation, sums[at] + terms)
    });
    case.expect("y", &y, &expected)
}

/// The CPU has code of its own for many small groups, and for wide planes with a group each.
fn small_groups<T: Element>(case: &mut Case<'_>) -> Result<()> {
    let pair = |choices: &[usize]| [case.pick(choices), case.pick(choices)];
    let [groups, depth, filters, width] = case.pick(&[
        [1, 1, 1, 70],
        [3, 1, 1, 31],
        [9, 1, 2, 28],
        [127, 1, 1, 5],
        [13, 2, 3, 6],
        [8, 4, 1, 7],
    ]);
    let size = pair(&[1, 2, 3]);
    let problem = case.note(Problem {
        x: [2, groups * depth, 5, width],
        w: [groups * filters, depth, size[0], size[1]],
        stride: pair(&[1, 1, 2]),
        padding: pair(&[0, 1, 3]),
        dilation: pair(&[1, 1, 2]),
    });
    check_fused::<T>(
        case,
        problem,
        pair(&[0, 1]).map(|has| has == 1),
        case.choose(&ACTIVATIONS),
    )?;
    check_gradients::<T>(case, problem)
}

fn gradients<T: Element>(case: &mut Case<'_>) -> Result<()> {
    check_gradients::<T>(case, draw(case))
}

pub(crate) fn check_gradients<T: Element>(case: &Case<'_>, problem: Problem) -> Result<()> {
    let (x, w, dy) = (
        case.input::<T>(problem.x)?,
        case.input(problem.w)?,
        case.input(problem.y())?,
    );
    let (mut dx, mut dw) = (case.output(problem.x)?, case.output(problem.w)?);
    let (dnn, conv) = (case.dnn, problem.convolution());
    dnn.conv_backward_data(conv, w.view(), dy.view(), dx.view_mut())?;
    dnn.conv_backward_filter(conv, x.view(), dy.view(), dw.view_mut())?;
    let expected = problem.backward(&x.host, &w.host, &dy.host);
    case.expect("dx", &dx, &expected[0])?;
    case.expect("dw", &dw, &expected[1])
}

tests! {
    fn images_of_many_blocks_are_right(dnn) {
        Case::run(&dnn, 0, |case| {
            let mut problem = Problem::plain([2, 4, 23, 29], 34, 3, 1);
            problem.w[1] = 2;
            check_fused::<f32>(case, problem, [true; 2], Activation::Tanh)?;
            check_gradients::<f32>(case, problem)
        })
    }

    fn large_depthwise_images_are_right(dnn) {
        Case::run_packed(&dnn, |case| {
            for (x, stride) in [([1, 2, 131, 129], 1), ([1, 2, 263, 257], 2), ([2, 9, 33, 31], 1)] {
                let mut problem = Problem::plain(x, x[1], 3, stride);
                problem.w[1] = 1;
                check_fused::<f32>(case, problem, [true; 2], Activation::Relu)?;
                if x[1] > 2 {
                    check_gradients::<f32>(case, problem)?;
                }
            }
            Ok(())
        })
    }

    fn a_timed_search_serves_each_layer_of_a_residual_network(dnn) {
        Case::run(&dnn.with_search(Search::Timed), 0, |case| {
            case.layout = Some(Layout::ChannelsLast);
            let (stem, block) = (Problem::plain([1, 3, 12, 10], 64, 7, 2), [1, 64, 4, 5]);
            check_fused::<F16>(case, stem, [true, false], Activation::Relu)?;
            check_fused::<F16>(case, Problem::plain(block, 64, 3, 1), [true; 2], Activation::Relu)?;
            let shortcut = Problem::plain(block, 128, 1, 2);
            check_fused::<F16>(case, shortcut, [true, false], Activation::Identity)
        })
    }
}
