//! Repairs of the rare triangular solve or multiply that cuBLAS gets wrong.
//!
//! An element is `PARTS` real numbers.

pub(in crate::libraries::blas) use code::*;

#[cupric::kernels(release, publish = "generated/blas_triangular")]
mod code {
    use core::array;

    use cupric::kernel::*;

    pub(crate) const BLOCK: usize = 256;
    /// The most columns that one block solves.
    pub(crate) const MAX_WIDTH: usize = 8;
    /// A long sum is added in pieces of this many terms, as split-K does.
    const PIECE: usize = 1 << 10;

    /// Flags that describe the triangular matrix.
    pub(crate) const UPPER: u32 = 1;
    pub(crate) const CONJUGATED: u32 = 1 << 1;
    pub(crate) const UNIT: u32 = 1 << 2;

    const fn power_of_two(exponent: i64) -> f64 {
        f64::from_bits(((1023 + exponent) as u64) << 52)
    }

    /// A scale factor that keeps the number's square from overflowing or underflowing.
    #[inline(always)]
    fn scale_of([real, imaginary]: [f64; 2]) -> f64 {
        let size = Float::max(Float::abs(real), Float::abs(imaginary));
        if size > power_of_two(300) {
            power_of_two(-600)
        } else if size < power_of_two(-300) {
            power_of_two(600)
        } else {
            1.0
        }
    }

    /// Complex division that overflows or underflows only if the quotient does.
    #[inline(always)]
    pub(crate) fn divide(x: [f64; 2], y: [f64; 2]) -> [f64; 2] {
        if y[1] == 0.0 {
            return [x[0] / y[0], x[1] / y[0]];
        }
        let (up, down) = (scale_of(x), scale_of(y));
        let (a, b, c, d) = (x[0] * up, x[1] * up, y[0] * down, y[1] * down);
        let square = c * c + d * d;
        let (real, imaginary) = ((a * c + b * d) / square, (b * c - a * d) / square);
        if up == down {
            [real, imaginary]
        } else {
            [real * down / up, imaginary * down / up]
        }
    }

    #[inline(always)]
    fn quotient<R: Float, const PARTS: usize>(x: [R; PARTS], y: [R; PARTS]) -> [R; PARTS] {
        if PARTS == 1 {
            return [x[0] / y[0]; PARTS];
        }
        let widen = |z: [R; PARTS]| [z[0].to_f64(), z[PARTS - 1].to_f64()];
        let wide = divide(widen(x), widen(y));
        array::from_fn(|part| R::from_f64(wide[part]))
    }

    #[inline(always)]
    fn product<R: Float, const PARTS: usize>(x: [R; PARTS], y: [R; PARTS]) -> [R; PARTS] {
        let last = PARTS - 1;
        array::from_fn(|part| match (PARTS, part) {
            (1, _) => x[0] * y[0],
            (_, 0) => x[0] * y[0] - x[last] * y[last],
            _ => x[0] * y[last] + x[last] * y[0],
        })
    }

    #[inline(always)]
    fn sum<R: Float, const PARTS: usize>(x: [R; PARTS], y: [R; PARTS]) -> [R; PARTS] {
        array::from_fn(|part| x[part] + y[part])
    }

    #[inline(always)]
    fn is_zero<R: Float, const PARTS: usize>(x: [R; PARTS]) -> bool {
        x[0] == R::ZERO && x[PARTS - 1] == R::ZERO
    }

    #[inline(always)]
    fn conjugate_if<R: Float, const PARTS: usize>(flags: u32, mut x: [R; PARTS]) -> [R; PARTS] {
        if PARTS == 2 && flags & CONJUGATED != 0 {
            x[PARTS - 1] = -x[PARTS - 1];
        }
        x
    }

    /// Whether both the square and its reciprocal are normal numbers.
    #[inline(always)]
    fn is_moderate<R: Float, const PARTS: usize>(x: [R; PARTS]) -> bool {
        let size = x[0].abs().max(x[PARTS - 1].abs());
        size * size >= R::MIN_POSITIVE && size * size <= R::ONE / R::MIN_POSITIVE
    }

    /// Repairs `x`, cuBLAS's solution of `a * x = alpha * b` for a triangular `a`. Each block
    /// solves its `width` columns again if they are not finite, or if a diagonal element is very
    /// large or very small. Solving overwrites `b`.
    ///
    /// `width` is a power of two. `strides` holds the strides of `a`, `b` and `x`, and
    /// `alpha_on_device` overrides `alpha`.
    #[kernel(block = BLOCK, instances(<f32, 1>, <f64, 1>, <f32, 2>, <f64, 2>))]
    #[allow(clippy::too_many_arguments, reason = "they are the system's")]
    pub(crate) fn substitute_if_unsafe<R: Float, const PARTS: usize>(
        t: Thread,
        sizes: [usize; 3],
        strides: [[usize; 2]; 3],
        flags: u32,
        alpha: [R; PARTS],
        alpha_on_device: Option<&[[R; PARTS]]>,
        a: &[[R; PARTS]],
        b: Cells<[R; PARTS]>,
        x: Cells<[R; PARTS]>,
    ) {
        let ([n, columns, width], [of_a, of_b, of_x]) = (sizes, strides);
        let alpha = alpha_on_device.map_or(alpha, |alpha| alpha[0]);
        if is_zero(alpha) {
            return;
        }
        let (rank, shift) = (t.thread_rank(), width.trailing_zeros());
        let column = t.block_rank() * width + (rank & (width - 1));
        let (first, step) = (
            if column < columns { rank >> shift } else { n },
            BLOCK >> shift,
        );
        // Reversing the indices turns an upper triangle into a lower one.
        let order = |i: usize| if flags & UPPER != 0 { n - 1 - i } else { i };
        let at = |[down, across]: [usize; 2], i: usize| order(i) * down + column * across;
        let element =
            |i: usize, j: usize| conjugate_if(flags, a[order(i) * of_a[0] + order(j) * of_a[1]]);
        let is_unit = flags & UNIT != 0;

        let (mut is_unsafe, mut i) = (false, rank);
        while i < n && !is_unit {
            is_unsafe |= !is_moderate(element(i, i));
            i += BLOCK;
        }
        i = first;
        while i < n {
            let found = x.get(at(of_x, i));
            is_unsafe |= !(found[0].is_finite() & found[PARTS - 1].is_finite());
            i += step;
        }
        if !t.barrier_any(is_unsafe) {
            return;
        }

        i = first;
        while i < n {
            b.set(at(of_b, i), product(alpha, b.get(at(of_b, i))));
            i += step;
        }
        for k in 0..n {
            t.barrier();
            i = k + first;
            if i < n {
                let mut solved = b.get(at(of_b, k));
                if !is_unit {
                    solved = quotient(solved, element(k, k));
                }
                if i == k {
                    x.set(at(of_x, k), solved);
                    i += step;
                }
                while i < n {
                    let (rest, term) = (b.get(at(of_b, i)), product(element(i, k), solved));
                    b.set(at(of_b, i), array::from_fn(|part| rest[part] - term[part]));
                    i += step;
                }
            }
        }
    }

    /// Repairs `x`, cuBLAS's `alpha * a * b` for a triangular `a`. A thread computes its element
    /// again if that is NaN, since cuBLAS may have multiplied an infinity or a NaN in `b` by a zero
    /// from the other triangle.
    ///
    /// The other arguments are as in [`substitute_if_unsafe`].
    #[kernel(instances(<f32, 1>, <f64, 1>, <f32, 2>, <f64, 2>))]
    #[allow(clippy::too_many_arguments, reason = "each is a term of the formula")]
    pub(crate) fn multiply_if_nan<R: Float, const PARTS: usize>(
        t: Thread,
        sizes: [usize; 2],
        strides: [[usize; 2]; 3],
        flags: u32,
        alpha: [R; PARTS],
        alpha_on_device: Option<&[[R; PARTS]]>,
        a: &[[R; PARTS]],
        b: &[[R; PARTS]],
        x: Cells<[R; PARTS]>,
    ) {
        let ([n, columns], [of_a, of_b, of_x], own) = (sizes, strides, t.global_rank());
        if own >= n * columns {
            return;
        }
        let (i, column) = if of_x[0] <= of_x[1] {
            (own % n, own / n)
        } else {
            (own / columns, own % columns)
        };
        let at = |[down, across]: [usize; 2], i: usize, j: usize| i * down + j * across;
        let found = x.get(at(of_x, i, column));
        if !(found[0].is_nan() | found[PARTS - 1].is_nan()) {
            return;
        }
        let (alpha, zero) = (
            alpha_on_device.map_or(alpha, |alpha| alpha[0]),
            [R::ZERO; PARTS],
        );
        if is_zero(alpha) {
            return x.set(at(of_x, i, column), zero);
        }

        let term = |k: usize| {
            product(
                conjugate_if(flags, a[at(of_a, i, k)]),
                b[at(of_b, k, column)],
            )
        };
        let mut total = if flags & UNIT != 0 {
            b[at(of_b, i, column)]
        } else {
            term(i)
        };
        let (mut k, end) = if flags & UPPER != 0 {
            (i + 1, n)
        } else {
            (0, i)
        };
        // A sum that is NaN stays NaN, so an input that is full of them costs little.
        while k < end && !(total[0].is_nan() & total[PARTS - 1].is_nan()) {
            let (mut piece, end_of_piece) = (zero, Ord::min(end, k + PIECE));
            while k < end_of_piece {
                piece = sum(piece, term(k));
                k += 1;
            }
            total = sum(total, piece);
        }
        x.set(at(of_x, i, column), product(alpha, total));
    }
}
