constexpr unsigned NO_PATH = 0xffffffff;

extern "C" __global__ void floyd_warshall(int n, int k, unsigned* __restrict__ distances) {
    int j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y * blockDim.y + threadIdx.y;
    if (i >= n || j >= n) return;
    unsigned first = distances[i * n + k], second = distances[k * n + j];
    if (first != NO_PATH && second != NO_PATH && first + second < distances[i * n + j]) distances[i * n + j] = first + second;
}
