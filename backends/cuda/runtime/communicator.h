// ---- A communicator, and how one is created. ----

namespace kanga {

struct LoadedBand {
    LoadedProgram apart, in_place;
};

// This is one of the positions that a communicator runs.
struct LocalRank {
    int position, device;
    // The bands share the arena, so these are the peers of all bands together.
    std::set<uint32_t> peers;
    // The rank sends messages to these in some band, and receives messages from those.
    std::set<uint32_t> receivers, senders;
    char *arena = nullptr;
    // These are its own arena and those of its peers by position, as its device sees them.
    std::vector<char *> arenas;
    // These arenas belong to other processes, and were opened from their IPC handles.
    std::vector<void *> opened_arenas;
    Word *words = nullptr;
    // There is a list of bands for each of the communicator's schedules.
    std::vector<std::vector<LoadedBand>> bands;
#if KANGA_NCCL
    ncclComm_t nccl = nullptr;
    // The messages, and the kernels between them, run on this stream beside the caller's.
    cudaStream_t network_stream = nullptr;
    cudaEvent_t forked = nullptr;
    // Even and odd rounds each have an event for the end of their messages.
    cudaEvent_t delivered[2] = {};
#endif
};

}  // namespace kanga

// One communicator can run several schedules for the same ranks, in the same memory. An emitted file gives it one.
struct kanga_cuda_comm {
    std::vector<const kanga::Group *> schedules;
    std::string printable_name;
    int group_index = 0;
    // These are the kernels of an emitted file's collective. A loaded schedule is given its kernels at each call.
    kanga::Kernels kernels = {};
    const void *announce_call = nullptr;
    const void *compare_calls = nullptr;

    std::vector<kanga::LocalRank> local_ranks;
    kanga::Layout layout = {};
    // The kernels between the messages have a second set of lanes, which differ in having fewer slots.
    kanga::Layout inner_layout = {};
    uint32_t lanes = UINT32_MAX;
    // The staging buffers of one round take this many bytes. It is 0 without a network.
    uint64_t staging_bytes = 0;
    std::atomic<uint64_t> timeout_nanoseconds{0};
    // Kernels can reach these words of the host's. The first is the failure, and each local rank's progress follows.
    uint64_t *host_words = nullptr;
    bool ranks_share_gpu = false;
    // Once other communicators know where the arena is, it cannot be freed without meeting them.
    bool is_arena_published = false;
    bool is_connected = false;
    // All positions settle this together when they connect.
    bool is_ll128_safe = false;

    // This guards the NCCL communicators, which the watchdog may abort at any time, and the error beside it.
    mutable kanga::Mutex network_mutex;
    std::string network_error;
    std::unique_ptr<kanga::Thread> watchdog;
    std::atomic<bool> is_closing{false};

    int size() const { return schedules[0]->size; }
    bool has_all_ranks() const { return int(local_ranks.size()) == size(); }
    uint32_t ranks_per_gpu() const { return ranks_share_gpu ? uint32_t(local_ranks.size()) : 1; }
    // Between ranks that share a GPU, a message is a plain copy.
    bool needs_nccl() const { return staging_bytes > 0 && !ranks_share_gpu; }
    uint64_t inner_lanes_offset() const { return layout.lane(lanes) - layout.lane(0); }
    uint64_t staging_start() const { return inner_lanes_offset() + inner_layout.lane(needs_nccl() ? lanes : 0); }

    std::vector<const kanga::Band *> bands() const {
        std::vector<const kanga::Band *> all;
        for (const kanga::Group *schedule : schedules) {
            for (const kanga::Band &band : schedule->bands) all.push_back(&band);
        }
        return all;
    }
};

namespace kanga {

inline void set_timeout(kanga_cuda_comm &comm, double seconds) {
    constexpr double LONGEST_SECONDS = 1e9;
    if (!(seconds >= 0)) throw_error("the timeout must be 0 or more seconds");
    const bool is_endless = seconds == 0 || seconds > LONGEST_SECONDS;
    comm.timeout_nanoseconds = uint64_t((is_endless ? LONGEST_SECONDS : seconds) * 1e9);
}

// Adds `count` local ranks, from `first_position` on.
inline void place_ranks(kanga_cuda_comm &comm, int first_position, int count, const int *devices) {
    const int device_count = int(std::set<int>(devices, devices + count).size());
    comm.ranks_share_gpu = device_count < count;
    if (comm.ranks_share_gpu && device_count > 1) throw_error("the devices must be all different, or all the same");
    if (comm.ranks_share_gpu && count > MAX_RANKS_PER_GPU) {
        throw_error("one GPU can play ", MAX_RANKS_PER_GPU, " ranks, and the group has ", count);
    }
    for (int i = 0; i < count; i++) {
        LocalRank &rank = comm.local_ranks.emplace_back();
        rank.position = first_position + i;
        rank.device = devices[i];
        for (const Band *band : comm.bands()) {
            const Program program = decode_embedded(band->programs[rank.position].apart);
            rank.peers.insert(program.peers.begin(), program.peers.end());
            for (const Stage &stage : program.stages) {
                for (const Send &send : stage.sends) rank.receivers.insert(send.receiver);
                for (const Receive &receive : stage.receives) rank.senders.insert(receive.sender);
            }
        }
    }
}

// Blackwell's links are twice as fast as Hopper's, and need twice the threads to fill them.
inline uint32_t wanted_lanes(int device) {
    const char *setting = getenv("KANGA_LANES");
    if (setting && *setting) {
        char *end;
        const long lanes = strtol(setting, &end, 10);
        if (*end || lanes < 1 || lanes > 1024) throw_error("KANGA_LANES is ", setting, ", and must be from 1 to 1024");
        return uint32_t(lanes);
    }
    if (KANGA_LANES > 0) return KANGA_LANES;
    int major = 0;
    KANGA_CALL(cudaDeviceGetAttribute, &major, cudaDevAttrComputeCapabilityMajor, device);
    return major == 10 ? 64 : 32;
}

// Thread blocks wait for each other, so all must be resident at once. `device` must be the current one.
inline uint32_t resident_lanes(const kanga_cuda_comm &comm, int device) {
    int processors = 0;
    KANGA_CALL(cudaDeviceGetAttribute, &processors, cudaDevAttrMultiProcessorCount, device);
    // Every kernel is compiled so that one block fits on a processor. Across a network, two kernels run at once, and
    // NCCL's need room beside them.
    const int blocks = comm.needs_nccl() ? processors / 3 : processors;
    const int ranks = int(comm.ranks_per_gpu());
    if (blocks < ranks) throw_error("device ", device, " holds ", blocks, " blocks at once, and this needs ", ranks);
    return blocks / ranks;
}

// Works out the sizes of everything. It allocates nothing.
inline void lay_out(kanga_cuda_comm &comm) {
    comm.layout = layout_of(comm.size(), comm.bands());
    comm.inner_layout = comm.layout;
    uint64_t &inner_slot_bytes = comm.inner_layout.slot_bytes = 0;
    for (const Band *band : comm.bands()) {
        inner_slot_bytes = std::max(inner_slot_bytes, Layout::padded(band->inner_slots * slot_capacity(*band)));
        comm.staging_bytes = std::max(comm.staging_bytes, band->staging_buffers * staging_capacity(*band));
    }
    for (const LocalRank &rank : comm.local_ranks) {
        KANGA_CALL(cudaSetDevice, rank.device);
        comm.lanes = std::min({comm.lanes, wanted_lanes(rank.device), resident_lanes(comm, rank.device)});
    }
}

inline uint64_t arena_bytes(const kanga_cuda_comm &comm) {
    const uint64_t bytes = comm.staging_start() + 2 * comm.staging_bytes;
    // An IPC handle shares whole pages, so nothing else may lie in ours.
    constexpr uint64_t IPC_PAGE_BYTES = 2 << 20;
    return comm.has_all_ranks() ? bytes : round_up(bytes, IPC_PAGE_BYTES);
}

// Counters and flags must start at 0. Slots are written before they are read.
inline void clear_arena(const kanga_cuda_comm &comm, char *arena) {
    with_own_stream([&](cudaStream_t stream) {
        KANGA_CALL(cudaMemsetAsync, arena, 0, comm.layout.lane(0), stream);
        const auto clear_lanes = [&](const Layout &layout, uint64_t offset) {
            for (uint32_t lane = 0; lane < comm.lanes; lane++) {
                char *start = arena + offset + layout.lane(lane);
                KANGA_CALL(cudaMemsetAsync, start, 0, layout.half(0) + layout.slots(), stream);
                KANGA_CALL(cudaMemsetAsync, start + layout.half(1), 0, layout.slots(), stream);
            }
        };
        clear_lanes(comm.layout, 0);
        if (comm.needs_nccl()) clear_lanes(comm.inner_layout, comm.inner_lanes_offset());
    });
}

// A rank that has an arena already keeps it.
inline void allocate(kanga_cuda_comm &comm) {
    const size_t host_bytes = (1 + comm.local_ranks.size()) * sizeof(uint64_t);
    void *memory = nullptr;
    KANGA_CALL(cudaHostAlloc, &memory, host_bytes, cudaHostAllocPortable | cudaHostAllocMapped);
    comm.host_words = static_cast<uint64_t *>(memset(memory, 0, host_bytes));
    for (LocalRank &rank : comm.local_ranks) {
        KANGA_CALL(cudaSetDevice, rank.device);
        if (!rank.arena) {
            KANGA_CALL(cudaMalloc, &memory, arena_bytes(comm));
            rank.arena = static_cast<char *>(memory);
        }
    }
}

}  // namespace kanga
