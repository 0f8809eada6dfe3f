__device__ int escape_time(double cx, double cy, int limit) {
    double x = 0, y = 0;
    int count = 0;
    while (count < limit && x * x + y * y <= 4.0) {
        double next_x = x * x - y * y + cx;
        y = 2.0 * x * y + cy;
        x = next_x;
        count++;
    }
    return count;
}

extern "C" __global__ void mandelbrot(double left, double top, double step, int limit, int height, int width, unsigned short* __restrict__ counts) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    counts[y * width + x] = escape_time(left + x * step, top + y * step, limit);
}
