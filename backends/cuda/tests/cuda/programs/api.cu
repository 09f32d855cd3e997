// Uses the API as a job does, with one position to a process, and tries all that can go wrong with that.
//
// It runs on GPUs and in the emulator, which can also break the machine. Its groups have four ranks, and sum u32. The
// test puts schedule.cu, local_group.h and processes.h before this text.

#include <numeric>

using kanga::expect_success;

void expect(bool is_true, const std::string &complaint) {
    if (is_true) return;
    fprintf(stderr, "failed: %s\n", complaint.c_str());
    _Exit(1);
}

void expect_error(const std::function<int()> &call, const std::string &phrase) {
    const IgnoreRaces guard;
    expect(call() == 1, "there was no error with: " + phrase);
    expect(strstr(kanga_error(), phrase.c_str()), std::string(kanga_error()) + "\nlacks: " + phrase);
}

// This is one process's part of a job.
struct Worker {
    static constexpr size_t CAPACITY = 100000;
    int position;
    int device = position % kanga::count_gpus();
    kanga_cuda_comm *comm = nullptr;
    cudaStream_t stream;
    void *data;

    Worker(int position, const char *collective, int group = 0, double timeout_seconds = 60) : position(position) {
        KANGA_CALL(cudaSetDevice, device);
        KANGA_CALL(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
        KANGA_CALL(cudaMalloc, &data, CAPACITY * sizeof(uint32_t));
        expect_success(kanga_create(&comm, collective, group, position, &device, timeout_seconds));
    }

    ~Worker() {
        expect_success(kanga_destroy(comm, all_gather, &position));
        KANGA_CALL(cudaFree, data);
        KANGA_CALL(cudaStreamDestroy, stream);
    }

    int connect() { return kanga_connect(comm, all_gather, &position); }
    int launch(size_t count) { return kanga_launch(comm, &data, &data, count, &stream); }

    void upload(const std::vector<uint32_t> &numbers) {
        KANGA_CALL(cudaMemcpy, data, numbers.data(), numbers.size() * sizeof(uint32_t), cudaMemcpyHostToDevice);
        kanga::synchronize_device();
    }

    std::vector<uint32_t> download(const void *from, size_t count) {
        KANGA_CALL(cudaStreamSynchronize, stream);
        std::vector<uint32_t> numbers(count);
        KANGA_CALL(cudaMemcpy, numbers.data(), from, count * sizeof(uint32_t), cudaMemcpyDeviceToHost);
        return numbers;
    }

    void expect_failure(const std::string &phrase) {
        KANGA_CALL(cudaStreamSynchronize, stream);
        expect_error([&] { return kanga_status(comm); }, phrase);
        expect_error([&] { return launch(1); }, phrase);
    }

    // Sums three times in a row, each time the result of the time before. Only the even positions call in place.
    void check_sums(size_t count) {
        std::vector<uint32_t> numbers(count);
        std::iota(numbers.begin(), numbers.end(), position);
        upload(numbers);
        void *in = data;
        void *out = position % 2 == 0 ? data : static_cast<uint32_t *>(data) + CAPACITY / 2;
        for (int call = 0; call < 3; call++) {
            expect_success(kanga_launch(comm, &in, &out, count, &stream));
            std::swap(in, out);
        }
        numbers = download(in, count);
        expect_success(kanga_status(comm));
        for (size_t i = 0; i < count; i++) {
            const size_t first_sum = RANKS * i + (0 + 1 + 2 + 3);
            expect(numbers[i] == RANKS * RANKS * first_sum, "a sum is wrong");
        }
    }
};

void sums_are_right(int position, const char *collective) {
    Worker worker(position, collective);
    expect_success(worker.connect());
    for (const size_t count : {5, 0, 40001, 100}) worker.check_sums(count);
}

// The host may learn of a failure while it is still enqueueing the call.
void expect_call_to_fail(Worker &worker, size_t count, const std::string &phrase) {
    {
        const IgnoreRaces guard;
        worker.launch(count);
    }
    worker.expect_failure(phrase);
}

// The larger counts take other numbers of rounds, and so of messages.
void different_counts_fail_across_the_network(int position, size_t count_at_position_3) {
    Worker worker(position, "across", 0, 0);
    expect_success(worker.connect());
    worker.check_sums(10);
    barrier();
    expect_call_to_fail(worker, position == 3 ? count_at_position_3 : 100, "made one call with different counts");
}

// One whole node stays away, so the other waits in NCCL and not in a kernel of ours.
void an_absent_node_is_a_timeout(int position) {
    Worker worker(position, "across", 0, 5);
    expect_success(worker.connect());
    if (position < 2) expect_call_to_fail(worker, 1000, "timed out waiting for the network");
}

void two_stuck_communicators_can_be_aborted_in_turn(int position) {
    Worker first(position, "across", 0, 0);
    Worker second(position, "across", 0, 0);
    for (Worker *worker : {&first, &second}) expect_success(worker->connect());
    if (position >= 2) return barrier();
    for (Worker *worker : {&first, &second}) expect_success(worker->launch(1000));
    barrier();
    for (Worker *worker : {&first, &second}) expect_success(kanga_abort(worker->comm));
    for (Worker *worker : {&first, &second}) worker->expect_failure("was aborted");
}

// NCCL refuses two ranks on one GPU, unless it takes them to be on different hosts. It then uses its sockets.
void across_the_network(const std::function<void(int)> &scenario) {
    run_in_processes(RANKS, [&](int position) {
        if (kanga::count_gpus() < RANKS) setenv("NCCL_HOSTID", std::to_string(position).c_str(), 1);
        scenario(position);
    });
}

void an_absent_rank_is_a_timeout(int position, const char *collective, size_t count) {
    Worker worker(position, collective, 0, 2);
    expect_success(worker.connect());
    if (position == 2) return;
    expect_success(worker.launch(count));
    worker.expect_failure("timed out waiting for position");
}

// Position 2 is not a neighbour of position 0 and has no timeout, so it must be told by way of the others.
void an_abort_reaches_every_rank(int position) {
    Worker worker(position, "ring", 0, 0);
    expect_success(worker.connect());
    if (position != 3) expect_success(worker.launch(40000));
    barrier();
    if (position == 0) expect_success(kanga_abort(worker.comm));
    if (position != 3) worker.expect_failure("position 0 was aborted");
}

// Position 3 is not a peer of position 1, but must not finish with data that has passed through it.
void different_counts_fail_everywhere(int position, const char *collective, size_t count_at_position_1) {
    constexpr size_t COUNT = 100;
    Worker worker(position, collective);
    expect_success(worker.connect());
    cudaGraph_t graph;
    cudaGraphExec_t later_call;
    KANGA_CALL(cudaStreamBeginCapture, worker.stream, cudaStreamCaptureModeThreadLocal);
    expect_success(worker.launch(COUNT));
    KANGA_CALL(cudaStreamEndCapture, worker.stream, &graph);
    KANGA_CALL(cudaGraphInstantiateWithFlags, &later_call, graph, 0);
    expect_success(worker.launch(position == 1 ? count_at_position_1 : COUNT));
    worker.expect_failure("made one call with different counts");

    // A graph gets past the host's refusal, so the kernel itself must do nothing.
    const std::vector<uint32_t> ones(COUNT, 1);
    worker.upload(ones);
    barrier();
    KANGA_CALL(cudaGraphLaunch, later_call, worker.stream);
    expect(worker.download(worker.data, COUNT) == ones, "a call ran after a failed one");
    KANGA_CALL(cudaGraphExecDestroy, later_call);
    KANGA_CALL(cudaGraphDestroy, graph);
}

void different_schedules_do_not_connect(int position) {
    Worker other_name(position, position == 3 ? "mesh" : "ring");
    Worker other_group(position, "ring", position == 2 ? 1 : 0);
    expect_error([&] { return other_name.connect(); }, "positions 0 and 3 differ in collective");
    expect_error([&] { return other_group.connect(); }, "position 0 is in group 0, but position 2 is in group 1");
}

void wrong_arguments_to_create_are_named(int) {
    // This ends the program if there is no GPU.
    kanga::count_gpus();
    kanga_cuda_comm *comm;
    const int same[] = {0, 0, 0, 0};
    const int mixed[] = {0, 0, 1, 1};
    const int missing = 1 << 20;
    expect_error([&] { return kanga_create(&comm, "rung", 0, 0, same, 0); },
                 "no collective rung, only ring, mesh, across");
    expect_error([&] { return kanga_create(&comm, "ring", 2, 0, same, 0); }, "no group 2");
    expect_error([&] { return kanga_create(&comm, "ring", 0, 4, same, 0); }, "no position 4");
    expect_error([&] { return kanga_create(&comm, "ring", 0, 0, same, -1); }, "timeout");
    expect_error([&] { return kanga_create(&comm, "ring", 0, 0, nullptr, 0); }, "null");
    expect_error([&] { return kanga_create(&comm, "ring", 0, 0, &missing, 0); }, "cudaSetDevice");
    expect_error([&] { return kanga_create(&comm, "ring", 0, KANGA_ALL, mixed, 0); }, "all different, or all the same");
    expect(comm == nullptr, "a failed create left a communicator");
    expect_success(kanga_create(&comm, "ring", 0, 0, same, 0));
    expect_error([&] { return kanga_connect(comm, nullptr, nullptr); }, "needs an exchange");
    expect_success(kanga_destroy(comm, nullptr, nullptr));
}

void wrong_arguments_to_launch_are_named_and_do_no_harm(int) {
    kanga::LocalGroup ranks(kanga::find_collective("ring"), 0);
    const kanga::Buffers buffers(ranks, 8, false, 0);
    const auto launch = [&](const void *input_of_position_2, size_t count) {
        std::vector<const void *> in = buffers.in;
        in[2] = input_of_position_2;
        return kanga_launch(ranks.comm, in.data(), buffers.out.data(), count, ranks.streams.data());
    };
    const char *output = static_cast<char *>(buffers.out[2]);
    expect_error([&] { return kanga_connect(ranks.comm, nullptr, nullptr); }, "connected already");
    expect_error([&] { return launch(nullptr, 8); }, "position 2's input is null");
    expect_error([&] { return launch(output + 1, 8); }, "not aligned");
    expect_error([&] { return launch(output + 28, 8); }, "overlap");
    expect_error([&] { return launch(output, SIZE_MAX); }, "too large");
    buffers.launch();
    ranks.synchronize();
    ranks.close();
}

void a_damaged_program_is_refused() {
    using namespace std::string_literals;
    const auto expect_refusal = [](const std::string &bytes, const std::string &phrase) {
        const std::string error = kanga::error_of([&] { kanga::ProgramDecoder::decode(bytes); });
        expect(error.find(phrase) != std::string::npos, "\"" + error + "\" lacks: " + phrase);
    };
    // This has no peer and one stage, whose one fold copies chunks 0 to 299 of the input to the output.
    const std::string bytes = "\2\0\1\1\1\0\xac\2\0\1\0\0\0\0\1\0\0\0\0\0"s;
    const kanga::Program program = kanga::ProgramDecoder::decode(bytes);
    expect(program.stages.at(0).folds.at(0).chunks.end == 300, "a number of two bytes was misread");
    for (size_t length = 0; length < bytes.size(); length++) expect_refusal(bytes.substr(0, length), "cut short");
    expect_refusal("\1" + bytes.substr(1), "has version 1, and this runtime reads 2");
    expect_refusal(bytes + '\0', "bytes after its end");
    expect_refusal(bytes.substr(0, 10) + '\4' + bytes.substr(11), "unknown kind");
    expect_refusal("\2\xff\xff\xff\xff\x10", "more than 32 bits");
    expect_refusal("\2\xff\xff\xff\xff\x0f", "cut short");
}

#ifdef KANGA_EMULATED
// A ring does not need the link between devices 1 and 3, and a mesh does.
void missing_peer_access_is_named(int position) {
    sums_are_right(position, "ring");
    Worker worker(position, "mesh");
    expect_error([&] { return worker.connect(); },
                 "position 1 cannot reach position 3: device 1 has no peer access to device 3");
}

void misplaced_ranks_are_named() {
    // Positions 0 and 1 should share a node.
    emulator::machine.hosts = {{2, 7}};
    run_in_processes(RANKS, [](int position) {
        Worker worker(position, "across");
        expect_error([&] { return worker.connect(); }, "in one node, but they run on the hosts host0 and host7");
    });
    emulator::machine.hosts = {};
}

void no_context_is_made_on_a_gpu_that_is_not_used() {
    emulator::machine.contexts = {};
    run_in_processes(RANKS, [](int position) {
        emulator::set_context(nullptr);
        kanga_cuda_comm *comm;
        expect_success(kanga_create(&comm, "across", 0, position, &position, 60));
        expect_success(kanga_connect(comm, all_gather, &position));
        expect_success(kanga_destroy(comm, all_gather, &position));
        expect(!emulator::scheduler.current->has_context, "the caller was left with a context");
    });
    expect(emulator::machine.contexts.size() == RANKS, "a process has a context on another's GPU");
}

// Only the kernels of the first node know of the failure, so its NCCL goes on sending what its buffers happen to hold.
void a_failed_rank_sends_no_data_across_the_network(int position) {
    Worker worker(position, "across", 0, 0);
    expect_success(worker.connect());
    const kanga::LocalRank &rank = worker.comm->local_ranks[0];
    kanga::Mutex &watchdogs_way = worker.comm->network_mutex;
    cudaGraph_t graph;
    KANGA_CALL(cudaStreamBeginCapture, worker.stream, cudaStreamCaptureModeThreadLocal);
    expect_success(worker.launch(100));
    KANGA_CALL(cudaStreamEndCapture, worker.stream, &graph);
    {
        const std::lock_guard<kanga::Mutex> lock(watchdogs_way);
        const uint64_t failure = kanga::failure_word(kanga::Cause::timeout, 0, 1);
        if (position < 2) KANGA_CALL(cudaMemcpy, rank.arena, &failure, sizeof failure, cudaMemcpyHostToDevice);
        barrier();
        KANGA_CALL(cudaGraphLaunch, graph, worker.stream);
        KANGA_CALL(cudaStreamSynchronize, worker.stream);
    }
    worker.expect_failure("position 0 timed out waiting for position 1");
    KANGA_CALL(cudaGraphDestroy, graph);
}

void an_error_of_nccl_ends_the_call(int position) {
    Worker worker(position, "across", 0, 0);
    expect_success(worker.connect());
    if (position >= 2) return;
    expect_success(worker.launch(100));
    {
        const std::lock_guard<kanga::Mutex> lock(worker.comm->network_mutex);
        const IgnoreRaces guard;
        if (const ncclComm_t nccl = worker.comm->local_ranks[0].nccl) nccl->error = ncclRemoteError;
    }
    worker.expect_failure("NCCL failed at position");
}

// Position 3 passes on an id that the others do not have.
void a_rank_that_never_joins_nccl_is_a_timeout(int position) {
    const auto exchange = [](void *context, const void *mine, void *all, size_t bytes) {
        all_gather(context, mine, all, bytes);
        if (bytes != sizeof(kanga::PeerInfo) || *static_cast<int *>(context) != 3) return 0;
        return int(ncclGetUniqueId(reinterpret_cast<ncclUniqueId *>(static_cast<kanga::PeerInfo *>(all)->nccl_id)));
    };
    Worker worker(position, "across", 0, 2);
    expect_error([&] { return kanga_connect(worker.comm, exchange, &position); }, "timed out waiting for the network");
}

void rounds_overlap_and_stay_within_their_launches() {
    emulator::Machine &machine = emulator::machine;
    kanga::LocalGroup ranks(kanga::find_collective("across"), 0);
    const kanga::Buffers buffers(ranks, 20000, false, 0);
    machine.kernels_launched = machine.nccl_groups_launched = machine.kernels_beside_the_network = 0;
    buffers.launch();
    ranks.synchronize();
    const long launches = (machine.kernels_launched + machine.nccl_groups_launched) / RANKS;
    expect(launches > 32 && launches <= 64, kanga::join("a call took ", launches, " launches"));
    expect(machine.kernels_beside_the_network > 2 * RANKS, "no kernel ran beside the network");
    ranks.close();
}

void a_call_within_a_node_is_one_launch_for_each_gpu() {
    kanga::LocalGroup ranks(kanga::find_collective("ring"), 0);
    const long launched_before = emulator::machine.kernels_launched;
    const kanga::Buffers buffers(ranks, 30000, false, 0);
    buffers.launch();
    expect(emulator::machine.kernels_launched - launched_before == RANKS, "a call within a node took several launches");
    ranks.close();
}

// Makes one call round a ring, and names its protocol by the stores that the emulated hardware has seen.
std::string protocol_on_the_wire(const char *collective, size_t count) {
    emulator::Machine &machine = emulator::machine;
    kanga::LocalGroup ranks(kanga::find_collective(collective), 0);
    const kanga::Buffers buffers(ranks, count, false, 0);
    machine.pairs_stored_alone = 0;
    machine.pairs_stored_as_warp = 0;
    buffers.launch();
    ranks.synchronize();
    ranks.close();
    const long bytes_sent = 2 * (RANKS - 1) * count * sizeof(uint32_t);
    if (machine.pairs_stored_alone + machine.pairs_stored_as_warp == 0) return "simple";
    if (machine.pairs_stored_as_warp == 0 && machine.pairs_stored_alone * 8 == bytes_sent) return "ll";
    if (machine.pairs_stored_alone == 0 && machine.pairs_stored_as_warp / 8 * 120 == bytes_sent) return "ll128";
    return "a mixture";
}

// The counts give pieces that are whole pairs and whole lines, and the larger ones take several passes.
void the_protocol_that_runs_is_the_bands() {
    const std::tuple<const char *, size_t, const char *> cases[] = {{"mixed", 16, "simple"},  {"mixed", 120, "ll128"},
                                                                    {"mixed", 1920, "ll128"}, {"mixed", 4800, "ll"},
                                                                    {"ring", 16, "ll"},       {"ring", 4800, "simple"}};
    for (const auto &[collective, count, expected] : cases) {
        const std::string found = protocol_on_the_wire(collective, count);
        expect(found == expected, kanga::join(collective, " ran ", found, " for a count of ", count));
    }
}

// Only some positions can see each flaw. If the others kept to ll128, they would wait for lines that never come.
void all_positions_give_up_ll128_together() {
    emulator::Machine &machine = emulator::machine;
    const auto expect_ll128 = [&](bool is_expected) {
        machine.pairs_stored_as_warp = 0;
        run_in_processes(RANKS, [](int position) {
            Worker worker(position, "mixed");
            expect_success(worker.connect());
            worker.check_sums(1000);
        });
        expect((machine.pairs_stored_as_warp > 0) == is_expected, "ll128 ran on unsafe links, or not on safe ones");
        machine.without_nvlink = {};
        machine.hidden_devices = {};
        machine.capabilities = {};
    };
    // The ring does not use this link.
    machine.without_nvlink = {{1, 3}};
    expect_ll128(true);
    machine.without_nvlink = {{2, 3}};
    expect_ll128(false);
    machine.hidden_devices = {2};
    expect_ll128(false);
    machine.capabilities = {{2, 80}};
    expect_ll128(false);
    machine.capabilities = {{0, 89}, {1, 89}, {2, 89}, {3, 89}};
    expect_ll128(false);
}

// Takes a communicator through its whole life, and returns whether any function reported the planted error.
bool is_planted_error_reported(const kanga::LocalGroup &ranks, const kanga::Buffers &buffers) {
    const auto is_planted = [] { return strstr(kanga_error(), "a planted error") != nullptr; };
    kanga_cuda_comm *comm;
    const bool has_failed =
        kanga_create(&comm, "across", 0, KANGA_ALL, ranks.devices.data(), 5) || kanga_connect(comm, nullptr, nullptr) ||
        kanga_launch(comm, buffers.in.data(), buffers.out.data(), 8, ranks.streams.data()) || kanga_status(comm);
    const bool is_reported_in_use = has_failed && is_planted();
    const bool is_reported_at_end = kanga_destroy(comm, nullptr, nullptr) && is_planted();
    return is_reported_in_use || is_reported_at_end;
}

// Makes each call of CUDA and NCCL fail in turn.
void every_error_is_reported() {
    kanga::LocalGroup ranks(kanga::find_collective("across"), 0);
    const kanga::Buffers buffers(ranks, 8, false, 0);
    long planted = 0;
    long lost = 0;
    while (true) {
        const IgnoreRaces guard;
        emulator::machine.calls_until_failure = planted;
        const bool is_reported = is_planted_error_reported(ranks, buffers);
        const bool was_reached = std::exchange(emulator::machine.calls_until_failure, -1) < 0;
        if (!was_reached) break;
        planted++;
        if (!is_reported) lost++;
    }
    expect(planted > 100 && lost == 0, std::to_string(lost) + " of " + std::to_string(planted) + " errors were lost");
    ranks.close();
}
#endif

int main() {
    a_damaged_program_is_refused();
    run_in_processes(1, wrong_arguments_to_create_are_named);
    run_in_processes(1, wrong_arguments_to_launch_are_named_and_do_no_harm);
    for (const char *collective : {"ring", "mesh", "mixed"}) {
        run_in_processes(RANKS, [&](int position) { sums_are_right(position, collective); });
    }
    const auto sums_are_right_across = [](int position) { sums_are_right(position, "across"); };
    across_the_network(sums_are_right_across);
    for (const size_t count : {0, 99, 90000}) {
        across_the_network([&](int position) { different_counts_fail_across_the_network(position, count); });
    }
    across_the_network(an_absent_node_is_a_timeout);
    across_the_network(two_stuck_communicators_can_be_aborted_in_turn);
    for (const size_t count : {0, 10, 90000}) {
        run_in_processes(RANKS, [&](int position) { an_absent_rank_is_a_timeout(position, "mesh", count); });
    }
    run_in_processes(RANKS, [&](int position) { an_absent_rank_is_a_timeout(position, "mixed", 100); });
    for (const size_t count : {0, 99, 90000}) {
        // In the second of these, the ranks then differ in their protocols too.
        for (const char *collective : {"ring", "mixed"}) {
            run_in_processes(RANKS,
                             [&](int position) { different_counts_fail_everywhere(position, collective, count); });
        }
    }
    run_in_processes(RANKS, an_abort_reaches_every_rank);
    run_in_processes(RANKS, different_schedules_do_not_connect);
#ifdef KANGA_EMULATED
    run_in_processes(RANKS, sums_are_right_across, true);
    run_in_processes(RANKS, a_failed_rank_sends_no_data_across_the_network);
    run_in_processes(RANKS, an_error_of_nccl_ends_the_call);
    run_in_processes(RANKS, a_rank_that_never_joins_nccl_is_a_timeout);
    misplaced_ranks_are_named();
    no_context_is_made_on_a_gpu_that_is_not_used();
    rounds_overlap_and_stay_within_their_launches();
    a_call_within_a_node_is_one_launch_for_each_gpu();
    the_protocol_that_runs_is_the_bands();
    all_positions_give_up_ll128_together();
    every_error_is_reported();
    emulator::machine.without_peer_access = {{1, 3}};
    for (const bool as_threads : {false, true}) run_in_processes(RANKS, missing_peer_access_is_named, as_threads);
#endif
    printf("all scenarios passed\n");
}
