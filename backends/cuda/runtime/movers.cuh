// ---- How one thread moves its packs between memory and registers. ----
//
// A mover loads in two parts. `request` starts the loads and uses none of their results, so it does not stall. `take`
// waits for the data, and returns false if the group has failed.

namespace kanga {

// A tile is the work of one fold in one pass.
struct Tile {
    const Rank &rank;
    const Word *operands, *targets;
    uint32_t operand_count, target_count;
    uint64_t offset_in_block;
    uint64_t offset_in_staging;
    // This is where the lane's current half starts in any arena.
    uint64_t half;
    uint32_t bytes;
    // The cells of this pass carry this flag beside their data.
    uint32_t flag;

    __device__ char *address_of(Word::Access access, int plane) const {
        const Launch &launch = rank.launch;
        const RankArguments &arguments = rank.arguments;
        if (access.memory == Memory::input) return arguments.in + access.where * launch.block_bytes + offset_in_block;
        if (access.memory == Memory::output) return arguments.out + access.where * launch.block_bytes + offset_in_block;
        char *start = reinterpret_cast<char *>(access.where);
        if (access.memory == Memory::staging) return start + offset_in_staging + plane * launch.staging_plane_bytes;
        return start + half +
               plane * (access.memory == Memory::cell ? launch.cell_plane_bytes : launch.slot_plane_bytes);
    }
};

// These two move the first `bytes` of a pack, at an address that has only the alignment of an element.
template <class PackType> __device__ inline void load_elements(const char *from, uint32_t bytes, PackType &pack) {
    using Bits = typename PackType::Bits;
    pack = PackType();
#pragma unroll
    for (int i = 0; i < PackType::ELEMENTS; i++) {
        if (i * sizeof(Bits) < bytes) pack.put(i, reinterpret_cast<const Bits *>(from)[i]);
    }
}

template <class PackType> __device__ inline void store_elements(char *to, uint32_t bytes, const PackType &pack) {
    using Bits = typename PackType::Bits;
#pragma unroll
    for (int i = 0; i < PackType::ELEMENTS; i++) {
        if (i * sizeof(Bits) < bytes) reinterpret_cast<Bits *>(to)[i] = pack.get(i);
    }
}

// This moves several whole packs at once, so that many loads are in flight. A buffer of the caller's that is misaligned
// is accessed element by element, and all other accesses of the fold keep their width.
template <class Format> struct Burst {
    using PackType = Pack<Format, 16>;
    // The wider the elements grow in the fold, the fewer fit in the registers.
    static constexpr int GROWTH = sizeof(typename Format::Wide) / sizeof(typename Format::Bits);
    static constexpr int PACKS = PLANES<Format> > 1 ? 4 / PLANES<Format> : GROWTH > 1 ? 2 : 4;
    static constexpr bool IS_EXACT_SUM = PLANES<Format> > 1 && !IS_FLOAT<typename Format::Wide>;
    static constexpr int OPERANDS_AT_ONCE = IS_EXACT_SUM ? 1 : 2;
    static constexpr uint32_t STRIDE = KANGA_THREADS * 16;
    using Request = PackType[PACKS];
    uint32_t offset, end;

    __device__ void request(const Tile &tile, Word::Access from, int plane, Request &packs) const {
        const char *address = tile.address_of(from, plane) + offset;
        const bool is_aligned = plane > 0 || uintptr_t(address) % 16 == 0;
#pragma unroll
        for (uint32_t i = 0; i < PACKS; i++) {
            if (offset + i * STRIDE >= end) break;
            if (is_aligned) {
                load_vector(address + i * STRIDE, packs[i].words);
            } else {
                load_elements(address + i * STRIDE, 16, packs[i]);
            }
        }
    }

    __device__ bool take(const Tile &, Word::Access, int, Request &requested, PackType (&packs)[PACKS]) const {
#pragma unroll
        for (uint32_t i = 0; i < PACKS; i++) packs[i] = requested[i];
        return true;
    }

    __device__ void store(const Tile &tile, Word::Access to, int plane, const PackType (&packs)[PACKS]) const {
        char *address = tile.address_of(to, plane) + offset;
        const bool is_aligned = plane > 0 || uintptr_t(address) % 16 == 0;
#pragma unroll
        for (uint32_t i = 0; i < PACKS; i++) {
            if (offset + i * STRIDE >= end) break;
            if (is_aligned) {
                store_vector(address + i * STRIDE, packs[i].words);
            } else {
                store_elements(address + i * STRIDE, 16, packs[i]);
            }
        }
    }
};

// This moves one pack, which in the caller's buffers may be cut short or misaligned.
//
// Under ll a pack has 8 bytes. It crosses to a peer as two 64-bit words, each half data and half flag, so that the
// data is its own signal.
template <class Format, int bytes> struct Single {
    using PackType = Pack<Format, bytes>;
    static constexpr bool HAS_FLAGS = bytes == 8;
    static constexpr int PACKS = 1;
    static constexpr int OPERANDS_AT_ONCE = HAS_FLAGS ? 4 / PLANES<Format> : 1;
    // A cell's two words come as they are. A plain pack fills as many of the bytes as it has.
    struct Request {
        uint64_t low, high;
    };
    uint32_t offset;

    __device__ void request(const Tile &tile, Word::Access from, int plane, Request &request) const {
        if (HAS_FLAGS && from.memory == Memory::cell) {
            load_relaxed(words_in(tile, from, plane), request.low, request.high);
        } else {
            PackType pack;
            load_plain(tile, from, plane, pack);
            request.low = pack.words[0] | uint64_t(pack.words[1]) << 32;
            if constexpr (!HAS_FLAGS) request.high = pack.words[2] | uint64_t(pack.words[3]) << 32;
        }
    }

    __device__ bool take(const Tile &tile, Word::Access from, int plane, Request &request, PackType (&packs)[1]) const {
        if (!HAS_FLAGS || from.memory != Memory::cell) {
#pragma unroll
            for (int i = 0; i < bytes / 4; i++) {
                packs[0].words[i] = uint32_t((i < 2 ? request.low : request.high) >> i % 2 * 32);
            }
            return true;
        }
        const auto has_arrived = [&] { return request.low >> 32 == tile.flag && request.high >> 32 == tile.flag; };
        if (!has_arrived()) {
            const uint64_t *words = words_in(tile, from, plane);
            const auto poll = [&] {
                load_relaxed(words, request.low, request.high);
                return has_arrived();
            };
            if (!tile.rank.await(words, from.peer, poll)) return false;
        }
        packs[0].words[0] = uint32_t(request.low);
        packs[0].words[1] = uint32_t(request.high);
        return true;
    }

    __device__ void store(const Tile &tile, Word::Access to, int plane, const PackType (&packs)[1]) const {
        if (!HAS_FLAGS || to.memory != Memory::cell) return store_plain(tile, to, plane, packs[0]);
        const uint64_t flag = uint64_t(tile.flag) << 32;
        store_relaxed(words_in(tile, to, plane), flag | packs[0].words[0], flag | packs[0].words[1]);
    }

    __device__ void load_plain(const Tile &tile, Word::Access from, int plane, PackType &pack) const {
        const char *address = tile.address_of(from, plane) + offset;
        if (plane > 0 || from.memory != Memory::input || is_whole_and_aligned(tile, address)) {
            load_vector(address, pack.words);
        } else {
            load_elements(address, tile.bytes - offset, pack);
        }
    }

    __device__ void store_plain(const Tile &tile, Word::Access to, int plane, const PackType &pack) const {
        char *address = tile.address_of(to, plane) + offset;
        if (plane > 0 || to.memory != Memory::output || is_whole_and_aligned(tile, address)) {
            store_vector(address, pack.words);
        } else {
            store_elements(address, tile.bytes - offset, pack);
        }
    }

    __device__ bool is_whole_and_aligned(const Tile &tile, const char *address) const {
        return uintptr_t(address) % bytes == 0 && offset + bytes <= tile.bytes;
    }

    __device__ uint64_t *words_in(const Tile &tile, Word::Access cell, int plane) const {
        return word_at(tile.address_of(cell, plane), 2 * offset);
    }
};

}  // namespace kanga
