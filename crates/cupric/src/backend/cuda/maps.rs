//! Encodes the tensor maps that follow a kernel's other parameters.

use std::ptr::without_provenance_mut;

use cupric_kernel::entry::MAX_MAPPED_AXES;
use cupric_sys::driver::{
    CUtensorMap, CUtensorMapDataType, CUtensorMapFloatOOBfill, CUtensorMapInterleave,
    CUtensorMapL2promotion, CUtensorMapSwizzle, Driver,
};
use smallvec::{SmallVec, smallvec};

use super::{Context, module};
use crate::Result;
use crate::command::KernelLaunch;
use crate::command::tensor_map::Tensor;

/// The variable that an empty tensor maps to, since the driver has no empty map. The build adds it
/// to a module with maps: 16 bytes of zeros to load, and 16 more to store to.
const NOTHING: &str = "cupric_nothing$";

impl Context {
    /// Encodes a launch's tensor maps. The map of an optional parameter that is `None` is all
    /// zeros.
    pub(super) fn encode_maps(
        &self,
        driver: &Driver,
        launch: &KernelLaunch,
    ) -> Result<SmallVec<[CUtensorMap; 4]>> {
        let mut encoded = smallvec![CUtensorMap::default(); launch.kernel.maps];
        for map in &launch.maps {
            let tensor = match map.tensor(&launch.arguments) {
                Some(tensor) => tensor,
                None => {
                    let module = self.module_of(launch.kernel)?;
                    let (nothing, _) = module::global(driver, module, NOTHING)?;
                    Tensor::single(nothing + 16 * u64::from(map.is_written))
                }
            };
            let element = match map.element_bytes {
                1 => CUtensorMapDataType::UINT8,
                2 => CUtensorMapDataType::UINT16,
                4 => CUtensorMapDataType::UINT32,
                _ => CUtensorMapDataType::UINT64,
            };
            let swizzle = match map.panel_bytes {
                32 => CUtensorMapSwizzle::_32B,
                64 => CUtensorMapSwizzle::_64B,
                _ => CUtensorMapSwizzle::_128B,
            };
            let (mut panel, steps) = ([1; MAX_MAPPED_AXES], [1; MAX_MAPPED_AXES]);
            panel[0] = (map.panel_bytes / map.element_bytes).into();
            panel[1] = map.rows.into();
            // SAFETY: each array covers the rank, and the map is valid for one write.
            unsafe {
                call!(driver.cuTensorMapEncodeTiled(
                    &raw mut encoded[usize::from(map.index)],
                    element,
                    map.rank.into(),
                    without_provenance_mut(tensor.address as usize),
                    tensor.shape.as_ptr(),
                    tensor.strides[1..].as_ptr(),
                    panel.as_ptr(),
                    steps.as_ptr(),
                    CUtensorMapInterleave::NONE,
                    swizzle,
                    CUtensorMapL2promotion::L2_128B,
                    CUtensorMapFloatOOBfill::NONE
                ))
            }?;
        }
        Ok(encoded)
    }
}
