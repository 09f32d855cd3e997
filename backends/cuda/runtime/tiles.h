// ---- The protocol, the rounds, the tiles and the lanes of a call. All ranks work out the same. ----

namespace kanga {

inline uint64_t divide_up(uint64_t a, uint64_t b) { return (a + b - 1) / b; }
inline uint64_t round_up(uint64_t a, uint64_t unit) { return divide_up(a, unit) * unit; }

// Returns the most bytes of a piece that fit in one slot of a band. A tile should still be in the cache when it is
// read, but small tiles are all overhead. So from 16 slots to 128, their memory grows with their number.
inline uint64_t slot_capacity(const Band &band) {
    const uint64_t slots = std::max(band.slots, 4u);
    const uint64_t total_bytes = KANGA_SLOT_BYTES * std::clamp<uint64_t>(slots, 16, 128) / 16;
    const uint64_t unit = KANGA_TILE_UNIT * band.most_planes;
    return std::max<uint64_t>(total_bytes / slots / unit, 1) * unit;
}

// This describes the cells of one band.
struct Cells {
    Protocol protocol;
    // A cell holds this many bytes of a piece. It is 0 if the band never uses cells.
    uint64_t capacity;
    // With its flags, a cell takes this many bytes.
    uint64_t stride;
};

// A band that names its protocol gets cells of the least size even if they outgrow their share. No cell is larger than
// a slot, because a rank keeps its own values of the same tile in slots.
inline Cells cells_of(const Band &band) {
    const uint64_t count = std::max(band.cells, 1u);
    const uint64_t planes = band.most_planes;
    const uint64_t plane_of_slot = slot_capacity(band) / planes;
    if (band.protocol == Protocol::ll128) {
        const uint64_t lines = std::max<uint64_t>(KANGA_LL128_CELL_BYTES / LINE_BYTES / count / planes, 1);
        const uint64_t plane = std::min(lines * LINE_DATA_BYTES, plane_of_slot);
        return {Protocol::ll128, planes * plane, planes * divide_up(plane, LINE_DATA_BYTES) * LINE_BYTES};
    }
    const uint64_t share = KANGA_CELL_BYTES / 2 / count / planes;
    const bool may_choose_ll = band.protocol == Protocol::by_size && band.stages == 1 && share >= 8;
    if (band.protocol != Protocol::ll && !may_choose_ll) return {Protocol::simple, 0, 0};
    const uint64_t unit = share < 64 ? 8 : 64;
    const uint64_t capacity = planes * std::clamp<uint64_t>(share / unit * unit, 8, plane_of_slot);
    return {Protocol::ll, capacity, 2 * capacity};
}

// Makes each part of a half large enough for every band.
inline Layout layout_of(int ranks, const std::vector<const Band *> &bands) {
    Layout layout = {uint32_t(ranks), 0, 0, 0};
    for (const Band *band : bands) {
        const Cells cells = cells_of(*band);
        uint64_t &cell_bytes = cells.protocol == Protocol::ll128 ? layout.ll128_bytes : layout.ll_bytes;
        cell_bytes = std::max(cell_bytes, Layout::padded(band->cells * cells.stride));
        layout.slot_bytes = std::max(layout.slot_bytes, Layout::padded(band->slots * slot_capacity(*band)));
    }
    return layout;
}

// Returns how many times the bytes of one chunk the busiest rank sends over the network.
inline uint64_t chunks_on_the_wire(const Band &band, uint32_t planes) {
    return band.sent_chunks + (planes - 1) * band.sent_partial_chunks;
}

// Returns the bytes of one staging buffer. That is enough for the longest round, unless all of them together would then
// take more than twice what a round may send.
inline uint64_t staging_capacity(const Band &band) {
    if (band.staging_buffers == 0) return 0;
    const uint64_t planes = band.most_planes;
    const uint64_t chunk_by_round = KANGA_MOST_ROUND_BYTES / std::max<uint64_t>(chunks_on_the_wire(band, planes), 1);
    const uint64_t chunk_bytes = std::min(chunk_by_round, band.max_bytes / band.chunks_per_block) + 1;
    // The starts of chunks are rounded, which can lengthen a piece by this much.
    constexpr uint64_t SLACK_BYTES = Chunking::ALIGNMENT * sizeof(uint64_t);
    const uint64_t wanted = band.chunks_in_widest_piece * chunk_bytes + SLACK_BYTES;
    const uint64_t allowed = 2 * uint64_t(KANGA_MOST_ROUND_BYTES) / band.staging_buffers / planes;
    return planes * round_up(std::clamp<uint64_t>(allowed, 1, wanted), KANGA_TILE_UNIT);
}

// Across a network, a call starts with two kernels and one collective of NCCL, in which the ranks compare their calls.
constexpr uint64_t LAUNCHES_TO_AGREE = 3;

// Returns the number of rounds that a call should have. ir/src/cost/rounds.rs predicts this, and must change with it.
inline uint64_t wanted_rounds(const Band &band, uint64_t block_bytes, uint32_t planes) {
    const double sent = double(block_bytes) * double(chunks_on_the_wire(band, planes)) / band.chunks_per_block;
    const uint64_t affordable = (KANGA_LAUNCHES - LAUNCHES_TO_AGREE) / (2 * band.stages - 1);
    const uint64_t for_overlap = std::min(affordable, uint64_t(sent / KANGA_LEAST_ROUND_BYTES));
    const uint64_t for_memory = divide_up(uint64_t(sent), KANGA_MOST_ROUND_BYTES);
    return std::max<uint64_t>({for_overlap, for_memory, 1});
}

struct Tiling {
    // No piece has more bytes. This is never 0, so that even an empty call has a pass in which to compare counts.
    uint64_t longest_piece;
    // A round covers this many bytes of each piece. Without a network, that is all of them.
    uint64_t round_bytes;
    // This is never `by_size`.
    Protocol protocol;
    uint32_t tile_bytes, lanes;
};

inline uint64_t most_elements_in_a_piece(const Band &band, const Chunking &chunking) {
    const uint64_t chunks = band.chunks_in_widest_piece;
    uint64_t elements = chunks * chunking.quotient + divide_up(chunks * chunking.remainder, chunking.chunks);
    const bool starts_are_exact = chunking.remainder == 0 && chunking.quotient % Chunking::ALIGNMENT == 0;
    if (chunking.is_aligned() && !starts_are_exact) elements += Chunking::ALIGNMENT - 1;
    return std::min(elements, chunking.count);
}

inline Protocol choose_protocol(const Band &band, bool fits_in_cells, bool is_ll128_safe) {
    if (band.protocol == Protocol::by_size) return fits_in_cells ? Protocol::ll : Protocol::simple;
    if (band.protocol == Protocol::ll128 && !is_ll128_safe) return Protocol::simple;
    return band.protocol;
}

// Shares the work evenly among the lanes, but leaves none with less than one access for each thread.
inline Tiling choose_tiling(const Band &band, const Chunking &chunking, const Kernels &kernels, uint64_t max_lanes,
                            bool is_ll128_safe) {
    const uint64_t planes = kernels.planes;
    const uint64_t longest = std::max<uint64_t>(most_elements_in_a_piece(band, chunking) * kernels.element_bytes, 1);
    uint64_t round_bytes = longest;
    if (band.stages > 1) {
        const uint64_t rounds = wanted_rounds(band, chunking.count * kernels.element_bytes, kernels.planes);
        round_bytes = std::min(round_up(divide_up(longest, rounds), KANGA_TILE_UNIT), staging_capacity(band) / planes);
    }
    const uint64_t cell_capacity = cells_of(band).capacity / planes;
    const Protocol protocol = choose_protocol(band, longest <= max_lanes * cell_capacity, is_ll128_safe);
    const uint64_t capacity = protocol == Protocol::simple ? slot_capacity(band) / planes : cell_capacity;
    // Both tables have an entry for simple, ll and ll128.
    constexpr uint64_t UNITS[] = {KANGA_TILE_UNIT, 64, 4 * LINE_DATA_BYTES};
    constexpr uint64_t BYTES_PER_THREAD[] = {16, 8, LINE_DATA_BYTES / LINE_THREADS};
    const uint64_t unit = UNITS[int(protocol)];
    const uint64_t least_share = KANGA_THREADS * BYTES_PER_THREAD[int(protocol)];

    const uint64_t tile_count = divide_up(round_bytes, max_lanes * capacity) * max_lanes;
    const uint64_t even_share = std::max(divide_up(round_bytes, tile_count), least_share);
    const uint64_t tile_bytes = std::min(round_up(even_share, unit), capacity);
    const uint64_t lanes = std::min(max_lanes, divide_up(round_bytes, tile_bytes));
    return {longest, round_bytes, protocol, uint32_t(tile_bytes), uint32_t(lanes)};
}

}  // namespace kanga
