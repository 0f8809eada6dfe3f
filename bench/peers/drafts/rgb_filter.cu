enum Border { BLACK, CLAMP, MIRROR };

__constant__ float weights[81];

// The index to read in place of `index`, or -1 for none.
__device__ int resolve(Border border, int index, int len) {
    if (index >= 0 && index < len) return index;
    switch (border) {
        case BLACK: return -1;
        case CLAMP: return min(max(index, 0), len - 1);
        default: return index < 0 ? -index : 2 * len - 2 - index;
    }
}

extern "C" __global__ void rgb_filter(const unsigned char* __restrict__ image, int width, int height, int side, Border border, unsigned char* __restrict__ out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= width * height) return;
    int x = i % width, y = i / width;
    float sums[3] = {0, 0, 0};
    for (int dy = 0; dy < side; dy++) {
        for (int dx = 0; dx < side; dx++) {
            int row = resolve(border, y + dy - side / 2, height);
            int column = resolve(border, x + dx - side / 2, width);
            if (row >= 0 && column >= 0) {
                float weight = weights[dy * side + dx];
                for (int c = 0; c < 3; c++) sums[c] += weight * image[3 * (row * width + column) + c];
            }
        }
    }
    for (int c = 0; c < 3; c++) out[3 * i + c] = (unsigned char)fminf(fmaxf(roundf(sums[c]), 0.0f), 255.0f);
}
