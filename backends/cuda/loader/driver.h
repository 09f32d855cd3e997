// The calls of the CUDA runtime that runtime/ makes, written on top of the driver.
//
// The driver's interface stays the same across releases of CUDA, and every machine with a GPU has it. So this library
// is built without CUDA's headers, and loads no second runtime into a program. A driver's error has the number of the
// runtime's, and its address of device memory is a pointer.

enum cudaError_t : int {
    cudaSuccess = 0,
    cudaErrorSymbolNotFound = 500,
    cudaErrorNotReady = 600,
    cudaErrorPeerAccessAlreadyEnabled = 704,
    cudaErrorNotSupported = 801,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice = 1, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
enum {
    cudaDevAttrMultiProcessorCount = 16,
    cudaDevAttrComputeCapabilityMajor = 75,
    cudaDevAttrComputeCapabilityMinor = 76,
    cudaDevP2PAttrNativeAtomicSupported = 3,
    cudaIpcMemLazyEnablePeerAccess = 1,
    cudaStreamNonBlocking = 1,
    cudaEventDisableTiming = 2,
    cudaHostAllocPortable = 1,
    cudaHostAllocMapped = 2,
};

using cudaStream_t = struct CUstream_st *;
using cudaEvent_t = struct CUevent_st *;

struct cudaIpcMemHandle_t {
    char reserved[64];
};

struct dim3 {
    unsigned x, y, z;
    dim3(unsigned x, unsigned y = 1) : x(x), y(y), z(1) {}
};

// The arguments must have exactly the types of the driver's parameters.
template <class... Arguments> cudaError_t call_driver(void *function, Arguments... arguments) {
    if (!function) return cudaErrorSymbolNotFound;
    return reinterpret_cast<cudaError_t (*)(Arguments...)>(function)(arguments...);
}

#define KANGA_DRIVER(name, ...)                                   \
    [&] {                                                         \
        static void *const found = kanga::driver_function(#name); \
        return call_driver(found, ##__VA_ARGS__);                 \
    }()

inline const char *cudaGetErrorString(cudaError_t error) {
    const char *text = nullptr;
    KANGA_DRIVER(cuGetErrorString, error, &text);
    return text ? text : "the CUDA driver is missing or too old";
}

// The driver keeps no error for later.
inline void cudaGetLastError() {}

// The runtime works in each device's primary context. It is retained once, and kept until the process ends.
inline cudaError_t primary_context(int device, void **context) {
    static std::mutex mutex;
    static auto &contexts = *new std::map<int, void *>;
    const std::lock_guard<std::mutex> lock(mutex);
    void *&known = contexts[device];
    const cudaError_t result = known ? cudaSuccess : KANGA_DRIVER(cuDevicePrimaryCtxRetain, &known, device);
    *context = known;
    return result;
}

inline cudaError_t cudaSetDevice(int device) {
    void *context;
    if (const cudaError_t error = primary_context(device, &context)) return error;
    return KANGA_DRIVER(cuCtxSetCurrent, context);
}

// A thread without a context counts as being on device 0.
inline cudaError_t cudaGetDevice(int *device) {
    if (KANGA_DRIVER(cuCtxGetDevice, device) != cudaSuccess) *device = 0;
    return cudaSuccess;
}

inline cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
    void *context;
    if (const cudaError_t error = primary_context(peer, &context)) return error;
    return KANGA_DRIVER(cuCtxEnablePeerAccess, context, flags);
}

inline cudaError_t cudaDeviceGetAttribute(int *value, int attribute, int device) {
    return KANGA_DRIVER(cuDeviceGetAttribute, value, attribute, device);
}
inline cudaError_t cudaDeviceGetP2PAttribute(int *value, int attribute, int device, int peer) {
    return KANGA_DRIVER(cuDeviceGetP2PAttribute, value, attribute, device, peer);
}
inline cudaError_t cudaDeviceGetPCIBusId(char *id, int length, int device) {
    return KANGA_DRIVER(cuDeviceGetPCIBusId, id, length, device);
}
inline cudaError_t cudaDeviceGetByPCIBusId(int *device, const char *id) {
    return KANGA_DRIVER(cuDeviceGetByPCIBusId, device, id);
}
inline cudaError_t cudaDeviceCanAccessPeer(int *can_access, int device, int peer) {
    return KANGA_DRIVER(cuDeviceCanAccessPeer, can_access, device, peer);
}
inline cudaError_t cudaDeviceSynchronize() { return KANGA_DRIVER(cuCtxSynchronize); }

inline cudaError_t cudaMalloc(void **memory, size_t bytes) { return KANGA_DRIVER(cuMemAlloc_v2, memory, bytes); }
inline cudaError_t cudaFree(void *memory) { return KANGA_DRIVER(cuMemFree_v2, memory); }
inline cudaError_t cudaHostAlloc(void **memory, size_t bytes, unsigned flags) {
    return KANGA_DRIVER(cuMemHostAlloc, memory, bytes, flags);
}
inline cudaError_t cudaFreeHost(void *memory) { return KANGA_DRIVER(cuMemFreeHost, memory); }
inline cudaError_t cudaMemsetAsync(void *to, unsigned char byte, size_t bytes, cudaStream_t stream) {
    return KANGA_DRIVER(cuMemsetD8Async, to, byte, bytes, stream);
}
// With unified addresses, the driver knows the direction.
inline cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind, cudaStream_t stream) {
    return KANGA_DRIVER(cuMemcpyAsync, to, from, bytes, stream);
}

inline cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *memory) {
    return KANGA_DRIVER(cuIpcGetMemHandle, handle, memory);
}
inline cudaError_t cudaIpcOpenMemHandle(void **memory, cudaIpcMemHandle_t handle, unsigned flags) {
    return KANGA_DRIVER(cuIpcOpenMemHandle_v2, memory, handle, flags);
}
inline cudaError_t cudaIpcCloseMemHandle(void *memory) { return KANGA_DRIVER(cuIpcCloseMemHandle, memory); }

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    return KANGA_DRIVER(cuStreamCreate, stream, flags);
}
inline cudaError_t cudaStreamDestroy(cudaStream_t stream) { return KANGA_DRIVER(cuStreamDestroy_v2, stream); }
inline cudaError_t cudaStreamQuery(cudaStream_t stream) { return KANGA_DRIVER(cuStreamQuery, stream); }
inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return KANGA_DRIVER(cuStreamSynchronize, stream); }
inline cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    return KANGA_DRIVER(cuStreamWaitEvent, stream, event, flags);
}
inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    return KANGA_DRIVER(cuEventCreate, event, flags);
}
inline cudaError_t cudaEventDestroy(cudaEvent_t event) { return KANGA_DRIVER(cuEventDestroy_v2, event); }
inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return KANGA_DRIVER(cuEventRecord, event, stream);
}

// `function` is a CUfunction here.
inline cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                                    unsigned shared_bytes, cudaStream_t stream) {
    void **const extra = nullptr;
    return KANGA_DRIVER(cuLaunchKernel, function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes,
                        stream, arguments, extra);
}

// Only a communicator with several local ranks would need this, and a loaded schedule has one.
inline cudaError_t cudaLaunchCooperativeKernel(const void *, dim3, dim3, void **, unsigned, cudaStream_t) {
    return cudaErrorNotSupported;
}
