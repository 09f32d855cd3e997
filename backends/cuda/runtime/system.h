// ---- What the host needs of the operating system. The emulator replaces all but the headers. ----

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#ifndef KANGA_EMULATED
#include <dlfcn.h>
#include <unistd.h>

#include <chrono>
#include <random>
#include <thread>
#if KANGA_NCCL && !defined(KANGA_LOADER)
#include <nccl.h>
#endif

namespace kanga {

using Mutex = std::mutex;
using Thread = std::thread;

// A process id alone would not tell processes apart on different machines or in different containers.
inline uint64_t process_identity() {
    static const uint64_t random_bits = uint64_t(std::random_device()()) << 32 | std::random_device()();
    return random_bits + uint64_t(getpid());
}

// Containers on one host may have different names, and hosts may have the same, so the kernel's boot id tells them
// apart. It stays empty where it cannot be read.
inline void describe_host(char (&name)[64], char (&boot_id)[40]) {
    if (gethostname(name, sizeof name - 1) != 0) name[0] = 0;
    if (FILE *file = fopen("/proc/sys/kernel/random/boot_id", "r")) {
        if (!fgets(boot_id, sizeof boot_id, file)) boot_id[0] = 0;
        fclose(file);
    }
}

inline uint64_t host_nanoseconds() {
    return uint64_t(std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
}

inline void yield_thread() { std::this_thread::yield(); }
inline void sleep_milliseconds(int milliseconds) {
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}

// Returns a function of the CUDA driver, or null. The runtime loads the driver, so the program need not link it.
inline void *driver_function(const char *name) {
    static void *const driver = dlopen("libcuda.so.1", RTLD_NOW);
    return driver ? dlsym(driver, name) : nullptr;
}

}  // namespace kanga
#endif
