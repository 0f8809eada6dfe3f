//! The runtime API, whose majors export different functions under one name.

use std::ptr::{null, null_mut};

use cupric_sys::cudart::{Cudart, cudaError_t, cudaMemLocation};

use crate::machine::case;

#[test]
fn only_the_signature_of_the_loaded_major_can_be_called() {
    let source = r#"
        #[unsafe(no_mangle)]
        extern "C" fn cudaMemPrefetchAsync(_: usize, _: usize, device: u32, _: usize) -> u32 { device }
        #[unsafe(no_mangle)]
        extern "C" fn cudaGetDeviceProperties() {}"#;
    case(
        "",
        |machine| {
            machine.build("lib/libcudart.so.12", source, None);
            machine.set("CUPRIC_LIBRARY_PATH", &["lib"]);
        },
        |_| {
            let cudart = Cudart::load().unwrap();
            let (place, stream) = (cudaMemLocation::default(), null_mut());
            // SAFETY: the fake reads no pointer.
            let (own, other, reused) = unsafe {
                (
                    cudart.cudaMemPrefetchAsync_cuda12(null(), 0, 7, stream),
                    cudart.cudaMemPrefetchAsync_cuda13(null(), 0, place, 0, stream),
                    cudart.cudaGetDeviceProperties_cuda13(null_mut(), 0),
                )
            };
            assert_eq!(own, Ok(cudaError_t(7)));
            assert_eq!(other.unwrap_err().symbol(), "cudaMemPrefetchAsync_cuda13");
            assert!(reused.is_err());
        },
    );
}
