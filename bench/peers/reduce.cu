// The algorithm of examples/kernels/reduction/reduce_multiblock.rs.

constexpr int THREADS = 256, RUNS = 4, TILE = THREADS * RUNS * 4;

extern "C" __global__ __launch_bounds__(THREADS, 8) void sum(
    const float *__restrict__ x, float *__restrict__ sums, int len) {
    float own = 0;
    for (int index = blockIdx.x * TILE + threadIdx.x * 4; index < len; index += gridDim.x * TILE) {
        Run<float> runs[RUNS];
        load_runs<THREADS * 4>(runs, x, index, len, 0.0f);
#pragma unroll
        for (const auto &run : runs) own += (run.at[0] + run.at[1]) + (run.at[2] + run.at[3]);
    }
    own = block_reduce<THREADS>(own, [](float a, float b) { return a + b; });
    if (threadIdx.x == 0) sums[blockIdx.x] = own;
}
