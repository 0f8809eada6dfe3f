//! The CPU device has a product of its own, so only these run the kernels without a GPU.

use super::TILE;
use crate::library::narrow;
use crate::sparse::terms::{Operation, Product, widen};
use crate::sparse::{Csr, Sparse};
use crate::{Complex32, Complex64, Device, Result, Scalar};

/// Small whole numbers, whose sums are exact in any order.
fn agrees_with_a_loop<T: Scalar + PartialEq>(seed: u64, lengths: &[usize]) -> Result<()> {
    let stream = Device::cpu()?.stream()?;
    let mut random = fastrand::Rng::with_seed(seed);
    let mut draw = |len| {
        let mut part = || f64::from(random.i8(-4..5));
        Vec::from_iter((0..len).map(|_| narrow::<T>(Complex64::new(part(), part()))))
    };
    let (m, n) = (lengths.len(), lengths.iter().max().unwrap() + 3);
    let (mut offsets, mut columns) = (vec![0], Vec::new());
    for (row, len) in lengths.iter().enumerate() {
        columns.extend((row % 3..).take(*len).map(|column| column as u32));
        offsets.push(columns.len() as u32);
    }
    let (values, x, alpha) = (draw(columns.len()), draw(n), draw(1)[0]);
    let a = Csr::from_slices(&Sparse::new(&stream)?, [m, n], &offsets, &columns, &values)?;

    let poison = vec![narrow(Complex64::new(f64::NAN, f64::NAN)); m];
    for (beta, old) in [
        (T::ZERO, poison),
        (narrow(Complex64::new(-2.0, 1.0)), draw(m)),
    ] {
        let expected = Vec::from_iter((0..m).map(|row| {
            let entries = offsets[row] as usize..offsets[row + 1] as usize;
            let sum: T = entries.map(|i| values[i] * x[columns[i] as usize]).sum();
            alpha * sum
                + if beta == T::ZERO {
                    beta
                } else {
                    beta * old[row]
                }
        }));
        let (x, mut y) = (stream.upload(&x)?, stream.upload(&old)?);
        let (b, c) = (x.packed([n, 1])?, y.packed_mut([m, 1])?);
        let product = Product {
            name: "spmv",
            factors: [alpha, beta].map(widen),
            operation: Operation::None,
            a: a.stored(),
            b: (b.read(), b.axes),
            c: (c.update(), c.axes),
        };
        super::multiply(&stream, product)?;
        assert!(y.to_vec()? == expected, "seed {seed}, rows of {lengths:?}");
    }
    Ok(())
}

#[test]
fn rows_of_any_lengths_agree_with_a_loop() -> Result<()> {
    let lengths = [0, 0, 0, 1, 2, 5, 31, 32, 33, TILE - 1, TILE, 3 * TILE];
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let kinds = random.usize(4..=lengths.len());
        let rows = if kinds > 8 { 1..20 } else { 1..400 };
        let rows = Vec::from_iter((0..random.usize(rows)).map(|_| lengths[random.usize(..kinds)]));
        match seed % 4 {
            0 => agrees_with_a_loop::<f32>(seed, &rows),
            1 => agrees_with_a_loop::<f64>(seed, &rows),
            2 => agrees_with_a_loop::<Complex32>(seed, &rows),
            _ => agrees_with_a_loop::<Complex64>(seed, &rows),
        }?;
    }
    Ok(())
}

#[test]
fn rows_can_end_with_a_tile_and_span_many() -> Result<()> {
    agrees_with_a_loop::<f32>(1, &[TILE - 1, TILE, TILE - 2])?;
    agrees_with_a_loop::<f64>(2, &[&[0; 2 * TILE][..], &[1], &[0; TILE - 2]].concat())?;
    agrees_with_a_loop::<Complex32>(3, &[2, 34 * TILE, 0, 70 * TILE + 5])
}
