constexpr int MAX_STEPS = 64;

struct Call {
    double spot, strike, years, rate, volatility;
};

extern "C" __global__ void binomial(const Call* __restrict__ calls, int n, int steps, double* __restrict__ prices) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    Call call = calls[i];
    double dt = call.years / steps;
    double jump = call.volatility * sqrt(dt);
    double up = exp(jump), down = exp(-jump), growth = exp(call.rate * dt);
    double chance_up = (growth - down) / (up - down);
    double weight_up = chance_up / growth, weight_down = (1.0 - chance_up) / growth;
    double values[MAX_STEPS + 1];
    for (int j = 0; j <= steps; j++) values[j] = fmax(call.spot * exp(jump * (2.0 * j - steps)) - call.strike, 0.0);
    for (int step = steps; step >= 1; step--) {
        for (int j = 0; j < step; j++) values[j] = weight_up * values[j + 1] + weight_down * values[j];
    }
    prices[i] = values[0];
}
