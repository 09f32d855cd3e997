// ---- NCCL, which carries the messages. No call of it blocks, and a watchdog ends every wait for it. ----
//
// Each communicator has a watchdog thread of its own, and only that aborts NCCL. An abort can wait for the kernels of
// another communicator that is stuck, so two of them must never be made in turn by one thread.

#if KANGA_NCCL
namespace kanga {

// Returns whether NCCL has finished what the host last asked of it. The mutex must be held.
inline bool poll_nccl(kanga_cuda_comm &comm) {
    bool is_ready = true;
    for (const LocalRank &rank : comm.local_ranks) {
        if (!rank.nccl) continue;
        ncclResult_t state = ncclSuccess;
        const ncclResult_t result = ncclCommGetAsyncError(rank.nccl, &state);
        if (result != ncclSuccess) state = result;
        if (state == ncclSuccess) continue;
        is_ready = false;
        if (state == ncclInProgress) continue;
        if (comm.network_error.empty()) comm.network_error = ncclGetErrorString(state);
        record_failure(comm, Cause::network_error, rank);
    }
    return is_ready;
}

// Throws if the communicator fails, or if the timeout passes, before `is_done`.
template <class Done> void await_on_host(kanga_cuda_comm &comm, Done is_done) {
    constexpr uint64_t SPINNING_NANOSECONDS = 2000000;
    const uint64_t start = host_nanoseconds();
    while (!is_done()) {
        const uint64_t waited = host_nanoseconds() - start;
        if (waited > comm.timeout_nanoseconds) record_failure(comm, Cause::network_timeout, comm.local_ranks[0]);
        check_health(comm);
        if (waited < SPINNING_NANOSECONDS) {
            yield_thread();
        } else {
            sleep_milliseconds(1);
        }
    }
}

// Makes `calls` as one group, and returns once NCCL has put them on their streams. After a failure it makes none, since
// the watchdog may have aborted NCCL. The failure is then reported by the next function of the API.
template <class Calls> void call_nccl(kanga_cuda_comm &comm, Calls calls) {
    {
        const std::lock_guard<Mutex> lock(comm.network_mutex);
        if (first_failure(comm) != 0) return;
        in_nccl_group(calls);
    }
    await_on_host(comm, [&] {
        const std::lock_guard<Mutex> lock(comm.network_mutex);
        return poll_nccl(comm);
    });
}

// NCCL's abort makes its kernels give up. Those of all local ranks must go together.
inline void close_nccl(kanga_cuda_comm &comm, bool must_abort) {
    std::vector<ncclComm_t> open;
    {
        const std::lock_guard<Mutex> lock(comm.network_mutex);
        for (LocalRank &rank : comm.local_ranks) {
            if (rank.nccl) open.push_back(std::exchange(rank.nccl, nullptr));
        }
    }
    if (open.empty()) return;
    FirstError errors;
    const bool is_in_group = errors.attempt([] { check(ncclGroupStart(), "ncclGroupStart"); });
    for (const ncclComm_t nccl : open) {
        errors.attempt([&] { must_abort ? KANGA_CALL(ncclCommAbort, nccl) : KANGA_CALL(ncclCommDestroy, nccl); });
    }
    if (is_in_group) errors.attempt([] { check(ncclGroupEnd(), "ncclGroupEnd"); });
    errors.report();
}

// NCCL's kernels have no timeout. So this watches the progress that our own kernels report, in graphs too.
inline void watch(kanga_cuda_comm &comm) {
    constexpr int POLL_MILLISECONDS = 10;
    struct Sighting {
        uint64_t progress = 0;
        uint64_t since = 0;
    };
    std::vector<Sighting> sightings(comm.local_ranks.size());
    while (first_failure(comm) == 0) {
        if (comm.is_closing) return;
        sleep_milliseconds(POLL_MILLISECONDS);
        const uint64_t now = host_nanoseconds();
        // A kernel that waits for a peer can name it, so it gets to time out first.
        const uint64_t limit = comm.timeout_nanoseconds + comm.timeout_nanoseconds / 4 + 1000000000;
        for (size_t local = 0; local < sightings.size(); local++) {
            const uint64_t progress = __atomic_load_n(comm.host_words + 1 + local, __ATOMIC_RELAXED);
            if (progress == 0 || progress != sightings[local].progress) sightings[local] = {progress, now};
            if (now - sightings[local].since > limit) {
                record_failure(comm, Cause::network_timeout, comm.local_ranks[local]);
            }
        }
        const std::lock_guard<Mutex> lock(comm.network_mutex);
        poll_nccl(comm);
    }
    // NCCL would otherwise leave this thread with a context on device 0. The failure that led here is the one to
    // report, so any from now on is dropped.
    cudaSetDevice(comm.local_ranks[0].device);
    error_of([&] { close_nccl(comm, true); });
}

inline void enqueue_agreement(const LocalRank &rank) {
    char *words = rank.arena + Layout::AGREEMENT;
    KANGA_CALL(ncclAllReduce, words, words, 2, ncclUint64, ncclMax, rank.nccl, rank.network_stream);
}

// A rank's failure word goes with its messages, so that no receiver takes for data what a failed rank has sent.
inline void enqueue_notices(const kanga_cuda_comm &comm, const LocalRank &rank, const std::set<uint32_t> &receivers,
                            const std::set<uint32_t> &senders) {
    for (const uint32_t receiver : receivers) {
        const char *failure = rank.arena + Layout::FAILURE;
        KANGA_CALL(ncclSend, failure, 1, ncclUint64, int(receiver), rank.nccl, rank.network_stream);
    }
    for (const uint32_t sender : senders) {
        char *notice = rank.arena + comm.layout.notice(sender);
        KANGA_CALL(ncclRecv, notice, 1, ncclUint64, int(sender), rank.nccl, rank.network_stream);
    }
}

// NCCL connects two ranks when they first exchange a message. That is done here, so that no call has to wait for it.
inline void connect_every_pair(kanga_cuda_comm &comm) {
    call_nccl(comm, [&] {
        for (const LocalRank &rank : comm.local_ranks) enqueue_agreement(rank);
    });
    call_nccl(comm, [&] {
        for (const LocalRank &rank : comm.local_ranks) enqueue_notices(comm, rank, rank.receivers, rank.senders);
    });
    for (const LocalRank &rank : comm.local_ranks) {
        await_on_host(comm, [&] {
            const cudaError_t state = cudaStreamQuery(rank.network_stream);
            // That a stream is busy is no error, and should not surface in the caller's own checks.
            if (state == cudaErrorNotReady) cudaGetLastError();
            if (state != cudaErrorNotReady) check(state, "cudaStreamQuery");
            return state == cudaSuccess;
        });
    }
    check_health(comm);
}

inline void create_network_streams(kanga_cuda_comm &comm) {
    for (LocalRank &rank : comm.local_ranks) {
        KANGA_CALL(cudaSetDevice, rank.device);
        KANGA_CALL(cudaStreamCreateWithFlags, &rank.network_stream, cudaStreamNonBlocking);
        for (cudaEvent_t *event : {&rank.forked, &rank.delivered[0], &rank.delivered[1]}) {
            KANGA_CALL(cudaEventCreateWithFlags, event, cudaEventDisableTiming);
        }
    }
}

inline void join_network(kanga_cuda_comm &comm, const ncclUniqueId &id) {
    comm.watchdog = std::make_unique<Thread>([&comm] { watch(comm); });
    call_nccl(comm, [&] {
        for (LocalRank &rank : comm.local_ranks) {
            ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
            config.blocking = 0;
            KANGA_CALL(cudaSetDevice, rank.device);
            KANGA_CALL(ncclCommInitRankConfig, &rank.nccl, comm.size(), id, rank.position, &config);
        }
    });
    connect_every_pair(comm);
}

}  // namespace kanga
#endif
