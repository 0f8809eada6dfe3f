// The algorithm of examples/kernels/shared/stencil_1d.rs.

constexpr int THREADS = 256, RUNS = 4, TILE = THREADS * RUNS * 4;

extern "C" __global__ __launch_bounds__(THREADS, 6) void stencil(
    float w0, float w1, float w2, float w3, float w4, float w5, float w6, float w7, float w8,
    const float *__restrict__ x, float *__restrict__ y, int len) {
    __shared__ Run<float> tile[TILE / 4 + 2];
    const float weights[9] = {w0, w1, w2, w3, w4, w5, w6, w7, w8};
    const int start = blockIdx.x * TILE, thread = threadIdx.x;
    const unsigned place = thread < 4 ? thread : TILE + thread, outside = start + place - 4;
    const float halo = thread < 8 && outside < len ? x[outside] : 0;
    Run<float> runs[RUNS];
    load_runs<THREADS * 4>(runs, x, start + thread * 4, len, 0.0f);
#pragma unroll
    for (int run = 0; run < RUNS; run++) tile[run * THREADS + thread + 1] = runs[run];
    if (thread < 8) tile[place / 4].at[place % 4] = halo;
    __syncthreads();

#pragma unroll
    for (int run = 0; run < RUNS; run++) {
        const Run<float> around[3] = {tile[run * THREADS + thread], runs[run], tile[run * THREADS + thread + 2]};
#pragma unroll
        for (int i = 0; i < 4; i++) {
            float sum = 0;
#pragma unroll
            for (int tap = 0; tap < 9; tap++) sum += weights[tap] * around[(i + tap) / 4].at[(i + tap) % 4];
            runs[run].at[i] = sum;
        }
    }
    store_runs<THREADS * 4>(runs, y, start + thread * 4, len);
}
