/* Streams and graphs. Work runs only when its own stream is waited for.
 *
 * Events are modelled for one use: a trunk forks into branches, and is idle until each has joined
 * it again. A branch's work passes to the trunk at the join, so without one it never runs. */
#include "tests/cuda_double/machine.h"

#include <memory>
#include <set>
#include <thread>
#include <utility>
#include <vector>

using namespace machine;

struct touch {
    cudaStream_t branch;
    const void *first;
    size_t bytes;
    bool writes;
};

struct CUstream_st {
    int device = current_device;
    std::vector<work> queue, recording;
    std::thread::id capturer;
    cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
    bool spoiled = false;
    long submissions = 0;
    cudaStream_t trunk = nullptr; /* while this is a branch, whose work waits in `recording` */
    std::set<cudaStream_t> branches;
    std::vector<touch> touches; /* of the branches, since the fork */
};

struct CUevent_st {
    cudaStream_t stream = nullptr;
    long submissions = 0;
};

struct CUgraph_st {
    std::vector<work> nodes;
};

struct CUgraphExec_st {
    std::shared_ptr<const std::vector<work>> nodes; /* queued launches share them */
};

namespace
{

std::set<cudaStream_t> capturing;
problem first_fault;

problem check_stream(cudaStream_t stream)
{
    if (!stream)
        return "the legacy stream is not modelled";
    if (!alive(stream))
        return "the stream is not alive";
    return stream->device == current_device ? nullptr : "the stream's device is not current";
}

problem drain(cudaStream_t stream)
{
    if (stream->queue.empty())
        return nullptr;
    for (const work &item : stream->queue)
        item();
    counts.pending -= static_cast<long>(stream->queue.size());
    stream->queue.clear();
    fault(close_memory());
    return std::exchange(first_fault, nullptr);
}

void enqueue(cudaStream_t stream, work item)
{
    stream->queue.push_back(std::move(item));
    counts.pending++;
}

problem fork_off(cudaStream_t trunk, cudaStream_t branch)
{
    if (trunk == branch || trunk->trunk || branch->trunk || !branch->branches.empty() ||
        !branch->queue.empty() || is_capturing(branch))
        return "only forks and their joins are modelled";
    branch->trunk = trunk;
    trunk->branches.insert(branch);
    return nullptr;
}

void join(cudaStream_t branch)
{
    cudaStream_t trunk = std::exchange(branch->trunk, nullptr);
    for (work &item : std::exchange(branch->recording, {})) {
        if (is_capturing(trunk))
            trunk->recording.push_back(std::move(item));
        else
            enqueue(trunk, std::move(item));
    }
    trunk->branches.erase(branch);
    if (trunk->branches.empty())
        trunk->touches.clear();
}

} // namespace

problem machine::claim(cudaStream_t stream, const void *first, size_t bytes, bool writes)
{
    if (!alive(stream) || !stream->trunk)
        return nullptr;
    for (const touch &other : stream->trunk->touches)
        if (other.branch != stream && (writes || other.writes) &&
            overlap(first, bytes, other.first, other.bytes))
            return "two streams race for the same memory";
    stream->trunk->touches.push_back({stream, first, bytes, writes});
    return nullptr;
}

void machine::fault(problem reason)
{
    if (!first_fault)
        first_fault = reason;
}

bool machine::is_capturing(cudaStream_t stream)
{
    return alive(stream) && capturing.count(stream->trunk ? stream->trunk : stream) > 0;
}

bool machine::another_thread_captures()
{
    for (cudaStream_t stream : capturing)
        if (stream->capturer != std::this_thread::get_id())
            return true;
    return false;
}

problem machine::check_unsafe_call()
{
    problem found = nullptr;
    for (cudaStream_t stream : capturing) {
        if (stream->mode == cudaStreamCaptureModeGlobal ||
            stream->capturer == std::this_thread::get_id()) {
            stream->spoiled = true;
            found = "not allowed during a capture";
        }
    }
    return found;
}

problem machine::submit(cudaStream_t stream, work item)
{
    if (problem found = check_stream(stream))
        return found;
    if (!stream->branches.empty())
        return "a branch has not joined";
    stream->submissions++;
    counts.launches += !is_capturing(stream);
    if (!is_capturing(stream) && !stream->trunk) {
        enqueue(stream, std::move(item));
        return nullptr;
    }
    stream->recording.push_back(std::move(item));
    return stream->spoiled ? "the capture is spoiled" : nullptr;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    BEGIN_CALL(cudaErrorUnknown);
    REQUIRE(cudaErrorInvalidValue, flags == cudaStreamNonBlocking,
            "blocking streams are not modelled");
    *stream = create<CUstream_st>();
    used_device = current_device;
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    BEGIN_RELEASE;
    REFUSE(cudaErrorInvalidResourceHandle, check_stream(stream));
    REQUIRE(cudaErrorIllegalState, !is_capturing(stream), "the stream is capturing");
    REQUIRE(cudaErrorIllegalState, !stream->trunk && stream->branches.empty(),
            "a branch has not joined");
    problem found = drain(stream);
    destroy(stream);
    REFUSE(cudaErrorLaunchFailure, found);
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    BEGIN_RELEASE; /* even a wait that fails leaves nothing running */
    REFUSE(cudaErrorInvalidResourceHandle, check_stream(stream));
    stream->spoiled |= is_capturing(stream);
    REQUIRE(cudaErrorStreamCaptureUnsupported, !is_capturing(stream), "the stream is capturing");
    REFUSE(cudaErrorStreamCaptureUnsupported, check_unsafe_call());
    counts.waits++;
    REFUSE(cudaErrorLaunchFailure, drain(stream));
    return this_call.ordered_to_fail() ? cudaErrorUnknown : cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    BEGIN_CALL(cudaErrorUnknown);
    REQUIRE(cudaErrorInvalidValue, flags == cudaEventDisableTiming, "timing is not modelled");
    *event = create<CUevent_st>();
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    BEGIN_RELEASE;
    REFUSE(cudaErrorInvalidResourceHandle, destroy(event));
    return cudaSuccess;
}

/* These two take effect even when a test orders them to fail, so that every branch can join. */
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    BEGIN_RELEASE;
    REQUIRE(cudaErrorInvalidResourceHandle, alive(event), "the event is not alive");
    REFUSE(cudaErrorInvalidResourceHandle, check_stream(stream));
    *event = {stream, stream->submissions};
    return this_call.ordered_to_fail() ? cudaErrorUnknown : cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    BEGIN_RELEASE;
    REFUSE(cudaErrorInvalidResourceHandle, check_stream(stream));
    REQUIRE(cudaErrorInvalidValue,
            flags == 0 && alive(event) && alive(event->stream) &&
                event->submissions == event->stream->submissions,
            "the event is not recorded after its stream's last work");
    if (event->stream->trunk == stream)
        join(event->stream);
    else
        REFUSE(cudaErrorInvalidValue, fork_off(event->stream, stream));
    return this_call.ordered_to_fail() ? cudaErrorUnknown : cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode)
{
    BEGIN_CALL(cudaErrorUnknown);
    REFUSE(cudaErrorInvalidResourceHandle, check_stream(stream));
    REQUIRE(cudaErrorIllegalState, capturing.insert(stream).second, "the stream is capturing");
    stream->capturer = std::this_thread::get_id();
    stream->mode = mode;
    stream->spoiled = false;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    BEGIN_RELEASE; /* even an end that fails ends the capture */
    *graph = nullptr;
    REQUIRE(cudaErrorIllegalState, is_capturing(stream), "the stream is not capturing");
    REQUIRE(cudaErrorStreamCaptureWrongThread, stream->capturer == std::this_thread::get_id(),
            "another thread began the capture");
    bool joined = stream->branches.empty();
    while (!stream->branches.empty())
        join(*stream->branches.begin());
    capturing.erase(stream);
    std::vector<work> nodes = std::exchange(stream->recording, {});
    REQUIRE(cudaErrorStreamCaptureUnjoined, joined, "a branch has not joined");
    REQUIRE(cudaErrorStreamCaptureInvalidated, !stream->spoiled, "the capture is spoiled");
    if (this_call.ordered_to_fail())
        return cudaErrorUnknown;
    *graph = create<CUgraph_st>();
    (*graph)->nodes = std::move(nodes);
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    BEGIN_RELEASE;
    REFUSE(cudaErrorInvalidValue, destroy(graph));
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph,
                                 unsigned long long flags)
{
    BEGIN_CALL(cudaErrorUnknown);
    REQUIRE(cudaErrorInvalidValue, alive(graph), "the graph is not alive");
    REQUIRE(cudaErrorInvalidValue, flags == 0, "flags are not modelled");
    *executable = create<CUgraphExec_st>();
    (*executable)->nodes = std::make_shared<const std::vector<work>>(graph->nodes);
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream)
{
    BEGIN_CALL(cudaErrorUnknown);
    REQUIRE(cudaErrorInvalidValue, alive(executable), "the graph is not alive");
    REFUSE(cudaErrorInvalidResourceHandle, check_stream(stream));
    REQUIRE(cudaErrorStreamCaptureUnsupported, !is_capturing(stream), "the stream is capturing");
    enqueue(stream, [nodes = executable->nodes] {
        for (const work &node : *nodes)
            node();
    });
    counts.graph_launches++;
    counts.graph_nodes += static_cast<long>(executable->nodes->size());
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable)
{
    BEGIN_RELEASE;
    REFUSE(cudaErrorInvalidValue, destroy(executable));
    return cudaSuccess;
}
