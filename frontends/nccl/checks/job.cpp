// A program that knows only NCCL and the CUDA driver. Its argument names a scenario, whose results it checks. It then
// prints how many calls of each rank kanga has served. It runs on real GPUs, and on the library in stand_in/.

#include "job.h"

uint32_t number(int rank, size_t index) { return uint32_t(index * 2654435761u + rank * 40503u + 1); }

uint32_t total(int ranks, size_t index) {
    uint32_t sum = 0;
    for (int rank = 0; rank < ranks; rank++) sum += number(rank, index);
    return sum;
}

Buffer<uint32_t> own_numbers(const Rank &rank, size_t count) {
    return rank.buffer(count, [&](size_t i) { return number(rank.rank, i); });
}

template <class T, class Element>
void expect_contents(const Buffer<T> &buffer, Element element, const std::string &what) {
    const std::vector<T> found = buffer.read();
    expect(found == make(found.size(), element), what + " of " + std::to_string(found.size()) + " is wrong");
}

void check_all_reduce(const Rank &rank, size_t count) {
    const Buffer data = own_numbers(rank, count);
    rank.finish(ncclAllReduce(data, data, count, ncclInt32, ncclSum, rank.comm, rank.stream));
    expect_contents(data, [&](size_t i) { return total(rank.size, i); }, "an all-reduce");
}

// Makes six calls, one of each kind.
void check_every_kind(const Rank &rank, size_t count) {
    const int size = rank.size;
    const int root = int(count % size);
    const size_t own_block = rank.rank * count;
    const Buffer blocks = own_numbers(rank, size * count);
    const Buffer one = own_numbers(rank, count);
    const Buffer all = own_numbers(rank, size * count);
    check_all_reduce(rank, count);

    rank.finish(ncclReduceScatter(blocks, one, count, ncclInt32, ncclSum, rank.comm, rank.stream));
    expect_contents(one, [&](size_t i) { return total(size, own_block + i); }, "a reduce-scatter");
    rank.finish(ncclAllGather(blocks, all, count, ncclInt32, rank.comm, rank.stream));
    expect_contents(all, [&](size_t i) { return number(int(i / count), i % count); }, "an all-gather");
    rank.finish(ncclAlltoAll(blocks, all, count, ncclInt32, rank.comm, rank.stream));
    expect_contents(all, [&](size_t i) { return number(int(i / count), own_block + i % count); }, "an all-to-all");

    uint32_t *output = rank.rank == root ? one : static_cast<uint32_t *>(nullptr);
    rank.finish(ncclReduce(blocks, output, count, ncclInt32, ncclSum, root, rank.comm, rank.stream));
    if (output) expect_contents(one, [&](size_t i) { return total(size, i); }, "a reduce");
    rank.finish(ncclBcast(blocks, size * count, ncclInt32, root, rank.comm, rank.stream));
    expect_contents(blocks, [&](size_t i) { return number(root, i); }, "a broadcast");
}

void every_kind() {
    on_each_rank([](Rank &rank) {
        for (const size_t count : {1, 37, 20002}) check_every_kind(rank, count);
    });
}

// The sizes are 400 bytes, 2,000 and 8,000.
void three_sizes() {
    on_each_rank([](Rank &rank) {
        for (const size_t count : {100, 500, 2000}) check_all_reduce(rank, count);
    });
}

// This is how nccl-tests drives several GPUs. The input changes after the call, but before its group ends.
void one_thread() {
    std::vector<ncclComm_t> comms(RANKS);
    CHECK(ncclCommInitAll(comms.data(), RANKS, nullptr));
    std::vector<Buffer<uint32_t>> buffers;
    CHECK(ncclGroupStart());
    for (int position = 0; position < RANKS; position++) {
        use_gpu(position);
        const Rank rank = {position, RANKS, comms[position], new_stream()};
        const Buffer<uint32_t> &data = buffers.emplace_back(rank.buffer(300, [](size_t) { return 0u; }));
        use_gpu(0);
        CHECK(ncclGroupStart());
        CHECK(ncclAllReduce(data, data, 300, ncclInt32, ncclSum, rank.comm, rank.stream));
        CHECK(ncclGroupEnd());
        use_gpu(position);
        data.write(make(300, [&](size_t i) { return number(position, i); }));
    }
    CHECK(ncclGroupEnd());
    CUdevice device;
    CHECK(cuCtxGetDevice(&device));
    expect(device == RANKS - 1, "the current device has changed");
    for (int position = 0; position < RANKS; position++) {
        use_gpu(position);
        expect_contents(buffers[position], [&](size_t i) { return total(RANKS, i); }, "an all-reduce");
    }
    for (const ncclComm_t comm : comms) CHECK(ncclCommDestroy(comm));
}

void with_sends_in_a_group() {
    on_each_rank([](Rank &rank) {
        const int before = (rank.rank + rank.size - 1) % rank.size;
        const Buffer sent = own_numbers(rank, 50);
        const Buffer received = own_numbers(rank, 50);
        const Buffer summed = own_numbers(rank, 50);
        CHECK(ncclGroupStart());
        CHECK(ncclSend(sent, 50, ncclInt32, (rank.rank + 1) % rank.size, rank.comm, rank.stream));
        CHECK(ncclAllReduce(summed, summed, 50, ncclInt32, ncclSum, rank.comm, rank.stream));
        CHECK(ncclRecv(received, 50, ncclInt32, before, rank.comm, rank.stream));
        CHECK(ncclGroupEnd());
        expect_contents(received, [&](size_t i) { return number(before, i); }, "a message");
        expect_contents(summed, [&](size_t i) { return total(rank.size, i); }, "an all-reduce");
    });
}

// The last rank stays out of the new communicator, and the others are in the reverse order.
void split(bool blocks) {
    on_each_rank(
        [](Rank &rank) {
            const bool joins = rank.rank + 1 < rank.size;
            Rank part = {rank.size - 2 - rank.rank, rank.size - 1, nullptr, rank.stream};
            rank.finish(ncclCommSplit(rank.comm, joins ? 7 : NCCL_SPLIT_NOCOLOR, part.rank, &part.comm, nullptr));
            expect(joins == (part.comm != nullptr), "the split gave the wrong ranks a communicator");
            if (joins) {
                part.finish(ncclInProgress);
                check_every_kind(part, 11);
            }
            check_all_reduce(rank, 11);
            if (joins) CHECK(ncclCommDestroy(part.comm));
        },
        blocks);
}

// Nothing but the communicator orders these calls: on two streams, then in a graph that is run twice, and after it.
void streams_and_graphs() {
    on_each_rank([](Rank &rank) {
        constexpr size_t COUNT = 9000;
        const CUstream streams[] = {new_stream(), new_stream()};
        std::vector<Buffer<uint32_t>> buffers;
        for (int i = 0; i < 6; i++) buffers.push_back(own_numbers(rank, COUNT));
        const auto sum = [&](int index, CUstream stream) {
            CHECK(ncclAllReduce(buffers[index], buffers[index], COUNT, ncclInt32, ncclSum, rank.comm, stream));
        };
        for (const int index : {0, 1, 2}) sum(index, streams[index % 2]);

        CUgraph graph;
        CUgraphExec executable;
        barrier();
        CHECK(cuStreamBeginCapture(streams[1], CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        for (const int index : {3, 4}) sum(index, streams[1]);
        CHECK(cuStreamEndCapture(streams[1], &graph));
        CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
        barrier();
        for (int run = 0; run < 2; run++) CHECK(cuGraphLaunch(executable, streams[1]));
        sum(5, streams[0]);

        for (const CUstream stream : streams) CHECK(cuStreamSynchronize(stream));
        for (int index = 0; index < 6; index++) {
            const uint32_t factor = index == 3 || index == 4 ? rank.size : 1;
            expect_contents(buffers[index], [&](size_t i) { return factor * total(rank.size, i); }, "an all-reduce");
        }
        CHECK(cuGraphExecDestroy(executable));
        CHECK(cuGraphDestroy(graph));
    });
}

// The kernel for this type has not been compiled yet when the capture begins.
void a_new_type_in_a_graph() {
    on_each_rank([](Rank &rank) {
        const Buffer data = rank.buffer(70, [](size_t) { return int8_t(100); });
        CUgraph graph;
        CUgraphExec executable;
        barrier();
        CHECK(cuStreamBeginCapture(rank.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        CHECK(ncclAllReduce(data, data, 70, ncclInt8, ncclAvg, rank.comm, rank.stream));
        CHECK(cuStreamEndCapture(rank.stream, &graph));
        barrier();
        CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
        CHECK(cuGraphLaunch(executable, rank.stream));
        expect_contents(data, [](size_t) { return int8_t(100); }, "an average");
        CHECK(cuGraphExecDestroy(executable));
        CHECK(cuGraphDestroy(graph));
    });
}

// The second call carries settings for NCCL, and so is left to it.
void with_a_configuration() {
    on_each_rank([](Rank &rank) {
        ncclCollConfig_t config = NCCL_COLLCONFIG_INITIALIZER;
        for (int call = 0; call < 2; call++) {
            const Buffer data = own_numbers(rank, 20);
            CHECK(ncclAllReduceConfig(data, data, 20, ncclInt32, ncclSum, rank.comm, rank.stream, &config));
            expect_contents(data, [&](size_t i) { return total(rank.size, i); }, "an all-reduce");
            config.maxCTAs = 2;
        }
    });
}

float from_bf16(uint16_t bits) {
    const uint32_t wide = uint32_t(bits) << 16;
    float value;
    memcpy(&value, &wide, sizeof value);
    return value;
}

uint16_t to_bf16(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return uint16_t((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

// These differ in size and sign, so that another order or another rounding gives other bits.
uint16_t awkward(int rank, size_t index) {
    uint32_t random = number(rank, index) * 2246822519u;
    random = (random ^ random >> 15) * 3266489917u >> 12;
    return uint16_t(0x3e00 + random % 0x200 + (random & 0x8000));
}

float pairwise_sum(int first, int count, size_t index, bool accumulates) {
    if (count == 1) return from_bf16(awkward(first, index));
    int left = 1;
    while (2 * left < count) left *= 2;
    const float sum =
        pairwise_sum(first, left, index, accumulates) + pairwise_sum(first + left, count - left, index, accumulates);
    return accumulates ? sum : from_bf16(to_bf16(sum));
}

// This needs KANGA_ORDER=tree.
void pairwise_sums() {
    on_each_rank([](Rank &rank) {
        const bool accumulates = getenv("KANGA_ACCUMULATE");
        const auto sum = [&](size_t i) { return to_bf16(pairwise_sum(0, rank.size, i, accumulates)); };
        for (const size_t count : {3, 15001}) {
            const Buffer input = rank.buffer(rank.size * count, [&](size_t i) { return awkward(rank.rank, i); });
            const Buffer output = rank.buffer(count, [](size_t) { return uint16_t(0); });
            CHECK(ncclReduce(input, output, count, ncclBfloat16, ncclSum, 1, rank.comm, rank.stream));
            expect_contents(output, [&](size_t i) { return rank.rank == 1 ? sum(i) : uint16_t(0); }, "a reduce");
            CHECK(ncclReduceScatter(input, output, count, ncclBfloat16, ncclSum, rank.comm, rank.stream));
            expect_contents(output, [&](size_t i) { return sum(rank.rank * count + i); }, "a reduce-scatter");
            CHECK(ncclAllReduce(input, input, rank.size * count, ncclBfloat16, ncclSum, rank.comm, rank.stream));
            expect_contents(input, sum, "an all-reduce");
        }
    });
}

// This needs KANGA_ORDER or KANGA_ACCUMULATE.
void refusals() {
    on_each_rank([](Rank &rank) {
        const Buffer data = own_numbers(rank, 8);
        const ncclRedOp_t own_operator = ncclRedOp_t(ncclNumOps);
        for (const auto &[type, op] : {std::pair(ncclFloat32, own_operator), std::pair(ncclFloat8e4m3, ncclSum)}) {
            const ncclResult_t result = ncclAllReduce(data, data, 8, type, op, rank.comm, rank.stream);
            expect(result == ncclInvalidUsage, "a reduction that kanga cannot serve was not refused");
            expect(strstr(ncclGetLastError(rank.comm), "would not keep the order"), "the refusal has no reason");
        }
        check_all_reduce(rank, 8);
    });
}

void expect_failure_and_abort(Rank &rank) {
    CHECK(cuStreamSynchronize(rank.stream));
    expect(rank.state() == ncclSystemError, "the communicator reports no error");
    CHECK(ncclCommAbort(std::exchange(rank.comm, nullptr)));
}

// Across a network, the host may learn of the failure before the call returns.
void different_counts() {
    on_each_rank([](Rank &rank) {
        const Buffer data = own_numbers(rank, 100);
        barrier();
        ncclAllReduce(data, data, rank.rank == 1 ? 99 : 100, ncclInt32, ncclSum, rank.comm, rank.stream);
        expect_failure_and_abort(rank);
    });
}

void different_collectives() {
    on_each_rank([](Rank &rank) {
        const Buffer data = own_numbers(rank, 100);
        CHECK(ncclBcast(data, 100, ncclInt32, rank.rank == 1 ? 1 : 0, rank.comm, rank.stream));
        expect_failure_and_abort(rank);
    });
}

// This needs a short KANGA_TIMEOUT. A program that never asks for errors is ended by the library.
void an_absent_rank(bool asks_for_errors) {
    on_each_rank([=](Rank &rank) {
        const Buffer data = own_numbers(rank, 100);
        if (rank.rank != 0) return;
        CHECK(ncclAllReduce(data, data, 100, ncclInt32, ncclSum, rank.comm, rank.stream));
        if (!asks_for_errors) sleep(80);
        expect_failure_and_abort(rank);
    });
}

// As PyTorch's watchdog does, another thread aborts a call that waits for a rank. The same memory then serves again.
void abort_and_start_again() {
    on_each_rank([](Rank &rank) {
        const Buffer data = own_numbers(rank, 100);
        if (rank.rank != 0) CHECK(ncclAllReduce(data, data, 100, ncclInt32, ncclSum, rank.comm, rank.stream));
        barrier();
        std::thread watchdog([&] { CHECK(ncclCommAbort(rank.comm)); });
        CHECK(cuStreamSynchronize(rank.stream));
        watchdog.join();
        rank.comm = nullptr;
    });
    on_each_rank([](Rank &rank) { check_all_reduce(rank, 100); });
}

// The other ranks never come.
void abort_while_forming() {
    use_gpu(0);
    ncclUniqueId id;
    CHECK(ncclGetUniqueId(&id));
    Rank rank = {0, RANKS};
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    expect(ncclCommInitRankConfig(&rank.comm, RANKS, id, 0, &config) == ncclInProgress, "the call did not return");
    expect(rank.state() == ncclInProgress, "the communicator is not in progress");
    CHECK(ncclCommAbort(rank.comm));
}

int main(int argc, char **argv) {
    const std::map<std::string, std::function<void()>> scenarios = {
        {"every_kind", every_kind},
        {"three_sizes", three_sizes},
        {"one_thread", one_thread},
        {"with_sends_in_a_group", with_sends_in_a_group},
        {"split", [] { split(true); }},
        {"split_without_blocking", [] { split(false); }},
        {"streams_and_graphs", streams_and_graphs},
        {"a_new_type_in_a_graph", a_new_type_in_a_graph},
        {"with_a_configuration", with_a_configuration},
        {"pairwise_sums", pairwise_sums},
        {"refusals", refusals},
        {"different_counts", different_counts},
        {"different_collectives", different_collectives},
        {"an_absent_rank", [] { an_absent_rank(true); }},
        {"an_unnoticed_failure", [] { an_absent_rank(false); }},
        {"abort_and_start_again", abort_and_start_again},
        {"abort_while_forming", abort_while_forming},
    };
    expect(argc == 2 && scenarios.count(argv[1]), "the one argument must name a scenario");
    CHECK(cuInit(0));
    CHECK(cuDeviceGetCount(&RANKS));
    RANKS = std::min(RANKS, 4);
    expect(RANKS >= 2, "this needs two GPUs");
    scenarios.at(argv[1])();
    printf("right, and %g calls served\n", double(calls_served()) / RANKS);
}
