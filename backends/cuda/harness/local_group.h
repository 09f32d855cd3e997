// ---- Runs the positions of a group that belong to this process, through the API. ----

#include <chrono>
#include <deque>
#include <map>

namespace kanga {

using Bytes = std::vector<char>;

// Test runners take this exit status to mean that a test was skipped.
constexpr int STATUS_WITHOUT_GPU = 77;

inline void expect_success(int status) {
    if (status != 0) throw_error(kanga_error());
}

// Ends the program if it cannot use a GPU.
inline int count_gpus() {
    int gpus = 0;
    const cudaError_t result = cudaGetDeviceCount(&gpus);
    if (result == cudaErrorInsufficientDriver || result == cudaErrorStubLibrary || result == cudaErrorNoDevice) {
        fprintf(stderr, "there is no CUDA driver and GPU to run on (%s)\n", cudaGetErrorString(result));
        exit(STATUS_WITHOUT_GPU);
    }
    check(result, "cudaGetDeviceCount");
    return gpus;
}

// This says which positions a process runs, and how it meets those of other processes.
struct Membership {
    int position = KANGA_ALL;
    kanga_exchange exchange = nullptr;
    void *context = nullptr;
};

// If the process has all positions, each gets a GPU of its own if there are enough, and otherwise all share the first.
// A single position takes the GPUs of its host in turn with the others.
class LocalGroup {
  public:
    const Collective &collective;
    const Group &group;
    const Membership membership;
    const int size;
    const size_t element_bytes;
    const int gpus;
    // The process runs these.
    std::vector<int> positions;
    // These two have an entry for every position of the group.
    std::vector<int> devices;
    std::vector<cudaStream_t> streams;
    kanga_cuda_comm *comm = nullptr;

    LocalGroup(const Collective &collective, int group_index, Membership membership = {})
        : collective(collective),
          group(*collective.groups.at(group_index)),
          membership(membership),
          size(group.size),
          element_bytes(collective.kernels.element_bytes),
          gpus(count_gpus() < size || !has_all_positions() ? 1 : size) {
        constexpr double TIMEOUT_SECONDS = 60;
        for (int position = 0; position < size; position++) {
            if (has_all_positions() || position == membership.position) positions.push_back(position);
            devices.push_back(has_all_positions() ? position % gpus : membership.position % count_gpus());
        }
        on_each_gpu(
            [&](int) { KANGA_CALL(cudaStreamCreateWithFlags, &streams.emplace_back(), cudaStreamNonBlocking); });
        streams.resize(size, cudaStream_t(streams[0]));
        expect_success(
            kanga_create(&comm, collective.name, group_index, membership.position, devices.data(), TIMEOUT_SECONDS));
        expect_success(kanga_connect(comm, membership.exchange, membership.context));
    }
    LocalGroup(const LocalGroup &) = delete;

    bool has_all_positions() const { return membership.position == KANGA_ALL; }

    // Returns what each process has passed.
    std::vector<uint64_t> pool(uint64_t mine) const {
        if (has_all_positions()) return {mine};
        return Bootstrap{membership.exchange, membership.context, size}.all_gather(mine);
    }

    // This is not a destructor, because it can fail. After an error the program ends anyway.
    void close() {
        expect_success(kanga_destroy(comm, membership.exchange, membership.context));
        for (int gpu = 0; gpu < gpus; gpu++) KANGA_CALL(cudaStreamDestroy, streams[gpu]);
    }

    void synchronize() const {
        for (int gpu = 0; gpu < gpus; gpu++) KANGA_CALL(cudaStreamSynchronize, streams[gpu]);
        expect_success(kanga_status(comm));
    }

    // Returns the mean time of what `enqueue` enqueues, when it is repeated back to back.
    template <class Enqueue> double mean_seconds(uint64_t repeats, Enqueue enqueue) const {
        const auto start = std::chrono::steady_clock::now();
        for (uint64_t i = 0; i < repeats; i++) enqueue();
        synchronize();
        const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
        return elapsed.count() / double(repeats);
    }

    // Captures what `enqueue` enqueues in a graph, and runs that twice. `prepare` is called before each run, and is
    // told whether it is the last. So a graph that remembered anything of its first run gives a wrong result.
    template <class Enqueue, class Prepare> void run_as_graph(Enqueue enqueue, Prepare prepare) const {
        for (int gpu = 0; gpu < gpus; gpu++) {
            KANGA_CALL(cudaStreamBeginCapture, streams[gpu], cudaStreamCaptureModeThreadLocal);
        }
        enqueue();
        std::vector<cudaGraph_t> graphs(gpus);
        std::vector<cudaGraphExec_t> executables(gpus);
        for (int gpu = 0; gpu < gpus; gpu++) KANGA_CALL(cudaStreamEndCapture, streams[gpu], &graphs[gpu]);
        on_each_gpu([&](int gpu) { KANGA_CALL(cudaGraphInstantiateWithFlags, &executables[gpu], graphs[gpu], 0); });
        for (const bool is_last : {false, true}) {
            prepare(is_last);
            on_each_gpu([&](int gpu) { KANGA_CALL(cudaGraphLaunch, executables[gpu], streams[gpu]); });
            synchronize();
        }
        for (const cudaGraphExec_t executable : executables) KANGA_CALL(cudaGraphExecDestroy, executable);
        for (const cudaGraph_t graph : graphs) KANGA_CALL(cudaGraphDestroy, graph);
    }

  private:
    template <class Work> void on_each_gpu(Work work) const {
        for (int gpu = 0; gpu < gpus; gpu++) {
            KANGA_CALL(cudaSetDevice, devices[gpu]);
            work(gpu);
        }
    }
};

// These are the buffers of one call, for the process's positions. Those of odd positions have a margin of
// `misalignment` elements at each end.
class Buffers {
  public:
    const size_t count;
    std::vector<const void *> in;
    std::vector<void *> out;

    Buffers(const LocalGroup &ranks, size_t count, bool in_place, size_t misalignment) : count(count), ranks(ranks) {
        for (const int position : ranks.positions) {
            const size_t margin = position % 2 * misalignment * ranks.element_bytes;
            Allocation allocation = lay_out(ranks.group.ranks[position], in_place, margin);
            KANGA_CALL(cudaSetDevice, ranks.devices[position]);
            KANGA_CALL(cudaMalloc, &allocation.memory, std::max<size_t>(allocation.bytes, 1));
            in.push_back(static_cast<char *>(allocation.memory) + allocation.input_start);
            out.push_back(static_cast<char *>(allocation.memory) + allocation.output_start);
            allocations[position] = allocation;
        }
    }
    Buffers(const Buffers &) = delete;

    ~Buffers() {
        for (const auto &[position, allocation] : allocations) cudaFree(allocation.memory);
    }

    size_t input_bytes(int position) const { return allocations.at(position).input_bytes; }

    void fill(int position, const Bytes &input) const {
        const Bytes contents = contents_before_call(position, input);
        KANGA_CALL(cudaSetDevice, ranks.devices[position]);
        KANGA_CALL(cudaMemcpy, allocations.at(position).memory, contents.data(), contents.size(),
                   cudaMemcpyHostToDevice);
        synchronize_device();
    }

    void launch() const {
        expect_success(kanga_launch(ranks.comm, in.data(), out.data(), count, ranks.streams.data()));
    }

    // This also checks that nothing but the output has changed since the buffers were filled with `input`.
    Bytes output(int position, const Bytes &input) const {
        const Allocation &allocation = allocations.at(position);
        Bytes found(allocation.bytes);
        KANGA_CALL(cudaMemcpy, found.data(), allocation.memory, allocation.bytes, cudaMemcpyDeviceToHost);
        const auto start = found.begin() + allocation.output_start;
        const auto end = start + allocation.output_bytes;
        Bytes expected = contents_before_call(position, input);
        std::copy(start, end, expected.begin() + allocation.output_start);
        if (found != expected) throw_error("position ", position, " wrote outside its output");
        return Bytes(start, end);
    }

  private:
    // One allocation holds both buffers of a position.
    struct Allocation {
        void *memory;
        size_t bytes;
        size_t input_start, input_bytes;
        size_t output_start, output_bytes;
    };
    const LocalGroup &ranks;
    std::map<int, Allocation> allocations;

    Allocation lay_out(const GroupRank &rank, bool in_place, size_t margin) const {
        const size_t block_bytes = count * ranks.element_bytes;
        Allocation allocation = {};
        allocation.input_bytes = rank.input_blocks * block_bytes;
        allocation.output_bytes = rank.output_blocks * block_bytes;
        if (in_place) {
            allocation.input_start = margin + rank.input_at * block_bytes;
            allocation.output_start = margin + rank.output_at * block_bytes;
        } else {
            allocation.input_start = margin + Layout::padded(allocation.output_bytes + 2 * margin);
            allocation.output_start = margin;
        }
        const size_t input_end = allocation.input_start + allocation.input_bytes;
        const size_t output_end = allocation.output_start + allocation.output_bytes;
        allocation.bytes = std::max(input_end, output_end) + margin;
        return allocation;
    }

    Bytes contents_before_call(int position, const Bytes &input) const {
        constexpr char FILLER = 0x5a;
        Bytes contents(allocations.at(position).bytes, FILLER);
        std::copy(input.begin(), input.end(), contents.begin() + allocations.at(position).input_start);
        return contents;
    }
};

}  // namespace kanga
