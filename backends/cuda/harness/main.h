// ---- The program: it checks every collective, then times it over a range of sizes. ----

namespace kanga {

constexpr char USAGE[] =
    "Options:\n"
    "  -b SIZE   the first size [8]\n"
    "  -e SIZE   the last size [256M]\n"
    "  -f N      each size is this many times the one before [2]\n"
    "  -n N      timed calls for each size [20]\n"
    "  -c NAME   only this collective\n"
    "Sizes are in bytes, and may end in K, M or G. The exit status is 0 if all is right, 1 if not, and 77 without a "
    "GPU.\n";

struct Options {
    uint64_t first = 8, last = 256 << 20, factor = 2, calls = 20;
    const Collective *only = nullptr;

    Options(int count, char **words) {
        const std::map<std::string_view, uint64_t *> numbers = {
            {"-b", &first}, {"-e", &last}, {"-f", &factor}, {"-n", &calls}};
        for (int at = 1; at < count; at += 2) {
            const std::string_view flag = words[at];
            if (flag != "-c" && !numbers.count(flag)) refuse("there is no option ", flag);
            if (at + 1 == count) refuse(flag, " needs a value");
            if (flag == "-c") only = &find_collective(words[at + 1]);
            else *numbers.at(flag) = number(words[at + 1]);
        }
        if (first > last) refuse("the first size is larger than the last");
        if (factor < 2) refuse("the factor must be 2 or more");
    }

    static uint64_t number(const char *text) {
        char *end;
        const uint64_t digits = strtoull(text, &end, 10);
        const std::map<std::string_view, int> shifts = {{"", 0}, {"K", 10}, {"M", 20}, {"G", 30}};
        if (!shifts.count(end) || digits == 0 || digits > uint64_t(1) << 46 >> shifts.at(end)) {
            refuse(text, " is not a number from 1 to 65536G");
        }
        return digits << shifts.at(end);
    }
};

// A call on inputs of its own, and its right result.
struct Probe {
    const Rig &rig;
    const Buffers buffers;
    const Definition definition;

    Probe(const Rig &rig, size_t count, bool in_place, size_t skew, uint64_t salt)
        : rig(rig), buffers(rig, count, in_place, skew), definition(rig, count, salt) {
        fill(definition);
    }

    void fill(const Definition &with) const {
        for (int position = 0; position < rig.group.size; position++) buffers.fill(position, with.input(position));
    }

    uint64_t wrong_elements() const {
        uint64_t wrong = 0;
        for (int position = 0; position < rig.group.size; position++) {
            const Bytes found = buffers.output(position, definition.input(position)),
                        right = definition.output(position);
            if (found == right) continue;
            for (size_t at = 0; at < right.size(); at += rig.element)
                wrong += memcmp(&found[at], &right[at], rig.element) != 0;
        }
        return wrong;
    }
};

// Awkward counts and alignments, in place and not, launched back to back and then from a graph.
inline uint64_t check_calls(const Rig &rig, uint64_t largest) {
    std::deque<Probe> probes;
    for (const size_t count : {0, 1, 3, 33, 1000, 8193, 70001, 1048577}) {
        if (count > 33 && count * rig.element * rig.group.blocks > largest / 4) break;
        for (const bool in_place : {false, true})
            probes.emplace_back(rig, count, in_place, (count + in_place) % 2, probes.size());
    }
    const auto launch = [&] {
        for (const Probe &probe : probes) probe.buffers.launch();
    };
    uint64_t wrong = 0;
    const auto tally = [&] {
        for (const Probe &probe : probes) wrong += probe.wrong_elements();
    };
    launch();
    rig.finish();
    tally();
    // NCCL's graphs can deadlock when one thread launches them for several GPUs.
    const bool has_graph = !needs_nccl(*rig.comm);
    if (has_graph) {
        rig.replay(launch, [&](bool is_last) {
            for (const Probe &probe : probes)
                probe.fill(is_last ? probe.definition : Definition(rig, probe.buffers.count, 99));
        });
        tally();
    }
    printf("# %zu calls of awkward counts, back to back%s: %s\n", probes.size(), has_graph ? " and from a graph" : "",
           wrong == 0 ? "right" : "WRONG");
    return wrong;
}

inline uint64_t sweep(const Rig &rig, const Options &options, uint64_t largest) {
    const Rival rival = rig.is_shared ? copying(rig) : nccl(rig);
    printf("#%51s%-36s%-36s%s\n", "", "out of place", "in place", rival.name ? rival.name : "");
    printf("#%11s %12s %20s", "size (B)", "count", "algorithm");
    for (int column = 0; column < 2 + bool(rival.name); column++) {
        printf(" %11s %8s %8s%s", "time (us)", "algbw", "busbw", column < 2 ? " wrong" : "");
    }
    printf("\n");
    uint64_t wrong = 0, previous = 0;
    for (uint64_t size = options.first; size <= largest;
         size = size > largest / options.factor ? largest + 1 : size * options.factor) {
        const uint64_t count = size / rig.element / rig.group.blocks, bytes = count * rig.element * rig.group.blocks;
        if (std::exchange(previous, count) == count) continue;
        const auto time = [&](auto launch) {
            rig.seconds(std::min<uint64_t>(options.calls, 5), launch);
            const double seconds = rig.seconds(options.calls, launch), rate = double(bytes) / seconds / 1e9;
            printf(" %11.2f %8.2f %8.2f", seconds * 1e6, rate, rate * rig.group.bus_factor);
        };
        printf("%12llu %12llu %20s", (unsigned long long)bytes, (unsigned long long)count,
               rig.group.bands[band_for(rig.group, bytes)].algorithm);
        for (const bool in_place : {false, true}) {
            const Probe probe(rig, count, in_place, 0, size + in_place);
            probe.buffers.launch();
            rig.finish();
            const uint64_t found = probe.wrong_elements();
            time([&] { probe.buffers.launch(); });
            printf(" %5llu", (unsigned long long)found);
            wrong += found;
        }
        if (rival.name) {
            const Probe probe(rig, count, false, 0, size);
            time([&] { rival.launch(probe.buffers); });
        }
        printf("\n");
        fflush(stdout);
    }
    rival.close();
    return wrong;
}

// Groups with the same programs are tried once, and only the first is timed.
inline uint64_t try_collective(const Collective &collective, const Options &options) {
    uint64_t wrong = 0;
    std::set<const Group *> tried;
    for (int index = 0; index < int(collective.groups.size()); index++) {
        if (!tried.insert(collective.groups[index]).second) continue;
        Rig rig(collective, index);
        printf("#\n# %s: %s\n# Group %d on %d GPU%s. Bandwidths are in GB/s.\n", collective.label, collective.headline,
               index, rig.gpus(), rig.gpus() == 1 ? "" : "s");
        size_t free_bytes = 0, total_bytes = 0;
        KANGA_CALL(cudaMemGetInfo, &free_bytes, &total_bytes);
        const uint64_t largest = std::min<uint64_t>(options.last, free_bytes / 3 / (rig.group.size / rig.gpus()));
        if (largest < options.last) printf("# Memory ends the sweep at %llu bytes.\n", (unsigned long long)largest);
        wrong += check_calls(rig, largest);
        if (index == 0) wrong += sweep(rig, options, largest);
        rig.close();
    }
    return wrong;
}

}  // namespace kanga

int main(int count, char **words) {
    if (count == 2 && (strcmp(words[1], "-h") == 0 || strcmp(words[1], "--help") == 0))
        return fputs(kanga::USAGE, stdout) < 0;
    std::unique_ptr<kanga::Options> options;
    uint64_t wrong = 0;
    const std::string error = kanga::attempt([&] {
        options = std::make_unique<kanga::Options>(count, words);
        for (const kanga::Collective &collective : kanga::collectives()) {
            if (!options->only || options->only == &collective) wrong += kanga::try_collective(collective, *options);
        }
        if (wrong > 0) kanga::refuse(wrong, " elements were wrong");
    });
    if (error.empty()) return printf("#\n# All results were right.\n") < 0;
    fprintf(stderr, "error: %s\n%s", error.c_str(), options ? "" : kanga::USAGE);
    return options ? 1 : 2;
}
