//! Matrices on the host, with the plainest arithmetic.

use std::ops::{Add, Index, Mul};

use cupric::Complex64;
use cupric::blas::{Diagonal, Side, Triangle};

#[derive(Clone, Debug)]
pub(crate) struct Dense {
    pub(crate) shape: [usize; 2],
    pub(crate) elements: Vec<Complex64>,
}

pub(crate) fn is_in(triangle: Triangle, i: usize, j: usize) -> bool {
    i == j || (i > j) == (triangle == Triangle::Lower)
}

impl Dense {
    pub(crate) fn new(
        shape: [usize; 2],
        mut element: impl FnMut(usize, usize) -> Complex64,
    ) -> Self {
        let [rows, columns] = shape;
        let elements = (0..rows * columns).map(|at| element(at / columns, at % columns));
        let elements = elements.collect();
        Self { shape, elements }
    }

    pub(crate) fn t(&self) -> Self {
        Self::new([self.shape[1], self.shape[0]], |i, j| self[[j, i]])
    }

    pub(crate) fn conjugate_if(&self, condition: bool) -> Self {
        Self::new(self.shape, |i, j| {
            if condition {
                self[[i, j]].conj()
            } else {
                self[[i, j]]
            }
        })
    }

    /// The transpose, or the adjoint.
    pub(crate) fn mirror(&self, is_hermitian: bool) -> Self {
        self.t().conjugate_if(is_hermitian)
    }

    /// The whole matrix that one triangle stands for.
    pub(crate) fn symmetric(&self, triangle: Triangle, is_hermitian: bool) -> Self {
        let mirror = self.mirror(is_hermitian);
        Self::new(self.shape, |i, j| {
            if i == j {
                (self[[i, j]] + mirror[[i, j]]) / 2.0
            } else if is_in(triangle, i, j) {
                self[[i, j]]
            } else {
                mirror[[i, j]]
            }
        })
    }

    pub(crate) fn triangular(&self, triangle: Triangle, diagonal: Diagonal) -> Self {
        Self::new(self.shape, |i, j| {
            if i == j && diagonal == Diagonal::Unit {
                Complex64::ONE
            } else if is_in(triangle, i, j) {
                self[[i, j]]
            } else {
                Complex64::ZERO
            }
        })
    }

    /// With one triangle taken from an update.
    pub(crate) fn updated(&self, triangle: Triangle, is_hermitian: bool, update: &Self) -> Self {
        let update = update.symmetric(triangle, is_hermitian);
        Self::new(self.shape, |i, j| {
            if is_in(triangle, i, j) {
                update[[i, j]]
            } else {
                self[[i, j]]
            }
        })
    }

    /// The product, with this matrix at one side of the other.
    pub(crate) fn beside(&self, side: Side, other: &Self) -> Self {
        match side {
            Side::Left => self * other,
            Side::Right => other * self,
        }
    }
}

impl Index<[usize; 2]> for Dense {
    type Output = Complex64;

    fn index(&self, [i, j]: [usize; 2]) -> &Complex64 {
        &self.elements[i * self.shape[1] + j]
    }
}

impl Mul for &Dense {
    type Output = Dense;

    fn mul(self, other: Self) -> Dense {
        assert_eq!(self.shape[1], other.shape[0]);
        let element = |i, j| {
            (0..self.shape[1])
                .map(|k| self[[i, k]] * other[[k, j]])
                .sum()
        };
        Dense::new([self.shape[0], other.shape[1]], element)
    }
}

/// As in BLAS, a factor of 0 also clears a NaN.
impl Mul<Complex64> for &Dense {
    type Output = Dense;

    fn mul(self, factor: Complex64) -> Dense {
        let is_zero = factor == Complex64::ZERO;
        Dense::new(self.shape, |i, j| {
            if is_zero {
                factor
            } else {
                factor * self[[i, j]]
            }
        })
    }
}

impl Add for Dense {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        assert_eq!(self.shape, other.shape);
        Self::new(self.shape, |i, j| self[[i, j]] + other[[i, j]])
    }
}
