/* `replay` as a CUDA graph. The first call runs the body directly, so that cuBLAS and cuDNN load
 * their kernels and workspaces reach their size, none of which may happen in a recording. The
 * second call records it, and from then on the graph is launched. */
#include "kernels/cuda/gpu.h"

#include <stdio.h>
#include <stdlib.h>

struct qd_recording {
    bool recording_tried;
    cudaGraphExec_t executable; /* NULL until recorded, or if that failed */
};

static void run_body(qd_gpu *gpu, void (*body)(void *), void *context)
{
    assert(!gpu->in_body);
    gpu->in_body = true;
    body(context);
    gpu->in_body = false;
}

static cudaGraph_t record(qd_gpu *gpu, void (*body)(void *), void *context)
{
    cudaGraph_t graph = NULL;
    pthread_mutex_lock(&gpu->peek_lock);
    if (qd_gpu_check(gpu, cudaStreamBeginCapture(gpu->stream, cudaStreamCaptureModeThreadLocal),
                     "begin a graph")) {
        run_body(gpu, body, context);
        qd_gpu_check(gpu, cudaStreamEndCapture(gpu->stream, &graph), "end a graph");
    }
    pthread_mutex_unlock(&gpu->peek_lock);
    return graph;
}

/* Recording runs nothing, so a failure here spoils nothing. A fault of the GPU itself persists,
 * and so is reported by the next call. */
static cudaGraphExec_t compile(qd_gpu *gpu, void (*body)(void *), void *context)
{
    cudaGraphExec_t executable = NULL;
    cudaGraph_t graph = record(gpu, body, context);
    if (gpu->failure.code == QD_OK)
        qd_gpu_check(gpu, cudaGraphInstantiate(&executable, graph, 0), "instantiate a graph");
    if (graph)
        cudaGraphDestroy(graph);
    if (gpu->failure.code == QD_OK)
        return executable;
    fprintf(stderr, "warning: %s; going on without this CUDA graph, which is slower\n",
            gpu->failure.message);
    gpu->failure.code = QD_OK;
    cudaGetLastError();
    return NULL;
}

void qd_gpu_replay(qd_backend *backend, qd_recording **graph, void (*body)(void *), void *context)
{
    qd_gpu *gpu = qd_gpu_enter(backend);
    if (!gpu)
        return;
    if (!*graph) {
        *graph = qd_alloc(1, sizeof **graph, &gpu->failure);
    } else if (!(*graph)->recording_tried) {
        (*graph)->recording_tried = true;
        (*graph)->executable = compile(gpu, body, context);
    }
    if (*graph && (*graph)->executable)
        qd_gpu_check(gpu, cudaGraphLaunch((*graph)->executable, gpu->stream), "launch a graph");
    else
        run_body(gpu, body, context);
}

void qd_gpu_recording_free(qd_backend *backend, qd_recording *graph)
{
    if (graph && graph->executable) {
        /* CUDA lets launches that are still queued finish first. */
        cudaSetDevice(((qd_gpu *)backend)->index);
        cudaGraphExecDestroy(graph->executable);
    }
    free(graph);
}
