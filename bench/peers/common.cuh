// What the peers of src/patterns share. They use 32-bit indices, and trust that runs are aligned.

constexpr unsigned ALL_LANES = ~0u;

template <typename T> struct alignas(16) Run {
    T at[4];
};

template <int STEP, int RUNS, typename T>
__device__ __forceinline__ void load_runs(Run<T> (&runs)[RUNS], const T *__restrict__ x, int index, int len, T fill) {
    x += index;
    if (index + (RUNS - 1) * STEP + 4 <= len) {
#pragma unroll
        for (int run = 0; run < RUNS; run++) runs[run] = *(const Run<T> *)(x + run * STEP);
        return;
    }
#pragma unroll
    for (int run = 0; run < RUNS; run++)
#pragma unroll
        for (int i = 0; i < 4; i++) runs[run].at[i] = run * STEP + i < len - index ? x[run * STEP + i] : fill;
}

template <int STEP, int RUNS, typename T>
__device__ __forceinline__ void store_runs(const Run<T> (&runs)[RUNS], T *__restrict__ y, int index, int len) {
    y += index;
    if (index + (RUNS - 1) * STEP + 4 <= len) {
#pragma unroll
        for (int run = 0; run < RUNS; run++) *(Run<T> *)(y + run * STEP) = runs[run];
        return;
    }
#pragma unroll
    for (int run = 0; run < RUNS; run++)
#pragma unroll
        for (int i = 0; i < 4; i++)
            if (run * STEP + i < len - index) y[run * STEP + i] = runs[run].at[i];
}

// Each use has scratch space of its own, so one barrier is enough.
template <int THREADS, typename Combine> __device__ __forceinline__ float block_reduce(float value, Combine combine) {
    __shared__ float parts[THREADS / 32];
#pragma unroll
    for (int step = 16; step > 0; step /= 2) value = combine(value, __shfl_xor_sync(ALL_LANES, value, step));
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = value;
    __syncthreads();
    value = parts[threadIdx.x % (THREADS / 32)];
#pragma unroll
    for (int step = THREADS / 64; step > 0; step /= 2) value = combine(value, __shfl_xor_sync(ALL_LANES, value, step));
    return value;
}
