// To build it into a program:   nvcc -std=c++17 -arch=sm_90 -c FILE.cu
// To check and time it:         nvcc -std=c++17 -arch=sm_90 -DKANGA_MAIN FILE.cu -o check && ./check
// To declare it in C or C++:    #define KANGA_DECLARATIONS_ONLY, then #include "FILE.cu"

#ifndef KANGA_CUDA_API
#define KANGA_CUDA_API

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// A function that returns an int returns 0 on success. On failure it returns 1, and kanga_error gives the cause.

// A communicator runs one group of one collective, either for one position in that group or for all of them.
typedef struct kanga_cuda_comm kanga_cuda_comm;
// A cudaStream_t points to this.
struct CUstream_st;

enum { KANGA_ALL = -1 };

// You provide this all-gather on the host, for example with MPI_Allgather. It fills `all` with `bytes` from each
// position, in their order, and returns 0 on success.
typedef int (*kanga_exchange)(void *context, const void *mine, void *all, size_t bytes);

// Runs `position` on devices[0], or with KANGA_ALL each position i on devices[i]. Those devices must be all different
// or all the same. Every wait for a peer or for the network ends after `timeout_seconds`, or never if that is 0.
int kanga_create(kanga_cuda_comm **comm, const char *collective, int group, int position, const int *devices,
                 double timeout_seconds);

// Every position must call this. If one cannot reach a peer, all fail. KANGA_ALL needs no exchange.
int kanga_connect(kanga_cuda_comm *comm, kanga_exchange exchange, void *context);

// Enqueues one call with `count` elements per block. Each array has an entry for each position that `comm` runs.
// Calls on one comm must not overlap: keep to one stream, or order them with events.
int kanga_launch(kanga_cuda_comm *comm, const void *const *in, void *const *out, size_t count,
                 struct CUstream_st *const *streams);

// Fails if any call has failed so far. It does not wait, so call it after the stream has finished and before you trust
// the output.
int kanga_status(kanga_cuda_comm *comm);

// Makes running calls give up and later ones fail. It does not wait, and any thread may call it at any time.
int kanga_abort(kanga_cuda_comm *comm);

// Waits for the device, then frees `comm`. Peers write to its memory until they finish too, so all positions meet in
// `exchange` first. Pass NULL when a peer may be gone: that memory then stays allocated. KANGA_ALL needs no exchange.
int kanga_destroy(kanga_cuda_comm *comm, kanga_exchange exchange, void *context);

// Returns the cause of this thread's last failure.
const char *kanga_error(void);

#ifdef __cplusplus
}
#endif
#endif
