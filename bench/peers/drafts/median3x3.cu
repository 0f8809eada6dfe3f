extern "C" __global__ void median3x3(const unsigned short* __restrict__ image, int height, int width, unsigned short* __restrict__ out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    if (y == 0 || x == 0 || y == height - 1 || x == width - 1) {
        out[y * width + x] = image[y * width + x];
        return;
    }
    unsigned short window[9];
    for (int dy = 0; dy < 3; dy++)
        for (int dx = 0; dx < 3; dx++) window[3 * dy + dx] = image[(y + dy - 1) * width + x + dx - 1];
    for (int i = 1; i < 9; i++) {
        for (int j = i; j > 0 && window[j - 1] > window[j]; j--) {
            unsigned short larger = window[j - 1];
            window[j - 1] = window[j];
            window[j] = larger;
        }
    }
    out[y * width + x] = window[4];
}
