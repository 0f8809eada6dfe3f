// Launches that are too large, and an index that is out of bounds.
// The first are refused before anything runs. The second panics in the kernel, and touches no memory.

use cupric::{Device, ErrorKind};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    /// It forgets that a launch may have more threads than there are elements.
    #[kernel]
    pub fn mark(t: Thread, marks: Cells<u32>) {
        marks.set(t.global_rank(), 1);
    }
}

fn main() -> cupric::Result<()> {
    let device = Device::best()?;
    let (stream, limits) = (device.stream()?, device.properties());
    let mut marks = stream.zeros::<u32>(128)?;

    for launch in [
        stream.grid(1, limits.max_block_threads + 1),
        stream.grid([1, limits.max_grid_size.y + 1], 32),
    ] {
        let error = kernels::mark(launch, &mut marks).expect_err("the launch is too large");
        println!("{error}");
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    }
    assert_eq!(marks.to_vec()?, [0; 128]);

    kernels::mark(stream.grid(1, 101), marks.slice_mut(..100)?)?;
    let error = stream
        .synchronize()
        .expect_err("the last thread is out of bounds");
    println!("{error}");
    assert_eq!(error.kind(), ErrorKind::KernelPanic);
    assert!(error.to_string().contains("thread (100,0,0)"));

    // What lies beyond the slice is as it was.
    assert_eq!(marks.slice(100..)?.to_vec()?, [0; 28]);
    Ok(())
}
