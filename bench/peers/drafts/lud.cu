constexpr int TILE = 16;

extern "C" __global__ void lud(const float* __restrict__ matrix, int n, int offset, float* __restrict__ trailing) {
    __shared__ float lower[TILE][TILE], upper[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y, first = offset + TILE;
    int row = first + blockIdx.y * TILE + ty, column = first + blockIdx.x * TILE + tx;
    lower[ty][tx] = row < n ? matrix[row * n + offset + tx] : 0.0f;
    upper[ty][tx] = column < n ? matrix[(offset + ty) * n + column] : 0.0f;
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < TILE; k++) sum += lower[ty][k] * upper[k][tx];
    if (row < n && column < n) trailing[(row - first) * (n - first) + (column - first)] = matrix[row * n + column] - sum;
}
