use std::collections::HashMap;
use std::{fmt, ops::Add};

use cupric::{Device, Result};
use numbers::{Halve, offset as shift};

mod numbers;

const SCALE: u32 = if BASE > 1 { BASE * 5 } else { 1 };
const BASE: u32 = 2;
static TABLE: [u32; 2] = [1, 2];
type Number = u32;

macro_rules! scaled {
    ($x:expr) => {
        $x * SCALE
    };
}

/// A type with code for both sides.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
struct Point {
    x: Number,
    y: Number,
}

unsafe impl bytemuck::Zeroable for Point {}
unsafe impl bytemuck::Pod for Point {}

impl Point {
    fn new(x: Number) -> Self {
        Self { x, y: x * 2 }
    }

    fn labels(self) -> HashMap<String, Number> {
        HashMap::from([("x".into(), self.x)])
    }
}

impl Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x)
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {})", self.labels()["x"], self.y)
    }
}

impl From<Point> for Vec<Number> {
    fn from(point: Point) -> Self {
        vec![point.x, point.y]
    }
}

enum End {
    First,
    Last,
}
use End::*;

fn look_up(index: usize) -> Number {
    match if index == 0 { First } else { Last } {
        First => TABLE[std::cmp::min(index, 1)],
        Last => crate::last!(TABLE),
    }
}

mod tables {
    #[macro_export]
    macro_rules! last {
        ($table:expr) => {
            $table[$table.len() - 1]
        };
    }
}

/// Shares its name with a kernel's variable.
fn i() -> Vec<u32> {
    Vec::new()
}

/// So does this.
fn point() -> Result<Point> {
    let stream = Device::best()?.stream()?;
    let mut points = stream.upload(&[Point::new(2)])?;
    by_glob::step(stream.over(1), Point::new(1), &mut points)?;
    Ok(points.to_vec()?[0])
}

#[cupric::kernels]
mod by_glob {
    use super::*;
    use cupric::kernel::*;

    #[kernel]
    pub fn step(t: Thread, by: Point, mut points: Out<Point>) {
        for (i, point) in points.mine(&t) {
            *point = Point::new(scaled!(point.x) + look_up(i) + 2.halve()) + by;
        }
    }
}

#[cupric::kernels]
mod by_path {
    use cupric::kernel::*;

    #[kernel]
    pub fn fill(t: Thread, mut y: Out<u32>) {
        for (i, y) in y.mine(&t) {
            *y = [crate::look_up(1) + 1, crate::shift(super::SCALE)][i];
        }
    }
}

fn main() -> Result<()> {
    assert!(by_glob::ptx().unwrap().contains(".entry cupric_step("));
    assert!(by_path::ptx().unwrap().contains("1007"));
    let stream = Device::best()?.stream()?;
    assert!(i().is_empty());
    let mut y = stream.zeros(2)?;
    by_path::fill(stream.over(2), &mut y)?;
    println!("{} {:?}", point()?, y.to_vec()?);
    Ok(())
}
