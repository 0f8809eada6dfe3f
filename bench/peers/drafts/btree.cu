constexpr int ORDER = 16;
constexpr unsigned MISSING = 0xffffffff;

struct Node {
    int is_leaf, len;
    unsigned keys[ORDER], entries[ORDER];
};

__device__ unsigned find(const Node* nodes, int root, unsigned key) {
    const Node* node = &nodes[root];
    while (true) {
        int slot = 0;
        while (slot + 1 < node->len && node->keys[slot + 1] <= key) slot++;
        if (node->is_leaf) return node->keys[slot] == key ? node->entries[slot] : MISSING;
        node = &nodes[node->entries[slot]];
    }
}

extern "C" __global__ void btree(const Node* __restrict__ nodes, int root, const unsigned* __restrict__ queries, int n, unsigned* __restrict__ found) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) found[i] = find(nodes, root, queries[i]);
}
