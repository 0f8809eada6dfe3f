constexpr int FACES = 4, WALL = -1, FAR_FIELD = -2;
constexpr float GAMMA = 1.4f, SMOOTHING = 0.2f;

// Density, three components of momentum, and energy.
struct Variables {
    float v[5];
};

__device__ float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

struct State {
    Variables variables;
    float3 velocity;
    float pressure, wave_speed;

    __device__ State(Variables cell) : variables(cell) {
        float density = cell.v[0], energy = cell.v[4];
        velocity = make_float3(cell.v[1] / density, cell.v[2] / density, cell.v[3] / density);
        float speed2 = dot(velocity, velocity);
        pressure = (GAMMA - 1.0f) * (energy - 0.5f * density * speed2);
        wave_speed = sqrtf(speed2) + sqrtf(GAMMA * pressure / density);
    }

    __device__ Variables flux_through(float3 normal) const {
        float along = dot(velocity, normal);
        Variables flux;
        for (int k = 0; k < 5; k++) flux.v[k] = variables.v[k] * along;
        flux.v[1] += pressure * normal.x;
        flux.v[2] += pressure * normal.y;
        flux.v[3] += pressure * normal.z;
        flux.v[4] += pressure * along;
        return flux;
    }
};

extern "C" __global__ void cfd(const Variables* __restrict__ cells, int n, const int* __restrict__ neighbours, const float3* __restrict__ normals,
                               const Variables* __restrict__ far_field, Variables* __restrict__ fluxes) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    State own(cells[i]);
    Variables flux = {};
    for (int face = 0; face < FACES; face++) {
        int neighbour = neighbours[face * n + i];
        float3 normal = normals[face * n + i];
        if (neighbour == WALL) {
            flux.v[1] += normal.x * own.pressure;
            flux.v[2] += normal.y * own.pressure;
            flux.v[3] += normal.z * own.pressure;
            continue;
        }
        State other(neighbour == FAR_FIELD ? far_field[0] : cells[neighbour]);
        float area = sqrtf(dot(normal, normal));
        float viscosity = -area * SMOOTHING * 0.5f * (own.wave_speed + other.wave_speed);
        Variables inner = own.flux_through(normal), outer = other.flux_through(normal);
        for (int k = 0; k < 5; k++) flux.v[k] += viscosity * (own.variables.v[k] - other.variables.v[k]) + 0.5f * (inner.v[k] + outer.v[k]);
    }
    fluxes[i] = flux;
}
