// Events, and the graphs that capture streams which events join. They refuse what the real ones are documented to.

enum { cudaEventDisableTiming = 2, cudaEventRecordExternal = 1, cudaEventWaitExternal = 1 };

namespace emulator {

// This is one recording of an event.
struct Mark {
    bool is_reached = false;
    double microseconds = 0;
};

struct Event {
    int device = current_device();
    bool has_timing = false;
    std::shared_ptr<Mark> mark;
    // These are set if it was last recorded in a capture. The graph has an event of its own that stands for it.
    Graph *capture = nullptr;
    std::shared_ptr<Event> in_graph;
    Stream *recorder = nullptr;
    size_t calls_before = 0;

    void record(Stream &stream) {
        mark = std::make_shared<Mark>();
        stream.enqueue_call([mark = mark](Stream &runner) {
            release(mark.get());
            const IgnoreRaces guard;
            *mark = {true, runner.microseconds};
            scheduler.wake(mark.get());
        });
    }

    // A stream does not wait for an event that has never been recorded.
    void delay(Stream &stream) const {
        if (!mark) return;
        stream.enqueue_call([mark = mark](Stream &) {
            const IgnoreRaces guard;
            scheduler.park_until(mark.get(), [&] { return mark->is_reached; });
            acquire(mark.get());
        });
    }

    bool covers_all_of_its_recorder() const {
        const auto is_recorders = [&](const auto &call) { return call.first == recorder; };
        return std::none_of(capture->calls.begin() + calls_before + 1, capture->calls.end(), is_recorders);
    }
};

}  // namespace emulator

struct CUevent_st {
    // A graph may outlive the handle.
    std::shared_ptr<emulator::Event> state = std::make_shared<emulator::Event>();
};
using cudaEvent_t = CUevent_st *;

namespace emulator {
// As with memory on a device, an event that a failed teardown leaves behind is no leak of the host's.
inline std::set<cudaEvent_t> &events = *new std::set<cudaEvent_t>;
}  // namespace emulator

inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    return emulator::call([&] {
        *event = *emulator::events.insert(new CUevent_st).first;
        (*event)->state->has_timing = !(flags & cudaEventDisableTiming);
    });
}

inline cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return emulator::call([&] {
        if (emulator::events.erase(event) == 0) return cudaErrorInvalidResourceHandle;
        delete event;
        return cudaSuccess;
    });
}

inline cudaError_t cudaEventRecordWithFlags(cudaEvent_t handle, cudaStream_t stream, unsigned flags) {
    using namespace emulator;
    return call([&] {
        std::shared_ptr<Event> event = handle->state;
        if (event->device != stream->device) return cudaErrorInvalidResourceHandle;
        if (flags == cudaEventRecordExternal && !stream->capture) return cudaErrorInvalidValue;
        if (flags != cudaEventRecordExternal) event->capture = stream->capture;
        if (flags != cudaEventRecordExternal && stream->capture) {
            event->recorder = stream;
            event->calls_before = stream->capture->calls.size();
            event = event->in_graph = std::make_shared<Event>();
        }
        stream->call_or_capture([event](Stream &runner) { event->record(runner); });
        return cudaSuccess;
    });
}

inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return cudaEventRecordWithFlags(event, stream, 0);
}

inline cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t handle, unsigned flags) {
    using namespace emulator;
    return call([&] {
        std::shared_ptr<Event> event = handle->state;
        if (flags == cudaEventWaitExternal) {
            if (!stream->capture || event->capture) return cudaErrorInvalidValue;
        } else if (event->capture) {
            const bool is_still_captured = event->recorder->capture == event->capture;
            if (!is_still_captured) return cudaErrorCapturedEvent;
            if (stream->capture && stream->capture != event->capture) return cudaErrorStreamCaptureIsolation;
            stream->capture = event->capture;
            if (event->covers_all_of_its_recorder() && event->recorder != stream) {
                stream->capture->unjoined.erase(event->recorder);
            }
            event = event->in_graph;
        } else if (stream->capture) {
            return cudaErrorStreamCaptureIsolation;
        }
        stream->call_or_capture([event](Stream &runner) { event->delay(runner); });
        return cudaSuccess;
    });
}

inline cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    return emulator::call([&] {
        for (const cudaEvent_t event : {start, end}) {
            if (!event->state->has_timing || !event->state->mark) return cudaErrorInvalidResourceHandle;
            if (!event->state->mark->is_reached) return cudaErrorNotReady;
        }
        *milliseconds = float(end->state->mark->microseconds - start->state->mark->microseconds) / 1000;
        return cudaSuccess;
    });
}

inline cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int) {
    static unsigned long long captures = 0;
    return emulator::call([&] { stream->capture = new emulator::Graph{++captures, stream, {}, {}}; });
}

inline cudaError_t cudaStreamEndCapture(cudaStream_t origin, cudaGraph_t *graph) {
    return emulator::call([&] {
        *graph = origin->capture;
        for (emulator::Stream *stream : emulator::machine.streams) {
            if (stream->capture == *graph) stream->capture = nullptr;
        }
        return (*graph)->unjoined.empty() ? cudaSuccess : cudaErrorStreamCaptureUnjoined;
    });
}

inline cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long) {
    return emulator::call([&] { *executable = new emulator::Graph(*graph); });
}

inline cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
    return emulator::call([&] {
        for (const auto &[captured_on, call] : graph->calls)
            call(captured_on == graph->origin ? *stream : *captured_on);
    });
}

inline cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    return emulator::call([&] { delete graph; });
}

inline cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return cudaGraphDestroy(graph); }
