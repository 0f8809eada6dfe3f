extern "C" __global__ void spmv_csr(const int* __restrict__ offsets, const int* __restrict__ columns, const double* __restrict__ values,
                                    const double* __restrict__ x, int n, double* __restrict__ y) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n) return;
    double sum = 0;
    for (int j = offsets[row]; j < offsets[row + 1]; j++) sum += values[j] * x[columns[j]];
    y[row] = sum;
}
