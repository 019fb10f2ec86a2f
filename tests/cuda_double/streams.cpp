/* Streams and graphs. Work runs only when its own stream is waited for. */
#include "tests/cuda_double/machine.h"

#include <memory>
#include <set>
#include <thread>
#include <utility>
#include <vector>

using namespace machine;

struct CUstream_st {
    int device = current_device;
    std::vector<work> queue, recording;
    std::thread::id capturer;
    cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
    bool spoiled = false;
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
    open_memory();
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

} // namespace

void machine::fault(problem reason)
{
    if (!first_fault)
        first_fault = reason;
}

bool machine::is_capturing(cudaStream_t stream)
{
    return capturing.count(stream) > 0;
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
    if (!is_capturing(stream)) {
        enqueue(stream, std::move(item));
        counts.launches++;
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
    capturing.erase(stream);
    std::vector<work> nodes = std::exchange(stream->recording, {});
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
