// The calls of NCCL. They crash on what its manual forbids.
//
// The first message between two ranks, and the first collective, must connect, so they wait on the host until the other
// ranks have made theirs. A communicator that does not block leaves all its work pending until it is asked for its
// state.

struct ncclUniqueId {
    char bytes[128];
};

// These are the fields that every release since 2.14 starts with.
struct ncclConfig_t {
    size_t size;
    unsigned magic, version;
    int blocking;
};
#define NCCL_CONFIG_INITIALIZER {sizeof(ncclConfig_t), 0xcafebeef, 21400, 1}

namespace emulator {

struct WorkOfRank {
    cudaStream_t stream = nullptr;
    std::vector<CollectiveCall> collectives;
    std::vector<Transfer> transfers;
};

// This is what a thread has issued since its outermost ncclGroupStart.
struct OpenGroup {
    int depth = 0;
    bool has_failed = false;
    // These are in the order of their first use, so that a run does not depend on addresses.
    std::vector<Endpoint *> endpoints;
    std::map<Endpoint *, WorkOfRank> work;
    std::vector<int> devices_to_drain;

    void add(Endpoint *endpoint) {
        if (std::count(endpoints.begin(), endpoints.end(), endpoint) == 0) endpoints.push_back(endpoint);
    }
};

struct Network {
    std::deque<World> worlds;
    std::deque<Endpoint> endpoints;
    std::map<Fiber *, OpenGroup> open_groups;

    Endpoint *join(World *world, int rank, int size, int device, bool is_blocking) {
        if (!world->devices.insert(device).second) crash("NCCL takes each GPU only once");
        scheduler.wake(this);
        return &endpoints.emplace_back(Endpoint{world, rank, size, device, is_blocking});
    }
};
inline Network &network = *new Network;

// Returns whether nothing is pending any more.
inline bool make_progress(Endpoint &endpoint) {
    while (!endpoint.pending.empty() && endpoint.pending.front().is_ready()) {
        const Pending next = endpoint.pending.front();
        endpoint.pending.pop_front();
        next.finish();
    }
    return endpoint.pending.empty();
}

inline Pending launch_of(Endpoint *endpoint, const WorkOfRank &work) {
    const auto is_connected = [endpoint, work] {
        for (const Transfer &transfer : work.transfers) {
            if (!transfer.channel->has_sender || !transfer.channel->has_receiver) return false;
        }
        return work.collectives.empty() ||
               int(endpoint->world->ranks_that_called_a_collective.size()) == endpoint->size;
    };
    const auto run = [endpoint, work](Stream &stream) {
        const auto count_running = [&](int change) {
            const IgnoreRaces guard;
            machine.running_groups[stream.device] += change;
        };
        count_running(1);
        for (const CollectiveCall &call : work.collectives) run_collective(*endpoint, call, stream);
        run_transfers(*endpoint, work.transfers);
        count_running(-1);
    };
    const auto launch = [work, run] {
        machine.nccl_groups_launched++;
        work.stream->enqueue_call(run);
    };
    return {is_connected, launch};
}

inline ncclResult_t end_group() {
    const auto found = network.open_groups.find(scheduler.current);
    if (found == network.open_groups.end()) return ncclInvalidUsage;
    if (--found->second.depth > 0) return ncclSuccess;
    const OpenGroup group = std::move(network.open_groups.extract(found).mapped());
    // An abort frees memory, and so waits for all that runs on its device, whichever communicator that belongs to.
    for (const int device : group.devices_to_drain) synchronize(device);
    // After an error, nothing of the group is enqueued.
    if (group.has_failed) return ncclInvalidUsage;
    ncclResult_t result = ncclSuccess;
    scheduler.wake(&network);
    for (Endpoint *endpoint : group.endpoints) {
        if (group.work.count(endpoint)) endpoint->pending.push_back(launch_of(endpoint, group.work.at(endpoint)));
        if (endpoint->is_blocking) {
            scheduler.park_until(&network, [&] { return make_progress(*endpoint); });
        } else {
            result = ncclInProgress;
        }
    }
    return result;
}

// Runs the body of a call in a group, unless a test wants the call to fail. A failure spoils the group.
template <class Body> ncclResult_t network_call(Body body) {
    const IgnoreRaces guard;
    OpenGroup &group = network.open_groups[scheduler.current];
    group.depth++;
    const ncclResult_t result = machine.next_call_fails() ? ncclSystemError : body(group);
    group.has_failed |= result != ncclSuccess;
    const ncclResult_t result_of_group = end_group();
    return result != ncclSuccess ? result : result_of_group;
}

inline void check_usable(const Endpoint *endpoint) {
    if (!endpoint || endpoint->is_closed) crash("a communicator of NCCL was used after its end");
    if (!endpoint->pending.empty()) crash("a communicator of NCCL was used while it was in progress");
}

inline WorkOfRank &work_of(OpenGroup &group, Endpoint *endpoint, cudaStream_t stream) {
    check_usable(endpoint);
    if (stream->device != endpoint->device) crash("NCCL was given the stream of another device");
    group.add(endpoint);
    WorkOfRank &work = group.work[endpoint];
    if (work.stream && work.stream != stream) crash("the emulated NCCL takes one stream for each rank in a group");
    work.stream = stream;
    return work;
}

inline ncclResult_t issue(bool is_send, void *data, size_t bytes, int peer, Endpoint *endpoint, cudaStream_t stream) {
    return network_call([&](OpenGroup &group) {
        WorkOfRank &work = work_of(group, endpoint, stream);
        if (peer < 0 || peer >= endpoint->size) return ncclInvalidArgument;
        const int rank = endpoint->rank;
        Channel &channel = endpoint->world->channels[is_send ? std::pair(rank, peer) : std::pair(peer, rank)];
        (is_send ? channel.has_sender : channel.has_receiver) = true;
        machine.longest_message = std::max(machine.longest_message, bytes);
        work.transfers.push_back({is_send, data, bytes, &channel});
        return ncclSuccess;
    });
}

inline ncclResult_t issue(CollectiveCall call, Endpoint *endpoint, cudaStream_t stream) {
    return network_call([&](OpenGroup &group) {
        if (!endpoint || call.root < 0 || call.root >= endpoint->size) return ncclInvalidArgument;
        work_of(group, endpoint, stream).collectives.push_back(call);
        endpoint->world->ranks_that_called_a_collective.insert(endpoint->rank);
        return ncclSuccess;
    });
}

inline bool blocks(const ncclConfig_t *config, bool by_default) {
    if (!config) return by_default;
    if (config->magic != 0xcafebeef || config->size < sizeof *config) crash("NCCL's configuration is not initialised");
    return config->blocking != 0;
}

}  // namespace emulator

using ncclComm_t = emulator::Endpoint *;

inline const char *ncclGetErrorString(ncclResult_t result) {
    if (result == ncclRemoteError) return "a remote process exited";
    return result == ncclSystemError ? "a planted error" : "invalid usage";
}

// All emulated processes share one address space, so an id can simply hold the address of its world.
inline ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    return emulator::network_call([&](emulator::OpenGroup &) {
        const emulator::World *world = &emulator::network.worlds.emplace_back();
        *id = {};
        memcpy(id, &world, sizeof world);
        return ncclSuccess;
    });
}

inline ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int size, ncclUniqueId id, int rank,
                                           ncclConfig_t *config) {
    using namespace emulator;
    return network_call([&](OpenGroup &group) {
        World *world;
        memcpy(&world, &id, sizeof world);
        *comm = network.join(world, rank, size, current_device(), blocks(config, true));
        (*comm)->pending.push_back({[=] { return int(world->devices.size()) == size; }, [] {}});
        group.add(*comm);
        return ncclSuccess;
    });
}

// As in NCCL, the new communicator is written only when the split has finished.
inline ncclResult_t ncclCommSplit(ncclComm_t parent, int colour, int key, ncclComm_t *child, ncclConfig_t *config) {
    using namespace emulator;
    return network_call([&](OpenGroup &group) {
        check_usable(parent);
        *child = nullptr;
        const long number = parent->splits_made++;
        auto &members = parent->world->splits[number];
        members.insert({colour, key, parent->rank});
        const bool is_blocking = blocks(config, parent->is_blocking);
        const auto finish = [=, &members] {
            if (colour < 0) return;
            const auto first = members.lower_bound({colour, INT32_MIN, 0});
            const int rank = int(std::distance(first, members.find({colour, key, parent->rank})));
            const int size = int(std::distance(first, members.lower_bound({colour + 1, INT32_MIN, 0})));
            World *&world = parent->world->children[{number, colour}];
            if (!world) world = &network.worlds.emplace_back();
            *child = network.join(world, rank, size, parent->device, is_blocking);
        };
        parent->pending.push_back({[=, &members] { return int(members.size()) == parent->size; }, finish});
        group.add(parent);
        return ncclSuccess;
    });
}

inline ncclResult_t ncclSend(const void *data, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                             cudaStream_t stream) {
    return emulator::issue(true, const_cast<void *>(data), count * emulator::bytes_of(type), peer, comm, stream);
}

inline ncclResult_t ncclRecv(void *data, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                             cudaStream_t stream) {
    return emulator::issue(false, data, count * emulator::bytes_of(type), peer, comm, stream);
}

inline ncclResult_t ncclAllReduce(const void *in, void *out, size_t count, ncclDataType_t type, ncclRedOp_t op,
                                  ncclComm_t comm, cudaStream_t stream) {
    return emulator::issue({emulator::Pattern::all_reduce, in, out, count, type, op, 0}, comm, stream);
}

inline ncclResult_t ncclGroupStart() {
    using namespace emulator;
    const IgnoreRaces guard;
    if (machine.next_call_fails()) return ncclSystemError;
    network.open_groups[scheduler.current].depth++;
    return ncclSuccess;
}

inline ncclResult_t ncclGroupEnd() {
    using namespace emulator;
    const IgnoreRaces guard;
    if (!machine.next_call_fails()) return end_group();
    network.open_groups[scheduler.current].has_failed = true;
    network.open_groups[scheduler.current].depth = 1;
    end_group();
    return ncclSystemError;
}

inline ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state) {
    using namespace emulator;
    const IgnoreRaces guard;
    if (comm->is_closed) crash("a communicator of NCCL was used after its end");
    *state = make_progress(*comm) ? comm->error : ncclInProgress;
    return ncclSuccess;
}

inline ncclResult_t ncclCommAbort(ncclComm_t comm) {
    using namespace emulator;
    return network_call([&](OpenGroup &group) {
        if (comm->is_closed) crash("a communicator of NCCL was ended twice");
        comm->is_closed = true;
        comm->pending.clear();
        scheduler.wake(comm->world);
        group.devices_to_drain.push_back(comm->device);
        return ncclSuccess;
    });
}

// Whatever is still in flight then goes wrong, which shows up a communicator that is destroyed too early.
inline ncclResult_t ncclCommDestroy(ncclComm_t comm) { return ncclCommAbort(comm); }
