//! The shape of the generated types, against values from cuda.h.

use std::mem::offset_of;

use cupric_sys::MissingSymbol;
use cupric_sys::driver::*;

#[test]
fn enums_have_short_constants_and_c_names() {
    assert_eq!(CUresult::ERROR_OUT_OF_MEMORY, CUresult(2));
    assert_eq!(CUresult(2).name(), Some("CUDA_ERROR_OUT_OF_MEMORY"));
    assert_eq!(CUdevice_attribute::MAX_THREADS_PER_BLOCK.0, 1);
    assert_eq!(
        format!("{:?}", CUstream_flags::NON_BLOCKING),
        "CU_STREAM_NON_BLOCKING"
    );
}

#[test]
fn an_enum_holds_values_that_no_header_lists() {
    assert_eq!(CUresult(123_456).name(), None);
    assert_eq!(format!("{:?}", CUresult(123_456)), "CUresult(123456)");
}

#[test]
fn defines_keep_their_names_and_types() {
    let (flag, device, stream): (u32, CUdevice, CUstream) = (
        CU_MEMHOSTALLOC_DEVICEMAP,
        CU_DEVICE_CPU,
        CU_STREAM_PER_THREAD,
    );
    assert_eq!((flag, device, stream.addr()), (2, -1, 2));
}

#[test]
fn records_have_the_c_layout_and_start_zeroed() {
    assert_eq!(
        (
            size_of::<CUmemPoolProps>(),
            offset_of!(CUmemPoolProps, maxSize)
        ),
        (88, 24)
    );
    assert_eq!(align_of::<CUtensorMap>(), 128);
    let props = CUmemPoolProps::default();
    assert!(
        props.win32SecurityAttributes.is_null() && props.reserved.iter().all(|byte| *byte == 0)
    );
}

#[test]
fn the_result_of_a_call_is_two_words() {
    assert_eq!(
        size_of::<Result<CUresult, MissingSymbol>>(),
        2 * size_of::<usize>()
    );
}

#[test]
#[cfg(not(any(target_os = "linux", windows)))]
fn cuda_is_not_available_on_other_systems() {
    assert!(
        Driver::load()
            .unwrap_err()
            .to_string()
            .contains("is not available on")
    );
}
