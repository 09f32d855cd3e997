// One library that stands in for the CUDA driver, NVRTC and NCCL, and runs kanga's kernels in the emulator.
//
// Its functions have the types and the constants of NVIDIA's own headers. The library under test has declared those by
// hand, so a mistake in them shows here.

#include <cuda.h>
#include <nccl.h>
#include <nvrtc.h>

#include "emulated.h"
#include "driver.h"

static_assert(int(ncclInProgress) == emulated::ncclInProgress && int(ncclInvalidUsage) == emulated::ncclInvalidUsage);
static_assert(int(ncclUint64) == emulated::ncclUint64 && int(ncclMax) == emulated::ncclMax);
static_assert(int(ncclBfloat16) == emulated::ncclBfloat16 && int(ncclUint8) == emulated::ncclUint8);
static_assert(offsetof(ncclConfig_t, blocking) == offsetof(emulated::ncclConfig_t, blocking));

inline emulated::ncclComm_t of(ncclComm_t comm) { return reinterpret_cast<emulated::ncclComm_t>(comm); }
inline emulated::ncclComm_t *of(ncclComm_t *comm) { return reinterpret_cast<emulated::ncclComm_t *>(comm); }
inline emulated::ncclConfig_t *of(ncclConfig_t *config) { return reinterpret_cast<emulated::ncclConfig_t *>(config); }
inline emulated::ncclDataType_t of(ncclDataType_t type) { return emulated::ncclDataType_t(type); }

#define EMULATED(...) return ncclResult_t(in_emulator([&] { return emulated::__VA_ARGS__; }))

const char *ncclGetErrorString(ncclResult_t result) {
    return emulated::ncclGetErrorString(emulated::ncclResult_t(result));
}
const char *ncclGetLastError(ncclComm_t) { return ""; }
ncclResult_t ncclGetVersion(int *version) { return *version = NCCL_VERSION_CODE, ncclSuccess; }
ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    EMULATED(ncclGetUniqueId(reinterpret_cast<emulated::ncclUniqueId *>(id)));
}
ncclResult_t ncclGroupStart() { EMULATED(ncclGroupStart()); }
ncclResult_t ncclGroupEnd() { EMULATED(ncclGroupEnd()); }
ncclResult_t ncclCommAbort(ncclComm_t comm) { EMULATED(ncclCommAbort(of(comm))); }
ncclResult_t ncclCommCount(const ncclComm_t comm, int *count) { return *count = of(comm)->size, ncclSuccess; }
ncclResult_t ncclCommUserRank(const ncclComm_t comm, int *rank) { return *rank = of(comm)->rank, ncclSuccess; }
ncclResult_t ncclCommCuDevice(const ncclComm_t comm, int *device) { return *device = of(comm)->device, ncclSuccess; }
ncclResult_t ncclCommDestroy(ncclComm_t comm) { EMULATED(ncclCommDestroy(of(comm))); }

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state) {
    EMULATED(ncclCommGetAsyncError(of(comm), reinterpret_cast<emulated::ncclResult_t *>(state)));
}

static ncclResult_t init_rank(ncclComm_t *comm, int size, ncclUniqueId id, int rank, ncclConfig_t *config) {
    const auto same_id = emulated::kanga::same_bits<emulated::ncclUniqueId>(id);
    EMULATED(ncclCommInitRankConfig(of(comm), size, same_id, rank, of(config)));
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int size, ncclUniqueId id, int rank, ncclConfig_t *config) {
    return init_rank(comm, size, id, rank, config);
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank) {
    return init_rank(comm, size, id, rank, nullptr);
}

// Like the real library, this and the collectives call public functions, which leads them to any library in front.
ncclResult_t ncclCommInitAll(ncclComm_t *comms, int size, const int *) {
    CUcontext callers_context, context;
    cuCtxGetCurrent(&callers_context);
    ncclUniqueId id;
    ncclGetUniqueId(&id);
    ncclGroupStart();
    for (int rank = 0; rank < size; rank++) {
        cuDevicePrimaryCtxRetain(&context, rank);
        cuCtxSetCurrent(context);
        ncclCommInitRank(comms + rank, size, id, rank);
    }
    cuCtxSetCurrent(callers_context);
    return ncclGroupEnd();
}

ncclResult_t ncclCommSplit(ncclComm_t parent, int colour, int key, ncclComm_t *child, ncclConfig_t *config) {
    EMULATED(ncclCommSplit(of(parent), colour, key, of(child), of(config)));
}

ncclResult_t ncclSend(const void *data, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t on) {
    EMULATED(ncclSend(data, count, of(type), peer, of(comm), of(on)));
}

ncclResult_t ncclRecv(void *data, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t on) {
    EMULATED(ncclRecv(data, count, of(type), peer, of(comm), of(on)));
}

using emulator::Pattern;

static ncclResult_t collective(Pattern pattern, const void *in, void *out, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t on) {
    ncclResult_t state;
    ncclCommGetAsyncError(comm, &state);
    if (state != ncclSuccess) return ncclInvalidArgument;
    EMULATED(emulator::issue({pattern, in, out, count, of(type), emulated::ncclRedOp_t(op), root}, of(comm), of(on)));
}

ncclResult_t ncclAllReduce(const void *in, void *out, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t on) {
    return collective(Pattern::all_reduce, in, out, count, type, op, 0, comm, on);
}

ncclResult_t ncclAllReduceConfig(const void *in, void *out, size_t count, ncclDataType_t type, ncclRedOp_t op,
                                 ncclComm_t comm, cudaStream_t on, const ncclCollConfig_t *) {
    return collective(Pattern::all_reduce, in, out, count, type, op, 0, comm, on);
}

ncclResult_t ncclReduce(const void *in, void *out, size_t count, ncclDataType_t type, ncclRedOp_t op, int root,
                        ncclComm_t comm, cudaStream_t on) {
    return collective(Pattern::reduce, in, out, count, type, op, root, comm, on);
}

ncclResult_t ncclReduceScatter(const void *in, void *out, size_t count, ncclDataType_t type, ncclRedOp_t op,
                               ncclComm_t comm, cudaStream_t on) {
    return collective(Pattern::reduce_scatter, in, out, count, type, op, 0, comm, on);
}

ncclResult_t ncclAllGather(const void *in, void *out, size_t count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t on) {
    return collective(Pattern::all_gather, in, out, count, type, ncclSum, 0, comm, on);
}

ncclResult_t ncclAlltoAll(const void *in, void *out, size_t count, ncclDataType_t type, ncclComm_t comm,
                          cudaStream_t on) {
    return collective(Pattern::all_to_all, in, out, count, type, ncclSum, 0, comm, on);
}

ncclResult_t ncclBroadcast(const void *in, void *out, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                           cudaStream_t on) {
    return collective(Pattern::broadcast, in, out, count, type, ncclSum, root, comm, on);
}

ncclResult_t ncclBcast(void *data, size_t count, ncclDataType_t type, int root, ncclComm_t comm, cudaStream_t on) {
    return ncclBroadcast(data, data, count, type, root, comm, on);
}
