//! What the tests of `ops` share.

use bytemuck::Pod;
use cupric::kernel::{Bf16, E4M3, E5M2, F16, Float};
use cupric::ops::Variant;
use cupric::{Buffer, Result, Stream, Strided, StridedMut};

use crate::support::device;

pub(crate) trait Element: Pod + Into<f64> {
    const NAME: &str;
    /// The most that rounding to it changes a number, as a share.
    const ROUNDING: f64;

    fn nearest(value: f32) -> Self;
}

macro_rules! elements {
    ($($type:ident $bits:literal)+) => {$(
        impl Element for $type {
            const NAME: &str = stringify!($type);
            const ROUNDING: f64 = 1.0 / (1 << $bits) as f64;

            fn nearest(value: f32) -> Self {
                Self::from_f32(value)
            }
        }
    )+};
}

elements!(f32 22 F16 11 Bf16 8 E4M3 4 E5M2 3);

/// The CPU device runs everything that Hopper does.
pub(crate) fn capability() -> (u32, u32) {
    let version = device().properties().compute_capability;
    version.map_or((9, 0), |version| (version.major, version.minor))
}

/// The kernels that the device runs. On the CPU, `Best` is code of its own.
pub(crate) fn variants() -> impl Iterator<Item = Variant> {
    let hopper = (capability() == (9, 0)).then_some(Variant::Hopper);
    let own = (!device().is_gpu()).then_some(Variant::Best);
    own.into_iter().chain([Variant::MmaSync]).chain(hopper)
}

/// Checks each case on a thread of its own. The references of large ones take seconds.
pub(crate) fn at_once<C: Send>(
    cases: impl Iterator<Item = C>,
    check: impl Fn(C) -> Result<()> + Sync,
) -> Result<()> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = cases.map(|case| scope.spawn(|| check(case))).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })
}

/// From -1 to 1.
pub(crate) fn values<T: Element>(len: usize, seed: u64) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(seed);
    let all: Vec<T> = (0..4093)
        .map(|_| T::nearest(2.0 * random.f32() - 1.0))
        .collect();
    (0..len)
        .map(|_| all[random.u16(..) as usize % all.len()])
        .collect()
}

/// Elements in a buffer, with NaN before, between and after them.
pub(crate) struct Placed<T, const RANK: usize> {
    buffer: Buffer<T>,
    offset: usize,
    shape: [usize; RANK],
    strides: [usize; RANK],
}

impl<T: Element, const RANK: usize> Placed<T, RANK> {
    /// `values` are in row-major order. Those that are missing are NaN too.
    pub(crate) fn new(
        stream: &Stream,
        offset: usize,
        shape: [usize; RANK],
        strides: [usize; RANK],
        values: &[T],
    ) -> Result<Self> {
        let span: usize = (0..RANK)
            .map(|axis| shape[axis].saturating_sub(1) * strides[axis])
            .sum();
        let mut all = vec![T::nearest(f32::NAN); offset + span + 64];
        for (place, value) in places(offset, shape, strides).into_iter().zip(values) {
            all[place] = *value;
        }
        Ok(Self {
            buffer: stream.upload(&all)?,
            offset,
            shape,
            strides,
        })
    }

    pub(crate) fn view(&self) -> Result<Strided<'_, T, RANK>> {
        self.buffer
            .view()
            .slice(self.offset..)?
            .strided(self.shape, self.strides)
    }

    pub(crate) fn view_mut(&mut self) -> Result<StridedMut<'_, T, RANK>> {
        let rest = self.buffer.view_mut().slice_mut(self.offset..)?;
        rest.strided_mut(self.shape, self.strides)
    }

    /// The elements in row-major order. All else must still be NaN.
    pub(crate) fn read(&self, name: &str) -> Result<Vec<f64>> {
        let mut all: Vec<f64> = self.buffer.to_vec()?.into_iter().map(Into::into).collect();
        let places = places(self.offset, self.shape, self.strides).into_iter();
        let elements = places
            .map(|place| std::mem::replace(&mut all[place], f64::NAN))
            .collect();
        let stray = all.iter().position(|value| !value.is_nan());
        assert_eq!(stray, None, "{name}: a write outside the view");
        Ok(elements)
    }
}

fn places<const RANK: usize>(
    offset: usize,
    shape: [usize; RANK],
    strides: [usize; RANK],
) -> Vec<usize> {
    let mut places = vec![offset];
    for (len, stride) in shape.into_iter().zip(strides) {
        for start in std::mem::take(&mut places) {
            places.extend((0..len).map(|index| start + index * stride));
        }
    }
    places
}
