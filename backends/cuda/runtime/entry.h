// ---- The functions of the API. ----

namespace kanga {

template <class... Pointers> void check_not_null(Pointers... pointers) {
    if ((!pointers || ...)) throw_error("an argument is null");
}

}  // namespace kanga

int kanga_create(kanga_cuda_comm **comm, const char *collective, int group, int position, const int *devices,
                 double timeout_seconds) {
    if (comm) *comm = nullptr;
    return kanga::status_of(__func__, [&] {
        kanga::check_not_null(comm, collective, devices);
        auto created = std::make_unique<kanga_cuda_comm>();
        kanga::choose_group(*created, collective, group);
        const int size = created->size();
        if (position < KANGA_ALL || position >= size) {
            kanga::throw_error("there is no position ", position, ": they go from 0 to ", size - 1);
        }
        kanga::place_ranks(*created, std::max(position, 0), position == KANGA_ALL ? size : 1, devices);
        kanga::set_timeout(*created, timeout_seconds);
        const kanga::DeviceGuard guard;
        kanga::lay_out(*created);
        kanga::load_kernels(*created);
        try {
            kanga::allocate(*created);
        } catch (...) {
            // The first error is the one to report, so any from releasing is dropped.
            kanga::error_of([&] { kanga::release(*created, [] { return true; }); });
            throw;
        }
        *comm = created.release();
    });
}

int kanga_connect(kanga_cuda_comm *comm, kanga_exchange exchange, void *context) {
    return kanga::status_of(__func__, [&] {
        kanga::check_not_null(comm);
        if (comm->is_connected) kanga::throw_error("the communicator is connected already");
        kanga::check_health(*comm);
        kanga::finish_or_abort(*comm, [&] { kanga::connect(*comm, exchange, context); });
    });
}

int kanga_launch(kanga_cuda_comm *comm, const void *const *in, void *const *out, size_t count,
                 const cudaStream_t *streams) {
    return kanga::status_of(__func__, [&] {
        kanga::check_not_null(comm, in, out, streams);
        if (!comm->is_connected) kanga::throw_error("the communicator is not connected: call kanga_connect first");
        kanga::check_health(*comm);
        kanga::check_streams(*comm, streams);
        const kanga::Call call(*comm, {0, comm->kernels, 0, true}, in, out, count);
        kanga::finish_or_abort(*comm, [&] { kanga::enqueue(call, streams); });
    });
}

int kanga_status(kanga_cuda_comm *comm) {
    return kanga::status_of(__func__, [&] {
        kanga::check_not_null(comm);
        kanga::check_health(*comm);
    });
}

int kanga_abort(kanga_cuda_comm *comm) {
    return kanga::status_of(__func__, [&] {
        kanga::check_not_null(comm);
        kanga::abort_calls(*comm);
    });
}

int kanga_destroy(kanga_cuda_comm *comm, kanga_exchange exchange, void *context) {
    if (!comm) return 0;
    return kanga::status_of(__func__, [&] {
        const std::unique_ptr<kanga_cuda_comm> owned(comm);
        // The watchdog must not outlive the communicator, whatever fails.
        std::unique_ptr<kanga::DeviceGuard> guard;
        kanga::FirstError errors;
        errors.attempt([&] { guard = std::make_unique<kanga::DeviceGuard>(); });
        kanga::release(*comm, [&] {
            if (!exchange) return false;
            // An all-gather of one byte serves as a barrier.
            kanga::Bootstrap{exchange, context, comm->size()}.all_gather(char(0));
            return true;
        });
        errors.report();
    });
}

const char *kanga_error(void) { return kanga::last_error().c_str(); }
