// ---- What the positions tell each other when they connect, and how. ----

namespace kanga {

// A process learns this much about any GPU of the group, even one that it cannot see.
struct Gpu {
    char bus_id[32];
    // Compute capability 9.0 is 90.
    int capability;
};

inline Gpu describe_gpu(int device) {
    Gpu gpu = {};
    int major = 0;
    int minor = 0;
    KANGA_CALL(cudaDeviceGetPCIBusId, gpu.bus_id, int(sizeof gpu.bus_id), device);
    KANGA_CALL(cudaDeviceGetAttribute, &major, cudaDevAttrComputeCapabilityMajor, device);
    KANGA_CALL(cudaDeviceGetAttribute, &minor, cudaDevAttrComputeCapabilityMinor, device);
    gpu.capability = 10 * major + minor;
    return gpu;
}

constexpr int HIDDEN_DEVICE = -1;

// Processes may number their devices differently, so another's is found by its bus id.
inline int device_of(const Gpu &gpu) {
    int device = 0;
    if (cudaDeviceGetByPCIBusId(&device, gpu.bus_id) == cudaSuccess) return device;
    cudaGetLastError();
    return HIDDEN_DEVICE;
}

struct Host {
    char name[64];
    char boot_id[40];
};

// Each position tells the others this about itself.
struct PeerInfo {
    // This comes first, so that it can be compared even with a release that lays the rest out differently.
    uint64_t fingerprint;
    uint64_t process;
    Host host;
    char *arena;
    int group, position, device;
    uint32_t lanes;
    Gpu gpu;
    cudaIpcMemHandle_t arena_handle;
    // Only position 0 fills this in, and only if there is a network.
    char nccl_id[128];
};

// This wraps the caller's all-gather. The function is null if one communicator has all the ranks.
struct Bootstrap {
    int (*exchange)(void *context, const void *mine, void *all, size_t bytes);
    void *context;
    int size;

    template <class T> std::vector<T> all_gather(const T &mine) const {
        std::vector<T> all(size);
        const int result = exchange(context, &mine, all.data(), sizeof mine);
        if (result != 0) throw_error("the exchange returned ", result);
        return all;
    }

    // Returns, at every position, the first of the positions' messages that is not empty.
    std::string first_message(const std::string &message) const {
        if (!exchange) return message;
        struct Report {
            char text[256];
        } mine = {};
        message.copy(mine.text, sizeof mine.text - 1);
        for (const Report &report : all_gather(mine)) {
            if (report.text[0] != 0) return {report.text, strnlen(report.text, sizeof report.text)};
        }
        return "";
    }

    // Does `work`, and fails on every position if it fails on one. Otherwise the others would wait for ever.
    template <class Work> void do_together(Work work) const {
        const std::string error = first_message(error_of(work));
        if (!error.empty()) throw_error(error);
    }
};

}  // namespace kanga
