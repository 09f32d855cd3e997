// ---- The kernel. blockIdx.x is the lane, and blockIdx.y picks one of the ranks that share this GPU. ----
//
// A lane keeps a counter at each peer. Its value, a tick, names a pass and a step. It says that the data of that step
// has been written, and that its operands have been read. Every wait names an earlier step or pass than the waiter's
// own, so waits cannot form a cycle.
//
// A release at system scope stalls until all earlier stores have reached their GPUs. So under the simple protocol, as
// in NCCL, a spare warp makes the releases, while the workers go on to the next fold.

namespace kanga {

// These are the parts of one fold in a loaded program.
struct FoldWords {
    const Word::Head head;
    const Word *waits, *operands, *targets, *signals, *end;

    __device__ explicit FoldWords(const Word *start) : head(start->head) {
        waits = start + 1;
        operands = waits + head.waits;
        targets = operands + head.operands;
        signals = targets + head.targets;
        end = signals + head.signals;
    }
};

// This is one lane in one pass. Its functions hold barriers, so all workers must call them. All get the same answer,
// which is false if the group has failed.
template <Protocol protocol> struct Pass {
    static constexpr bool HAS_SPARE_WARP = protocol == Protocol::simple;
    const Rank &rank;
    const Word *program;
    // This is where the lane starts in any arena.
    uint64_t lane;
    // Passes are counted over all calls, and the number wraps.
    uint32_t number;

    // The half that this pass writes at each peer was last used two passes ago. Once it is free, the peer is told the
    // signature of this call.
    __device__ bool begin() const {
        if (rank.launch.host_progress && threadIdx.x + blockIdx.x == 0) {
            store_relaxed(rank.launch.host_progress, nanoseconds() | 1);
        }
        bool ok = true;
        for (uint32_t i = threadIdx.x; i < rank.arguments.peer_count && ok; i += WORKERS<protocol>) {
            const uint32_t peer = program[i].peer.position;
            const uint64_t *counter = word_at(rank.arguments.arena, lane + rank.launch.layout.counter(peer));
            ok = rank.await_counter(counter, peer, end_tick(number - 2));
            if (ok) store_relaxed(count_at(program[i].peer.arena, rank.arguments.position), stamped_signature());
        }
        return all_workers(ok);
    }

    // Runs the program on the tile that starts `offset` bytes into each piece.
    template <class Format, Op op> __device__ bool run(uint64_t offset) const {
        constexpr uint64_t ELEMENT_BYTES = sizeof(typename Format::Bits);
        constexpr bool HAS_FLAGS = protocol != Protocol::simple;
        const Launch &launch = rank.launch;
        const uint64_t offset_in_round = offset - launch.first_byte;
        const uint64_t in_staging = launch.staging_offset + offset_in_round;
        const uint64_t longest =
            launch.end_byte - offset < launch.tile_bytes ? launch.end_byte - offset : launch.tile_bytes;
        // A kernel's first pass takes nothing from a peer, and does not end, before it has compared signatures.
        bool must_compare = offset_in_round < uint64_t(launch.lanes) * launch.tile_bytes;
        bool ok = true;
        for (const Word *word = first_fold(); word < end_of_program() && ok;) {
            const FoldWords fold(word);
            const Word::Head head = fold.head;
            const uint64_t start = launch.chunking.start(head.first_chunk) * ELEMENT_BYTES + offset;
            const uint64_t end = launch.chunking.start(head.end_chunk) * ELEMENT_BYTES;
            const uint64_t bytes_left = end > start ? end - start : 0;
            const uint32_t bytes = uint32_t(bytes_left < longest ? bytes_left : longest);

            if (must_compare && head.waits > 0) {
                if (!compare_signatures()) return false;
                must_compare = false;
            }
            // An empty tile still waits and signals. Neither is needed where the data carries flags.
            if (!HAS_FLAGS && head.waits > 0 && !wait(fold.waits, head.waits)) return false;
            const Tile tile{rank,  fold.operands, fold.targets, head.operands, head.targets,
                            start, in_staging,    half(),       bytes,         flag()};
            ok = fold_tile<Format, op, protocol>(tile);
            if (!HAS_FLAGS && head.signals > 0) meet_spare_warp(true);
            word = fold.end;
        }
        return must_compare ? compare_signatures() : all_workers(ok);
    }

    __device__ void end() const {
        wipe_one_flag(Protocol::ll, rank.launch.layout.ll_bytes, 8);
        wipe_one_flag(Protocol::ll128, rank.launch.layout.ll128_bytes, LINE_BYTES);
        if constexpr (HAS_SPARE_WARP) {
            meet_spare_warp(true);
        } else {
            all_workers(true);
            give_half_back(threadIdx.x, WORKERS<protocol>);
        }
    }

    // This is all that the spare warp does in a pass. After each barrier, its releases cover the workers' accesses.
    __device__ bool signal() const {
        const uint32_t thread = threadIdx.x - WORKERS<protocol>;
        for (const Word *word = first_fold(); word < end_of_program();) {
            const FoldWords fold(word);
            if (fold.head.signals > 0 && !meet_spare_warp(true)) return false;
            for (uint32_t i = thread; i < fold.head.signals; i += SIGNAL_THREADS) {
                const Word::Counter counter = fold.signals[i].counter;
                store_release(word_at(counter.address, lane), tick(counter.step));
            }
            word = fold.end;
        }
        if (!meet_spare_warp(true)) return false;
        give_half_back(thread, SIGNAL_THREADS);
        return true;
    }

    // Workers that give up come here with false, and so end the spare warp too.
    static __device__ bool meet_spare_warp(bool goes_on) { return named_barrier<2, BLOCK_THREADS<protocol>>(goes_on); }

  private:
    static __device__ bool all_workers(bool predicate) { return named_barrier<1, WORKERS<protocol>>(predicate); }

    __device__ void give_half_back(uint32_t thread, uint32_t threads) const {
        const uint64_t counter = lane + rank.launch.layout.counter(rank.arguments.position);
        for (uint32_t i = thread; i < rank.arguments.peer_count; i += threads) {
            store_release(word_at(program[i].peer.arena, counter), end_tick(number));
        }
    }

    // A flag comes round again after 2^31 passes. Every pass, whatever its own protocol, wipes the next flag in the
    // cells of each protocol, and so none gets that old. A flag lies in the last word of each `spacing` bytes.
    __device__ void wipe_one_flag(Protocol of_cells, uint64_t bytes, uint32_t spacing) const {
        if (threadIdx.x != 0 || bytes == 0) return;
        const uint64_t index = number / 2 % uint32_t(bytes / spacing);
        const uint64_t cells = half() + rank.launch.layout.cells(of_cells);
        store_relaxed(word_at(rank.arguments.arena, cells + (index + 1) * spacing - 8), 0);
    }

    __device__ bool compare_signatures() const {
        bool ok = true;
        for (uint32_t i = threadIdx.x; i < rank.arguments.peer_count && ok; i += WORKERS<protocol>) {
            const uint32_t peer = program[i].peer.position;
            const uint64_t *address = count_at(rank.arguments.arena, peer);
            uint64_t peers_signature = 0;
            ok = rank.await(address, peer, [&] {
                peers_signature = load_relaxed(address);
                return uint16_t(peers_signature) == uint16_t(stamped_signature());
            });
            if (ok && peers_signature != stamped_signature()) {
                ok = rank.fail(failure_word(Cause::counts_differ, rank.arguments.position, peer));
            }
        }
        return all_workers(ok);
    }

    // The threads share out the waits, so none may go on before all of them have finished.
    __device__ bool wait(const Word *waits, uint32_t count) const {
        bool has_arrived = true;
        for (uint32_t i = threadIdx.x; i < count && has_arrived; i += WORKERS<protocol>) {
            const Word::Counter counter = waits[i].counter;
            has_arrived = rank.await_counter(word_at(counter.address, lane), counter.peer, tick(counter.step));
        }
        return all_workers(has_arrived);
    }

    __device__ uint64_t *count_at(char *arena, uint32_t writer) const {
        return word_at(arena, lane + rank.launch.layout.count(writer, number % 2));
    }

    __device__ const Word *first_fold() const { return program + rank.arguments.peer_count; }
    __device__ const Word *end_of_program() const { return program + rank.arguments.word_count; }
    // The low 16 bits tell passes apart. They start at 1, because fresh memory holds 0.
    __device__ uint64_t stamped_signature() const { return rank.launch.signature << 16 | uint16_t(number + 1); }
    // The top bit keeps a flag from being the 0 of fresh or wiped memory.
    __device__ uint32_t flag() const { return number | 1u << 31; }
    __device__ uint64_t half() const { return lane + rank.launch.layout.half(number % 2); }
    __device__ uint64_t tick(uint32_t step) const { return (uint64_t(number) << 32) + step + 1; }
    static __device__ uint64_t end_tick(uint32_t pass) { return uint64_t(pass + 1) << 32; }
};

// Copies the program to shared memory, if it fits. A barrier must follow.
__device__ inline const Word *cached_program(const RankArguments &arguments) {
    constexpr uint32_t CACHED_WORDS = 2048;
    if (arguments.word_count > CACHED_WORDS) return arguments.program;
    Word *cache = shared_array<Word, CACHED_WORDS>();
    for (uint32_t i = threadIdx.x; i < arguments.word_count; i += blockDim.x) cache[i] = arguments.program[i];
    return cache;
}

template <class Format, Op op, Protocol protocol>
__global__ void __launch_bounds__(BLOCK_THREADS<protocol>, 1) kernel(const __grid_constant__ Launch launch) {
    const Rank rank{launch, launch.ranks[blockIdx.y]};
    const uint64_t lane = launch.lanes_offset + launch.layout.lane(blockIdx.x);
    const uint64_t tile_bytes = launch.tile_bytes;
    uint64_t *pass_number = word_at(rank.arguments.arena, lane + Layout::PASS_NUMBER);
    const uint32_t first_pass = uint32_t(*pass_number);
    const uint64_t failure = rank.earlier_failure();
    Pass<protocol> pass{rank, cached_program(rank.arguments), lane, first_pass};
    // A kernel that was enqueued behind a failed one would send its data under that one's flags.
    if (!__syncthreads_and(failure == 0 || rank.fail(failure))) return;

    const uint64_t first_offset = launch.first_byte + blockIdx.x * tile_bytes;
    for (uint64_t offset = first_offset; offset < launch.end_byte; offset += launch.lanes * tile_bytes) {
        if (pass.HAS_SPARE_WARP && threadIdx.x >= WORKERS<protocol>) {
            if (!pass.signal()) return;
        } else if (pass.begin() && pass.template run<Format, op>(offset)) {
            pass.end();
        } else {
            if (pass.HAS_SPARE_WARP) pass.meet_spare_warp(false);
            return;
        }
        pass.number++;
    }
    if (threadIdx.x != 0) return;
    *pass_number = pass.number;
    if (launch.ends_call && launch.host_progress && blockIdx.x == 0) store_relaxed(launch.host_progress, 0);
}

}  // namespace kanga
