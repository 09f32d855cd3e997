// ---- Folding under ll128, where data reaches a peer in lines of 128 bytes that end in a flag. ----

namespace kanga {

// This moves one thread's share of a line under ll128, which is two packs of 8 bytes. The line's last thread has only
// one, and sends the flag in place of the other. All threads of a warp must call its functions together.
//
// PTX does not promise that a line's flag arrives no sooner than its data. links.h decides whether to rely on that.
template <class Format> struct LineShare {
    using PackType = Pack<Format, 8>;
    static constexpr int PACKS = 2;
    static constexpr int OPERANDS_AT_ONCE = 1;
    struct Request {};
    uint32_t line;

    __device__ void request(const Tile &, Word::Access, int, Request &) const {}

    __device__ bool take(const Tile &tile, Word::Access from, int plane, Request &, PackType (&packs)[2]) const {
        if (from.memory != Memory::cell) {
#pragma unroll
            for (int i = 0; i < PACKS; i++) {
                packs[i] = PackType();
                if (has_pack(tile, i)) Single<Format, 8>{offset_of(i)}.load_plain(tile, from, plane, packs[i]);
            }
            return true;
        }
        const uint64_t *words = words_in(tile, from, plane);
        bool has_flag = true;
        if (is_in(tile) && carries_flag()) {
            has_flag = tile.rank.await(words + 1, from.peer, [&] { return load_relaxed(words + 1) == tile.flag; });
        }
        if (!all_in_warp(has_flag)) return false;
        // The data is read only after the flag has been seen, so it does not matter in what order a line is read.
        uint64_t first = 0;
        uint64_t second = 0;
        if (is_in(tile)) load_relaxed(words, first, second);
        packs[0] = same_bits<PackType>(first);
        packs[1] = same_bits<PackType>(second);
        return true;
    }

    __device__ void store(const Tile &tile, Word::Access to, int plane, const PackType (&packs)[2]) const {
        if (to.memory == Memory::cell) {
            const uint64_t second = carries_flag() ? tile.flag : same_bits<uint64_t>(packs[1]);
            return store_as_warp(is_in(tile), words_in(tile, to, plane), same_bits<uint64_t>(packs[0]), second);
        }
#pragma unroll
        for (int i = 0; i < PACKS; i++) {
            if (has_pack(tile, i)) Single<Format, 8>{offset_of(i)}.store_plain(tile, to, plane, packs[i]);
        }
    }

    static __device__ uint32_t place() { return threadIdx.x % LINE_THREADS; }
    static __device__ bool carries_flag() { return place() == LINE_THREADS - 1; }
    __device__ bool is_in(const Tile &tile) const { return line * LINE_DATA_BYTES < tile.bytes; }

    // Neighbouring threads take neighbouring packs, so that their accesses to other memory coalesce too.
    __device__ uint32_t offset_of(int pack) const {
        return line * LINE_DATA_BYTES + (pack * LINE_THREADS + place()) * 8;
    }

    __device__ bool has_pack(const Tile &tile, int pack) const {
        return offset_of(pack) < tile.bytes && (pack == 0 || !carries_flag());
    }

    __device__ uint64_t *words_in(const Tile &tile, Word::Access cell, int plane) const {
        return word_at(tile.address_of(cell, plane), line * LINE_BYTES + place() * 16);
    }
};

// Does this thread's share of a tile under ll128. It returns false if the group has failed.
template <class Format, Op op> __device__ inline bool fold_lines(const Tile &tile) {
    // A warp stays together until the first of its lines lies past the end.
    const uint32_t place_in_warp = threadIdx.x % WARP_THREADS / LINE_THREADS;
    uint32_t line = threadIdx.x / LINE_THREADS;
    for (; (line - place_in_warp) * LINE_DATA_BYTES < tile.bytes; line += blockDim.x / LINE_THREADS) {
        if (!fold_packs<Format, op>(tile, LineShare<Format>{line})) return false;
    }
    return true;
}

}  // namespace kanga
