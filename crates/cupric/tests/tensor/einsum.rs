//! `einsum` and `outer`, against one loop over every label.

use std::collections::BTreeMap;

use cupric::{Device, Result, Tensor};
use ndarray::{ArrayD, IxDyn, indices};

use crate::model::{Case, Model};
use crate::rearranging::blames;
use crate::support::stream;
use crate::{for_types, vector};

/// Checks `equation` against `spelled`, which has an output and no ellipsis.
fn check<T: Model>(
    case: &mut Case,
    equation: &str,
    spelled: &str,
    shapes: &[Vec<usize>],
) -> Result<()> {
    // Small whole numbers make every order of summing exact.
    let draw = |random: &mut fastrand::Rng| T::of(random.i8(-1..=1).into());
    let (tensors, arrays): (Vec<_>, Vec<_>) = shapes
        .iter()
        .map(|shape| case.strided(shape, &draw))
        .unzip();
    let (inputs, output) = spelled.split_once("->").unwrap();
    let mut lengths = BTreeMap::new();
    for (label, &len) in inputs.replace(',', "").chars().zip(shapes.iter().flatten()) {
        lengths
            .entry(label)
            .and_modify(|known| *known = len.max(*known))
            .or_insert(len);
    }
    let mut expected =
        ArrayD::<f64>::zeros(Vec::from_iter(output.chars().map(|label| lengths[&label])));
    for all in indices(Vec::from_iter(lengths.values().copied())) {
        let index = |labels: &str, shape: &[usize]| {
            let at = |label| all[lengths.keys().position(|own| *own == label).unwrap()];
            IxDyn(&Vec::from_iter(
                labels
                    .chars()
                    .zip(shape)
                    .map(|(label, len)| at(label) % len),
            ))
        };
        let factors = inputs.split(',').zip(&arrays);
        let product: f64 = factors
            .map(|(labels, x)| x[index(labels, x.shape())].real())
            .product();
        let place = index(output, expected.shape());
        expected[place] += product;
    }
    let found = Tensor::einsum(equation, &tensors)?
        .cast::<f64>()
        .to_ndarray()?;
    assert_eq!(found, expected, "{equation} of {shapes:?}");
    Ok(())
}

fn random_equations<T: Model>() -> Result<()> {
    let mut case = Case::new(size_of::<T>() as u64);
    for _ in 0..40 {
        let lengths = BTreeMap::from_iter(
            "abcXY"
                .chars()
                .map(|label| (label, case.random.usize(1..=4))),
        );
        let (mut inputs, mut shapes) = (Vec::new(), Vec::new());
        for _ in 0..case.random.usize(1..=4) {
            let rank = case.random.usize(..=4);
            let labels =
                String::from_iter((0..rank).map(|_| *case.random.choice(lengths.keys()).unwrap()));
            let repeated = case
                .random
                .choice("abcXY....".as_bytes())
                .map(|&label| char::from(label));
            let len = |label| {
                if Some(label) == repeated {
                    1
                } else {
                    lengths[&label]
                }
            };
            shapes.push(Vec::from_iter(labels.chars().map(len)));
            inputs.push(labels);
        }
        let inputs = inputs.join(",");
        let mut output = Vec::from_iter(lengths.keys().filter(|label| inputs.contains(**label)));
        let single = output
            .iter()
            .filter(|label| inputs.matches(***label).count() == 1);
        let implicit = format!("{inputs}->{}", String::from_iter(single.copied()));
        check::<T>(&mut case, &inputs, &implicit, &shapes)?;
        case.random.shuffle(&mut output);
        output.truncate(case.random.usize(..=output.len()));
        let explicit = format!("{inputs}->{}", String::from_iter(output));
        check::<T>(&mut case, &explicit, &explicit, &shapes)?;
    }
    Ok(())
}
for_types!(random_equations: i32 F16 f64);

#[test]
fn an_ellipsis_broadcasts() -> Result<()> {
    let cases: [(_, _, &[&[usize]]); 7] = [
        (
            "...ij, ...jk -> ...ik",
            "abij,bjk->abik",
            &[&[2, 1, 3, 4], &[5, 4, 2]],
        ),
        ("...ij,...jk", "ij,bjk->bik", &[&[3, 4], &[5, 4, 2]]),
        ("i...i", "iabi->ab", &[&[3, 2, 4, 3]]),
        ("j...,i", "jab,i->abij", &[&[3, 2, 4], &[5]]),
        ("i...->...i", "i->i", &[&[3]]),
        ("...i->i", "abi->i", &[&[2, 3, 4]]),
        ("...,...", "a,->a", &[&[3], &[]]),
    ];
    let mut case = Case::new(3);
    cases
        .into_iter()
        .try_for_each(|(equation, spelled, shapes)| {
            let shapes = Vec::from_iter(shapes.iter().map(|shape| shape.to_vec()));
            check::<f32>(&mut case, equation, spelled, &shapes)
        })
}

#[test]
fn a_chain_avoids_its_large_products() -> Result<()> {
    // Taken in order, the first two would give 2⁴⁰ elements.
    let (stream, n) = (Device::cpu()?.stream()?, 1 << 20);
    let (tall, wide) = (
        Tensor::<f32>::ones(&stream, [n, 2])?,
        Tensor::ones(&stream, [2, n])?,
    );
    let x = Tensor::ones(&stream, [n])?;
    let product = Tensor::einsum("ij,jk,k,i->", &[&tall, &wide, &x, &x])?;
    assert_eq!(product.item()?, 2f32.powi(41));
    Ok(())
}

#[test]
fn empty_sums_are_zero_and_outer_flattens() -> Result<()> {
    let stream = stream();
    let empty = Tensor::<f64>::ones(&stream, [2, 0, 0])?;
    assert_eq!(Tensor::einsum("ijj", &[empty])?.to_vec()?, [0.0; 2]);
    let (a, b) = (vector(&stream, &[1, 2]), vector(&stream, &[1, 10, 100]));
    let outer = a.outer(&b.unsqueeze(1));
    assert_eq!(
        (outer.shape()?, outer.to_vec()?),
        (&[2, 3][..], vec![1, 10, 100, 2, 20, 200])
    );
    Ok(())
}

#[test]
fn a_bad_equation_is_explained() -> Result<()> {
    let x = Tensor::<f32>::ones(&stream(), [2, 3])?;
    for (equation, cause) in [
        ("ij", "operands is 2, but `ij` needs 1"),
        (
            "ij,j",
            "`j` does not have one label for each axis of operand 1, which is 2×3",
        ),
        ("ijk...,ij", "one label for each axis of operand 0"),
        (
            "ij,jk",
            "`j` has length 2 in operand 1, which is 2×3, but also length 3",
        ),
        ("ii,jk", "`i` has length 2 in operand 0"),
        ("...i,j...", "axis -1 of `...` has length 3"),
        ("ij,ij->ii", "`i` twice"),
        ("ij,ij->k", "`k`, but no operand has"),
        ("i1,ij", "stray `1`"),
        ("......,ij", "stray `.`"),
        ("ij,ij->i->j", "stray `-`"),
        ("ié,ij", "stray `é`"),
    ] {
        blames(Tensor::einsum(equation, &[&x, &x]), "einsum", cause);
    }
    blames(Tensor::einsum("", &[&x; 0]), "einsum", "operands is 0");
    blames(
        Tensor::einsum("ab,cd,ef,gh,ij", &[&x; 5]),
        "einsum",
        "at most 8 axes",
    );
    blames(
        Tensor::einsum("ij,i", &[x.clone(), x.at(2, 0)]),
        "at",
        "no axis 2",
    );
    Ok(())
}
