extern "C" __global__ void binary_search(const long long* __restrict__ sorted, int len, const long long* __restrict__ keys, int n, int* __restrict__ bounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    long long key = keys[i];
    int low = 0, high = len;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (sorted[middle] < key) low = middle + 1;
        else high = middle;
    }
    bounds[i] = low;
}
