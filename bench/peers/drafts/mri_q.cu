constexpr float TAU = 6.2831853071795865f;

struct Sample {
    float kx, ky, kz, magnitude;
};

__constant__ Sample samples[1024];

extern "C" __global__ void mri_q(int count, const float* __restrict__ x, const float* __restrict__ y, const float* __restrict__ z, int n, float2* __restrict__ out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float real = 0, imaginary = 0;
    for (int k = 0; k < count; k++) {
        Sample sample = samples[k];
        float phase = TAU * (sample.kx * x[i] + sample.ky * y[i] + sample.kz * z[i]);
        real += sample.magnitude * cosf(phase);
        imaginary += sample.magnitude * sinf(phase);
    }
    out[i] = make_float2(real, imaginary);
}
