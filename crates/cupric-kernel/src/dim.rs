use core::fmt;

/// A size or an index along three axes. `x` varies fastest.
///
/// A size converts from `n`, `[x, y]` or `[x, y, z]`; the axes left out are 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim3 {
    /// The first axis: columns, in an image or a matrix.
    pub x: usize,
    /// The second axis: rows, in an image or a matrix.
    pub y: usize,
    /// The third axis.
    pub z: usize,
}

impl From<usize> for Dim3 {
    #[inline]
    fn from(x: usize) -> Self {
        Self { x, y: 1, z: 1 }
    }
}

impl From<[usize; 2]> for Dim3 {
    #[inline]
    fn from([x, y]: [usize; 2]) -> Self {
        Self { x, y, z: 1 }
    }
}

impl From<[usize; 3]> for Dim3 {
    #[inline]
    fn from([x, y, z]: [usize; 3]) -> Self {
        Self { x, y, z }
    }
}

impl From<Dim3> for [usize; 3] {
    #[inline]
    fn from(Dim3 { x, y, z }: Dim3) -> Self {
        [x, y, z]
    }
}

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({},{},{})", self.x, self.y, self.z)
    }
}
