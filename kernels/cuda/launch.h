/* The two kernels that every element operation and every sum is an instance of. C++ only. */
#pragma once

#include "kernels/cuda/gpu.h"

#include <cuda_runtime.h>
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

/* A block takes one member's blockDim.x outputs, and its rows of threads share out their terms.
 * The order of every addition is fixed, so results repeat. This is the backend's only barrier. */
template <class Term, class Store>
__global__ void qd_sums_kernel(unsigned outputs, size_t terms, Term term, Store store)
{
    using Sum = decltype(term(0, 0U, terms));
    __shared__ Sum partial[QD_BLOCK];
    unsigned blocks = (outputs + blockDim.x - 1) / blockDim.x;
    int member = (int)(blockIdx.x / blocks);
    unsigned output = blockIdx.x % blocks * blockDim.x + threadIdx.x;

    Sum sum = 0;
    for (size_t i = threadIdx.y; output < outputs && i < terms; i += blockDim.y)
        sum += term(member, output, i);
    partial[threadIdx.y * blockDim.x + threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y != 0 || output >= outputs)
        return;
    for (unsigned row = 1; row < blockDim.y; row++)
        sum += partial[row * blockDim.x + threadIdx.x];
    store(member, output, sum);
}

/* Which neighbours lie side by side in memory, and so go to the threads of one warp. */
enum class qd_adjacent { outputs, terms };

/* Queues store(member, output, the sum over i of term(member, output, i)). Each term is evaluated
 * exactly once, and so may write. */
template <class Term, class Store>
void qd_launch_sums(qd_backend *backend, const char *action, int members, unsigned outputs,
                    size_t terms, qd_adjacent adjacent, Term term, Store store)
{
    size_t width = adjacent == qd_adjacent::outputs ? QD_MIN(outputs, QD_WARP) : 1;
    dim3 block(width, QD_MIN(QD_BLOCK / width, QD_MAX(terms, 1)));
    dim3 grid(members * qd_parts(outputs, width));
    qd_launch(backend, action, qd_sums_kernel<Term, Store>, grid, block, outputs, terms, term,
              store);
}
