// ---- The one operation: fold some operands, and write the result to every target, here or at a peer. ----
//
// Within a kernel, a given byte of a tile always belongs to the same thread, whatever the alignment. So a thread reads
// only what it wrote itself or what a peer sent, and folds need no barrier between them.

namespace kanga {

// This is what one thread has of one value, in registers. A narrow value has only the first plane.
template <class Format, class Mover> struct Share {
    using Wide = typename Format::Wide;
    using PackType = typename Mover::PackType;
    static constexpr int PER_PACK = PackType::ELEMENTS;
    static constexpr int ELEMENTS = Mover::PACKS * PER_PACK;
    PackType planes[PLANES<Format>][Mover::PACKS];

    __device__ Wide narrow_element(int i) const { return Format::widen(planes[0][i / PER_PACK].get(i % PER_PACK)); }

    __device__ void set_narrow(const Wide (&elements)[ELEMENTS]) {
#pragma unroll
        for (int i = 0; i < ELEMENTS; i++) {
            if (i % PER_PACK == 0) planes[0][i / PER_PACK] = PackType();
            planes[0][i / PER_PACK].put(i % PER_PACK, Format::narrow(elements[i]));
        }
    }

    __device__ Wide wide_element(int i) {
        Words words;
#pragma unroll
        for (int k = 0; k < WORDS_PER_ELEMENT; k++) words.words[k] = word_of(i, k);
        return same_bits<Wide>(words);
    }

    __device__ void set_wide(const Wide (&elements)[ELEMENTS]) {
#pragma unroll
        for (int i = 0; i < ELEMENTS; i++) {
            const Words words = same_bits<Words>(elements[i]);
#pragma unroll
            for (int k = 0; k < WORDS_PER_ELEMENT; k++) word_of(i, k) = words.words[k];
        }
    }

  private:
    static constexpr int WORDS_PER_ELEMENT = sizeof(Wide) / 4;
    struct Words {
        uint32_t words[WORDS_PER_ELEMENT];
    };

    // The wide elements of one pack fill that pack in the first plane, then in the second, and so on.
    __device__ uint32_t &word_of(int element, int k) {
        constexpr int WORDS_PER_PACK = sizeof(PackType) / 4;
        const int word = element % PER_PACK * WORDS_PER_ELEMENT + k;
        return planes[word / WORDS_PER_PACK][element / PER_PACK].words[word % WORDS_PER_PACK];
    }
};

// This takes the packs of one mover from the operands to the targets.
template <class Format, Op op, class Mover> struct Folder {
    using Wide = typename Format::Wide;
    using Requests = typename Mover::Request[PLANES<Format>];
    static constexpr int ELEMENTS = Share<Format, Mover>::ELEMENTS;
    static constexpr bool KEEPS_WIDE = PLANES<Format> > 1;
    // A narrow average is scaled as it leaves the input, and divided as it enters the output. A wide one is scaled as
    // it is widened, and divided as it is narrowed.
    static constexpr bool IS_NARROW_AVERAGE = op == Op::avg && !KEEPS_WIDE;
    static constexpr bool IS_WIDE_AVERAGE = op == Op::avg && KEEPS_WIDE;

    const Tile &tile;
    const Mover mover;
    Share<Format, Mover> share;
    Wide totals[ELEMENTS] = {};

    __device__ Folder(const Tile &tile, Mover mover) : tile(tile), mover(mover) {}

    // Returns false if the group has failed.
    __device__ bool run() {
        constexpr uint32_t AT_ONCE = op == Op::copy ? 1 : Mover::OPERANDS_AT_ONCE;
        // A fold of one operand is a copy, and keeps its bits.
        const bool is_copy = op == Op::copy || tile.operand_count == 1;
#pragma unroll 1
        for (uint32_t first = 0; first < tile.operand_count; first += AT_ONCE) {
            // Several operands are on their way before the first of them is needed.
            Requests requests[AT_ONCE] = {};
            // Planes that this operand lacks would otherwise keep registers for those of the operand before.
            share = {};
#pragma unroll
            for (uint32_t i = 0; i < AT_ONCE; i++) {
                if (first + i < tile.operand_count) request(tile.operands[first + i].access, requests[i]);
            }
#pragma unroll
            for (uint32_t i = 0; i < AT_ONCE; i++) {
                if (first + i >= tile.operand_count) break;
                const Word::Access from = tile.operands[first + i].access;
                if (!take(from, requests[i])) return false;
                if (!is_copy) add_to_totals(from, first + i == 0);
            }
        }
        if (!is_copy) finish_totals();
#pragma unroll 1
        for (uint32_t target = 0; target < tile.target_count; target++) store(tile.targets[target].access);
        return true;
    }

  private:
    static __device__ bool has_plane(Word::Access access, int plane) { return plane == 0 || access.is_partial_sum; }
    __device__ Average average() const { return tile.rank.launch.average; }

    __device__ void request(Word::Access from, Requests &requests) const {
#pragma unroll
        for (int plane = 0; plane < PLANES<Format>; plane++) {
            if (has_plane(from, plane)) mover.request(tile, from, plane, requests[plane]);
        }
    }

    __device__ bool take(Word::Access from, Requests &requests) {
#pragma unroll
        for (int plane = 0; plane < PLANES<Format>; plane++) {
            if (!has_plane(from, plane)) break;
            if (!mover.take(tile, from, plane, requests[plane], share.planes[plane])) return false;
        }
        if constexpr (IS_NARROW_AVERAGE) {
            if (from.memory == Memory::input) map_share([&](Wide x) { return before_sum(x, average()); });
        }
        return true;
    }

    __device__ void add_to_totals(Word::Access from, bool is_first) {
        const auto add_element = [&](int i, Wide next) { totals[i] = is_first ? next : combine<op>(totals[i], next); };
        if constexpr (KEEPS_WIDE) {
            if (from.is_partial_sum) {
#pragma unroll
                for (int i = 0; i < ELEMENTS; i++) add_element(i, share.wide_element(i));
                return;
            }
        }
#pragma unroll
        for (int i = 0; i < ELEMENTS; i++) {
            const Wide element = share.narrow_element(i);
            add_element(i, IS_WIDE_AVERAGE ? before_sum(element, average()) : element);
        }
    }

    __device__ void finish_totals() {
        if constexpr (KEEPS_WIDE) {
            if (tile.targets[0].access.is_partial_sum) return share.set_wide(totals);
        }
        if constexpr (IS_WIDE_AVERAGE) {
#pragma unroll
            for (int i = 0; i < ELEMENTS; i++) totals[i] = after_sum(totals[i], average());
        }
        share.set_narrow(totals);
    }

    __device__ void store(Word::Access to) {
        if (to.memory == Memory::output) {
            if (!tile.rank.arguments.out) return;
            // The output is the last target, so the packs can be divided where they are.
            if constexpr (IS_NARROW_AVERAGE) {
                if (average().divisor != 1) map_share([&](Wide x) { return after_sum(x, average()); });
            }
        }
#pragma unroll
        for (int plane = 0; plane < PLANES<Format>; plane++) {
            if (has_plane(to, plane)) mover.store(tile, to, plane, share.planes[plane]);
        }
    }

    template <class Map> __device__ void map_share(Map function) {
#pragma unroll
        for (int i = 0; i < Mover::PACKS; i++) share.planes[0][i].map(function);
    }
};

template <class Format, Op op, class Mover> __device__ inline bool fold_packs(const Tile &tile, Mover mover) {
    return Folder<Format, op, Mover>(tile, mover).run();
}

// lines.cuh defines this, in files that use ll128.
template <class Format, Op op> __device__ inline bool fold_lines(const Tile &tile);

// Does this thread's share of a tile. It returns false if the group has failed.
template <class Format, Op op, Protocol protocol> __device__ inline bool fold_tile(const Tile &tile) {
    if constexpr (protocol == Protocol::ll128) {
        return fold_lines<Format, op>(tile);
    } else if constexpr (protocol == Protocol::ll) {
        for (uint32_t offset = threadIdx.x * 8; offset < tile.bytes; offset += KANGA_THREADS * 8) {
            if (!fold_packs<Format, op>(tile, Single<Format, 8>{offset})) return false;
        }
        return true;
    } else {
        using Packs = Burst<Format>;
        const uint32_t whole_bytes = tile.bytes / 16 * 16;
        for (uint32_t offset = threadIdx.x * 16; offset < whole_bytes; offset += Packs::PACKS * Packs::STRIDE) {
            fold_packs<Format, op>(tile, Packs{offset, whole_bytes});
        }
        const bool has_ragged_end = whole_bytes < tile.bytes && whole_bytes % Packs::STRIDE == threadIdx.x * 16;
        if (has_ragged_end) fold_packs<Format, op>(tile, Single<Format, 16>{whole_bytes});
        return true;
    }
}

}  // namespace kanga
