// The algorithm of examples/kernels/atomics/histogram_256bin.rs.

constexpr unsigned THREADS = 1024, RUNS = 2, TILE = THREADS * RUNS * 16;

extern "C" __global__ __launch_bounds__(THREADS, 2) void count(
    const unsigned char *__restrict__ bytes, unsigned long long *__restrict__ counts, unsigned len) {
    __shared__ unsigned bins[256][32];
    const unsigned thread = threadIdx.x, lane = thread % 32;
#pragma unroll
    for (unsigned round = 0; round < 256 * 32 / THREADS; round++) bins[round * THREADS / 32 + thread / 32][lane] = 0;
    __syncthreads();

    unsigned tile = blockIdx.x;
    for (; tile < len / TILE; tile += gridDim.x) {
        const auto *own = (const Run<unsigned> *)bytes + tile * (TILE / 16) + thread;
        const Run<unsigned> runs[RUNS] = {own[0], own[THREADS]};
#pragma unroll
        for (const auto &run : runs)
#pragma unroll
            for (int i = 0; i < 16; i++) atomicAdd(&bins[__byte_perm(run.at[i / 4], 0, 0x4440 + i % 4)][lane], 1);
    }
    if (tile == len / TILE)
        for (unsigned i = tile * TILE + thread; i < len; i += THREADS) atomicAdd(&bins[bytes[i]][lane], 1);
    __syncthreads();

    if (thread < 256) {
        unsigned sum = 0;
#pragma unroll
        for (unsigned copy = 0; copy < 32; copy++) sum += bins[thread][copy ^ lane];
        atomicAdd(counts + thread, sum);
    }
}
