/* Convolutions through cuDNN. It takes one member at a time, whose convolution often has fewer
 * tiles than a GPU has multiprocessors, so the members are dealt to a few streams that run side by
 * side. */
#include "kernels/cuda/gpu.h"

#include <cudnn.h>
#include <stdio.h>
#include <stdlib.h>

/* Both choices are plain sums: the transform algorithms lose precision and spread NaNs. */
typedef struct {
    cudnnConvolutionFwdAlgo_t forward;
    cudnnConvolutionBwdDataAlgo_t data;
    cudnnConvolutionBwdFilterAlgo_t filter;
} algorithms;

/* Deterministic. */
static const algorithms usual = {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
                                 CUDNN_CONVOLUTION_BWD_DATA_ALGO_1,
                                 CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1};
/* With little or no workspace. The gradients add atomically, and so do not repeat exactly. */
static const algorithms frugal = {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM,
                                  CUDNN_CONVOLUTION_BWD_DATA_ALGO_0,
                                  CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0};

/* The three tensors of a convolution. Each operation computes one from the other two. */
typedef enum { INPUT, FILTERS, OUTPUT, TENSORS } tensor;

enum { LANES = 4, SCRATCH_ALIGNMENT = 256 };

typedef struct {
    cudaStream_t stream;
    cudnnHandle_t handle;
} lane;

struct qd_convolver {
    lane lanes[LANES];
    cudaEvent_t baton;
    cudnnTensorDescriptor_t input, output;
    cudnnFilterDescriptor_t filters;
    cudnnConvolutionDescriptor_t window;
    bool warned; /* that results may not repeat */
};

static bool check_dnn(qd_gpu *gpu, cudnnStatus_t status, const char *action)
{
    return status == CUDNN_STATUS_SUCCESS || qd_gpu_fail(gpu, action, cudnnGetErrorString(status));
}

static bool start_lane(qd_gpu *gpu, lane *l)
{
    cudnnHandle_t handle;
    if (!qd_gpu_create_stream(gpu, &l->stream) ||
        !check_dnn(gpu, cudnnCreate(&handle), "start cuDNN"))
        return false;
    l->handle = handle;
    return check_dnn(gpu, cudnnSetStream(l->handle, l->stream), "start cuDNN");
}

/* cuDNN is slow to start and large, and many runs never need it. */
static bool start_cudnn(qd_gpu *gpu)
{
    qd_convolver *c = gpu->convolver = qd_alloc(1, sizeof *c, &gpu->failure);
    const char *action = "start cuDNN";
    bool ok = c != NULL;
    for (int i = 0; ok && i < LANES; i++)
        ok = start_lane(gpu, &c->lanes[i]);
    return ok &&
           qd_gpu_check(gpu, cudaEventCreateWithFlags(&c->baton, cudaEventDisableTiming), action) &&
           check_dnn(gpu, cudnnCreateTensorDescriptor(&c->input), action) &&
           check_dnn(gpu, cudnnCreateTensorDescriptor(&c->output), action) &&
           check_dnn(gpu, cudnnCreateFilterDescriptor(&c->filters), action) &&
           check_dnn(gpu, cudnnCreateConvolutionDescriptor(&c->window), action);
}

void qd_gpu_convolver_free(qd_convolver *c)
{
    if (!c)
        return;
    if (c->window)
        cudnnDestroyConvolutionDescriptor(c->window);
    if (c->filters)
        cudnnDestroyFilterDescriptor(c->filters);
    if (c->output)
        cudnnDestroyTensorDescriptor(c->output);
    if (c->input)
        cudnnDestroyTensorDescriptor(c->input);
    if (c->baton)
        cudaEventDestroy(c->baton);
    for (int i = 0; i < LANES; i++) {
        if (c->lanes[i].handle)
            cudnnDestroy(c->lanes[i].handle);
        if (c->lanes[i].stream)
            cudaStreamDestroy(c->lanes[i].stream);
    }
    free(c);
}

static bool describe(qd_gpu *gpu, qd_conv_shape w)
{
    const qd_convolver *c = gpu->convolver;
    const cudnnTensorFormat_t layout = CUDNN_TENSOR_NCHW;
    const cudnnDataType_t type = CUDNN_DATA_FLOAT;
    cudnnStatus_t status =
        cudnnSetTensor4dDescriptor(c->input, layout, type, w.rows, w.channels, w.height, w.width);
    if (status == CUDNN_STATUS_SUCCESS)
        status = cudnnSetTensor4dDescriptor(c->output, layout, type, w.rows, w.out_channels,
                                            w.out_height, w.out_width);
    if (status == CUDNN_STATUS_SUCCESS)
        status = cudnnSetFilter4dDescriptor(c->filters, type, layout, w.out_channels, w.channels,
                                            w.kernel, w.kernel);
    if (status == CUDNN_STATUS_SUCCESS)
        status = cudnnSetConvolution2dDescriptor(c->window, w.padding, w.padding, w.stride,
                                                 w.stride, 1, 1, CUDNN_CROSS_CORRELATION, type);
    if (status == CUDNN_STATUS_SUCCESS) /* cuDNN's default permits TF32 */
        status =
            cudnnSetConvolutionMathType(c->window, gpu->tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH);
    return check_dnn(gpu, status, "describe a convolution");
}

static cudnnStatus_t size_workspace(const qd_convolver *c, tensor result, const algorithms *how,
                                    size_t *bytes)
{
    cudnnHandle_t handle = c->lanes[0].handle;
    if (result == OUTPUT)
        return cudnnGetConvolutionForwardWorkspaceSize(handle, c->input, c->filters, c->window,
                                                       c->output, how->forward, bytes);
    if (result == INPUT)
        return cudnnGetConvolutionBackwardDataWorkspaceSize(handle, c->filters, c->output,
                                                            c->window, c->input, how->data, bytes);
    return cudnnGetConvolutionBackwardFilterWorkspaceSize(handle, c->input, c->output, c->window,
                                                          c->filters, how->filter, bytes);
}

static cudnnStatus_t compute(const qd_convolver *c, cudnnHandle_t handle, tensor result,
                             const algorithms *how, void *const at[TENSORS], void *workspace,
                             size_t bytes)
{
    static const float one = 1, zero = 0;
    if (result == OUTPUT)
        return cudnnConvolutionForward(handle, &one, c->input, at[INPUT], c->filters, at[FILTERS],
                                       c->window, how->forward, workspace, bytes, &zero, c->output,
                                       at[OUTPUT]);
    if (result == INPUT)
        return cudnnConvolutionBackwardData(handle, &one, c->filters, at[FILTERS], c->output,
                                            at[OUTPUT], c->window, how->data, workspace, bytes,
                                            &zero, c->input, at[INPUT]);
    return cudnnConvolutionBackwardFilter(handle, &one, c->input, at[INPUT], c->output, at[OUTPUT],
                                          c->window, how->filter, workspace, bytes, &zero,
                                          c->filters, at[FILTERS]);
}

/* One operation, for every member. */
typedef struct {
    tensor result;
    qd_span spans[TENSORS];
    size_t words[TENSORS];
    const algorithms *how;
    /* A lane's scratch memory holds the workspace. cuDNN's kernels may load 16 bytes at a time, so
     * a tensor that is not aligned to that takes a detour through a place behind it. */
    size_t workspace_bytes, detours[TENSORS], lane_bytes;
} task;

static size_t aligned(size_t bytes)
{
    return (bytes + SCRATCH_ALIGNMENT - 1) / SCRATCH_ALIGNMENT * SCRATCH_ALIGNMENT;
}

/* cuDNN may refuse an algorithm for a shape, or want any amount of workspace for it. The choice
 * depends on the shape alone, so a recording makes the same one as the run before it. */
static bool choose_algorithm(qd_gpu *gpu, task *t)
{
    qd_convolver *c = gpu->convolver;
    t->how = &usual;
    cudnnStatus_t status = size_workspace(c, t->result, t->how, &t->workspace_bytes);
    if (status == CUDNN_STATUS_SUCCESS
            ? t->workspace_bytes > gpu->held_back_bytes / 2
            : CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) {
        t->how = &frugal;
        status = size_workspace(c, t->result, t->how, &t->workspace_bytes);
        if (t->result != OUTPUT && !c->warned)
            fprintf(stderr,
                    "warning: cuda:%d: cuDNN's deterministic algorithm refuses a convolution or "
                    "needs too much memory for it, so results will not repeat exactly\n",
                    gpu->index);
        c->warned |= t->result != OUTPUT;
    }
    return check_dnn(gpu, status, "plan a convolution");
}

static bool plan(qd_gpu *gpu, task *t, qd_conv_shape w)
{
    if (!(gpu->convolver || start_cudnn(gpu)) || !describe(gpu, w) || !choose_algorithm(gpu, t))
        return false;
    t->words[INPUT] = (size_t)w.rows * w.channels * w.height * w.width;
    t->words[FILTERS] = (size_t)w.out_channels * w.channels * w.kernel * w.kernel;
    t->words[OUTPUT] = (size_t)w.rows * w.out_channels * w.out_height * w.out_width;
    t->lane_bytes = aligned(QD_MAX(t->workspace_bytes, 1));
    for (tensor i = INPUT; i < TENSORS; i++) {
        t->detours[i] = t->lane_bytes;
        if ((t->spans[i].offset | t->spans[i].stride) % 4)
            t->lane_bytes += aligned(4 * t->words[i]);
    }
    return true;
}

static bool copy(qd_gpu *gpu, lane l, void *dst, const void *src, size_t words)
{
    return dst == src ||
           qd_gpu_check(gpu,
                        cudaMemcpyAsync(dst, src, 4 * words, cudaMemcpyDeviceToDevice, l.stream),
                        "align a tensor");
}

static bool convolve_member(qd_gpu *gpu, const task *t, int member, lane l, char *scratch)
{
    void *home[TENSORS], *at[TENSORS];
    for (tensor i = INPUT; i < TENSORS; i++) {
        qd_span span = qd_span_from(t->spans[i], member);
        home[i] = qd_gpu_address(span, 1, t->words[i]);
        at[i] = span.offset % 4 ? scratch + t->detours[i] : home[i];
        if (i != t->result && !copy(gpu, l, at[i], home[i], t->words[i]))
            return false;
    }
    return check_dnn(gpu,
                     compute(gpu->convolver, l.handle, t->result, t->how, at, scratch,
                             t->workspace_bytes),
                     "convolve") &&
           copy(gpu, l, home[t->result], at[t->result], t->words[t->result]);
}

/* In a recording, this is also how a lane enters and leaves the graph. */
static void hand_over(qd_gpu *gpu, cudaStream_t from, cudaStream_t to)
{
    qd_gpu_check(gpu, cudaEventRecord(gpu->convolver->baton, from), "order its streams");
    qd_gpu_check(gpu, cudaStreamWaitEvent(to, gpu->convolver->baton, 0), "order its streams");
}

static void convolve(qd_backend *backend, int members, tensor result, qd_span input,
                     qd_span filters, qd_span output, qd_conv_shape w)
{
    qd_gpu *gpu = qd_gpu_enter(backend);
    task t = {result, {[INPUT] = input, [FILTERS] = filters, [OUTPUT] = output}};
    if (!gpu || !plan(gpu, &t, w))
        return;
    /* Convolutions too large for this share of the memory fill the GPU on their own. */
    size_t affordable = QD_MAX(gpu->held_back_bytes / 4 / t.lane_bytes, 1);
    int count = (int)QD_MIN(affordable, (size_t)QD_MIN(members, LANES));
    char *scratch = qd_gpu_scratch(backend, count * t.lane_bytes);
    if (!scratch)
        return;
    const lane *lanes = gpu->convolver->lanes;
    for (int i = 0; i < count; i++)
        hand_over(gpu, gpu->stream, lanes[i].stream);
    for (int i = 0; i < members; i++)
        if (!convolve_member(gpu, &t, i, lanes[i % count], scratch + i % count * t.lane_bytes))
            break;
    for (int i = 0; i < count; i++)
        hand_over(gpu, lanes[i].stream, gpu->stream);
}

void qd_gpu_conv(qd_backend *backend, int members, qd_span y, qd_span x, qd_span filters,
                 qd_conv_shape window)
{
    convolve(backend, members, OUTPUT, x, filters, y, window);
}

void qd_gpu_conv_dx(qd_backend *backend, int members, qd_span dx, qd_span dy, qd_span filters,
                    qd_conv_shape window)
{
    convolve(backend, members, INPUT, dx, filters, dy, window);
}

void qd_gpu_conv_dw(qd_backend *backend, int members, qd_span dfilters, qd_span dy, qd_span x,
                    qd_conv_shape window)
{
    convolve(backend, members, FILTERS, x, dfilters, dy, window);
}
