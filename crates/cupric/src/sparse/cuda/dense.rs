//! A sparse matrix times a dense one, or times a vector.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use cupric_sys::cusparse::{
    Cusparse, cusparseHandle_t, cusparseOperation_t, cusparseOrder_t, cusparseSpMMAlg_t,
    cusparseSpMVAlg_t, cusparseSpMatDescr,
};

use super::descriptor::{Describer, Descriptor, Number, address};
use super::{Gpu, workspace};
use crate::library::{Axes, Call, Mode, call, output};
use crate::process::lock;
use crate::sparse::terms::{Operation, Product};
use crate::sparse::{MAX_LEN, spmv};
use crate::{Buffer, ErrorKind, Matrix, Result, Scalar, Stream, graph};

/// Some releases use accesses this wide without looking at the address.
const ALIGNMENT: usize = 16;
/// The columns of one call, which some kernels spread over an axis of the grid that ends at 65,535.
const MOST_COLUMNS: usize = 1 << 15;

/// A matrix as cuSPARSE has analysed it for SpMV. The analysis is in the workspace.
#[derive(Clone)]
pub(crate) struct Plan {
    cusparse: &'static Cusparse,
    operation: Operation,
    matrix: Arc<Mutex<Descriptor<cusparseSpMatDescr>>>,
    workspace: Arc<Buffer<u8>>,
}

/// Whether cuSPARSE takes a dense argument where it lies.
pub(in crate::sparse) fn suits<T: Scalar>(view: Matrix<'_, T>) -> bool {
    let fits = match view.columns() {
        1 => view.is_packed(),
        _ => order(view.axes).is_some(),
    };
    fits && view.as_raw().addr().is_multiple_of(ALIGNMENT)
}

/// The order and the leading dimension, if it has them.
fn order(axes: Axes<2>) -> Option<(cusparseOrder_t, usize)> {
    let along = |inner: usize, order| {
        let (len, outer) = (axes.shape[inner], 1 - inner);
        let stride = if axes.shape[outer] == 1 {
            len
        } else {
            axes.strides[outer]
        };
        let fits = (len == 1 || axes.strides[inner] == 1) && (len..=MAX_LEN).contains(&stride);
        fits.then_some((order, stride))
    };
    along(1, cusparseOrder_t::ROW).or(along(0, cusparseOrder_t::COL))
}

/// What each run of a product needs, besides addresses.
#[derive(Clone, Copy)]
struct Terms {
    describer: Describer,
    factors: [Number; 2],
    operation: cusparseOperation_t,
    shape: [usize; 2],
    entries: usize,
    dense: [Axes<2>; 2],
}

/// Calls one of the functions that take SpMV's arguments.
macro_rules! spmv {
    ($terms:ident.$function:ident($handle:expr, $a:expr, $vectors:expr, $last:expr)) => {{
        let Terms {
            describer,
            factors: [alpha, beta],
            operation,
            dense,
            ..
        } = $terms;
        let (cusparse, [x, y]) = (describer.cusparse, $vectors);
        let (x, y) = (
            describer.vector(dense[0].shape[0], x)?,
            describer.vector(dense[1].shape[0], y)?,
        );
        call!(cusparse.$function(
            $handle,
            operation,
            alpha.pointer(),
            $a.raw,
            x.raw,
            beta.pointer(),
            y.raw,
            describer.ty(),
            cusparseSpMVAlg_t::ALG_DEFAULT,
            $last
        ))
    }};
}

impl Gpu {
    /// # Safety
    /// The product's parts are as it says, and the dense ones [suit](suits).
    pub(in crate::sparse) unsafe fn multiply(
        &self,
        stream: &Stream,
        product: Product<'_>,
    ) -> Result<()> {
        let describer = Describer {
            cusparse: self.cusparse,
            kind: product.a.kind,
        };
        let terms = Terms {
            describer,
            factors: product.factors.map(|factor| describer.number(factor)),
            operation: product.operation.into(),
            shape: product.a.shape,
            entries: product.a.entries,
            dense: [product.b.1, product.c.1],
        };
        // SAFETY: the caller's promise.
        unsafe {
            match (product.c.1.shape[1], product.operation) {
                (1, Operation::None) => spmv::multiply(stream, product),
                (1, _) => self.spmv(stream, product, terms),
                _ => self.spmm(stream, product, terms),
            }
        }
    }

    unsafe fn spmv(&self, stream: &Stream, product: Product<'_>, terms: Terms) -> Result<()> {
        let Plan {
            matrix, workspace, ..
        } = self.plan(stream, product, terms)?;
        let [offsets, columns, values, x, y] = product.accesses();
        // Streams take turns with the workspace, and no failure passes through it.
        let accesses = [
            offsets,
            columns,
            values,
            x,
            y,
            workspace.view().region.access(Mode::Overwrite),
        ];
        // SAFETY: the plan is this matrix's, whose buffers stay where they are.
        unsafe {
            self.call(stream, product.name, &accesses, move |handle, call| {
                spmv!(terms.cusparseSpMV(handle, lock(&matrix), vectors(call), call.pointer(5)))
            })
        }
    }

    fn plan(&self, stream: &Stream, product: Product<'_>, terms: Terms) -> Result<Plan> {
        let mut plans = lock(&product.a.cache.plans);
        let is_wanted = |plan: &&Plan| {
            plan.operation == product.operation && std::ptr::eq(plan.cusparse, self.cusparse)
        };
        if let Some(plan) = plans.iter().find(is_wanted) {
            return Ok(plan.clone());
        }
        // Under a capture it is still made now, and once.
        let plan = graph::pause(|| self.analyse(stream, product, terms))?;
        plans.push(plan.clone());
        Ok(plan)
    }

    fn analyse(&self, stream: &Stream, product: Product<'_>, terms: Terms) -> Result<Plan> {
        let [offsets, columns, values] = product.a.accesses;
        let matrix =
            terms
                .describer
                .csr(terms.shape, terms.entries, product.a.accesses.map(address))?;
        // Stand-ins, since a capture's own vectors must not be touched yet.
        let (x, y) = (
            stream.alloc::<u8>(product.b.0.region.len)?,
            stream.alloc::<u8>(product.c.0.region.len)?,
        );
        let [x, y] = [&x, &y].map(|vector| vector.view().region.access(Mode::Overwrite));
        let bytes = self.ask(|handle| {
            // SAFETY: the pointer is valid for one write, and nothing is queued.
            output(|bytes| unsafe {
                spmv!(terms.cusparseSpMV_bufferSize(*handle, matrix, [x, y].map(address), bytes))
            })
        })?;
        let plan = Plan {
            cusparse: self.cusparse,
            operation: product.operation,
            matrix: Arc::new(Mutex::new(matrix)),
            workspace: Arc::new(workspace(stream, bytes)?),
        };
        let (matrix, workspace) = (plan.matrix.clone(), plan.workspace.view().region);
        let accesses = [
            offsets,
            columns,
            values,
            x,
            y,
            workspace.access(Mode::Overwrite),
        ];
        // SAFETY: the workspace has the size that was asked for.
        let outcome = unsafe {
            self.call(stream, product.name, &accesses, move |handle, call| {
                spmv!(terms.cusparseSpMV_preprocess(
                    handle,
                    lock(&matrix),
                    vectors(call),
                    call.pointer(5)
                ))
            })
        };
        match outcome {
            // Before CUDA 12.4 there is no such step.
            Err(error) if error.kind() != ErrorKind::Unsupported => Err(error),
            _ => Ok(plan),
        }
    }

    unsafe fn spmm(&self, stream: &Stream, product: Product<'_>, terms: Terms) -> Result<()> {
        let [offsets, columns, values, b, c] = product.accesses();
        let mut bytes = 0;
        // SAFETY: the caller's promise, and nothing is queued.
        self.ask(|handle| unsafe {
            terms.spmm(
                *handle,
                product.accesses().map(address),
                Step::Measure(&mut bytes),
            )
        })?;
        let scratch = workspace(stream, bytes)?;
        let accesses = [
            offsets,
            columns,
            values,
            b,
            c,
            scratch.view().region.access(Mode::Overwrite),
        ];
        // SAFETY: the caller's promise, and the workspace has the size that was asked for.
        unsafe {
            self.call(stream, product.name, &accesses, move |handle, call| {
                terms.spmm(
                    handle,
                    std::array::from_fn(|i| call.pointer(i)),
                    Step::Run(call.pointer(5)),
                )
            })
        }
    }
}

fn vectors(call: &Call<'_>) -> [*mut c_void; 2] {
    [call.pointer(3), call.pointer(4)]
}

enum Step<'a> {
    /// Raises a number to the bytes of workspace that are needed.
    Measure(&'a mut usize),
    Run(*mut c_void),
}

impl Terms {
    /// # Safety
    /// The addresses are those of the product's accesses, and a workspace is large enough.
    unsafe fn spmm(
        self,
        handle: cusparseHandle_t,
        [offsets, columns, values, b, c]: [*mut c_void; 5],
        mut step: Step<'_>,
    ) -> Result<()> {
        let Self {
            describer,
            factors: [alpha, beta],
            operation,
            dense: [b_axes, c_axes],
            ..
        } = self;
        let (cusparse, ty, algorithm) = (
            describer.cusparse,
            describer.ty(),
            cusparseSpMMAlg_t::ALG_DEFAULT,
        );
        let (Some(b_order), Some(c_order)) = (order(b_axes), order(c_axes)) else {
            let message = format!("a dense matrix can have at most {MAX_LEN} columns");
            return Err(crate::Error::new(ErrorKind::Overflow, message));
        };
        // Both must have one order, and a matrix in the other order is a transpose.
        let of_b = if b_order.0 == c_order.0 {
            Operation::None
        } else {
            Operation::Transpose
        };
        let a = describer.csr(self.shape, self.entries, [offsets, columns, values])?;
        // Some releases take a lone row-major column as packed, so the last call gets it too.
        for start in (0..(c_axes.shape[1] - 1).max(1)).step_by(MOST_COLUMNS) {
            let left = c_axes.shape[1] - start;
            let count = if left > MOST_COLUMNS + 1 {
                MOST_COLUMNS
            } else {
                left
            };
            let skipped = |axes: Axes<2>| start * axes.strides[1] * describer.element_bytes();
            let (b, c) = (
                b.wrapping_byte_add(skipped(b_axes)),
                c.wrapping_byte_add(skipped(c_axes)),
            );
            let b = describer.matrix(
                of_b.apply([b_axes.shape[0], count]),
                (c_order.0, b_order.1),
                b,
            )?;
            let c = describer.matrix([c_axes.shape[0], count], c_order, c)?;
            macro_rules! spmm {
                ($function:ident, $last:expr) => {
                    // SAFETY: the caller's promise.
                    unsafe {
                        call!(cusparse.$function(
                            handle,
                            operation,
                            of_b.into(),
                            alpha.pointer(),
                            a.raw,
                            b.raw,
                            beta.pointer(),
                            c.raw,
                            ty,
                            algorithm,
                            $last
                        ))
                    }
                };
            }
            match &mut step {
                Step::Measure(most) => {
                    **most = output(|bytes| spmm!(cusparseSpMM_bufferSize, bytes))?.max(**most)
                }
                Step::Run(workspace) => spmm!(cusparseSpMM, *workspace)?,
            }
        }
        Ok(())
    }
}
