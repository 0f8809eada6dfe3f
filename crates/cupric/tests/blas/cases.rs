//! Seeded arguments in every layout, with poison around them.

use std::cell::RefCell;
use std::sync::LazyLock;

use bytemuck::Pod;
use cupric::blas::{Blas, CUBLAS, Diagonal, Factor, Operand, Side, Triangle};
use cupric::kernel::{Bf16, E4M3, E5M2, F16, Float};
use cupric::{
    Buffer, Complex32, Complex64, Matrix, MatrixMut, Result, Scalar, Strided, StridedMut, Vector,
    VectorMut,
};

use crate::reference::Dense;
use crate::support::{lacks, stream};

const CASES: u64 = 40;

/// On a new stream, or `None` on a GPU without cuBLAS.
pub(crate) fn blas() -> Result<Option<Blas>> {
    static FIRST: LazyLock<Result<Blas>> = LazyLock::new(|| Blas::new(&stream()));
    if lacks(CUBLAS.find()) {
        return Ok(None);
    }
    FIRST.clone()?.on(&stream()).map(Some)
}

pub(crate) trait Number: Pod {
    /// The relative error that a result of this type may have.
    const TOLERANCE: f64;
    fn narrow(value: Complex64) -> Self;
    fn widen(self) -> Complex64;
}

macro_rules! numbers {
    ($($ty:ty, $tolerance:literal: $narrow:expr, $widen:expr;)+) => {$(
        impl Number for $ty {
            const TOLERANCE: f64 = $tolerance;

            fn narrow(value: Complex64) -> Self {
                let narrow: fn(Complex64) -> Self = $narrow;
                narrow(value)
            }

            fn widen(self) -> Complex64 {
                let widen: fn(Self) -> Complex64 = $widen;
                widen(self)
            }
        }
    )+};
}

numbers! {
    f32, 2e-5: |z| z.re as f32, |x| f64::from(x).into();
    f64, 1e-13: |z| z.re, |x| x.into();
    Complex32, 2e-5: |z| Complex32::new(z.re as f32, z.im as f32), |z| Complex64::new(z.re.into(), z.im.into());
    Complex64, 1e-13: |z| z, |z| z;
    F16, 1e-3: |z| F16::from_f64(z.re), |x| x.to_f64().into();
    Bf16, 8e-3: |z| Bf16::from_f64(z.re), |x| x.to_f64().into();
    E4M3, 0.0: |z| E4M3::from_f32(z.re as f32), |x| f64::from(x.to_f32()).into();
    E5M2, 0.0: |z| E5M2::from_f32(z.re as f32), |x| f64::from(x.to_f32()).into();
    i8, 0.0: |z| (z.re * 127.0) as i8, |x| f64::from(x).into();
    i32, 0.0: |z| (z.re * 9.0) as i32, |x| f64::from(x).into();
}

pub(crate) trait Field: Number + Scalar<Real: Number> {}

impl<T: Number + Scalar<Real: Number>> Field for T {}

pub(crate) struct Case<'a> {
    pub(crate) blas: &'a Blas,
    random: RefCell<fastrand::Rng>,
    /// What has been drawn, for a failure's message.
    log: RefCell<String>,
}

/// A batch of matrices on the device. A vector is one column.
pub(crate) struct Placed<T> {
    buffer: Buffer<T>,
    original: Vec<T>,
    start: usize,
    shape: [usize; 3],
    strides: [usize; 3],
    /// Its matrices, as they were at first.
    pub(crate) batch: Vec<Dense>,
}

/// A factor on the host or on the device.
pub(crate) struct Coefficient<T> {
    own: T,
    on_device: Option<Buffer<T>>,
    pub(crate) value: Complex64,
}

impl<'a> Case<'a> {
    pub(crate) fn each(
        blas: &'a Blas,
        name: &str,
        property: fn(&Case<'_>) -> Result<()>,
    ) -> Result<()> {
        Self::some(CASES, blas, name, property)
    }

    pub(crate) fn some(
        count: u64,
        blas: &'a Blas,
        name: &str,
        property: fn(&Case<'_>) -> Result<()>,
    ) -> Result<()> {
        (0..count).try_for_each(|seed| {
            let case = Self {
                blas,
                random: fastrand::Rng::with_seed(seed << 8 | name.len() as u64).into(),
                log: format!("{name}, seed {seed}:").into(),
            };
            property(&case).inspect_err(|_| eprintln!("{}", case.log.borrow()))
        })
    }

    fn below(&self, end: usize) -> usize {
        self.random.borrow_mut().usize(..end)
    }

    pub(crate) fn choose<T: Copy + std::fmt::Debug>(&self, choices: &[T]) -> T {
        let choice = choices[self.below(choices.len())];
        *self.log.borrow_mut() += &format!(" {choice:?}");
        choice
    }

    pub(crate) fn flag(&self) -> bool {
        self.choose(&[false, true])
    }

    pub(crate) fn sizes<const N: usize>(&self) -> [usize; N] {
        [(); N].map(|()| self.choose(&[0, 1, 1, 2, 3, 5, 7, 12, 16, 19, 32, 37, 70]))
    }

    pub(crate) fn side(&self) -> Side {
        self.choose(&[Side::Left, Side::Right])
    }

    pub(crate) fn triangle(&self) -> Triangle {
        self.choose(&[Triangle::Lower, Triangle::Upper])
    }

    pub(crate) fn diagonal(&self) -> Diagonal {
        self.choose(&[Diagonal::Stored, Diagonal::Unit])
    }

    fn draw(&self) -> Complex64 {
        let [re, im] = [(); 2].map(|()| self.random.borrow_mut().f64() * 2.0 - 1.0);
        Complex64::new(re, im)
    }

    pub(crate) fn factor<T: Number>(&self) -> Result<Coefficient<T>> {
        let own = T::narrow([Complex64::ZERO, Complex64::ONE, self.draw()][self.below(6).min(2)]);
        let on_device = self
            .choose(&[false, false, true])
            .then(|| self.blas.stream().upload(&[own]));
        *self.log.borrow_mut() += &format!(" {:.2}", own.widen());
        Ok(Coefficient {
            own,
            on_device: on_device.transpose()?,
            value: own.widen(),
        })
    }

    /// Row-major, column-major, padded, stepped, or with an axis repeated.
    pub(crate) fn place<T: Number>(
        &self,
        shape: [usize; 3],
        may_repeat: bool,
        element: impl Fn(usize, usize, Complex64) -> Complex64,
    ) -> Result<Placed<T>> {
        let order = [
            [2, 1, 0],
            [1, 2, 0],
            [2, 0, 1],
            [1, 2, 0],
            [2, 1, 0],
            [0, 1, 2],
        ][self.below(6)];
        let (mut strides, mut span) = ([0; 3], 1);
        for axis in order {
            strides[axis] = span + [0, 0, 0, 0, 1, 8][self.below(6)];
            span = strides[axis] * shape[axis].max(1);
        }
        if may_repeat && self.below(4) == 0 {
            strides[self.below(3)] = 0;
        }
        let start = [0, 0, 0, 1, 2, 4][self.below(6)];
        *self.log.borrow_mut() += &format!(" ({shape:?} by {strides:?} from {start})");

        let mut original = vec![T::narrow(Complex64::new(f64::NAN, f64::NAN)); start + span + 2];
        for (at, [_, i, j]) in places(start, shape, strides) {
            original[at] = T::narrow(element(i, j, self.draw()));
        }
        Ok(Placed {
            buffer: self.blas.stream().upload(&original)?,
            batch: gather(&original, start, shape, strides),
            original,
            start,
            shape,
            strides,
        })
    }

    pub(crate) fn input<T: Number>(&self, rows: usize, columns: usize) -> Result<Placed<T>> {
        self.place([1, rows, columns], true, |_, _, random| random)
    }

    pub(crate) fn output<T: Number>(&self, rows: usize, columns: usize) -> Result<Placed<T>> {
        self.place([1, rows, columns], false, |_, _, random| random)
    }

    /// An output that is all NaN where `beta` is 0.
    pub(crate) fn scaled<T: Number>(
        &self,
        shape: [usize; 3],
        beta: Complex64,
    ) -> Result<Placed<T>> {
        let poison = if beta == Complex64::ZERO {
            f64::NAN
        } else {
            0.0
        };
        self.place(shape, false, |_, _, random| random + poison)
    }

    /// An output of which a triangle is updated.
    pub(crate) fn square<T: Number>(&self, n: usize, has_real_diagonal: bool) -> Result<Placed<T>> {
        self.place([1, n, n], false, |i, j, z| {
            if i == j && has_real_diagonal {
                z.re.into()
            } else {
                z
            }
        })
    }

    /// A square matrix that is well conditioned, with NaN outside a triangle.
    pub(crate) fn half<T: Number>(&self, n: usize, triangle: Triangle) -> Result<Placed<T>> {
        self.place([1, n, n], false, |i, j, random| {
            if i == j {
                random + 2.0
            } else if crate::reference::is_in(triangle, i, j) {
                random / n as f64
            } else {
                random * f64::NAN
            }
        })
    }

    #[track_caller]
    pub(crate) fn close<T: Number>(
        &self,
        found: Complex64,
        expected: Complex64,
        what: impl Fn() -> String,
    ) {
        let is_close = (found - expected).norm() <= T::TOLERANCE * (2.0 + expected.norm());
        let both_are_nan = found.is_nan() && expected.is_nan();
        assert!(
            is_close || both_are_nan,
            "{} is {found}, not {expected}, in {}",
            what(),
            self.log.borrow()
        );
    }

    #[track_caller]
    pub(crate) fn expect<T: Number>(&self, output: &Placed<T>, expected: Dense) -> Result<()> {
        self.expect_batch(output, &[expected])
    }

    /// Also checks that nothing around the output has changed.
    #[track_caller]
    pub(crate) fn expect_batch<T: Number>(
        &self,
        output: &Placed<T>,
        expected: &[Dense],
    ) -> Result<()> {
        let mut found = output.buffer.to_vec()?;
        for (at, [index, i, j]) in places(output.start, output.shape, output.strides) {
            self.close::<T>(found[at].widen(), expected[index][[i, j]], || {
                format!("[{index}, {i}, {j}]")
            });
            found[at] = output.original[at];
        }
        for (at, (found, original)) in found.iter().zip(&output.original).enumerate() {
            let [found, original] = [found, original].map(bytemuck::bytes_of);
            assert!(
                found == original,
                "the gap at {at} became {found:x?} in {}",
                self.log.borrow()
            );
        }
        Ok(())
    }
}

fn places(
    start: usize,
    shape: [usize; 3],
    strides: [usize; 3],
) -> impl Iterator<Item = (usize, [usize; 3])> {
    let [_, rows, columns] = shape;
    (0..shape.iter().product()).map(move |n: usize| {
        let index = [n / columns / rows, n / columns % rows, n % columns];
        (
            start
                + (0..3)
                    .map(|axis| index[axis] * strides[axis])
                    .sum::<usize>(),
            index,
        )
    })
}

fn gather<T: Number>(
    all: &[T],
    start: usize,
    shape: [usize; 3],
    strides: [usize; 3],
) -> Vec<Dense> {
    let at = |index: usize, i: usize, j: usize| {
        start + index * strides[0] + i * strides[1] + j * strides[2]
    };
    let matrix = |index| Dense::new([shape[1], shape[2]], |i, j| all[at(index, i, j)].widen());
    (0..shape[0]).map(matrix).collect()
}

impl<T: Number> Placed<T> {
    pub(crate) fn host(&self) -> &Dense {
        &self.batch[0]
    }

    pub(crate) fn download(&self) -> Result<Dense> {
        Ok(gather(&self.buffer.to_vec()?, self.start, self.shape, self.strides).remove(0))
    }

    pub(crate) fn all(&self) -> Strided<'_, T, 3> {
        let part = self.buffer.slice(self.start..).unwrap();
        part.strided(self.shape, self.strides).unwrap()
    }

    pub(crate) fn all_mut(&mut self) -> StridedMut<'_, T, 3> {
        let part = self.buffer.slice_mut(self.start..).unwrap();
        part.strided_mut(self.shape, self.strides).unwrap()
    }

    pub(crate) fn matrix(&self) -> Matrix<'_, T> {
        self.all().matrix(0).unwrap()
    }

    pub(crate) fn matrix_mut(&mut self) -> MatrixMut<'_, T> {
        self.all_mut().matrix(0).unwrap()
    }

    pub(crate) fn vector(&self) -> Vector<'_, T> {
        self.matrix().column(0).unwrap()
    }

    pub(crate) fn vector_mut(&mut self) -> VectorMut<'_, T> {
        self.matrix_mut().column(0).unwrap()
    }

    /// The matrix or its conjugate, on the device and on the host.
    pub(crate) fn operand(&self, case: &Case<'_>) -> (Operand<'_, T>, Dense)
    where
        T: Scalar,
    {
        if case.flag() {
            (self.matrix().conjugate(), self.host().conjugate_if(true))
        } else {
            (self.matrix().into(), self.host().clone())
        }
    }
}

impl<T: Pod> Coefficient<T> {
    pub(crate) fn get(&self) -> Factor<'_, T> {
        self.on_device
            .as_ref()
            .map_or(Factor::Host(self.own), Factor::from)
    }
}
