#include <cstdint>

constexpr float TAU = 6.2831853071795865f;
constexpr int DAYS_IN_MONTH = 21;

struct Pcg {
    uint64_t state, increment;

    __device__ Pcg(uint64_t seed, uint64_t sequence) {
        increment = 2 * sequence + 1;
        state = seed + increment;
        next_u32();
    }

    __device__ uint32_t next_u32() {
        uint64_t old = state;
        state = old * 6364136223846793005ull + increment;
        uint32_t bits = ((old >> 18) ^ old) >> 27, rotation = old >> 59;
        return bits >> rotation | bits << (-rotation & 31);
    }

    // Uniform in (0, 1], so that its logarithm is finite.
    __device__ float uniform() { return ((next_u32() >> 8) + 1) / 16777216.0f; }

    __device__ float normal() {
        float radius = sqrtf(-2.0f * logf(uniform()));
        return radius * cosf(TAU * uniform());
    }
};

extern "C" __global__ void monte_carlo(uint64_t seed, float drift, float volatility, int n, int months, float* __restrict__ closes) {
    int path = blockIdx.x * blockDim.x + threadIdx.x;
    if (path >= n) return;
    Pcg random(seed, path);
    float price = 100;
    for (int month = 0; month < months; month++) {
        for (int day = 0; day < DAYS_IN_MONTH; day++) price *= expf(drift + volatility * random.normal());
        closes[path * months + month] = price;
    }
}
