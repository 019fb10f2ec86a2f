/* The kernel that every element operation is an instance of, and how it sees memory. C++ only. */
#pragma once

#include "kernels/cuda/gpu.h"

#include <cuda_runtime.h>
#include <initializer_list>
#include <math.h>

constexpr unsigned QD_WARP = 32, QD_BLOCK = 256;

/* A span as kernels see it: group[member] is that member's array. */
template <class T> struct qd_group {
    uint32_t *first;
    size_t stride;

    qd_group(qd_span span, int members, size_t count)
        : first(static_cast<uint32_t *>(qd_gpu_address(span, members, count * QD_WORDS(T)))),
          stride(span.stride)
    {
        assert(!first || 4 * (span.offset | span.stride) % alignof(T) == 0);
    }
    __host__ __device__ bool present() const
    {
        return first != nullptr;
    }
    __device__ T *operator[](size_t member) const
    {
        return reinterpret_cast<T *>(first + member * stride);
    }
};

/* N neighbouring floats, which move in one instruction. A kernel that reads one float at a time has
 * too few bytes in flight to use a GPU's bandwidth, so the large ones come with N = 1 and N = 4. */
template <int N> struct alignas(4 * N) qd_pack {
    float lanes[N];

    __device__ float &operator[](int lane)
    {
        return lanes[lane];
    }
};

/* Whether runs of this length, from the start of each member of these spans, are packs of four. */
static inline bool qd_packable(size_t run, std::initializer_list<qd_span> spans)
{
    for (qd_span span : spans)
        if (span.mem)
            run |= span.offset | span.stride;
    return run % 4 == 0;
}

/* The instance of a function template that suits qd_packable(run, {spans...}). */
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define QD_PACKED(function, run, ...) (qd_packable(run, {__VA_ARGS__}) ? function<4> : function<1>)

static inline size_t qd_parts(size_t count, size_t part)
{
    return (count + part - 1) / part;
}

template <class... Parameters, class... Arguments>
void qd_launch(qd_backend *backend, const char *action, void (*kernel)(Parameters...), dim3 grid,
               dim3 block, Arguments... arguments)
{
    qd_gpu *gpu = qd_gpu_enter(backend);
    if (!gpu)
        return;
    cudaLaunchConfig_t config = {};
    config.gridDim = grid;
    config.blockDim = block;
    config.stream = gpu->stream;
    qd_gpu_check(gpu, cudaLaunchKernelEx(&config, kernel, arguments...), action);
}

/* __grid_constant__ rules out a copy for each thread of `work`, which may be large. */
template <class Work>
__global__ void qd_each_kernel(int members, size_t count, const Work __grid_constant__ work)
{
    size_t first = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    for (int member = (int)blockIdx.y; member < members; member += (int)gridDim.y)
        for (size_t i = first; i < count; i += (size_t)gridDim.x * blockDim.x)
            work(member, i);
}

/* Queues work(member, i) for every member and every i below count, in no order. */
template <class Work>
void qd_launch_each(qd_backend *backend, const char *action, int members, size_t count, Work work)
{
    if (count == 0)
        return;
    size_t threads = QD_MIN(qd_parts(count, QD_WARP) * QD_WARP, QD_BLOCK);
    dim3 grid(QD_MIN(qd_parts(count, threads), 1024), QD_MIN(members, 65535));
    qd_launch(backend, action, qd_each_kernel<Work>, grid, dim3(threads), members, count, work);
}
