//! Element-wise work gives the bits of Rust's own operators, under any views.

use cupric::kernel::{Bf16, F16, Float, math};
use cupric::tensor::{Element, Floating, Integer};
use cupric::{Result, Tensor};
use ndarray::{ArrayD, Zip};

use crate::model::{Case, Model, Pair, same};
use crate::support::stream;
use crate::{for_types, vector};

fn zip<T: Copy, R>(a: &ArrayD<T>, b: &ArrayD<T>, operation: impl Fn(T, T) -> R) -> ArrayD<R> {
    Zip::from(a).and(b).map_collect(|&a, &b| operation(a, b))
}

fn greater<T: Model>(a: T, b: T) -> T {
    if a > b || a.real().is_nan() { a } else { b }
}

fn expression<T: Model>(case: &mut Case, depth: u8, shape: &[usize]) -> Pair<T> {
    let Some(depth) = depth.checked_sub(1) else {
        return case.strided(shape, &T::draw);
    };
    let (choice, scalar, zero) = (case.random.u8(..12), T::draw(&mut case.random), T::of(0.0));
    if choice < 2 {
        return case.view(shape, &mut |case, shape| expression(case, depth, shape));
    }
    let (a, x) = expression::<T>(case, depth, shape);
    match choice {
        2 => {
            return (
                &a * &a - scalar,
                x.mapv(|x| x.arithmetic('*', x).arithmetic('-', scalar)),
            );
        }
        3 => {
            return (
                a.abs().relu() + -a,
                x.mapv(|x| {
                    let negated = zero.arithmetic('-', x);
                    greater(if x < zero { negated } else { x }, zero).arithmetic('+', negated)
                }),
            );
        }
        _ => {}
    }
    let (b, y) = expression::<T>(case, depth, shape);
    let divisor = |y: T| if y == zero { T::of(3.0) } else { y };
    let safe = |b: &Tensor<T>| b.equal(zero).select(T::of(3.0), b);
    match choice {
        4 => (a + b, zip(&x, &y, |x, y| x.arithmetic('+', y))),
        5 => (&a - b, zip(&x, &y, |x, y| x.arithmetic('-', y))),
        6 => (a * &b, zip(&x, &y, |x, y| x.arithmetic('*', y))),
        7 => (
            a / safe(&b),
            zip(&x, &y, |x, y| x.arithmetic('/', divisor(y))),
        ),
        8 => (
            a % safe(&b),
            zip(&x, &y, |x, y| x.arithmetic('%', divisor(y))),
        ),
        9 => (a.maximum(b), zip(&x, &y, greater)),
        10 => (
            (a.less(&b) | a.greater_equal(scalar)).select(a, b),
            zip(&x, &y, |x, y| if x < y || x >= scalar { x } else { y }),
        ),
        _ => (
            (!a.less_equal(&b) & b.not_equal(scalar)).cast(),
            zip(&x, &y, |x, y| {
                T::of((x.partial_cmp(&y).is_none_or(|order| order.is_gt()) && y != scalar).into())
            }),
        ),
    }
}

fn random_expressions<T: Model>() -> Result<()> {
    (0..40).try_for_each(|seed| {
        let mut case = Case::new(seed + 100 * size_of::<T>() as u64);
        let (shape, depth) = (case.shape(0), case.random.u8(..4));
        same(&expression::<T>(&mut case, depth, &shape))
    })
}
for_types!(random_expressions: u8 i8 u16 i16 i32 u32 i64 u64 F16 Bf16 f32 f64);

fn transposes<T: Model>() -> Result<()> {
    let mut case = Case::new(1);
    for (shape, order) in [
        ([1, 128, 192], [0, 2, 1]),
        ([3, 67, 130], [0, 2, 1]),
        ([70, 2, 33], [2, 1, 0]),
    ] {
        let (a, x) = case.packed(&shape, T::draw);
        let (a, x) = (a.permute(order), x.permuted_axes(&order[..]));
        let (b, y) = case.packed(x.shape(), T::draw);
        same(&(&a + b, zip(&x, &y, |x, y| x.arithmetic('+', y))))?;
        same(&(a.packed(), x))?;
    }
    Ok(())
}
for_types!(transposes: u8 F16 f32 f64);

#[test]
fn many_blocks_and_a_ragged_end() -> Result<()> {
    let mut case = Case::new(2);
    let [(a, x), (b, y)] = [0; 2].map(|_| case.packed(&[300_003], f32::draw));
    same(&(
        (&a * &b).relu() / 2.0 - a,
        zip(&x, &y, |x, y| (x * y).max(0.0) / 2.0 - x),
    ))
}

const EDGES: [f64; 20] = [
    0.0,
    -0.0,
    0.5,
    -0.75,
    1.0,
    2.5,
    -3.5,
    127.9,
    255.5,
    -128.5,
    300.0,
    65520.0,
    1e-40,
    4e9,
    -4e9,
    1e19,
    1e300,
    f64::NAN,
    f64::INFINITY,
    f64::NEG_INFINITY,
];

#[test]
fn casts_are_those_of_as() -> Result<()> {
    let stream = stream();
    // The last of each is rounded wrongly to a 16-bit float by way of `f32`.
    let floats = [
        &EDGES[..],
        &[
            1.0 + 0.5f64.powi(11) + 0.5f64.powi(40),
            1.0 + 0.5f64.powi(8) + 0.5f64.powi(40),
        ],
    ]
    .concat();
    let integers = [
        0,
        1,
        -1,
        200,
        -129,
        70_000,
        i64::MAX,
        i64::MIN,
        1 << 32,
        (1 << 30) + (1 << 22) + 1,
    ];
    macro_rules! check {
        ($($from:ident)+: $values:expr) => {$({
            let values = Vec::from_iter($values.iter().map(|&value| value as $from));
            let (tensor, array) = (vector(&stream, &values), ndarray::arr1(&values).into_dyn());
            check!(@to tensor, array: u8 i8 i32 u32 i64 f32 f64);
            same(&(tensor.cast(), array.mapv(|value| value != 0 as $from)))?;
            same(&(tensor.cast(), array.mapv(|value| F16::from_f64(value as f64))))?;
            same(&(tensor.cast(), array.mapv(|value| Bf16::from_f64(value as f64))))?;
        })+};
        (@to $tensor:ident, $array:ident: $($to:ident)+) => {$(
            same(&($tensor.cast(), $array.mapv(|value| value as $to)))?;
        )+};
    }
    check!(f32 f64: floats);
    check!(u8 i8 i32 u32 i64: integers);
    assert_eq!(
        vector(&stream, &[true, false])
            .cast::<Bf16>()
            .cast::<i8>()
            .to_vec()?,
        [1, 0]
    );
    Ok(())
}

fn functions<T: Model + Floating>() -> Result<()> {
    let mut case = Case::new(3);
    let values = Vec::from_iter(
        EDGES
            .map(T::of)
            .into_iter()
            .chain((0..50).map(|_| T::draw(&mut case.random))),
    );
    let (a, x) = (
        vector(&case.stream, &values),
        ndarray::arr1(&values).into_dyn(),
    );
    let (b, y) = (
        a.step(0, -1),
        x.slice(ndarray::s![..;-1]).to_owned().into_dyn(),
    );
    macro_rules! check {
        ($($name:ident)+) => {$(same(&(a.$name(), x.mapv(math::$name)))?;)+};
    }
    check!(exp exp2 exp_m1 ln log2 log10 ln_1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh cbrt erf erfc);
    same(&(a.powf(&b), zip(&x, &y, math::powf)))?;
    same(&(a.atan2(&b), zip(&x, &y, math::atan2)))?;
    same(&(a.hypot(&b), zip(&x, &y, math::hypot)))?;
    same(&(a.minimum(&b), zip(&x, &y, |x, y| -greater(-x, -y))))?;
    let exact = |function: fn(f64) -> f64| x.mapv(|x| T::of(function(x.real())));
    same(&(a.sqrt(), exact(f64::sqrt)))?;
    same(&(a.recip(), exact(f64::recip)))?;
    same(&(a.floor(), exact(f64::floor)))?;
    same(&(a.ceil(), exact(f64::ceil)))?;
    same(&(a.trunc(), exact(f64::trunc)))?;
    same(&(a.round(), exact(f64::round_ties_even)))?;
    same(&(a.sign(), exact(|x| if x == 0.0 { 0.0 } else { x.signum() })))?;
    same(&(
        a.clamp(T::of(-1.0), T::of(2.0)),
        exact(|x| x.clamp(-1.0, 2.0)),
    ))?;
    same(&(a.is_nan(), x.mapv(|x| x.real().is_nan())))?;
    same(&(a.is_finite(), x.mapv(|x| x.real().is_finite())))?;

    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    let gelu = |x: f64| {
        if x < -1e3 {
            0.0
        } else {
            0.5 * x * pxfm::f_erfc(-x / 2f64.sqrt())
        }
    };
    let composed: [(_, &dyn Fn(f64) -> f64); 4] = [
        (a.sigmoid(), &sigmoid),
        (a.gelu(), &gelu),
        (a.silu(), &|x| x.max(f64::MIN) * sigmoid(x)),
        (a.rsqrt(), &|x| 1.0 / x.sqrt()),
    ];
    for (tensor, function) in composed {
        for (found, x) in tensor.to_vec()?.into_iter().zip(&x) {
            let (found, expected) = (found.real(), T::of(function(x.real())).real());
            let is_close = (found - expected).abs() <= 32.0 * T::ROUNDING * expected.abs() + 1e-37;
            assert!(
                is_close || found == expected || found.is_nan() && expected.is_nan(),
                "{x:?} gives {found}, not {expected}"
            );
        }
    }
    Ok(())
}
for_types!(functions: Bf16 f32 f64);

fn bits<
    T: Model
        + Integer
        + std::ops::Not<Output = T>
        + std::ops::BitXor<Output = T>
        + std::ops::BitAnd<Output = T>,
>() -> Result<()> {
    let mut case = Case::new(4);
    let [(a, x), (b, y)] = [0; 2].map(|_| case.packed(&[37], T::draw));
    same(&(!&a ^ (a & b), zip(&x, &y, |x, y| !x ^ (x & y))))
}
for_types!(bits: u8 i8 u32 i64);

#[test]
#[expect(clippy::modulo_one, reason = "the overflow is what is tested")]
fn the_least_integer_wraps() -> Result<()> {
    let least = vector(&stream(), &[i32::MIN]);
    let results = [&least / -1, &least % -1, -&least, least.abs()];
    assert_eq!(
        Tensor::concatenate(&results, 0).to_vec()?,
        [i32::MIN, 0, i32::MIN, i32::MIN]
    );
    Ok(())
}

#[test]
fn scalars_stand_on_either_side() -> Result<()> {
    let stream = stream();
    let x = vector(&stream, &[1.0f32, 4.0]);
    assert_eq!((2.0 / &x - (1.0 - x)).to_vec()?, [2.0, 3.5]);
    assert_eq!((7 % vector(&stream, &[2i32, 4])).to_vec()?, [1, 3]);
    assert_eq!(
        (true ^ vector(&stream, &[true, false])).to_vec()?,
        [false, true]
    );
    Ok(())
}

#[test]
fn an_f32_beside_a_half_is_rounded_only_for_a_comparison() -> Result<()> {
    let x = vector(&stream(), &[F16::from_f32(0.1)]);
    // As an `F16`, the factor would be infinite.
    assert_eq!(
        (&x * 1e5).item()?,
        F16::from_f32(F16::from_f32(0.1).to_f32() * 1e5)
    );
    assert!(x.equal(0.1).item()?);
    Ok(())
}

#[test]
fn shapes_broadcast_on_both_sides() -> Result<()> {
    fn count<T: Element>(tensor: &Tensor<T>) -> Result<usize> {
        Ok(tensor.to_vec()?.len())
    }
    let stream = stream();
    let sum = vector(&stream, &[10, 20]).unsqueeze(-1) + vector(&stream, &[1, 2, 3]);
    assert_eq!(
        (sum.shape()?, sum.to_vec()?),
        (&[2, 3][..], vec![11, 12, 13, 21, 22, 23])
    );
    let empty = Tensor::<i32>::zeros(&stream, [0, 1, 1])? + sum;
    assert_eq!((empty.shape()?, count(&empty)?), (&[0, 2, 3][..], 0));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn indices_have_64_bits() -> Result<()> {
    const LEN: usize = (1 << 32) + 6;
    let Some(_memory) = crate::support::reserve_memory(4 * LEN)? else {
        return Ok(());
    };
    let mut bytes = Tensor::<u8>::ones(&stream(), [LEN])?;
    bytes.at_mut(0, -1).assign(9)?;
    bytes += 1;
    assert_eq!(
        (bytes.sum().item()?, bytes.argmax().item()?),
        (2 * LEN as i64 + 8, LEN as i64 - 1)
    );
    let columns = bytes.reshape([2, LEN / 2]).t().packed();
    assert_eq!(columns.slice(0, -2..).to_vec()?, [2, 2, 2, 10]);
    assert_eq!(
        bytes
            .take(0, &vector(bytes.stream()?, &[LEN as i64 - 1]))
            .item()?,
        10
    );
    Ok(())
}

#[test]
fn the_absolute_value_of_the_least_integer_stays_negative() -> Result<()> {
    let stream = stream();
    let (short, long) = (
        vector(&stream, &[i32::MIN, -3]),
        vector(&stream, &[i64::MIN, -3]),
    );
    assert_eq!(short.abs().less(0).to_vec()?, [true, false]);
    assert_eq!(long.abs().less(0).to_vec()?, [true, false]);
    assert_eq!(short.abs().relu().to_vec()?, [0, 3]);
    assert_eq!((-vector(&stream, &[5, -9, 7, 2, 4, 6])).max().item()?, 9);
    Ok(())
}

#[test]
fn an_operand_gives_its_type_to_the_result() -> Result<()> {
    let x = vector(&stream(), &[-1.0f32, 2.0]);
    let mask = x.greater(0.0);
    assert_eq!(format!("{}", mask.select(&x, -&x)), "[1.0, 2.0]");
    assert_eq!(format!("{}", mask.cast() * &x), "[-0.0,  2.0]");
    assert_eq!(format!("{}", mask.select(0.1f64, 0.0)), "[0.0, 0.1]");
    Ok(())
}
