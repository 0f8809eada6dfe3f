#include <climits>

extern "C" __global__ void pathfinder(const unsigned char* __restrict__ wall, int columns, int row, const int* __restrict__ previous, int* __restrict__ next) {
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    if (column >= columns) return;
    int cheapest = INT_MAX;
    for (int j = max(column - 1, 0); j < min(column + 2, columns); j++) cheapest = min(cheapest, previous[j]);
    next[column] = cheapest + wall[row * columns + column];
}
