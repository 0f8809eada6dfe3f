//! The parts of complex tensors.

use crate::Complex;
use crate::tensor::functions::Function;
use crate::tensor::program::Op;
use crate::tensor::value::Argument;
use crate::tensor::{Floating, Inexact, Operand, Tensor};

impl<R: Floating> Tensor<Complex<R>>
where
    Complex<R>: Inexact,
{
    /// The complex numbers with these parts, which broadcast together.
    ///
    /// ```
    /// use cupric::{Complex32, Tensor};
    ///
    /// let stream = cupric::Device::best()?.stream()?;
    /// let real = Tensor::from_slice(&stream, &[3.0f32, 0.0], [2])?;
    /// let z = Tensor::complex(&real, 4.0);
    /// assert_eq!(z.abs().to_vec()?, [5.0, 4.0]);
    /// assert_eq!((&z * z.conj()).sum().item()?, Complex32::new(41.0, 0.0));
    /// # Ok::<(), cupric::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn complex(real: &Tensor<R>, imaginary: impl Operand<R>) -> Self {
        real.derive_with(
            "complex",
            [imaginary.argument()],
            |real, [imaginary]| match imaginary {
                Argument::Value(imaginary) => real.complex(imaginary),
                scalar => real.complex(&real.operand(scalar, real.shape())?),
            },
        )
    }

    /// The real parts, as a view.
    #[doc(alias = "re")]
    #[must_use]
    #[track_caller]
    pub fn real(&self) -> Tensor<R> {
        self.derive("real", |value| value.part(0))
    }

    /// The imaginary parts, as a view.
    #[doc(alias = "im")]
    #[must_use]
    #[track_caller]
    pub fn imag(&self) -> Tensor<R> {
        self.derive("imag", |value| value.part(1))
    }

    /// The complex conjugates.
    #[doc(alias = "conjugate")]
    #[must_use]
    #[track_caller]
    pub fn conj(&self) -> Self {
        self.derive("conj", |value| {
            let [real, imaginary] = value.parts()?;
            real.complex(&imaginary.unary(Op::Neg)?)
        })
    }

    /// Each number's angle from the positive real axis, from -π to π.
    #[doc(alias("arg", "phase"))]
    #[must_use]
    #[track_caller]
    pub fn angle(&self) -> Tensor<R> {
        self.derive("angle", |value| {
            let [real, imaginary] = value.parts()?;
            imaginary.binary(Op::Call(Function::Atan2), &real)
        })
    }
}
