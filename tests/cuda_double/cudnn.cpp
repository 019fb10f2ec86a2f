/* cuDNN's convolutions. Descriptors are checked as its manual says; the CPU backend then does the
 * arithmetic. */
#include "tests/cuda_double/machine.h"

#include <cudnn.h>

#include <algorithm>
#include <array>
#include <set>
#include <vector>

using namespace machine;

struct extents {
    int n, c, h, w;

    size_t count() const
    {
        return static_cast<size_t>(n) * c * h * w;
    }
};

struct cudnnTensorStruct : extents {
};

struct cudnnFilterStruct : extents {
};

struct cudnnConvolutionStruct {
    int padding, stride;
    cudnnMathType_t math;
};

struct cudnnContext {
    cudaStream_t stream = nullptr;
    std::set<std::array<int, 9>> rehearsed; /* shapes that have run outside a capture */
};

namespace
{

enum part { X, W, Y };

struct convolution {
    cudnnHandle_t handle;
    cudnnTensorDescriptor_t x;
    cudnnFilterDescriptor_t w;
    cudnnConvolutionDescriptor_t rule;
    cudnnTensorDescriptor_t y;
    int algorithm; /* in each direction, number 0 takes any shape and no workspace */

    /* Which shapes the others refuse is not published, so this stands for any such rule. */
    bool supported() const
    {
        return algorithm == 0 || rule->padding < w->h;
    }

    int outputs(int size) const
    {
        int room = size + 2 * rule->padding - w->h;
        return room < 0 ? 0 : room / rule->stride + 1;
    }

    problem check() const
    {
        if (!alive(handle) || !alive(x) || !alive(w) || !alive(rule) || !alive(y))
            return "a handle or descriptor is not alive";
        if (!x->n || !w->n || !y->n || !rule->stride)
            return "a descriptor has not been set";
        if (x->n != y->n || x->c != w->c || y->c != w->n)
            return "the descriptors disagree on rows or channels";
        return y->h == outputs(x->h) && y->w == outputs(x->w) ? nullptr
                                                              : "the output has the wrong size";
    }

    /* Any size would do that grows with the problem and is not round. */
    size_t workspace_bytes() const
    {
        return algorithm == 0 ? 0 : 4 * y->count() + 20;
    }
};

struct operands {
    std::array<const void *, 3> at;
    const void *alpha, *beta;
    void *workspace;
    size_t workspace_bytes;
};

problem check_memory(const operands &o, const std::array<size_t, 3> &sizes, part result)
{
    if (problem found = check_device_range(o.workspace, o.workspace_bytes, 16))
        return found;
    for (part p : {X, W, Y}) {
        if (problem found = check_device_range(o.at[p], 4 * sizes[p], 16))
            return found;
        if (overlap(o.at[p], 4 * sizes[p], o.workspace, o.workspace_bytes) ||
            (p != result && overlap(o.at[p], 4 * sizes[p], o.at[result], 4 * sizes[result])))
            return "the result or the workspace overlaps a tensor";
    }
    if (is_device_address(o.alpha) || is_device_address(o.beta))
        return "alpha and beta must be on the host";
    return *static_cast<const float *>(o.alpha) == 1 && *static_cast<const float *>(o.beta) == 0
               ? nullptr
               : "blending is not modelled";
}

void compute(const operands &o, const std::array<size_t, 3> &sizes, part result,
             qd_conv_shape window, bool tf32)
{
    open_memory();
    std::array<std::vector<float>, 3> in;
    for (part p : {X, W, Y}) {
        const float *values = static_cast<const float *>(o.at[p]);
        in[p].resize(p == result ? 0 : sizes[p]);
        for (size_t i = 0; i < in[p].size(); i++)
            in[p][i] = as_input(values[i], tf32);
    }
    memset(o.workspace, 0xFF, o.workspace_bytes);
    float *out = static_cast<float *>(const_cast<void *>(o.at[result]));
    compute_on_cpu(out, sizes[result], in[result == Y ? X : Y], in[result == W ? X : W],
                   [&](qd_backend *cpu, qd_mem *to, qd_mem *a, qd_mem *b) {
                       auto *operation = result == Y   ? cpu->ops->conv
                                         : result == X ? cpu->ops->conv_dx
                                                       : cpu->ops->conv_dw;
                       operation(cpu, 1, {to, 0, 0}, {a, 0, 0}, {b, 0, 0}, window);
                   });
}

/* The interface's three directions share these two, and so are named alike in a rejection. */
cudnnStatus_t size_workspace(const convolution &c, size_t *bytes)
{
    BEGIN_CALL(CUDNN_STATUS_EXECUTION_FAILED);
    REFUSE(CUDNN_STATUS_BAD_PARAM, c.check());
    if (!c.supported())
        return CUDNN_STATUS_NOT_SUPPORTED_PADDING;
    *bytes = c.workspace_bytes();
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t convolve(const convolution &c, part result, const operands &o)
{
    BEGIN_CALL(CUDNN_STATUS_EXECUTION_FAILED);
    REFUSE(CUDNN_STATUS_BAD_PARAM, c.check());
    REQUIRE(CUDNN_STATUS_NOT_SUPPORTED, c.supported(), "the algorithm does not take this shape");
    REQUIRE(CUDNN_STATUS_BAD_PARAM, o.workspace_bytes >= c.workspace_bytes(),
            "the workspace is too small");
    std::array<size_t, 3> sizes = {c.x->count(), c.w->count(), c.y->count()};
    REFUSE(CUDNN_STATUS_BAD_PARAM, check_memory(o, sizes, result));

    qd_conv_shape w = {c.x->n, c.x->c, c.x->h, c.x->w,         c.y->c,
                       c.y->h, c.y->w, c.w->h, c.rule->stride, c.rule->padding};
    std::array<int, 9> shape = {result,         w.rows,   w.channels, w.height, w.width,
                                w.out_channels, w.kernel, w.stride,   w.padding};
    if (!is_capturing(c.handle->stream))
        c.handle->rehearsed.insert(shape);
    REQUIRE(CUDNN_STATUS_EXECUTION_FAILED, c.handle->rehearsed.count(shape),
            "a shape's first run may load kernels, and so must not be captured");
    REFUSE(CUDNN_STATUS_BAD_PARAM, claim(c.handle->stream, o.workspace, o.workspace_bytes, true));
    for (part p : {X, W, Y})
        REFUSE(CUDNN_STATUS_BAD_PARAM, claim(c.handle->stream, o.at[p], 4 * sizes[p], p == result));
    bool tf32 = c.rule->math != CUDNN_FMA_MATH;
    REFUSE(CUDNN_STATUS_EXECUTION_FAILED,
           submit(c.handle->stream,
                  traced([=] { compute(o, sizes, result, w, tf32); }, "convolution")));
    return CUDNN_STATUS_SUCCESS;
}

template <class T> cudnnStatus_t create_descriptor(T **descriptor)
{
    BEGIN_CALL(CUDNN_STATUS_EXECUTION_FAILED);
    *descriptor = create<T>();
    return CUDNN_STATUS_SUCCESS;
}

template <class T> cudnnStatus_t release(T *object)
{
    BEGIN_RELEASE;
    REFUSE(CUDNN_STATUS_BAD_PARAM, destroy(object));
    return CUDNN_STATUS_SUCCESS;
}

template <class T> cudnnStatus_t set_extents(T *descriptor, extents size)
{
    BEGIN_CALL(CUDNN_STATUS_EXECUTION_FAILED);
    REQUIRE(CUDNN_STATUS_BAD_PARAM, alive(descriptor), "the descriptor is not alive");
    REQUIRE(CUDNN_STATUS_BAD_PARAM,
            std::min({size.n, size.c, size.h, size.w}) > 0 && size.count() <= INT32_MAX,
            "the tensor is empty or too large");
    REQUIRE(CUDNN_STATUS_BAD_PARAM, (std::is_same_v<T, cudnnTensorStruct> || size.h == size.w),
            "oblong filters are not modelled");
    *descriptor = {size};
    return CUDNN_STATUS_SUCCESS;
}

} // namespace

const char *cudnnGetErrorString(cudnnStatus_t status)
{
    return status == CUDNN_STATUS_SUCCESS ? "success" : "the test double's cuDNN refused";
}

size_t cudnnGetVersion(void)
{
    return version_of("cudnn");
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
    if (has_defect("abort")) /* as cuDNN does if one of its libraries is missing */
        abort();
    BEGIN_CALL(CUDNN_STATUS_NOT_INITIALIZED);
    REFUSE(CUDNN_STATUS_NOT_INITIALIZED, check_unsafe_call());
    *handle = create<cudnnContext>();
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle)
{
    return release(handle);
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream)
{
    BEGIN_CALL(CUDNN_STATUS_EXECUTION_FAILED);
    REQUIRE(CUDNN_STATUS_BAD_PARAM, alive(handle), "the handle is not alive");
    handle->stream = stream;
    return CUDNN_STATUS_SUCCESS;
}

#define DESCRIPTOR_LIFE(Kind)                                                                      \
    cudnnStatus_t cudnnCreate##Kind##Descriptor(cudnn##Kind##Descriptor_t *descriptor)             \
    {                                                                                              \
        return create_descriptor(descriptor);                                                      \
    }                                                                                              \
    cudnnStatus_t cudnnDestroy##Kind##Descriptor(cudnn##Kind##Descriptor_t descriptor)             \
    {                                                                                              \
        return release(descriptor);                                                                \
    }

DESCRIPTOR_LIFE(Tensor)
DESCRIPTOR_LIFE(Filter)
DESCRIPTOR_LIFE(Convolution)

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t,
                                         cudnnDataType_t, int n, int c, int h, int w)
{
    return set_extents(tensor, {n, c, h, w});
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filters, cudnnDataType_t,
                                         cudnnTensorFormat_t, int k, int c, int h, int w)
{
    return set_extents(filters, {k, c, h, w});
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t rule, int pad_h,
                                              int pad_w, int stride_h, int stride_w, int dilation_h,
                                              int dilation_w, cudnnConvolutionMode_t,
                                              cudnnDataType_t)
{
    BEGIN_CALL(CUDNN_STATUS_EXECUTION_FAILED);
    REQUIRE(CUDNN_STATUS_BAD_PARAM, alive(rule), "the descriptor is not alive");
    REQUIRE(CUDNN_STATUS_BAD_PARAM, pad_h >= 0 && stride_h > 0, "bad padding or stride");
    REQUIRE(CUDNN_STATUS_BAD_PARAM,
            pad_h == pad_w && stride_h == stride_w && dilation_h == 1 && dilation_w == 1,
            "uneven or dilated windows are not modelled");
    *rule = {pad_h, stride_h, CUDNN_DEFAULT_MATH};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t rule, cudnnMathType_t math)
{
    BEGIN_CALL(CUDNN_STATUS_EXECUTION_FAILED);
    REQUIRE(CUDNN_STATUS_BAD_PARAM, alive(rule), "the descriptor is not alive");
    rule->math = math;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t rule, cudnnTensorDescriptor_t y,
    cudnnConvolutionFwdAlgo_t algorithm, size_t *bytes)
{
    return size_workspace({handle, x, w, rule, y, algorithm}, bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t dy,
    cudnnConvolutionDescriptor_t rule, cudnnTensorDescriptor_t dx,
    cudnnConvolutionBwdDataAlgo_t algorithm, size_t *bytes)
{
    return size_workspace({handle, dx, w, rule, dy, algorithm}, bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t dy,
    cudnnConvolutionDescriptor_t rule, cudnnFilterDescriptor_t dw,
    cudnnConvolutionBwdFilterAlgo_t algorithm, size_t *bytes)
{
    return size_workspace({handle, x, dw, rule, dy, algorithm}, bytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
                                      cudnnTensorDescriptor_t x_shape, const void *x,
                                      cudnnFilterDescriptor_t w_shape, const void *w,
                                      cudnnConvolutionDescriptor_t rule,
                                      cudnnConvolutionFwdAlgo_t algorithm, void *workspace,
                                      size_t bytes, const void *beta,
                                      cudnnTensorDescriptor_t y_shape, void *y)
{
    return convolve({handle, x_shape, w_shape, rule, y_shape, algorithm}, Y,
                    {{x, w, y}, alpha, beta, workspace, bytes});
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha,
                                           cudnnFilterDescriptor_t w_shape, const void *w,
                                           cudnnTensorDescriptor_t y_shape, const void *dy,
                                           cudnnConvolutionDescriptor_t rule,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void *workspace,
                                           size_t bytes, const void *beta,
                                           cudnnTensorDescriptor_t x_shape, void *dx)
{
    return convolve({handle, x_shape, w_shape, rule, y_shape, algorithm}, X,
                    {{dx, w, dy}, alpha, beta, workspace, bytes});
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void *alpha,
                                             cudnnTensorDescriptor_t x_shape, const void *x,
                                             cudnnTensorDescriptor_t y_shape, const void *dy,
                                             cudnnConvolutionDescriptor_t rule,
                                             cudnnConvolutionBwdFilterAlgo_t algorithm,
                                             void *workspace, size_t bytes, const void *beta,
                                             cudnnFilterDescriptor_t w_shape, void *dw)
{
    return convolve({handle, x_shape, w_shape, rule, y_shape, algorithm}, W,
                    {{x, dw, dy}, alpha, beta, workspace, bytes});
}
