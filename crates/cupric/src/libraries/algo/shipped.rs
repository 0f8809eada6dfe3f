//! The kernels whose PTX ships in the package. They are split into many modules, so that the driver
//! compiles little on a first call.

use super::Operator;

macro_rules! operators {
    ($($name:ident<$ty:ty>, $blocks:literal, $folder:literal: |$bits:pat_param| $operator:expr;)+) => {$(
        cupric::__custom_operator! { @kernels $name ($ty) [$folder] ($blocks) |$bits| $operator }

        pub(super) fn $name(bits: u64) -> impl Operator<$ty> {
            cupric::__custom_operator!(@launchers $name, bits)
        }
    )+};
}

// The number is the scan kernel's `min_blocks`: the most blocks per SM that cause no spills.
operators! {
    add_u32<u32>, 5, "generated/algo_add_u32": |_| tuned::operator::Add;
    add_u64<u64>, 4, "generated/algo_add_u64": |_| tuned::operator::Add;
    add_f32<f32>, 4, "generated/algo_add_f32": |_| tuned::operator::Add;
    add_f64<f64>, 4, "generated/algo_add_f64": |_| tuned::operator::Add;
    multiply_u32<u32>, 4, "generated/algo_multiply_u32": |_| tuned::operator::Multiply;
    multiply_u64<u64>, 4, "generated/algo_multiply_u64": |_| tuned::operator::Multiply;
    multiply_f32<f32>, 4, "generated/algo_multiply_f32": |_| tuned::operator::Multiply;
    multiply_f64<f64>, 4, "generated/algo_multiply_f64": |_| tuned::operator::Multiply;
    least_u32<u32>, 4, "generated/algo_least_u32": |flip| tuned::operator::Least(flip);
    least_u64<u64>, 4, "generated/algo_least_u64": |flip| tuned::operator::Least(flip);
    least_f32<f32>, 4, "generated/algo_least_f32": |flip| tuned::operator::Least(flip);
    least_f64<f64>, 4, "generated/algo_least_f64": |flip| tuned::operator::Least(flip);
}

/// Reductions that add `f32` elements in `f64`.
#[cupric::kernels(release, publish = "generated/algo_sum_f32")]
pub(super) mod sum_f32 {
    use cupric::algo::__kernel::operator::{Add, Convert};
    use cupric::algo::__kernel::reduce;
    use cupric::kernel::*;

    #[kernel(block = reduce::THREADS, instances(<f32, f32>, <f32, f64>, <f64, f32>, <f64, f64>))]
    pub(crate) fn chunks<X: Convert<f64>, Y: bytemuck::Pod>(
        t: Thread,
        x: &[X],
        offsets: Option<&[usize]>,
        out: Cells<Y>,
    ) where
        f64: Convert<X> + Convert<Y>,
    {
        reduce::chunks::<X, f64, Y, 4>(&t, Add, x, offsets, out);
    }

    #[kernel(block = reduce::THREADS, min_blocks = 1)]
    pub(crate) fn segments(
        t: Thread,
        in_warp: usize,
        x: &[f32],
        chunks: &[f64],
        offsets: &[usize],
        out: Cells<f32>,
    ) {
        reduce::segments::<f32, f64, 4>(&t, Add, in_warp, (x, chunks), offsets, out);
    }
}

/// Defines the radix sort kernels for keys of one size.
macro_rules! radix {
    ($($name:ident<$word:ident>, $folder:literal: $($sweep:ident<$value:ident>),+;)+) => {$(
        #[cupric::kernels(release, publish = $folder)]
        pub(super) mod $name {
            use cupric::algo::__kernel::key::Ranking;
            use cupric::algo::__kernel::radix::{self, Pass, Sweep, Values};
            use cupric::algo::__kernel::rows::{self, Chunking};
            use cupric::kernel::*;

            #[kernel(block = rows::THREADS)]
            pub(crate) fn count_digits(
                t: Thread,
                ranking: Ranking,
                chunking: Chunking,
                keys: &[$word],
                counts: Cells<u64>,
                bins: SharedSlice<u32>,
            ) {
                radix::count(&t, ranking, chunking, keys, counts, bins);
            }

            #[kernel(block = radix::DIGITS)]
            pub(crate) fn start_digits(t: Thread, counts: Cells<u64>, scratch: Shared<[u64; 32]>) {
                radix::starts(&t, counts, scratch);
            }

            $(
                /// # Safety
                /// As for [`Sweep::run`].
                #[kernel(block = radix::THREADS, min_blocks = 2)]
                pub(crate) unsafe fn $sweep(
                    t: Thread,
                    pass: Pass,
                    keys: &[$word],
                    sorted: Cells<$word>,
                    from: Option<&[$value]>,
                    to: Option<Cells<$value>>,
                    starts: &[u64],
                    states: Cells<u64>,
                    shared: SharedSlice<u8>,
                ) {
                    const ITEMS: usize = radix::items(size_of::<$word>(), size_of::<$value>());
                    let sweep = Sweep { pass, keys, sorted, starts, states, shared };
                    // SAFETY: the caller's promise.
                    unsafe { sweep.run::<$value, ITEMS>(&t, to.map(|to| Values { from, to })) };
                }
            )+
        }
    )+};
}

radix! {
    radix_u8<u8>, "generated/algo_radix_u8": sweep_u32<u32>, sweep_u64<u64>;
    radix_u16<u16>, "generated/algo_radix_u16": sweep_u32<u32>, sweep_u64<u64>;
    radix_u32<u32>, "generated/algo_radix_u32": sweep_u32<u32>, sweep_u64<u64>;
    radix_u64<u64>, "generated/algo_radix_u64": sweep_u32<u32>, sweep_u64<u64>;
}

/// Radix sort of 32-bit keys without values. It is the commonest sort, and fits one more block per
/// SM.
#[cupric::kernels(release, publish = "generated/algo_radix_keys")]
pub(super) mod radix_keys {
    use cupric::algo::__kernel::radix::{self, Pass, Sweep};
    use cupric::kernel::*;

    /// # Safety
    /// As for [`Sweep::run`].
    #[kernel(block = radix::THREADS, min_blocks = 3)]
    pub(crate) unsafe fn sweep(
        t: Thread,
        pass: Pass,
        keys: &[u32],
        sorted: Cells<u32>,
        starts: &[u64],
        states: Cells<u64>,
        shared: SharedSlice<u8>,
    ) {
        let sweep = Sweep {
            pass,
            keys,
            sorted,
            starts,
            states,
            shared,
        };
        // SAFETY: the caller's promise.
        unsafe { sweep.run::<u32, { radix::items(4, 0) }>(&t, None) };
    }
}

/// Defines the kernels that sort short rows and find the top k of long ones. A value or an index is
/// `parts` 32-bit words.
macro_rules! rows {
    ($($name:ident<$word:ident>, $folder:literal;)+) => {$(
        #[cupric::kernels(release, publish = $folder)]
        pub(super) mod $name {
            use cupric::algo::__kernel::{merge, rows, set_in_parts, top};
            use cupric::kernel::*;

            #[kernel(block = merge::THREADS)]
            pub(crate) fn merge_sort(
                t: Thread,
                problem: merge::Problem,
                keys: &[$word],
                sorted: Cells<$word>,
                parts: usize,
                from: Option<&[u32]>,
                to: Option<Cells<u32>>,
                shared: SharedSlice<u8>,
            ) {
                merge::sort(&t, problem, keys, shared, |place, origin, column| {
                    sorted.set(place, keys[origin]);
                    let Some(to) = to else { return };
                    let value = match from {
                        Some(from) if parts == 2 => from[2 * origin] as usize | (from[2 * origin + 1] as usize) << 32,
                        Some(from) => from[origin] as usize,
                        None => column,
                    };
                    set_in_parts(to, parts, place, value);
                });
            }

            #[kernel(block = rows::THREADS)]
            pub(crate) fn narrow_top(
                t: Thread,
                problem: top::Problem,
                known: usize,
                keys: &[$word],
                counts: Cells<u64>,
                shared: SharedSlice<u8>,
            ) {
                top::narrow(&t, problem, known, keys, counts, shared);
            }

            #[kernel(block = rows::THREADS)]
            pub(crate) fn collect_top(
                t: Thread,
                problem: top::Problem,
                keys: &[$word],
                counts: Cells<u64>,
                states: Cells<u64>,
                found: Cells<$word>,
                parts: usize,
                columns: Cells<u32>,
                shared: SharedSlice<u8>,
            ) {
                top::collect(
                    &t,
                    problem,
                    keys,
                    [counts, states],
                    shared,
                    #[cfg_attr(target_arch = "nvptx64", inline(always))]
                    |place, key, column| {
                        found.set(place, key);
                        set_in_parts(columns, parts, place, column);
                    },
                );
            }
        }
    )+};
}

rows! {
    rows_u8<u8>, "generated/algo_rows_u8";
    rows_u16<u16>, "generated/algo_rows_u16";
    rows_u32<u32>, "generated/algo_rows_u32";
    rows_u64<u64>, "generated/algo_rows_u64";
}

/// Defines the selection, search and histogram kernels for keys of one size. `$blocks` is the
/// `min_blocks` of `select_within`.
macro_rules! find {
    ($($name:ident<$word:ident>, $blocks:literal, $folder:literal $(, $indices:ident)?;)+) => {$(
        #[cupric::kernels(release, publish = $folder)]
        pub(super) mod $name {
            use cupric::algo::__kernel::key::Ranking;
            use cupric::algo::__kernel::rows::{self, Chunking};
            use cupric::algo::__kernel::select::{self, Selection};
            use cupric::algo::__kernel::{run_len, search, set_in_parts};
            use cupric::kernel::*;

            const RUN: usize = run_len(size_of::<$word>());

            #[kernel(block = select::THREADS, min_blocks = 4)]
            pub(crate) fn select_flagged(
                t: Thread,
                x: &[$word],
                flags: &[u8],
                out: Cells<$word>,
                count: Cells<usize>,
                states: Cells<u64>,
                shared: SharedSlice<u8>,
            ) {
                Selection { out, count, states, shared }.flagged::<RUN>(&t, x, flags);
            }

            #[kernel(block = select::THREADS, min_blocks = $blocks)]
            pub(crate) fn select_within(
                t: Thread,
                ranking: Ranking,
                ranks: [$word; 2],
                x: &[$word],
                out: Cells<$word>,
                count: Cells<usize>,
                states: Cells<u64>,
                shared: SharedSlice<u8>,
            ) {
                Selection { out, count, states, shared }.within::<RUN>(&t, x, ranking, ranks);
            }

            #[kernel(block = select::THREADS, min_blocks = 4)]
            pub(crate) fn select_unique(
                t: Thread,
                ranking: Ranking,
                x: &[$word],
                out: Cells<$word>,
                count: Cells<usize>,
                states: Cells<u64>,
                shared: SharedSlice<u8>,
            ) {
                Selection { out, count, states, shared }.unique::<RUN>(&t, x, ranking);
            }

            $(
                #[kernel(block = select::THREADS, min_blocks = 4)]
                pub(crate) fn $indices(
                    t: Thread,
                    flags: &[u8],
                    out: Cells<$word>,
                    count: Cells<usize>,
                    states: Cells<u64>,
                    shared: SharedSlice<u8>,
                ) {
                    Selection { out, count, states, shared }.indices::<RUN>(&t, flags);
                }
            )?

            #[kernel]
            pub(crate) fn search_sorted(
                t: Thread,
                ranking: Ranking,
                is_after: bool,
                sorted: &[$word],
                keys: &[$word],
                parts: usize,
                places: Cells<u32>,
            ) {
                if let Some(key) = keys.get(t.global_rank()) {
                    let place = search::place(ranking, sorted, ranking.of(*key), is_after);
                    set_in_parts(places, parts, t.global_rank(), place);
                }
            }

            #[kernel(block = rows::THREADS)]
            pub(crate) fn histogram(
                t: Thread,
                ranking: Ranking,
                chunking: Chunking,
                keys: &[$word],
                edges: Option<&[$word]>,
                counts: Cells<u64>,
                bins: SharedSlice<u32>,
            ) {
                search::histogram(&t, ranking, chunking, keys, edges, counts, bins);
            }
        }
    )+};
}

find! {
    find_u8<u8>, 4, "generated/algo_find_u8";
    find_u16<u16>, 4, "generated/algo_find_u16";
    find_u32<u32>, 6, "generated/algo_find_u32", select_indices;
    find_u64<u64>, 4, "generated/algo_find_u64", select_indices;
}

#[cupric::kernels(release, publish = "generated/algo_gather")]
pub(super) mod gather {
    use cupric::kernel::*;

    /// Permutes values within their rows. A value is `parts` words, and `origins` has each value's
    /// source column.
    #[kernel(instances(<u8>, <u32>))]
    pub(crate) fn values<W: bytemuck::Pod>(
        t: Thread,
        columns: usize,
        parts: usize,
        origins: &[usize],
        from: &[W],
        mut to: Out<W>,
    ) {
        for (i, to) in to.mine(&t) {
            let place = i / parts;
            *to = from[(place - place % columns + origins[place]) * parts + i % parts];
        }
    }
}
