//! A driver with a few functions. The test puts `VERSION`, `VERSION_STATUS` and `INIT_STATUS` after it.

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: &mut i32) -> u32 {
    *version = VERSION;
    VERSION_STATUS
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(_flags: u32) -> u32 {
    INIT_STATUS
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime(milliseconds: &mut f32, start: usize, end: usize) -> u32 {
    *milliseconds = end as f32 - start as f32;
    0
}
