// The algorithm of examples/kernels/reduction/prefix_sum.rs.

using State = unsigned long long;

constexpr int THREADS = 256, RUNS = 8, TILE = THREADS * RUNS * 4;
constexpr State OWN_SUM = 1ull << 32, WHOLE_SUM = 2ull << 32;

__device__ __forceinline__ State load(State *state) {
    return __nv_atomic_load_n(state, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_DEVICE);
}

__device__ __forceinline__ void store(State *state, State value) {
    __nv_atomic_store_n(state, value, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_DEVICE);
}

__device__ __forceinline__ unsigned warp_sum(unsigned sum) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(ALL_LANES, sum);
#else
    for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(ALL_LANES, sum, step);
    return sum;
#endif
}

__device__ __forceinline__ unsigned look_back(State *states, int tile, unsigned total, int lane) {
    if (lane == 0) store(states + tile, OWN_SUM | total);
    unsigned sum = 0, wholes = 0;
    for (int other = tile - 1 - lane; wholes == 0; other -= 32) {
        State state = WHOLE_SUM;
        while (other >= 0 && (state = load(states + other)) == 0) {}
        wholes = __ballot_sync(ALL_LANES, state >= WHOLE_SUM);
        if (lane <= __ffs(wholes) - 1u) sum += state;
    }
    sum = warp_sum(sum);
    if (lane == 0) store(states + tile, WHOLE_SUM | (sum + total));
    return sum;
}

extern "C" __global__ __launch_bounds__(THREADS, 4) void scan(
    const unsigned *__restrict__ x, unsigned *__restrict__ sums, State *states, int len) {
    __shared__ unsigned ticket, earlier;
    __shared__ alignas(16) unsigned totals[THREADS / 32];
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    if (threadIdx.x == 0) ticket = atomicAdd(states + gridDim.x, 1);
    __syncthreads();
    const int tile = ticket, index = tile * TILE + (warp * RUNS * 32 + lane) * 4;
    Run<unsigned> runs[RUNS];
    load_runs<32 * 4>(runs, x, index, len, 0u);

    unsigned warp_total = 0;
#pragma unroll
    for (auto &run : runs) warp_total += run.at[0] + run.at[1] + run.at[2] + run.at[3];
    warp_total = warp_sum(warp_total);
    if (lane == 0) totals[warp] = warp_total;
    __syncthreads();

    unsigned before = 0, total = 0;
#pragma unroll
    for (int other = 0; other < THREADS / 32; other++) {
        if (other == warp) before = total;
        total += totals[other];
    }
    if (warp == 0) {
        const unsigned sum = look_back(states, tile, total, lane);
        if (lane == 0) earlier = sum;
    }
    __syncthreads();

    before += earlier;
#pragma unroll
    for (auto &run : runs) {
        const unsigned own = run.at[0] + run.at[1] + run.at[2] + run.at[3];
        unsigned inclusive = own;
#pragma unroll
        for (int step = 1; step < 32; step *= 2) {
            const unsigned below = __shfl_up_sync(ALL_LANES, inclusive, step);
            if (lane >= step) inclusive += below;
        }
        unsigned sum = before + inclusive - own;
#pragma unroll
        for (auto &value : run.at) value = sum += value;
        before += __shfl_sync(ALL_LANES, inclusive, 31);
    }
    store_runs<32 * 4>(runs, sums, index, len);
}
