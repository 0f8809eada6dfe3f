//! Kernels that are generic over types and constants.

use bytemuck::Pod;
use cupric::{ErrorKind, Result};

use crate::support;

#[cupric::kernels]
mod kernels {
    use bytemuck::Pod;
    use cupric::kernel::*;

    pub(super) trait Widen: Pod {
        type Wide: Pod;
        const THREADS: usize;
        fn times(self, other: Self) -> Self::Wide;
    }

    impl Widen for u8 {
        type Wide = u16;
        const THREADS: usize = 64;
        fn times(self, other: u8) -> u16 {
            u16::from(self) * u16::from(other)
        }
    }

    impl Widen for f32 {
        type Wide = f64;
        const THREADS: usize = 32;
        fn times(self, other: f32) -> f64 {
            f64::from(self) * f64::from(other)
        }
    }

    #[kernel(block = T::THREADS, instances(<u8>, <f32>))]
    pub(super) fn widen<T: Widen>(t: Thread, a: T, x: &[T], mut y: Out<T::Wide>) {
        for (i, y) in y.mine(&t) {
            *y = a.times(x[i]);
        }
    }

    const SIDE: usize = 4;

    #[kernel(block = [N, N], instances(<u8, 2>, <u8, SIDE>, <[f32; 3], { 1 + 2 }>))]
    pub(super) fn transpose<T, const N: usize>(t: Thread, tile: Shared<[[T; N]; N]>, y: Cells<T>)
    where
        T: Pod,
    {
        let at = t.thread_index();
        tile.at(at.y).set(at.x, y.get(t.thread_rank()));
        t.barrier();
        y.set(t.thread_rank(), tile.at(at.x).get(at.y));
    }

    #[kernel(instances(<1, -1>, <2, 1>, <2, -1>))]
    pub(super) fn fill<const N: usize, const VALUE: i32>(mut y: Tile<i32, N, N>) {
        y.write([[VALUE; N]; N]);
    }
}

#[test]
fn types_are_inferred_and_bring_their_associated_items() -> Result<()> {
    let stream = support::stream();
    let (mut shorts, mut doubles) = (stream.zeros(2)?, stream.zeros(1)?);
    let (bytes, floats) = (stream.upload(&[3u8, 200])?, stream.upload(&[0.5f32])?);
    kernels::widen(stream.over(2), 100, &bytes, &mut shorts)?;
    kernels::widen(stream.over(1), 3.0, &floats, &mut doubles)?;
    assert_eq!(shorts.to_vec()?, [300, 20_000]);
    assert_eq!(doubles.to_vec()?, [1.5]);

    let outcome = kernels::widen(stream.grid(1, 32), 1, &bytes, &mut shorts);
    support::refused(outcome, &["`widen<u8>`", "(64,1,1)"]);
    let outcome = kernels::widen(stream.over(3), 1.0, &floats, &mut stream.zeros(3)?);
    let outcome = outcome.and_then(|()| stream.synchronize());
    support::fails(
        outcome,
        ErrorKind::KernelPanic,
        &["`widen<f32>`", "generics.rs"],
    );
    Ok(())
}

fn transposed<T: Pod + kernels::TransposeInstance<N>, const N: usize>(x: &[T]) -> Result<Vec<T>> {
    let stream = support::stream();
    let mut y = stream.upload(x)?;
    kernels::transpose::<T, N>(stream.over([N, N]), &mut y)?;
    y.to_vec()
}

#[test]
fn constants_size_blocks_and_shared_memory() -> Result<()> {
    assert_eq!(transposed::<u8, 2>(&[1, 2, 3, 4])?, [1, 3, 2, 4]);
    let bytes: Vec<u8> = (0..16).collect();
    assert_eq!(transposed::<_, 4>(&bytes)?[..5], [0, 4, 8, 12, 1]);
    let points: Vec<_> = (0..9u8).map(|i| [f32::from(i); 3]).collect();
    assert_eq!(transposed::<_, 3>(&points)?[1], [3.0; 3]);
    assert!(kernels::ptx().unwrap().contains(".reqntid 3, 3, 1"));
    Ok(())
}

#[test]
fn constants_size_tiles() -> Result<()> {
    let stream = support::stream();
    let mut y = stream.zeros(4)?;
    kernels::fill::<2, 1>(stream.grid(1, 1), y.shaped_mut(2, 2)?)?;
    assert_eq!(y.to_vec()?, [1; 4]);
    kernels::fill::<2, -1>(stream.grid(1, 1), y.shaped_mut(2, 2)?)?;
    assert_eq!(y.to_vec()?, [-1; 4]);
    let outcome = kernels::fill::<1, -1>(stream.grid(1, 1), y.shaped_mut(2, 2)?);
    support::refused(outcome, &["`fill<1, -1>`", "(2,2,1)"]);
    Ok(())
}
