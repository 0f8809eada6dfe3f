//! New tensors, and printing.

use cupric::kernel::{F16, Float};
use cupric::rand::Generator;
use cupric::{Result, Tensor};

use crate::support::{refused, stream};
use crate::vector;

#[test]
fn formulas_follow_numpy() -> Result<()> {
    let stream = stream();
    assert_eq!(Tensor::arange(&stream, 2, 11, 3)?.to_vec()?, [2, 5, 8]);
    assert_eq!(
        Tensor::arange(&stream, 5i8, -128, -66)?.to_vec()?,
        [5, -61, -127]
    );
    assert_eq!(Tensor::arange(&stream, 3u8, 1, 1)?.shape()?, [0]);
    assert_eq!(
        Tensor::arange(&stream, i64::MAX - 2, i64::MAX, 1)?.to_vec()?,
        [i64::MAX - 2, i64::MAX - 1]
    );
    assert_eq!(
        Tensor::arange(&stream, 1.0f32, 0.0, -0.375)?.to_vec()?,
        [1.0, 0.625, 0.25]
    );
    assert_eq!(
        Tensor::arange(&stream, 0.0f32, 0.3, 0.1)?.to_vec()?,
        [0.0, 0.1, 0.2]
    );
    assert!(
        Tensor::arange(&stream, 1e8f32, 1e8 + 16.0, 1.0)?
            .less(1e8 + 16.0)
            .all()
            .item()?
    );
    refused(
        Tensor::arange(&stream, 0, 1, 0),
        &["arange at", "cannot be 0"],
    );
    refused(Tensor::arange(&stream, 0.0, f64::NAN, 1.0), &["finite"]);
    assert_eq!(
        Tensor::linspace(&stream, 1.0f32, -1.0, 5)?.to_vec()?,
        [1.0, 0.5, 0.0, -0.5, -1.0]
    );
    assert_eq!(
        Tensor::linspace(&stream, 0.1, 0.7, 50)?.at(0, -1).item()?,
        0.7
    );
    assert_eq!(Tensor::linspace(&stream, 3.0, 9.0, 1)?.to_vec()?, [3.0]);
    assert_eq!(
        Tensor::<u8>::eye(&stream, 3)?.to_vec()?,
        [1, 0, 0, 0, 1, 0, 0, 0, 1]
    );
    assert_eq!(Tensor::<bool>::ones(&stream, [2])?.to_vec()?, [true; 2]);
    assert_eq!(Tensor::filled(&stream, [], F16::MAX)?.item()?, F16::MAX);
    Ok(())
}

#[test]
fn random_tensors_are_the_generators_numbers() -> Result<()> {
    let stream = stream();
    let [mut one, mut other] = [0; 2].map(|_| Generator::new(&stream, 7).unwrap());
    let (mut uniform, mut normal) = (vec![f32::NAN; 15], vec![f64::NAN; 15]);
    other
        .uniform(&mut uniform)
        .and(other.normal(0.0, 1.0, &mut normal))?;
    assert_eq!(Tensor::<f32>::uniform(&mut one, [3, 5])?.to_vec()?, uniform);
    assert_eq!(Tensor::<f64>::normal(&mut one, [5, 3])?.to_vec()?, normal);
    Ok(())
}

#[test]
fn printing_is_nested_aligned_and_short() -> Result<()> {
    let stream = stream();
    let cube = Tensor::arange(&stream, 6, 14, 1)?.reshape([2, 2, 2]);
    assert_eq!(
        cube.to_string(),
        "[[[ 6,  7],\n  [ 8,  9]],\n\n [[10, 11],\n  [12, 13]]]"
    );
    assert!(format!("{cube:?}").starts_with("Tensor<i32>(2×2×2 on "));
    let floats = vector(&stream, &[1.0f32, -0.256]);
    assert_eq!(
        format!("{floats} {floats:.1} {}", floats.at(0, 0)),
        "[   1.0, -0.256] [ 1.0, -0.3] 1.0"
    );
    let huge = Tensor::arange(&stream, 0i64, 2_000_000_000_000, 1)?
        .reshape([2, 1_000_000_000_000usize])
        % 10;
    assert_eq!(
        huge.to_string(),
        "[[0, 1, 2, ..., 7, 8, 9],\n [0, 1, 2, ..., 7, 8, 9]]"
    );
    assert_eq!(floats.slice(0, ..0).to_string(), "[]");
    assert!(floats.at(0, 2).to_string().contains("index 2 is outside"));
    Ok(())
}
