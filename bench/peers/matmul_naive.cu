// The algorithm of examples/kernels/matrix/matmul_naive.rs.

extern "C" __global__ __launch_bounds__(256) void matmul(
    const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ c, int m, int k, int n) {
    const int row = blockIdx.y * 8 + threadIdx.y, column = blockIdx.x * 32 + threadIdx.x;
    if (row >= m || column >= n) return;
    float sum = 0;
    for (int i = 0; i < k; i++) sum += a[row * k + i] * b[i * n + column];
    c[row * n + column] = sum;
}
