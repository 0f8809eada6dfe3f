//! Kernels that the GPU is too old or too new for. The fake one has compute capability 9.0.

use cupric::Device;
use cupric::ErrorKind::Unsupported;

use crate::machine::ONE_GPU;
use crate::probe::assert_error;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn anywhere(_: Thread) {}

    #[kernel(arch = "90a")]
    pub(super) fn hopper(_: Thread) {}

    #[kernel(arch = 100)]
    pub(super) fn blackwell(_: Thread) {
        #[cfg(all(target_arch = "nvptx64", not(target_feature = "sm_80")))]
        compile_error!("a later architecture has the features of the earlier ones");
    }
}

#[test]
fn a_kernel_for_a_later_gpu_is_refused_and_its_neighbours_run() {
    ONE_GPU.run(|| {
        let stream = Device::gpu(0)?.stream()?;
        let parts = ["`blackwell`", "sm_100", "10.0 or later", "has 9.0"];
        assert_error(kernels::blackwell(stream.over(1)), Unsupported, &parts);
        kernels::anywhere(stream.over(1))?;
        kernels::hopper(stream.over(1))
    });
}
