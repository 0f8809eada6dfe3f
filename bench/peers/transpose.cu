// The algorithm of examples/kernels/matrix/transpose.rs, for sides that are multiples of 4.

extern "C" __global__ __launch_bounds__(256, 8) void transpose(
    const float *__restrict__ from, float *__restrict__ to, int rows, int columns) {
    __shared__ float4 tile[4][16][17];
    const int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.x * 64 + y * 4, column = blockIdx.y * 64 + x * 4;
    if (row < rows && column < columns) {
        Run<float> piece[4];
#pragma unroll
        for (int i = 0; i < 4; i++) piece[i] = *(const Run<float> *)(from + ((row + i) * columns + column));
#pragma unroll
        for (int i = 0; i < 4; i++)
            tile[i][x][y] = make_float4(piece[0].at[i], piece[1].at[i], piece[2].at[i], piece[3].at[i]);
    }
    __syncthreads();
    row = blockIdx.x * 64 + x * 4, column = blockIdx.y * 64 + y * 4;
    if (row < rows && column < columns) {
#pragma unroll
        for (int i = 0; i < 4; i++) *(float4 *)(to + ((column + i) * rows + row)) = tile[i][y][x];
    }
}
