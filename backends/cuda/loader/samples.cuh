// ---- Two kernels with which a loaded schedule is tried against another library, without copying to the host. ----

namespace kanga {

// src/loader/samples.rs has the same type.
struct Samples {
    uint16_t *found;
    const uint16_t *expected;
    uint64_t count;
    uint64_t seed;
    uint32_t position, ranks;
    // This becomes 1 if an element differs.
    uint64_t *has_difference;
};

__device__ inline uint64_t first_sample() { return uint64_t(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline uint64_t sample_stride() { return uint64_t(gridDim.x) * blockDim.x; }

// Writes small whole numbers in bf16. At most 16 ranks add to each element, so its sum is exact in any order.
__global__ void fill_samples(const __grid_constant__ Samples samples) {
    const uint32_t one_in = (samples.ranks + 15) / 16;
    for (uint64_t i = first_sample(); i < samples.count; i += sample_stride()) {
        uint64_t hash = (i + (samples.seed << 48) + (uint64_t(samples.position) << 32)) * 0x9e3779b97f4a7c15;
        hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9;
        const bool adds = uint32_t(i + samples.position) % one_in == 0;
        samples.found[i] = adds ? to_bf16(float(1 + uint32_t(hash >> 40) % 15)) : 0;
    }
}

__global__ void compare_samples(const __grid_constant__ Samples samples) {
    bool differs = false;
    for (uint64_t i = first_sample(); i < samples.count; i += sample_stride()) {
        differs |= samples.found[i] != samples.expected[i];
    }
    if (differs) store_relaxed(samples.has_difference, 1);
}

}  // namespace kanga
