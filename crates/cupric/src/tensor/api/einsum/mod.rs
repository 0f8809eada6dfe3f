//! Einstein summation, as a sequence of matmuls.

mod equation;

use std::borrow::Borrow;

use self::equation::{Equation, Label};
use super::composite::composite;
use crate::Result;
use crate::tensor::layout::shape_of;
use crate::tensor::{Arithmetic, Tensor};

impl<T: Arithmetic> Tensor<T> {
    /// Multiplies tensors, and sums over the axes whose labels the output lacks, as NumPy's
    /// `einsum`.
    ///
    /// Each letter labels an axis, and a letter that repeats within one operand takes its diagonal.
    /// `...` stands for the remaining axes. Axes of length 1 broadcast. With no `->`, the output has
    /// the axes of `...`, and then the labels that occur once, in ASCII order.
    ///
    /// Operands are contracted two at a time, by [`matmul`](Self::matmul), and the cheapest pair
    /// goes first. Each intermediate result is rounded to `T`, and has at most 8 axes.
    ///
    /// Fails if an operand holds an error, their devices differ, or the equation is malformed or
    /// does not fit their shapes.
    ///
    /// ```
    /// use cupric::Tensor;
    ///
    /// # let stream = cupric::Device::best()?.stream()?;
    /// let a = Tensor::from_slice(&stream, &[1, 2, 3, 4], [2, 2])?;
    /// let x = Tensor::from_slice(&stream, &[1, 10], [2])?;
    /// assert_eq!(Tensor::einsum("i,ij,j", &[&x, &a, &x])?.item()?, 451);
    /// assert_eq!(Tensor::einsum("ii->i", &[&a])?.to_vec()?, [1, 4]);
    /// # Ok::<(), cupric::Error>(())
    /// ```
    #[doc(alias = "tensordot")]
    #[doc(alias = "trace")]
    #[doc(alias = "diagonal")]
    #[track_caller]
    pub fn einsum(equation: &str, operands: &[impl Borrow<Self>]) -> Result<Self> {
        composite("einsum", || {
            let operands = Vec::from_iter(operands.iter().map(Borrow::borrow));
            let shapes = operands.iter().map(|operand| {
                operands[0].check_device(operand)?;
                operand.shape()
            });
            let equation = Equation::parse(equation, &shapes.collect::<Result<Vec<_>>>()?)?;
            evaluate(&equation, &operands)?.checked()
        })
    }

    /// The product of each element of this tensor with each of `other`, as a matrix. As in NumPy,
    /// both are flattened first.
    #[must_use]
    #[track_caller]
    pub fn outer(&self, other: &Self) -> Self {
        Self::composite(
            "outer",
            || Ok(self.flatten().unsqueeze(1) * other.flatten()),
        )
    }
}

fn evaluate<T: Arithmetic>(equation: &Equation, operands: &[&Tensor<T>]) -> Result<Tensor<T>> {
    let (stream, shape) = (
        operands[0].stream()?,
        shape_of(&equation.shape(&equation.output))?,
    );
    if equation.is_empty() {
        return Tensor::zeros(stream, shape);
    }
    let mut terms = (operands.iter().zip(&equation.inputs))
        .map(|(operand, labels)| Term::new(operand, labels))
        .collect::<Result<Vec<_>>>()?;
    for at in 0..terms.len() {
        let kept = needed(equation, &terms, [at, at]);
        terms[at].sum_except(&kept);
    }
    while let Some(pair @ [first, second]) = cheapest_pair(equation, &terms) {
        let kept = needed(equation, &terms, pair);
        // The product takes the earlier place, so that the work stays on the first stream.
        let other = terms.remove(second);
        terms[first] = terms[first].contract(&other, &kept, equation)?;
    }
    Ok(terms[0].arranged(&equation.output, &shape))
}

/// The labels of a pair of terms that the output or another term has too.
fn needed<T>(equation: &Equation, terms: &[Term<T>], pair: [usize; 2]) -> Vec<Label> {
    let is_elsewhere = |label: &Label| {
        let has_it = |at| !pair.contains(&at) && terms[at].labels.contains(label);
        equation.output.contains(label) || (0..terms.len()).any(has_it)
    };
    let mut labels = terms[pair[0]].union(&terms[pair[1]]);
    labels.retain(is_elsewhere);
    labels
}

/// The pair with the fewest multiplications and results.
fn cheapest_pair<T>(equation: &Equation, terms: &[Term<T>]) -> Option<[usize; 2]> {
    let pairs = (0..terms.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
    pairs.min_by_key(|&pair| {
        let products = equation.len(&terms[pair[0]].union(&terms[pair[1]]));
        products.saturating_add(equation.len(&needed(equation, terms, pair)))
    })
}

/// A tensor whose axes are longer than 1, and have distinct labels.
struct Term<T> {
    tensor: Tensor<T>,
    labels: Vec<Label>,
}

impl<T> Term<T> {
    fn union(&self, other: &Self) -> Vec<Label> {
        let more = (other.labels.iter()).filter(|label| !self.labels.contains(label));
        self.labels.iter().chain(more).copied().collect()
    }

    fn axis(&self, label: &Label) -> Option<usize> {
        self.labels.iter().position(|own| own == label)
    }
}

impl<T: Arithmetic> Term<T> {
    fn new(operand: &Tensor<T>, labels: &[Label]) -> Result<Self> {
        let (mut tensor, mut labels) = (operand.clone(), labels.to_vec());
        for axis in (0..labels.len()).rev() {
            let (len, label) = (tensor.shape()?[axis], labels[axis]);
            if len > 1 {
                let Some(twin) = labels[..axis].iter().position(|other| *other == label) else {
                    continue;
                };
                let mut shape = vec![1; labels.len()];
                shape[twin] = len;
                tensor = tensor.gather(axis, &tensor.counting(len)?.reshape(shape));
            }
            tensor = tensor.squeeze(axis);
            labels.remove(axis);
        }
        Ok(Self { tensor, labels })
    }

    fn sum_except(&mut self, kept: &[Label]) {
        let is_summed = |axis: &usize| !kept.contains(&self.labels[*axis]);
        let axes = Vec::from_iter((0..self.labels.len()).filter(is_summed));
        if !axes.is_empty() {
            self.tensor = self.tensor.sum_over(&axes[..]).cast();
            self.labels.retain(|label| kept.contains(label));
        }
    }

    /// The tensor with its axes in the order of `labels`, and then reshaped.
    fn arranged(&self, labels: &[Label], shape: &[usize]) -> Tensor<T> {
        let order = Vec::from_iter(labels.iter().filter_map(|label| self.axis(label)));
        self.tensor.permute(order).reshape(shape)
    }

    /// The tensor with one axis for each of `labels`, of length 1 where it lacks the label.
    fn spread(&self, labels: &[Label], equation: &Equation) -> Tensor<T> {
        let len = |label: &Label| self.axis(label).map_or(1, |_| equation.len(&[*label]));
        self.arranged(labels, &Vec::from_iter(labels.iter().map(len)))
    }

    /// Multiplies two terms, and sums over all but the `kept` labels.
    fn contract(&self, other: &Self, kept: &[Label], equation: &Equation) -> Result<Self> {
        let all = self.union(other);
        let [mut batch, mut rows, mut inner, mut columns] = [const { Vec::new() }; 4];
        for label in &all {
            match (self.axis(label), other.axis(label)) {
                (_, None) => rows.push(*label),
                (None, _) => columns.push(*label),
                _ if kept.contains(label) => batch.push(*label),
                _ => inner.push(*label),
            }
        }
        let labels = [&batch[..], &rows, &columns].concat();
        let tensor = if inner.is_empty() {
            self.spread(&labels, equation) * other.spread(&labels, equation)
        } else if rows.is_empty() && columns.is_empty() {
            // A batch of dot products is a reduction, which is far faster than 1×1 matmuls.
            let [a, b] = [self, other].map(|term| term.spread(&all, equation));
            let axes = Vec::from_iter(inner.iter().filter_map(|label| self.axis(label)));
            if T::DTYPE.is_half() {
                (a.cast::<f32>() * b.cast()).sum_over(&axes[..]).cast()
            } else {
                (a * b).sum_over(&axes[..]).cast()
            }
        } else {
            let [a, b] = [
                (self, [&batch, &rows, &inner]),
                (other, [&batch, &inner, &columns]),
            ]
            .map(|(term, groups)| {
                let order = groups.map(Vec::as_slice).concat();
                term.arranged(&order, &groups.map(|group| equation.len(group)))
            });
            a.matmul(&b)?.reshape(equation.shape(&labels))
        };
        let tensor = tensor.checked()?;
        Ok(Self { tensor, labels })
    }
}
