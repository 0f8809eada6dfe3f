extern "C" __global__ void fnv(const unsigned char* __restrict__ text, const int* __restrict__ offsets, int n, int probes, unsigned* __restrict__ filter,
                               int filter_len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned long long hash = 0xcbf29ce484222325ull;
    for (int j = offsets[i]; j < offsets[i + 1]; j++) hash = (hash ^ text[j]) * 0x100000001b3ull;
    unsigned first = hash, stride = hash >> 32, bits = 32 * filter_len;
    for (int probe = 0; probe < probes; probe++) {
        unsigned bit = (first + probe * stride) % bits;
        atomicOr(&filter[bit / 32], 1u << (bit % 32));
    }
}
