// ---- The first failure of a communicator, which its kernels and its host both can record. ----

namespace kanga {

inline uint64_t first_failure(const kanga_cuda_comm &comm) {
    return __atomic_load_n(comm.host_words, __ATOMIC_RELAXED);
}

// Waiting kernels poll the host's word, and so does the watchdog. An earlier failure in it is kept.
inline void record_failure(const kanga_cuda_comm &comm, Cause cause, const LocalRank &finder) {
    uint64_t no_failure = 0;
    const uint64_t failure = failure_word(cause, finder.position, 0);
    __atomic_compare_exchange_n(comm.host_words, &no_failure, failure, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

inline void abort_calls(const kanga_cuda_comm &comm) { record_failure(comm, Cause::aborted, comm.local_ranks[0]); }

inline void check_health(const kanga_cuda_comm &comm) {
    const uint64_t failure = first_failure(comm);
    if (failure == 0) return;
    const int finder = uint16_t(failure >> 16);
    const int peer = uint16_t(failure);
    switch (Cause(failure >> 32)) {
        case Cause::aborted: throw_error("position ", finder, " was aborted");
        case Cause::timeout: throw_error("position ", finder, " timed out waiting for position ", peer);
        case Cause::network_timeout: throw_error("position ", finder, " timed out waiting for the network");
        case Cause::counts_differ:
            throw_error("positions ", finder, " and ", peer, " made one call with different counts",
                        comm.kernels.element_bytes == 0 ? ", types, operators or collectives" : "");
        case Cause::network_error: break;
    }
    const std::lock_guard<Mutex> lock(comm.network_mutex);
    throw_error("NCCL failed at position ", finder, comm.network_error.empty() ? "" : ": ", comm.network_error);
}

}  // namespace kanga
