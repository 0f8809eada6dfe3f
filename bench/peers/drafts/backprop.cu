constexpr int HIDDEN = 16, ROWS = 16;

extern "C" __global__ void backprop(const float* __restrict__ inputs, int n, const float* __restrict__ weights, float* __restrict__ partial_sums) {
    __shared__ float nodes[ROWS], products[ROWS][HIDDEN];
    int tx = threadIdx.x, ty = threadIdx.y, block = blockIdx.x;
    int row = block * ROWS + ty;
    if (tx == 0) nodes[ty] = row < n ? inputs[row] : 0.0f;
    __syncthreads();
    float weight = row < n ? weights[row * HIDDEN + tx] : 0.0f;
    products[ty][tx] = weight * nodes[ty];
    __syncthreads();
    for (int step = 1; step < ROWS; step *= 2) {
        if (ty % (2 * step) == 0) products[ty][tx] += products[ty + step][tx];
        __syncthreads();
    }
    if (ty == 0) partial_sums[block * HIDDEN + tx] = products[0][tx];
}
