// ---- The tables that describe a schedule. They end an emitted file, or are made when a schedule is loaded. ----

namespace kanga {

// These are the programs of one rank for one band, in base64 without padding.
struct EmbeddedPrograms {
    const char *apart;
    // This is null if a call in place runs the same program.
    const char *in_place;
};

struct Band {
    uint64_t max_bytes;
    const char *algorithm;
    Protocol protocol;
    uint32_t chunks_per_block, chunks_in_widest_piece;
    // These are the most that any rank needs.
    uint32_t slots, cells, staging_buffers;
    // The kernels between the messages need only this many slots.
    uint32_t inner_slots;
    // No call of this band cuts its partial sums into more planes.
    uint32_t most_planes;
    uint32_t stages;
    // The rank that sends the most sends this many chunks over the network, of which so many are partial sums.
    uint64_t sent_chunks, sent_partial_chunks;
    // There is one entry for each position.
    const EmbeddedPrograms *programs;
};

// This describes the buffers of one position.
struct GroupRank {
    uint32_t input_blocks, output_blocks;
    // In place, the input and the output start at these blocks of the one buffer.
    uint32_t input_at, output_at;
    // The output's first block is a copy of the input at this position. It is -1 if there is no such position.
    int origin;
};

// The tables are plain constants and need no constructor, so they can be used from a static initialiser.
struct Bands {
    const Band *first, *past_last;

    const Band *begin() const { return first; }
    const Band *end() const { return past_last; }
    const Band &operator[](size_t index) const { return first[index]; }
};

struct Group {
    int size;
    // A call's size, which picks the band, is that of this many blocks.
    uint32_t blocks_per_size;
    // Bus bandwidth, as nccl-tests defines it, is algorithm bandwidth times this.
    double bus_factor;
    // This hash tells ranks apart that were built from different schedules.
    uint64_t fingerprint;
    const GroupRank *ranks;
    Bands bands;
};

struct Kernel {
    const void *function;
    uint32_t threads;
};

// These are the kernels for one type and operator.
struct Kernels {
    // A protocol that no band can come to use has a null function, which saves compiling it.
    Kernel by_protocol[3];
    uint32_t element_bytes;
    uint32_t planes;
};

inline size_t band_for(const Group &group, uint64_t size) {
    size_t band = 0;
    while (size > group.bands[band].max_bytes) band++;
    return band;
}

inline Program decode_embedded(std::string_view base64) {
    constexpr std::string_view DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string bytes;
    uint32_t bits = 0;
    int bit_count = 0;
    for (const char digit : base64) {
        bits = bits << 6 | uint32_t(DIGITS.find(digit));
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            bytes.push_back(char(bits >> bit_count));
        }
    }
    return ProgramDecoder::decode(bytes);
}

}  // namespace kanga
