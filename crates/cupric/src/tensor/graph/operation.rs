//! What a node computes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::{Input, Source};
use crate::DType;
use crate::tensor::axes::AxisSet;
use crate::tensor::check::Check;
use crate::tensor::layout::{Layout, Shape, ViewSpec};
use crate::tensor::program::{Op, Reduce, cost_of};
use crate::tensor::storage::Load;

/// More than this many are not told apart in [`Summary::storages`].
const MAX_COUNTED: usize = 16;

/// The primitives, to which every method is lowered. Only `Complex` has a complex type.
pub(in crate::tensor) enum Operation {
    /// The input's elements.
    Copy,
    /// An element-wise operation. The inputs broadcast to the node's shape.
    Map(Op),
    /// [`Op::NonZero`] or [`Op::Within`], with the error that it reports.
    Check(Op, &'static Check),
    View(Box<ViewSpec>),
    /// The input, which has this shape, in the node's shape.
    Reshape(Box<Shape>),
    /// Reduces inputs that broadcast to `shape`, along those of its axes that are in `axes`.
    Reduce {
        reduction: Reduce,
        shape: Box<Shape>,
        axes: AxisSet,
    },
    /// Reads the first input along `axis`, at the checked indices that the second gives. `first`
    /// views the elements at index 0 in the node's shape.
    Gather {
        axis: usize,
        first: Box<ViewSpec>,
    },
    /// Joins the inputs, each of which ends at its index of `ends`.
    Concatenate {
        axis: usize,
        ends: Box<[usize]>,
    },
    /// The input's elements, which come from reductions along rows. Those run in the input's kernel
    /// whatever follows, so that their order of summation is always the same.
    Rowwise,
    /// The real parts and the imaginary parts, in the node's shape.
    Complex,
}

/// Facts about all the pending work behind a node, as it was when the node was made.
#[derive(Clone)]
pub(in crate::tensor) struct Summary {
    /// The most nodes on a path to the node.
    pub(in crate::tensor) depth: usize,
    /// The cost of the operations. One that is used twice counts twice.
    pub(in crate::tensor) cost: usize,
    /// The addresses of the storage that is read.
    pub(in crate::tensor) storages: SmallVec<[usize; 4]>,
    /// The most elements that a load reads.
    pub(super) longest_load: usize,
    /// The axes along which the node's elements can differ.
    pub(in crate::tensor) varies: AxisSet,
    /// The number of elements along those.
    pub(super) distinct_len: usize,
    pub(in crate::tensor) has_checks: bool,
    /// Whether some of the storage is [foreign](crate::tensor::storage::Storage::is_foreign).
    pub(in crate::tensor) reads_foreign: bool,
}

impl Summary {
    #[inline]
    pub(in crate::tensor) fn of(
        operation: &Operation,
        ty: DType,
        shape: &Shape,
        inputs: &[Input],
    ) -> Self {
        let mut summary = Self {
            depth: 1,
            cost: match *operation {
                Operation::Map(op) => cost_of(op, ty),
                Operation::Copy | Operation::View(_) | Operation::Reshape(_) => 0,
                _ => 1,
            },
            storages: SmallVec::new(),
            longest_load: 0,
            varies: AxisSet::NONE,
            distinct_len: 0,
            has_checks: matches!(operation, Operation::Check(..)),
            reads_foreign: false,
        };
        for input in inputs {
            let varies = match input {
                Input::Scalar(_) => continue,
                Input::Load(load) => summary.add_load(operation, shape, load),
                Input::Edge(edge) => {
                    let own = &edge.node.shape;
                    let varies = summary.add_input(own, &edge.node.state.lock().source);
                    match operation {
                        Operation::View(spec) => {
                            spec.apply(&Layout::packed(&varies.only(own))).varies()
                        }
                        _ => varies.raised(shape.len().saturating_sub(own.len())),
                    }
                }
            };
            summary.varies = summary.varies.union(varies);
        }
        if !matches!(
            operation,
            Operation::Copy | Operation::Map(_) | Operation::View(_) | Operation::Complex
        ) {
            summary.varies = AxisSet::ALL;
        }
        summary.distinct_len = summary.varies.len(shape);
        summary
    }

    /// Returns the axes along which the load varies.
    #[inline]
    fn add_load(&mut self, operation: &Operation, shape: &Shape, load: &Load) -> AxisSet {
        let varies = load.layout.varies();
        if let Some(storage) = &load.storage {
            self.add_storage(Arc::as_ptr(storage).addr());
            self.reads_foreign |= storage.is_foreign.load(Relaxed);
            self.longest_load = self.longest_load.max(match operation {
                Operation::Map(_) => varies.len(shape),
                _ => storage.region().len / load.ty.size(),
            });
        }
        varies
    }

    /// Returns the axes along which the input varies.
    fn add_input(&mut self, shape: &Shape, source: &Source) -> AxisSet {
        let input = match source {
            Source::Pending(pending) => &pending.summary,
            Source::Place(place) => {
                self.longest_load = self.longest_load.max(place.layout.distinct_len(shape));
                return place.layout.varies();
            }
        };
        self.depth = self.depth.max(input.depth + 1);
        self.cost = self.cost.saturating_add(input.cost);
        input
            .storages
            .iter()
            .for_each(|&address| self.add_storage(address));
        self.longest_load = self.longest_load.max(input.longest_load);
        self.has_checks |= input.has_checks;
        self.reads_foreign |= input.reads_foreign;
        input.varies
    }

    #[inline]
    fn add_storage(&mut self, address: usize) {
        if self.storages.len() < MAX_COUNTED && self.storages.iter().all(|&known| known != address)
        {
            self.storages.push(address);
        }
    }
}
