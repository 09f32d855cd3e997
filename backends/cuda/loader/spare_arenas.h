// Keeps the arenas of destroyed communicators for later ones.
//
// An arena may be freed only once every peer has closed it, and a program destroys its communicators without meeting
// the other ranks. So an arena is never freed. Each peer says farewell in it, and after that it can be used again.

namespace kanga {

class SpareArenas {
  public:
    static SpareArenas &of_process() {
        static SpareArenas &arenas = *new SpareArenas;
        return arenas;
    }

    // The rank's kernels must have ended, and its peers' arenas must still be open.
    static void say_farewell(const kanga_cuda_comm &comm) {
        const LocalRank &rank = comm.local_ranks[0];
        with_own_stream([&](cudaStream_t stream) {
            for (const uint32_t peer : rank.peers) {
                KANGA_CALL(cudaMemsetAsync, rank.arenas[peer] + comm.layout.farewell(rank.position), 1, 1, stream);
            }
        });
    }

    void keep(const kanga_cuda_comm &comm, uint64_t bytes) {
        const LocalRank &rank = comm.local_ranks[0];
        Spare spare = {rank.device, rank.arena, bytes, {}};
        // If the ranks never connected, no kernel has run.
        if (comm.is_connected) {
            for (const uint32_t peer : rank.peers) spare.farewells.push_back(comm.layout.farewell(peer));
        }
        const std::lock_guard<Mutex> lock(mutex);
        spares.push_back(spare);
    }

    // Returns null if none is free and large enough. Otherwise it raises `bytes` to the arena's own size.
    char *take(int device, uint64_t &bytes) {
        const std::lock_guard<Mutex> lock(mutex);
        for (auto spare = spares.begin(); spare != spares.end(); ++spare) {
            if (spare->device != device || spare->bytes < bytes || !is_deserted(*spare)) continue;
            char *arena = spare->arena;
            bytes = spare->bytes;
            spares.erase(spare);
            return arena;
        }
        return nullptr;
    }

  private:
    struct Spare {
        int device;
        char *arena;
        uint64_t bytes;
        // These are the offsets at which its peers say farewell.
        std::vector<uint64_t> farewells;
    };
    Mutex mutex;
    std::vector<Spare> spares;

    static bool is_deserted(const Spare &spare) {
        std::vector<char> farewells(spare.farewells.size());
        with_own_stream([&](cudaStream_t stream) {
            for (size_t i = 0; i < farewells.size(); i++) {
                const char *farewell = spare.arena + spare.farewells[i];
                KANGA_CALL(cudaMemcpyAsync, &farewells[i], farewell, 1, cudaMemcpyDeviceToHost, stream);
            }
        });
        return std::count(farewells.begin(), farewells.end(), 0) == 0;
    }
};

}  // namespace kanga
