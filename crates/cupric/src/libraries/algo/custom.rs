//! Macros that define an operator or a predicate, as a kernel module and a function of the same
//! name.
//!
//! They write `::cupric` rather than `$crate`, which names another crate in the GPU build of
//! cupric's own instances. That build has no macro hygiene either, so the module's items have
//! prefixed names that a user's code is unlikely to use.

/// Defines a function that gives an [`Operator`](crate::algo::Operator) of your own, from an identity
/// and a closure.
///
/// ```
/// use cupric::algo;
///
/// algo::custom_operator! {
///     /// `[a, b]` stands for `x ↦ a·x + b`. This applies one such map, and then another.
///     fn compose<[f32; 2]>() = ([1.0, 0.0], |[a, b], [c, d]| [a * c, b * c + d]);
/// }
///
/// fn main() -> cupric::Result<()> {
///     let stream = cupric::Device::best()?.stream()?;
///     let (steps, mut out) = (stream.upload(&[[0.5, 4.0]; 3])?, stream.alloc(3)?);
///     algo::inclusive_scan(&stream, compose(), &steps, &mut out)?;
///     assert_eq!(out.to_vec()?, [[0.5, 4.0], [0.25, 6.0], [0.125, 7.0]]);
///     Ok(())
/// }
/// ```
///
/// - The type is `Pod`, of at most 32 bytes and aligned to at most 16.
/// - The closure must be associative, but need not be commutative: its first operand comes earlier
///   in the input.
/// - The identity and the closure are compiled in a [kernel module](crate::kernels) that has the
///   function's name, is built as `release`, and imports `super::*` and `cupric::kernel::*`.
/// - A last line `publish = "ptx/compose";` publishes that module.
#[doc(hidden)]
#[macro_export]
macro_rules! __custom_operator {
    (
        $(#[$attribute:meta])* $vis:vis fn $name:ident<$ty:ty>()
        = ($identity:expr, |$a:pat_param, $b:pat_param| $body:expr $(,)?);
        $(publish = $folder:literal;)?
    ) => {
        ::cupric::__custom_operator! {
            @kernels $name ($ty) [$($folder)?] (1) |_| tuned::operator::Custom(
                $identity,
                #[cfg_attr(target_arch = "nvptx64", inline(always))]
                |$a: $ty, $b: $ty| -> $ty { $body },
            )
        }

        $(#[$attribute])*
        $vis fn $name() -> impl ::cupric::algo::Operator<$ty> {
            ::cupric::__custom_operator!(@launchers $name, 0)
        }
    };
    (@kernels $name:ident ($ty:ty) [$($folder:literal)?] ($blocks:expr) |$bits:pat_param| $operator:expr) => {
        #[::cupric::kernels(release $(, publish = $folder)?)]
        #[allow(unused_imports)]
        mod $name {
            use ::cupric::algo::__kernel as tuned;
            use ::cupric::kernel::*;

            use super::*;

            const ALGO_RUN: usize = tuned::run_len(::core::mem::size_of::<$ty>());

            #[inline(always)]
            pub(super) fn algo_operator($bits: u64) -> impl tuned::operator::Combine<$ty> {
                $operator
            }

            #[kernel(block = tuned::scan::THREADS, min_blocks = $blocks)]
            pub(super) fn algo_scan(
                t: ::cupric::kernel::Thread,
                bits: u64,
                is_inclusive: bool,
                x: &[$ty],
                out: ::cupric::kernel::Cells<$ty>,
                states: ::cupric::kernel::Cells<u64>,
                shared: ::cupric::kernel::SharedSlice<u8>,
            ) {
                let chain = tuned::chain::Chain { states, operator: algo_operator(bits) };
                tuned::scan::scan::<$ty, ALGO_RUN>(&t, chain, is_inclusive, x, out, shared);
            }

            #[kernel(block = tuned::reduce::THREADS)]
            pub(super) fn algo_chunks(
                t: ::cupric::kernel::Thread,
                bits: u64,
                x: &[$ty],
                offsets: Option<&[usize]>,
                out: ::cupric::kernel::Cells<$ty>,
            ) {
                tuned::reduce::chunks::<$ty, $ty, $ty, ALGO_RUN>(&t, algo_operator(bits), x, offsets, out);
            }

            #[kernel(block = tuned::reduce::THREADS, min_blocks = 1)]
            pub(super) fn algo_segments(
                t: ::cupric::kernel::Thread,
                bits: u64,
                in_warp: usize,
                x: &[$ty],
                chunks: &[$ty],
                offsets: &[usize],
                out: ::cupric::kernel::Cells<$ty>,
            ) {
                tuned::reduce::segments::<$ty, $ty, ALGO_RUN>(&t, algo_operator(bits), in_warp, (x, chunks), offsets, out);
            }
        }
    };
    (@launchers $name:ident, $bits:expr) => {
        ::cupric::algo::__Kernels {
            operator: $name::algo_operator($bits),
            bits: $bits,
            scan: |launch, bits, is_inclusive, x, out, states| $name::algo_scan(launch, bits, is_inclusive, x, out, states),
            chunks: |launch, bits, x, offsets, out| $name::algo_chunks(launch, bits, x, offsets, out),
            segments: |launch, bits, in_warp, [x, chunks], offsets, out| {
                $name::algo_segments(launch, bits, in_warp, x, chunks, offsets, out)
            },
        }
    };
}

/// Defines a function that gives a [`Predicate`](crate::algo::Predicate) of your own.
///
/// ```
/// use cupric::algo;
///
/// algo::custom_predicate! {
///     fn nearer_than<[f32; 2]>(radius: f32) = |[x, y]| x * x + y * y < radius * radius;
/// }
///
/// fn main() -> cupric::Result<()> {
///     let stream = cupric::Device::best()?.stream()?;
///     let (points, mut out) = (stream.upload(&[[3.0, 4.0], [1.0, 1.0]])?, stream.alloc(2)?);
///     let count = algo::select_if(&stream, nearer_than(2.0), &points, &mut out)?;
///     assert_eq!(out.slice(..count.get()?)?.to_vec()?, [[1.0, 1.0]]);
///     Ok(())
/// }
/// ```
///
/// The parameters are passed by value, as to a kernel. The closure is called only on elements of
/// the input, but may see one several times. The other rules are as for
/// [`custom_operator!`](crate::algo::custom_operator).
#[doc(hidden)]
#[macro_export]
macro_rules! __custom_predicate {
    (
        $(#[$attribute:meta])* $vis:vis fn $name:ident<$ty:ty>($($parameter:ident: $value:ty),* $(,)?)
        = |$element:pat_param| $body:expr;
        $(publish = $folder:literal;)?
    ) => {
        #[::cupric::kernels(release $(, publish = $folder)?)]
        #[allow(unused_imports)]
        mod $name {
            use ::cupric::algo::__kernel as tuned;
            use ::cupric::kernel::*;

            use super::*;

            const ALGO_RUN: usize = tuned::run_len(::core::mem::size_of::<$ty>());

            #[inline(always)]
            pub(super) fn algo_test($element: $ty, $($parameter: $value),*) -> bool {
                $body
            }

            #[kernel(block = tuned::select::THREADS)]
            pub(super) fn algo_select(
                algo_thread: ::cupric::kernel::Thread,
                algo_x: &[$ty],
                algo_out: ::cupric::kernel::Cells<$ty>,
                algo_count: ::cupric::kernel::Cells<usize>,
                algo_states: ::cupric::kernel::Cells<u64>,
                algo_shared: ::cupric::kernel::SharedSlice<u8>,
                $($parameter: $value,)*
            ) {
                tuned::select::Selection { out: algo_out, count: algo_count, states: algo_states, shared: algo_shared }
                    .passing::<ALGO_RUN>(
                        &algo_thread,
                        algo_x,
                        #[cfg_attr(target_arch = "nvptx64", inline(always))]
                        |algo_element| algo_test(algo_element, $($parameter),*),
                    );
            }
        }

        $(#[$attribute])*
        $vis fn $name($($parameter: $value),*) -> impl ::cupric::algo::Predicate<$ty> {
            ::cupric::algo::__Test::new::<$ty>(
                move |element| $name::algo_test(element, $($parameter),*),
                move |launch, x, out, count, states| $name::algo_select(launch, x, out, count, states, $($parameter),*),
            )
        }
    };
}
