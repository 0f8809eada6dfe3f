// The algorithm of examples/kernels/advanced/softmax.rs, for rows that are multiples of 4.

#include <cfloat>

constexpr int THREADS = 512, RUNS = 4, TILE = THREADS * RUNS * 4;

extern "C" __global__ __launch_bounds__(THREADS, 3) void softmax(
    const float *__restrict__ x, float *__restrict__ y, int columns) {
    x += blockIdx.x * columns, y += blockIdx.x * columns;
    Run<float> runs[RUNS];
    float max = -FLT_MAX, sum = 0;
    int index = threadIdx.x * 4;
    for (; index < columns; index += TILE) {
        load_runs<THREADS * 4>(runs, x, index, columns, -INFINITY);
        float larger = max;
#pragma unroll
        for (int i = 0; i < RUNS * 4; i++) larger = fmaxf(larger, runs[i / 4].at[i % 4]);
        sum *= expf(max - larger);
#pragma unroll
        for (int i = 0; i < RUNS * 4; i++) sum += expf(runs[i / 4].at[i % 4] - larger);
        max = larger;
    }
    const float row_max = block_reduce<THREADS>(max, [](float a, float b) { return fmaxf(a, b); });
    const float scale = 1 / block_reduce<THREADS>(sum * expf(max - row_max), [](float a, float b) { return a + b; });

    while ((index -= TILE) >= 0) {
        load_runs<THREADS * 4>(runs, x, index, columns, -INFINITY);
#pragma unroll
        for (auto &run : runs)
#pragma unroll
            for (auto &value : run.at) value = expf(value - row_max) * scale;
        store_runs<THREADS * 4>(runs, y, index, columns);
    }
}
