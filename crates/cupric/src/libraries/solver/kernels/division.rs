//! Checks of LU's pivots, and elimination and substitution that divide by them.

pub(in crate::libraries::solver) use code::*;

#[cupric::kernels(release, publish = "generated/solver_division")]
mod code {
    use cupric::kernel::*;

    use super::super::number::{Number, ldexp, share};

    /// A solve that overflows is repeated with its right-hand side divided by 2 to this power.
    const SHIFT_STEP: i32 = 128;
    /// The right-hand side is not scaled below this, where underflow would cost it digits.
    const MIN_SCALED: f64 = 1e-270;

    /// Clamps pivot indices to `1..=n`. They are unspecified for a matrix that holds NaN or
    /// overflows.
    #[kernel]
    pub(crate) fn clamp_pivots(t: Thread, mut pivots: Out<i64>) {
        let n = pivots.len() as i64;
        for (_, pivot) in pivots.mine(&t) {
            *pivot = (*pivot).max(1).min(n);
        }
    }

    /// Sets `status` if a finite, non-zero pivot is subnormal, or has a subnormal reciprocal.
    #[kernel(instances(<f32>, <f64>))]
    pub(crate) fn find_extreme_pivot<R: Float>(
        t: Thread,
        n: usize,
        parts: usize,
        factors: &[R],
        status: Cells<u32>,
    ) {
        if t.global_rank() < n {
            let size = Number::read(factors, parts, t.global_rank() * (n + 1)).size();
            let least = R::MIN_POSITIVE.to_f64();
            if size != 0.0 && size.is_finite() && !(least..=1.0 / least).contains(&size) {
                status.atomic(0).max(1);
            }
        }
    }

    /// Finds the first pivot that is 0 or not finite. Stores `!(2 * index)` if it is 0, and
    /// `!(2 * index + 1)` otherwise.
    #[kernel(instances(<f32>, <f64>))]
    pub(crate) fn find_failed_pivot<R: Float>(
        t: Thread,
        n: usize,
        parts: usize,
        factors: &[R],
        found: Cells<u32>,
    ) {
        let index = t.global_rank();
        if index < n {
            let size = Number::read(factors, parts, index * (n + 1)).size();
            if size == 0.0 || !size.is_finite() {
                let code = 2 * index as u32 + u32::from(size != 0.0);
                found.atomic(0).max(!code);
            }
        }
    }

    /// The arguments of [`find_lost_multiplier`].
    pub(crate) struct Factored<'a, R> {
        a: &'a [R],
        strides: [usize; 2],
        factors: &'a [R],
        pivots: &'a [i64],
    }

    /// Finds a row of `a` that the factors do not rebuild, because one of its multipliers underflowed.
    /// Stores its index plus 1, which is below every status of [`find_failed_pivot`]. Each block takes
    /// a column of `L`.
    #[kernel(instances(<f32>, <f64>))]
    pub(crate) fn find_lost_multiplier<R: Float>(
        t: Thread,
        parts: usize,
        job: Factored<R>,
        found: Cells<u32>,
    ) {
        let (n, j) = (job.pivots.len(), t.block_rank());
        let (least, rounding) = (R::MIN_POSITIVE.to_f64(), 4.0 * R::EPSILON.to_f64());
        let factor = |row, column| Number::read(job.factors, parts, column * n + row);
        share(j + 1..n, (t.thread_rank(), t.thread_count()), |i| {
            if factor(i, j).size() >= least {
                return;
            }
            // The multiplier is off by at most `least * ε`. Row `i` takes that error times row `j` of
            // `U`, which matters only if it exceeds the rounding of row `i`'s own pivot.
            let (pivot, own) = (factor(j, j).size(), factor(i, i).size());
            let upper = pivot.max(factor(j, i).size());
            if own == 0.0 || upper * least <= own {
                return;
            }
            let mut row = i;
            for (k, &other) in job.pivots.iter().enumerate().rev() {
                if row == k {
                    row = other as usize - 1;
                } else if row + 1 == other as usize {
                    row = k;
                }
            }
            let (mut rest, mut magnitude) =
                (Number::at(job.a, job.strides, parts, [row, j]), least);
            for k in 0..j + 1 {
                let term = factor(i, k) * factor(k, j);
                (rest, magnitude) = (rest - term, magnitude + term.size());
            }
            let is_lost = rest.size() > magnitude * (rounding * (j + 2) as f64);
            if is_lost && rest.size() * (upper / pivot) > rounding * own {
                found.atomic(0).max(row as u32 + 1);
            }
        });
    }

    /// The arguments of [`factor_by_division`].
    pub(crate) struct Elimination<'a, R> {
        status: &'a [u32],
        a: &'a [R],
        strides: [usize; 2],
        factors: Cells<'a, R>,
        pivots: Cells<'a, i64>,
    }

    /// LU with partial pivoting, by one thread, unless the status is 0.
    #[kernel(instances(<f32>, <f64>))]
    pub(crate) fn factor_by_division<R: Float>(_t: Thread, parts: usize, job: Elimination<R>) {
        if job.status[0] == 0 {
            return;
        }
        let (n, factors) = (job.pivots.len(), job.factors);
        let get = |row, column| Number::get(factors, parts, column * n + row);
        let set = |row, column, number: Number| number.set(factors, parts, column * n + row);
        for j in 0..n {
            (0..n).for_each(|i| set(i, j, Number::at(job.a, job.strides, parts, [i, j])));
        }
        for k in 0..n {
            let larger = |best, i| {
                if get(i, k).size() > get(best, k).size() {
                    i
                } else {
                    best
                }
            };
            let other = (k + 1..n).fold(k, larger);
            job.pivots.set(k, other as i64 + 1);
            for j in 0..n {
                let (upper, lower) = (get(k, j), get(other, j));
                set(k, j, lower);
                set(other, j, upper);
            }
            (k + 1..n).for_each(|i| set(i, k, get(i, k) / get(k, k)));
            for j in k + 1..n {
                let u = get(k, j);
                (k + 1..n).for_each(|i| set(i, j, get(i, j) - get(i, k) * u));
            }
        }
    }

    /// The arguments of [`solve_by_division`].
    pub(crate) struct Substitution<'a, R> {
        factors: &'a [R],
        /// `None` for a Cholesky factor.
        pivots: Option<&'a [i64]>,
        b: &'a [R],
        strides: [usize; 2],
        x: Cells<'a, R>,
        /// How many columns `x` has, and their stride.
        sides: [usize; 2],
        /// One column of workspace for each block.
        work: Cells<'a, f64>,
    }

    /// Solves again, by forward and back substitution, each column of `x` that has an element above
    /// `limit`. Solves every column if a pivot or its reciprocal is above `limit`. Each block takes
    /// one column at a time.
    ///
    /// If the substitution overflows, it is repeated with `b` scaled down, for the elements that did
    /// not come out finite.
    #[kernel(instances(<f32>, <f64>))]
    pub(crate) fn solve_by_division<R: Float>(
        t: Thread,
        n: usize,
        parts: usize,
        limit: f64,
        job: Substitution<R>,
    ) {
        let (in_block, is_first) = ((t.thread_rank(), t.thread_count()), t.thread_rank() == 0);
        let (is_lu, [count, stride]) = (job.pivots.is_some(), job.sides);
        let factor = |row, column| Number::read(job.factors, parts, column * n + row);
        let work = job.work.part(t.block_rank() * n * parts, n * parts);
        let get = |row| Number::get(work, parts, row);
        let mut has_extreme_pivot = false;
        share(0..n, in_block, |i| {
            has_extreme_pivot |= !(1.0 / limit..=limit).contains(&factor(i, i).size());
        });

        let (mut column, mut shift) = (t.block_rank(), 0);
        while column < count {
            let mut is_needed = has_extreme_pivot || shift > 0;
            share(0..n, in_block, |i| {
                is_needed |= Number::get(job.x, parts, column * stride + i).size() > limit;
            });
            if !t.barrier_any(is_needed) {
                column += t.block_count();
                continue;
            }
            let (mut largest, mut has_overflowed) = (0.0f64, false);
            share(0..n, in_block, |i| {
                let scaled = Number::at(job.b, job.strides, parts, [i, column]).ldexp(-shift);
                largest = largest.max(scaled.size());
                scaled.set(work, parts, i);
            });
            t.barrier();
            if let (true, Some(pivots)) = (is_first, job.pivots) {
                for (row, &pivot) in pivots.iter().enumerate() {
                    let (upper, lower) = (get(row), get(pivot as usize - 1));
                    lower.set(work, parts, row);
                    upper.set(work, parts, pivot as usize - 1);
                }
            }
            t.barrier();
            for k in 0..n {
                let solved = if is_lu { get(k) } else { get(k) / factor(k, k) };
                share(k + 1..n, in_block, |i| {
                    (get(i) - factor(i, k) * solved).set(work, parts, i);
                });
                t.barrier();
                if is_first {
                    solved.set(work, parts, k);
                }
            }
            t.barrier();
            for k in (0..n).rev() {
                let solved = get(k) / factor(k, k);
                share(0..k, in_block, |i| {
                    let u = if is_lu { factor(i, k) } else { factor(k, i) };
                    (get(i) - u.conjugate_if(!is_lu) * solved).set(work, parts, i);
                });
                has_overflowed |= !solved.size().is_finite();
                let at = column * stride + k;
                if is_first && (shift == 0 || !Number::get(job.x, parts, at).size().is_finite()) {
                    solved.ldexp(shift).set(job.x, parts, at);
                }
                t.barrier();
            }
            let is_b_finite = !t.barrier_any(!largest.is_finite());
            let can_shrink = ldexp(largest, -SHIFT_STEP) >= MIN_SCALED;
            if t.barrier_any(has_overflowed && is_b_finite && can_shrink) {
                shift += SHIFT_STEP;
            } else {
                (column, shift) = (column + t.block_count(), 0);
            }
        }
    }
}
