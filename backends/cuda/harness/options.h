// ---- The command line of the self-check. ----

namespace kanga {

// This cannot be a raw string, because a C compiler must be able to skip over it.
constexpr char USAGE[] =
    "Options:\n"
    "  -b SIZE   the first size [8]\n"
    "  -e SIZE   the last size [256M]\n"
    "  -f N      each size is this many times the one before [2]\n"
    "  -n N      timed calls for each size [20]\n"
    "  -c NAME   only this collective\n"
    "  -p N      run only this position, while other processes run the others\n"
    "  -r FOLDER an empty folder that all those processes see\n"
    "Sizes are in bytes, and may end in K, M or G.\n"
    "The exit status is 0 if all results are right, 1 if not, and 77 without a GPU.\n";

struct Options {
    uint64_t first_size = 8;
    uint64_t last_size = 256 << 20;
    uint64_t factor = 2;
    uint64_t timed_calls = 20;
    // This is null if all collectives are to be checked.
    const Collective *only = nullptr;
    int position = KANGA_ALL;
    std::string folder;
};

inline uint64_t parse_number(const char *text) {
    constexpr uint64_t LARGEST = uint64_t(1) << 46;
    const std::map<std::string_view, int> shifts = {{"", 0}, {"K", 10}, {"M", 20}, {"G", 30}};
    char *suffix;
    const uint64_t digits = strtoull(text, &suffix, 10);
    if (!shifts.count(suffix) || digits == 0 || digits > LARGEST >> shifts.at(suffix)) {
        throw_error(text, " is not a number from 1 to 65536G");
    }
    return digits << shifts.at(suffix);
}

inline int parse_position(const char *text) {
    char *end;
    const long position = strtol(text, &end, 10);
    if (end == text || *end || position < 0 || position > UINT16_MAX) throw_error(text, " is not a position");
    return int(position);
}

inline Options parse_options(int argc, char **argv) {
    Options options;
    const std::map<std::string_view, uint64_t *> numbers = {
        {"-b", &options.first_size}, {"-e", &options.last_size}, {"-f", &options.factor}, {"-n", &options.timed_calls}};
    for (int i = 1; i < argc; i += 2) {
        const std::string_view flag = argv[i];
        if (flag != "-c" && flag != "-p" && flag != "-r" && !numbers.count(flag))
            throw_error("there is no option ", flag);
        if (i + 1 == argc) throw_error(flag, " needs a value");
        if (flag == "-c") {
            options.only = &find_collective(argv[i + 1]);
        } else if (flag == "-p") {
            options.position = parse_position(argv[i + 1]);
        } else if (flag == "-r") {
            options.folder = argv[i + 1];
        } else {
            *numbers.at(flag) = parse_number(argv[i + 1]);
        }
    }
    if (options.first_size > options.last_size) throw_error("the first size is larger than the last");
    if ((options.position == KANGA_ALL) != options.folder.empty()) throw_error("-p and -r go together");
    if (options.factor < 2) throw_error("the factor must be 2 or more");
    return options;
}

}  // namespace kanga
