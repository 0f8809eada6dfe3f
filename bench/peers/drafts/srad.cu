extern "C" __global__ void srad(const float* __restrict__ image, int height, int width, float q0_squared, float4* __restrict__ gradients,
                                float* __restrict__ coefficients) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    float centre = image[y * width + x];
    float n = image[max(y - 1, 0) * width + x] - centre, s = image[min(y + 1, height - 1) * width + x] - centre;
    float w = image[y * width + max(x - 1, 0)] - centre, e = image[y * width + min(x + 1, width - 1)] - centre;
    gradients[y * width + x] = make_float4(n, s, w, e);
    float g2 = (n * n + s * s + w * w + e * e) / (centre * centre);
    float laplacian = (n + s + w + e) / centre;
    float numerator = 0.5f * g2 - laplacian * laplacian / 16.0f;
    float denominator = 1.0f + 0.25f * laplacian;
    float q_squared = numerator / (denominator * denominator);
    float excess = (q_squared - q0_squared) / (q0_squared * (1.0f + q0_squared));
    coefficients[y * width + x] = fminf(fmaxf(expf(-excess), 0.0f), 1.0f);
}
