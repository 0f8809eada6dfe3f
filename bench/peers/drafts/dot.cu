constexpr int THREADS = 256;

extern "C" __global__ void dot(const short* __restrict__ a, const short* __restrict__ b, int n, long long* __restrict__ total) {
    __shared__ long long partial[THREADS];
    int i = threadIdx.x;
    long long own = 0;
    for (int j = blockIdx.x * blockDim.x + i; j < n; j += gridDim.x * blockDim.x) own += (long long)a[j] * b[j];
    partial[i] = own;
    __syncthreads();
    for (int half = blockDim.x / 2; half >= 32; half /= 2) {
        if (i < half) partial[i] += partial[i + half];
        __syncthreads();
    }
    if (i < 32) {
        long long sum = partial[i];
        for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_down_sync(0xffffffff, sum, lanes);
        if (i == 0) atomicAdd((unsigned long long*)total, (unsigned long long)sum);
    }
}
