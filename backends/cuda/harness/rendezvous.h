// ---- Lets processes on several hosts exchange bytes, through a folder that all of them see. ----

namespace kanga {

struct Rendezvous {
    std::string folder;
    int position;
    int size = 0;
    uint64_t exchanges = 0;

    // This is a kanga_exchange whose context is a Rendezvous.
    static int exchange(void *context, const void *mine, void *all, size_t bytes) {
        const std::string error = error_of([&] { static_cast<Rendezvous *>(context)->all_gather(mine, all, bytes); });
        if (!error.empty()) fprintf(stderr, "error: %s\n", error.c_str());
        return !error.empty();
    }

    void all_gather(const void *mine, void *all, size_t bytes) {
        constexpr uint64_t TIMEOUT_NANOSECONDS = 300000000000;
        exchanges++;
        if (read(path_of(position), all, 0)) throw_error(folder, " has been used before: give an empty folder");
        FILE *file = fopen(path_of(position).c_str(), "wb");
        const bool is_written = file && fwrite(mine, bytes, 1, file) == 1;
        if ((file && fclose(file) != 0) || !is_written) throw_error("cannot write to the folder ", folder);
        const uint64_t start = host_nanoseconds();
        for (int peer = 0; peer < size; peer++) {
            while (!read(path_of(peer), static_cast<char *>(all) + peer * bytes, bytes)) {
                if (host_nanoseconds() - start > TIMEOUT_NANOSECONDS) throw_error("position ", peer, " has not come");
                sleep_milliseconds(10);
            }
        }
    }

  private:
    std::string path_of(int peer) const { return join(folder, "/", exchanges, ".", peer); }

    // Returns false if the file is not there yet, or is not yet whole.
    static bool read(const std::string &path, void *to, size_t bytes) {
        FILE *file = fopen(path.c_str(), "rb");
        if (!file) return false;
        const bool is_whole = fread(to, 1, bytes, file) == bytes;
        fclose(file);
        return is_whole;
    }
};

}  // namespace kanga
