//! cuDNN's main file. Like the real one, it opens a part by name, and aborts if it cannot.

use core::ffi::{c_char, c_void};

unsafe extern "C" {
    fn dlopen(file: *const c_char, flags: i32) -> *mut c_void;
    safe fn abort() -> !;
}

macro_rules! forward {
    ($($function:ident to $part:literal;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $function() -> u32 {
            if unsafe { dlopen($part.as_ptr(), 1) }.is_null() { abort() } else { 0 }
        }
    )*};
}

forward! {
    cudnnCreate to c"libcudnn_graph.so.9";
    cudnnOpsVersionCheck to c"libcudnn_ops.so.9";
    cudnnCnnVersionCheck to c"libcudnn_cnn.so.9";
    cudnnAdvVersionCheck to c"libcudnn_adv.so.9";
    cudnnBackendFinalize to c"libcudnn_heuristic.so.9";
}
