// ---- One call: its checked arguments, and the kernels that it launches. ----

namespace kanga {

inline Average average_over(int ranks) {
    float power_of_two = 1;
    while (power_of_two < float(ranks)) power_of_two *= 2;
    return {uint32_t(ranks), 1 / power_of_two, float(ranks) / power_of_two};
}

// This is what a call is, apart from its buffers.
struct CallType {
    // This is an index into the communicator's schedules.
    size_t schedule;
    const Kernels &kernels;
    // Calls that differ in their schedule, type or operator have different tags. They have at most 16 bits.
    uint64_t tag;
    bool wants_output;
};

// This says which kernel of a call to launch.
struct Part {
    uint64_t round;
    size_t stage;
};

// Its arrays have an entry for each of the communicator's local ranks, and `local` is an index into them.
class Call {
  public:
    kanga_cuda_comm &comm;

    // Refuses wrong arguments before anything is enqueued.
    Call(kanga_cuda_comm &comm, CallType type, const void *const *in, void *const *out, uint64_t count)
        : comm(comm), type(type), group(*comm.schedules[type.schedule]), in(in), out(out) {
        constexpr uint64_t SIGNATURES = uint64_t(1) << 48;
        const uint64_t element_bytes = type.kernels.element_bytes;
        if (count >= SIGNATURES || count * element_bytes > UINT64_MAX / 2 / group.blocks_per_size) {
            throw_error("the count is too large for any GPU");
        }
        block_bytes = count * element_bytes;
        band_index = band_for(group, block_bytes * group.blocks_per_size);
        const uint32_t chunks = band().chunks_per_block;
        launch.layout = comm.layout;
        launch.chunking = {count, count / chunks, chunks, uint32_t(count % chunks)};
        launch.average = average_over(group.size);
        launch.block_bytes = group.blocks_per_size > 1 ? block_bytes : 0;
        launch.signature = (count + (type.tag << 32)) % SIGNATURES;
        launch.timeout_nanoseconds = comm.timeout_nanoseconds;
        launch.host_failure = comm.host_words;
        tiling = choose_tiling(band(), launch.chunking, type.kernels, comm.lanes, comm.is_ll128_safe);
        launch.tile_bytes = tiling.tile_bytes;
        launch.lanes = tiling.lanes;
        launch.slot_plane_bytes = uint32_t(slot_capacity(band()) / type.kernels.planes);
        launch.cell_plane_bytes = uint32_t(cells_of(band()).stride / type.kernels.planes);
        launch.staging_plane_bytes = staging_capacity(band()) / type.kernels.planes;
        for (size_t local = 0; local < comm.local_ranks.size(); local++) check_buffers(local);
    }

    uint64_t rounds() const { return divide_up(tiling.longest_piece, tiling.round_bytes); }
    size_t stages() const { return band().stages; }

    const LoadedStage &loaded(size_t local, size_t stage) const {
        const LoadedBand &band = comm.local_ranks[local].bands[type.schedule][band_index];
        const LoadedProgram &program = is_in_place(local) ? band.in_place : band.apart;
        return (tiling.protocol == Protocol::simple ? program.with_slots : program.with_cells)[stage];
    }

    // Launches one kernel for every local rank.
    void launch_kernels(Part part, const cudaStream_t *streams) const {
        const auto [kernel, threads] = type.kernels.by_protocol[int(tiling.protocol)];
        const bool is_between_messages = part.stage > 0 && part.stage + 1 < stages();
        Launch arguments = launch;
        arguments.first_byte = part.round * tiling.round_bytes;
        arguments.end_byte = std::min(arguments.first_byte + tiling.round_bytes, tiling.longest_piece);
        arguments.staging_offset = part.round % 2 * comm.staging_bytes;
        if (is_between_messages && comm.needs_nccl()) {
            arguments.layout = comm.inner_layout;
            arguments.lanes_offset = comm.inner_lanes_offset();
        }
        arguments.ends_call = part.round + 1 == rounds() && part.stage + 1 == stages();
        launch_everywhere(kernel, tiling.lanes, threads, arguments, part.stage, streams);
    }

    // Launches one thread of a kernel of agreement.cuh for every local rank.
    void launch_single_threads(const void *kernel, const cudaStream_t *streams) const {
        Launch arguments = launch;
        launch_everywhere(kernel, 1, 1, arguments, 0, streams);
    }

    // Calls `move` with the offset in any arena of each plane of a message, and with its length. Both ends work out the
    // same lengths, and both leave out an empty message.
    template <class Message, class Move> void for_each_plane(const Message &message, uint64_t round, Move move) const {
        const uint64_t elements =
            launch.chunking.start(message.chunks.end) - launch.chunking.start(message.chunks.first);
        const uint64_t piece_bytes = elements * type.kernels.element_bytes;
        const uint64_t first_byte = round * tiling.round_bytes;
        if (piece_bytes <= first_byte) return;
        const uint32_t planes = message.is_partial_sum ? type.kernels.planes : 1;
        uint64_t bytes = std::min(piece_bytes - first_byte, tiling.round_bytes);
        // The elements of a last pack that is cut short are spread over all of it in the planes.
        if (planes > 1) bytes = round_up(bytes, 16);
        const uint64_t start = comm.staging_start() + round % 2 * comm.staging_bytes;
        for (uint32_t plane = 0; plane < planes; plane++) move(start + plane * launch.staging_plane_bytes, bytes);
    }

    // This is to be added to such an offset.
    uint64_t offset_of_buffer(uint32_t buffer) const {
        return buffer * launch.staging_plane_bytes * type.kernels.planes;
    }

  private:
    const CallType type;
    const Group &group;
    const void *const *in;
    void *const *out;
    uint64_t block_bytes;
    size_t band_index;
    Tiling tiling;
    Launch launch = {};

    const Band &band() const { return group.bands[band_index]; }
    const GroupRank &buffers_of(size_t local) const { return group.ranks[comm.local_ranks[local].position]; }
    uint32_t output_blocks(size_t local) const { return type.wants_output ? buffers_of(local).output_blocks : 0; }

    bool is_in_place(size_t local) const {
        const GroupRank &buffers = buffers_of(local);
        return uintptr_t(in[local]) - buffers.input_at * block_bytes ==
               uintptr_t(out[local]) - buffers.output_at * block_bytes;
    }

    void check_buffers(size_t local) const {
        const int position = comm.local_ranks[local].position;
        const auto check_pointer = [&](const char *name, uint64_t address) {
            if (address == 0) throw_error("position ", position, "'s ", name, " is null");
            if (address % type.kernels.element_bytes != 0) {
                throw_error("position ", position, "'s ", name, " is not aligned to its elements");
            }
        };
        const uint64_t input = uintptr_t(in[local]);
        const uint64_t output = uintptr_t(out[local]);
        const uint64_t input_bytes = buffers_of(local).input_blocks * block_bytes;
        const uint64_t output_bytes = output_blocks(local) * block_bytes;
        if (input_bytes > 0) check_pointer("input", input);
        if (output_bytes > 0) check_pointer("output", output);
        const bool overlap = std::max(input, output) < std::min(input + input_bytes, output + output_bytes);
        if (overlap && !is_in_place(local)) {
            throw_error("position ", position, "'s input and output overlap, but not as they do in place");
        }
    }

    void launch_everywhere(const void *kernel, uint32_t lanes, uint32_t threads, Launch &arguments, size_t stage,
                           const cudaStream_t *streams) const {
        const uint32_t ranks_per_gpu = comm.ranks_per_gpu();
        const dim3 grid(lanes, ranks_per_gpu);
        const dim3 block(threads);
        void *pointers[] = {&arguments};
        for (size_t first = 0; first < comm.local_ranks.size(); first += ranks_per_gpu) {
            for (uint32_t i = 0; i < ranks_per_gpu; i++) arguments.ranks[i] = arguments_of(first + i, stage);
            if (comm.needs_nccl()) arguments.host_progress = comm.host_words + 1 + first;
            KANGA_CALL(cudaSetDevice, comm.local_ranks[first].device);
            if (comm.ranks_share_gpu) {
                // Only a cooperative launch promises that the blocks of all ranks run at once.
                KANGA_CALL(cudaLaunchCooperativeKernel, kernel, grid, block, pointers, 0, streams[first]);
            } else {
                KANGA_CALL(cudaLaunchKernel, kernel, grid, block, pointers, 0, streams[first]);
            }
        }
    }

    RankArguments arguments_of(size_t local, size_t stage_index) const {
        const LocalRank &rank = comm.local_ranks[local];
        const LoadedStage &stage = loaded(local, stage_index);
        RankArguments arguments = {};
        arguments.program = rank.words + stage.first_word;
        arguments.arena = rank.arena;
        arguments.in = static_cast<char *>(const_cast<void *>(in[local]));
        if (output_blocks(local) > 0) arguments.out = static_cast<char *>(out[local]);
        arguments.word_count = uint32_t(stage.word_count);
        arguments.position = uint16_t(rank.position);
        arguments.peer_count = uint16_t(rank.peers.size());
        return arguments;
    }
};

}  // namespace kanga
