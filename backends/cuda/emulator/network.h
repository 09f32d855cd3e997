// What NCCL does on a stream, at its least obliging.
//
// Nothing is buffered, so a group holds up its stream until all its messages have been taken. Ranks that disagree on a
// length wait until they are aborted.

// The values are the real ones.
enum ncclResult_t {
    ncclSuccess = 0,
    ncclSystemError = 2,
    ncclInvalidArgument = 4,
    ncclInvalidUsage = 5,
    ncclRemoteError = 6,
    ncclInProgress = 7,
};
enum ncclDataType_t {
    ncclUint8 = 1,
    ncclInt32 = 2,
    ncclUint64 = 5,
    ncclFloat32 = 7,
    ncclBfloat16 = 9,
    ncclNumTypes = 12
};
enum ncclRedOp_t { ncclSum = 0, ncclMax = 2, ncclMaxRedOp = 0x7fffffff };

namespace emulator {

// An offer is a send that its stream has reached.
struct Offer {
    const void *data;
    size_t bytes;
    bool is_taken;
};

// A channel leads from one rank to another.
struct Channel {
    std::deque<std::shared_ptr<Offer>> offers;
    bool has_sender = false;
    bool has_receiver = false;
};

enum class Pattern { all_reduce, reduce, reduce_scatter, all_gather, broadcast, all_to_all };

struct CollectiveCall {
    Pattern pattern;
    const void *in;
    void *out;
    size_t count;
    ncclDataType_t type;
    ncclRedOp_t op;
    int root;

    auto signature() const { return std::tuple(pattern, count, type, op, root); }
};

// The ranks meet here for one collective.
struct Meeting {
    std::map<int, std::vector<char>> inputs;
    CollectiveCall first_call;
    bool calls_differ = false;
    int departed = 0;
};

// This is what the ranks of one NCCL communicator share.
struct World {
    std::set<int> devices;
    std::map<std::pair<int, int>, Channel> channels;
    std::set<int> ranks_that_called_a_collective;
    std::map<long, Meeting> meetings;
    // For each split, this has the colour, the key and the rank of those that have come. The new worlds follow.
    std::map<long, std::set<std::tuple<int, int, int>>> splits;
    std::map<std::pair<long, int>, World *> children;
};

// This is work of the host's that needs other ranks, such as connecting.
struct Pending {
    std::function<bool()> is_ready;
    std::function<void()> finish;
};

struct Endpoint {
    World *world;
    int rank, size, device;
    bool is_blocking;
    bool is_closed = false;
    ncclResult_t error = ncclSuccess;
    std::deque<Pending> pending = {};
    long collectives_run = 0;
    long splits_made = 0;
};

struct Transfer {
    bool is_send;
    void *data;
    size_t bytes;
    Channel *channel;
};

inline size_t bytes_of(ncclDataType_t type) {
    constexpr size_t BYTES[ncclNumTypes] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
    return BYTES[type];
}

// Returns false if the communicator is aborted first.
template <class Done> bool await(const Endpoint &endpoint, Done is_done) {
    const IgnoreRaces guard;
    scheduler.park_until(endpoint.world, [&] { return endpoint.is_closed || is_done(); });
    return !endpoint.is_closed;
}

inline void take_offer(const Endpoint &endpoint, const Transfer &receive) {
    auto &offers = receive.channel->offers;
    if (!await(endpoint, [&] { return !offers.empty() && offers.front()->bytes == receive.bytes; })) return;
    Offer &offer = *offers.front();
    acquire(&offer);
    if (offer.bytes == 8 && (uintptr_t(offer.data) | uintptr_t(receive.data)) % 8 == 0) {
        // A kernel may be using such a word, as a failure word, at the same time.
        const uint64_t word = __atomic_load_n(static_cast<const uint64_t *>(offer.data), __ATOMIC_RELAXED);
        __atomic_store_n(static_cast<uint64_t *>(receive.data), word, __ATOMIC_RELAXED);
    } else {
        memcpy(receive.data, offer.data, offer.bytes);
    }
    release(&offer);
    const IgnoreRaces guard;
    offer.is_taken = true;
    offers.pop_front();
    scheduler.wake(endpoint.world);
}

inline void run_transfers(const Endpoint &endpoint, const std::vector<Transfer> &transfers) {
    std::vector<std::pair<Channel *, std::shared_ptr<Offer>>> own_offers;
    for (const Transfer &transfer : transfers) {
        const IgnoreRaces guard;
        if (!transfer.is_send || endpoint.is_closed) continue;
        const auto &offer = transfer.channel->offers.emplace_back(new Offer{transfer.data, transfer.bytes, false});
        own_offers.emplace_back(transfer.channel, offer);
        release(offer.get());
        scheduler.wake(endpoint.world);
    }
    for (const Transfer &transfer : transfers) {
        if (!transfer.is_send) take_offer(endpoint, transfer);
    }
    const IgnoreRaces guard;
    for (const auto &entry : own_offers) {
        if (!await(endpoint, [&] { return entry.second->is_taken; })) entry.first->offers.clear();
        acquire(entry.second.get());
    }
    // The offers must be freed while races are still ignored.
    std::vector<std::pair<Channel *, std::shared_ptr<Offer>>>().swap(own_offers);
}

template <class T> T read_element(const char *from) {
    T element;
    memcpy(&element, from, sizeof element);
    return element;
}

// This knows only the reductions that kanga and its tests ask for.
inline void reduce_element(const CollectiveCall &call, char *total, const char *next) {
    const auto keep = [&](auto element) { memcpy(total, &element, sizeof element); };
    const auto bf16 = [](const char *from) {
        const uint32_t bits = uint32_t(read_element<uint16_t>(from)) << 16;
        return read_element<float>(reinterpret_cast<const char *>(&bits));
    };
    if (call.type == ncclUint64 && call.op == ncclMax) {
        keep(std::max(read_element<uint64_t>(total), read_element<uint64_t>(next)));
    } else if (call.type == ncclInt32 && call.op == ncclSum) {
        keep(read_element<uint32_t>(total) + read_element<uint32_t>(next));
    } else if (call.type == ncclFloat32 && call.op == ncclSum) {
        keep(read_element<float>(total) + read_element<float>(next));
    } else if (call.type == ncclBfloat16 && call.op == ncclSum) {
        keep(kanga::to_bf16(bf16(total) + bf16(next)));
    } else {
        crash("the emulated NCCL lacks this reduction");
    }
}

inline std::vector<char> output_of(const CollectiveCall &call, Meeting &meeting, int rank, int size) {
    const size_t block = call.count * bytes_of(call.type);
    const bool takes_own_block = call.pattern == Pattern::reduce_scatter || call.pattern == Pattern::all_to_all;
    const bool concatenates = call.pattern == Pattern::all_gather || call.pattern == Pattern::all_to_all;
    if (call.pattern == Pattern::broadcast) return meeting.inputs[call.root];
    std::vector<char> output;
    if (call.pattern == Pattern::reduce && rank != call.root) return output;
    for (int source = 0; source < size; source++) {
        const char *input = meeting.inputs[source].data() + (takes_own_block ? rank * block : 0);
        if (concatenates || source == 0) {
            output.insert(output.end(), input, input + block);
            continue;
        }
        for (size_t at = 0; at < block; at += bytes_of(call.type)) reduce_element(call, &output[at], input + at);
    }
    return output;
}

inline void run_collective(Endpoint &endpoint, const CollectiveCall &call, Stream &stream) {
    size_t bytes = call.count * bytes_of(call.type);
    if (call.pattern == Pattern::reduce_scatter || call.pattern == Pattern::all_to_all) bytes *= endpoint.size;
    if (call.pattern == Pattern::broadcast && endpoint.rank != call.root) bytes = 0;
    const char *in = static_cast<const char *>(call.in);
    // The caller's buffers are accessed in ThreadSanitizer's sight, and the meeting is not.
    std::vector<char> data(in, in + bytes);
    {
        const IgnoreRaces guard;
        const long number = endpoint.collectives_run++;
        Meeting &meeting = endpoint.world->meetings[number];
        if (meeting.inputs.empty()) meeting.first_call = call;
        meeting.calls_differ |= meeting.first_call.signature() != call.signature();
        meeting.inputs[endpoint.rank] = std::vector<char>(data.begin(), data.end());
        // Hosts meet by an all-gather, so that alone orders what the ranks did before and after it.
        if (call.pattern == Pattern::all_gather) release(endpoint.world);
        scheduler.wake(endpoint.world);
        const auto have_all_come = [&] { return int(meeting.inputs.size()) == endpoint.size && !meeting.calls_differ; };
        if (!await(endpoint, have_all_come)) return;
        if (call.pattern == Pattern::all_gather) acquire(endpoint.world);
        data = output_of(call, meeting, endpoint.rank, endpoint.size);
        if (++meeting.departed == endpoint.size) endpoint.world->meetings.erase(number);
        stream.microseconds += machine.nccl_microseconds(std::max(bytes, data.size()));
    }
    if (!data.empty()) memcpy(call.out, data.data(), data.size());
}

}  // namespace emulator
