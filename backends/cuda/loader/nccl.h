// The calls of NCCL that runtime/ makes. They go to the library that the program has loaded, past any in front of it.

enum ncclResult_t : int { ncclSuccess = 0, ncclInvalidUsage = 5, ncclInProgress = 7 };
enum ncclDataType_t : int { ncclUint8 = 1, ncclUint64 = 5 };
enum ncclRedOp_t : int { ncclMax = 2 };

using ncclComm_t = struct ncclComm *;

struct ncclUniqueId {
    char internal[128];
};

// NCCL reads as many bytes as the first field says, and gives defaults to the fields of releases after the third.
struct ncclConfig_t {
    size_t size;
    unsigned magic, version;
    int blocking, cgaClusterSize, minCTAs, maxCTAs;
    const char *netName;
};
#define NCCL_CONFIG_INITIALIZER \
    {sizeof(ncclConfig_t), 0xcafebeef, 21700, INT32_MIN, INT32_MIN, INT32_MIN, INT32_MIN, nullptr}

// Returns the address of a function of NCCL, or null. It is set before any communicator is created.
inline std::atomic<void *(*)(const char *)> find_nccl_function;

template <class Result, class... Arguments>
Result call_found(void *function, Result if_missing, Arguments... arguments) {
    return function ? reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...) : if_missing;
}

#define KANGA_FORWARD(if_missing, ...)                                 \
    static void *const function = find_nccl_function.load()(__func__); \
    return call_found(function, if_missing, ##__VA_ARGS__)

inline const char *ncclGetErrorString(ncclResult_t result) { KANGA_FORWARD("NCCL is too old", result); }
inline ncclResult_t ncclGetUniqueId(ncclUniqueId *id) { KANGA_FORWARD(ncclInvalidUsage, id); }
inline ncclResult_t ncclGroupStart() { KANGA_FORWARD(ncclInvalidUsage); }
inline ncclResult_t ncclGroupEnd() { KANGA_FORWARD(ncclInvalidUsage); }
inline ncclResult_t ncclCommAbort(ncclComm_t comm) { KANGA_FORWARD(ncclInvalidUsage, comm); }
inline ncclResult_t ncclCommDestroy(ncclComm_t comm) { KANGA_FORWARD(ncclInvalidUsage, comm); }

inline ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state) {
    KANGA_FORWARD(ncclInvalidUsage, comm, state);
}
inline ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int size, ncclUniqueId id, int rank,
                                           ncclConfig_t *config) {
    KANGA_FORWARD(ncclInvalidUsage, comm, size, id, rank, config);
}
inline ncclResult_t ncclSend(const void *data, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                             cudaStream_t stream) {
    KANGA_FORWARD(ncclInvalidUsage, data, count, type, peer, comm, stream);
}
inline ncclResult_t ncclRecv(void *data, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                             cudaStream_t stream) {
    KANGA_FORWARD(ncclInvalidUsage, data, count, type, peer, comm, stream);
}
inline ncclResult_t ncclAllReduce(const void *in, void *out, size_t count, ncclDataType_t type, ncclRedOp_t op,
                                  ncclComm_t comm, cudaStream_t stream) {
    KANGA_FORWARD(ncclInvalidUsage, in, out, count, type, op, comm, stream);
}
