// ---- Two kernels of one thread, around an all-reduce in which ranks compare their calls across a network. ----
//
// Ranks that differ in their counts would wait for messages that never come. This all-reduce has the same size in every
// call, so it finishes. It takes the maximum of two words, and finds the largest and the smallest signature.

#if KANGA_NCCL
namespace kanga {

__global__ void announce_call(const __grid_constant__ Launch launch) {
    const RankArguments &arguments = launch.ranks[0];
    uint64_t *words = word_at(arguments.arena, Layout::AGREEMENT);
    words[0] = launch.signature << 16 | arguments.position;
    words[1] = ~launch.signature << 16 | arguments.position;
    store_relaxed(launch.host_progress, nanoseconds() | 1);
}

__global__ void compare_calls(const __grid_constant__ Launch launch) {
    const Rank rank{launch, launch.ranks[0]};
    const uint64_t *words = word_at(rank.arguments.arena, Layout::AGREEMENT);
    const bool are_equal = words[0] >> 16 == ~words[1] >> 16;
    // If the host has aborted NCCL, the words mean nothing.
    if (are_equal || load_relaxed(launch.host_failure) != 0) return;
    rank.fail(failure_word(Cause::counts_differ, uint16_t(words[1]), uint16_t(words[0])));
}

}  // namespace kanga
#endif
