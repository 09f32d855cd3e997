// Stands in for runtime/system.h. A thread of the host is a fiber, and its clock is the emulator's.

namespace emulator {

// A context is its device plus one.
inline int get_context(void **context) {
    const Fiber &fiber = *scheduler.current;
    *context = reinterpret_cast<void *>(intptr_t(fiber.has_context ? fiber.device + 1 : 0));
    return 0;
}

inline int set_context(void *context) {
    const IgnoreRaces guard;
    scheduler.current->has_context = context != nullptr;
    scheduler.current->device = context ? int(intptr_t(context)) - 1 : 0;
    return 0;
}

}  // namespace emulator

namespace kanga {

class Mutex {
    bool is_held = false;

  public:
    void lock() {
        const emulator::IgnoreRaces guard;
        emulator::scheduler.park_until(this, [&] { return !is_held; });
        is_held = true;
        emulator::acquire(this);
    }

    void unlock() {
        emulator::release(this);
        const emulator::IgnoreRaces guard;
        is_held = false;
        emulator::scheduler.wake(this);
    }
};

class Thread {
    bool has_ended = false;

  public:
    explicit Thread(std::function<void()> work) {
        using namespace emulator;
        const IgnoreRaces guard;
        release(this);
        scheduler.spawn(HOST_STACK_BYTES, [this, work] {
            acquire(this);
            set_context(nullptr);
            work();
            release(this);
            {
                const IgnoreRaces guard;
                has_ended = true;
                scheduler.wake(this);
            }
            // A fiber must not return, and nobody wakes this key.
            scheduler.park(nullptr);
        });
    }

    ~Thread() {
        const emulator::IgnoreRaces guard;
        if (!has_ended) emulator::crash("a thread was not joined");
    }

    void join() {
        const emulator::IgnoreRaces guard;
        emulator::scheduler.park_until(this, [&] { return has_ended; });
        emulator::acquire(this);
    }
};

inline uint64_t process_identity() { return uint64_t(emulator::current_process()); }

inline void describe_host(char (&name)[64], char (&boot_id)[40]) {
    const emulator::IgnoreRaces guard;
    const int host = emulator::machine.hosts[emulator::current_process()];
    snprintf(name, sizeof name, "host%d", host);
    snprintf(boot_id, sizeof boot_id, "%d", host);
}

inline uint64_t host_nanoseconds() { return emulator::scheduler.nanoseconds; }
inline void yield_thread() { emulator::scheduler.park(&emulator::scheduler, true); }
inline void sleep_milliseconds(int) { yield_thread(); }

inline void *driver_function(const char *name) {
    if (strcmp(name, "cuCtxGetCurrent") == 0) return reinterpret_cast<void *>(emulator::get_context);
    return strcmp(name, "cuCtxSetCurrent") == 0 ? reinterpret_cast<void *>(emulator::set_context) : nullptr;
}

}  // namespace kanga
