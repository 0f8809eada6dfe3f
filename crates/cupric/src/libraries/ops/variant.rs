//! The choice between an operation's two kernels.

use crate::{Device, Error, ErrorKind, Result, Version};

const HOPPER: Version = Version::new(9, 0);

/// Which of an operation's kernels runs. The CPU device runs either if asked to, slowly, for tests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Variant {
    /// [`Hopper`](Self::Hopper) on a GPU that has it, and [`MmaSync`](Self::MmaSync) on other GPUs. The
    /// CPU device has fast code of its own, except for
    /// [`custom_attention!`](crate::ops::custom_attention).
    #[default]
    Best,
    /// The kernel that uses TMA and `wgmma`, for compute capability 9.0 only.
    Hopper,
    /// The kernel that uses `cp.async` and `mma.sync`, for compute capability 8.0 and later. 8-bit
    /// floats need 8.9.
    MmaSync,
}

impl Variant {
    /// Whether the CPU's own code runs, rather than a GPU's kernel.
    pub(super) fn is_for_cpu(self, device: &Device) -> bool {
        self == Self::Best && !device.is_gpu()
    }

    /// Chooses the kernel for a device and elements of type `T`. The result is never `Best`.
    pub(super) fn on<T>(self, device: &Device) -> Result<Self> {
        let properties = device.properties();
        let chosen = self.choose(properties.compute_capability, size_of::<T>());
        chosen.map_err(|reason| {
            Error::new(
                ErrorKind::Unsupported,
                format!("{reason} on {}", properties.name),
            )
        })
    }

    fn choose(self, capability: Option<Version>, element_bytes: usize) -> Result<Self, String> {
        let least = Version::new(8, if element_bytes == 1 { 9 } else { 0 });
        match (self, capability) {
            (Self::Best | Self::Hopper, Some(HOPPER)) | (Self::Hopper, None) => Ok(Self::Hopper),
            (Self::Hopper, Some(has)) => Err(format!(
                "`Variant::Hopper` needs compute capability {HOPPER}, but it is {has}"
            )),
            (_, Some(has)) if has < least => Err(format!(
                "{}-bit elements need compute capability {least} or later, but it is {has}",
                8 * element_bytes
            )),
            _ => Ok(Self::MmaSync),
        }
    }
}

/// Rejects axes that are too long, since the kernels and TMA index an axis with 32 bits.
pub(super) fn check_lengths(name: &str, shape: &[usize]) -> Result<()> {
    const MAX_LEN: usize = cupric_kernel::entry::MAX_MAPPED_AXIS_LEN;
    match shape.iter().find(|len| **len > MAX_LEN) {
        None => Ok(()),
        Some(len) => Err(Error::new(
            ErrorKind::Overflow,
            format!("{name} has an axis of length {len}, but the limit is {MAX_LEN}"),
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::Variant::{Best, Hopper, MmaSync};
    use super::*;

    #[test]
    fn each_gpu_gets_a_kernel_that_it_runs() {
        for (asked, (major, minor), bytes, expected) in [
            (Best, (7, 5), 2, None),
            (Best, (8, 0), 2, Some(MmaSync)),
            (Best, (8, 6), 1, None),
            (Best, (8, 9), 1, Some(MmaSync)),
            (Best, (9, 0), 1, Some(Hopper)),
            (Best, (12, 0), 2, Some(MmaSync)),
            (MmaSync, (9, 0), 2, Some(MmaSync)),
            (Hopper, (10, 0), 2, None),
        ] {
            let chosen = asked.choose(Some(Version::new(major, minor)), bytes);
            assert_eq!(chosen.ok(), expected, "{asked:?} on {major}.{minor}");
        }
    }
}
