constexpr int BLOCK = 8;

extern "C" __global__ void sad(const unsigned char* __restrict__ frame, int width, const unsigned char* __restrict__ reference, int padded_width,
                               int search, int blocks, unsigned short* __restrict__ sums) {
    int position = blockIdx.x * blockDim.x + threadIdx.x, block = blockIdx.y * blockDim.y + threadIdx.y;
    if (position >= search * search || block >= blocks) return;
    int across = width / BLOCK;
    int top = block / across * BLOCK, left = block % across * BLOCK;
    int dy = position / search, dx = position % search;
    int sum = 0;
    for (int y = 0; y < BLOCK; y++) {
        for (int x = 0; x < BLOCK; x++) sum += abs(frame[(top + y) * width + left + x] - reference[(top + dy + y) * padded_width + left + dx + x]);
    }
    sums[block * search * search + position] = sum;
}
