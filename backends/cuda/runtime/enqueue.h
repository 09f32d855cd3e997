// ---- Puts a call on its streams. This only enqueues work, so it can be captured in a graph. ----
//
// Within a node, a call is one kernel. Across a network it is cut into rounds. The first and the last kernel of each
// round run on the caller's stream, and all that lies between them on another. So the network carries one round while
// the links of the node work on the rounds before and after it.
//
//     caller's stream    first 0 | first 1 |          | last 0 | first 2 |   | last 1 |        | last 2
//     network's stream   agree   | messages of round 0 | messages of round 1 | messages of round 2 |
//
// Every rank enqueues the same parts in the same order, and a part waits only for earlier ones and for itself at other
// ranks. So nothing deadlocks, even on a GPU that runs the two streams one after the other.

namespace kanga {

inline void check_streams(const kanga_cuda_comm &comm, const cudaStream_t *streams) {
    for (size_t local = 0; local < comm.local_ranks.size(); local++) {
        if (comm.ranks_share_gpu && streams[local] != streams[0]) {
            throw_error("positions that share a GPU must share a stream");
        }
    }
}

// All ranks are local here, so a position is also a local index.
inline void enqueue_on_one_gpu(const Call &call, const cudaStream_t *streams) {
    const std::vector<LocalRank> &ranks = call.comm.local_ranks;
    for (uint64_t round = 0; round < call.rounds(); round++) {
        for (size_t stage = 0; stage < call.stages(); stage++) {
            call.launch_kernels({round, stage}, streams);
            for (const LocalRank &rank : ranks) {
                for (const Send &send : call.loaded(rank.position, stage).sends) {
                    const char *from = rank.arena + call.offset_of_buffer(send.buffer);
                    char *to = ranks[send.receiver].arena + call.offset_of_buffer(send.receivers_buffer);
                    call.for_each_plane(send, round, [&](uint64_t offset, size_t bytes) {
                        KANGA_CALL(cudaMemcpyAsync, to + offset, from + offset, bytes, cudaMemcpyDeviceToDevice,
                                   streams[0]);
                    });
                }
            }
        }
    }
}

#if KANGA_NCCL
class Pipeline {
  public:
    Pipeline(const Call &call, const cudaStream_t *callers_streams)
        : call(call), ranks(call.comm.local_ranks), callers_streams(callers_streams) {
        for (const LocalRank &rank : ranks) network_streams.push_back(rank.network_stream);
    }

    void enqueue() const {
        agree_on_the_call();
        // Even a band that sends no message must hear whether the other ranks are in the same one.
        if (call.stages() == 1) {
            mark_delivery(0);
            return finish(0);
        }
        for (uint64_t round = 0; round < call.rounds(); round++) {
            call.launch_kernels({round, 0}, callers_streams);
            fork();
            for (size_t stage = 0; stage + 1 < call.stages(); stage++) {
                if (stage > 0) call.launch_kernels({round, stage}, network_streams.data());
                move_messages({round, stage});
            }
            mark_delivery(round);
            if (round > 0) finish(round - 1);
        }
        finish(call.rounds() - 1);
    }

  private:
    const Call &call;
    const std::vector<LocalRank> &ranks;
    const cudaStream_t *callers_streams;
    std::vector<cudaStream_t> network_streams;

    void agree_on_the_call() const {
        fork();
        call.launch_single_threads(call.comm.announce_call, network_streams.data());
        call_nccl(call.comm, [&] {
            for (const LocalRank &rank : ranks) enqueue_agreement(rank);
        });
        call.launch_single_threads(call.comm.compare_calls, network_streams.data());
    }

    // Makes the network's stream wait for all that is on the caller's so far. The default stream is that of the current
    // device, so the device must be set.
    void fork() const {
        for (size_t local = 0; local < ranks.size(); local++) {
            KANGA_CALL(cudaSetDevice, ranks[local].device);
            KANGA_CALL(cudaEventRecord, ranks[local].forked, callers_streams[local]);
            KANGA_CALL(cudaStreamWaitEvent, network_streams[local], ranks[local].forked, 0);
        }
    }

    void mark_delivery(uint64_t round) const {
        for (const LocalRank &rank : ranks) KANGA_CALL(cudaEventRecord, rank.delivered[round % 2], rank.network_stream);
    }

    void finish(uint64_t round) const {
        for (size_t local = 0; local < ranks.size(); local++) {
            KANGA_CALL(cudaSetDevice, ranks[local].device);
            KANGA_CALL(cudaStreamWaitEvent, callers_streams[local], ranks[local].delivered[round % 2], 0);
        }
        call.launch_kernels({round, call.stages() - 1}, callers_streams);
    }

    void move_messages(Part part) const {
        call_nccl(call.comm, [&] {
            for (size_t local = 0; local < ranks.size(); local++) {
                const LocalRank &rank = ranks[local];
                const LoadedStage &stage = call.loaded(local, part.stage);
                for (const Send &send : stage.sends) {
                    const char *buffer = rank.arena + call.offset_of_buffer(send.buffer);
                    call.for_each_plane(send, part.round, [&](uint64_t offset, size_t bytes) {
                        KANGA_CALL(ncclSend, buffer + offset, bytes, ncclUint8, int(send.receiver), rank.nccl,
                                   rank.network_stream);
                    });
                }
                for (const Receive &receive : stage.receives) {
                    char *buffer = rank.arena + call.offset_of_buffer(receive.buffer);
                    call.for_each_plane(receive, part.round, [&](uint64_t offset, size_t bytes) {
                        KANGA_CALL(ncclRecv, buffer + offset, bytes, ncclUint8, int(receive.sender), rank.nccl,
                                   rank.network_stream);
                    });
                }
                enqueue_notices(call.comm, rank, stage.receivers, stage.senders);
            }
        });
    }
};
#endif

inline void enqueue(const Call &call, const cudaStream_t *streams) {
    if (call.comm.ranks_share_gpu) return enqueue_on_one_gpu(call, streams);
#if KANGA_NCCL
    if (call.comm.needs_nccl()) return Pipeline(call, streams).enqueue();
#endif
    // Without NCCL, connecting has already refused a schedule that needs it.
    call.launch_kernels({0, 0}, streams);
}

}  // namespace kanga
