// ---- The self-check. It checks every collective, and then times it over a range of sizes. ----

namespace kanga {

// This is a call on inputs of its own, together with its right result.
struct CheckedCall {
    const LocalGroup &ranks;
    const Buffers buffers;
    const Definition definition;

    CheckedCall(const LocalGroup &ranks, size_t count, bool in_place, size_t misalignment, uint64_t seed)
        : ranks(ranks), buffers(ranks, count, in_place, misalignment), definition(ranks, count, seed) {
        fill(definition);
    }

    void fill(const Definition &inputs) const {
        for (const int position : ranks.positions) buffers.fill(position, inputs.input(position));
    }

    uint64_t wrong_elements() const {
        uint64_t wrong = 0;
        for (const int position : ranks.positions) {
            const Bytes found = buffers.output(position, definition.input(position));
            const Bytes right = definition.output(position);
            if (found == right) continue;
            for (size_t offset = 0; offset < right.size(); offset += ranks.element_bytes) {
                if (memcmp(&found[offset], &right[offset], ranks.element_bytes) != 0) wrong++;
            }
        }
        return wrong;
    }
};

// Tries awkward counts and alignments, in place and not, first back to back and then from a graph. Like the functions
// below, it returns the number of wrong elements.
inline uint64_t check_awkward_calls(const LocalGroup &ranks, uint64_t largest_size) {
    std::deque<CheckedCall> calls;
    for (const size_t count : {0, 1, 3, 33, 1000, 8193, 70001, 1048577}) {
        // The buffers of all these calls exist at once, so each must be well below the largest size.
        if (count > 33 && count * ranks.element_bytes * ranks.group.blocks_per_size > largest_size / 4) break;
        for (const bool in_place : {false, true}) {
            const size_t misalignment = (count + in_place) % 2;
            calls.emplace_back(ranks, count, in_place, misalignment, calls.size());
        }
    }
    const auto launch_all = [&] {
        for (const CheckedCall &call : calls) call.buffers.launch();
    };
    uint64_t wrong = 0;
    launch_all();
    ranks.synchronize();
    for (const CheckedCall &call : calls) wrong += call.wrong_elements();

    // NCCL's graphs can deadlock when one thread launches them for several GPUs.
    const bool tries_graph = !ranks.comm->needs_nccl() || !ranks.has_all_positions();
    if (tries_graph) {
        const uint64_t unused_seed = calls.size();
        ranks.run_as_graph(launch_all, [&](bool is_last) {
            for (const CheckedCall &call : calls) {
                call.fill(is_last ? call.definition : Definition(ranks, call.buffers.count, unused_seed));
            }
        });
        for (const CheckedCall &call : calls) wrong += call.wrong_elements();
    }
    printf("# %zu calls of awkward counts, back to back%s: %s\n", calls.size(), tries_graph ? " and from a graph" : "",
           wrong == 0 ? "right" : "WRONG");
    return wrong;
}

inline void print_header(const Baseline &baseline) {
    printf("#%51s%-36s%-36s%s\n", "", "out of place", "in place", baseline.name ? baseline.name : "");
    printf("#%11s %12s %20s", "size (B)", "count", "algorithm");
    const char *timings = "   time (us)    algbw    busbw";
    printf("%s wrong%s wrong%s\n", timings, timings, baseline.name ? timings : "");
}

inline uint64_t print_row(const LocalGroup &ranks, const Baseline &baseline, const Options &options, uint64_t count) {
    const uint64_t size = count * ranks.element_bytes * ranks.group.blocks_per_size;
    const auto print_timings = [&](auto launch) {
        constexpr uint64_t WARM_UP_CALLS = 5;
        ranks.mean_seconds(std::min(options.timed_calls, WARM_UP_CALLS), launch);
        const double seconds = ranks.mean_seconds(options.timed_calls, launch);
        const double gigabytes_per_second = double(size) / seconds / 1e9;
        printf(" %11.2f %8.2f %8.2f", seconds * 1e6, gigabytes_per_second,
               gigabytes_per_second * ranks.group.bus_factor);
    };
    const char *algorithm = ranks.group.bands[band_for(ranks.group, size)].algorithm;
    printf("%12llu %12llu %20s", (unsigned long long)size, (unsigned long long)count, algorithm);
    uint64_t wrong_in_row = 0;
    for (const bool in_place : {false, true}) {
        const CheckedCall call(ranks, count, in_place, 0, size + in_place);
        call.buffers.launch();
        ranks.synchronize();
        const uint64_t wrong = call.wrong_elements();
        print_timings([&] { call.buffers.launch(); });
        printf(" %5llu", (unsigned long long)wrong);
        wrong_in_row += wrong;
    }
    if (baseline.name) {
        const CheckedCall call(ranks, count, false, 0, size);
        print_timings([&] { baseline.launch(call.buffers); });
    }
    printf("\n");
    fflush(stdout);
    return wrong_in_row;
}

inline uint64_t sweep(const LocalGroup &ranks, const Options &options, uint64_t largest_size) {
    Baseline baseline;
    if (ranks.has_all_positions()) baseline = ranks.gpus < ranks.size ? copy_baseline(ranks) : nccl_baseline(ranks);
    print_header(baseline);
    uint64_t wrong = 0;
    uint64_t previous_count = 0;
    for (uint64_t size = options.first_size; size <= largest_size; size *= options.factor) {
        const uint64_t count = size / ranks.element_bytes / ranks.group.blocks_per_size;
        if (count != previous_count) wrong += print_row(ranks, baseline, options, count);
        previous_count = count;
        // The next size could overflow.
        if (size > largest_size / options.factor) break;
    }
    baseline.close();
    return wrong;
}

// A rank has an input and an output, and a third of its memory is left free.
inline uint64_t largest_size_that_fits(const LocalGroup &ranks) {
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    KANGA_CALL(cudaMemGetInfo, &free_bytes, &total_bytes);
    const std::vector<uint64_t> sizes = ranks.pool(free_bytes / 3 / (ranks.positions.size() / ranks.gpus));
    return *std::min_element(sizes.begin(), sizes.end());
}

// Groups with the same programs are checked only once, and only the first group is timed. Several processes check only
// the first, and each counts the wrong elements of all.
inline uint64_t check_collective(const Collective &collective, const Options &options, Rendezvous &rendezvous) {
    Membership membership;
    int group_count = int(collective.groups.size());
    if (rendezvous.position != KANGA_ALL) {
        membership = {rendezvous.position, Rendezvous::exchange, &rendezvous};
        rendezvous.size = collective.groups[0]->size;
        group_count = 1;
    }
    uint64_t wrong_anywhere = 0;
    std::set<const Group *> checked;
    for (int index = 0; index < group_count; index++) {
        if (!checked.insert(collective.groups[index]).second) continue;
        LocalGroup ranks(collective, index, membership);
        printf("#\n# %s: %s\n", collective.printable_name, collective.headline);
        printf("# Group %d on %d GPU%s. Bandwidths are in GB/s.\n", index, ranks.gpus, ranks.gpus == 1 ? "" : "s");
        const uint64_t largest_size = std::min(options.last_size, largest_size_that_fits(ranks));
        if (largest_size < options.last_size) {
            printf("# Memory ends the sweep at %llu bytes.\n", (unsigned long long)largest_size);
        }
        uint64_t wrong = check_awkward_calls(ranks, largest_size);
        if (index == 0) wrong += sweep(ranks, options, largest_size);
        for (const uint64_t of_process : ranks.pool(wrong)) wrong_anywhere += of_process;
        ranks.close();
    }
    return wrong_anywhere;
}

}  // namespace kanga

int main(int argc, char **argv) {
    if (argc == 2 && (strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "--help") == 0)) {
        return fputs(kanga::USAGE, stdout) < 0;
    }
    kanga::Options options;
    const std::string usage_error = kanga::error_of([&] { options = kanga::parse_options(argc, argv); });
    if (!usage_error.empty()) {
        fprintf(stderr, "error: %s\n%s", usage_error.c_str(), kanga::USAGE);
        return 2;
    }
    const std::string error = kanga::error_of([&] {
        kanga::Rendezvous rendezvous{options.folder, options.position};
        uint64_t wrong = 0;
        for (const kanga::Collective &collective : kanga::collectives()) {
            if (!options.only || options.only == &collective)
                wrong += kanga::check_collective(collective, options, rendezvous);
        }
        if (wrong > 0) kanga::throw_error(wrong, " elements were wrong");
    });
    if (!error.empty()) {
        fprintf(stderr, "error: %s\n", error.c_str());
        return 1;
    }
    return printf("#\n# All results were right.\n") < 0;
}
