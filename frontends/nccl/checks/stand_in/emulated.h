// Puts the emulator, and kanga's kernels on top of it, in a namespace of their own, and lets real threads call them.
//
// The emulator's fibers all run on one thread. Each thread of the program has a fiber there that makes its calls.

#include <linux/futex.h>
#include <sanitizer/common_interface_defs.h>
#include <sanitizer/tsan_interface.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

// NVIDIA's headers have defined these for a real GPU.
#undef __host__
#undef __device__
#undef __global__
#undef __grid_constant__
#undef __launch_bounds__
#undef NCCL_CONFIG_INITIALIZER
#undef cudaEventDisableTiming
#undef cudaEventRecordExternal
#undef cudaEventWaitExternal
#undef cudaHostAllocMapped
#undef cudaHostAllocPortable
#undef cudaIpcMemLazyEnablePeerAccess
#undef cudaStreamNonBlocking

inline bool is_planted(const char *fault) {
    static const char *planted = getenv("PLANTED");
    return planted && strcmp(planted, fault) == 0;
}

namespace emulated {
#include "emulator/emulator.h"

namespace kanga {
template <class T> T add_unless_planted(T a, T b) {
    return is_planted("a wrong sum") && emulator::current_device() == 1 ? a : add(a, b);
}

inline uint64_t acquire_unless_planted(const uint64_t *from) {
    return is_planted("no acquire") ? load_relaxed(from) : load_acquire(from);
}
}  // namespace kanga

#define add add_unless_planted
#define load_acquire acquire_unless_planted
#define KANGA_NCCL 1
#include "runtime/layout.cuh"
#include "runtime/arithmetic.cuh"
#include "runtime/waiting.cuh"
#include "runtime/movers.cuh"
#include "runtime/fold.cuh"
#include "runtime/kernel.cuh"
#include "runtime/agreement.cuh"
#include "loader/samples.cuh"
#undef add
}  // namespace emulated

namespace emulator = emulated::emulator;

// The calls pass through an inbox that ThreadSanitizer does not see. A lock would order every fiber after every other.
class Caller {
  public:
    static void call(const std::function<void()> &work) {
        [[maybe_unused]] static const bool is_started = (std::thread(run_emulator).detach(), true);
        static thread_local Caller *const caller = new Caller;
        caller->work = &work;
        emulator::release(caller);
        {
            const emulator::IgnoreRaces guard;
            do {
                caller->next = inbox.load(std::memory_order_relaxed);
                __sync_synchronize();
            } while (!inbox.compare_exchange_weak(caller->next, caller, std::memory_order_relaxed));
            doorbell.fetch_add(1, std::memory_order_relaxed);
        }
        syscall(SYS_futex, &doorbell, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
        while (sem_wait(&caller->answered) != 0) continue;
    }

  private:
    static inline std::atomic<Caller *> inbox;
    static inline std::atomic<int> doorbell;
    Caller *next = nullptr;
    const std::function<void()> *work = nullptr;
    bool has_fiber = false;
    bool is_called = false;
    sem_t answered;

    Caller() { sem_init(&answered, 0, 0); }

    static void run_emulator() {
        emulator::scheduler.serve_threads = take_calls;
        emulator::scheduler.park(nullptr);
    }

    static void take_calls(bool is_idle) {
        const int rings = doorbell.load(std::memory_order_relaxed);
        if (is_idle && !inbox.load(std::memory_order_relaxed)) {
            const timespec tick = {0, 2000000};
            syscall(SYS_futex, &doorbell, FUTEX_WAIT_PRIVATE, rings, &tick, nullptr, 0);
        }
        // As in the emulator alone, time passes only while everything waits. So a slow machine causes no timeout.
        if (is_idle && !inbox.load(std::memory_order_relaxed)) emulator::scheduler.nanoseconds += 2000000;
        if (!inbox.load(std::memory_order_relaxed)) return;
        for (Caller *caller = inbox.exchange(nullptr, std::memory_order_relaxed); caller; caller = caller->next) {
            __sync_synchronize();
            caller->is_called = true;
            emulator::scheduler.wake(caller);
            if (std::exchange(caller->has_fiber, true)) continue;
            emulator::scheduler.spawn(emulator::HOST_STACK_BYTES, [caller] { caller->answer_calls(); });
        }
    }

    void answer_calls() {
        emulator::set_context(nullptr);
        while (true) {
            {
                const emulator::IgnoreRaces guard;
                emulator::scheduler.park_until(this, [&] { return std::exchange(is_called, false); });
            }
            emulator::acquire(this);
            (*work)();
            sem_post(&answered);
        }
    }
};

template <class Work> auto in_emulator(Work work) {
    decltype(work()) result;
    Caller::call([&] { result = work(); });
    return result;
}
