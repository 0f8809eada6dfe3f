// SAXPY with one 16-byte access to each array for each thread.

extern "C" __global__ __launch_bounds__(256) void saxpy(
    float a, const float *__restrict__ x, float *__restrict__ y, unsigned len) {
    const unsigned index = (blockIdx.x * 256 + threadIdx.x) * 4;
    if (index + 4 <= len) {
        const float4 p = *(const float4 *)(x + index), q = *(const float4 *)(y + index);
        *(float4 *)(y + index) = make_float4(a * p.x + q.x, a * p.y + q.y, a * p.z + q.z, a * p.w + q.w);
    } else {
        for (unsigned i = index; i < len; i++) y[i] += a * x[i];
    }
}
