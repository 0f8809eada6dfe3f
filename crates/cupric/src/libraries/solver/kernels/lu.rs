//! The steps of blocked LU that are not GEMMs. An element is `PARTS` real numbers.
//!
//! The matrix is row-major, so that rows are cheap to swap, and its stride is a multiple of `RUN`.

pub(in crate::libraries::solver) use code::*;

#[cupric::kernels(release, publish = "generated/solver_lu")]
mod code {
    use core::array;

    use cupric::kernel::*;

    use super::super::number::{Number, share};

    /// The most columns in a panel: one for each lane of a warp.
    pub(crate) const MAX_WIDTH: usize = 32;
    /// The consecutive elements of a row that a thread updates together.
    pub(crate) const RUN: usize = 8;
    /// A run in shared memory has one more element, which avoids bank conflicts.
    pub(crate) const PITCH: usize = RUN + 1;
    pub(crate) const PANEL_THREADS: usize = 256;
    const WARPS: usize = PANEL_THREADS / MAX_WIDTH;
    pub(crate) const SQUARE_THREADS: usize = MAX_WIDTH * MAX_WIDTH;

    /// The words of [`Panel::slots`], for a launch of so many blocks.
    pub(crate) const fn slot_count(blocks: usize, parts: usize) -> usize {
        MAX_WIDTH * (1 + blocks + blocks * parts * MAX_WIDTH)
    }

    #[inline(always)]
    fn widen<R: Float, const PARTS: usize>(x: [R; PARTS]) -> Number {
        Number::read(&x, PARTS, 0)
    }

    #[inline(always)]
    fn quotient<R: Float, const PARTS: usize>(x: [R; PARTS], y: [R; PARTS]) -> [R; PARTS] {
        if PARTS == 1 {
            return [x[0] / y[0]; PARTS];
        }
        let Number(real, imaginary) = widen(x) / widen(y);
        array::from_fn(|part| R::from_f64(if part == 0 { real } else { imaginary }))
    }

    /// `x - l * u`.
    #[inline(always)]
    fn eliminated<R: Float, const PARTS: usize>([x, l, u]: [[R; PARTS]; 3]) -> [R; PARTS] {
        array::from_fn(|part| {
            let rest = (-l[0]).mul_add(u[part], x[part]);
            match (PARTS, part) {
                (1, _) => rest,
                (_, 0) => l[PARTS - 1].mul_add(u[PARTS - 1], rest),
                _ => (-l[PARTS - 1]).mul_add(u[0], rest),
            }
        })
    }

    /// The rank of a block that has no row left to offer. A slot that is not yet written holds 0.
    const NO_ROW: u64 = 1;

    /// A candidate for a pivot: a number that orders them by magnitude, with NaN the largest, and
    /// the candidate's row or block.
    type Candidate = (u64, u32);

    /// `best`, or the candidate `x` if that is larger.
    #[inline(always)]
    fn better<R: Float, const PARTS: usize>(
        best: Candidate,
        x: [R; PARTS],
        row: usize,
    ) -> Candidate {
        let bits = |part: usize| x[part].to_f64().to_bits() & (u64::MAX >> 1);
        let rank = bits(0).max(bits(PARTS - 1)) + NO_ROW + 1;
        if rank > best.0 {
            (rank, row as u32)
        } else {
            best
        }
    }

    /// The first of the largest of the lanes' candidates.
    #[inline(always)]
    fn best_of(warp: Warp, (rank, index): Candidate) -> Candidate {
        let top = warp.reduce(rank, u64::max);
        let lane = warp.ballot(rank == top).trailing_zeros();
        (top, warp.shuffle(index, lane as usize))
    }

    /// The arguments of [`factor_panel`].
    pub(crate) struct Panel<'a> {
        /// The matrix's side and stride, and the panel's first column and width.
        sizes: [usize; 4],
        rows_per_block: usize,
        /// All 0 at first. Each is written once, and never with 0, so a block that waits for a
        /// value needs no flag and no fence.
        slots: Cells<'a, u64>,
        pivots: Cells<'a, i64>,
        /// Receives the argument of [`swap_rows`].
        moves: Cells<'a, [u32; 2]>,
    }

    /// The rows of a panel that one block holds.
    #[derive(Clone, Copy)]
    struct Tile<'a, R, const PARTS: usize> {
        runs: SharedSlice<'a, [[R; PARTS]; PITCH]>,
        rows: usize,
    }

    impl<'a, R: Float, const PARTS: usize> Tile<'a, R, PARTS> {
        #[inline(always)]
        fn run(self, row: usize, run: usize) -> Shared<'a, [[R; PARTS]; PITCH]> {
            self.runs.at(run * self.rows + row)
        }

        #[inline(always)]
        fn at(self, row: usize, column: usize) -> Shared<'a, [R; PARTS]> {
            self.run(row, column / RUN).at(column % RUN)
        }

        /// 1 once the row has been a pivot row, and 0 before. It is kept in the padding.
        #[inline(always)]
        fn mark(self, row: usize) -> Shared<'a, R> {
            self.run(row, 0).at(RUN).at(0)
        }

        /// Calls `work` for each of this thread's rows that has not been a pivot row.
        #[inline(always)]
        fn for_rows_left(self, t: &Thread, mut work: impl FnMut(usize)) {
            share(0..self.rows, (t.thread_rank(), PANEL_THREADS), |row| {
                if self.mark(row).read() == R::ZERO {
                    work(row);
                }
            });
        }
    }

    /// The slots through which the blocks choose the pivot row of column `k`. One warp of each block
    /// uses them, with a lane for each element of a row.
    struct Exchange<'a, const PARTS: usize> {
        slots: Cells<'a, u64>,
        blocks: usize,
        k: usize,
        lane: usize,
    }

    impl<'a, const PARTS: usize> Exchange<'a, PARTS> {
        #[inline(always)]
        fn rank(&self, block: usize) -> Atomic<'a, u64> {
            self.slots.atomic(MAX_WIDTH + self.k * self.blocks + block)
        }

        #[inline(always)]
        fn element(&self, block: usize, part: usize) -> Atomic<'a, u64> {
            let row = 1 + self.blocks + (self.k * self.blocks + block) * PARTS + part;
            self.slots.atomic(row * MAX_WIDTH + self.lane)
        }

        #[inline(always)]
        fn offer<R: Float>(&self, block: usize, rank: u64, element: [R; PARTS]) {
            if self.lane == 0 {
                self.rank(block).store(rank);
            }
            // The complement of the bits is 0 only for one NaN, for which another can stand.
            unroll!(for part in 0..PARTS {
                self.element(block, part)
                    .store((!element[part].to_f64().to_bits()).max(1));
            });
        }

        /// Waits for all offers, and returns the block that made the best, and its row.
        #[inline(always)]
        fn choose<R: Float>(&self, warp: Warp) -> (usize, [R; PARTS]) {
            let mut best = (0, 0);
            share(0..self.blocks, (self.lane, MAX_WIDTH), |block| {
                let rank = self.rank(block).wait_until(|rank| rank != 0);
                if rank > best.0 {
                    best = (rank, block as u32);
                }
            });
            let (winner, mut element) = (best_of(warp, best).1 as usize, [R::ZERO; PARTS]);
            unroll!(for part in 0..PARTS {
                let word = self.element(winner, part).wait_until(|word| word != 0);
                element[part] = R::from_f64(f64::from_bits(!word));
            });
            (winner, element)
        }
    }

    /// Turns the pivot rows, whose numbers from 1 are in the first slots, into LAPACK's sequence of
    /// swaps, and into the moves that have the same effect. One warp calls it.
    #[inline(always)]
    fn record_swaps(warp: Warp, job: &Panel) {
        let ([_, _, first, width], lane) = (job.sizes, warp.lane());
        let mut chosen = 0;
        if lane < width {
            chosen = job.slots.atomic(lane).wait_until(|row| row != 0) as u32 - 1;
        }
        // Lane `i` follows the panel's row `i`. A row below those moves only when it is chosen.
        let mut place = lane as u32;
        for k in 0..width {
            let row = warp.shuffle(chosen, k);
            let moved = warp.shuffle(place, row as usize % MAX_WIDTH);
            let other = if (row as usize) < width { moved } else { row };
            if lane == k {
                job.pivots
                    .set(first + k, first as i64 + i64::from(other) + 1);
            }
            if place == k as u32 {
                place = other;
            } else if place == other {
                place = k as u32;
            }
        }
        job.moves.set(lane, [chosen, place]);
    }

    /// LU with partial pivoting of the columns `first..first + width`, from row `first` down. Rows
    /// stay in their places, for [`swap_rows`] to move.
    ///
    /// Blocks wait for each other, so the launch is cooperative. Each keeps its rows in shared memory.
    /// A pivot row updates the next column at once, and the others while the next pivot is chosen.
    #[kernel(block = PANEL_THREADS, min_blocks = 1, instances(<f32, 1>, <f64, 1>, <f32, 2>, <f64, 2>))]
    #[allow(clippy::too_many_arguments, reason = "most are shared memory")]
    pub(crate) fn factor_panel<R: Float, const PARTS: usize>(
        t: Thread,
        _grid: Grid,
        job: Panel,
        a: Cells<[R; PARTS]>,
        runs: SharedSlice<[[R; PARTS]; PITCH]>,
        ranks_of_warps: Shared<[u64; WARPS]>,
        pivot_and_next: Shared<[[R; PARTS]; 2]>,
        rest_of_pivot_rows: Shared<[[[[R; PARTS]; RUN]; MAX_WIDTH / RUN]; 2]>,
    ) {
        let ([n, stride, first, width], warp) = (job.sizes, t.warp());
        let (lane, in_block) = (warp.lane(), (t.thread_rank(), PANEL_THREADS));
        let top = t.block_rank() * job.rows_per_block;
        let (rows, run_count) = (job.rows_per_block.min(n - first - top), width.div_ceil(RUN));
        let (tile, zero) = (Tile { runs, rows }, [R::ZERO; PARTS]);
        let place = |i: usize| {
            let (row, run) = (i as u32 / run_count as u32, i as u32 % run_count as u32);
            let start = (first + top + row as usize) * stride + first + run as usize * RUN;
            (start, tile.run(row as usize, run as usize))
        };
        share(0..rows * run_count, in_block, |i| {
            let (start, run) = place(i);
            let elements = a.load::<RUN>(start);
            unroll!(for j in 0..RUN {
                run.set(j, elements[j]);
            });
            run.set(RUN, zero);
        });
        t.barrier();

        let (own_warp, blocks) = (t.thread_rank() / MAX_WIDTH, t.block_count());
        let mut best = (NO_ROW, 0);
        tile.for_rows_left(&t, |row| best = better(best, tile.at(row, 0).read(), row));
        for k in 0..width {
            let (rank, row) = best_of(warp, best);
            if lane == 0 {
                ranks_of_warps.set(own_warp, rank);
            }
            t.barrier();
            let other = ranks_of_warps.get(lane % WARPS);
            let is_best = !warp.any(other > rank || (other == rank && lane % WARPS < own_warp));

            // The columns right of `k` have yet to meet pivot row `k - 1`.
            let (row, earlier) = (row as usize, rest_of_pivot_rows.at(k % 2));
            let exchange = Exchange {
                slots: job.slots,
                blocks,
                k,
                lane,
            };
            let (mut winner, mut element) = (0, zero);
            if is_best {
                element = tile.at(row, lane.min(width - 1)).read();
                if k > 0 {
                    let u = earlier.at(lane / RUN).get(lane % RUN);
                    element = eliminated([element, tile.at(row, k - 1).read(), u]);
                }
                if blocks > 1 {
                    exchange.offer(t.block_rank(), rank, element);
                }
                warp.sync();
            }
            if k > 0 {
                tile.for_rows_left(&t, |row| {
                    let l = tile.at(row, k - 1).read();
                    share((k + 1) / RUN..run_count, (0, 1), |index| {
                        let (run, u) = (tile.run(row, index), earlier.get(index));
                        let elements = run.read();
                        unroll!(for j in 0..RUN {
                            run.set(j, eliminated([elements[j], l, u[j]]));
                        });
                    });
                });
            }
            if is_best {
                warp.sync();
                if blocks > 1 {
                    (winner, element) = exchange.choose(warp);
                }
                if lane == k || lane == k + 1 {
                    pivot_and_next.set(lane - k, element);
                }
                let rest = if k + 1 < lane && lane < width {
                    element
                } else {
                    zero
                };
                rest_of_pivot_rows
                    .at((k + 1) % 2)
                    .at(lane / RUN)
                    .set(lane % RUN, rest);
                if lane == 0 && winner == t.block_rank() {
                    tile.mark(row).write(R::ONE);
                    job.slots.atomic(k).store((top + row + 1) as u64);
                }
            }
            t.barrier();

            let [pivot, next] = pivot_and_next.read();
            // Below a pivot of 0 there are only zeros.
            let is_zero = pivot[0] == R::ZERO && pivot[PARTS - 1] == R::ZERO;
            best = (NO_ROW, 0);
            tile.for_rows_left(&t, |row| {
                let [here, right] = [tile.at(row, k), tile.at(row, (k + 1).min(width - 1))];
                let (x, y) = (here.read(), right.read());
                let l = if is_zero { x } else { quotient(x, pivot) };
                here.write(l);
                if k + 1 < width {
                    let y = eliminated([y, l, next]);
                    right.write(y);
                    best = better(best, y, row);
                }
            });
        }

        t.barrier();
        share(0..rows * run_count, in_block, |i| {
            let (start, run) = place(i);
            let elements = run.read();
            a.store::<RUN>(start, array::from_fn(|j| elements[j]));
        });
        if t.global_rank() < MAX_WIDTH {
            record_swaps(warp, &job);
        }
    }

    /// Applies a panel's swaps to whole rows. For each `i` below `width`, `moves[i]` has the row that
    /// becomes row `i`, and the row that row `i` becomes, both counted from `first`.
    ///
    /// A block takes [`MAX_WIDTH`] columns, and `stride` counts real numbers. It also clears `slots`
    /// for the next panel, which saves a launch.
    #[kernel(block = SQUARE_THREADS, instances(<f32>, <f64>))]
    pub(crate) fn swap_rows<R: Float>(
        t: Thread,
        sizes: [usize; 3],
        moves: &[[u32; 2]],
        slots: Cells<u64>,
        a: Cells<R>,
    ) {
        share(0..slots.len(), (t.global_rank(), t.global_count()), |i| {
            slots.set(i, 0)
        });
        let ([stride, first, width], i) = (sizes, t.thread_rank() / MAX_WIDTH);
        let column = t.block_rank() * MAX_WIDTH + t.thread_rank() % MAX_WIDTH;
        let at = |row: usize| (first + row) * stride + column;
        let ([from, to], is_inside) = (moves[i], i < width && column < stride);
        let mut values = [R::ZERO; 2];
        if is_inside {
            values = [a.get(at(from as usize)), a.get(at(i))];
        }
        t.barrier();
        if is_inside {
            a.set(at(i), values[0]);
            if to as usize >= width {
                a.set(at(to as usize), values[1]);
            }
        }
    }

    /// Finishes a panel's rows of U, to the right of the panel, by forward substitution. A block takes
    /// [`MAX_WIDTH`] columns.
    #[kernel(block = SQUARE_THREADS, instances(<f32, 1>, <f64, 1>, <f32, 2>, <f64, 2>))]
    pub(crate) fn solve_rows<R: Float, const PARTS: usize>(
        t: Thread,
        sizes: [usize; 4],
        a: Cells<[R; PARTS]>,
        l: Shared<[[[R; PARTS]; MAX_WIDTH]; MAX_WIDTH]>,
        solved: Shared<[[[R; PARTS]; MAX_WIDTH]; MAX_WIDTH]>,
    ) {
        let [n, stride, first, width] = sizes;
        let (row, lane) = (t.thread_rank() / MAX_WIDTH, t.thread_rank() % MAX_WIDTH);
        let column = first + width + t.block_rank() * MAX_WIDTH + lane;
        // Threads past the edges repeat the last row or column, and store nothing.
        let start = (first + row.min(width - 1)) * stride;
        let mut x = a.get(start + column.min(n - 1));
        l.at(row)
            .set(lane, a.get(start + first + lane.min(width - 1)));
        for k in 0..width.min(MAX_WIDTH) {
            if row == k {
                solved.at(k).set(lane, x);
            }
            t.barrier();
            if row > k {
                x = eliminated([x, l.at(row).get(k), solved.at(k).get(lane)]);
            }
        }
        if row < width && column < n {
            a.set(start + column, x);
        }
    }
}
