//! Matrix products, against three loops.

use cupric::blas::Math;
use cupric::{Result, Tensor};
use ndarray::{ArrayD, Dimension};

use crate::model::{Case, Model, close};
use crate::support::{refused, stream};
use crate::{for_types, vector};

fn check<T: Model>(case: &mut Case, batches: [&[usize]; 3], [m, k, n]: [usize; 3]) -> Result<()> {
    let draw = |random: &mut _| {
        if T::ROUNDING > 0.0 {
            T::draw(random)
        } else {
            T::of(T::draw(random).real() % 2.0)
        }
    };
    let shape = |batch: usize, matrix: [usize; 2]| [batches[batch], &matrix].concat();
    let ((a, x), (b, y)) = (
        case.strided(&shape(0, [m, k]), &draw),
        case.strided(&shape(1, [k, n]), &draw),
    );
    let (x, y) = (
        x.broadcast(shape(2, [m, k])).unwrap(),
        y.broadcast(shape(2, [k, n])).unwrap(),
    );
    let expected = ArrayD::from_shape_fn(shape(2, [m, n]), |index| {
        let (mut i, mut j, last) = (index.clone(), index.clone(), index.ndim() - 1);
        let term = |inner| {
            (i[last], j[last - 1]) = (inner, inner);
            x[&i].real() * y[&j].real()
        };
        (0..k).map(term).sum()
    });
    close(
        &a.matmul(&b)?,
        &expected,
        32.0 * k as f64 * T::ROUNDING.min(f32::ROUNDING),
    )
}

fn random_products<T: Model>() -> Result<()> {
    let batches: [[&[usize]; 3]; 6] = [
        [&[], &[], &[]],
        [&[3], &[3], &[3]],
        [&[2, 2], &[], &[2, 2]],
        [&[], &[2], &[2]],
        [&[2, 1], &[3], &[2, 3]],
        [&[1], &[1, 1], &[1, 1]],
    ];
    let mut case = Case::new(size_of::<T>() as u64);
    check::<T>(&mut case, batches[0], [70, 35, 66])?;
    batches.into_iter().try_for_each(|batches| {
        let sizes = [0; 3].map(|_| case.random.choice([1, 2, 7, 17]).unwrap());
        check::<T>(&mut case, batches, sizes)
    })
}
for_types!(random_products: u8 i8 i16 i32 i64 u64 F16 Bf16 f32 f64);

#[test]
fn a_vector_is_a_row_or_a_column() -> Result<()> {
    let stream = stream();
    let (v, m) = (
        vector(&stream, &[1.0f32, 10.0]),
        Tensor::arange(&stream, 0.0, 8.0, 1.0)?.reshape([2, 2, 2]),
    );
    let (left, right, both) = (v.matmul(&m)?, m.matmul(&v)?, v.matmul(&v)?);
    assert_eq!(
        (left.shape()?, left.to_vec()?),
        (&[2, 2][..], vec![20.0, 31.0, 64.0, 75.0])
    );
    assert_eq!(
        (right.shape()?, right.to_vec()?),
        (&[2, 2][..], vec![10.0, 32.0, 54.0, 76.0])
    );
    assert_eq!((both.shape()?, both.item()?), (&[][..], 101.0));
    Ok(())
}

#[test]
fn an_empty_inner_axis_gives_zeros() -> Result<()> {
    let stream = stream();
    let product = Tensor::<f32>::ones(&stream, [2, 0])?.matmul(&Tensor::ones(&stream, [0, 3])?)?;
    assert_eq!(
        (product.shape()?, product.to_vec()?),
        (&[2, 3][..], vec![0.0; 6])
    );
    Ok(())
}

#[test]
fn tf32_is_opt_in() -> Result<()> {
    let (stream, value) = (stream(), 1.0 + 0.5f32.powi(12));
    let (a, identity) = (
        Tensor::filled(&stream, [256, 256], value)?,
        Tensor::eye(&stream, 256)?,
    );
    assert!(a.matmul(&identity)?.equal(value).all().item()?);
    assert!(
        (a.matmul_with(&identity, Math::Tf32)? - value)
            .abs()
            .max()
            .item()?
            <= 0.5f32.powi(12)
    );
    Ok(())
}

#[test]
fn shapes_that_do_not_fit_are_named() -> Result<()> {
    let stream = stream();
    let ones = |shape: &[usize]| Tensor::<f32>::ones(&stream, shape).unwrap();
    refused(
        ones(&[2, 3]).matmul(&ones(&[4, 5])),
        &["matmul at", file!(), "2×3", "4×5"],
    );
    refused(
        ones(&[2, 3, 3]).matmul(&ones(&[4, 3, 3])),
        &["2×3×3", "4×3×3", "broadcast"],
    );
    refused(ones(&[]).matmul(&ones(&[1])), &["a scalar", "`*`"]);
    Ok(())
}
