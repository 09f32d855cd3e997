// ---- Errors. They are exceptions up to the edge of the API. ----

namespace kanga {

inline void append(std::string &text, std::string_view part) { text += part; }
inline void append(std::string &text, long long part) { text += std::to_string(part); }

template <class... Parts> std::string join(const Parts &...parts) {
    std::string text;
    (append(text, parts), ...);
    return text;
}

template <class... Parts> [[noreturn]] void throw_error(const Parts &...parts) {
    throw std::runtime_error(join(parts...));
}

// Returns the message of what `work` throws, or an empty string.
template <class Work> std::string error_of(Work work) {
    try {
        work();
        return "";
    } catch (const std::exception &error) {
        return error.what();
    }
}

inline void check(cudaError_t result, const char *call) {
    if (result == cudaSuccess) return;
    // The error is reported here, and should not surface again in the caller's own checks.
    cudaGetLastError();
    throw_error(call, ": ", cudaGetErrorString(result));
}

#if KANGA_NCCL
// A communicator that does not block may still be at work when a call returns.
inline void check(ncclResult_t result, const char *call) {
    if (result != ncclSuccess && result != ncclInProgress) throw_error(call, ": ", ncclGetErrorString(result));
}

// Closes the group even if a call in it fails.
template <class Calls> void in_nccl_group(Calls calls) {
    check(ncclGroupStart(), "ncclGroupStart");
    try {
        calls();
    } catch (...) {
        ncclGroupEnd();
        throw;
    }
    check(ncclGroupEnd(), "ncclGroupEnd");
}
#endif

#define KANGA_CALL(function, ...) kanga::check(function(__VA_ARGS__), #function)

// Runs what `enqueue` puts on a new stream, and waits for that alone. The device may also be running another
// communicator's kernel, which waits for a rank that is waiting for this one.
template <class Enqueue> void with_own_stream(Enqueue enqueue) {
    cudaStream_t stream;
    KANGA_CALL(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
    const std::string error = error_of([&] {
        enqueue(stream);
        KANGA_CALL(cudaStreamSynchronize, stream);
    });
    KANGA_CALL(cudaStreamDestroy, stream);
    if (!error.empty()) throw_error(error);
}

inline void synchronize_device() { check(cudaDeviceSynchronize(), "cudaDeviceSynchronize"); }

// A teardown goes on after an error, so that as much as possible is undone, and reports the first error at the end.
class FirstError {
    std::string message;

  public:
    // Returns whether `work` succeeded.
    template <class Work> bool attempt(Work work) {
        const std::string error = error_of(work);
        if (message.empty()) message = error;
        return error.empty();
    }

    void report() const {
        if (!message.empty()) throw_error(message);
    }
};

inline std::string &last_error() {
    static thread_local std::string error;
    return error;
}

// Turns an exception into a status, and keeps its message after `prefix`.
template <class Work> int status_of(const std::string_view prefix, Work work) {
    const std::string error = error_of(work);
    if (error.empty()) return 0;
    last_error() = prefix.empty() ? error : join(prefix, ": ", error);
    return 1;
}

}  // namespace kanga
