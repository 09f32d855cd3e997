// Runs every CUDA thread, stream and process as a fiber on one thread of the host. A seed decides which runs next.
//
// ThreadSanitizer sees each fiber as a thread, and sees no order between them but what the program itself makes.

namespace emulator {

[[noreturn]] inline void crash(const char *cause) {
    fprintf(stderr, "emulator: %s\n", cause);
    _Exit(1);
}

inline unsigned long setting(const char *variable, unsigned long default_value) {
    const char *text = getenv(variable);
    return text ? strtoul(text, nullptr, 10) : default_value;
}

struct ThreadBlock;

struct Fiber {
    ucontext_t context;
    const void *stack = nullptr;
    size_t stack_bytes = 0;
    void *sanitizer_state = nullptr;
    std::function<void()> work;
    bool is_polling = false;

    int process = 0;
    int device = 0;
    // A thread has none until it chooses a device.
    bool has_context = false;
    // A thread in relaxed mode may make any call while a graph is being captured.
    bool is_capture_relaxed = false;
    // These are set while the fiber runs a CUDA thread.
    ThreadBlock *block = nullptr;
    unsigned thread_index = 0;
};

// The scheduler lasts as long as the program, and so do its fibers.
class Scheduler {
  public:
    Fiber *current = new Fiber;
    // The clock moves only when every fiber waits, so a timeout always means a real deadlock.
    uint64_t nanoseconds = 1;
    // If calls also come from real threads, this takes them in and keeps the clock. It is told whether to wait for one.
    std::function<void(bool is_idle)> serve_threads;

    Scheduler() { IF_TSAN(current->sanitizer_state = __tsan_get_current_fiber()); }

    // `work` must never return.
    Fiber *spawn(size_t stack_bytes, std::function<void()> work);

    // With a chance of one in `odds`, this lets another fiber run.
    void yield(unsigned odds = 1) {
        const IgnoreRaces guard;
        if (random() % odds != 0) return;
        ready.push_back(current);
        switch_away();
    }

    // Sleeps until `wake(key)`. A fiber that polls also wakes whenever the clock moves.
    void park(const void *key, bool is_polling = false) {
        const IgnoreRaces guard;
        current->is_polling = is_polling;
        parked[key].push_back(current);
        switch_away();
    }

    template <class Done> void park_until(const void *key, Done is_done) {
        while (!is_done()) park(key);
    }

    void wake(const void *key) {
        const IgnoreRaces guard;
        const auto sleepers = parked.find(key);
        if (sleepers == parked.end()) return;
        for (Fiber *fiber : sleepers->second) fiber->is_polling = false;
        ready.insert(ready.end(), sleepers->second.begin(), sleepers->second.end());
        parked.erase(sleepers);
        tick = SHORTEST_TICK;
    }

  private:
    static constexpr uint64_t SECOND = 1000000000;
    static constexpr uint64_t SHORTEST_TICK = 1000;
    static constexpr uint64_t DEADLOCK_SECONDS = 3600;
    static constexpr unsigned SWITCHES_PER_SLOW_DEVICE = 512;
    static constexpr int TRIES_TO_AVOID_SLOW_DEVICE = 32;

    std::mt19937_64 random{setting("KANGA_EMULATOR_SEED", 0)};
    std::vector<Fiber *> all = {current};
    std::vector<Fiber *> ready;
    std::unordered_map<const void *, std::vector<Fiber *>> parked;
    Fiber *previous = nullptr;
    // The clock speeds up while nothing happens, so that short waits stay short and long ones cost little.
    uint64_t tick = SHORTEST_TICK;
    // Ranks that keep in step hide faults, so one device at a time is made to fall behind.
    int slow_device = -1;

    Fiber *take_next() {
        if (serve_threads) serve_threads(false);
        while (ready.empty()) advance_clock();
        if (random() % SWITCHES_PER_SLOW_DEVICE == 0) slow_device = ready[random() % ready.size()]->device;
        size_t choice = random() % ready.size();
        for (int tries = 0; tries < TRIES_TO_AVOID_SLOW_DEVICE && ready[choice]->device == slow_device; tries++) {
            choice = random() % ready.size();
        }
        Fiber *next = ready[choice];
        ready[choice] = ready.back();
        ready.pop_back();
        return next;
    }

    void switch_away() {
        Fiber *from = current;
        Fiber *to = take_next();
        if (to == from) return;
        previous = from;
        current = to;
        IF_ASAN(__sanitizer_start_switch_fiber(&from->sanitizer_state, to->stack, to->stack_bytes));
        IF_TSAN(__tsan_switch_to_fiber(to->sanitizer_state, __tsan_switch_to_fiber_no_sync));
        swapcontext(&from->context, &to->context);
        finish_switch();
    }

    void finish_switch() {
        IF_ASAN(__sanitizer_finish_switch_fiber(current->sanitizer_state, &previous->stack, &previous->stack_bytes));
    }

    void advance_clock() {
        if (serve_threads) {
            serve_threads(true);
        } else {
            nanoseconds += tick;
            tick = std::min(4 * tick, SECOND);
        }
        const auto is_polling = [](Fiber *fiber) { return fiber->is_polling; };
        for (auto &[key, fibers] : parked) {
            fibers.erase(std::remove_if(fibers.begin(), fibers.end(), is_polling), fibers.end());
        }
        // The order of `parked` depends on addresses, and that of `all` only on the seed.
        for (Fiber *fiber : all) {
            if (std::exchange(fiber->is_polling, false)) ready.push_back(fiber);
        }
        if (!serve_threads && (ready.empty() || nanoseconds > DEADLOCK_SECONDS * SECOND)) {
            crash("deadlock: every thread, stream and process waits");
        }
    }
};

inline Scheduler &scheduler = *new Scheduler;

inline int current_process() { return scheduler.current->process; }
inline int current_device() { return scheduler.current->device; }

inline Fiber *Scheduler::spawn(size_t stack_bytes, std::function<void()> work) {
    const IgnoreRaces guard;
    void *stack = malloc(stack_bytes);
    if (!stack) crash("no memory is left for another thread's stack");
    Fiber *fiber = all.emplace_back(new Fiber);
    fiber->stack = stack;
    fiber->stack_bytes = stack_bytes;
    fiber->work = std::move(work);
    fiber->process = current->process;
    fiber->device = current->device;
    getcontext(&fiber->context);
    fiber->context.uc_stack.ss_sp = stack;
    fiber->context.uc_stack.ss_size = stack_bytes;
    const auto start = [] {
        scheduler.finish_switch();
        scheduler.current->work();
    };
    makecontext(&fiber->context, start, 0);
    IF_TSAN(fiber->sanitizer_state = __tsan_create_fiber(0));
    ready.push_back(fiber);
    return fiber;
}

}  // namespace emulator
