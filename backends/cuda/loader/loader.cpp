// The host's part of the runtime, for schedules that are loaded at run time. src/loader/host.rs is the other end.
//
// It is the text that an emitted file has too. Only the kernels are missing, which NVRTC compiles when they are needed.

#define KANGA_LOADER
#define KANGA_NCCL 1
#define __host__
#define __device__

#include <map>

// Each of these uses only those before it.
#include "../runtime/settings.h"
#include "../runtime/system.h"
#include "driver.h"
#include "nccl.h"
#include "../runtime/layout.cuh"
#include "../runtime/errors.h"
#include "../runtime/device_guard.h"
#include "../runtime/program.h"
#include "../runtime/tables.h"
#include "../runtime/tiles.h"
#include "../runtime/assemble.h"
#include "../runtime/communicator.h"
#include "../runtime/failure.h"
#include "../runtime/network.h"
#include "../runtime/teardown.h"
#include "../runtime/bootstrap.h"
#include "../runtime/links.h"
#include "../runtime/connect.h"
#include "../runtime/call.h"
#include "../runtime/enqueue.h"
#include "spare_arenas.h"

using namespace kanga;

// The tables that it points to must outlive the communicator.
struct Description {
    const Group *schedules;
    size_t schedule_count;
    int position, device;
    const void *announce_call, *compare_calls;
    void *(*find_nccl_function)(const char *name);
};

struct LoadedCall {
    size_t schedule;
    // There is one for each protocol, which is null if the schedule never uses it.
    const void *functions[3];
    uint32_t element_bytes, planes;
    uint64_t tag;
    bool wants_output;
    const void *in;
    void *out;
    uint64_t count;
    cudaStream_t stream;
};

struct LoadedComm : kanga_cuda_comm {
    uint64_t arena_capacity = 0;
};

// A function that returns an int returns 0 on success. Otherwise kanga_loader_error gives the cause.
extern "C" {

const char *kanga_loader_error() { return last_error().c_str(); }

// Even after an error, `*comm` must be destroyed.
int kanga_loader_create(LoadedComm **comm, const Description *description) {
    LoadedComm &created = *(*comm = new LoadedComm);
    return status_of("", [&] {
        find_nccl_function = description->find_nccl_function;
        for (size_t i = 0; i < description->schedule_count; i++)
            created.schedules.push_back(description->schedules + i);
        created.printable_name = "the loaded schedules";
        created.announce_call = description->announce_call;
        created.compare_calls = description->compare_calls;
        place_ranks(created, description->position, 1, &description->device);
        const DeviceGuard guard;
        lay_out(created);
        created.arena_capacity = arena_bytes(created);
        created.local_ranks[0].arena = SpareArenas::of_process().take(description->device, created.arena_capacity);
        allocate(created);
    });
}

int kanga_loader_set_timeout(LoadedComm *comm, double seconds) {
    return status_of("", [&] { set_timeout(*comm, seconds); });
}

int kanga_loader_connect(LoadedComm *comm, decltype(Bootstrap::exchange) exchange, void *context) {
    return status_of("", [&] { finish_or_abort(*comm, [&] { connect(*comm, exchange, context); }); });
}

int kanga_loader_launch(LoadedComm *comm, const LoadedCall *loaded) {
    return status_of("", [&] {
        check_health(*comm);
        const auto [simple, ll, ll128] = loaded->functions;
        const Kernels kernels = {{{simple, BLOCK_THREADS<Protocol::simple>},
                                  {ll, BLOCK_THREADS<Protocol::ll>},
                                  {ll128, BLOCK_THREADS<Protocol::ll128>}},
                                 loaded->element_bytes,
                                 loaded->planes};
        const CallType type = {loaded->schedule, kernels, loaded->tag, loaded->wants_output};
        const Call call(*comm, type, &loaded->in, &loaded->out, loaded->count);
        finish_or_abort(*comm, [&] { enqueue(call, &loaded->stream); });
    });
}

int kanga_loader_status(const LoadedComm *comm) {
    return status_of("", [&] { check_health(*comm); });
}

void kanga_loader_abort(const LoadedComm *comm) { abort_calls(*comm); }

// It waits for the device, and meets no other rank.
int kanga_loader_destroy(LoadedComm *comm) {
    const std::unique_ptr<LoadedComm> owned(comm);
    if (!comm->host_words) return 0;
    return status_of("", [&] {
        const DeviceGuard guard;
        FirstError errors;
        const bool is_idle = errors.attempt([&] { finish_kernels(*comm); });
        if (!is_idle) abort_calls(*comm);
        stop_watchdog(*comm);
        if (!is_idle) return errors.report();
        if (comm->is_connected) errors.attempt([&] { SpareArenas::say_farewell(*comm); });
        errors.attempt([&] { close_peers_arenas(*comm); });
        free_private_parts(*comm, true, errors);
        if (comm->local_ranks[0].arena) SpareArenas::of_process().keep(*comm, comm->arena_capacity);
        errors.report();
    });
}
}
