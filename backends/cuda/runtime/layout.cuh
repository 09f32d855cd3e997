// ---- What the host and the kernels share: a rank's memory, its loaded program, and the arguments of a launch. ----

namespace kanga {

enum class Op { copy, sum, prod, min, max, avg };

struct Average {
    uint32_t ranks;
    // If q is the least power of two that is at least `ranks`, these are 1 / q and ranks / q.
    float scale;
    float divisor;
};

// A protocol is the way in which a reader learns that data has arrived. The first three are NCCL's, and each has a
// kernel. A band whose schedule says nothing of protocols is `by_size`: ll if the call fits in one pass, or else
// simple.
enum class Protocol { simple, ll, ll128, by_size };

// Under ll128, data travels in lines. Eight threads move one, and its last 8 bytes are the flag.
constexpr uint32_t LINE_BYTES = 128;
constexpr uint32_t LINE_DATA_BYTES = 120;
constexpr uint32_t LINE_THREADS = 8;

#ifndef KANGA_EMULATED
constexpr uint32_t WARP_THREADS = 32;
// Under the simple protocol, a block has this many more threads, which only signal.
constexpr uint32_t SIGNAL_THREADS = WARP_THREADS;
#endif

// Lines are moved by whole warps.
template <Protocol protocol>
constexpr uint32_t WORKERS =
    protocol == Protocol::ll128 ? (KANGA_THREADS + WARP_THREADS - 1) / WARP_THREADS * WARP_THREADS : KANGA_THREADS;

template <Protocol protocol>
constexpr uint32_t BLOCK_THREADS = WORKERS<protocol> + (protocol == Protocol::simple ? SIGNAL_THREADS : 0);

// A thread block is a lane. It runs its rank's whole program in passes, each over one tile of every piece, and deals
// only with the lane of the same number on other ranks. A rank writes to its peers' arenas and reads only its own.
//
//     arena   | header | lane 0 | lane 1 | ... | staging buffers of even rounds | and of odd rounds |
//     header  | failure | agreement | a notice from each rank | a farewell from each rank |
//     lane    | pass number | a counter and two counts for each rank | half 0 | half 1 |
//     half    | cells of ll | cells of ll128 | slots |
//
// Each protocol has memory of its own, so a word that is read as a flag has never held data, whatever ran before.
//
// Passes alternate between the halves. No boundary depends on a call's size or band, and all that changes between
// calls lives in the arena, so a launch that was captured in a graph can be replayed.
struct Layout {
    uint32_t ranks;
    // These are the sizes of the three parts of a half. Each is a multiple of 256, which keeps lines aligned.
    uint64_t ll_bytes, ll128_bytes, slot_bytes;

    // These offsets count from the start of the arena.
    static constexpr uint64_t FAILURE = 0;
    static constexpr uint64_t AGREEMENT = 16;
    // A rank that sends messages sends its failure word with them, and that arrives here.
    __host__ __device__ uint64_t notice(uint32_t sender) const { return 32 + 8 * sender; }
    // A peer that will never write to this arena again may say so here.
    __host__ __device__ uint64_t farewell(uint32_t peer) const { return notice(ranks) + 8 * peer; }
    __host__ __device__ uint64_t lane(uint32_t index) const { return padded(farewell(ranks)) + index * half(2); }

    // These count from the start of a lane.
    static constexpr uint64_t PASS_NUMBER = 0;
    __host__ __device__ uint64_t counter(uint32_t writer) const { return 8 + 24 * writer; }
    __host__ __device__ uint64_t count(uint32_t writer, uint32_t half) const { return counter(writer) + 8 + 8 * half; }
    __host__ __device__ uint64_t half(uint32_t index) const {
        return padded(counter(ranks)) + index * (slots() + slot_bytes);
    }

    // These count from the start of a half.
    __host__ __device__ uint64_t cells(Protocol protocol) const { return protocol == Protocol::ll128 ? ll_bytes : 0; }
    __host__ __device__ uint64_t slots() const { return ll_bytes + ll128_bytes; }

    static __host__ __device__ uint64_t padded(uint64_t bytes) { return (bytes + 255) / 256 * 256; }
};

__device__ inline uint64_t *word_at(char *base, uint64_t offset) { return reinterpret_cast<uint64_t *>(base + offset); }

// This says how a block of `count` elements is cut into chunks.
struct Chunking {
    static constexpr uint64_t ALIGNMENT = 64;
    static constexpr uint64_t LEAST_ALIGNED_LENGTH = 4096;

    uint64_t count;
    // The host divides `count` by `chunks`, because a GPU is slow at that.
    uint64_t quotient;
    uint32_t chunks;
    uint32_t remainder;

    __host__ __device__ bool is_aligned() const { return quotient >= LEAST_ALIGNED_LENGTH; }

    __host__ __device__ uint64_t start(uint32_t chunk) const {
        const uint64_t exact = chunk * quotient + uint64_t(chunk) * remainder / chunks;
        return chunk < chunks && is_aligned() ? exact / ALIGNMENT * ALIGNMENT : exact;
    }
};

enum class Memory : uint16_t { input, output, slot, cell, staging };

// A kernel's program is an array of words: first the rank's peers, and then its folds. A fold is a head, followed by
// its waits, operands, targets and signals.
union alignas(16) Word {
    struct Peer {
        char *arena;
        uint32_t position;
    } peer;
    struct Head {
        uint32_t first_chunk, end_chunk;
        uint16_t waits, operands, targets, signals;
    } head;
    // A wait and a signal both have this form.
    struct Counter {
        // The offset of the lane is still to be added.
        char *address;
        uint32_t step, peer;
    } counter;
    // An operand and a target both have this form.
    struct Access {
        // This is a block of the caller's buffer, or else an address to which the lane's own offset is to be added.
        uint64_t where;
        Memory memory;
        bool is_partial_sum;
        // A timeout names the peer that should have filled a cell.
        uint32_t peer;
    } access;
};

struct RankArguments {
    const Word *program;
    // If `out` is null, the rank does not want its output.
    char *arena, *in, *out;
    uint32_t word_count;
    uint16_t position, peer_count;
};

// The arguments of all ranks that share a GPU must fit in the 4 KiB that a kernel may take.
constexpr int MAX_RANKS_PER_GPU = 64;

struct Launch {
    Layout layout;
    Chunking chunking;
    Average average;
    // This is the distance between the blocks of the caller's buffers, or 0 if they have only one.
    uint64_t block_bytes;
    // Ranks that make the same call have the same signature, which has 48 bits.
    uint64_t signature;
    // The launch covers these bytes of each piece, and the lanes take turns at their tiles.
    uint64_t first_byte, end_byte;
    uint32_t tile_bytes, lanes;
    // Kernels that may run at the same time use different lanes. This is to be added to the offset of each.
    uint64_t lanes_offset;
    bool ends_call;
    // These are the distances between the planes of a wide value.
    uint32_t slot_plane_bytes, cell_plane_bytes;
    uint64_t staging_plane_bytes;
    // This leads from the staging buffers of even rounds to those of this round.
    uint64_t staging_offset;
    uint64_t timeout_nanoseconds;
    // The first failure is kept in host memory, so that the host can read it without waiting.
    uint64_t *host_failure;
    // This is null unless the call uses NCCL. The host sees here when a kernel last began a pass, or 0 between calls.
    uint64_t *host_progress;
    RankArguments ranks[MAX_RANKS_PER_GPU];
};
static_assert(sizeof(Launch) <= 4096);

enum class Cause : uint64_t { aborted = 1, timeout, counts_differ, network_timeout, network_error };

// A failure is one word, so that it cannot be seen in part. The word is 0 while there is none.
__host__ __device__ inline uint64_t failure_word(Cause cause, uint32_t finder, uint32_t peer) {
    return uint64_t(cause) << 32 | finder << 16 | peer;
}

}  // namespace kanga
