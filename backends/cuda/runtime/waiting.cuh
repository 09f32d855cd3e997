// ---- Waiting for peers, and giving up on them. ----

namespace kanga {

// This is a rank as one of its threads sees it. Its functions return false if the group has failed.
struct Rank {
    const Launch &launch;
    const RankArguments &arguments;

    // Polls `address`, which `peer` writes, until `is_ready`.
    template <class Ready> __device__ bool await(const void *address, uint32_t peer, Ready is_ready) const {
        uint64_t waiting_since = 0;
        for (uint32_t polls = 1; !is_ready(); polls++) {
            if (polls % POLLS_PER_CHECK == 0) {
                if (const uint64_t failure = find_failure(waiting_since, peer)) return fail(failure);
            }
            pause_on(address);
        }
        return true;
    }

    // Counters wrap, but peers are never far apart, so the sign of the difference decides.
    __device__ bool await_counter(const uint64_t *counter, uint32_t peer, uint64_t tick) const {
        return await(counter, peer, [&] { return int64_t(load_acquire(counter) - tick) >= 0; });
    }

    // Tells the host, the other lanes and the peers, who pass it on.
    __device__ bool fail(uint64_t failure) const {
        if (load_relaxed(launch.host_failure) == 0) store_relaxed(launch.host_failure, failure);
        store_relaxed(word_at(arguments.arena, Layout::FAILURE), failure);
#pragma unroll 1
        for (uint32_t i = 0; i < arguments.peer_count; i++) {
            store_relaxed(word_at(arguments.program[i].peer.arena, Layout::FAILURE), failure);
        }
        return false;
    }

    // Returns a failure that came before this kernel, or 0. The threads of a block share the search.
    __device__ uint64_t earlier_failure() const {
        uint64_t failure = threadIdx.x == 0 ? load_relaxed(word_at(arguments.arena, Layout::FAILURE)) : 0;
        if (!launch.host_progress) return failure;
        // Messages hold no data if the host has aborted NCCL, or if their sender had failed.
        if (threadIdx.x == 0 && failure == 0) failure = load_relaxed(launch.host_failure);
        for (uint32_t sender = threadIdx.x; sender < launch.layout.ranks && failure == 0; sender += blockDim.x) {
            failure = load_relaxed(word_at(arguments.arena, launch.layout.notice(sender)));
        }
        return failure;
    }

  private:
    // Returns a reason to stop waiting, or 0.
    __device__ uint64_t find_failure(uint64_t &waiting_since, uint32_t peer) const {
        if (const uint64_t from_peer = load_relaxed(word_at(arguments.arena, Layout::FAILURE))) return from_peer;
        if (const uint64_t from_host = load_relaxed(launch.host_failure)) return from_host;
        const uint64_t now = nanoseconds();
        if (waiting_since == 0 || now < waiting_since) waiting_since = now;
        const bool has_timed_out = now - waiting_since > launch.timeout_nanoseconds;
        return has_timed_out ? failure_word(Cause::timeout, arguments.position, peer) : 0;
    }
};

}  // namespace kanga
