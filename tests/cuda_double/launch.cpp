/* Runs a kernel once for every thread of its grid.
 *
 * A thread that reaches the barrier runs the rest of its block from inside that call. The last one
 * is so the first to pass, and the others follow as the calls return. That is a schedule which a
 * GPU may choose, and it needs no stacks of its own; but it allows one barrier in a kernel's run.
 */
#include "tests/cuda_double/machine.h"

#include <cuda_runtime.h>

using namespace machine;

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace
{

struct {
    const work *thread;
    dim3 next;
    unsigned arrived;
    bool released;
} block;

/* Steps an index through its extent, x first. Past the end, z equals the extent's. */
void advance(dim3 &index, dim3 extent)
{
    if (++index.x < extent.x)
        return;
    index.x = 0;
    if (++index.y < extent.y)
        return;
    index.y = 0;
    index.z++;
}

void start_remaining_threads()
{
    while (block.next.z < blockDim.z) {
        threadIdx = block.next;
        advance(block.next, blockDim);
        (*block.thread)();
    }
}

uint64_t volume(dim3 extent)
{
    return uint64_t{extent.x} * extent.y * extent.z;
}

void run_grid(dim3 grid, dim3 threads, const work &thread)
{
    open_memory();
    gridDim = grid;
    blockDim = threads;
    for (blockIdx = {0, 0, 0}; blockIdx.z < grid.z; advance(blockIdx, grid)) {
        block = {&thread, {0, 0, 0}, 0, false};
        start_remaining_threads();
        if (block.arrived != 0 && block.arrived != volume(threads))
            fault("only part of a block reached the barrier");
    }
    block.thread = nullptr;
}

bool within(dim3 extent, dim3 limit)
{
    return volume(extent) > 0 && extent.x <= limit.x && extent.y <= limit.y && extent.z <= limit.z;
}

} // namespace

void __syncthreads() /* NOLINT(bugprone-reserved-identifier) */
{
    if (block.released) {
        fault("a second barrier is not modelled");
        return;
    }
    dim3 waiting = threadIdx;
    block.arrived++;
    start_remaining_threads();
    block.released = true;
    threadIdx = waiting;
}

cudaError_t cuda_double_launch(const cudaLaunchConfig_t &config, size_t argument_bytes, work thread)
{
    BEGIN_CALL(cudaErrorUnknown);
    dim3 grid = config.gridDim, threads = config.blockDim;
    REQUIRE(cudaErrorInvalidConfiguration, within(grid, {INT32_MAX, 65535, 65535}),
            "the grid is empty or too large");
    REQUIRE(cudaErrorInvalidConfiguration,
            within(threads, {1024, 1024, 64}) && volume(threads) <= 1024,
            "the block is empty or too large");
    REQUIRE(cudaErrorInvalidValue, argument_bytes <= 4096, "the arguments exceed 4 KiB");
    work whole = [=, thread = std::move(thread)] { run_grid(grid, threads, thread); };
    REFUSE(cudaErrorInvalidResourceHandle,
           submit(config.stream, traced(std::move(whole), "kernel")));
    return cudaSuccess;
}
