// What the scenarios of job.cpp share: a rank with its GPU, buffers, and threads that stand for processes.

#include <cuda.h>
#include <dlfcn.h>
#include <nccl.h>
#include <unistd.h>

#include <condition_variable>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

inline void expect(bool is_true, const std::string &complaint) {
    if (is_true) return;
    fprintf(stderr, "failed: %s\n", complaint.c_str());
    _Exit(1);
}

inline void check(CUresult result, const char *call) {
    expect(result == CUDA_SUCCESS, call + (" returned " + std::to_string(result)));
}

inline void check(ncclResult_t result, const char *call) {
    if (result != ncclSuccess)
        expect(false, call + (" returned " + std::to_string(result)) + ncclGetLastError(nullptr));
}

#define CHECK(call) check(call, #call)

// It is 4, or the number of GPUs if that is less.
inline int RANKS;

inline unsigned long long calls_served() {
    const auto count = reinterpret_cast<unsigned long long (*)()>(dlsym(RTLD_DEFAULT, "kanga_nccl_calls_served"));
    expect(count, "the library is not preloaded");
    return count();
}

inline void barrier() {
    static std::mutex mutex;
    static std::condition_variable arrival;
    static int arrivals = 0;
    std::unique_lock<std::mutex> lock(mutex);
    const int goal = (arrivals++ / RANKS + 1) * RANKS;
    arrival.notify_all();
    arrival.wait(lock, [&] { return arrivals >= goal; });
}

inline void use_gpu(int device) {
    CUcontext context;
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
}

inline CUstream new_stream() {
    CUstream stream;
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

// Its memory is never freed, since freeing would wait for the GPU.
template <class T> class Buffer {
    CUdeviceptr address;
    size_t count;
    CUstream stream;

  public:
    Buffer(const std::vector<T> &elements, CUstream stream) : count(elements.size()), stream(stream) {
        CHECK(cuMemAlloc(&address, std::max<size_t>(count * sizeof(T), 1)));
        write(elements);
    }

    operator T *() const { return reinterpret_cast<T *>(address); }

    void write(const std::vector<T> &elements) const { copy(address, CUdeviceptr(elements.data())); }

    std::vector<T> read() const {
        std::vector<T> elements(count);
        copy(CUdeviceptr(elements.data()), address);
        return elements;
    }

  private:
    void copy(CUdeviceptr to, CUdeviceptr from) const {
        if (count > 0) CHECK(cuMemcpyAsync(to, from, count * sizeof(T), stream));
        CHECK(cuStreamSynchronize(stream));
    }
};

template <class Element> auto make(size_t count, Element element) {
    std::vector<decltype(element(0))> elements;
    for (size_t i = 0; i < count; i++) elements.push_back(element(i));
    return elements;
}

struct Rank {
    int rank, size;
    ncclComm_t comm = nullptr;
    CUstream stream = nullptr;

    ncclResult_t state() const {
        ncclResult_t state;
        CHECK(ncclCommGetAsyncError(comm, &state));
        return state;
    }

    // Waits as a program with communicators that do not block must.
    void finish(ncclResult_t result) const {
        while (result == ncclInProgress) {
            usleep(200);
            result = state();
        }
        check(result, "a call of NCCL");
    }

    template <class Element> auto buffer(size_t count, Element element) const {
        return Buffer(make(count, element), stream);
    }
};

// Runs `scenario` on a thread for each GPU, and destroys the communicators that it leaves.
inline void on_each_rank(const std::function<void(Rank &)> &scenario, bool blocks = true) {
    ncclUniqueId id;
    CHECK(ncclGetUniqueId(&id));
    std::vector<std::thread> threads;
    for (int position = 0; position < RANKS; position++) {
        threads.emplace_back([=] {
            use_gpu(position);
            Rank rank = {position, RANKS, nullptr, new_stream()};
            ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
            config.blocking = blocks;
            rank.finish(ncclCommInitRankConfig(&rank.comm, RANKS, id, position, &config));
            scenario(rank);
            barrier();
            if (rank.comm) CHECK(ncclCommDestroy(rank.comm));
        });
    }
    for (std::thread &thread : threads) thread.join();
}
