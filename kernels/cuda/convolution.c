/* Convolutions through cuDNN, one member at a time. */
#include "kernels/cuda/gpu.h"

#include <cudnn.h>
#include <stdlib.h>

/* Deterministic, and plain sums: the transform algorithms lose precision and spread NaNs. */
#define FORWARD_ALGORITHM CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM
#define DATA_ALGORITHM CUDNN_CONVOLUTION_BWD_DATA_ALGO_1
#define FILTER_ALGORITHM CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1

/* The three tensors of a convolution. Each operation computes one from the other two. */
typedef enum { INPUT, FILTERS, OUTPUT, TENSORS } tensor;

struct qd_convolver {
    cudnnHandle_t handle;
    cudnnTensorDescriptor_t input, output;
    cudnnFilterDescriptor_t filters;
    cudnnConvolutionDescriptor_t window;
    /* The last is in use. Graphs hold the addresses of earlier ones, so those stay too; each is at
     * least twice the one before, which bounds both their number and the waste. */
    void *scratch[64];
    int scratch_count;
    size_t scratch_bytes;
};

static bool check_dnn(qd_gpu *gpu, cudnnStatus_t status, const char *action)
{
    return status == CUDNN_STATUS_SUCCESS || qd_gpu_fail(gpu, action, cudnnGetErrorString(status));
}

/* cuDNN is slow to start and large, and many runs never need it. */
static bool start_cudnn(qd_gpu *gpu)
{
    qd_convolver *c = gpu->convolver = qd_alloc(1, sizeof *c, &gpu->failure);
    const char *action = "start cuDNN";
    cudnnHandle_t handle;
    if (!c || !check_dnn(gpu, cudnnCreate(&handle), action))
        return false;
    c->handle = handle;
    return check_dnn(gpu, cudnnSetStream(c->handle, gpu->stream), action) &&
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
    if (c->handle)
        cudnnDestroy(c->handle);
    for (int i = 0; i < c->scratch_count; i++)
        cudaFree(c->scratch[i]);
    free(c);
}

static bool describe(qd_gpu *gpu, qd_window w)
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

static cudnnStatus_t size_workspace(const qd_convolver *c, tensor result, size_t *bytes)
{
    if (result == OUTPUT)
        return cudnnGetConvolutionForwardWorkspaceSize(c->handle, c->input, c->filters, c->window,
                                                       c->output, FORWARD_ALGORITHM, bytes);
    if (result == INPUT)
        return cudnnGetConvolutionBackwardDataWorkspaceSize(
            c->handle, c->filters, c->output, c->window, c->input, DATA_ALGORITHM, bytes);
    return cudnnGetConvolutionBackwardFilterWorkspaceSize(c->handle, c->input, c->output, c->window,
                                                          c->filters, FILTER_ALGORITHM, bytes);
}

static cudnnStatus_t compute(const qd_convolver *c, tensor result, void *const at[TENSORS],
                             void *workspace, size_t bytes)
{
    static const float one = 1, zero = 0;
    if (result == OUTPUT)
        return cudnnConvolutionForward(c->handle, &one, c->input, at[INPUT], c->filters,
                                       at[FILTERS], c->window, FORWARD_ALGORITHM, workspace, bytes,
                                       &zero, c->output, at[OUTPUT]);
    if (result == INPUT)
        return cudnnConvolutionBackwardData(c->handle, &one, c->filters, at[FILTERS], c->output,
                                            at[OUTPUT], c->window, DATA_ALGORITHM, workspace, bytes,
                                            &zero, c->input, at[INPUT]);
    return cudnnConvolutionBackwardFilter(c->handle, &one, c->input, at[INPUT], c->output,
                                          at[OUTPUT], c->window, FILTER_ALGORITHM, workspace, bytes,
                                          &zero, c->filters, at[FILTERS]);
}

static char *scratch_of(qd_gpu *gpu, size_t bytes)
{
    qd_convolver *c = gpu->convolver;
    if (c->scratch_count == 0 || bytes > c->scratch_bytes) {
        size_t grown = QD_MAX(QD_MAX(bytes, 2 * c->scratch_bytes), 4096);
        if (!qd_gpu_check(gpu, cudaMalloc(&c->scratch[c->scratch_count], grown),
                          "allocate a convolution's workspace"))
            return NULL;
        c->scratch_count++;
        c->scratch_bytes = grown;
    }
    return c->scratch[c->scratch_count - 1];
}

static bool copy(qd_gpu *gpu, void *dst, const void *src, size_t words)
{
    return dst == src ||
           qd_gpu_check(gpu,
                        cudaMemcpyAsync(dst, src, 4 * words, cudaMemcpyDeviceToDevice, gpu->stream),
                        "align a tensor");
}

/* cuDNN's kernels may load 16 bytes at a time, so a tensor that is not aligned to that takes a
 * detour through the scratch memory, behind the workspace. */
static bool convolve_member(qd_gpu *gpu, tensor result, const qd_span spans[TENSORS],
                            const size_t words[TENSORS], size_t workspace_bytes)
{
    size_t detour[TENSORS], bytes = workspace_bytes;
    for (tensor t = INPUT; t < TENSORS; t++) {
        detour[t] = (bytes + 255) / 256 * 256;
        if (spans[t].offset % 4)
            bytes = detour[t] + 4 * words[t];
    }
    char *scratch = scratch_of(gpu, bytes);
    if (!scratch)
        return false;
    void *home[TENSORS], *at[TENSORS];
    for (tensor t = INPUT; t < TENSORS; t++) {
        home[t] = qd_gpu_address(spans[t], 1, words[t]);
        at[t] = spans[t].offset % 4 ? scratch + detour[t] : home[t];
        if (t != result && !copy(gpu, at[t], home[t], words[t]))
            return false;
    }
    return check_dnn(gpu, compute(gpu->convolver, result, at, scratch, workspace_bytes),
                     "convolve") &&
           copy(gpu, home[result], at[result], words[result]);
}

static void convolve(qd_backend *backend, int members, tensor result, qd_span input,
                     qd_span filters, qd_span output, qd_window w)
{
    qd_gpu *gpu = qd_gpu_enter(backend);
    size_t workspace_bytes = 0;
    bool ok = gpu && (gpu->convolver || start_cudnn(gpu)) && describe(gpu, w) &&
              check_dnn(gpu, size_workspace(gpu->convolver, result, &workspace_bytes),
                        "plan a convolution");
    const size_t words[TENSORS] = {
        [INPUT] = (size_t)w.rows * w.channels * w.height * w.width,
        [FILTERS] = (size_t)w.out_channels * w.channels * w.kernel * w.kernel,
        [OUTPUT] = (size_t)w.rows * w.out_channels * w.out_height * w.out_width,
    };
    for (int i = 0; ok && i < members; i++) {
        const qd_span spans[TENSORS] = {qd_span_from(input, i), qd_span_from(filters, i),
                                        qd_span_from(output, i)};
        ok = convolve_member(gpu, result, spans, words, workspace_bytes);
    }
}

void qd_gpu_convolve(qd_backend *backend, int members, qd_span y, qd_span x, qd_span filters,
                     qd_window window)
{
    convolve(backend, members, OUTPUT, x, filters, y, window);
}

void qd_gpu_convolve_backward(qd_backend *backend, int members, qd_span dx, qd_span dy,
                              qd_span filters, qd_window window)
{
    convolve(backend, members, INPUT, dx, filters, dy, window);
}

void qd_gpu_convolve_filter_gradient(qd_backend *backend, int members, qd_span dfilters, qd_span dy,
                                     qd_span x, qd_window window)
{
    convolve(backend, members, FILTERS, x, dfilters, dy, window);
}
