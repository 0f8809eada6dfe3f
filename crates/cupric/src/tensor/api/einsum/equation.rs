//! The equation of an `einsum`, checked against its operands' shapes.

use std::collections::BTreeMap;
use std::fmt;

use crate::command::Extents;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Label {
    /// An axis of `...`, counted from the last, which is 0.
    Ellipsis(usize),
    Letter(char),
}

pub(super) struct Equation {
    /// The label of each axis of each operand.
    pub(super) inputs: Vec<Vec<Label>>,
    pub(super) output: Vec<Label>,
    /// The lengths after broadcasting.
    lengths: BTreeMap<Label, usize>,
}

impl Equation {
    pub(super) fn parse(text: &str, shapes: &[&[usize]]) -> Result<Self> {
        let compact = text.replace(' ', "");
        let (inputs, output) = match compact.split_once("->") {
            Some((inputs, output)) => (inputs, Some(output)),
            None => (compact.as_str(), None),
        };
        let named = inputs.split(',').count();
        if named != shapes.len() {
            return Err(Error::invalid(format!(
                "the number of operands is {}, but `{text}` needs {named}",
                shapes.len()
            )));
        }
        let mut equation = Self {
            inputs: Vec::new(),
            output: Vec::new(),
            lengths: BTreeMap::new(),
        };
        for (subscripts, shape) in inputs.split(',').zip(shapes) {
            equation.add_input(subscripts, shape)?;
        }
        equation.output = match output {
            Some(subscripts) => equation.explicit_output(subscripts)?,
            None => equation.implicit_output(),
        };
        Ok(equation)
    }

    fn add_input(&mut self, subscripts: &str, shape: &[usize]) -> Result<()> {
        let letters = labels(subscripts, 0)?.len();
        let labels = labels(subscripts, shape.len().saturating_sub(letters))?;
        if labels.len() != shape.len() {
            return Err(Error::invalid(format!(
                "`{subscripts}` does not have one label for each axis of operand {}, which is {}",
                self.inputs.len(),
                Extents(shape)
            )));
        }
        for (&label, &len) in labels.iter().zip(shape) {
            let known = self.lengths.entry(label).or_insert(len);
            let mut own = labels.iter().zip(shape);
            // As in NumPy, the axes of a diagonal do not broadcast against each other.
            let twin = own.find(|(other, twin)| **other == label && **twin != len);
            let clash = (*known != len && *known != 1 && len != 1).then_some(*known);
            if let Some(other) = twin.map(|(_, len)| *len).or(clash) {
                return Err(Error::invalid(format!(
                    "{label} has length {len} in operand {}, which is {}, but also length {other}",
                    self.inputs.len(),
                    Extents(shape)
                )));
            }
            if len != 1 {
                *known = len;
            }
        }
        self.inputs.push(labels);
        Ok(())
    }

    fn ellipsis_rank(&self) -> usize {
        let is_ellipsis = |label: &&Label| matches!(label, Label::Ellipsis(_));
        self.lengths.keys().filter(is_ellipsis).count()
    }

    /// As in PyTorch, the axes of `...` are summed if the output lacks it.
    fn explicit_output(&self, subscripts: &str) -> Result<Vec<Label>> {
        let output = labels(subscripts, self.ellipsis_rank())?;
        for (at, label) in output.iter().enumerate() {
            if output[..at].contains(label) {
                return Err(Error::invalid(format!("the output has {label} twice")));
            }
            if !self.lengths.contains_key(label) {
                let message = format!("the output has {label}, but no operand has");
                return Err(Error::invalid(message));
            }
        }
        Ok(output)
    }

    fn implicit_output(&self) -> Vec<Label> {
        let is_single = |label: &Label| {
            let uses = self.inputs.iter().flatten().filter(|other| *other == label);
            matches!(label, Label::Letter(_)) && uses.count() == 1
        };
        let letters = self.lengths.keys().copied().filter(is_single);
        ellipsis(self.ellipsis_rank()).chain(letters).collect()
    }

    /// Whether there are no products to sum.
    pub(super) fn is_empty(&self) -> bool {
        self.lengths.values().any(|len| *len == 0)
    }

    pub(super) fn shape(&self, labels: &[Label]) -> Vec<usize> {
        labels.iter().map(|label| self.lengths[label]).collect()
    }

    /// The product of the labels' lengths, which saturates.
    pub(super) fn len(&self, labels: &[Label]) -> usize {
        (labels.iter()).fold(1, |len, label| self.lengths[label].saturating_mul(len))
    }
}

fn ellipsis(rank: usize) -> impl Iterator<Item = Label> {
    (0..rank).rev().map(Label::Ellipsis)
}

/// The labels of one operand or of the output, where `...` stands for `rank` axes.
fn labels(subscripts: &str, rank: usize) -> Result<Vec<Label>> {
    let (before, rank, after) = match subscripts.split_once("...") {
        Some((before, after)) => (before, rank, after),
        None => (subscripts, 0, ""),
    };
    if let Some(other) = (before.chars().chain(after.chars())).find(|c| !c.is_ascii_alphabetic()) {
        return Err(Error::invalid(format!(
            "`{subscripts}` has a stray `{other}`; it can have only ASCII letters, and one `...`"
        )));
    }
    let [before, after] = [before, after].map(|part| part.chars().map(Label::Letter));
    Ok(before.chain(ellipsis(rank)).chain(after).collect())
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ellipsis(from_last) => write!(f, "axis -{} of `...`", from_last + 1),
            Self::Letter(letter) => write!(f, "`{letter}`"),
        }
    }
}
