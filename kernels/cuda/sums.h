/* The kernel that every sum is an instance of. It has the backend's only barrier. C++ only. */
#pragma once

#include "kernels/cuda/launch.h"

constexpr unsigned QD_SUM_BLOCK = 512;

/* Two sums over the same terms. */
struct qd_pair {
    double first, second;

    __device__ void operator+=(qd_pair other)
    {
        first += other.first;
        second += other.second;
    }
};

/* A block takes one member's blockDim.x outputs, and its rows of threads share out their terms. If
 * the grid is higher than 1, each of its rows takes a part of the terms, and leaves its sums in
 * parts[members, outputs, gridDim.y]. The order of every addition is fixed, so results repeat. */
template <class Sum, class Term, class Store>
__global__ void __launch_bounds__(QD_SUM_BLOCK)
    qd_sums_kernel(unsigned outputs, size_t terms, Term term, Store store, Sum *parts)
{
    __shared__ Sum partial[QD_SUM_BLOCK];
    unsigned blocks = (outputs + blockDim.x - 1) / blockDim.x;
    int member = (int)(blockIdx.x / blocks);
    unsigned output = blockIdx.x % blocks * blockDim.x + threadIdx.x;

    Sum sum = {};
    for (size_t i = blockIdx.y * blockDim.y + threadIdx.y; output < outputs && i < terms;
         i += gridDim.y * blockDim.y)
        sum += term(member, output, i);
    partial[threadIdx.y * blockDim.x + threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y != 0 || output >= outputs)
        return;
    for (unsigned row = 1; row < blockDim.y; row++)
        sum += partial[row * blockDim.x + threadIdx.x];
    if (gridDim.y == 1)
        store(member, output, sum);
    else
        parts[((size_t)member * outputs + output) * gridDim.y + blockIdx.y] = sum;
}

/* The terms of a split sum's second launch. */
template <class Sum> struct qd_part_of {
    const Sum *parts;
    size_t outputs, count;

    __device__ Sum operator()(int member, unsigned output, size_t part) const
    {
        return parts[(member * outputs + output) * count + part];
    }
};

/* Which neighbours lie side by side in memory, and so go to the threads of one warp. */
enum class qd_adjacent { outputs, terms };

/* One thread adds up a block's rows, so short sums get few of them. */
static inline dim3 qd_sums_block(unsigned outputs, size_t terms, qd_adjacent adjacent)
{
    unsigned width = adjacent == qd_adjacent::outputs ? QD_MIN(outputs, QD_WARP) : 1;
    size_t rows = QD_MIN(qd_parts(terms, 4 * QD_WARP) * QD_WARP, QD_BLOCK);
    rows = QD_MIN(QD_MIN(rows, terms), QD_SUM_BLOCK / width);
    return dim3(width, QD_MAX(rows, 1));
}

/* Queues store(member, output, the sum over i of term(member, output, i)), where Sum is double or
 * qd_pair. Each term is evaluated exactly once, and so may write.
 *
 * A few long sums, such as an image's three bias gradients, would leave most of a GPU idle. They
 * are split until a member has about 256 blocks, and a second launch adds up the parts. */
template <class Sum, class Term, class Store>
void qd_launch_sums(qd_backend *backend, const char *action, int members, unsigned outputs,
                    size_t terms, qd_adjacent adjacent, Term term, Store store)
{
    constexpr size_t wanted_blocks = 256, least_terms_per_thread = 16;
    dim3 block = qd_sums_block(outputs, terms, adjacent);
    size_t blocks = qd_parts(outputs, block.x);
    size_t count = QD_MIN(wanted_blocks / blocks, terms / (block.y * least_terms_per_thread));
    count = QD_MAX(QD_MIN(count, QD_PARTIAL_SUM_BYTES / sizeof(Sum) / members / outputs), 1);
    Sum *parts = static_cast<Sum *>(reinterpret_cast<qd_gpu *>(backend)->partial_sums);
    qd_launch(backend, action, qd_sums_kernel<Sum, Term, Store>, dim3(members * blocks, count),
              block, outputs, terms, term, store, parts);
    if (count > 1)
        qd_launch(backend, action, qd_sums_kernel<Sum, qd_part_of<Sum>, Store>,
                  dim3(members * outputs), qd_sums_block(outputs, count, qd_adjacent::terms),
                  outputs, count, qd_part_of<Sum>{parts, outputs, count}, store, parts);
}

/* An array [batches, rows, channels, area] of packs, with a sum for each batch and channel. */
struct qd_channels {
    size_t rows, channels, area;

    size_t terms() const
    {
        return rows * area;
    }
    qd_adjacent adjacent() const
    {
        return area == 1 ? qd_adjacent::outputs : qd_adjacent::terms;
    }
    __device__ size_t index(unsigned sum, size_t term) const
    {
        size_t row = sum / channels * rows + term / area;
        return (row * channels + sum % channels) * area + term % area;
    }
    __device__ size_t channel_at(size_t i) const
    {
        return i / area % channels;
    }
    __device__ size_t sum_at(size_t i) const
    {
        return i / (rows * channels * area) * channels + channel_at(i);
    }
};
