// The calls of the CUDA runtime that kanga makes. They refuse what the real ones are documented to refuse.

// The values are the real ones, which the driver's errors share.
enum cudaError_t {
    cudaSuccess = 0,
    cudaErrorInvalidValue = 1,
    cudaErrorMemoryAllocation = 2,
    cudaErrorStubLibrary = 34,
    cudaErrorInsufficientDriver = 35,
    cudaErrorNoDevice = 100,
    cudaErrorInvalidDevice = 101,
    cudaErrorDeviceUninitialized = 201,
    cudaErrorPeerAccessUnsupported = 217,
    cudaErrorInvalidResourceHandle = 400,
    cudaErrorNotReady = 600,
    cudaErrorPeerAccessAlreadyEnabled = 704,
    cudaErrorCooperativeLaunchTooLarge = 720,
    cudaErrorStreamCaptureUnsupported = 900,
    cudaErrorStreamCaptureUnjoined = 904,
    cudaErrorStreamCaptureIsolation = 905,
    cudaErrorCapturedEvent = 907,
    cudaErrorUnknown = 999,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice = 1, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
enum {
    cudaDevAttrMultiProcessorCount = 16,
    cudaDevAttrComputeCapabilityMajor = 75,
    cudaDevAttrComputeCapabilityMinor = 76,
    cudaDevP2PAttrNativeAtomicSupported = 3,
    cudaIpcMemLazyEnablePeerAccess = 1,
    cudaStreamNonBlocking = 1,
    cudaStreamCaptureModeThreadLocal = 1,
    cudaHostAllocPortable = 1,
    cudaHostAllocMapped = 2,
};

namespace kanga {
struct Launch;
}

struct CUstream_st : emulator::Stream {};
using cudaStream_t = CUstream_st *;
using cudaGraph_t = emulator::Graph *;
using cudaGraphExec_t = cudaGraph_t;
struct cudaFuncAttributes {};
struct cudaIpcMemHandle_t {
    const char *start;
    char unused[56];
};

namespace emulator {

// Runs the body of a call, unless a test wants the call to fail. A body that cannot fail need not return anything.
template <class Body> cudaError_t call(Body body) {
    const IgnoreRaces guard;
    if (machine.next_call_fails()) return cudaErrorUnknown;
    if (machine.gpus == 0) return cudaErrorNoDevice;
    if constexpr (std::is_void_v<decltype(body())>) {
        body();
        return cudaSuccess;
    } else {
        return body();
    }
}

// Begins a call that a process may not make while it captures a graph. The rest of such a call can then run in
// ThreadSanitizer's sight.
inline cudaError_t begin_blocking_call() {
    return call([] {
        if (scheduler.current->is_capture_relaxed) return cudaSuccess;
        for (const Stream *stream : machine.streams) {
            if (stream->process == current_process() && stream->capture) return cudaErrorStreamCaptureUnsupported;
        }
        return cudaSuccess;
    });
}

template <class Body> cudaError_t blocking_call(Body body) {
    if (const cudaError_t error = begin_blocking_call()) return error;
    const IgnoreRaces guard;
    return body();
}

inline void synchronize(int device) {
    // Other fibers can add streams during the wait, so this uses no iterator.
    for (size_t i = 0; i < machine.streams.size(); i++) {
        Stream *stream = machine.streams[i];
        if (stream->process == current_process() && stream->device == device) stream->synchronize();
    }
}

// The memory starts dirty, and has exactly its size, so that AddressSanitizer guards its end.
inline cudaError_t allocate(void **memory, size_t bytes, int device) {
    constexpr size_t ALIGNMENT = 256;
    constexpr size_t DIRTY_BYTES = 64 << 10;
    return blocking_call([&] {
        if (posix_memalign(memory, ALIGNMENT, bytes) != 0) return cudaErrorMemoryAllocation;
        memset(*memory, 0xa5, std::min(bytes, DIRTY_BYTES));
        machine.memory[static_cast<char *>(*memory)] = {bytes, current_process(), device, {}};
        return cudaSuccess;
    });
}

inline cudaError_t deallocate(void *memory) {
    return blocking_call([&] {
        if (!memory) return cudaSuccess;
        const auto found = machine.memory.find(static_cast<char *>(memory));
        if (found == machine.memory.end()) return cudaErrorInvalidValue;
        synchronize(found->second.device);
        if (!found->second.importers.empty()) crash("memory was freed while another process had it open");
        machine.memory.erase(found);
        free(memory);
        return cudaSuccess;
    });
}

}  // namespace emulator

// ---- Errors and devices. ----

inline const char *cudaGetErrorString(cudaError_t error) {
    switch (error) {
        case cudaErrorMemoryAllocation: return "out of memory";
        case cudaErrorNoDevice: return "there is no device";
        case cudaErrorInvalidDevice: return "there is no such device";
        case cudaErrorInvalidResourceHandle: return "the stream or handle is not for this device and process";
        case cudaErrorPeerAccessUnsupported: return "the devices have no peer access";
        case cudaErrorCooperativeLaunchTooLarge: return "the blocks cannot all be resident";
        case cudaErrorStreamCaptureUnsupported: return "not allowed while capturing";
        case cudaErrorDeviceUninitialized: return "the thread has no current context";
        case cudaErrorStreamCaptureUnjoined: return "a stream has not rejoined the capture";
        case cudaErrorStreamCaptureIsolation: return "the event lies outside the capture";
        case cudaErrorCapturedEvent: return "the event lies in a capture";
        case cudaErrorUnknown: return "a planted error";
        default: return "an invalid argument";
    }
}

// Every error is returned at once, so none is left over.
inline cudaError_t cudaGetLastError() { return cudaSuccess; }

inline cudaError_t cudaGetDeviceCount(int *count) {
    return emulator::call([&] { *count = emulator::machine.gpus; });
}

inline cudaError_t cudaGetDevice(int *device) {
    return emulator::call([&] { *device = emulator::current_device(); });
}

inline cudaError_t cudaSetDevice(int device) {
    return emulator::call([&] {
        if (device < 0 || device >= emulator::machine.gpus) return cudaErrorInvalidDevice;
        emulator::scheduler.current->device = device;
        emulator::scheduler.current->has_context = true;
        emulator::machine.contexts.insert({emulator::current_process(), device});
        return cudaSuccess;
    });
}

inline cudaError_t cudaDeviceGetAttribute(int *value, int attribute, int device) {
    return emulator::call([&] {
        const int capability = emulator::machine.capability_of(device);
        if (attribute == cudaDevAttrMultiProcessorCount) *value = emulator::PROCESSORS;
        if (attribute == cudaDevAttrComputeCapabilityMajor) *value = capability / 10;
        if (attribute == cudaDevAttrComputeCapabilityMinor) *value = capability % 10;
    });
}

inline cudaError_t cudaDeviceGetP2PAttribute(int *has_native_atomics, int, int device, int peer) {
    return emulator::call([&] {
        if (device == peer) return cudaErrorInvalidDevice;
        *has_native_atomics = emulator::machine.has_nvlink(device, peer);
        return cudaSuccess;
    });
}

inline cudaError_t cudaDeviceGetPCIBusId(char *id, int length, int device) {
    return emulator::call([&] { snprintf(id, length, "%d", device); });
}

inline cudaError_t cudaDeviceGetByPCIBusId(int *device, const char *id) {
    return emulator::call([&] {
        *device = atoi(id);
        return emulator::machine.hidden_devices.count(*device) ? cudaErrorInvalidDevice : cudaSuccess;
    });
}

inline cudaError_t cudaDeviceCanAccessPeer(int *can_access, int device, int peer) {
    return emulator::call([&] { *can_access = emulator::machine.are_peers(device, peer); });
}

inline cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned) {
    using namespace emulator;
    return call([&] {
        if (!machine.are_peers(current_device(), peer)) return cudaErrorPeerAccessUnsupported;
        const bool is_new = machine.enabled_peers.insert({current_process(), current_device(), peer}).second;
        return is_new ? cudaSuccess : cudaErrorPeerAccessAlreadyEnabled;
    });
}

inline cudaError_t cudaDeviceSynchronize() {
    return emulator::blocking_call([] {
        emulator::synchronize(emulator::current_device());
        return cudaSuccess;
    });
}

// ---- Memory. ----

inline cudaError_t cudaMalloc(void **memory, size_t bytes) {
    return emulator::allocate(memory, bytes, emulator::current_device());
}

inline cudaError_t cudaHostAlloc(void **memory, size_t bytes, unsigned) {
    return emulator::allocate(memory, bytes, emulator::HOST);
}

inline cudaError_t cudaFree(void *memory) { return emulator::deallocate(memory); }
inline cudaError_t cudaFreeHost(void *memory) { return emulator::deallocate(memory); }

inline cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    return emulator::call([&] {
        *total_bytes = size_t(1) << 30;
        *free_bytes = *total_bytes;
    });
}

inline cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind) {
    if (const cudaError_t error = emulator::begin_blocking_call()) return error;
    if (bytes > 0) memcpy(to, from, bytes);
    return cudaSuccess;
}

inline cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *memory) {
    handle->start = static_cast<char *>(memory);
    return emulator::call([&] {
        const bool is_allocation = emulator::machine.memory.count(handle->start);
        return is_allocation ? cudaSuccess : cudaErrorInvalidValue;
    });
}

inline cudaError_t cudaIpcOpenMemHandle(void **memory, cudaIpcMemHandle_t handle, unsigned) {
    using namespace emulator;
    return call([&] {
        const auto found = machine.memory.find(handle.start);
        if (found == machine.memory.end()) return cudaErrorInvalidResourceHandle;
        Allocation &allocation = found->second;
        if (allocation.process == current_process()) return cudaErrorInvalidResourceHandle;
        if (allocation.device != current_device() && !machine.are_peers(current_device(), allocation.device)) {
            return cudaErrorPeerAccessUnsupported;
        }
        allocation.importers.insert(current_process());
        *memory = const_cast<char *>(handle.start);
        return cudaSuccess;
    });
}

inline cudaError_t cudaIpcCloseMemHandle(void *memory) {
    using namespace emulator;
    return call([&] {
        const bool was_open = machine.memory.at(static_cast<char *>(memory)).importers.erase(current_process());
        return was_open ? cudaSuccess : cudaErrorInvalidValue;
    });
}

// ---- Streams and kernels. ----

// Fibers never end, so a stream that was destroyed is used again.
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
    using namespace emulator;
    return call([&] {
        for (Stream *old : machine.streams) {
            if (old->is_destroyed && old->process == current_process() && old->device == current_device()) {
                old->is_destroyed = false;
                *stream = static_cast<cudaStream_t>(old);
                return;
            }
        }
        *stream = new CUstream_st;
        machine.streams.push_back(*stream);
    });
}

inline cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    return emulator::call([&] { stream->is_destroyed = true; });
}

inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return emulator::blocking_call([&] {
        stream->synchronize();
        return cudaSuccess;
    });
}

inline cudaError_t cudaStreamQuery(cudaStream_t stream) {
    return emulator::call([&] {
        if (stream->capture) return cudaErrorStreamCaptureUnsupported;
        if (!stream->is_idle()) return cudaErrorNotReady;
        stream->synchronize();
        return cudaSuccess;
    });
}

inline cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream) {
    const auto fill = [=](emulator::Stream &) { memset(to, byte, bytes); };
    return emulator::call([&] { stream->enqueue_call(fill); });
}

inline cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
    // The host's pageable memory is read before the call returns.
    if (kind == cudaMemcpyHostToDevice) {
        const emulator::IgnoreRaces guard;
        const std::string staged(static_cast<const char *>(from), bytes);
        const auto upload = [=](emulator::Stream &) {
            const emulator::IgnoreRaces guard;
            memcpy(to, staged.data(), bytes);
        };
        return emulator::call([&] { stream->enqueue_call(upload); });
    }
    const auto copy = [=](emulator::Stream &) { memcpy(to, from, bytes); };
    return emulator::call([&] { stream->enqueue_call(copy); });
}

inline cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *, const void *) {
    return emulator::call([] {});
}

// Every kernel has one argument.
template <class Argument = kanga::Launch>
cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t,
                             cudaStream_t stream) {
    using namespace emulator;
    return call([&] {
        if (!function || grid.x * grid.y == 0) return cudaErrorInvalidValue;
        if (!stream || stream->device != current_device() || stream->process != current_process()) {
            return cudaErrorInvalidResourceHandle;
        }
        // The argument is copied now, so a graph replays it as it was.
        const Argument argument = *static_cast<Argument *>(arguments[0]);
        const auto kernel = reinterpret_cast<void (*)(Argument)>(const_cast<void *>(function));
        const std::function<void()> body = [kernel, argument] { kernel(argument); };
        machine.kernels_launched++;
        stream->enqueue_call([=](Stream &runner) {
            runner.run_kernel(grid, block.x, body);
            const IgnoreRaces guard;
            runner.microseconds += machine.kernel_microseconds(runner.device);
            if (machine.running_groups[runner.device] > 0) machine.kernels_beside_the_network++;
        });
        return cudaSuccess;
    });
}

template <class Argument = kanga::Launch>
cudaError_t cudaLaunchCooperativeKernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t,
                                        cudaStream_t stream) {
    if (grid.x * grid.y > emulator::PROCESSORS) return cudaErrorCooperativeLaunchTooLarge;
    return cudaLaunchKernel<Argument>(function, grid, block, arguments, 0, stream);
}
