//! Dense factorisations, linear systems, singular values and eigenvalues: cuSOLVER, cuBLAS and Rust
//! kernels on a GPU, and faer on the CPU.
//!
//! ```
//! use cupric::solver::Solver;
//!
//! # fn main() -> cupric::Result<()> {
//! let stream = cupric::Device::best()?.stream()?;
//! let a = cupric::Array::from_slice(&stream, &[2.0, 1.0, 4.0, 4.0], [2, 2])?;
//! let (b, mut x) = (stream.upload(&[4.0, 12.0])?, stream.alloc(2)?);
//! Solver::new(&stream)?.lu(&a)?.solve(&b, &mut x)?;
//! assert_eq!(x.to_vec()?, [1.0, 2.0]);
//! # Ok(())
//! # }
//! ```
//!
//! Inputs can have any layout, and are never changed. A matrix that turns out to be
//! [singular](crate::ErrorKind::Singular) or [not positive
//! definite](crate::ErrorKind::NotPositiveDefinite), or to hold NaN or infinity, gives an
//! asynchronous error. Like a kernel's panic, it is reported by the stream's next wait, and by each
//! read of a result.

mod blocked;
mod checks;
mod cholesky;
mod columns;
mod cpu;
mod cuda;
#[cfg(feature = "tensor")]
mod determinant;
mod division;
mod householder;
mod kernels;
mod lu;
mod qr;
mod rank;
mod reflectors;
mod residual;
mod scaling;
mod spectrum;
mod task;

use std::fmt;

pub use cholesky::Cholesky;
pub use cuda::CUSOLVER;
pub use lu::Lu;
pub use qr::Qr;
pub use spectrum::{Eigen, Extent, Svd};

use crate::blas::Blas;
pub use crate::library::Triangle;
use crate::library::{Access, continuing};
use crate::{DType, Result, Stream};
use task::Task;

/// Queues factorisations on a stream.
///
/// On a GPU it owns a cuSOLVER and a cuBLAS handle, which take milliseconds to create, so keep it.
/// Clones share them, so their cuSOLVER calls do not overlap.
#[doc(alias = "cusolverDnHandle_t")]
#[derive(Clone)]
pub struct Solver {
    stream: Stream,
    gpu: Option<cuda::Gpu>,
    blas: Blas,
}

impl Solver {
    /// Creates a solver for `stream`.
    ///
    /// Fails with [`Unavailable`](crate::ErrorKind::Unavailable) on a GPU without cuSOLVER and cuBLAS.
    #[doc(alias = "cusolverDnCreate")]
    pub fn new(stream: &Stream) -> Result<Self> {
        let gpu = stream.device().is_gpu().then(|| cuda::Gpu::new(stream));
        Ok(Self {
            stream: stream.clone(),
            gpu: gpu.transpose()?,
            blas: Blas::new(stream)?,
        })
    }

    /// Returns a solver for another stream. On the same device the two share their handles.
    ///
    /// Fails if cuBLAS's workspace cannot be allocated, or on another device as [`new`](Self::new) does.
    #[doc(alias = "cusolverDnSetStream")]
    pub fn on(&self, stream: &Stream) -> Result<Self> {
        if stream.device() == self.stream.device() {
            Ok(Self {
                stream: stream.clone(),
                gpu: self.gpu.clone(),
                blas: self.blas.on(stream)?,
            })
        } else {
            Self::new(stream)
        }
    }

    /// The stream that runs the work.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// # Safety
    /// The accesses are those that the task lists, with elements of type `dtype`. None is empty.
    unsafe fn run(&self, task: Task, dtype: DType, accesses: &[Access<'_>]) -> Result<()> {
        // Every task works on copies that earlier steps have made.
        // SAFETY: the caller's promise.
        continuing(|| unsafe {
            match &self.gpu {
                Some(gpu) => gpu.run(&self.stream, task, dtype, accesses),
                None => cpu::run(&self.stream, task, dtype, accesses),
            }
        })
    }
}

impl fmt::Debug for Solver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Solver(on {})", self.stream.device())
    }
}
