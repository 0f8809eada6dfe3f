// The algorithm of examples/apps/blur.rs, with 32-bit indices and no bounds checks.

constexpr int ROWS = 32, RUNS = 8, RUN = 8, TAPS = 24, SPAN = (RUNS - 1) * RUN + TAPS;

__device__ float4 colour(float4 pixel) { return pixel; }
__device__ float4 colour(uchar4 pixel) { return make_float4(pixel.x, pixel.y, pixel.z, pixel.w); }

__device__ unsigned char level(float sum) { return min(unsigned(sum + 0.5f), 255u); }
__device__ void store(float4 *to, float3 sum) { *to = make_float4(sum.x, sum.y, sum.z, 0); }
__device__ void store(uchar4 *to, float3 sum) {
    *to = make_uchar4(level(sum.x), level(sum.y), level(sum.z), 255);
}

template <class From, class To>
__device__ void blur_rows(const From *__restrict__ from, const float *__restrict__ weights, int taps,
                          int radius, To *__restrict__ to, int rows, int columns) {
    __shared__ float4 tile[ROWS][SPAN + 1];
    const int rank = threadIdx.y * ROWS + threadIdx.x, first = blockIdx.y * RUNS * RUN;
    float3 sums[RUN] = {};
    for (int start = 0; start < taps; start += TAPS) {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const int row = rank / 16 + half * 16;
            const From *source = from + size_t(min(int(blockIdx.x) * ROWS + row, rows - 1)) * columns;
#pragma unroll
            for (int part = 0; part < SPAN / 16; part++) {
                const int column = part * 16 + rank % 16;
                tile[row][column] = colour(source[min(max(first + start + column - radius, 0), columns - 1)]);
            }
        }
        __syncthreads();
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++) {
            const float4 pixel = tile[threadIdx.x][threadIdx.y * RUN + tap];
#pragma unroll
            for (int i = 0; i < RUN; i++) {
                const float weight = weights[start + tap + RUN - 1 - i];
                sums[i].x += weight * pixel.x;
                sums[i].y += weight * pixel.y;
                sums[i].z += weight * pixel.z;
            }
        }
        __syncthreads();
    }
    const int row = blockIdx.x * ROWS + threadIdx.x;
#pragma unroll
    for (int i = 0; i < RUN; i++) {
        const int column = first + threadIdx.y * RUN + i;
        if (row < rows && column < columns) store(to + size_t(column) * rows + row, sums[i]);
    }
}

extern "C" __global__ __launch_bounds__(ROWS * RUNS, 4) void across(
    const uchar4 *__restrict__ from, const float *__restrict__ weights, int taps, int radius,
    float4 *__restrict__ to, int rows, int columns) {
    blur_rows(from, weights, taps, radius, to, rows, columns);
}

extern "C" __global__ __launch_bounds__(ROWS * RUNS) void down(
    const float4 *__restrict__ from, const float *__restrict__ weights, int taps, int radius,
    uchar4 *__restrict__ to, int rows, int columns) {
    blur_rows(from, weights, taps, radius, to, rows, columns);
}
