// ---- The collectives of an emitted file, whose types and operators are fixed when it is built. ----

namespace kanga {

enum class Kind { all_reduce, reduce_scatter, all_gather, all_to_all, broadcast, reduce, permute };

inline const void *address_of_kernel(void (*function)(Launch)) { return reinterpret_cast<const void *>(function); }

template <class Format, Op op, Protocol... protocols> Kernels kernels() {
    Kernels all = {{}, sizeof(typename Format::Bits), PLANES<Format>};
    ((all.by_protocol[int(protocols)] = {address_of_kernel(kernel<Format, op, protocols>), BLOCK_THREADS<protocols>}),
     ...);
    return all;
}

struct Collective {
    const char *name, *printable_name, *headline, *dtype;
    Kind kind;
    Op op;
    int root;
    Kernels kernels;
    // Groups that have the same programs share one table.
    std::vector<const Group *> groups;
};

const std::vector<Collective> &collectives();

inline const Collective &find_collective(const char *name) {
    std::string known;
    for (const Collective &collective : collectives()) {
        if (strcmp(collective.name, name) == 0) return collective;
        if (!known.empty()) known += ", ";
        known += collective.printable_name;
    }
    throw_error("there is no collective ", name, ", only ", known);
}

inline void choose_group(kanga_cuda_comm &comm, const char *name, int group) {
    const Collective &collective = find_collective(name);
    const int groups = int(collective.groups.size());
    if (group < 0 || group >= groups) throw_error("there is no group ", group, ": they go from 0 to ", groups - 1);
    comm.schedules = {collective.groups[group]};
    comm.printable_name = collective.printable_name;
    comm.group_index = group;
    comm.kernels = collective.kernels;
#if KANGA_NCCL
    comm.announce_call = address_of_kernel(announce_call);
    comm.compare_calls = address_of_kernel(compare_calls);
#endif
}

// Left to its first launch, the loading of a kernel could wait for another kernel that waits for this one.
inline void load_kernels(const kanga_cuda_comm &comm) {
    std::vector<const void *> functions = {comm.announce_call, comm.compare_calls};
    for (const Kernel &kernel : comm.kernels.by_protocol) functions.push_back(kernel.function);
    for (const LocalRank &rank : comm.local_ranks) {
        KANGA_CALL(cudaSetDevice, rank.device);
        for (const void *function : functions) {
            cudaFuncAttributes attributes;
            if (function) KANGA_CALL(cudaFuncGetAttributes, &attributes, function);
        }
    }
}

}  // namespace kanga
