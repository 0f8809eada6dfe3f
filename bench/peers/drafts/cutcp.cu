extern "C" __global__ void cutcp(const float4* __restrict__ atoms, const int* __restrict__ starts, int bins, int side, float spacing, float cutoff,
                                 float* __restrict__ lattice) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= side * side * side) return;
    float px = (i % side) * spacing, py = (i / side % side) * spacing, pz = (i / (side * side)) * spacing;
    int bx = int(px / cutoff), by = int(py / cutoff), bz = int(pz / cutoff);
    float cutoff2 = cutoff * cutoff, sum = 0;
    for (int z = max(bz - 1, 0); z < min(bz + 2, bins); z++) {
        for (int y = max(by - 1, 0); y < min(by + 2, bins); y++) {
            for (int x = max(bx - 1, 0); x < min(bx + 2, bins); x++) {
                int bin = (z * bins + y) * bins + x;
                for (int k = starts[bin]; k < starts[bin + 1]; k++) {
                    float4 atom = atoms[k];
                    float dx = atom.x - px, dy = atom.y - py, dz = atom.z - pz;
                    float r2 = dx * dx + dy * dy + dz * dz;
                    if (r2 < cutoff2) {
                        float s = 1.0f - r2 / cutoff2;
                        sum += atom.w / sqrtf(r2) * s * s;
                    }
                }
            }
        }
    }
    lattice[i] = sum;
}
