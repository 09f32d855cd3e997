// Streams, and the thread blocks of the kernels that they run.

struct dim3 {
    unsigned x, y, z;
    dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

namespace emulator {

constexpr size_t THREAD_STACK_BYTES = 64 << 10;
constexpr size_t HOST_STACK_BYTES = 1 << 20;

// This is a set of threads that can meet at a barrier, which is a block or a warp.
struct Team {
    unsigned threads = 0;

    // Returns whether `predicate` was true for all threads.
    bool barrier(bool predicate) {
        const IgnoreRaces guard;
        const unsigned my_generation = generation;
        bool &all_true = all_true_by_parity[my_generation % 2];
        if (arrived == 0) all_true = true;
        all_true = all_true && predicate;
        release(&all_true);
        arrived++;
        if (arrived == threads) {
            arrived = 0;
            generation++;
            scheduler.wake(this);
            scheduler.yield();
        }
        scheduler.park_until(this, [&] { return generation != my_generation; });
        acquire(&all_true);
        return all_true;
    }

  private:
    unsigned arrived = 0;
    unsigned generation = 0;
    // Successive barriers use different keys, so that a barrier lends no order to the one before it.
    bool all_true_by_parity[2] = {true, true};
};

struct ThreadBlock : Team {
    dim3 index, grid;
    std::unique_ptr<char[]> shared_memory;
    // Only whole warps are listed.
    std::vector<Team> warps;
    Team named_barriers[3];
};

struct Stream;
using Work = std::shared_ptr<const std::function<void(Stream &)>>;

// A graph is the list of the calls that were captured, each with its stream. Launching it makes them again.
struct Graph {
    unsigned long long id;
    Stream *origin;
    std::vector<std::pair<Stream *, std::function<void(Stream &)>>> calls;
    // These streams have joined the capture, and have work that the origin does not yet wait for.
    std::set<Stream *> unjoined;
};

// A stream runs its work in order, some time after the host has enqueued it.
struct Stream {
    int process = current_process();
    int device = current_device();
    bool is_destroyed = false;
    // This is set while the stream is being captured.
    Graph *capture = nullptr;
    // Events read this clock, on which every kernel and collective takes the time that a test has set.
    double microseconds = 0;

    Stream() {
        scheduler.spawn(HOST_STACK_BYTES, [this] { run_queue(); });
    }

    // Makes `call` now, or whenever the graph that is being captured is launched.
    void call_or_capture(std::function<void(Stream &)> call) {
        const IgnoreRaces guard;
        if (!capture) return call(*this);
        capture->calls.emplace_back(this, std::move(call));
        if (this != capture->origin) capture->unjoined.insert(this);
    }

    template <class Function> void enqueue_call(Function function) {
        const IgnoreRaces guard;
        const Work work = std::make_shared<const std::function<void(Stream &)>>(std::move(function));
        call_or_capture([work](Stream &stream) {
            release(&stream.queue.emplace_back(work));
            scheduler.wake(&stream.queue);
            scheduler.yield(2);
        });
    }

    bool is_idle() const { return queue.empty(); }

    void synchronize() {
        scheduler.park_until(this, [&] { return queue.empty(); });
        acquire(this);
    }

    // All blocks are resident at once.
    void run_kernel(dim3 grid, unsigned threads_per_block, const std::function<void()> &body) {
        const IgnoreRaces guard;
        std::vector<ThreadBlock> blocks(grid.x * grid.y);
        kernel = &body;
        running_threads = blocks.size() * threads_per_block;
        while (workers.size() < running_threads) {
            workers.push_back(scheduler.spawn(THREAD_STACK_BYTES, [this] { run_cuda_threads(); }));
        }
        release(&kernel);
        for (unsigned number = 0; number < blocks.size(); number++) {
            ThreadBlock &block = blocks[number];
            block.index = {number % grid.x, number / grid.x};
            block.grid = grid;
            block.threads = threads_per_block;
            block.warps.resize(threads_per_block / KANGA_EMULATOR_WARP_THREADS);
            for (Team &warp : block.warps) warp.threads = KANGA_EMULATOR_WARP_THREADS;
            for (unsigned thread = 0; thread < threads_per_block; thread++) {
                Fiber *worker = workers[number * threads_per_block + thread];
                worker->block = &block;
                worker->thread_index = thread;
                scheduler.wake(worker);
            }
        }
        scheduler.park_until(&running_threads, [&] { return running_threads == 0; });
        acquire(&running_threads);
    }

  private:
    std::deque<Work> queue;
    // Fibers never end, so those that ran the threads of one kernel are kept for the next.
    std::vector<Fiber *> workers;
    const std::function<void()> *kernel = nullptr;
    size_t running_threads = 0;

    void run_queue() {
        while (true) {
            scheduler.park_until(&queue, [&] { return !queue.empty(); });
            acquire(&queue.front());
            (*queue.front())(*this);
            release(this);
            const IgnoreRaces guard;
            queue.pop_front();
            scheduler.wake(this);
        }
    }

    void run_cuda_threads() {
        Fiber &self = *scheduler.current;
        while (true) {
            scheduler.park_until(&self, [&] { return self.block != nullptr; });
            acquire(&kernel);
            (*kernel)();
            release(&running_threads);
            const IgnoreRaces guard;
            self.block = nullptr;
            running_threads--;
            if (running_threads == 0) scheduler.wake(&running_threads);
        }
    }
};

}  // namespace emulator
