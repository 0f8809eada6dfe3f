//! `ops::gemm`, against sums in `f64`.

use bytemuck::Pod;
use cupric::kernel::{Bf16, E4M3, E5M2, F16, Float};
use cupric::ops::{self, Accumulation, GemmInput, GemmOptions, Variant};
use cupric::{Buffer, ErrorKind, Graph, Matrix, MatrixMut, Result, Stream};

use crate::ops_support::{Element, Placed, at_once, capability, values, variants};
use crate::support::{alone, device, fails, refused, stream};

/// How a matrix lies in its buffer.
#[derive(Clone, Copy, Debug)]
enum Layout {
    /// Row-major, with rows padded to 16 bytes.
    Rows,
    Columns,
    /// Row-major with no padding, from this element of the buffer on.
    TightRows(usize),
    TightColumns(usize),
    /// With no unit stride.
    Stepped,
}

use Layout::{Columns, Rows, Stepped, TightColumns, TightRows};

/// What every kernel and type reads in place.
const DIRECT: [Layout; 3] = [Rows, Columns, Rows];

impl Layout {
    fn place<T: Element>(
        self,
        stream: &Stream,
        shape: [usize; 2],
        values: &[T],
    ) -> Result<Placed<T, 2>> {
        let [rows, columns] = shape;
        let (offset, strides) = match self {
            Rows => (0, [columns.next_multiple_of(16), 1]),
            Columns => (16, [1, rows.next_multiple_of(16) + 16]),
            TightRows(offset) => (offset, [columns, 1]),
            TightColumns(offset) => (offset, [1, rows]),
            Stepped => (0, [3 * columns + 1, 3]),
        };
        Placed::new(stream, offset, shape, strides, values)
    }
}

struct Case {
    /// M, N and K.
    size: [usize; 3],
    layouts: [Layout; 3],
    variant: Variant,
    scale: f32,
    accumulation: Accumulation,
}

impl Case {
    fn new(size: [usize; 3], layouts: [Layout; 3], variant: Variant) -> Self {
        Self {
            size,
            layouts,
            variant,
            scale: 1.0,
            accumulation: Accumulation::Accurate,
        }
    }

    fn options(&self) -> GemmOptions {
        GemmOptions::new()
            .variant(self.variant)
            .scale(self.scale)
            .accumulation(self.accumulation)
    }

    fn check<T: Element + GemmInput<O>, O: Element>(&self) -> Result<()> {
        let gemm = |stream: &Stream, a: Matrix<T>, b: Matrix<T>, c: MatrixMut<O>| {
            ops::gemm(stream, a, b, c, self.options())
        };
        self.check_with(gemm, |value, _, _| value)
    }

    fn check_with<T: Element, O: Element>(
        &self,
        gemm: impl FnOnce(&Stream, Matrix<T>, Matrix<T>, MatrixMut<O>) -> Result<()>,
        epilogue: impl Fn(f64, usize, usize) -> f64,
    ) -> Result<()> {
        let (stream, [m, n, k]) = (stream(), self.size);
        let name = format!(
            "{} to {}, {:?}, {:?}, {:?}",
            T::NAME,
            O::NAME,
            self.size,
            self.layouts,
            self.options()
        );
        if size_of::<T>() == 1 && capability() < (8, 9) {
            crate::support::skip("it needs compute capability 8.9");
            return Ok(());
        }
        let (a, b) = (values::<T>(m * k, 1), values::<T>(k * n, 2));
        let left = self.layouts[0].place(&stream, [m, k], &a)?;
        let right = self.layouts[1].place(&stream, [k, n], &b)?;
        let mut c = self.layouts[2].place::<O>(&stream, [m, n], &[])?;
        gemm(&stream, left.view()?, right.view()?, c.view_mut()?)?;
        let c = c.read(&name)?;

        // Hopper's tensor cores keep about 14 bits of a sum of 8-bit floats.
        let precision = match (size_of::<T>(), self.accumulation) {
            (2, _) => 2e-6,
            (_, Accumulation::Fast) => 2e-3,
            _ => 2e-4,
        };
        // In a large product every element must be a number, and a spread of them right.
        let (step, scale) = (m * n * k / 4_000_000 * 2 + 1, f64::from(self.scale));
        assert_eq!(c.iter().position(|value| value.is_nan()), None, "{name}");
        for index in (0..m * n).rev().step_by(step) {
            let (row, column) = (index / n, index % n);
            let (mut sum, mut magnitude) = (0.0, 0.0);
            for i in 0..k {
                let term = scale * a[row * k + i].into() * b[i * n + column].into();
                (sum, magnitude) = (sum + term, magnitude + term.abs());
            }
            let (found, expected) = (c[index], epilogue(sum, row, column));
            assert!(
                (found - expected).abs()
                    <= precision * (magnitude + 1.0) + O::ROUNDING * expected.abs(),
                "{name}: ({row}, {column}) is {found}, not {expected}"
            );
        }
        Ok(())
    }
}

#[test]
fn awkward_sizes() -> Result<()> {
    let sizes = [
        [1, 1, 1],
        [17, 17, 17],
        [4097, 1, 17],
        [1, 4097, 17],
        [17, 1, 4097],
        [130, 258, 70],
    ];
    for variant in variants() {
        for size in sizes {
            Case::new(size, DIRECT, variant).check::<Bf16, f32>()?;
        }
    }
    Ok(())
}

/// The CPU takes up to 32 rows in panels of 2048, and more in tiles of 1024 and panels of 256.
#[test]
fn sizes_that_span_the_cpus_tiles_and_panels() -> Result<()> {
    for size in [
        [3, 2100, 37],
        [16, 7, 2101],
        [2050, 2, 19],
        [1030, 34, 259],
        [150, 140, 530],
    ] {
        for layouts in [DIRECT, [Columns, Rows, Columns], [Stepped; 3]] {
            let case = Case::new(size, layouts, Variant::Best);
            case.check::<Bf16, f32>()?;
            case.check::<F16, F16>()?;
        }
    }
    Ok(())
}

/// Results of whole runs, which the copy engine writes, and for which the Hopper kernel's plan takes
/// tiles 64, 128, 192 and 256 wide: one for each cluster.
fn size_of_each_width() -> [[usize; 2]; 4] {
    let (down, across) = if device().is_gpu() {
        (8, 8)
    } else {
        (1, device().properties().multiprocessors.max(2))
    };
    [64, 128, 192, 256].map(|width| [256 * down - 126, across * width - 8])
}

#[test]
fn every_tile_width_in_every_layout() -> Result<()> {
    if capability() != (9, 0) {
        crate::support::skip("it needs compute capability 9.0");
        return Ok(());
    }
    at_once(size_of_each_width().into_iter(), |[m, n]| {
        let case = |layouts| Case::new([m, n, 136], layouts, Variant::Hopper);
        case([Rows, Rows, Rows]).check::<Bf16, Bf16>()?;
        case([Rows, Columns, Rows]).check::<F16, f32>()?;
        case([Columns, Rows, TightRows(1)]).check::<Bf16, Bf16>()?;
        case([Columns, Columns, Rows]).check::<F16, F16>()?;
        Case::new([n, m, 72], [Rows, Rows, Columns], Variant::Hopper).check::<Bf16, f32>()?;
        let mut bytes = case(DIRECT);
        bytes.check::<E4M3, f32>()?;
        bytes.accumulation = Accumulation::Fast;
        bytes.check::<E4M3, Bf16>()
    })
}

#[test]
fn each_product_sees_the_whole_of_the_one_before() -> Result<()> {
    let (stream, (n, rounds)) = (
        stream(),
        if device().is_gpu() {
            (1024, 201)
        } else {
            (16, 3)
        },
    );
    let is_next = |i: usize| F16::from_f32(f32::from(i % n == (i / n + 1) % n));
    let shift = stream.upload(&Vec::from_iter((0..n * n).map(is_next)))?;
    let mut expected = values::<F16>(n * n, 5);
    let (mut from, mut to) = (stream.upload(&expected)?, stream.alloc::<F16>(n * n)?);
    for _ in 0..rounds {
        let (a, b) = (from.packed([n, n])?, shift.packed([n, n])?);
        ops::gemm(
            &stream,
            a,
            b,
            to.packed_mut([n, n])?,
            GemmOptions::default(),
        )?;
        (from, to) = (to, from);
    }
    expected
        .chunks_mut(n)
        .for_each(|row| row.rotate_right(rounds));
    assert!(from.to_vec()? == expected);
    Ok(())
}

#[test]
fn every_type() -> Result<()> {
    for variant in variants() {
        let case = Case::new([33, 70, 290], DIRECT, variant);
        case.check::<Bf16, Bf16>()?;
        case.check::<F16, F16>()?;
        case.check::<F16, f32>()?;
        case.check::<E4M3, Bf16>()?;
        case.check::<E4M3, f32>()?;
        case.check::<E5M2, Bf16>()?;
        case.check::<E5M2, f32>()?;
    }
    Ok(())
}

#[test]
fn either_operand_and_the_result_can_be_transposed() -> Result<()> {
    for variant in variants() {
        for bits in 0..8 {
            let layouts = [0, 1, 2].map(|i| [Rows, Columns][bits >> i & 1]);
            let case = Case::new([67, 41, 75], layouts, variant);
            case.check::<F16, F16>()?;
            case.check::<E4M3, f32>()?;
        }
    }
    Ok(())
}

#[test]
fn each_matrix_can_be_unaligned_or_stepped() -> Result<()> {
    for variant in variants() {
        for odd in [
            TightRows(0),
            TightRows(1),
            TightRows(4),
            TightColumns(2),
            Stepped,
        ] {
            for which in 0..3 {
                let mut case = Case::new([19, 24, 40], DIRECT, variant);
                case.layouts[which] = odd;
                case.check::<Bf16, Bf16>()?;
            }
            Case::new([19, 21, 35], [odd; 3], variant).check::<E5M2, f32>()?;
        }
    }
    Ok(())
}

#[test]
fn an_operand_can_be_broadcast() -> Result<()> {
    let stream = stream();
    let row = stream.upload(&[1.0, 2.0, 3.0].map(F16::from_f32))?;
    let (a, mut c) = (row.strided([2, 3], [0, 1])?, stream.alloc::<f32>(4)?);
    ops::gemm(
        &stream,
        a,
        a.t(),
        c.packed_mut([2, 2])?,
        GemmOptions::default(),
    )?;
    assert_eq!(c.to_vec()?, [14.0; 4]);
    Ok(())
}

#[test]
fn scale_and_fast_accumulation() -> Result<()> {
    for variant in variants() {
        let mut case = Case::new([17, 9, 520], DIRECT, variant);
        (case.scale, case.accumulation) = (-0.3, Accumulation::Fast);
        case.check::<E4M3, f32>()?;
        case.check::<Bf16, f32>()?;
    }
    Ok(())
}

#[test]
fn empty_sizes() -> Result<()> {
    for variant in variants() {
        for size in [[0, 3, 2], [2, 0, 3], [2, 3, 0], [0, 0, 0]] {
            Case::new(size, DIRECT, variant).check::<Bf16, Bf16>()?;
            Case::new(size, [Stepped; 3], variant).check::<E4M3, f32>()?;
        }
    }
    Ok(())
}

const ROW_WEIGHT: f32 = 0.125;

ops::custom_gemm! {
    fn layer<Bf16, f32>(bias: &[f32], floor: f32, calls: Cells<u32>) = |value, row, column| {
        calls.atomic(0).add(1);
        (value + bias[column] + ROW_WEIGHT * row as f32).max(floor)
    };
}

#[test]
fn an_epilogue_sees_each_element_once_at_the_callers_place() -> Result<()> {
    let bias = values::<f32>(136, 3);
    for variant in variants() {
        for (depth, result) in [
            (20, Rows),
            (20, Columns),
            (20, Stepped),
            (0, TightColumns(1)),
        ] {
            let mut case = Case::new([70, 136, depth], [Rows, Rows, result], variant);
            case.scale = 2.0;
            case.check_with(
                |stream, a, b, c| {
                    let (bias, mut calls) = (stream.upload(&bias)?, stream.zeros(1)?);
                    layer(stream, a, b, c, &bias, 0.5, &mut calls, case.options())?;
                    assert_eq!(calls.to_vec()?, [70 * 136]);
                    Ok(())
                },
                |value, row, column| (value + f64::from(bias[column]) + row as f64 / 8.0).max(0.5),
            )?;
        }
    }
    Ok(())
}

#[test]
fn a_long_k_is_scaled_and_finished_once() -> Result<()> {
    let (variant, bias) = (variants().last().unwrap(), values::<f32>(3, 3));
    let mut case = Case::new([2, 3, 32_768 + 41], [Rows, Stepped, Columns], variant);
    case.scale = -2.0;
    case.check_with(
        |stream, a, b, c| {
            let (bias, mut calls) = (stream.upload(&bias)?, stream.zeros(1)?);
            layer(stream, a, b, c, &bias, f32::MIN, &mut calls, case.options())?;
            assert_eq!(calls.to_vec()?, [2 * 3]);
            Ok(())
        },
        |value, row, column| value + f64::from(bias[column]) + row as f64 / 8.0,
    )
}

#[test]
#[ignore = "needs a GPU"]
fn a_long_sum_of_equal_terms_keeps_its_accuracy() -> Result<()> {
    fn check<T: Element + GemmInput<f32>>(term: T, variant: Variant) -> Result<()> {
        let (stream, k) = (stream(), 1 << 26);
        let (terms, mut c) = (stream.filled(k, term)?, stream.filled(1, f32::NAN)?);
        let (a, options) = (terms.packed([1, k])?, GemmOptions::new().variant(variant));
        ops::gemm(&stream, a, a.t(), c.packed_mut([1, 1])?, options)?;
        let ratio = f64::from(c.to_vec()?[0]) / (k as f64 * f64::powi(term.into(), 2));
        let bound = if size_of::<T>() == 2 { -9 } else { -6 };
        assert!(
            (ratio - 1.0).abs() < 2f64.powi(bound),
            "{} by {variant:?}: {ratio}",
            T::NAME
        );
        Ok(())
    }
    at_once(variants(), |variant| {
        check(Bf16::from_f32(0.7), variant)?;
        check(F16::from_f32(1.3), variant)?;
        if capability() >= (8, 9) {
            check(E4M3::from_f32(1.875), variant)?;
        }
        Ok(())
    })
}

#[test]
fn a_panic_in_an_epilogue_is_named() -> Result<()> {
    alone(|| {
        let stream = stream();
        let (ones, mut c) = (stream.filled(64 * 64, Bf16::ONE)?, stream.alloc(64 * 64)?);
        let (short_bias, mut calls) = (stream.zeros(63)?, stream.zeros(1)?);
        let (a, c) = (ones.packed([64, 64])?, c.packed_mut([64, 64])?);
        let options = GemmOptions::default().variant(variants().last().unwrap());
        layer(&stream, a, a, c, &short_bias, 0.0, &mut calls, options)?;
        fails(
            stream.synchronize(),
            ErrorKind::KernelPanic,
            &["index out of bounds", file!()],
        );
        Ok(())
    })
}

#[test]
fn a_graph_packs_and_multiplies_at_each_replay() -> Result<()> {
    for variant in variants() {
        let (stream, options) = (stream(), GemmOptions::default().variant(variant));
        let (mut a, mut c) = (stream.zeros::<F16>(15)?, stream.alloc::<f32>(9)?);
        let (graph, ()) = Graph::capture(stream.device(), || {
            let a = a.packed([3, 5])?;
            ops::gemm(&stream, a, a.t(), c.packed_mut([3, 3])?, options)
        })?;
        for value in [2.0, 3.0] {
            stream.fill(F16::from_f32(value), &mut a)?;
            graph.replay(&stream)?;
            assert_eq!(c.to_vec()?, [5.0 * value * value; 9]);
        }
    }
    Ok(())
}

#[test]
fn sizes_that_do_not_fit_are_refused() -> Result<()> {
    fn repeated<T: Pod>(one: &Buffer<T>, shape: [usize; 2]) -> Result<Matrix<'_, T>> {
        one.strided(shape, [0, 0])
    }
    let stream = stream();
    let (one, mut c) = (stream.zeros::<Bf16>(1)?, stream.zeros::<f32>(6)?);
    let mut gemm = |a, b| {
        let (a, b) = (repeated(&one, a)?, repeated(&one, b)?);
        ops::gemm(&stream, a, b, c.packed_mut([2, 3])?, GemmOptions::default())
    };
    refused(gemm([2, 4], [5, 3]), &["gemm: `a` is 2×4 but `b` is 5×3"]);
    refused(gemm([3, 4], [4, 2]), &["`c` must be 3×2, but it is 2×3"]);
    fails(
        gemm([2, 1 << 31], [1 << 31, 3]),
        ErrorKind::Overflow,
        &["`a`", "2147483648"],
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn large_products() -> Result<()> {
    let shapes = [
        ([4097, 1031, 520], DIRECT),
        ([1031, 4097, 264], [Columns, Rows, Rows]),
        ([515, 777, 4097], [Rows, Rows, Columns]),
        ([2304, 2560, 192], [Columns, Columns, TightRows(1)]),
    ];
    let cases = variants()
        .flat_map(|variant| shapes.map(|(size, layouts)| Case::new(size, layouts, variant)));
    at_once(cases, |case| {
        case.check::<Bf16, Bf16>()?;
        case.check::<E4M3, f32>()
    })
}
