// The CUDA driver and NVRTC. NVIDIA's headers declare these functions, so the compiler checks their types.

// With $STAND_IN_PROCESSES=1 each GPU has a process of its own, and with $STAND_IN_GPUS_PER_HOST they fill several
// hosts. A thread then belongs to the process and the host of its current GPU.
const bool HAS_PROCESSES = emulator::setting("STAND_IN_PROCESSES", 0);
const int GPUS_PER_HOST = int(emulator::setting("STAND_IN_GPUS_PER_HOST", 1024));
thread_local int device_of_thread = -1;

extern "C" pid_t getpid() noexcept { return pid_t(syscall(SYS_getpid)) + (HAS_PROCESSES ? device_of_thread + 1 : 0); }

extern "C" int gethostname(char *name, size_t length) noexcept {
    snprintf(name, length, "host%d", std::max(device_of_thread, 0) / GPUS_PER_HOST);
    return 0;
}

// NCCL is slower than a kernel up to $STAND_IN_NCCL_SLOW_UP_TO bytes, except on the GPU $STAND_IN_SLOW_GPU.
const bool IS_CONFIGURED = [] {
    emulator::machine.gpus = 4;
    if (emulator::setting("STAND_IN_NO_PEERS", 0)) emulator::machine.without_peer_access = {{0, 1}};
    const size_t slow_up_to = emulator::setting("STAND_IN_NCCL_SLOW_UP_TO", SIZE_MAX);
    const int slow_gpu = int(emulator::setting("STAND_IN_SLOW_GPU", 99));
    emulator::machine.kernel_microseconds = [=](int device) { return device == slow_gpu ? 50 : 10; };
    emulator::machine.nccl_microseconds = [=](size_t bytes) { return bytes <= slow_up_to ? 20 : 5; };
    return true;
}();

// Makes a call that needs a current context.
template <class Work> CUresult in_context(Work work) {
    if (device_of_thread < 0) return CUDA_ERROR_INVALID_CONTEXT;
    return CUresult(in_emulator(work));
}

inline emulated::cudaStream_t of(CUstream stream) {
    if (stream) return reinterpret_cast<emulated::cudaStream_t>(stream);
    const emulator::IgnoreRaces guard;
    static auto &default_streams = *new std::map<int, emulated::cudaStream_t>;
    emulated::cudaStream_t &found = default_streams[emulator::current_device()];
    if (!found) emulated::cudaStreamCreateWithFlags(&found, 0);
    return found;
}
inline emulated::cudaEvent_t of(CUevent event) { return reinterpret_cast<emulated::cudaEvent_t>(event); }
inline emulated::cudaGraph_t graph_of(void *graph) { return static_cast<emulated::cudaGraph_t>(graph); }
inline void *of(CUdeviceptr address) { return reinterpret_cast<void *>(address); }
inline void **of(CUdeviceptr *address) { return reinterpret_cast<void **>(address); }
inline int device_in(CUcontext context) { return int(intptr_t(context)) - 1; }

#define WITH_CONTEXT(...) return in_context([&] { return emulated::__VA_ARGS__; })
#define WITHOUT_CONTEXT(...) return CUresult(in_emulator([&] { return emulated::__VA_ARGS__; }))

// ---- Devices and contexts. ----

CUresult cuInit(unsigned flags) { return flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }

CUresult cuGetErrorString(CUresult error, const char **text) {
    *text = emulated::cudaGetErrorString(emulated::cudaError_t(error));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) { WITHOUT_CONTEXT(cudaGetDeviceCount(count)); }

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    if (attribute != CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT &&
        attribute != CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR &&
        attribute != CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    WITHOUT_CONTEXT(cudaDeviceGetAttribute(value, attribute, device));
}

CUresult cuDeviceGetPCIBusId(char *id, int length, CUdevice device) {
    WITHOUT_CONTEXT(cudaDeviceGetPCIBusId(id, length, device));
}
CUresult cuDeviceGetByPCIBusId(CUdevice *device, const char *id) {
    WITHOUT_CONTEXT(cudaDeviceGetByPCIBusId(device, id));
}
CUresult cuDeviceCanAccessPeer(int *can_access, CUdevice device, CUdevice peer) {
    WITHOUT_CONTEXT(cudaDeviceCanAccessPeer(can_access, device, peer));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    *context = reinterpret_cast<CUcontext>(intptr_t(device + 1));
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) { return cuDevicePrimaryCtxRetain(context, device_of_thread); }

CUresult cuCtxSetCurrent(CUcontext context) {
    if (std::exchange(device_of_thread, device_in(context)) == device_in(context)) return CUDA_SUCCESS;
    return CUresult(in_emulator([&] {
        const emulator::IgnoreRaces guard;
        emulator::scheduler.current->process = HAS_PROCESSES ? device_in(context) + 1 : 0;
        return emulator::set_context(context);
    }));
}

CUresult cuCtxGetDevice(CUdevice *device) { WITH_CONTEXT(cudaGetDevice(device)); }
CUresult cuCtxSynchronize() { WITH_CONTEXT(cudaDeviceSynchronize()); }
CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
    WITH_CONTEXT(cudaDeviceEnablePeerAccess(device_in(peer), flags));
}

// ---- Memory. ----

// There seems to be just enough memory for a trial up to $STAND_IN_LARGEST_TRIAL bytes.
CUresult cuMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    *free_bytes = *total_bytes = 16 * emulator::setting("STAND_IN_LARGEST_TRIAL", 1024);
    return device_of_thread < 0 ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
    if (bytes > 1 << 20 && getenv("STAND_IN_LOGS_ARENAS")) fprintf(stderr, "stand-in: a new arena\n");
    if (bytes > 1 << 20 && is_planted("no memory") && device_of_thread == 2) return CUDA_ERROR_OUT_OF_MEMORY;
    WITH_CONTEXT(cudaMalloc(of(address), bytes));
}

CUresult cuMemFree(CUdeviceptr address) { WITH_CONTEXT(cudaFree(of(address))); }
CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream) {
    return getenv("STAND_IN_NO_POOLS") ? CUDA_ERROR_NOT_SUPPORTED : cuMemAlloc(address, bytes);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    return in_context([&] {
        of(stream)->enqueue_call([address](emulator::Stream &) {
            const emulator::IgnoreRaces guard;
            emulator::machine.memory.erase(static_cast<char *>(of(address)));
            free(of(address));
        });
        return emulated::cudaSuccess;
    });
}

CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) {
    if (flags != (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)) return CUDA_ERROR_INVALID_VALUE;
    WITH_CONTEXT(cudaHostAlloc(memory, bytes, flags));
}
CUresult cuMemFreeHost(void *memory) { WITH_CONTEXT(cudaFreeHost(memory)); }

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t bytes, CUstream stream) {
    WITH_CONTEXT(cudaMemsetAsync(of(to), byte, bytes, of(stream)));
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    WITH_CONTEXT(cudaMemcpyAsync(of(to), of(from), bytes, emulated::cudaMemcpyDeviceToDevice, of(stream)));
}

static_assert(sizeof(CUipcMemHandle) == sizeof(emulated::cudaIpcMemHandle_t));

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    emulated::cudaIpcMemHandle_t made = {};
    const CUresult result = in_context([&] { return emulated::cudaIpcGetMemHandle(&made, of(address)); });
    memcpy(handle, &made, sizeof made);
    return result;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    if (flags != CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) return CUDA_ERROR_INVALID_VALUE;
    WITH_CONTEXT(
        cudaIpcOpenMemHandle(of(address), emulated::kanga::same_bits<emulated::cudaIpcMemHandle_t>(handle), flags));
}
CUresult cuIpcCloseMemHandle(CUdeviceptr address) { WITH_CONTEXT(cudaIpcCloseMemHandle(of(address))); }

// ---- Streams, events and graphs. ----

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    if (flags != CU_STREAM_NON_BLOCKING) return CUDA_ERROR_INVALID_VALUE;
    WITH_CONTEXT(cudaStreamCreateWithFlags(reinterpret_cast<emulated::cudaStream_t *>(stream), flags));
}
CUresult cuStreamDestroy(CUstream stream) { WITH_CONTEXT(cudaStreamDestroy(of(stream))); }
CUresult cuStreamQuery(CUstream stream) { WITH_CONTEXT(cudaStreamQuery(of(stream))); }
CUresult cuStreamSynchronize(CUstream stream) { WITH_CONTEXT(cudaStreamSynchronize(of(stream))); }

static_assert(int(CU_EVENT_WAIT_EXTERNAL) == emulated::cudaEventWaitExternal);
static_assert(int(CU_EVENT_RECORD_EXTERNAL) == emulated::cudaEventRecordExternal);
static_assert(int(CU_EVENT_DISABLE_TIMING) == emulated::cudaEventDisableTiming);
static_assert(int(CUDA_ERROR_NOT_READY) == emulated::cudaErrorNotReady);
static_assert(int(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) == emulated::cudaErrorPeerAccessAlreadyEnabled);

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    if (is_planted("no wait between streams")) return CUDA_SUCCESS;
    WITH_CONTEXT(cudaStreamWaitEvent(of(stream), of(event), flags));
}
CUresult cuEventCreate(CUevent *event, unsigned flags) {
    WITH_CONTEXT(cudaEventCreateWithFlags(reinterpret_cast<emulated::cudaEvent_t *>(event), flags));
}
CUresult cuEventDestroy(CUevent event) { WITH_CONTEXT(cudaEventDestroy(of(event))); }
CUresult cuEventRecord(CUevent event, CUstream stream) { return cuEventRecordWithFlags(event, stream, 0); }
CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
    WITH_CONTEXT(cudaEventRecordWithFlags(of(event), of(stream), flags));
}

// CUDA 13's header gives these two names to later versions. Its drivers still have the ones that CUDA 12's declares.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    WITH_CONTEXT(cudaEventElapsedTime(milliseconds, of(start), of(end)));
}

extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *,
                                              const CUgraphNode **, size_t *) {
    return in_context([&] {
        const emulator::IgnoreRaces guard;
        const emulator::Graph *capture = of(stream)->capture;
        *status = capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
        if (capture) *id = capture->id;
        return emulated::cudaSuccess;
    });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    return in_emulator([&] {
        const emulator::IgnoreRaces guard;
        bool &is_relaxed = emulator::scheduler.current->is_capture_relaxed;
        const bool was_relaxed = std::exchange(is_relaxed, *mode == CU_STREAM_CAPTURE_MODE_RELAXED);
        *mode = was_relaxed ? CU_STREAM_CAPTURE_MODE_RELAXED : CU_STREAM_CAPTURE_MODE_GLOBAL;
        return CUDA_SUCCESS;
    });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
    WITH_CONTEXT(cudaStreamBeginCapture(of(stream), 0));
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    WITH_CONTEXT(cudaStreamEndCapture(of(stream), reinterpret_cast<emulated::cudaGraph_t *>(graph)));
}
CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long) {
    WITH_CONTEXT(
        cudaGraphInstantiateWithFlags(reinterpret_cast<emulated::cudaGraph_t *>(executable), graph_of(graph), 0));
}
CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
    WITH_CONTEXT(cudaGraphLaunch(graph_of(graph), of(stream)));
}
CUresult cuGraphDestroy(CUgraph graph) { WITH_CONTEXT(cudaGraphDestroy(graph_of(graph))); }
CUresult cuGraphExecDestroy(CUgraphExec graph) { WITH_CONTEXT(cudaGraphDestroy(graph_of(graph))); }

// ---- Kernels. They were compiled with this library, so NVRTC only looks up their names. ----

struct CUfunc_st {
    const void *function;
    bool takes_samples;
    // A real GPU needs blocks of the first size, if that is not 0. The emulator runs them with the second.
    unsigned real_threads, emulated_threads;
    int device = 0;
};

inline const std::map<std::string, CUfunc_st> &known_kernels() {
    using namespace emulated::kanga;
    const auto address = [](auto function) { return reinterpret_cast<const void *>(function); };
#define UNDER(protocol, ...)                                                                          \
    {                                                                                                 \
        "kernel<" #__VA_ARGS__ ", Protocol::" #protocol ">", {                                        \
            address(kernel<__VA_ARGS__, Protocol::protocol>), false,                                  \
                Protocol::protocol == Protocol::simple ? 512 : 480, BLOCK_THREADS<Protocol::protocol> \
        }                                                                                             \
    }
#define KERNELS(...) UNDER(simple, __VA_ARGS__), UNDER(ll, __VA_ARGS__)
    static const auto &kernels = *new std::map<std::string, CUfunc_st>{
        KERNELS(Integer<uint8_t, uint8_t>, Op::copy),
        KERNELS(Integer<uint32_t>, Op::sum),
        KERNELS(KeptWide<Integer<int8_t, int32_t>>, Op::avg),
        KERNELS(Bf16, Op::sum),
        KERNELS(KeptWide<Bf16>, Op::sum),
        {"announce_call", {address(announce_call), false, 1, 1}},
        {"compare_calls", {address(compare_calls), false, 1, 1}},
        {"fill_samples", {address(fill_samples), true, 0, 2}},
        {"compare_samples", {address(compare_samples), true, 0, 2}},
    };
    return kernels;
}

constexpr char CUBIN[] = "the machine code";

struct _nvrtcProgram {
    std::set<std::string> names;
    bool is_compiled = false;
};

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *, int, const char *const *,
                               const char *const *) {
    *program = new _nvrtcProgram;
    return strstr(source, "__global__") ? NVRTC_SUCCESS : NVRTC_ERROR_INVALID_INPUT;
}

nvrtcResult nvrtcVersion(int *major, int *minor) { return *major = 13, *minor = 0, NVRTC_SUCCESS; }

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
    delete std::exchange(*program, nullptr);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char *name) {
    if (program->is_compiled) return NVRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION;
    program->names.insert(name);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options) {
    const std::set<std::string> given(options, options + count);
    program->is_compiled = given.count("--gpu-architecture=sm_90");
    for (const std::string &name : program->names) program->is_compiled &= known_kernels().count(name) > 0;
    return program->is_compiled ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

constexpr char LOG[] = "the stand-in lacks this kernel";
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram, size_t *size) { return *size = sizeof LOG, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram, char *log) { return strcpy(log, LOG), NVRTC_SUCCESS; }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram, size_t *size) { return *size = sizeof CUBIN, NVRTC_SUCCESS; }

// Threads share the machine code under a lock of the library's, which ThreadSanitizer does not see.
nvrtcResult nvrtcGetCUBIN(nvrtcProgram, char *cubin) {
    const emulator::IgnoreRaces guard;
    strcpy(cubin, CUBIN);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetLoweredName(nvrtcProgram program, const char *name, const char **symbol) {
    if (!program->is_compiled || !program->names.count(name)) return NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID;
    *symbol = program->names.find(name)->c_str();
    return NVRTC_SUCCESS;
}

// A module belongs to one context. Loading it may wait for all that runs there, so here it always does.
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    const emulator::IgnoreRaces guard;
    if (strcmp(static_cast<const char *>(image), CUBIN) != 0) return CUDA_ERROR_INVALID_IMAGE;
    *module = reinterpret_cast<CUmodule>(intptr_t(device_of_thread + 1));
    return cuCtxSynchronize();
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    const emulator::IgnoreRaces guard;
    if (!known_kernels().count(name)) return CUDA_ERROR_NOT_FOUND;
    *function = new CUfunc_st(known_kernels().at(name));
    (*function)->device = int(intptr_t(module)) - 1;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **arguments,
                        void **extra) {
    if (!function || function->device != device_of_thread) return CUDA_ERROR_INVALID_HANDLE;
    const bool is_block_wrong = function->real_threads != 0 && block_x != function->real_threads;
    if (is_block_wrong || grid_z * block_y * block_z != 1 || shared_bytes != 0 || extra)
        return CUDA_ERROR_INVALID_VALUE;
    return in_context([&] {
        const auto launch = function->takes_samples ? emulated::cudaLaunchKernel<emulated::kanga::Samples>
                                                    : emulated::cudaLaunchKernel<emulated::kanga::Launch>;
        return launch(function->function, {grid_x, grid_y}, function->emulated_threads, arguments, 0, of(stream));
    });
}
