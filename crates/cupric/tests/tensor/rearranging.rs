//! Reshaping with -1, cutting, repeating, shifting and padding, against formulas for each index.

use cupric::tensor::{Element, Pad};
use cupric::{ErrorKind, Result, Tensor};
use ndarray::{ArrayD, Axis, Dimension, IxDyn};

use crate::model::{Case, Model, same};
use crate::support::{fails, refused, stream};
use crate::{for_types, vector};

/// Requires the error to start with the method and this file, and to name no other call.
#[track_caller]
pub(crate) fn blames<R: std::fmt::Debug>(outcome: Result<R>, method: &str, cause: &str) {
    let message = fails(outcome, ErrorKind::InvalidArgument, &[cause]).to_string();
    let (call, rest) = message.split_once(": ").unwrap();
    let file = std::panic::Location::caller().file();
    assert!(
        call.starts_with(&format!("{method} at {file}:")),
        "{message}"
    );
    assert!(!rest.contains(".rs:"), "{message}");
}

/// The array whose index `i` along `axis` holds the element at `source(i)`, or else `fill`.
fn moved<T: Element>(
    array: &ArrayD<T>,
    (axis, len): (usize, usize),
    fill: T,
    source: impl Fn(isize) -> isize,
) -> ArrayD<T> {
    let mut shape = array.shape().to_vec();
    shape[axis] = len;
    ArrayD::from_shape_fn(shape, |mut index| {
        index[axis] = source(index[axis] as isize) as usize;
        array.get(index).copied().unwrap_or(fill)
    })
}

fn small_shape(case: &mut Case, least_rank: usize) -> Vec<usize> {
    let rank = case.random.usize(least_rank..=4);
    (0..rank).map(|_| case.random.usize(1..=5)).collect()
}

#[test]
fn reshape_infers_one_length() -> Result<()> {
    let x = Tensor::arange(&stream(), 0, 24, 1)?;
    let (rows, listed) = (4usize, vec![4, 6]);
    fn generic<const RANK: usize>(x: &Tensor<i32>, shape: [usize; RANK]) -> Tensor<i32> {
        x.reshape(shape)
    }
    let all = [
        x.reshape([4, 6]),
        x.reshape([4, -1]),
        x.reshape([-1i64, 6]),
        x.reshape((rows, -1)),
        x.reshape([rows, 6]),
        x.reshape(&listed),
        x.reshape(&listed[..]),
        x.reshape(listed),
        generic(&x, [4, 6]),
    ];
    for matrix in all {
        assert_eq!(
            (matrix.shape()?, matrix.to_vec()?),
            (&[4, 6][..], x.to_vec()?)
        );
    }
    assert_eq!(x.slice(0, ..1).reshape([]).shape()?, [0; 0]);
    assert_eq!(x.slice(0, ..0).reshape([3, -1]).shape()?, [3, 0]);
    for (tensor, cause) in [
        (x.reshape([5, -1]), "24 cannot become 5×-1"),
        (x.reshape([-1, -1]), "one length can be -1"),
        (x.reshape([-2, 12]), "no other can be negative"),
        (x.slice(0, ..0).reshape([0, -1]), "no single value"),
    ] {
        blames(tensor.eval(), "reshape", cause);
    }
    Ok(())
}

fn moves<T: Model>() -> Result<()> {
    let mut case = Case::new(7);
    for _ in 0..12 {
        let shape = small_shape(&mut case, 1);
        let ((x, array), axis) = (
            case.strided(&shape, &T::draw),
            case.random.usize(..shape.len()),
        );
        let (n, zero) = (shape[axis] as isize, T::of(0.0));
        let (whole, shift) = ((axis, shape[axis]), case.random.isize(-12..12));
        same(&(
            x.roll(axis, shift),
            moved(&array, whole, zero, |i| (i - shift).rem_euclid(n)),
        ))?;
        same(&(x.flip(axis), moved(&array, whole, zero, |i| n - 1 - i)))?;

        let most = case.random.choice([2, 12]).unwrap();
        let widths @ [before, after] = [0; 2].map(|_| case.random.usize(..=most));
        let reflect = |mut i: isize| {
            while n > 1 && !(0..n).contains(&i) {
                i = if i < 0 { -i } else { 2 * (n - 1) - i };
            }
            i.clamp(0, n - 1)
        };
        let modes: [(_, &dyn Fn(isize) -> isize); 4] = [
            (Pad::Constant(T::of(7.0)), &|i| i),
            (Pad::Edge, &|i| i.clamp(0, n - 1)),
            (Pad::Wrap, &|i| i.rem_euclid(n)),
            (Pad::Reflect, &reflect),
        ];
        for (mode, source) in modes {
            let padded = (axis, before + shape[axis] + after);
            let expected = moved(&array, padded, T::of(7.0), |i| source(i - before as isize));
            same(&(x.pad(axis, widths, mode), expected))?;
        }
    }
    Ok(())
}
for_types!(moves: u8 F16 f64);

#[test]
fn several_axes_are_flipped_and_padded() -> Result<()> {
    let x = vector(&stream(), &[true, false, false, false]).reshape([2, 2]);
    assert_eq!(x.flip([0, -1]).to_vec()?, [false, false, false, true]);
    let padded = x.pad([0, 1], [1, 0], Pad::Edge).cast::<u8>();
    assert_eq!(padded.to_vec()?, [1, 1, 0, 1, 1, 0, 0, 0, 0]);
    let empty = x.slice(0, ..0);
    assert_eq!(
        empty.pad(0, [1, 0], Pad::Constant(true)).to_vec()?,
        [true; 2]
    );
    assert_eq!(empty.pad(1, [5, 1], Pad::Reflect).shape()?, [0, 8]);
    assert_eq!(empty.roll(0, isize::MIN).shape()?, [0, 2]);
    Ok(())
}

#[test]
fn tiles_repeat_the_whole() -> Result<()> {
    let mut case = Case::new(8);
    let mut cases = vec![(vec![2, 1, 2, 3, 2, 2], vec![2; 7]), (vec![3], vec![2, 0])];
    for _ in 0..16 {
        let repeats = Vec::from_iter(small_shape(&mut case, 0).iter().map(|len| len % 3 + 1));
        cases.push((small_shape(&mut case, 0), repeats));
    }
    for (shape, repeats) in cases {
        let (x, array) = case.strided(&shape, &i32::draw);
        let rank = shape.len().max(repeats.len());
        let at = |list: &[usize], axis: usize| {
            (axis + list.len())
                .checked_sub(rank)
                .map_or(1, |at| list[at])
        };
        let tiled = Vec::from_iter((0..rank).map(|axis| at(&shape, axis) * at(&repeats, axis)));
        let expected = ArrayD::from_shape_fn(tiled, |index| {
            let own = index.slice()[rank - shape.len()..].iter().zip(&shape);
            array[IxDyn(&Vec::from_iter(own.map(|(i, len)| i % len)))]
        });
        same(&(x.tile(&repeats), expected))?;
    }
    Ok(())
}

#[test]
fn triangles_keep_one_side() -> Result<()> {
    let mut case = Case::new(9);
    let draw = |random: &mut fastrand::Rng| random.choice([1.0, -2.0, f32::NAN]).unwrap();
    for diagonal in [isize::MIN, -2, -1, 0, 1, 3, isize::MAX] {
        let shape = small_shape(&mut case, 2);
        let ((x, array), last) = (case.strided(&shape, &draw), shape.len() - 1);
        let kept = |keeps: fn(&isize, &isize) -> bool| {
            ArrayD::from_shape_fn(&shape[..], |index| {
                let own = index[last] as isize - index[last - 1] as isize;
                if keeps(&own, &diagonal) {
                    array[index]
                } else {
                    0.0
                }
            })
        };
        same(&(x.tril(diagonal), kept(isize::le)))?;
        same(&(x.triu(diagonal), kept(isize::ge)))?;
    }
    Ok(())
}

#[test]
fn parts_follow_each_other() -> Result<()> {
    let (x, array) = Case::new(10).strided(&[3, 10, 2], &i64::draw);
    let cuts: [(_, &[usize]); 5] = [
        (x.split(-2, [3, 0, 7])?, &[3, 0, 7]),
        (x.chunk(1, 1)?, &[10]),
        (x.chunk(1, 4)?, &[3, 3, 3, 1]),
        (x.chunk(1, 6)?, &[2; 5]),
        (x.chunk(1, usize::MAX)?, &[1; 10]),
    ];
    for (parts, lengths) in cuts {
        assert_eq!(parts.len(), lengths.len());
        let mut start = 0;
        for (part, len) in parts.into_iter().zip(lengths) {
            let expected = array.slice_axis(Axis(1), (start..start + len).into());
            same(&(part, expected.to_owned()))?;
            start += len;
        }
    }
    assert_eq!(x.slice(0, ..0).chunk(0, 3)?.len(), 1);
    Ok(())
}

#[test]
fn a_mistake_names_the_method_that_was_called() -> Result<()> {
    let x = Tensor::<i32>::zeros(&stream(), [2, 3])?;
    blames(
        x.split(1, [1, 1]),
        "split",
        "[1, 1] must add up to the length of axis 1 of 2×3",
    );
    blames(x.split(1, [usize::MAX, 4]), "split", "must add up");
    blames(x.chunk(0, 0), "chunk", "at least one");
    blames(x.roll(2, 1).eval(), "roll", "no axis 2 in 2×3");
    blames(x.flip([0, -2]).eval(), "flip", "named twice");
    blames(x.tile([1; 9]).eval(), "tile", "at most 8 axes");
    blames(x.at(0, 0).triu(0).eval(), "triu", "at least 2 axes");
    blames(
        x.slice(1, ..0).pad(1, [0, 1], Pad::Wrap).eval(),
        "pad",
        "axis 1 of 2×0 is empty",
    );
    fails(
        x.tile([usize::MAX]).eval(),
        ErrorKind::Overflow,
        &["tile at"],
    );
    fails(
        x.pad(0, [usize::MAX; 2], Pad::Wrap).eval(),
        ErrorKind::Overflow,
        &["pad at"],
    );

    let (wrong, line) = (x.squeeze(0), line!());
    let later = wrong.roll(0, 1).tril(0).outer(&x);
    blames(later.chunk(0, 1), "squeeze", "not of length 1");
    refused(x.outer(&later).eval(), &[&format!("{}:{line}: ", file!())]);
    Ok(())
}
