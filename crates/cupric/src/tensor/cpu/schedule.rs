//! The order of the steps of a plan that reduces: one pass over the rows for each stage of
//! reductions, and a last one for the outputs.

use crate::tensor::plan::LoopPlan;
use crate::tensor::program::{Op, stages, uniform_steps};

#[derive(Default)]
pub(super) struct Pass {
    /// Uniform steps, which are taken first, once for each row.
    pub(super) uniform: Vec<usize>,
    /// Uniform steps whose results are then repeated along the rows.
    pub(super) spread: Vec<usize>,
    /// The steps that are taken for each element.
    pub(super) varying: Vec<usize>,
    /// The reductions of those. The last pass has none.
    pub(super) reductions: Vec<usize>,
}

/// The passes that give the steps `for_rows` for each row, and `for_elements` for each element.
/// Unless rows `are_held`, a pass keeps no result of an element for the next.
pub(super) fn passes(
    plan: &LoopPlan,
    for_rows: &[usize],
    for_elements: &[usize],
    are_held: bool,
) -> Vec<Pass> {
    let steps = &plan.steps;
    let (stages, are_uniform) = (
        stages(steps),
        uniform_steps(steps, |load| plan.is_uniform(load)),
    );
    // Marks and returns the unmarked steps that `roots` need, as far as `descends` allows.
    let needed = |roots: &[usize], marks: &mut Vec<bool>, descends: &dyn Fn(usize) -> bool| {
        let mut wanted = vec![false; steps.len()];
        roots.iter().for_each(|&root| wanted[root] = true);
        for number in (0..steps.len()).rev() {
            wanted[number] &= !marks[number];
            marks[number] |= wanted[number];
            if wanted[number] && descends(number) {
                steps[number].arguments().for_each(|at| wanted[at] = true);
            }
        }
        Vec::from_iter((0..steps.len()).filter(|&number| wanted[number]))
    };
    let is_reduction = |number: usize| steps[number].op.is_reduction();
    let is_spread = |number: usize| are_uniform[number] && stages[number] > 0;
    let unmarked = || vec![false; steps.len()];

    let all = needed(&[for_rows, for_elements].concat(), &mut unmarked(), &|_| {
        true
    });
    let last = all.iter().map(|&number| stages[number]).max().unwrap_or(0);
    let (mut row_marks, mut element_marks) = (unmarked(), unmarked());
    let pass = |stage: usize| {
        let is_next = |number: &usize| is_reduction(*number) && stages[*number] == stage + 1;
        let reductions = Vec::from_iter(all.iter().copied().filter(is_next));
        let terms = reductions.iter().flat_map(|&number| {
            // A sum's divisor is not needed for each element.
            let step = &steps[number];
            (step.arguments())
                .filter(|&at| at == step.argument(0) || !matches!(steps[at].op, Op::Scalar(_)))
        });
        let (roots, for_rows) = if stage == last {
            (for_elements.to_vec(), for_rows)
        } else {
            (terms.collect(), &[][..])
        };
        if !are_held {
            element_marks = unmarked();
        }
        let elements = needed(&roots, &mut element_marks, &|number| !is_spread(number));
        let (spread, varying): (Vec<_>, _) =
            elements.into_iter().partition(|&number| is_spread(number));
        let mut uniform = needed(&[&spread, for_rows].concat(), &mut row_marks, &|number| {
            !is_reduction(number)
        });
        uniform.retain(|&number| !is_reduction(number));
        Pass {
            uniform,
            spread,
            varying,
            reductions,
        }
    };
    (0..=last).map(pass).collect()
}
