//! Checks that run on the device, and report a failure through a status word.

use super::columns::Columns;
use super::division::threads_per_block;
use super::kernels::{self, FactoredArguments};
use crate::library::{Access, continuing, parts, with_real};
use crate::{Buffer, Error, ErrorKind, Matrix, Result, Scalar, Stream, Vector, VectorMut};

/// Turns a non-zero status into an error.
pub(super) trait Failure {
    /// The call that the message names.
    const CALL: &'static str;

    fn explain(status: u32) -> Error;
}

struct NotFinite;

impl Failure for NotFinite {
    const CALL: &'static str = "factoring";

    fn explain(_: u32) -> Error {
        Error::invalid("the matrix holds NaN or infinity")
    }
}

struct FailedPivot;

impl Failure for FailedPivot {
    const CALL: &'static str = "lu";

    fn explain(status: u32) -> Error {
        // The status of a failed pivot is a complement, so its top bit is set.
        if status < 1 << 31 {
            return Error::invalid(format!(
                "row {} is so much smaller than another that its multiplier underflows; scale the \
                 rows of the matrix, and of the right-hand side, to similar sizes",
                status - 1
            ));
        }
        let (index, has_overflowed) = (!status as usize / 2, !status % 2 == 1);
        if has_overflowed {
            let message = format!("the pivot of column {index} overflows; scale the matrix down");
            return Error::invalid(message);
        }
        let message = format!("the matrix is singular: the pivot of column {index} is 0");
        Error::new(ErrorKind::Singular { index }, message)
    }
}

pub(super) struct Dependent;

impl Failure for Dependent {
    const CALL: &'static str = "solve";

    fn explain(status: u32) -> Error {
        let index = !status as usize;
        let message = format!(
            "the matrix lacks full rank: its column {index} (or row, if it is wide) depends on those \
             before it; use `svd` for such a problem"
        );
        Error::new(ErrorKind::Singular { index }, message)
    }
}

/// Queues a check of `status`. If it is not 0, `results` and all that depends on them get an
/// asynchronous error. No result may be empty.
pub(super) fn queue_status_check<F: Failure>(
    stream: &Stream,
    status: &Buffer<u32>,
    results: &[Access<'_>],
) -> Result<()> {
    let accesses = [&[Vector::from(status).read()], results].concat();
    let on_gpu: fn(i32) -> Error = |status| F::explain(status as u32).context(F::CALL);
    let on_cpu: fn(u32) -> Error = F::explain;
    // SAFETY: only the status is read.
    continuing(|| unsafe {
        stream.call_with_status(F::CALL, &accesses, move |call| match call.gpu() {
            Some(_) => call.fail_unless_zero(call.pointer(0), on_gpu),
            None => match call.slice(0)[0] {
                0 => Ok(()),
                status => Err(on_cpu(status)),
            },
        })
    })
}

impl<T: Scalar> Columns<T> {
    /// Returns a status that is 0 unless an element is NaN or infinite.
    fn find_not_finite(&self, stream: &Stream) -> Result<Buffer<u32>> {
        let mut found = stream.zeros(1)?;
        with_real!(T, R, _width => {
            let all = parts::<T, R>(self.view().flat());
            kernels::find_not_finite(stream.over(all.len()), all, &mut found)
        })?;
        Ok(found)
    }

    /// Fails on NaN or infinity. Waits for the stream, since an iteration on NaN would run to its
    /// limit.
    pub(super) fn check_finite_now(&self, call: &str, stream: &Stream) -> Result<()> {
        match stream.download(&self.find_not_finite(stream)?)?[0] {
            0 => Ok(()),
            status => Err(NotFinite::explain(status).context(call)),
        }
    }

    /// Reports NaN or infinity as an asynchronous error. cuSOLVER can otherwise lose a NaN on the
    /// way to a solution.
    pub(super) fn queue_finite_check(&mut self, stream: &Stream) -> Result<()> {
        let found = self.find_not_finite(stream)?;
        queue_status_check::<NotFinite>(stream, &found, &[self.update()])
    }

    /// Reports a zero or non-finite LU pivot, or a multiplier that was lost to underflow, as an
    /// asynchronous error. An overflow anywhere in a column reaches its pivot.
    pub(super) fn queue_pivot_check(
        &mut self,
        stream: &Stream,
        a: Matrix<'_, T>,
        pivots: VectorMut<'_, i64>,
    ) -> Result<()> {
        let ([n, _], mut found) = (self.shape(), stream.zeros(1)?);
        with_real!(T, R, width => {
            let factors = parts::<T, R>(self.view().flat());
            kernels::find_failed_pivot(stream.over(n), n, width, factors, &mut found)?;
            let job = FactoredArguments {
                a: parts::<T, R>(a.flat()),
                strides: a.strides(),
                factors,
                pivots: pivots.view().flat(),
            };
            let launch = stream.grid(n, threads_per_block(stream));
            continuing(|| kernels::find_lost_multiplier(launch, width, job, &mut found))
        })?;
        queue_status_check::<FailedPivot>(stream, &found, &[self.update(), pivots.update()])
    }
}
