//! BLAS level 1: routines on vectors.

use bytemuck::Pod;

use super::argument::{Argument, Measure};
use super::check::Check;
use super::element::Element;
use super::kernels::extreme::{LANES, find_extreme};
use super::{Blas, Factor};
use crate::library::{CallScope, continuing, parts, with_real};
use crate::memory::argument;
use crate::{IntoView, Result, Scalar, Vector, VectorMut, ViewMut};

/// Enough threads to fill a GPU. More would only contend for the atomic result.
const SEARCHING_THREADS: usize = 1 << 16;

impl Blas {
    /// `y += alpha * x`.
    ///
    /// Fails if `x` and `y` differ in length.
    #[doc(alias = "cublasSaxpy")]
    pub fn axpy<'a, T: Scalar>(
        &self,
        alpha: impl Into<Factor<'a, T>>,
        x: impl IntoView<Vector<'a, T>>,
        y: impl IntoView<VectorMut<'a, T>>,
    ) -> Result<()> {
        let (check, x, y) = (
            Check("axpy"),
            Argument::of(argument!(axpy, x)),
            Argument::of_mut(argument!(axpy, y)),
        );
        let alpha = check.factor("alpha", alpha.into())?;
        check.same([("x", 1, &x), ("y", 1, &y)])?;
        dispatch!(self, check.0, axpy(alpha, x, y), unless y)
    }

    /// `x *= alpha`.
    ///
    /// Fails if `alpha` is a view that does not have exactly one element.
    #[doc(alias = "cublasSscal")]
    pub fn scal<'a, T: Scalar>(
        &self,
        alpha: impl Into<Factor<'a, T>>,
        x: impl IntoView<VectorMut<'a, T>>,
    ) -> Result<()> {
        let (check, x) = (Check("scal"), Argument::of_mut(argument!(scal, x)));
        let alpha = check.factor("alpha", alpha.into())?;
        dispatch!(self, check.0, scal(alpha, x), unless x)
    }

    /// `y = x`.
    ///
    /// Fails if `x` and `y` differ in length.
    #[doc(alias = "cublasScopy")]
    pub fn copy<'a, T: Scalar>(
        &self,
        x: impl IntoView<Vector<'a, T>>,
        y: impl IntoView<VectorMut<'a, T>>,
    ) -> Result<()> {
        let (x, y) = (argument!(copy, x), argument!(copy, y));
        Check("copy").same([
            ("x", 1, &Argument::of(x)),
            ("y", 1, &Argument::of(y.view())),
        ])?;
        if x.is_packed() && y.is_packed() {
            self.stream.copy(x.flat(), y.flat_mut())
        } else {
            self.stream.copy_strided(x, y)
        }
    }

    /// Exchanges the elements of `x` and `y`.
    ///
    /// Fails if they differ in length.
    #[doc(alias = "cublasSswap")]
    pub fn swap<'a, T: Scalar>(
        &self,
        x: impl IntoView<VectorMut<'a, T>>,
        y: impl IntoView<VectorMut<'a, T>>,
    ) -> Result<()> {
        let [x, y] = [argument!(swap, x), argument!(swap, y)].map(Argument::of_mut);
        Check("swap").same([("x", 1, &x), ("y", 1, &y)])?;
        dispatch!(self, "swap", swap(x, y), unless x)
    }

    /// Rotates points in a plane: `(x, y) = (cos * x + sin * y, cos * y - sin * x)`.
    ///
    /// Fails if `x` and `y` differ in length.
    #[doc(alias = "cublasSrot")]
    pub fn rot<'a, T: Scalar>(
        &self,
        x: impl IntoView<VectorMut<'a, T>>,
        y: impl IntoView<VectorMut<'a, T>>,
        cos: impl Into<Factor<'a, T::Real>>,
        sin: impl Into<Factor<'a, T::Real>>,
    ) -> Result<()> {
        let (check, [x, y]) = (
            Check("rot"),
            [argument!(rot, x), argument!(rot, y)].map(Argument::of_mut),
        );
        let factors = [
            check.factor("cos", cos.into())?,
            check.factor("sin", sin.into())?,
        ];
        check.same([("x", 1, &x), ("y", 1, &y)])?;
        dispatch!(self, check.0, rot(factors, x, y), unless x)
    }

    /// Returns the sum of `x[i] * y[i]`, waiting for the stream.
    ///
    /// Fails if `x` and `y` differ in length.
    #[doc(alias = "cublasSdot")]
    #[doc(alias = "dotu")]
    pub fn dot<'a, T: Scalar>(
        &self,
        x: impl IntoView<Vector<'a, T>>,
        y: impl IntoView<Vector<'a, T>>,
    ) -> Result<T> {
        let [x, y] = [argument!(dot, x), argument!(dot, y)];
        self.fetch(|result| self.dot_into(x, y, result))
    }

    /// Like [`dot`](Self::dot), but writes the result on the device and does not wait.
    ///
    /// Fails if `x` and `y` differ in length, or if `result` is not one element.
    pub fn dot_into<'a, 'r, T: Scalar>(
        &self,
        x: impl IntoView<Vector<'a, T>>,
        y: impl IntoView<Vector<'a, T>>,
        result: impl IntoView<ViewMut<'r, T>>,
    ) -> Result<()> {
        let [x, y] = [argument!(dot_into, x), argument!(dot_into, y)].map(Argument::of);
        self.inner_product("dot", x, y, argument!(dot_into, result))
    }

    /// Returns the sum of `conj(x[i]) * y[i]`, waiting for the stream.
    ///
    /// Fails if `x` and `y` differ in length.
    #[doc(alias = "cublasCdotc")]
    #[doc(alias = "vdot")]
    pub fn dotc<'a, T: Scalar>(
        &self,
        x: impl IntoView<Vector<'a, T>>,
        y: impl IntoView<Vector<'a, T>>,
    ) -> Result<T> {
        let [x, y] = [argument!(dotc, x), argument!(dotc, y)];
        self.fetch(|result| self.dotc_into(x, y, result))
    }

    /// Like [`dotc`](Self::dotc), but writes the result on the device and does not wait.
    ///
    /// Fails if `x` and `y` differ in length, or if `result` is not one element.
    pub fn dotc_into<'a, 'r, T: Scalar>(
        &self,
        x: impl IntoView<Vector<'a, T>>,
        y: impl IntoView<Vector<'a, T>>,
        result: impl IntoView<ViewMut<'r, T>>,
    ) -> Result<()> {
        let [x, y] = [argument!(dotc_into, x), argument!(dotc_into, y)].map(Argument::of);
        self.inner_product(
            "dotc",
            x.conjugate_if(true),
            y,
            argument!(dotc_into, result),
        )
    }

    /// Returns the Euclidean norm, waiting for the stream. The result is accurate even where the
    /// squares would overflow or underflow.
    ///
    /// Fails if the stream's device cannot reach `x`, or if the work that wrote `x` failed.
    #[doc(alias = "cublasSnrm2")]
    #[doc(alias = "norm")]
    pub fn nrm2<'a, T: Scalar>(&self, x: impl IntoView<Vector<'a, T>>) -> Result<T::Real> {
        let x = argument!(nrm2, x);
        self.fetch(|result| self.nrm2_into(x, result))
    }

    /// Like [`nrm2`](Self::nrm2), but writes the result on the device and does not wait.
    ///
    /// Fails if `result` is not one element.
    pub fn nrm2_into<'a, 'r, T: Scalar>(
        &self,
        x: impl IntoView<Vector<'a, T>>,
        result: impl IntoView<ViewMut<'r, T::Real>>,
    ) -> Result<()> {
        let x = Argument::of(argument!(nrm2_into, x));
        self.measure("nrm2", Measure::Norm, x, argument!(nrm2_into, result))
    }

    /// Returns the sum of magnitudes, waiting for the stream. A complex number's magnitude is
    /// `|re| + |im|`.
    ///
    /// Fails as [`nrm2`](Self::nrm2) does.
    #[doc(alias = "cublasSasum")]
    pub fn asum<'a, T: Scalar>(&self, x: impl IntoView<Vector<'a, T>>) -> Result<T::Real> {
        let x = argument!(asum, x);
        self.fetch(|result| self.asum_into(x, result))
    }

    /// Like [`asum`](Self::asum), but writes the result on the device and does not wait.
    ///
    /// Fails if `result` is not one element.
    pub fn asum_into<'a, 'r, T: Scalar>(
        &self,
        x: impl IntoView<Vector<'a, T>>,
        result: impl IntoView<ViewMut<'r, T::Real>>,
    ) -> Result<()> {
        let x = Argument::of(argument!(asum_into, x));
        self.measure("asum", Measure::Sum, x, argument!(asum_into, result))
    }

    /// Returns the 0-based index of the first element with the largest magnitude, waiting for the
    /// stream.
    ///
    /// Magnitudes are as in [`asum`](Self::asum). If `x` holds a NaN, the result is the index of
    /// the first NaN, and if `x` is empty it is `None`. Fails as [`nrm2`](Self::nrm2) does.
    #[doc(alias = "cublasIsamax")]
    #[doc(alias = "iamax")]
    pub fn amax<'a, T: Scalar>(&self, x: impl IntoView<Vector<'a, T>>) -> Result<Option<usize>> {
        self.index("amax", false, argument!(amax, x))
    }

    /// Like [`amax`](Self::amax), for the smallest magnitude.
    #[doc(alias = "cublasIsamin")]
    #[doc(alias = "iamin")]
    pub fn amin<'a, T: Scalar>(&self, x: impl IntoView<Vector<'a, T>>) -> Result<Option<usize>> {
        self.index("amin", true, argument!(amin, x))
    }

    fn index<T: Scalar>(
        &self,
        name: &str,
        is_least: bool,
        x: Vector<'_, T>,
    ) -> Result<Option<usize>> {
        let _scope = CallScope::enter();
        let (stream, len) = (&self.stream, x.len());
        stream.device().check_live()?;
        if len == 0 {
            return Ok(None);
        }
        x.region.check_reach(stream.device(), name)?;
        let run = (len / SEARCHING_THREADS).clamp(16, 1024);
        let threads = len.div_ceil(LANES * run) * LANES;
        let stride = if len == 1 { 0 } else { x.strides()[0] };
        let mut found = stream.zeros::<u64>(2)?;
        with_real!(T, R, width => {
            let (sizes, x) = ([len, width, stride * width, run], parts::<T, R>(x.flat()));
            let mut search = |pass| find_extreme(stream.over(threads), pass, is_least.into(), sizes, x, &mut found);
            search(0).and_then(|()| continuing(|| search(1)))
        })?;
        Ok(Some(!stream.download(&found)?[1] as usize))
    }

    fn inner_product<T: Element>(
        &self,
        name: &'static str,
        x: Argument<'_>,
        y: Argument<'_>,
        result: ViewMut<'_, T>,
    ) -> Result<()> {
        Check(name).same([("x", 1, &x), ("y", 1, &y)])?;
        Check(name).single("result", result.len())?;
        if x.is_empty() {
            return self.stream.fill(T::zeroed(), result);
        }
        dispatch!(
            self,
            name,
            dot(x, y, Argument::of_mut::<T, 1>(result.into()))
        )
    }

    fn measure<T: Element>(
        &self,
        name: &'static str,
        which: Measure,
        x: Argument<'_>,
        result: ViewMut<'_, T>,
    ) -> Result<()> {
        Check(name).single("result", result.len())?;
        if x.is_empty() {
            return self.stream.fill(T::zeroed(), result);
        }
        dispatch!(
            self,
            name,
            measure(which, x, Argument::of_mut::<T, 1>(result.into()))
        )
    }

    /// Runs `make` on a one-element device buffer, and downloads the result.
    fn fetch<T: Pod>(&self, make: impl FnOnce(ViewMut<'_, T>) -> Result<()>) -> Result<T> {
        self.stream.device().check_live()?;
        let (mut result, mut value) = (self.stream.alloc(1)?, [T::zeroed()]);
        make(result.view_mut())?;
        self.stream.download_into(&result, &mut value)?;
        Ok(value[0])
    }
}
