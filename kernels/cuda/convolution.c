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
    char *scratch = qd_gpu_scratch(&gpu->base, bytes);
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

/* A window that covers the whole image makes a dense layer, as at both ends of a DCGAN. That is one
 * batched product, where cuDNN would take a poorly filled launch for each member. */
static bool is_dense(qd_window w)
{
    return w.kernel == w.height && w.kernel == w.width && w.padding == 0;
}

static int taps_of(qd_window w)
{
    return w.channels * w.kernel * w.kernel;
}

void qd_gpu_convolve(qd_backend *backend, int members, qd_span y, qd_span x, qd_span filters,
                     qd_window w)
{
    if (is_dense(w))
        qd_gpu_product(backend, members, y, x, filters,
                       (qd_product){w.rows, w.out_channels, taps_of(w), .transpose_b = true});
    else
        convolve(backend, members, OUTPUT, x, filters, y, w);
}

void qd_gpu_convolve_backward(qd_backend *backend, int members, qd_span dx, qd_span dy,
                              qd_span filters, qd_window w)
{
    if (is_dense(w))
        qd_gpu_product(backend, members, dx, dy, filters,
                       (qd_product){.m = w.rows, .n = taps_of(w), .k = w.out_channels});
    else
        convolve(backend, members, INPUT, dx, filters, dy, w);
}

void qd_gpu_convolve_filter_gradient(qd_backend *backend, int members, qd_span dfilters, qd_span dy,
                                     qd_span x, qd_window w)
{
    if (is_dense(w))
        qd_gpu_product(backend, members, dfilters, dy, x,
                       (qd_product){w.out_channels, taps_of(w), w.rows, .transpose_a = true});
    else
        convolve(backend, members, FILTERS, x, dfilters, dy, w);
}
