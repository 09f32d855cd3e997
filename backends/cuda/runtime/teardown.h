// ---- How a communicator is destroyed. ----

namespace kanga {

// The watchdog is still at work here, so that a call which is stuck ends with its timeout.
inline void finish_kernels(const kanga_cuda_comm &comm) {
    for (const LocalRank &rank : comm.local_ranks) {
        if (!rank.arena) continue;
        KANGA_CALL(cudaSetDevice, rank.device);
        synchronize_device();
    }
}

inline void stop_watchdog(kanga_cuda_comm &comm) {
    comm.is_closing = true;
    if (comm.watchdog) comm.watchdog->join();
    comm.watchdog.reset();
}

inline void close_peers_arenas(const kanga_cuda_comm &comm) {
    for (const LocalRank &rank : comm.local_ranks) {
        for (void *arena : rank.opened_arenas) KANGA_CALL(cudaIpcCloseMemHandle, arena);
    }
}

// Frees all but the arenas. NCCL's orderly end may wait for the peers, so it needs them to be there.
inline void free_private_parts(kanga_cuda_comm &comm, [[maybe_unused]] bool are_peers_there, FirstError &errors) {
#if KANGA_NCCL
    errors.attempt([&] { close_nccl(comm, !are_peers_there || first_failure(comm) != 0); });
#endif
    for (const LocalRank &rank : comm.local_ranks) {
#if KANGA_NCCL
        if (rank.network_stream) errors.attempt([&] { KANGA_CALL(cudaStreamDestroy, rank.network_stream); });
        for (const cudaEvent_t event : {rank.forked, rank.delivered[0], rank.delivered[1]}) {
            if (event) errors.attempt([&] { KANGA_CALL(cudaEventDestroy, event); });
        }
#endif
        if (rank.words) errors.attempt([&] { KANGA_CALL(cudaFree, rank.words); });
    }
    errors.attempt([&] { KANGA_CALL(cudaFreeHost, comm.host_words); });
}

// `meet_peers` returns whether every peer is known to have let go of the arena.
template <class MeetPeers> void release(kanga_cuda_comm &comm, MeetPeers meet_peers) {
    if (!comm.host_words) return;
    FirstError errors;
    const bool is_idle = errors.attempt([&] { finish_kernels(comm); });
    if (!is_idle) abort_calls(comm);
    stop_watchdog(comm);
    const bool has_let_go = is_idle && errors.attempt([&] { close_peers_arenas(comm); });
    bool are_peers_done = !comm.is_arena_published;
    if (comm.is_arena_published) errors.attempt([&] { are_peers_done = meet_peers(); });
    // Memory that a kernel may still be using stays allocated.
    if (!has_let_go) return errors.report();

    free_private_parts(comm, are_peers_done, errors);
    for (const LocalRank &rank : comm.local_ranks) {
        if (rank.arena && are_peers_done) errors.attempt([&] { KANGA_CALL(cudaFree, rank.arena); });
    }
    errors.report();
}

// Work that is only done in part leaves the ranks out of step, so an error in it ends the communicator.
template <class Work> void finish_or_abort(kanga_cuda_comm &comm, Work work) {
    const DeviceGuard guard;
    try {
        work();
    } catch (...) {
        abort_calls(comm);
        throw;
    }
}

}  // namespace kanga
